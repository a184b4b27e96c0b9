"""Wan's text encoder, umT5, with Wan's cleaning and zero padding."""

import html
from collections import OrderedDict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from components.codecs.base import TextEncoder
from components.codecs.pretrained import Pretrained
from components.errors import InputError
from components.wan.shape import WanShape
from components.weights.names import Renames, renamed
from components.weights.repository import first_line
from components.weights.wan import positive, transformer_folders

CONFIG, ORIGINAL = "text_encoder/config.json", "models_t5_umt5-xxl-enc-bf16.pth"
CACHED_PROMPTS = 256
# To the names in transformers' encoder stack: from its whole model, and then from Wan's own.
RENAMES: Renames = (
    (r"^encoder\.", ""),
    (r"^(shared|token_embedding)\.", "embed_tokens."),
    (r"^norm\.", "final_layer_norm."),
    (r"^blocks\.", "block."),
    (r"\.norm1\.", ".layer.0.layer_norm."),
    (r"\.attn\.", ".layer.0.SelfAttention."),
    (r"\.pos_embedding\.embedding\.", ".layer.0.SelfAttention.relative_attention_bias."),
    (r"\.norm2\.", ".layer.1.layer_norm."),
    (r"\.ffn\.gate\.0\.", ".layer.1.DenseReluDense.wi_0."),
    (r"\.ffn\.fc1\.", ".layer.1.DenseReluDense.wi_1."),
    (r"\.ffn\.fc2\.", ".layer.1.DenseReluDense.wo."),
)


def clean(prompt: str) -> str:
    import ftfy

    return " ".join(html.unescape(html.unescape(ftfy.fix_text(prompt))).split())


class UMT5(Pretrained, TextEncoder):
    """`length` is the transformer's text length: by default, that of the transformer in `source`."""

    def __init__(self, source: str, length: int | None = None) -> None:
        super().__init__(source)
        repository, folders = self.repository, transformer_folders(self.repository)
        transformer = repository.json(f"{folders[0]}config.json") if folders else {}
        self.config: dict[str, Any] = {}
        if repository.has(CONFIG):
            self.config, self.files = repository.json(CONFIG), repository.shards("text_encoder/model")
            width, self.tokenizer_file = self.config.get("d_model"), "tokenizer/tokenizer.json"
        elif repository.has(ORIGINAL):
            self.files = (ORIGINAL,)
            width, self.tokenizer_file = (
                transformer.get("text_dim", WanShape.text_width),
                "google/umt5-xxl/tokenizer.json",
            )
        else:
            raise InputError(f"{repository.source}: has no umT5 text encoder: neither {CONFIG} nor {ORIGINAL}")
        repository.require(self.tokenizer_file)
        length = transformer.get("text_len", WanShape.text_length) if length is None else length
        self.width = positive(width, "the text encoder's width", repository.source)
        self.length = positive(length, "the text length", repository.source)
        self.recent: OrderedDict[str, Tensor] = OrderedDict()

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.device.type == "cuda" else torch.float32

    @property
    def settings_files(self) -> tuple[str, ...]:
        return (self.tokenizer_file,)

    @cached_property
    def tokenizer(self) -> Any:
        """The file as written. Transformers 5's T5Tokenizer rebuilds it, with T5's unknown id and no byte fallback."""
        from tokenizers import Tokenizer

        path = self.repository.path(self.tokenizer_file)
        try:
            tokenizer = Tokenizer.from_file(str(path))
        except Exception as error:  # it raises nothing narrower
            raise InputError(f"{path}: cannot be read as a tokenizer ({first_line(error)})") from None
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.length)
        return tokenizer

    def build(self, tensors: dict[str, Tensor]) -> tuple[nn.Module, dict[str, Tensor]]:
        from transformers import UMT5Config, UMT5EncoderModel

        tensors = {renamed(key, RENAMES): tensor for key, tensor in tensors.items()}
        return UMT5EncoderModel(UMT5Config.from_dict(self.config or self.sizes_of(tensors))).encoder, tensors

    def sizes_of(self, tensors: dict[str, Tensor]) -> dict[str, int]:
        """The original layout has no config for its text encoder."""
        buckets, heads = tensors["block.0.layer.0.SelfAttention.relative_attention_bias.weight"].shape
        return {
            "vocab_size": len(tensors["embed_tokens.weight"]),
            "d_model": self.width,
            "d_kv": len(tensors["block.0.layer.0.SelfAttention.q.weight"]) // heads,
            "d_ff": len(tensors["block.0.layer.1.DenseReluDense.wi_0.weight"]),
            "num_layers": sum(name.endswith(".q.weight") for name in tensors),
            "num_heads": heads,
            "relative_attention_num_buckets": buckets,
        }

    @torch.no_grad()
    def forward(self, prompts: Sequence[str]) -> Tensor:
        text = torch.zeros(len(prompts), self.length, self.width, device=self.device)
        for row, prompt in zip(text, prompts, strict=True):
            self.recent[prompt] = vectors = self.recent.pop(prompt) if prompt in self.recent else self.encode(prompt)
            if len(self.recent) > CACHED_PROMPTS:
                self.recent.popitem(last=False)
            row[: len(vectors)] = vectors
        return text

    def encode(self, prompt: str) -> Tensor:
        """[tokens, width], on the CPU. Wan masks its padding out, so leaving it off gives the same for less work."""
        tokens = torch.tensor([self.tokenizer.encode(clean(prompt)).ids], device=self.device)
        with torch.autocast(self.device.type, enabled=False):
            return self.network(input_ids=tokens).last_hidden_state[0].cpu()
