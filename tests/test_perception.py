"""Perception with nothing downloaded: real classes on random weights, or a library's documented interface."""

import json
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
import random_models
import torch
from footage import noise
from safetensors.torch import load_file, save_file
from scipy import ndimage

from components.errors import InputError
from components.perception import ModelError, Perception
from components.perception.raters import AestheticHead
from components.pictures import to_image
from omnishuttle.catalogue import Catalogue


def perception(*overrides):
    return Perception(Catalogue().compose("curate", ["source=.", *overrides])[0]["perception"], "cpu")


def image(height, width):
    return torch.from_numpy(noise(3, height, width))


def drifting(frames, step):
    """A texture that moves right and down by `step` pixels a frame."""
    texture = ndimage.gaussian_filter(noise(200, 200).astype(float), 2)
    texture = torch.from_numpy((texture - texture.min()) / np.ptp(texture) * 255).byte().expand(3, -1, -1)
    return torch.stack([texture.roll((n * step[1], n * step[0]), (1, 2))[:, :90, :125] for n in range(frames)])


def test_the_papers_models_are_the_default_and_each_can_be_swapped_alone():
    roles = ("detector", "segmenter", "tracker", "flow", "vlm", "aesthetic", "gme", "editor", "clip", "dino", "dinov2")
    paper, swapped = perception().describe(*roles), perception("perception/flow=dis").describe(*roles)
    assert [paper[role]["name"] for role in roles[:4]] == ["GroundingDino", "Sam2", "CoTracker3", "Raft"]
    assert [role for role in roles if paper[role] != swapped[role]] == ["flow"]
    assert paper["tracker"]["licence"] == "CC-BY-NC-4.0" and "not stated" not in json.dumps(paper)
    assert paper["aesthetic"]["settings"]["clip"]["settings"] == {"architecture": "ViT-L-14-quickgelu"}


def test_a_model_is_made_once_loaded_late_and_described_if_it_was_handed_out():
    models = perception("perception=light", "perception/quality=rating_words")
    assert models.quality.vlm is models.vlm and "network" not in vars(models.vlm)
    assert list(models.describe()) == ["quality", "vlm"] and models.quality.stand_in


@pytest.mark.parametrize(
    ("override", "role", "message"),
    [
        ("perception=light", "face", "no face model is chosen; add perception/face="),
        ("+perception.dino.colour=3", "dino", "perception.dino: .*colour"),
        ("+perception.dino.batch=0", "dino", "batch=0"),
        ("perception.clip.weights=''", "clip", "weights must be"),
    ],
)
def test_a_bad_choice_is_refused_before_loading(override, role, message):
    with pytest.raises(InputError, match=message):
        getattr(perception(override), role)


def test_a_missing_library_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "insightface", None)
    with pytest.raises(InputError, match=r"pip install .\.\[faces\]"):
        perception().describe("face")


def test_opencv_flow_and_tracks_recover_a_known_shift():
    models, video = perception("perception=light"), drifting(6, (3, 2))
    flow = models.flow(video[:2], video[1:3])
    assert flow.shape == (2, 2, 90, 125) and torch.allclose(
        flow.flatten(2).median(2)[0], torch.tensor([3.0, 2]), 0, 0.1
    )
    queries = torch.tensor([[30.5, 30.5], [60.25, 41.0], [120.0, 50.0]])
    points, visible = models.tracker.follow(video, queries)
    assert torch.allclose(points[:2], queries[:2, None] + torch.arange(6)[:, None] * torch.tensor([3, 2]), 0, 0.1)
    assert visible[:2].all() and not visible[2, 2:].any() and points.isfinite().all()
    assert models.tracker(video, queries[:0]).shape == (0, 6, 2)


def test_a_point_on_a_faint_surface_is_followed_but_not_called_visible():
    faint, queries = drifting(4, (3, 2)) // 128 + 100, torch.tensor([[60.5, 40.5]])
    points, visible = perception("perception=light", "+perception.tracker.texture=0.01").tracker.follow(faint, queries)
    assert torch.allclose(points[0, -1], queries[0] + torch.tensor([9, 6]), 0, 0.5) and not visible[0, 1:].any()


