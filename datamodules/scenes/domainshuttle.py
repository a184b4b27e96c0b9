"""The DomainShuttle release's JSON Lines records, as scenes."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

from components.domains import DOMAINS
from components.errors import InputError
from datamodules.scenes.fields import OneOrMany
from datamodules.scenes.messages import validated

CODES = {
    **{domain: domain for domain in DOMAINS},
    **{"man": "human", "woman": "human", "fantasy domain": "fantasy", "others": "other"},
    **{str(number): domain for number, domain in enumerate(DOMAINS)},
}


def _domain(code: Any) -> str:
    if (domain := CODES.get(str(code).strip().lower())) is None:
        raise ValueError(f"unknown domain {code!r}; use one of {', '.join(CODES)}")
    return domain


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _only(value: Any) -> Any:
    return value[0] if isinstance(value, list) and len(value) == 1 else value


Codes = Annotated[list[Annotated[str, BeforeValidator(_domain)]], BeforeValidator(_as_list)]


class Images(BaseModel):
    seg_file: Annotated[list[str], OneOrMany]
    seg_root: str | None = None
    domain_code: Codes | None = None


class Case(BaseModel):
    prompt: Annotated[str, BeforeValidator(_only)] = Field(validation_alias=AliasChoices("prompts", "prompt", "cap"))
    seg_meta: list[Images] = Field(min_length=1)
    seg_root: str | None = None
    domain_code: Codes | None = None


def recognises(record: dict[str, Any]) -> bool:
    return "seg_meta" in record


def convert(record: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Each image is its own subject, since the format has no way to say that two images show the same one."""
    case = validated(Case, record, folder)
    images = case.seg_meta[0]
    domains = case.domain_code or images.domain_code or ["other"] * len(images.seg_file)
    if len(domains) != len(images.seg_file):
        raise InputError(f"domain_code: needs one code for each of {len(images.seg_file)} images, not {len(domains)}")
    files = [Path(images.seg_root or case.seg_root or "", name) for name in images.seg_file]
    base = _base(folder.resolve(), files)
    subjects = [{"domain": domain, "references": [base / file]} for file, domain in zip(files, domains, strict=True)]
    return {"id": record.get("id"), "prompt": case.prompt, "subjects": subjects}


def _base(folder: Path, files: list[Path]) -> Path:
    """The release's own paths start at the root of its repository, one folder above its case files."""
    candidates = (folder, folder.parent, Path.cwd())
    return next((base for base in candidates if any(os.path.exists(base / file) for file in files)), folder)  # noqa: PTH110
