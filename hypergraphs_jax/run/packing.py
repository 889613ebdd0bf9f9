"""Nested values as JSON plus a list of plain arrays, with no pickle."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.data.tables.writing import replacing
from hypergraphs_jax.errors import InputError


def _pack(value: Any, arrays: list[np.ndarray]) -> Any:
    """Every JSON object is a tag with its content, so a user's name can never pass for a tag."""
    if isinstance(value, Mapping):
        return {"map": {key: _pack(item, arrays) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        return [_pack(item, arrays) for item in value]
    if sp.issparse(value):
        return {"csr": _pack([value.data, value.indices, value.indptr, value.shape], arrays)}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"text": value.tolist()}
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": f"arr_{len(arrays) - 1}"}
    return value.item() if isinstance(value, np.generic) else value


def _unpack(value: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    match value:
        case {"map": items}:
            return {key: _unpack(item, arrays) for key, item in items.items()}
        case list():
            return [_unpack(item, arrays) for item in value]
        case {"csr": parts}:
            *parts, shape = _unpack(parts, arrays)
            return sp.csr_array(tuple(parts), shape=tuple(shape))
        case {"text": texts}:
            return np.array(texts, object)
        case {"array": name}:
            return arrays[name]
    return value


def write_packed(value: Any, stem: Path) -> None:
    """Write ``stem.json`` and ``stem.npz``."""
    arrays: list[np.ndarray] = []
    stem.with_suffix(".json").write_text(json.dumps(_pack(value, arrays)))
    np.savez(stem.with_suffix(".npz"), *arrays, allow_pickle=False)


def read_packed(stem: Path) -> Any:
    """The value that `write_packed` wrote. Tuples come back as lists."""
    with stem.with_suffix(".npz").open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        return _unpack(json.loads(stem.with_suffix(".json").read_bytes()), arrays)


def write_record(value: Any, file: Path) -> None:
    """Write one file, whole or not at all. Its last array is the JSON."""
    arrays: list[np.ndarray] = []
    text = np.frombuffer(json.dumps(_pack(value, arrays)).encode(), np.uint8)
    with replacing(file) as scratch, scratch.open("wb") as opened:
        np.savez(opened, *arrays, json=text, allow_pickle=False)


def read_record(file: Path) -> Any:
    """The value that `write_record` wrote."""
    try:
        with file.open("rb") as opened, np.load(opened, allow_pickle=False) as arrays:
            return _unpack(json.loads(arrays["json"].tobytes()), arrays)
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        raise InputError(
            f"{file} is damaged ({error}). Pass --overwrite in place of --resume."
        ) from error


def fingerprint(value: Any) -> str:
    """A hash of all that would be written."""
    arrays: list[np.ndarray] = []
    digest = hashlib.sha256(json.dumps(_pack(value, arrays)).encode())
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
