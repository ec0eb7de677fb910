"""Independent random streams of one seed."""

import hashlib

import numpy as np


def make_random_stream(seed: int, *names: str) -> np.random.Generator:
    """Return the generator that `seed` and `names` identify. Adding a stream does not change any other."""
    digest = hashlib.sha256("\0".join(names).encode()).digest()
    key = np.frombuffer(digest[:16], "<u4").tolist()
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
