"""Read pickles of NumPy and SciPy arrays without letting them call anything.

Even NumPy's own constructors are unsafe here, since they can build arrays of object pointers. So
every admitted name resolves to a record, and arrays of numbers are built from the records after.
"""

import io
import pickle
import pickletools
from typing import Any

import numpy as np
import scipy.sparse as sp

_SPARSE = {
    f"{layout}_{kind}": build
    for layout, build in {"csr": sp.csr_array, "csc": sp.csc_array}.items()
    for kind in ("matrix", "array")
}
_ADMITTED = {
    "numpy": {"ndarray", "dtype", "_reconstruct", "_frombuffer", "scalar"},
    "scipy": set(_SPARSE),
    "_codecs": {"encode"},  # how protocol 2 spells bytes
}
_FREE_SIDE = 2**20  # rows or columns that a matrix may have, beyond one for each byte of the file
_MOST_REUSE = 16  # a pickle can name one object many times, and lists of such lists


class _Record:
    """The call that a pickle asked for."""

    name = ""
    arguments: tuple = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        if name not in _ADMITTED.get(module.partition(".")[0], ()):
            raise pickle.UnpicklingError(f"it refers to {module}.{name}, and only arrays may load")
        return type(name, (_Record,), {"name": name})


def _numbers(buffer: Any, dtype: _Record) -> np.ndarray:
    kind = np.dtype(str(dtype.arguments[0])).newbyteorder(dtype.state[1])
    if kind.kind not in "biuf":
        raise pickle.UnpicklingError(f"it holds an array of {kind}, and only numbers may load")
    buffer = buffer.arguments[0] if isinstance(buffer, _Record) else buffer
    array = np.frombuffer(buffer.encode("latin-1") if isinstance(buffer, str) else buffer, kind)
    return array.astype(kind.newbyteorder("="), copy=False)


def _array(item: _Record) -> np.ndarray:
    if item.name == "scalar":
        return _numbers(item.arguments[1], item.arguments[0])[0]
    if item.name == "_frombuffer":
        buffer, dtype, shape, order = item.arguments[:4]
        return _numbers(buffer, dtype).reshape(shape, order=order)
    _, shape, dtype, fortran, buffer = item.state
    return _numbers(buffer, dtype).reshape(shape, order="F" if fortran else "C")


class _Builder:
    """Builds from records no more than a file of some size can hold."""

    def __init__(self, size: int) -> None:
        self._room, self._longest = _MOST_REUSE * size, _FREE_SIDE + size

    def _spend(self, amount: int, shape: tuple[int, ...] = ()) -> None:
        self._room -= amount
        if self._room < 0:
            raise ValueError("it repeats its content far beyond its size")
        if max(shape, default=0) > self._longest:
            raise ValueError(f"it claims a matrix of shape {shape}, far beyond its size")

    def _sparse(self, item: _Record) -> sp.sparray:
        data, indices, starts, shape = (
            self.build(item.state[part]) for part in ("data", "indices", "indptr", "_shape")
        )
        self._spend(0, tuple(shape))
        # SciPy would round the one, and miss the other in a matrix that claims to be empty.
        if {indices.dtype.kind, starts.dtype.kind} - {"i", "u"} or (starts[1:] < starts[:-1]).any():
            raise ValueError("a sparse matrix has impossible positions")
        data = data.astype(np.float32) if data.dtype == np.float16 else data  # which SciPy lacks
        matrix = _SPARSE[item.name]((data, indices, starts), shape=tuple(shape), copy=True)
        matrix.check_format()
        return matrix

    def build(self, item: Any) -> Any:
        if isinstance(item, list | tuple):
            self._spend(len(item))
            return [self.build(part) for part in item]
        if not isinstance(item, _Record):
            return item
        if item.name in _SPARSE:
            return self._sparse(item)
        array = _array(item)
        self._spend(array.nbytes, array.shape)
        return array


def _check_claims(content: bytes) -> None:
    """The unpickler allocates for a stated length or memo slot before it can check it."""
    for code, argument, _ in pickletools.genops(content):  # which checks the lengths
        if code.name.endswith("PUT") and int(argument or 0) > len(content):
            raise ValueError("it numbers more objects than it can hold")


def load_arrays(content: bytes) -> Any:
    """Nested lists of numbers, arrays and sparse matrices. Anything else is a `ValueError`."""
    try:
        _check_claims(content)
        records = _Unpickler(io.BytesIO(content), encoding="latin-1").load()
        return _Builder(len(content)).build(records)
    except MemoryError:
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise ValueError(str(error) or type(error).__name__) from error
