"""Randomness keyed by a node's id, so that it does not depend on row order or batch size."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np


def keys_of(ids: Iterable[str]) -> np.ndarray:
    """A 64-bit hash of each id that is the same in every process."""
    digests = b"".join([blake2b(text.encode(), digest_size=8).digest() for text in ids])
    return np.frombuffer(digests, "<u8")


def mix(keys: np.ndarray, *salts: int | str | np.ndarray) -> np.ndarray:
    """New keys, independent for each list of salts (the SplitMix64 finaliser, once per salt)."""
    for salt in salts:
        bits = salt.astype(np.uint64) if isinstance(salt, np.ndarray) else keys_of([str(salt)])
        keys = (keys ^ bits) + np.uint64(0x9E3779B97F4A7C15)
        keys = (keys ^ (keys >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        keys = (keys ^ (keys >> 27)) * np.uint64(0x94D049BB133111EB)
        keys = keys ^ (keys >> 31)
    return keys


def uniform(keys: np.ndarray, *salts: int | str | np.ndarray) -> np.ndarray:
    """A number in [0, 1) for each key."""
    return (mix(keys, *salts) >> 11) * 2.0**-53


def find(keys: np.ndarray, vocabulary: np.ndarray) -> np.ndarray:
    """The position of each key in a sorted vocabulary, or -1."""
    if len(vocabulary) == 0:
        return np.full(len(keys), -1)
    places = np.minimum(np.searchsorted(vocabulary, keys), len(vocabulary) - 1)
    return np.where(vocabulary[places] == keys, places, -1)
