"""Small valid data sets, and seeded ways to damage them."""

import gzip
import io
import json
import pickle
import re
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import scipy.sparse as sp

N = 16
NUMBERS = [0, 1, -1, 7, 2**31 - 1, 2**31, -(2**31), 2**32, 2**53 + 1, 2**63 - 1, 2**64, 10**400]
NUMBERS += [0.5, 1e-320, 1e-40, 3e38, 1e39, 1.7e308, -1.7e308, np.inf, -np.inf, np.nan]
WORDS = ["", " ", "x", "\0", '"', "|", "-", ".", "1,5", "é", "٣", "²", "\n", "a" * 300, "9" * 5000]
WORDS += ["2020-02-30", "0000-01-01", "31/12/99", "2020-01-01 99:00", "train", "test", "Total"]
KEYS = "file table columns delimiter encoding decimal date_order where missing duplicates id name "
KEYS += "numeric categorical text separator weight time split label kind node edge source target"
NAMES = "id year day land words genre part film person film.csv cast.parquet . .. / ; , first last "
NAMES += "link regress classify stars dmy ymd utf-16 utf-7 hex rot13 idna unicode_escape"
KINDS = [pa.int8(), pa.uint64(), pa.float16(), pa.float32(), pa.bool_(), pa.binary(), pa.date32()]
KINDS += [pa.large_string(), pa.timestamp("s", "Mars/Base"), pa.duration("s"), pa.decimal128(30, 2)]


def pick(rng, options):
    options = list(options)
    return options[rng.integers(len(options))]


def reordered(rng, items):
    """With one item dropped, repeated or swapped, or with the end cut off."""
    if not items:
        return items
    items, (i, j) = list(items), rng.integers(len(items), size=2)
    swapped = list(items)
    swapped[i], swapped[j] = items[j], items[i]
    return pick(rng, [items[:i] + items[i + 1 :], items[: i + 1] + items[i:], swapped, items[:i]])


def damaged_bytes(rng, content):
    at = rng.integers(len(content) + 1)
    patch = pick(rng, [rng.bytes(1), rng.bytes(1), rng.bytes(4), b"\xff\xff\xff\x7f", b"\0", b"\1"])
    replaced = content[:at] + patch + content[at + len(patch) :]
    return pick(rng, [replaced] * 4 + [content[:at], content[:at] + patch + content[at:]])


