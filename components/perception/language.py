"""A vision-language model that runs in this process."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from components.perception.base import Model, ModelError
from components.perception.roles import Images
from components.pictures import to_image
from components.weights.repository import anchored

MOST_ELONGATED = 100  # Qwen's processors refuse a sliver


@dataclass(kw_only=True, eq=False)
class LocalModel(Model):
    """Any chat model that transformers has built in. Decoding is greedy, so replies repeat."""

    side: int = 768  # longer images are shrunk to this
    processor: dict[str, Any] = field(default_factory=dict)  # settings of the library's processor

    def load(self) -> Any:
        from transformers import AutoModelForImageTextToText, AutoProcessor

        model = self.pretrained(AutoModelForImageTextToText, self.precision(torch.bfloat16))
        return model, AutoProcessor.from_pretrained(anchored(self.weights), **self.processor)

    def __call__(self, images: Images, prompt: str, max_tokens: int = 256) -> str:
        if not (reply := self.generate(images, prompt, max_new_tokens=max_tokens)):
            raise ModelError(f"{self.weights}: the reply is empty")
        return reply

    def choose(self, images: Images, prompt: str, options: Sequence[str]) -> str:
        """Decoding is held to the options, in the spellings that a reply might start with."""
        tokenizer = self.network[1].tokenizer
        spellings = {form: option for option in options for form in (option.capitalize(), option)}
        texts = [space + form for form in spellings for space in ("", " ")]
        paths = [[*ids, tokenizer.eos_token_id] for ids in tokenizer(texts, add_special_tokens=False).input_ids]
        starts: list[int] = []

        def allowed(_: int, tokens: Tensor) -> list[int]:
            starts.append(len(tokens))
            said = tokens[starts[0] :].tolist()
            return [path[len(said)] for path in paths if path[: len(said)] == said]

        options_only = {"prefix_allowed_tokens_fn": allowed, "eos_token_id": tokenizer.eos_token_id}
        return spellings[self.generate(images, prompt, max_new_tokens=max(map(len, paths)), **options_only)]

    @torch.no_grad()
    def next_word(self, images: Images, prompt: str, opening: str, words: Sequence[str]) -> Tensor:
        """Probabilities [words] that a reply which starts with `opening` goes on with each, by their first tokens."""
        model, processor = self.network
        firsts = [ids[0] for ids in processor.tokenizer([f" {w}" for w in words], add_special_tokens=False).input_ids]
        if len(set(firsts)) < len(firsts):
            raise ModelError(f"{self.weights}: some of {', '.join(words)} start with the same token")
        return model(**self.inputs(images, prompt, opening), logits_to_keep=1).logits[0, -1, firsts].float().softmax(0)

    @torch.no_grad()
    def generate(self, images: Images, prompt: str, **options: Any) -> str:
        model, processor = self.network
        inputs = self.inputs(images, prompt)
        tokens = model.generate(**inputs, do_sample=False, **options)[0, inputs.input_ids.shape[1] :]
        return processor.decode(tokens, skip_special_tokens=True).strip()

    def inputs(self, images: Images, prompt: str, opening: str = "") -> Any:
        model, processor = self.network
        for token in processor.tokenizer.get_added_vocab():  # a caption must not pose as an image or end the turn
            prompt = prompt.replace(token, " ") if token.startswith("<") else prompt
        content = [*({"type": "image"} for _ in images), {"type": "text", "text": prompt}]
        text = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        text += opening if text[-1].isspace() or not opening else f" {opening}"
        pictures = [to_image(image, self.side) for image in images]
        pictures = [p.resize([max(side, max(p.size) // MOST_ELONGATED) for side in p.size]) for p in pictures]
        return processor(text=[text], images=[pictures] if pictures else None, return_tensors="pt").to(
            self.place, model.dtype
        )
