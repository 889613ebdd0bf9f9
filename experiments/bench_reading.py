"""`hg.load` of one edge file beside pyarrow alone: its bare read, and that with the ids coded."""

import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

import hypergraphs_jax as hg
from experiments.measure import by_figure

EDGES = {"1m": 10**6, "10m": 10**7}
REPEATS = 3  # the fastest counts
TOML = """
[[edges]]
file = "edges.{suffix}"
source = {{ type = "user", column = "user" }}
target = {{ type = "item", column = "item" }}
"""


def _edges(size: int) -> pa.Table:
    """Random edges in random order: 10 for each user and 50 for each item."""
    random = np.random.default_rng(0)

    def ids(prefix: str, count: int) -> pa.Array:
        numbers = pa.array(random.integers(count, size=size)).cast(pa.string())
        return pc.binary_join_element_wise(prefix, numbers, "")

    return pa.table({"user": ids("u", size // 10), "item": ids("i", size // 50)})


def _write_csv(table: pa.Table, file: Path) -> None:
    with file.open("wb") as stream:
        stream.write(b"user,item\n")
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        pyarrow.csv.write_csv(table, stream, options)


def _read_csv(file: Path) -> pa.Table:
    options = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(["user", "item"], pa.string()))
    return pyarrow.csv.read_csv(file, convert_options=options)


FORMATS = {
    "csv": (_write_csv, _read_csv),
    "parquet": (pyarrow.parquet.write_table, pyarrow.parquet.read_table),
}


def _seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=REPEATS))


def _case(suffix: str, size: int) -> dict[str, float]:
    write, read = FORMATS[suffix]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, f"edges.{suffix}")
        write(_edges(size), file)
        Path(folder, "graph.toml").write_text(TOML.format(suffix=suffix))
        bare = _seconds(lambda: read(file))
        coded = _seconds(lambda: [column.dictionary_encode() for column in read(file).columns])
        ours = _seconds(lambda: hg.load(folder))
    return {
        "load_over_read": ours / bare,
        "load_over_read_and_code": ours / coded,
        "load_seconds": ours,
        "read_seconds": bare,
        "read_and_code_seconds": coded,
    }


def run() -> dict[str, dict[str, float]]:
    """Every figure for each format and size."""
    cases = {f"{form}-{name}": (form, size) for form in FORMATS for name, size in EDGES.items()}
    return by_figure({name: _case(*case) for name, case in cases.items()})
