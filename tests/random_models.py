"""The papers' perception models as their real classes, small and with random weights, in the hub's layout."""

import torch
import transformers as tf
from tokenizers.pre_tokenizers import ByteLevel

SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>"]
CHAT = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{% for part in m.content %}{% if part.type == 'image' %}"
    "<|vision_start|><|image_pad|><|vision_end|>{% else %}{{ part.text }}{% endif %}{% endfor %}<|im_end|>\n"
    "{% endfor %}<|im_start|>assistant\n"
)
BERT_WORDS = {0: "[PAD]", 100: "[UNK]", 101: "[CLS]", 102: "[SEP]", 103: "[MASK]", 1012: ".", 1013: "red", 1014: "ball"}


def saved(folder, *parts):
    for part in parts:
        part.save_pretrained(folder)
    return str(folder)


def grounding_dino(folder):
    torch.manual_seed(0)
    words = BERT_WORDS | {1015: "dog"}
    tokenizer = tf.BertTokenizer(vocab={words.get(n, f"[unused{n}]"): n for n in range(1030)})
    stages = {"embed_dim": 8, "depths": [1] * 4, "num_heads": [1] * 4, "window_size": 2, "out_indices": [2, 3, 4]}
    bert = {"vocab_size": 1030, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = tf.GroundingDinoConfig(
        backbone_config=tf.SwinConfig(**stages),
        text_config=bert | {"intermediate_size": 8},
        d_model=32,
        encoder_layers=1,
        decoder_layers=2,
        encoder_ffn_dim=32,
        decoder_ffn_dim=32,
        num_queries=5,
    )
    images = tf.GroundingDinoImageProcessor(size={"shortest_edge": 96, "longest_edge": 192})
    return saved(folder, tf.GroundingDinoForObjectDetection(config), tf.GroundingDinoProcessor(images, tokenizer))


def qwen(kind, vision, **sizes):
    """A model and the arguments of its processor. The tokenizer has a token for each byte, and few merges."""
    torch.manual_seed(0)
    merges = [("Ġ", letter) for letter in "egfpb"]
    symbols = [*sorted(ByteLevel.alphabet()), *map("".join, merges), *SPECIAL, "<|video_pad|>"]
    tokenizer = tf.Qwen2Tokenizer({s: n for n, s in enumerate(symbols)}, merges, eos_token="<|im_end|>")
    tokenizer.add_special_tokens({"extra_special_tokens": symbols[-7:]})
    text = {"hidden_size": 32, "intermediate_size": 16, "num_hidden_layers": 1, "initializer_range": 0.3}
    text |= {"num_attention_heads": 2, "num_key_value_heads": 1, "vocab_size": len(symbols), **sizes}
    text |= {"rope_parameters": {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}}
    text |= {"bos_token_id": None, "eos_token_id": tokenizer.eos_token_id}
    places = {"image": "image_pad", "video": "video_pad", "vision_start": "vision_start", "vision_end": "vision_end"}
    ids = {f"{name}_token_id": symbols.index(f"<|{token}|>") for name, token in places.items()}
    model = kind(kind.config_class(text_config=text, vision_config={"depth": 1, "num_heads": 2, **vision}, **ids))
    images = tf.Qwen2VLImageProcessor(
        patch_size=model.config.vision_config.patch_size, size={"shortest_edge": 32 * 32, "longest_edge": 96 * 96}
    )
    return model, {"image_processor": images, "tokenizer": tokenizer, "chat_template": CHAT}


def qwen2_vl(folder):
    model, parts = qwen(tf.Qwen2VLForConditionalGeneration, {"embed_dim": 16, "hidden_size": 32})
    return saved(folder, model, tf.Qwen2VLProcessor(video_processor=tf.Qwen2VLVideoProcessor(), **parts))


def qwen3_vl(folder):
    vision = {"hidden_size": 16, "intermediate_size": 16, "out_hidden_size": 32, "deepstack_visual_indexes": [0]}
    model, parts = qwen(tf.Qwen3VLForConditionalGeneration, vision, head_dim=16)
    return saved(folder, model, tf.Qwen3VLProcessor(video_processor=tf.Qwen3VLVideoProcessor(), **parts))


def qwen_image_edit(folder):
    import diffusers

    vision = {"hidden_size": 8, "intermediate_size": 8, "out_hidden_size": 32}
    encoder, parts = qwen(tf.Qwen2_5_VLForConditionalGeneration, vision)
    scales = {"latents_mean": [0.0] * 4, "latents_std": [1.0] * 4}
    shape = {"num_layers": 1, "attention_head_dim": 8, "num_attention_heads": 1, "axes_dims_rope": (4, 2, 2)}
    pipeline = diffusers.QwenImageEditPipeline(
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        vae=diffusers.AutoencoderKLQwenImage(base_dim=2, z_dim=4, dim_mult=[1] * 4, num_res_blocks=1, **scales),
        text_encoder=encoder,
        tokenizer=parts["tokenizer"],
        processor=tf.Qwen2VLProcessor(video_processor=tf.Qwen2VLVideoProcessor(), **parts),
        transformer=diffusers.QwenImageTransformer2DModel(
            in_channels=16, out_channels=4, joint_attention_dim=32, **shape
        ),
    )
    return saved(folder, pipeline)
