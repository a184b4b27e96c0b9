"""Miniature Wan folders: the real classes with small random weights, the same in either layout."""

import json
import re
import string

import torch
from diffusers import AutoencoderKLWan, UniPCMultistepScheduler, WanTransformer3DModel
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast, UMT5Config, UMT5EncoderModel

TEXT_WIDTH = 16

# Written from Wan's own modules, apart from the tables under test, and applied in order.
TRANSFORMER_NAMES = {
    "attn1": "self_attn",
    "attn2": "cross_attn",
    "to_out.0": "o",
    "to_": "",
    "net.0.proj": "0",
    "net.2": "2",
    "norm2": "norm3",
    ".scale_shift_table": ".modulation",
    "scale_shift_table": "head.modulation",
    "proj_out": "head.head",
    "condition_embedder.": "",
    "embedder.linear_1": "embedding.0",
    "embedder.linear_2": "embedding.2",
    "time_proj": "time_projection.1",
}
TEXT_NAMES = {
    "embed_tokens": "token_embedding",
    "final_layer_norm": "norm",
    "block.": "blocks.",
    "layer.0.SelfAttention.relative_attention_bias": "pos_embedding.embedding",
    "layer.0.SelfAttention": "attn",
    "layer.0.layer_norm": "norm1",
    "layer.1.layer_norm": "norm2",
    "layer.1.DenseReluDense": "ffn",
    "wi_0": "gate.0",
    "wi_1": "fc1",
    ".wo.": ".fc2.",
}
VAE_NAMES = {
    ".norm1.": ".residual.0.",
    ".conv1.": ".residual.2.",
    ".norm2.": ".residual.3.",
    ".conv2.": ".residual.6.",
    "conv_shortcut": "shortcut",
    "mid_block.resnets.0": "middle.0",
    "mid_block.attentions.0": "middle.1",
    "mid_block.resnets.1": "middle.2",
    "down_blocks": "downsamples",
    "norm_out": "head.0",
    "conv_out": "head.2",
    "conv_in": "conv1",
    "post_quant_conv": "conv2",
    "quant_conv": "conv1",
}


def randomised(module, seed, size=0.05):
    """Nothing is left at zero or one, where a swapped or skipped tensor would go unseen."""
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.add_(size * torch.randn(parameter.shape, generator=generator))
    return module.eval()


def seeded(seed, build):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        return randomised(build(), seed)


def make_transformer(expert=0):
    sizes = {"num_attention_heads": 2, "attention_head_dim": 16, "ffn_dim": 48, "num_layers": 2, "freq_dim": 16}
    return seeded(expert, lambda: WanTransformer3DModel(text_dim=TEXT_WIDTH, **sizes))


def make_vae():
    return seeded(2, lambda: AutoencoderKLWan(base_dim=4))


def make_tokenizer():
    pieces = ["<pad>", "</s>", "<s>", "<unk>", "▁", *string.ascii_letters, *"&.,é"]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=3))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>", eos_token="</s>", unk_token="<unk>")


def make_text_encoder():
    config = UMT5Config(vocab_size=64, d_model=TEXT_WIDTH, d_kv=4, d_ff=24, num_layers=2, num_heads=2)
    return seeded(3, lambda: UMT5EncoderModel(config))


def make_wan(folder, layout="diffusers", experts=1, sharded=False):
    transformers = [make_transformer(expert) for expert in range(experts)]
    folder.mkdir(parents=True, exist_ok=True)
    {"diffusers": write_diffusers, "original": write_original}[layout](folder, transformers, sharded)
    return folder


def write_diffusers(folder, transformers, sharded):
    for name, transformer in zip(("transformer", "transformer_2"), transformers, strict=False):
        transformer.save_pretrained(folder / name, max_shard_size="40KB" if sharded else "1GB")
    make_vae().save_pretrained(folder / "vae")
    make_text_encoder().save_pretrained(folder / "text_encoder", max_shard_size="8KB" if sharded else "1GB")
    make_tokenizer().save_pretrained(folder / "tokenizer")
    UniPCMultistepScheduler(prediction_type="flow_prediction", use_flow_sigmas=True).save_pretrained(
        folder / "scheduler"
    )
    index = {"_class_name": "WanPipeline", "boundary_ratio": 0.875 if len(transformers) == 2 else None}
    (folder / "model_index.json").write_text(json.dumps(index))


def write_original(folder, transformers, sharded):
    homes = [folder] if len(transformers) == 1 else [folder / "high_noise_model", folder / "low_noise_model"]
    sizes = {"dim": 32, "ffn_dim": 48, "num_heads": 2, "num_layers": 2, "freq_dim": 16, "text_dim": TEXT_WIDTH}
    config = {"_class_name": "WanModel", "model_type": "t2v", "in_dim": 16, "out_dim": 16, "text_len": 512, **sizes}
    for home, transformer in zip(homes, transformers, strict=True):
        home.mkdir(exist_ok=True)
        (home / "config.json").write_text(json.dumps(config))
        write_safetensors(home, respelt(transformer.state_dict(), TRANSFORMER_NAMES), sharded)
    vae = {flat_decoder(key): tensor for key, tensor in make_vae().state_dict().items()}
    torch.save(respelt(vae, VAE_NAMES), folder / "Wan2.1_VAE.pth")
    torch.save(
        respelt(make_text_encoder().encoder.state_dict(), TEXT_NAMES), folder / "models_t5_umt5-xxl-enc-bf16.pth"
    )
    make_tokenizer().save_pretrained(folder / "google/umt5-xxl")


def write_safetensors(folder, tensors, sharded):
    stem = "diffusion_pytorch_model"
    if not sharded:
        save_file(tensors, folder / f"{stem}.safetensors")
        return
    files = {key: f"{stem}-0000{n % 3 + 1}-of-00003.safetensors" for n, key in enumerate(tensors)}
    for file in set(files.values()):
        save_file({key: tensor for key, tensor in tensors.items() if files[key] == file}, folder / file)
    (folder / f"{stem}.safetensors.index.json").write_text(json.dumps({"weight_map": files}))


def flat_decoder(key):
    """Wan's decoder is one list: three residual blocks and an upsampler for each level."""

    def position(match):
        return f"upsamples.{4 * int(match[1]) + (3 if match[2] == 'upsamplers' else int(match[3]))}"

    return re.sub(r"up_blocks\.(\d)\.(resnets|upsamplers)\.(\d)", position, key)


def respelt(tensors, names):
    for old, new in names.items():
        tensors = {key.replace(old, new): tensor for key, tensor in tensors.items()}
    return tensors
