"""Small files that would take far more memory than they hold are refused."""

import gzip
import pickle
import struct
import zipfile
from functools import reduce
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy.sparse as sp

import hypergraphs_jax as hg
from hypergraphs_jax import machine
from hypergraphs_jax.data import limits
from hypergraphs_jax.data.load import load
from tests.capped import run_capped
from tests.test_benchmark_formats import HGB, gtn_files, write

EDGES = '[[edges]]\nfile = "{}"\nsource = ["a", "s"]\ntarget = ["b", "t"]\n'
MEGABYTE = bytes(2**20)


def zip_of_zeros(folder, *, stated=None):
    folder.mkdir()
    with (
        zipfile.ZipFile(path := folder / "set.zip", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("node_features.pkl", "w") as member,
    ):
        member.writelines([MEGABYTE] * (4 if stated else 260))
    if stated:
        content = bytearray(path.read_bytes())
        struct.pack_into("<II", content, content.rindex(b"PK\1\2") + 20, *stated)
        path.write_bytes(content)
    return path


def table(folder, name, content):
    return write(folder, {"graph.toml": EDGES.format(name), name: content})


def parquet(folder, column, groups):
    rows = pa.table({"s": column, "t": column})
    path = table(folder, "e.parquet", b"") / "e.parquet"
    with pyarrow.parquet.ParquetWriter(path, rows.schema, store_schema=False) as writer:
        for _ in range(groups):
            writer.write_table(rows)
    return folder


def gtn(folder, name, content):
    return write(folder, gtn_files() | {name: content})


LONG_TEXT = pa.DictionaryArray.from_arrays(np.zeros(10**5, np.int32), ["x" * 10**5])
BOMBS = {
    "zip": (zip_of_zeros, "unpacks to more than"),
    "zip that understates": (lambda f: zip_of_zeros(f, stated=(2**31, 100)), "damaged"),
    "gzip": (lambda f: table(f, "e.csv.gz", gzip.compress(MEGABYTE * 8) * 500), "unpacks to"),
    "parquet rows": (lambda f: parquet(f, np.zeros(2**20, np.int64), 17), "unpacks to"),
    "parquet text": (lambda f: parquet(f, LONG_TEXT, 1), "unpacks to"),
    "memo": (lambda f: gtn(f, "edges.pkl", b"\x80\3]r\xff\xff\xff\x7f."), "numbers more objects"),
    "length": (
        lambda f: gtn(f, "edges.pkl", b"\x80\5\x96\0\0\0\0\2\0\0\0."),
        "expected 8589934592",
    ),
    "rows": (
        lambda f: gtn(f, "node_features.pkl", pickle.dumps(np.empty((10**9, 0)))),
        "claims a matrix",
    ),
    "columns": (
        lambda f: gtn(f, "node_features.pkl", pickle.dumps(sp.csr_matrix((6, 10**9)))),
        "claims a matrix",
    ),
    "shared lists": (
        lambda f: gtn(f, "labels.pkl", pickle.dumps(reduce(lambda x, _: [x, x], range(40), []))),
        "repeats its content",
    ),
    "relations": (
        lambda f: write(f, HGB | {"link.dat": "".join(f"0 3 {i} 1\n" for i in range(1001))}),
        "1,001 relations, and the limit is 1,000",
    ),
    "json": (lambda f: write(f, HGB | {"info.dat": "[" * 10**5}), "not JSON"),
    "toml lists": (lambda f: write(f, {"graph.toml": "a = " + "[" * 10**5}), "not TOML"),
    "toml keys": (lambda f: write(f, {"graph.toml": f"[a{'.a' * 2000}]"}), "too deeply"),
}


def refusals(*paths):
    for path in paths:
        with pytest.raises(hg.InputError) as caught:
            load(path)
        print(caught.value)


def test_bombs_are_refused_within_little_memory(tmp_path):
    paths = [build(tmp_path / name) for name, (build, _) in BOMBS.items()]
    messages = run_capped(refusals, *paths, seconds=120).splitlines()
    for path, (_, cause), message in zip(paths, BOMBS.values(), messages, strict=True):
        assert str(path) in message and cause in message


def test_the_limit_on_unpacking_follows_size_and_memory(monkeypatch):
    monkeypatch.setattr(machine, "free_memory", lambda: 64e9)
    assert limits.most_unpacked(10**7) == 900 * 10**7
    assert limits.most_unpacked(10**9) == 32e9
    with pytest.raises(hg.InputError, match="the limit for the free memory"):
        limits.check_unpacked("big.zip", 10**9, 33 * 10**9, "unpack it")


def test_one_long_text_among_many_short_ones_is_read(tmp_path):
    texts = pa.array(["x" * 10**5, *["y"] * 10**4])
    assert len(hg.load(parquet(tmp_path / "set", texts, 1)).graph.nodes["a"]) == 2


def test_more_edges_than_int32_can_count_are_refused():
    crowded = SimpleNamespace(shape=(1, 1), nnz=2**31)
    graph = hg.Graph({"a": hg.Nodes.of([1])}, {"r": hg.Relation("a", "a", crowded)})
    with pytest.raises(hg.InputError, match="2,147,483,648 edges, and the limit is 2,147,483,647"):
        hg.Dataset(graph)


def test_a_zip_of_another_method_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "set.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("node.dat", HGB["node.dat"])
    with pytest.raises(hg.InputError, match="unpack it and give the folder"):
        hg.load(tmp_path / "set.zip")


def test_running_out_of_memory_is_an_input_error(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "read_text", lambda *_: np.empty(2**60, np.uint8))
    with pytest.raises(hg.InputError, match="does not fit in memory"):
        hg.load(table(tmp_path, "e.csv", "s,t\n1,2\n"))
