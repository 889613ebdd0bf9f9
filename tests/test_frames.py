import json
import re
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hypergraphs_jax as hg
from hypergraphs_jax.data.described.frames import from_tables
from hypergraphs_jax.graph.matrices import dense
from tests.test_graph_toml import contents, edges, load

FILMS = {
    "id": ["007", "7", "1.10", "NA"],
    "title": ["Café noir", "Café au lait", "Noir", "Über"],
    "score": [7.5, 6.25, None, 1200.5],
    "land": ["fr", "fr", "us", "us"],
    "genre": ["drama", "comedy", "drama", None],
    "split": ["train", "train", "validation", None],
}
CAST = {"film": ["007", "7", "1.10"], "actors": [["Zoë", "Bo"], ["Bo"], []]}
TASK = {"kind": "classify", "node": "film", "label": "genre", "split": "split"}
ENDS = {"source": ("film", "film"), "target": {"type": "person", "column": "actors"}}


class Stream:
    """What Polars hands over: a stream with views of text, and categories coded in those."""

    def __init__(self, columns):
        self.columns = {name: pa.array(values) for name, values in columns.items()}
        for name in {"id", "land"} & set(columns):
            self.columns[name] = self.columns[name].cast(pa.string_view())
        if "land" in columns:
            self.columns["land"] = self.columns["land"].dictionary_encode()

    def __arrow_c_stream__(self, requested_schema=None):
        return pa.table(self.columns).__arrow_c_stream__(requested_schema)


def indexed(columns):
    frame = pd.DataFrame(columns)
    frame = frame.astype({name: "category" for name in ("land", "genre") if name in columns})
    return frame.set_index(frame.columns[0])


def build(films=FILMS, cast=CAST, task=TASK, **keys):
    film = {"table": films, "id": "id", "name": "title", "numeric": ("score",), "text": "title"}
    film |= {"categorical": pd.Index(["land"]), **keys}
    return from_tables({"film": film}, [{"name": "stars", "table": cast, **ENDS}], task)


@pytest.mark.parametrize("frame", [dict, pa.table, pd.DataFrame, indexed, Stream])
def test_any_frame_gives_what_the_files_give(tmp_path, frame):
    data = build(frame(FILMS), frame(CAST))
    assert contents(data) == contents(load(tmp_path))
    described = json.loads(json.dumps(data.description))
    assert described["nodes"]["film"]["table"] == "the table of [nodes.film]"


def test_mixed_cells_and_whole_floats_are_read_as_they_print():
    cast = pd.DataFrame({"film": [7, "007", 7.0, pd.NA], "actors": [[1, "Bo"], 2.0, None, "Cy"]})
    cast["unused"] = [{"a": 1}, object(), 3j, 2**70]
    assert edges(build(cast=cast)) == {("7", "1"): 1, ("7", "Bo"): 1, ("007", "2"): 1}


def test_lists_of_categories():
    names = pa.array(["Zoë", "Bo", "Bo"], pa.string_view()).dictionary_encode()
    cast = pa.table(CAST | {"actors": pa.LargeListArray.from_arrays([0, 2, 3, 3], names)})
    assert edges(build(cast=cast)) == edges(build())


def test_lists_of_classes_are_several_labels():
    task = build(FILMS | {"genre": [["a", "b"], ["b"], [], None]}).task
    assert task.multilabel
    assert dense(task.labels).tolist() == [[1, 1], [0, 1], [0, 0], [0, 0]]


def test_dates_and_intervals_as_features():
    days = [date(2020, 1, 1), date(2020, 1, 3), None, date(2020, 1, 2)]
    for score in days, pd.to_datetime(days), pd.to_datetime(days).to_period("D"):
        films = pd.DataFrame(FILMS | {"score": score, "land": pd.cut([1, 1, 9, 9], 2)})
        found = dense(build(films).graph.nodes["film"].features)[:, :4]
        expected = [[-(1.5**0.5), 0, 1, 0], [1.5**0.5, 0, 1, 0], [0, 1, 0, 1], [0, 0, 0, 1]]
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_one_entry_or_entries_by_name():
    entry = {"table": CAST, **ENDS}
    assert list(from_tables(edges=entry).graph.relations) == ["film_person"]
    assert list(from_tables(edges={"a": entry, "b": entry}).graph.relations) == ["a", "b"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"categorical": ["genre"]}, r"label 'genre' of the table of \[nodes.film\] is also a"),
        ({"categorical": ["genre"], "task": TASK | {"table": FILMS}}, "also a feature"),
        ({"films": FILMS | {"score": [1, "x", 2, 3]}}, r"\[nodes.film\], row 2, column 'score'"),
        ({"films": FILMS | {"land": [["a"]] * 4}}, "column 'land' holds lists"),
        ({"films": FILMS | {"land": ["a"]}}, "differ in length"),
        ({"films": np.ones((2, 2))}, "not a data frame"),
        ({"films": None}, "a data frame as `table`"),
        ({"file": "films.csv"}, "both a `file` and a `table`"),
        ({"numerics": ["score"]}, r"from_tables, \[nodes.film\].*Did you mean 'numeric'"),
    ],
)
def test_bad_frames_name_their_place_and_cause(change, message):
    with pytest.raises(hg.InputError, match=message):
        build(**change)


def test_the_documented_example():
    page = (Path(__file__).parents[1] / "docs" / "graph-toml.md").read_text("utf-8")
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert names["data"].task.values[:2].tolist() == [7.5, 6.1]
    assert list(edges(names["data"])) == [("1", "Ann"), ("1", "Bo"), ("2", "Bo"), ("3", "Cy")]


def test_a_bare_frame_is_no_entry():
    with pytest.raises(hg.InputError, match="keys with values, not a DataFrame"):
        from_tables({"film": pd.DataFrame(FILMS)})
