"""Random draws as functions of where they are used, so that they survive resuming, resharding and ablating."""

import hashlib

import numpy as np


def derive_seed(*path: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(path).encode(), digest_size=8).digest()) >> 1


def generator_at(*path: object) -> np.random.Generator:
    return np.random.default_rng(derive_seed(*path))
