"""A vision-language model behind an OpenAI-compatible server."""

import base64
import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from torch import Tensor

from components.errors import InputError
from components.perception.base import Model, ModelError
from components.perception.roles import Images
from components.pictures import to_image
from components.weights.repository import first_line

QUOTED = 200  # characters of a reply that an error shows
LABEL = re.compile(r"^\s*(?:score|rating|answer)\s*:\s*", re.IGNORECASE)
CLAUSE_END = re.compile(r"[.!](?:\s|$)|\n|(?:,| -) (?!\d|or )")


@dataclass(kw_only=True, eq=False)
class Endpoint(Model):
    """`weights` is the model's name on the server. The key is read from the environment, and is no setting."""

    url: str
    licence: str = "the provider's terms"
    key_variable: str = "OMNISHUTTLE_API_KEY"  # not OpenAI's own, which would go to any server that is named
    side: int = 768  # longer images are shrunk to this
    request: dict[str, Any] = field(default_factory=dict)  # further fields of each request; null leaves one out
    timeout: float = 120
    retries: int = 3
    needs = "openai"
    unrecorded = (*Model.unrecorded, "key_variable", "timeout", "retries")

    def check(self) -> None:
        super().check()
        address = urlsplit(str(self.url))
        if "@" in address.netloc or address.query:
            raise InputError("the url is saved with results, so it must hold no password or query; use key_variable")
        if address.scheme not in ("http", "https") or not address.hostname:
            raise InputError("the url must look like http://localhost:8000/v1")
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", str(self.key_variable)):
            raise InputError("key_variable must be the name of an environment variable, in capitals, and not the key")

    @property
    def key(self) -> str:
        return os.environ.get(self.key_variable, "").strip()

    def load(self) -> Any:
        from openai import OpenAI

        return OpenAI(base_url=self.url, api_key=self.key or "none", timeout=self.timeout, max_retries=self.retries)

    def __call__(self, images: Images, prompt: str, max_tokens: int = 256) -> str:
        import openai

        content = [*map(self.part, images), {"type": "text", "text": prompt}]
        fields = {"temperature": 0, "max_completion_tokens": max_tokens, **self.request}
        client = self.network
        try:
            completion = client.chat.completions.create(
                model=self.weights,
                messages=[{"role": "user", "content": content}],
                extra_body={name: value for name, value in fields.items() if value is not None},
            )
            reply = (completion.choices[0].message.content or "").strip()
        except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
            raise InputError(f"{self.url}: refused the key in {self.key_variable} ({error.status_code})") from None
        except openai.NotFoundError:
            raise InputError(f"{self.url}: has no chat model {self.weights!r} (404)") from None
        except openai.OpenAIError as error:
            raise ModelError(f"{self.url}: {self.without_key(first_line(error))[:QUOTED]}") from None
        except (AttributeError, IndexError, TypeError, ValueError):
            raise ModelError(f"{self.url}: the reply is not a chat completion") from None
        if not reply:
            raise ModelError(f"{self.url}: the reply is empty; a reasoning model needs more max_completion_tokens")
        return self.without_key(reply)

    def choose(self, images: Images, prompt: str, options: Sequence[str]) -> str:
        """The reply's first clause must be just an option: "Score: 4/5" is 4, but "not good" is not good."""
        reply = self(images, prompt)
        opening = CLAUSE_END.split(LABEL.sub("", reply.replace("*", "")))[0].strip(" \"'`").casefold()
        opening = opening.removesuffix(f"/{options[-1]}") if options[-1].isdecimal() else opening
        for option in options:
            if opening == option.casefold():
                return option
        raise ModelError(f"{self.url}: the reply {reply[:QUOTED]!r} is none of {', '.join(options)}")

    def part(self, image: Tensor) -> dict[str, Any]:
        file = io.BytesIO()
        to_image(image, self.side).save(file, "JPEG", quality=95)
        address = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
        return {"type": "image_url", "image_url": {"url": address}}

    def without_key(self, text: str) -> str:
        """Servers quote a request's headers. A key of a few letters is a placeholder, and may be a word."""
        return text.replace(self.key, "[key]") if len(self.key) >= 8 else text