def test_raft_gets_frames_in_its_range_and_at_a_size_that_it_takes(tmp_path):
    from torchvision.models.optical_flow import Raft_Large_Weights, raft_large

    network, video = raft_large().eval(), torch.from_numpy(noise(2, 3, 128, 128))
    torch.save(network.state_dict(), tmp_path / "raft.pth")
    flow = perception(f"perception.flow.weights={tmp_path}/raft.pth", "+perception.flow.updates=1").flow
    with torch.no_grad():
        expected = network(*Raft_Large_Weights.DEFAULT.transforms()(video[:1], video[1:]), num_flow_updates=1)[-1]
    assert torch.allclose(flow(video[:1], video[1:]), expected, atol=1e-3)
    assert flow(video[:1, :, :35, :50], video[1:, :, :35, :50]).shape == (1, 2, 35, 50)
    assert perception().flow.weights == Raft_Large_Weights.DEFAULT.name


@pytest.fixture(scope="module")
def grounding_dino(tmp_path_factory):
    return random_models.grounding_dino(tmp_path_factory.mktemp("grounding_dino"))


def test_grounding_dino_scores_each_name_by_its_own_tokens(grounding_dino):
    detector = perception(f"perception.detector.weights={grounding_dino}").detector

    def answer(module, arguments, output):
        """The text is `[CLS] red ball . dog . [SEP]`."""
        output.logits.fill_(-20)
        for query, token, logit in [(0, 2, 1.0), (1, 4, 3.0), (2, 3, 9.0), (3, 0, 9.0), (4, 4, 2.0)]:
            output.logits[:, query, token] = logit
        output.pred_boxes[:] = torch.tensor([0.8, 0.5, 0.6, 0.5])
        output.pred_boxes[:, 0] = torch.tensor([0.25, 0.25, 0.5, 0.5])

    detector.network[0].register_forward_hook(answer)
    wide, square = detector([image(40, 100), image(60, 60)], ["Red. Ball", "dog", "dog", "?"])
    assert torch.allclose(wide.boxes, torch.tensor([[50.0, 10, 100, 30], [0, 0, 50, 20]]))
    assert torch.allclose(square.boxes[1], torch.tensor([0.0, 0, 30, 30]))
    assert torch.allclose(wide.scores, torch.tensor([[0, 0.953, 0.953, 0], [0.731, 0, 0, 0]]), atol=1e-3)
    with pytest.raises(ModelError, match="limit is 256"):
        detector([image(40, 40)], ["dog " * 300])


def test_a_checkpoint_that_lacks_weights_is_refused(tmp_path):
    folder = random_models.qwen2_vl(tmp_path)
    tensors = load_file(tmp_path / "model.safetensors")
    save_file({k: v for k, v in tensors.items() if "up_proj" not in k}, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match=r"lacks .*up_proj"):
        perception(f"perception.gme.weights={folder}").gme.text(["a dog"])


def test_detr_finds_a_name_only_as_the_class_that_it_ends_in():
    detector, labels = perception("perception=light").detector, ["N/A", "person", "car", "dog", "hot dog", "bus", "tie"]
    detector.network = [SimpleNamespace(config=SimpleNamespace(id2label=dict(enumerate(labels))))]
    names = {"Woman": 1, "man with a dog": 1, "red cars": 2, "hot dog": 4, "small dog": 3, "buses": 5}
    names |= dict.fromkeys(["car wheel", "dragon", "scar", "cares", "N/A", ""])
    assert {name: detector.class_of(name) for name in names} == names
    assert detector.mentioned("Two cars, a man and a woman by a wall; he cares for a hot dog.") == [
        "car",
        "man",
        "hot dog",
    ]


