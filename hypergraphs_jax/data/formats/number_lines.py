"""Parse lines of comma-separated numbers that are nearly all zero, at the cost of a scan."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp


def parse_number_lines(lines: Sequence[bytes]) -> sp.csr_array:
    """A row for each line. Raises `ValueError` if lines differ in length or hold other text."""
    text = b",".join([b"", *lines, b""])
    codes = np.frombuffer(text, np.uint8)
    commas = np.flatnonzero(codes == ord(","))
    line_ends = np.cumsum([len(line) + 1 for line in lines])
    width = (len(commas) - 1) // len(lines)
    if not np.array_equal(commas[width::width], line_ends):
        raise ValueError("lines differ in their number of values")
    # Only a value with a character beyond "0" can be other than zero, or other than a number.
    marks = np.flatnonzero(codes > ord("0"))
    marks = marks[codes[marks - 1] <= ord("0")]
    cells = np.searchsorted(commas, marks) - 1
    cells = cells[np.diff(cells, prepend=-1) > 0]
    buffers = [None, pa.py_buffer(commas), pa.py_buffer(text)]
    picked = pa.Array.from_buffers(pa.int64(), len(cells), [None, pa.py_buffer(cells)])
    tokens = pa.Array.from_buffers(pa.large_string(), len(commas) - 1, buffers).take(picked)
    values = np.from_dlpack(pc.ascii_trim(tokens, ", ").cast(pa.float32()))
    return sp.csr_array((values, np.divmod(cells, width)), shape=(len(lines), width))
