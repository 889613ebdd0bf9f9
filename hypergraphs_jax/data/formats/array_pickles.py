"""Read pickles of NumPy and SciPy arrays without letting them call anything.

Even NumPy's own constructors are unsafe here, since they can build arrays of object pointers. So
every admitted name resolves to a record, and arrays of numbers are built from the records after.
"""

import pickle
from typing import IO, Any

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
    return np.frombuffer(buffer.encode("latin-1") if isinstance(buffer, str) else buffer, kind)


def _build(item: Any) -> Any:
    if isinstance(item, list | tuple):
        return [_build(part) for part in item]
    if not isinstance(item, _Record):
        return item
    if item.name == "scalar":
        return _numbers(item.arguments[1], item.arguments[0])[0]
    if item.name == "_frombuffer":
        buffer, dtype, shape, order = item.arguments[:4]
        return _numbers(buffer, dtype).reshape(shape, order=order)
    if item.name == "_reconstruct":
        _, shape, dtype, fortran, buffer = item.state
        return _numbers(buffer, dtype).reshape(shape, order="F" if fortran else "C")
    parts = tuple(_build(item.state[part]) for part in ("data", "indices", "indptr"))
    matrix = _SPARSE[item.name](parts, shape=tuple(_build(item.state["_shape"])), copy=True)
    matrix.check_format()
    return matrix


def load_arrays(stream: IO[bytes]) -> Any:
    """Nested lists of numbers, arrays and sparse matrices. Anything else is a `ValueError`."""
    try:
        return _build(_Unpickler(stream, encoding="latin-1").load())
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise ValueError(str(error) or type(error).__name__) from error
