"""How other people's checkpoint keys become our parameter names."""

import re
from collections.abc import Sequence

Renames = Sequence[tuple[str, str]]  # regular expressions and their replacements, applied in order

TRANSFORMER: Renames = (
    # The wrappers that trainers leave on.
    (r"^(module\.|pipe\.dit\.|dit\.)+", ""),
    # Diffusers' names, to Wan's.
    (r"\.attn1\.", ".self_attn."),
    (r"\.attn2\.", ".cross_attn."),
    (r"\.to_([qkv])\.", r".\1."),
    (r"\.to_out\.0\.", ".o."),
    (r"\.ffn\.net\.(\d)(\.proj)?\.", r".ffn.\1."),
    (r"\.norm2\.", ".norm3."),
    (r"^scale_shift_table$", "head.modulation"),
    (r"\.scale_shift_table$", ".modulation"),
    (r"^proj_out\.", "head.head."),
    (r"^condition_embedder\.(time|text)_embedder\.linear_1\.", r"\1_embedding.0."),
    (r"^condition_embedder\.(time|text)_embedder\.linear_2\.", r"\1_embedding.2."),
    (r"^condition_embedder\.time_proj\.", "time_projection.1."),
    # Wan's and DomainShuttle's, to ours.
    (r"\.self_attn\.([qkv](_ref)?)\.", r".self_attn.qkv.\1."),
    (r"^(blocks\.\d+\.modulation)(_ref)?$", r"\1.table\2"),
    (r"^domain_embedding\.weight$", "patch_embedding_ref.by_domain"),
    (r"^dom_to_film_(gamma|beta)\.", r"patch_embedding_ref.\1."),
    # DreamVideo-Omni's, to ours.
    (r"^object_embed$", "binding.object_role"),
    (r"^control_signal_embed$", "binding.control_role"),
    (r"^group_id_embed\.weight$", "binding.groups"),
    (r"^bbox_zeroconv\.conv\.", "injection.input."),
    (r"^bbox_zeroconv_layers\.(\d+)\.conv\.", r"injection.sites.\1."),
)
# Stored as convolutions of size one; ours are linear layers.
POINTWISE = re.compile(r"injection\.(input|sites\.\d+)\.weight")

# Our names for the parameters that Wan has before any option adds to it.
PLAIN_WAN = re.compile(
    r"(patch_embedding|(text_embedding|time_embedding|time_projection)\.\d|head\.head"
    r"|blocks\.\d+\.(norm3|ffn\.\d|self_attn\.qkv\.[qkv]|cross_attn\.[qkv]|(self|cross)_attn\.(o|norm_[qk])))"
    r"\.(weight|bias)|head\.modulation|blocks\.\d+\.modulation\.table"
)


def renamed(key: str, renames: Renames) -> str:
    for pattern, replacement in renames:
        key = re.sub(pattern, replacement, key)
    return key


def without_ref(name: str) -> str:
    return re.sub(r"_ref(?=\.|$)", "", name)


def block_number(name: str) -> int | None:
    match = re.match(r"blocks\.(\d+)\.", name)
    return int(match[1]) if match else None
