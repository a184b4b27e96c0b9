"""Both releases against what their authors' code computes. Every size is read from the files."""

from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file

from components.codecs.base import Codec, TextEncoder
from components.conditioner import Conditioner
from components.domains import DOMAINS
from components.geometry import Geometry
from components.pictures import to_image
from omnishuttle import Camera, Pipeline, Scene, Subject, load_scenes
from omnishuttle.models.spec import ModelSpec

NEGATIVE = "the negative prompt"


class StandIn(Codec):
    """Stands in for the VAE, with `function` from pixels to latents."""

    frame_stride, pixel_stride = 4, 8

    def __init__(self, channels, function):
        super().__init__()
        self.channels, self.function, self.given, self.decoded = channels, function, [], None

    def encode(self, pixels):
        self.given.append(pixels)
        return self.function(pixels)

    def decode(self, latents):
        self.decoded = latents
        return F.interpolate(latents[:, :3], (4 * latents.shape[2] - 3, 8 * latents.shape[3], 8 * latents.shape[4]))


class GivenText(TextEncoder):
    def __init__(self, vectors, length):
        super().__init__()
        self.vectors, self.length, self.width = vectors, length, vectors["text"].shape[1]

    def forward(self, prompts):
        texts = [self.vectors["negative_text" if prompt == NEGATIVE else "text"] for prompt in prompts]
        return torch.stack([F.pad(text, (0, 0, 0, self.length - len(text))) for text in texts])


class Release:
    def __init__(self, folder, vectors, encode):
        self.vectors = vectors
        _, channels, frames, height, width = vectors["latents"].shape
        self.settings = {"frames": 4 * frames - 3, "height": 8 * height, "width": 8 * width}
        self.codec = StandIn(channels, encode)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(ModelSpec, "conditioner", lambda spec, _: self.conditioner(spec))
            self.pipeline = Pipeline.from_pretrained(folder, device="cpu")
        self.generator = self.pipeline.generator

    def conditioner(self, spec):
        text = GivenText(self.vectors, spec.text_encoder["length"])
        return Conditioner(self.codec, text, Geometry(4, 8, spec.shape.patch))

    def conditions(self, scene):
        clip = self.pipeline.request(scene, **self.settings).clip
        return self.generator.conditions(self.generator.collator([clip], [0]))

    def velocity(self, conditions):
        return self.generator.transformers[-1](self.vectors["latents"], self.vectors["timestep"], conditions)

    def sample(self, scene, steps, monkeypatch):
        """The whole call that a user makes, from the given noise."""
        monkeypatch.setattr("components.generator.seeded_noise", lambda *_: self.vectors["latents"])
        self.pipeline(scene, steps=steps, negative_prompt=NEGATIVE, **self.settings)
        return self.codec.decoded

    def schedule(self, steps):
        return replace(self.generator.sampler, steps=steps).schedule()

    def assert_matches(self, name, actual):
        expected = self.vectors[name].double()
        assert actual.shape == expected.shape
        error = float((actual.double() - expected).norm() / expected.norm().clamp_min(1e-30))
        print(f"{name}: relative error {error:.1e}")
        assert error < 1e-4


@pytest.fixture(scope="module")
def shuttle(parity_dir):
    folder = parity_dir / "domainshuttle"
    vectors = load_file(folder / "vectors.safetensors")
    # The references are given as latents, so image n is a plain grey of level n, which encodes to latent n.
    latents = vectors["references"][0].transpose(0, 1)[:, :, None]
    return Release(folder, vectors, lambda pixels: latents[((pixels.mean((1, 2, 3, 4)) + 1) * 127.5).round().long()])


@pytest.fixture(scope="module")
def shuttle_scene(shuttle, tmp_path_factory):
    folder, subjects = tmp_path_factory.mktemp("references"), []
    size = (3, shuttle.settings["height"], shuttle.settings["width"])
    for number, code in enumerate(shuttle.vectors["domain_codes"].flatten().tolist()):
        to_image(torch.full(size, number, dtype=torch.uint8)).save(folder / f"{number}.png")
        subjects.append(Subject(domain=DOMAINS[int(code)], references=[folder / f"{number}.png"]))
    return Scene(prompt="the prompt", subjects=subjects)


def test_domainshuttle_velocity(shuttle, shuttle_scene):
    shuttle.assert_matches("velocity", shuttle.velocity(shuttle.conditions(shuttle_scene)))


def test_domainshuttle_schedule(shuttle):
    schedule = shuttle.schedule(len(shuttle.vectors["timesteps"]))
    shuttle.assert_matches("sigmas", schedule.sigmas)
    shuttle.assert_matches("timesteps", schedule.timesteps)


def test_domainshuttle_sample(shuttle, shuttle_scene, monkeypatch):
    shuttle.assert_matches("sampled", shuttle.sample(shuttle_scene, len(shuttle.vectors["timesteps"]), monkeypatch))


@pytest.fixture(scope="module")
def dream(parity_dir):
    folder = parity_dir / "dreamvideo_omni"
    vectors = load_file(folder / "vectors.safetensors")

    def encode(pixels):
        blocks = F.avg_pool3d(torch.cat([pixels[:, :, :1]] * 3 + [pixels], dim=2), (4, 8, 8))
        return torch.einsum("cd,bdfhw->bcfhw", vectors["codec_matrix"], blocks)

    return Release(folder, vectors, encode)


@pytest.fixture(scope="module")
def case(parity_dir):
    (scene,) = load_scenes(parity_dir / "dreamvideo_omni" / "case")
    return scene


def without(scene, **fields):
    return scene.model_copy(update={"subjects": [subject.model_copy(update=fields) for subject in scene.subjects]})


def test_dreamvideo_conditions(dream, case):
    dream.codec.given.clear()
    bound = dream.generator.transformers[0].binding(dream.conditions(case))
    dream.assert_matches("box_video", (dream.codec.given[0] + 1) * 127.5)
    dream.assert_matches("reference_condition", bound.references.transpose(0, 2))
    dream.assert_matches("box_condition", bound.boxes)
    dream.assert_matches("track_condition", bound.tracks)


def test_dreamvideo_velocity(dream, case):
    dream.assert_matches("velocity", dream.velocity(dream.conditions(case)))


def test_dreamvideo_velocity_with_references_only(dream, case):
    still = without(case, boxes=None, tracks=[], track_numbers=None).model_copy(update={"camera": Camera()})
    # The vector was made from the whole case's stretched references; alone, they would be set in columns.
    conditions = dream.conditions(still)._replace(references=dream.conditions(case).references)
    dream.assert_matches("velocity_references_only", dream.velocity(conditions))


def test_dreamvideo_velocity_with_motion_only(dream, case):
    conditions = dream.conditions(without(case, references=[], alternate_references=[]))
    dream.assert_matches("velocity_motion_only", dream.velocity(conditions))


def test_dreamvideo_sample(dream, case, monkeypatch):
    steps = len(dream.vectors["sigmas"])
    dream.assert_matches("sigmas", dream.schedule(steps).sigmas[:-1])
    dream.assert_matches("sampled", dream.sample(case, steps, monkeypatch))
