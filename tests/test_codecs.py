"""Wan's VAE and text encoder, against diffusers' own pipeline."""

import shutil
from fractions import Fraction

import pytest
import torch
from diffusers import WanPipeline
from miniature import TEXT_WIDTH, make_text_encoder, make_tokenizer, make_transformer, make_vae, make_wan
from safetensors.torch import load_file, save_file

from components.codecs.umt5 import UMT5
from components.codecs.wan_vae import WanVAE
from components.errors import InputError
from components.flow import seeded_noise
from components.sampling import UniPC
from omnishuttle import Pipeline, Scene

PROMPTS = ["A dog.", "  cafÃ© &amp;amp;\n Tea ", "", "unknown 字", "very long " * 10]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return make_wan(tmp_path_factory.mktemp("original"), "original")


@pytest.fixture(scope="module", params=["diffusers", "original"])
def source(request, tmp_path_factory, original):
    return str(original if request.param == "original" else make_wan(tmp_path_factory.mktemp("shards"), sharded=True))


def theirs(**extras):
    parts = {"tokenizer": make_tokenizer(), "text_encoder": make_text_encoder(), "vae": make_vae(), "scheduler": None}
    pipeline = WanPipeline(transformer=make_transformer(), **parts | extras)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def test_text_equals_diffusers(source):
    expected, _ = theirs().encode_prompt(PROMPTS, do_classifier_free_guidance=False, max_sequence_length=24)
    torch.testing.assert_close(UMT5(source, length=24)(PROMPTS), expected, atol=1e-4, rtol=1e-4)


def test_latents_are_the_normalised_mean(source):
    vae, codec = make_vae(), WanVAE(source)
    pixels = torch.rand(2, 3, 5, 16, 32) * 2 - 1
    mean, deviation = (torch.tensor(vae.config[key]).view(16, 1, 1, 1) for key in ("latents_mean", "latents_std"))
    with torch.no_grad():
        raw = vae.encode(pixels).latent_dist.mean
        decoded = vae.decode(raw).sample
    with torch.autocast("cpu", torch.bfloat16):
        latents = codec.encode(pixels)
    assert (codec.channels, codec.frame_stride, codec.pixel_stride) == (16, 4, 8)
    torch.testing.assert_close(latents, (raw - mean) / deviation, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(codec.decode(latents), decoded, atol=1e-3, rtol=1e-3)


def test_two_experts_give_diffusers_video(tmp_path):
    ours = Pipeline.from_pretrained(make_wan(tmp_path, "original", experts=2), device="cpu")
    size = {"height": 16, "width": 32}
    video = ours(Scene(prompt="A dog."), seed=3, frames=5, steps=4, negative_prompt="blur", **size)

    scheduler = UniPC(4, 12.0).scheduler
    scheduler.set_timesteps = lambda *_, **__: None  # keeps Wan's own grid
    assert scheduler.timesteps[0] > 875 > scheduler.timesteps[-1]
    expected = theirs(scheduler=scheduler, transformer_2=make_transformer(1), boundary_ratio=0.875)(
        "A dog.",
        "blur",
        num_frames=5,
        num_inference_steps=4,
        guidance_scale=4.0,
        guidance_scale_2=3.0,
        latents=seeded_noise([3], [2], torch.empty(1, 16, 2, 2, 4)),
        output_type="pt",
        **size,
    ).frames[0]
    assert expected.std() > 0.05
    assert (video.frames - 255 * expected).abs().max() < 0.6


def test_weights_load_on_first_use_and_stay_frozen(source):
    codec, text = WanVAE(source).train().to(torch.bfloat16), UMT5(source).train()
    assert (codec.loaded, text.loaded, text.width, text.length) == ([], [], TEXT_WIDTH, 512)
    with torch.inference_mode():
        codec.encode(torch.zeros(1, 3, 1, 16, 16))
        text(["a"])
    for encoder in (codec, text):
        assert not encoder.train().network.training
        assert not encoder.state_dict()
        states = {(p.requires_grad, p.is_inference(), p.dtype) for p in encoder.network.parameters()}
        assert states == {(False, False, torch.float32)}
        assert {p.device.type for p in encoder.to("meta").network.parameters()} == {"meta"}


def test_a_repeated_prompt_is_encoded_once(miniature_wan):
    text, calls = UMT5(str(miniature_wan), length=8), []
    text.network.register_forward_hook(lambda *_: calls.append(1))
    first = text(["a", "b", "a"])
    expected = first[0].clone()
    first.zero_()
    assert torch.equal(text(["a"])[0], expected)
    assert len(calls) == 2


@pytest.mark.parametrize(
    ("encoder", "file"),
    [
        (WanVAE, "vae/diffusion_pytorch_model.safetensors"),
        (UMT5, "text_encoder/model.safetensors"),
        (UMT5, "tokenizer/tokenizer.json"),
    ],
)
def test_a_missing_file_is_found_at_construction(miniature_wan, tmp_path, encoder, file):
    folder = shutil.copytree(miniature_wan, tmp_path / "wan")
    (folder / file).unlink()
    with pytest.raises(InputError, match=f"{file}: no such file"):
        encoder(str(folder))


def test_a_missing_tensor_is_never_left_random(miniature_wan, tmp_path):
    file = shutil.copytree(miniature_wan, tmp_path / "wan") / "text_encoder/model.safetensors"
    tensors = {key: tensor.clone() for key, tensor in load_file(file).items() if "final_layer_norm" not in key}
    save_file(tensors, file)
    with pytest.raises(InputError, match="lacks final_layer_norm"):
        UMT5(str(tmp_path / "wan"))(["a"])


def test_a_pth_file_may_hold_only_tensors(original, tmp_path):
    file = shutil.copytree(original, tmp_path / "wan") / "Wan2.1_VAE.pth"
    torch.save({"conv1.weight": Fraction(1, 2)}, file)
    with pytest.raises(InputError, match="other than tensors"):
        WanVAE(str(file.parent)).decode(torch.zeros(1, 16, 1, 2, 2))
    file.write_bytes(b"cut short")
    with pytest.raises(InputError, match="cannot be read"):
        WanVAE(str(file.parent)).decode(torch.zeros(1, 16, 1, 2, 2))
