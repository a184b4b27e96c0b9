"""Opening Wan in each layout, and loading it strictly."""

import json
import shutil
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import huggingface_hub
import pytest
import torch
from diffusers import WanTransformer3DModel
from miniature import make_transformer, make_wan
from safetensors.torch import save_file

from components.binding import GroupRole
from components.conditions import Conditions
from components.errors import InputError
from components.injection import Hierarchical
from components.mot import DomainMoT, ReleasedDomainMoT
from components.wan.architecture import Architecture
from components.wan.shape import WanShape
from components.wan.transformer import WanEncoder, WanTransformer
from components.weights import Checkpoint, check_weights, load_weights, open_wan
from components.weights.names import PLAIN_WAN, TRANSFORMER, renamed
from components.weights.repository import on_hub
from omnishuttle.catalogue import Catalogue


@pytest.fixture(scope="module")
def wan(miniature_wan):
    return open_wan(miniature_wan)


def plain(shape):
    return WanTransformer(Architecture(shape))


def saved(tensors, path):
    save_file(tensors, path)
    return Checkpoint.of_file(path)


def tensors_of(checkpoint):
    return {name: checkpoint.read(name).clone() for name in checkpoint.entries}


@pytest.mark.parametrize("layout", ["diffusers", "original"])
@pytest.mark.parametrize(("experts", "sharded"), [(1, False), (2, True)])
def test_with_no_conditions_the_model_is_diffusers(tmp_path, wan, layout, experts, sharded):
    source = open_wan(make_wan(tmp_path, layout, experts, sharded))
    assert (source.shape, source.boundary) == (wan.shape, 0.875 if experts == 2 else None)
    assert [len(checkpoint.files) > 1 for checkpoint in source.checkpoints] == [sharded] * experts
    assert source.checkpoints[0].fingerprint() == wan.checkpoints[0].fingerprint()
    latents, text, timestep = torch.randn(2, 16, 3, 4, 6), torch.randn(2, 7, 16), torch.tensor([874.5, 20.0])
    for expert, checkpoint in enumerate(source.checkpoints):
        model = plain(source.shape)
        load_weights(model, checkpoint)
        expected = make_transformer(expert)(latents, timestep, text).sample
        actual = model(latents, timestep, Conditions.of_text(text, latents))
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "heads", "ffn_dim", "layers"),
    [("wan21_1_3b", 12, 8960, 30), ("wan21_14b", 40, 13824, 40), ("wan22_a14b", 40, 13824, 40)],
)
def test_real_backbones_have_diffusers_shapes(name, heads, ffn_dim, layers):
    backbone = Catalogue().entry("backbone", name)
    with torch.device("meta"):
        ours = plain(WanShape(**backbone["shape"]))
        theirs = WanTransformer3DModel(num_attention_heads=heads, ffn_dim=ffn_dim, num_layers=layers)
    shapes = {name: parameter.shape for name, parameter in ours.named_parameters()}
    assert shapes == {renamed(key, TRANSFORMER): tensor.shape for key, tensor in theirs.state_dict().items()}
    assert all(map(PLAIN_WAN.fullmatch, shapes))


@pytest.mark.parametrize("as_base", [False, True])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"blocks.1.norm3.bias": None}, r"lacks blocks\.1\.norm3\.bias"),
        ({"adapter.weight": torch.zeros(1)}, r"has adapter\.weight"),
        ({"head.head.bias": torch.zeros(1)}, r"head\.head\.bias is \[1\]; the model takes \[64\]"),
        ({"head.head.bias": torch.zeros(64, dtype=torch.int8)}, "quantised"),
    ],
)
def test_a_wrong_checkpoint_changes_nothing(wan, tmp_path, change, message, as_base):
    tensors = {name: t for name, t in (tensors_of(wan.checkpoints[0]) | change).items() if t is not None}
    model = plain(wan.shape)
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    with pytest.raises(InputError, match=message):
        load_weights(model, saved(tensors, tmp_path / "w.safetensors"), as_base=as_base)
    torch.testing.assert_close(dict(model.state_dict()), before, atol=0, rtol=0)


@pytest.mark.parametrize("mot", [DomainMoT, ReleasedDomainMoT])
def test_a_base_fills_ref_copies_and_leaves_new_parameters(wan, mot):
    binding = partial(GroupRole, groups=4, init_std=1.0)
    model = WanTransformer(Architecture(wan.shape, mot=mot(), binding=binding, injection=Hierarchical))
    before, base = {name: t.clone() for name, t in model.state_dict().items()}, tensors_of(wan.checkpoints[0])
    with pytest.raises(InputError, match="lacks"):
        load_weights(model, wan.checkpoints[0])
    load_weights(model, wan.checkpoints[0], as_base=True)
    for name, tensor in model.state_dict().items():
        is_new = any(word in name for word in ("binding", "injection", "by_domain", "gamma", "beta"))
        assert torch.equal(tensor, before[name] if is_new else base[name.replace("_ref", "")]), name