def test_a_box_that_detr_misnames_is_found_under_the_class_that_clip_gives_it():
    class Namer:
        """Red is a car, green a phone and blue a dog."""

        def __call__(self, images):
            return torch.stack([crop.float().mean((1, 2)) / 255 for crop in images])

        def text(self, texts):
            return torch.tensor([[float(label in text) for label in ("car", "phone", "dog")] for text in texts])

    def network():
        """Two objects, both taken for phones, and an empty place. The last class is no object."""
        chances = torch.tensor([[[0, 0, 0.9, 0, 0.1], [0, 0, 0.8, 0, 0.2], [0, 0, 0.1, 0, 0.9]]])
        boxes = torch.tensor([[[0.25, 0.25, 0.5, 0.5], [0.75, 0.5, 0.5, 1], [0.25, 0.75, 0.5, 0.5]]])
        return SimpleNamespace(logits=chances.log(), pred_boxes=boxes)

    network.config = SimpleNamespace(id2label=dict(enumerate(["N/A", "car", "cell phone", "dog"])))
    frame = torch.zeros(3, 20, 40, dtype=torch.uint8)
    frame[0, :, :20] = frame[1, :, 20:] = 255
    detector = perception("perception=light").detector
    detector.network, detector.namer = (network, lambda **_: SimpleNamespace(to=lambda _: {})), Namer()
    (found,) = detector([frame], ["red car", "dog"])
    assert found.boxes.tolist() == [[0, 0, 20, 10]] and torch.allclose(found.scores, torch.tensor([[0.9, 0]]))
    detector.namer = None
    assert not len(detector([frame], ["red car"])[0].boxes)


def test_gme_reads_the_last_token_with_image_tokens_numbered_like_text(tmp_path):
    weights = f"perception.gme.weights={random_models.qwen2_vl(tmp_path)}"
    gme, images = perception(weights, "+perception.gme.min_image_tokens=6").gme, [image(28, 28), image(140, 168)]
    model, processor = gme.network
    turn = "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n<|im_start|>user\n<|vision_start|><|image_pad|>"
    turn += "<|vision_end|><|im_end|>\n<|im_start|>assistant\n<|endoftext|>"
    inputs = processor(text=[turn], images=[to_image(images[0]).resize((84, 84))], return_tensors="pt")
    with torch.no_grad():
        merged = model.get_input_embeddings()(inputs.input_ids)
        seen = model.get_image_features(inputs.pixel_values, inputs.image_grid_thw).pooler_output
        merged[inputs.input_ids == model.config.image_token_id] = seen[0]
        expected = model.language_model(inputs_embeds=merged).last_hidden_state[0, -1]
    assert torch.allclose(gme(images)[0], expected / expected.norm(), atol=2e-3)
    together = gme.text(["a dog", "a much longer text"])
    assert torch.allclose(together[0], gme.text(["a dog"])[0], atol=1e-5) and together[0] @ together[1] < 0.9999


def test_qwen3_vl_replies_chooses_and_rates(tmp_path):
    models = perception(f"perception.vlm.weights={random_models.qwen3_vl(tmp_path)}", "perception/quality=rating_words")
    vlm, images = models.vlm, [image(40, 64), image(1, 300)]
    assert vlm(images, "What is <|image_pad|> this?", 4) == vlm(images, "What is   this?", 4)
    network, tokenizer = vlm.network[0], vlm.network[1].tokenizer
    favoured = []

    def lean(module, arguments, logits):
        logits[..., tokenizer.convert_tokens_to_ids(favoured)] += 1000

    network.lm_head.register_forward_hook(lean)
    for letter, option in [("4", "level 4"), ("2", "level 2")]:
        favoured[:] = [letter]
        assert vlm.choose(images, "Which?", ["level 2", "level 4"]) == option
    favoured[:] = ["Ġp"]
    assert models.quality([images[0].expand(3, -1, -1, -1)]).tolist() == [0.25]


def test_qwen_image_edit_follows_its_seed_and_instruction(tmp_path, monkeypatch):
    from diffusers.pipelines.qwenimage import pipeline_qwenimage_edit as library

    monkeypatch.setattr(library, "calculate_dimensions", lambda area, ratio: (64, 32, None))  # not a megapixel
    weights = f"perception.editor.weights={random_models.qwen_image_edit(tmp_path)}"
    editor, reference = perception(weights, "+perception.editor.steps=2").editor, image(20, 40)
    first, again, other = (editor(reference, instruction) for instruction in ("As a toy.", "As a toy.", "In ink."))
    assert (first.shape, first.dtype) == ((3, 32, 64), torch.uint8)
    assert torch.equal(first, again) and not torch.equal(first, other)


