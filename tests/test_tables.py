import unicodedata
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest

import hypergraphs_jax as hg
from hypergraphs_jax.data.new_data import conform
from hypergraphs_jax.data.tables.reading import read_table
from hypergraphs_jax.data.tables.source import Source
from hypergraphs_jax.graph.typed import same_matrix


def read(tmp_path, text, wanted=("id", "n"), **keys):
    (tmp_path / "t.csv").write_bytes(text.encode())
    table = read_table(Source(tmp_path / "t.csv", **keys), wanted)
    return [table.cells[name].to_pylist() for name in wanted], table.rows.tolist()


def read_frame(**columns):
    return read_table(Source(Path("frame"), table=pa.table(columns)), list(columns))


@pytest.mark.parametrize("total", ["Total,3,", '"TOTAL:","3.0",""\r\n,,\r\n', "Grand total,3"])
def test_a_total_below_the_table_is_left_out_with_a_note(tmp_path, caplog, total):
    assert read(tmp_path, f"id,n,m\na,1,x\nb,2,y\n{total}") == ([["a", "b"], ["1", "2"]], [2, 3])
    assert "t.csv ends in a total, which is left out" in caplog.text


@pytest.mark.parametrize(
    "rows", ["a,1\nTotal,oil", "Total,1\nTotal,2", "a,1\nTotally,2", "a,1\n7,Total", "Total,1\na,2"]
)
def test_a_row_that_only_says_total_stays(tmp_path, rows):
    assert read(tmp_path, f"id,n\n{rows}\n")[1] == [2, 3]


@pytest.mark.parametrize(
    ("cell", "tidy"),
    [("a", "a"), (" a\t", "a"), ("a\u00a0", "a"), ("e\u0301", "é"), ("한", "한"), ("", None)],
)
def test_text_and_frames_are_tidied_alike(tmp_path, cell, tidy):
    assert read(tmp_path, f"id,n\n{cell},1\nb,2\n")[0][0] == [tidy, "b"]
    assert read_frame(id=[cell, "b", None], n=[1, 2, 3]).cells["id"].to_pylist() == [
        tidy,
        "b",
        None,
    ]


def test_accents_are_composed_in_headers_and_keys(tmp_path):
    text = unicodedata.normalize("NFD", "id,clé\na,été\nb,hiver\n")
    for form in "NFC", "NFD":
        where = {unicodedata.normalize(form, "clé"): unicodedata.normalize(form, "été")}
        assert read(tmp_path, text, ["id"], where=where) == ([["a"]], [2])


def test_comments_above_a_table_without_a_header(tmp_path):
    text = "# a graph\n% of two edges\n#a 1\nb 2\n"
    expected = [["#a", "b"], ["1", "2"]], [3, 4]
    assert read(tmp_path, text, columns=["id", "n"], delimiter=" ") == expected


@pytest.mark.parametrize("kind", [pa.list_, pa.large_list])
def test_parquet_lists_are_joined(tmp_path, kind):
    tags = pa.array([[1.0, 2.0], [], None, [3.0]], kind(pa.float64()))
    frame = pa.table({"id": list("abcd"), "tags": tags})
    pyarrow.parquet.write_table(frame, tmp_path / "t.parquet", row_group_size=3)
    table = read_table(Source(tmp_path / "t.parquet"), ["id", "tags"])
    assert (table.cells["tags"].to_pylist(), table.lists) == (["1|2", None, None, "3"], {"tags"})


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        ([["a", "b"], [], ["c|d"]], r"row 3, column 'tags': an item holds '\|'"),
        ([{"a": 1}], "column 'tags' holds struct"),
        ([[[1]]], "column 'tags' holds list<item: list"),
    ],
)
def test_lists_that_cannot_be_joined(tags, message):
    with pytest.raises(hg.InputError, match=message):
        read_frame(tags=tags)


@pytest.mark.parametrize(
    "ids",
    [
        pa.array([2, 0, 1, 2, None, 7], pa.uint8()),
        pa.array([-5, 2**62, 7, -5, 3, None]),
        pa.array([2.0, 0.0, float("nan"), 2.0, 1.0, 7.0]),
        pa.array([2.5, 0.1, 7.0, 2.5, None, 1.0], pa.float32()),
    ],
)
def test_stored_numbers_read_as_their_text_does(ids):
    def load(convert):
        sizes = pa.array([0.1, 1234.567, None, 1234.567], pa.float32())
        nodes = {"id": ["7", "8", "9", "8"], "size": convert(sizes)}
        weights = pa.array([0.1, 0.2, 0.3, None, 5, 6], pa.float32())
        edges = {"s": convert(ids), "t": convert(ids[::-1]), "w": convert(weights)}
        return hg.from_tables(
            {"a": {"table": nodes, "id": "id", "numeric": ["size"]}},
            {"table": edges, "source": ("a", "s"), "target": ("b", "t"), "weight": "w"},
        )

    as_text = load(lambda c: read_frame(c=c, n=c.is_null()).cells["c"])
    stored, written = load(lambda c: c).graph, as_text.graph
    as_new = conform(load(lambda c: c), as_text)[0].graph
    assert as_new.nodes["a"].features.tolist() == written.nodes["a"].features.tolist()
    for name in "ab":
        assert stored.nodes[name].ids.tolist() == written.nodes[name].ids.tolist()
    assert stored.nodes["a"].ids.tolist().count("7") == 1
    assert stored.nodes["a"].features.tolist() == written.nodes["a"].features.tolist()
    assert same_matrix(stored.relations["a_b"].adjacency, written.relations["a_b"].adjacency)