def test_only_a_model_with_no_head_may_take_the_first_blocks(wan):
    shallow, (checkpoint,) = Architecture(replace(wan.shape, depth=1)), wan.checkpoints
    encoder = WanEncoder(shallow)
    load_weights(encoder, checkpoint, as_base=True)
    assert torch.equal(encoder.blocks[0].ffn[0].weight, checkpoint.read("blocks.0.ffn.0.weight"))
    for model, as_base in ((encoder, False), (WanTransformer(shallow), True)):
        with pytest.raises(InputError, match=r"has blocks\.1\."):
            load_weights(model, checkpoint, as_base=as_base)


def test_sharded_parameters_are_checked_by_their_true_shape_and_written_while_gathered(wan):
    model, written = plain(wan.shape), {}
    for parameter in model.parameters():
        parameter.ds_shape, parameter.data = parameter.shape, torch.empty(0)

    @contextmanager
    def gathered(parameter):
        parameter.data = torch.zeros(parameter.ds_shape)
        yield parameter is not model.head.modulation
        written[id(parameter)], parameter.data = parameter.data, torch.empty(0)

    load_weights(model, wan.checkpoints[0], writing=gathered)
    expected = tensors_of(wan.checkpoints[0]) | {"head.modulation": torch.zeros(1, 2, 32)}
    torch.testing.assert_close({name: written[id(p)] for name, p in model.named_parameters()}, expected)


def test_a_meta_model_can_be_checked_but_not_loaded(wan):
    with torch.device("meta"):
        model = plain(wan.shape)
    assert check_weights(model, wan.checkpoints[0]).keys() == model.state_dict().keys()
    with pytest.raises(ValueError, match="meta device"):
        load_weights(model, wan.checkpoints[0])


@pytest.mark.parametrize("large", [False, True])
def test_fingerprints_follow_values_and_not_paths(tmp_path, monkeypatch, large):
    if large:
        monkeypatch.setattr("components.weights.checkpoint.HASHED_WHOLE", 0)
    weight = torch.randn(64, 8).bfloat16()
    changed = weight.clone()
    changed[slice(None) if large else 5, 3] += 1
    first, same, other = (
        saved({"w": tensor}, tmp_path / f"{n}.safetensors").fingerprint()
        for n, tensor in enumerate((weight, weight, changed))
    )
    assert first == same != other


@pytest.mark.parametrize(
    "change", [{"image_dim": 1280}, {"in_channels": 36}, {"vace_layers": [0]}, {"model_type": "ti2v"}]
)
def test_other_kinds_of_wan_are_refused(miniature_wan, tmp_path, change):
    file = shutil.copytree(miniature_wan / "transformer", tmp_path / "wan") / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(InputError, match="only Wan's text-to-video"):
        open_wan(file.parent)


def test_a_lost_expert_or_shard_and_a_cut_file_are_named(tmp_path):
    folder = make_wan(tmp_path, "original", experts=2, sharded=True)
    shard = next(folder.glob("low_noise_model/*00002-of*"))
    shard.write_bytes(shard.read_bytes()[:-100])
    with pytest.raises(InputError, match=f"{shard.name}: cannot be read as safetensors"):
        open_wan(folder).checkpoints[1].fingerprint()
    shard.unlink()
    with pytest.raises(InputError, match=f"{shard.name}: no such file"):
        open_wan(folder)
    shutil.rmtree(shard.parent)
    with pytest.raises(InputError, match=r"low_noise_model/config\.json: no such file"):
        open_wan(folder)


@pytest.fixture
def hub(miniature_wan, tmp_path, monkeypatch):
    """A hub that has `someone/wan` and answers for nothing else. Gives the list of what it was asked for."""
    asked = []

    def list_repo_files(name):
        asked.append(name)
        if name != "someone/wan":
            raise ConnectionError("no route")
        return [path.relative_to(miniature_wan).as_posix() for path in miniature_wan.rglob("*.*")]

    monkeypatch.setattr(huggingface_hub, "list_repo_files", list_repo_files)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda _, file: asked.append(file) or miniature_wan / file)
    monkeypatch.setattr(huggingface_hub, "scan_cache_dir", partial(huggingface_hub.scan_cache_dir, tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    yield asked
    on_hub.cache_clear()


def test_a_hub_model_downloads_only_what_is_used(hub, wan):
    source = open_wan("someone/wan")
    assert set(hub) == {"someone/wan", "model_index.json", "transformer/config.json"}
    assert source.checkpoints[0].fingerprint() == wan.checkpoints[0].fingerprint()
    assert [file for file in hub if "safetensors" in file] == ["transformer/diffusion_pytorch_model.safetensors"]


def test_without_the_hub_an_earlier_download_serves(hub, wan, miniature_wan, tmp_path):
    with pytest.raises(InputError, match=r"other/wan: no such folder, and asking .* \(no route\)"):
        open_wan("other/wan")
    cached = tmp_path / "cache/models--other--wan"
    shutil.copytree(miniature_wan, cached / "snapshots/abc")
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text("abc")
    assert open_wan("other/wan").shape == wan.shape


@pytest.mark.parametrize("path", ["outputs/modle", "modle", "./a/b", "a/b/c", "a/b.safetensors", ""])
def test_a_mistyped_path_never_reaches_the_hub(hub, tmp_path, path):
    (tmp_path / "outputs").mkdir()
    with pytest.raises(InputError, match="no such file or folder"):
        open_wan(path)
    assert hub == []