def test_the_aesthetic_head_is_linear_in_the_embedding(tmp_path):
    torch.manual_seed(0)
    shapes = {0: (1024, 768), 2: (128, 1024), 4: (64, 128), 6: (16, 64), 7: (1, 16)}
    tensors = {f"layers.{n}.weight": torch.randn(shape) / 9 for n, shape in shapes.items()}
    tensors |= {f"layers.{n}.bias": torch.randn(shape[0]) for n, shape in shapes.items()}
    torch.save(tensors, tmp_path / "aesthetic-model.pth")
    expected = embeddings = torch.randn(3, 768)
    for n in shapes:
        expected = expected @ tensors[f"layers.{n}.weight"].T + tensors[f"layers.{n}.bias"]
    head = AestheticHead(weights=str(tmp_path), clip=lambda numbers: embeddings[numbers], batch=2, device="cpu")
    assert torch.allclose(head([0, 1, 2]), expected[:, 0], atol=1e-3)


HUBCONF = """
import torch

class Predictor(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.model = torch.nn.Linear(1, 2)

    def forward(self, video, queries):
        self.seen = video, queries
        steps = torch.arange(video.shape[1]).view(1, -1, 1, 1)
        return queries[:, None, :, 1:] + steps * self.model.bias, (steps[..., 0] != 1).expand(1, -1, queries.shape[1])

def cotracker3_offline(*, pretrained):
    return Predictor()
"""


def test_cotracker_is_called_as_its_predictor_documents(tmp_path):
    (tmp_path / "hubconf.py").write_text(HUBCONF)
    torch.save({"weight": torch.zeros(2, 1), "bias": torch.tensor([2.0, 1])}, tmp_path / "scaled_offline.pth")
    tracker = perception(f"perception.tracker.weights={tmp_path}", f"perception.tracker.code={tmp_path}").tracker
    video = drifting(3, (0, 0))
    points, visible = tracker.follow(video, torch.tensor([[10.5, 20.5]]))
    assert torch.equal(tracker.network.seen[0], video[None].float())
    assert tracker.network.seen[1].tolist() == [[[0, 10, 20]]]
    assert points.tolist() == [[[10.5, 20.5], [12.5, 21.5], [14.5, 22.5]]] and visible.tolist() == [[True, False, True]]


def install(monkeypatch, name, **members):
    for depth in range(name.count(".") + 1):
        module = ModuleType(name.rsplit(".", depth)[0])
        vars(module).update(members, __spec__=ModuleSpec(module.__name__, None))
        monkeypatch.setitem(sys.modules, module.__name__, module)


def test_insightface_gets_bgr_and_a_margin_for_a_face_that_fills_the_picture(monkeypatch):
    class FaceAnalysis:
        """A face is what is red, unless it touches the edge."""

        def __init__(self, name, allowed_modules, providers):
            assert (name, providers) == ("buffalo_l", ["CPUExecutionProvider"])

        def prepare(self, ctx_id, det_thresh, det_size):
            assert det_size == (640, 640)

        def get(self, bgr):
            rows, columns = (bgr[..., 2] == 255).nonzero()
            if not len(rows) or not rows.min():
                return []
            box = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], np.float32)
            return [SimpleNamespace(bbox=box, normed_embedding=np.eye(512, dtype=np.float32)[0])]

    install(monkeypatch, "insightface.app", FaceAnalysis=FaceAnalysis)
    images = torch.zeros(3, 3, 20, 40, dtype=torch.uint8)
    images[0, 0, 5:10, 8:30] = images[1, 0] = images[2, 2, 5:10] = 255
    faces = perception().face(images)
    assert [found.boxes.tolist() for found in faces] == [[[8, 5, 30, 10]], [[0, 0, 40, 20]], []]
    assert [tuple(found.embeddings.shape) for found in faces] == [(1, 512), (1, 512), (0, 512)]


def test_q_align_weighs_its_five_words(monkeypatch):
    class Network(torch.nn.Module):
        tokenizer = SimpleNamespace()

        @classmethod
        def from_pretrained(cls, name, dtype, output_loading_info):
            return cls(), {"missing_keys": set()}

        def score(self, images, task_, input_, return_dict):
            assert (task_, input_, images[0][2].size) == ("quality", "video", (125, 90))
            return {"logits": torch.tensor([[0.5, 0.5, 0, 0, 0], [0, 0, 0, 0, 1]]).log().half()}

    install(monkeypatch, "pyiqa.archs.q_align.modeling_mplug_owl2", MPLUGOwl2LlamaForCausalLM=Network)
    assert perception().quality([drifting(3, (1, 1))] * 2).tolist() == [0.875, 0]
