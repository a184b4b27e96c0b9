"""Model folders, the releases, Pipeline and `generate`."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import av
import pytest
import torch
from footage import read_video
from miniature import randomised
from omegaconf import OmegaConf
from PIL import Image
from safetensors.torch import load_file, save_file

from components.geometry import ClipFormat
from components.sampling import Sampler
from components.wan.shape import WanShape
from components.wan.transformer import WanTransformer
from datamodules.media import video_comment, write_video
from omnishuttle import InputError, Pipeline, Scene, load_scenes
from omnishuttle.catalogue import CONF, Catalogue
from omnishuttle.generation import generate_scenes
from omnishuttle.models.folder import save_model
from omnishuttle.models.limits import check_scene
from omnishuttle.models.opening import open_model
from omnishuttle.models.placement import load_transformer
from omnishuttle.models.spec import ModelSpec

RELEASES = Path(__file__).parent / "parity"
SPEC = ModelSpec(
    shape=WanShape(24, 32, 2, 1, channels=48, text_width=8, text_length=4, time_width=8),
    codec={"name": "pixel", "frame_stride": 4, "pixel_stride": 2, "gain": 2.0},
    text_encoder={"name": "words", "width": 8, "length": 4},
    mot={"name": "domain_mot"},
    rope={"name": "dual"},
    binding={"name": "group_role", "groups": 4, "init_std": 1.0},
    injection={"name": "hierarchical"},
    layout={"name": "packed", "slots": 2},
    tracks=True,
    format=ClipFormat(16, 16, 5, 8),
    sampler=Sampler("euler", 2, 3.0, 2.0),
)
BOXES, TRACKS = {0: [0, 0, 8, 8], 4: [6, 6, 14, 14]}, [{0: [2, 2], 4: [12, 9]}]


def make_model(folder, spec=SPEC, seed=0):
    files = [folder.with_name(f"{folder.name}{n}.safetensors") for n in range(1 if spec.boundary is None else 2)]
    for expert, file in enumerate(files):
        save_file(randomised(WanTransformer(spec.architecture(Catalogue())), seed + expert).state_dict(), file)
    save_model(folder, spec, files)
    return folder


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return make_model(tmp_path_factory.mktemp("models") / "model")


@pytest.fixture(scope="module")
def pipeline(model):
    return Pipeline.from_pretrained(model, device="cpu")


@pytest.fixture
def scenes(tmp_path):
    Image.new("RGB", (12, 9), "red").save(tmp_path / "dog.png")
    subject = {"domain": "object", "references": ["dog.png"], "boxes": BOXES, "tracks": TRACKS}
    records = [
        {"id": "dog", "prompt": "A dog.", "subjects": [subject]},
        {"id": "pan", "prompt": "A pan.", "first_frame": "dog.png", "camera": {"tracks": TRACKS}},
        {"id": "text", "prompt": "Only words."},
    ]
    (tmp_path / "scenes.json").write_text(json.dumps(records))
    return tmp_path / "scenes.json"


@pytest.fixture
def generate(model, scenes, tmp_path):
    def run(**changes):
        config = OmegaConf.to_container(OmegaConf.load(CONF / "generate.yaml"))
        assert changes.keys() <= config.keys()
        config |= {"model": str(model), "scenes": str(scenes), "out": tmp_path / "out", "devices": ["cpu"], **changes}
        generate_scenes(config, Catalogue())
        return config["out"]

    return run


def test_importing_the_package_does_not_import_torch():
    code = (
        "import sys, omnishuttle; omnishuttle.Scene(prompt='a'); omnishuttle.InputError; print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=CONF.parent, text=True).strip() == "False"


def test_the_seed_and_each_setting_decide_the_video(pipeline, scenes):
    scene = load_scenes(scenes)[0]
    video = pipeline(scene, seed=1)
    assert (video.frames.shape, video.frames.dtype, video.fps) == ((5, 3, 16, 16), torch.uint8, 8)
    assert torch.equal(video.frames, pipeline(scene, seed=1).frames)
    for change in ({"seed": 2}, {"steps": 3}, {"guidance": 9}, {"shift": 1}, {"negative_prompt": "cat"}):
        assert not torch.equal(video.frames, pipeline(scene, **{"seed": 1, **change}).frames), change
    other = pipeline(scene, height=8, width=24, frames=1, fps=30)
    assert (other.frames.shape, other.fps) == ((1, 3, 8, 24), 30)


def test_a_scenes_video_is_not_shown_to_the_model(pipeline, tmp_path):
    write_video(tmp_path / "clip.mp4", torch.randint(256, (5, 3, 16, 16), dtype=torch.uint8), 8)
    scene = {"prompt": "A dog.", "subjects": [{"boxes": BOXES}]}
    assert torch.equal(pipeline(scene | {"video": tmp_path / "clip.mp4"}).frames, pipeline(scene).frames)


def test_generate_writes_what_the_pipeline_gives(generate, pipeline, scenes, tmp_path):
    out = generate(seed=5)
    assert set(contents(out)) == {f"{id}{kind}.mp4" for id in ("dog", "pan", "text") for kind in ("", ".controls")}
    video = pipeline(load_scenes(scenes)[1], seed=5)
    for name, version in (("pan.mp4", video), ("pan.controls.mp4", video.with_controls())):
        version.save(tmp_path / name)
        assert torch.equal(read_video(out / name), read_video(tmp_path / name))
        with av.open(out / name) as file:
            assert file.streams.video[0].average_rate == 8


def test_two_processes_write_the_same_files_as_one(generate, tmp_path):
    assert contents(generate(devices=["cpu", "cpu"], out=tmp_path / "two")) == contents(generate())


def test_finished_scenes_are_skipped_wherever_the_inputs_move(generate, model, tmp_path, monkeypatch):
    out = generate()
    before, kept = contents(out), (out / "dog.mp4").stat().st_ino
    (out / "pan.controls.mp4").unlink()
    generate()
    assert (contents(out), (out / "dog.mp4").stat().st_ino) == (before, kept)
    monkeypatch.setattr("omnishuttle.pipeline.load_transformer", None)
    generate(model=shutil.copytree(model, tmp_path / "moved"), steps=2, fps=8)
    assert contents(out) == before


@pytest.mark.parametrize("what", ["seed", "steps", "weights", "reference", "foreign"])
def test_another_video_is_replaced_only_on_request(generate, tmp_path, what):
    out, changes = generate(), {}
    if what == "weights":
        changes = {"model": make_model(tmp_path / "other", seed=1)}
    elif what == "reference":
        Image.new("RGB", (12, 9), "blue").save(tmp_path / "dog.png")
    elif what == "foreign":
        (out / "dog.mp4").write_text("my holiday")
    else:
        changes = {what: 3}
    before, comment = contents(out), video_comment(out / "dog.mp4")
    with pytest.raises(InputError, match=r"dog\.mp4: exists, .* overwrite=true"):
        generate(**changes)
    assert contents(out) == before
    assert video_comment(generate(**changes, overwrite=True) / "dog.mp4") not in (None, comment)


def test_a_scenes_own_video_is_never_replaced(generate, scenes, tmp_path):
    write_video(tmp_path / "dog.mp4", torch.zeros(5, 3, 16, 16, dtype=torch.uint8), 8)
    scenes.write_text(json.dumps({"id": "dog", "prompt": "A dog.", "video": "dog.mp4"}))
    with pytest.raises(InputError, match="is the video of a scene"):
        generate(out=tmp_path, overwrite=True)


@pytest.mark.parametrize(
    ("changes", "last", "message"),
    [
        ({"frames": 50}, {}, "use 49 or 53"),
        ({"steps": 0}, {}, "^steps=0"),
        ({"guidance": "high"}, {}, "guidance=high"),
        ({"low_noise_guidance": 2}, {}, "one expert"),
        ({"seed": -1}, {}, "seed=-1"),
        ({"overwrite": "no"}, {}, "true or false"),
        ({"devices": ["cuda:99"]}, {}, "device cuda:99"),
        ({"model": "/no/such/model"}, {}, "no such file or folder"),
        ({"model": "???"}, {}, "model= is required"),
        ({"model": RELEASES / "domainshuttle/vectors.safetensors"}, {}, "is not DreamVideo-Omni's"),
        ({"model": RELEASES / "domainshuttle/low_noise_model"}, {}, "one DomainShuttle expert"),
        ({"wan": RELEASES}, {}, "takes nothing from Wan"),
        ({"reference_time": 3}, {}, "DreamVideo-Omni release alone"),
        ({"out": Path(__file__) / "out"}, {}, "not a writable folder"),
        ({}, {"first_frame": "lost.png"}, r"scenes\.json: scene 'last': first_frame: .*lost\.png"),
        ({}, {"subjects": [{}] * 4}, r"scenes\.json: scene 'last': subjects: there are 4; this model's limit is 3"),
        (
            {},
            {"subjects": [{"references": ["dog.png"] * 2}], "first_frame": "dog.png"},
            r"scenes\.json: scene 'last': references: there are 3, counting first_frame; this model's limit is 2",
        ),
    ],
)
def test_bad_input_is_one_line_before_any_work(generate, scenes, tmp_path, monkeypatch, changes, last, message):
    scenes.write_text(json.dumps([*json.loads(scenes.read_text()), {"id": "last", "prompt": "a", **last}]))
    monkeypatch.setattr("omnishuttle.pipeline.load_transformer", None)
    with pytest.raises(InputError, match=message) as caught:
        generate(**changes)
    assert "\n" not in str(caught.value)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("lacking", "number", "field"),
    [
        ({"injection": {"name": "none"}}, 0, r"subjects\[0\]\.boxes"),
        ({"tracks": False}, 0, r"subjects\[0\]\.tracks"),
        ({"tracks": False}, 1, r"camera\.tracks"),
        ({"layout": {"name": "packed", "slots": 0}}, 0, r"subjects\[0\]\.references"),
        ({"layout": {"name": "packed", "slots": 0}}, 1, "first_frame"),
    ],
)
def test_unsupported_controls_are_dropped_only_on_request(scenes, lacking, number, field):
    spec, scene = SPEC.model_copy(update=lacking), load_scenes(scenes)[number]
    with pytest.raises(InputError, match=f"{field}: this model takes no"):
        check_scene(scene, spec, Catalogue())
    dropped = check_scene(scene, spec, Catalogue(), ignore_unsupported=True)
    assert check_scene(dropped, spec, Catalogue()) == dropped != scene
    assert check_scene(scene, SPEC, Catalogue(), ignore_unsupported=True) == scene


def test_training_counts_the_largest_reference_set():
    scene = Scene(prompt="a", subjects=[{"references": ["a.png"], "alternate_references": [["b.png"] * 3]}])
    assert check_scene(scene, SPEC, Catalogue()) == scene
    with pytest.raises(InputError, match="there are 3"):
        check_scene(scene, SPEC, Catalogue(), every_set=True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2, "novelty": 1}, "format 2 is newer than format 1"),
        ({"tracks": "maybe"}, r"config\.json: tracks"),
        ({"shape": vars(SPEC.shape) | {"heads": 0}}, r"shape\.heads"),
        ({"shape": vars(SPEC.shape) | {"depth": 2}}, "does not fit the model"),
        ({"boundary": 0.5}, r"high_noise\.safetensors: no such file"),
        ({"mot": {"name": "shared"}}, "does not fit the model"),
        ({"mot": {"name": "components.mot.DomainMoT"}}, "no such option"),
        ({"mot": {"name": "domain_mot", "_target_": "components.mot.DomainMoT"}}, "cannot build"),
        ({"layout": {"name": "packed"}}, "cannot be built"),
        ({"layout": {"name": "packed", "slots": "two"}}, "slots"),
    ],
)
def test_a_wrong_model_folder_is_refused(model, tmp_path, changes, message):
    folder = shutil.copytree(model, tmp_path / "model")
    edit(folder / "config.json", **changes)
    with pytest.raises(InputError, match=message):
        Pipeline.from_pretrained(folder)


def test_saving_replaces_a_model_and_nothing_else(tmp_path):
    folder = make_model(tmp_path / "model")
    assert open_model(folder).spec == SPEC
    make_model(folder, SPEC.model_copy(update={"boundary": 0.9}))
    assert set(contents(folder)) == {"config.json", "high_noise.safetensors", "low_noise.safetensors"}
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"notes\.txt"):
        make_model(folder)


def test_a_users_option_resolves_through_their_folder(model, pipeline, tmp_path):
    folder = shutil.copytree(model, tmp_path / "model")
    edit(folder / "config.json", rope={"name": "mine"})
    (tmp_path / "conf/rope").mkdir(parents=True)
    (tmp_path / "conf/rope/mine.yaml").write_text("_target_: components.rope.DualRoPE\n")
    theirs = Pipeline.from_pretrained(folder, config_dir=tmp_path / "conf", device="cpu")
    assert torch.equal(theirs({"prompt": "a"}).frames, pipeline({"prompt": "a"}).frames)


def test_offloading_keeps_one_expert_on_the_device(tmp_path, scenes):
    folder, scene = make_model(tmp_path / "model", SPEC.model_copy(update={"boundary": 0.9})), load_scenes(scenes)[0]
    offloaded, places, counts = Pipeline.from_pretrained(folder, device="cpu", offload=True), {}, []
    for number, expert in enumerate(offloaded.generator.transformers):
        expert.to = lambda device, number=number: places.update({number: device})
        expert.register_forward_hook(lambda *_: counts.append([n for n in places if places[n] is offloaded.device]))
    assert torch.equal(offloaded(scene).frames, Pipeline.from_pretrained(folder, device="cpu")(scene).frames)
    assert counts == [[0], [0], [1], [1]]


@pytest.mark.parametrize("name", ["ours", "domainshuttle", "dreamvideo_omni"])
def test_bfloat16_keeps_time_and_norms_in_float32(model, pipeline, scenes, name):
    stored = open_model(model if name == "ours" else RELEASES / name)
    architecture, shape = stored.spec.architecture(Catalogue()), stored.spec.shape
    full, half = (
        load_transformer(architecture, stored.checkpoints[0], torch.device("cpu"), dtype)
        for dtype in (torch.float32, torch.bfloat16)
    )
    block = half.blocks[0]
    assert block.ffn[0].weight.dtype == torch.bfloat16
    kept = (half.time_embedding[0].weight, block.modulation.table, block.norm3.weight, block.self_attn.norm_q.weight)
    assert {parameter.dtype for parameter in kept} == {torch.float32}
    clip = pipeline.request(load_scenes(scenes)[0]).clip
    given = pipeline.generator.conditions(pipeline.collator([clip], [0]))
    channels, text = slice(shape.channels), torch.randn(1, 4, shape.text_width)
    given = given._replace(text=text, references=given.references[:, :, channels], boxes=given.boxes[:, channels])
    expected, actual = (m(torch.ones_like(given.boxes), torch.tensor([874.5]), given) for m in (full, half))
    assert actual.dtype == torch.float32
    assert 0 < (actual - expected).norm() / expected.norm() < 0.05


def test_dreamvideo_needs_its_two_times_and_reads_sizes_from_its_tensors(tmp_path):
    release = open_model(RELEASES / "dreamvideo_omni")
    shape = replace(release.spec.shape, width=256, heads=2, depth=1, text_length=512)
    wide = WanTransformer(release.spec.model_copy(update={"shape": shape}).architecture(Catalogue())).state_dict()
    keys = {name: entry.key for name, entry in release.checkpoints[0].entries.items()}
    file = tmp_path / "dreamvideo_omni_sft.safetensors"
    save_file({f"pipe.dit.{keys[name]}": tensor for name, tensor in wide.items()}, file)
    for times in ({}, {"reference_time": 0}):
        with pytest.raises(InputError, match=r"needs reference_time= and padding_time=.*never published"):
            open_model(file, **times)
    spec = open_model(tmp_path, reference_time=0, padding_time=-2).spec
    assert (spec.shape, spec.rope) == (shape, {"name": "condition_aware", "reference_time": 0, "padding_time": -2})
    assert spec.codec["source"] == "Wan-AI/Wan2.1-T2V-1.3B-Diffusers"


def test_a_release_generates_its_own_case_with_wans_encoders(generate, miniature_wan, tmp_path):
    folder = shutil.copytree(RELEASES / "dreamvideo_omni", tmp_path / "release")
    file = folder / "dreamvideo_omni_sft.safetensors"
    settings = {"model": file, "scenes": folder / "case", "wan": miniature_wan, "height": 32, "width": 48, "frames": 5}
    with pytest.raises(InputError, match="text encoder is 16 wide, but the transformer takes 24"):
        generate(**settings)
    tensors = {key: tensor.clone() for key, tensor in load_file(file).items()}
    save_file(tensors | {"text_embedding.0.weight": tensors["text_embedding.0.weight"][:, :16].contiguous()}, file)
    edit(folder / "config.json", text_dim=16)
    assert read_video(generate(**settings, steps=2) / "case.mp4").shape == (5, 3, 32, 48)