def damaged_text(rng, content):
    lines, way = content.splitlines(keepends=True), rng.integers(6)
    if way == 0 or not lines:
        return damaged_bytes(rng, content)
    if way == 1:
        return b"".join(reordered(rng, lines))
    value, place = str(pick(rng, NUMBERS + WORDS)).encode(), rng.integers(100)
    for row in range(1, len(lines)) if way == 2 else [rng.integers(len(lines))]:
        parts = re.split(rb"([\t,\n])", lines[row])
        if way == 3:
            parts = reordered(rng, parts)
        else:
            parts[place % len(parts) // 2 * 2] = value
        lines[row] = b"".join(parts)
    return b"".join(lines)


def damaged_array(rng, array):
    number = pick(rng, [n for n in NUMBERS if abs(n) < 2**63 or isinstance(n, float)])
    changed = array.astype(np.result_type(array, np.asarray(number)))
    if changed.size:
        changed.flat[rng.integers(array.size)] = number
    others = [array[:0], array[..., :0], array.T, array.ravel(), array[None], 0 * array]
    others += [array.astype(pick(rng, ["f2", ">f4", "?", "u8", "g"])), np.empty((10**9, 0))]
    return pick(rng, [changed] * 6 + others) if array.ndim else changed


def damaged_value(rng, value):
    """With one part of nested lists, dicts, arrays and sparse matrices changed."""
    deeper = rng.random() < 0.85
    if deeper and isinstance(value, np.ndarray) and value.ndim:
        return damaged_array(rng, value)
    if deeper and sp.issparse(value):
        value = value.copy()
        part = pick(rng, ["data", "indices", "indptr", "_shape"])
        shape = pick(rng, [(10**9, value.shape[1]), (value.shape[0], 10**9), (-1, 2), (N,)])
        setattr(value, part, shape if part == "_shape" else damaged_array(rng, vars(value)[part]))
        return value
    if deeper and isinstance(value, list) and value:
        at = rng.integers(len(value))
        if rng.random() < 0.3:
            return reordered(rng, value)
        return [*value[:at], damaged_value(rng, value[at]), *value[at + 1 :]]
    if deeper and isinstance(value, dict) and value:
        if rng.random() < 0.1:
            return dict(reordered(rng, value.items()))
        key = pick(rng, KEYS.split() if "file" in value and rng.random() < 0.5 else value)
        return value | {key: damaged_value(rng, value.get(key))}
    plain = pick(rng, pick(rng, [NUMBERS, WORDS, NAMES.split(), NAMES.split()]))
    return pick(rng, [plain] * 8 + [[plain], [plain, plain], {"year": plain}, [], {}, True])


def damaged_table(rng, table):
    at, way = pick(rng, range(table.num_columns)), rng.integers(5)
    values, name = table[at].to_pylist(), table.column_names[at]
    if way == 0:
        return table.take(pa.array(reordered(rng, range(len(table))), pa.int64()))
    if way == 1:
        return table.select(reordered(rng, range(table.num_columns)))
    if way == 2:
        column = pa.array(np.arange(len(table), dtype=np.int32))
        for step in pick(rng, [[], [pa.int64()], [pa.string()]]), [pick(rng, KINDS)]:
            try:
                column = column.cast(*step) if step else column
            except pa.ArrowException:
                break
    elif way == 3:
        cell = pick(rng, [None, [], [None], [1.5], [["a"]], {"a": 1}, b"\xff", 2**62, np.nan])
        column = pa.array([cell] * len(table))
    else:
        numbers = [float(n) for n in NUMBERS if n != 10**400]
        text = pa.types.is_string(table[at].type)
        values[rng.integers(len(values))] = pick(rng, [None, *(WORDS if text else numbers)])
        column = pa.array(values)
    if way != 3 and rng.random() < 0.2 and column.type != pa.float16():
        column = column.dictionary_encode()
    return table.set_column(at, name, column)


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return str(value) if isinstance(value, float) else json.dumps(value)


def saved(name, value):
    """The bytes of a file, before any gzip."""
    if name.endswith(".pkl"):
        return pickle.dumps(value, 3 + len(name) % 3)
    if name == "graph.toml":
        pairs = value.items() if isinstance(value, dict) else [("nodes", value)]
        return "".join(f"{key} = {toml(part)}\n" for key, part in pairs).encode()
    if isinstance(value, pa.Table):
        write = pyarrow.csv.write_csv if ".csv" in name else pyarrow.parquet.write_table
        write(value, stream := io.BytesIO())
        return stream.getvalue()
    return (json.dumps(value) if name == "info.dat" else value).encode()


def hgb(rng):
    def lines(rows):
        return "".join("\t".join(map(str, row)) + "\n" for row in rows)

    links = [(i, N + (i + k) % 5, 0, 1.0) for i in range(N) for k in (0, 1)]
    files = {
        "node.dat": lines([(i, f"n{i}", 0, f"{i % 2},0,1.5") for i in range(N)])
        + lines((N + i, "", 1) for i in range(5)),
        "link.dat": lines([*links, *((b, a, 1, w) for a, b, _, w in links), (0, 1, 2, 2.0)]),
        "info.dat": {
            "node.dat": {"node type": {"0": "film", "1": "person"}},
            "link.dat": {"link type": {"0": {"meaning": "stars"}, "2": {"meaning": "follows"}}},
            "label.dat": {"node type": {"0": {"0": "drama", "1": "comedy"}}},
        },
    }
    if rng.random() < 0.4:
        test = lines((i, N + i + 2, 0, 1) for i in range(3))
        pairs = lines([(0, 0), (N + 2, N + 3), (1, 0)])
        return files | {"link.dat.test": test, "set_ini_0_label.txt": pairs}
    labels = [(i, "", 0, pick(rng, ["0,1", 0]) if i == 0 else i % 2) for i in range(N)]
    return files | {"label.dat": lines(labels[:12]), "label.dat.test": lines(labels[12:])}


def gtn(rng):
    rows, size = np.arange(N), N + 4
    edges = sp.csr_matrix((np.ones(N), (rows, N + rows % 4)), shape=(size, size))
    features, labels = np.eye(size, 3), np.c_[rows, rows % 2]
    return {
        "edges.pkl": [edges, edges.T],
        "node_features.pkl": pick(rng, [np.array, sp.csr_matrix, sp.csc_matrix])(features),
        "labels.pkl": [labels[:8].tolist(), labels[8:12], labels[12:]],
    }


def described(rng):
    film, cast = (name + pick(rng, [".csv", ".csv.gz", ".parquet"]) for name in ("film", "cast"))
    rows, links = np.arange(N), np.arange(3 * N)
    parts = ["train", "train", "train", "train", "validation", "validation", "test", "test"]
    films = {
        "id": rows,
        "year": np.float32(1990.5 + rows),
        "day": [f"{13 + i}/01/2020" for i in rows],
        "land": ["fr", "de"] * (N // 2),
        "words": [f"big w{i % 3}" for i in rows],
        "genre": ["1", "2"] * (N // 2),
        "part": parts * (N // 8),
    }
    stars = {
        "film": links % N,
        "person": links % 7,
        "weight": 1.5 + links,
        "day": [f"2020-01-{1 + i // 2:02}" for i in links],
        "part": parts * (3 * N // 8),
    }
    node = {"file": film, "id": "id", "name": "words", "numeric": ["year", "day"]}
    edge = {"name": "stars", "file": cast, "weight": "weight", "time": "day"}
    edge["source"] = {"type": "film", "column": "film"}
    edge["target"] = {"type": "person", "column": "person"}
    labels, link = {"node": "film", "label": "genre"}, {"kind": "link", "edge": "stars"}
    tasks = [labels | {"kind": "classify", "split": "part"}, labels | {"kind": "regress"}, link]
    tasks += [labels | {"kind": "classify", "separator": "|", "file": film}]
    tasks += [
        link | {"split": s} for s in ("part", {"by": "time"}, {"by": "time", "per": "source"})
    ]
    spec = {
        "nodes": {"film": node | {"categorical": ["land"], "text": ["words"]}},
        "edges": [edge],
        "task": pick(rng, tasks),
    }
    return {"graph.toml": spec, film: pa.table(films), cast: pa.table(stars)}


def write_case(rng, build, folder, *, faults):
    """Write a data set with so many faults, and return the path to load."""
    values = build(rng)
    zipped = build is not described and rng.random() < 0.3
    ways = rng.choice(["value", "text", "file", "packing"], faults, p=[0.45, 0.4, 0.03, 0.12])
    names = [pick(rng, values) for _ in ways]
    later = []
    for name, way in dict(zip(names, ways, strict=True)).items():
        if way == "value" and name.endswith(".parquet"):
            values[name] = damaged_table(rng, values[name])
        elif way == "value" and not isinstance(values[name], str | pa.Table):
            values[name] = damaged_value(rng, values[name])
        else:
            later.append((way, name))
    files = {name: saved(name, value) for name, value in values.items()}
    for way, name in later:
        if way == "file":
            files[name] = pick(rng, [None, b"", *files.values()])
        elif way != "packing":
            binary = name.endswith((".pkl", ".parquet"))
            files[name] = (damaged_bytes if binary else damaged_text)(rng, files[name])
    files = {name: content for name, content in files.items() if content is not None}
    if zipped:
        with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
            for name, content in files.items():
                archive.writestr(zipfile.ZipInfo(f"set/{name}"), content, zipfile.ZIP_DEFLATED)
        files = {"set.zip": stream.getvalue()}
    for name, content in files.items():
        content = gzip.compress(content, mtime=0) if name.endswith(".gz") else content
        if "packing" in ways and name.endswith((".gz", ".zip")):
            content = damaged_bytes(rng, content)
        (folder / name).write_bytes(content)
    return folder / "set.zip" if zipped else folder
