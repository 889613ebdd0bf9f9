"""Tables in parts, packed or without ids, and ids in every stored type."""

import uuid
import zipfile
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hypergraphs_jax as hg
from hypergraphs_jax.data.new_data import conform
from hypergraphs_jax.graph.matrices import dense

HEADER = "id,size,star,genre\n"
ROWS = [f"f{n},{n * n},s{n % 3},{'ab'[n % 2]}\n" for n in range(8)]


def load(folder, file, *, numbered=False, **task):
    own = {"file": [folder / name for name in file] if isinstance(file, list) else folder / file}
    source = {"type": "film"} if numbered else ("film", "id")
    return hg.from_tables(
        {"film": own | {"id": None if numbered else "id", "numeric": ["size"]}},
        {"stars": own | {"source": source, "target": ("star", "star")}},
        {"kind": "classify", "node": "film", "label": "genre", **task},
    )


def content(data):
    films, edges = data.graph.nodes["film"], data.graph.relations["stars"].adjacency
    return films.ids.tolist(), *(
        dense(m).tolist() for m in (films.features, edges, data.task.labels)
    )


def frame(rows):
    cells = list(zip(*(row.strip().split(",") for row in rows), strict=True))
    table = pa.table(cells, HEADER.strip().split(","))
    return table.set_column(1, "size", table["size"].cast(pa.int64()))


@pytest.fixture
def whole(tmp_path):
    (tmp_path / "whole.csv").write_text(HEADER + "".join(ROWS))
    return content(load(tmp_path, "whole.csv"))


def test_parts_in_any_layout_are_one_table(tmp_path, whole):
    (tmp_path / "a.csv").write_text("A title\n" + HEADER + "".join(ROWS[:3]) + "\n")
    swapped = [";".join(row.strip().split(",")[::-1]) for row in [HEADER.upper(), *ROWS[3:6]]]
    (tmp_path / "b.csv").write_text("\n".join(swapped))
    (tmp_path / "empty.csv").write_text(HEADER)
    pq.write_table(frame(ROWS[6:]), tmp_path / "c.parquet")
    assert content(load(tmp_path, ["a.csv", "b.csv", "empty.csv", "c.parquet"])) == whole


def test_an_error_names_the_part_and_its_row(tmp_path):
    (tmp_path / "a.csv").write_text(HEADER + "".join(ROWS[:4]))
    for text, message in [
        (HEADER + ROWS[4] + "f5,big,s1,a\n", r"b\.csv, row 3, column 'size'"),
        (HEADER + "f1,7,s1,b\n", r"b\.csv, row 2.*another value in row 3 of a\.csv"),
        ("id,star,genre\nf9,s1,a\n", r"b\.csv has no column 'size'"),
    ]:
        (tmp_path / "b.csv").write_text(text)
        with pytest.raises(hg.InputError, match=message):
            load(tmp_path, ["a.csv", "b.csv"])


def test_parts_with_two_decimal_marks_are_named(tmp_path):
    (tmp_path / "a.csv").write_text(HEADER + "f1,1.5,s,a\nf2,2.5,s,b\n")
    (tmp_path / "b.csv").write_text("id;size;star;genre\nf3;3,5;s;a\n")
    with pytest.raises(hg.InputError, match=r"b\.csv, row 2.*the decimal mark ',', and other rows"):
        load(tmp_path, ["a.csv", "b.csv"])


def test_a_part_may_lack_the_label_and_may_name_the_split(tmp_path):
    (tmp_path / "train.csv").write_text(HEADER + "".join(ROWS[:4]))
    (tmp_path / "test.csv").write_text("id,size,star\nf9,1,s1\n")
    task = load(tmp_path, ["train.csv", "test.csv"], split={"by": "file"}).task
    assert (task.labelled.tolist(), task.split.tolist()) == ([*[True] * 4, False], [1, 1, 1, 1, 3])
    with pytest.raises(hg.InputError, match="has no column 'mood'"):
        load(tmp_path, ["train.csv", "test.csv"], label="mood")
    (tmp_path / "test.csv").rename(tmp_path / "rest.csv")
    with pytest.raises(hg.InputError, match=r"rest\.csv says no split"):
        load(tmp_path, ["train.csv", "rest.csv"], split={"by": "file"})


def test_a_folder_of_parquet_files_with_partitions(tmp_path, whole):
    for number, row in enumerate(ROWS):
        place = tmp_path / "films" / f"batch={number}" / f"genre={row.strip()[-1]}"
        place.mkdir(parents=True)
        pq.write_table(frame([row]).drop_columns("genre"), place / "part-0.parquet")
    (tmp_path / "films" / "_SUCCESS").touch()
    (tmp_path / "films" / ".part-0.parquet").write_text("half written")
    assert content(load(tmp_path, "films")) == whole
    new, unseen = conform(tmp_path / "films", load(tmp_path, "whole.csv"))
    assert (content(new), unseen["nodes"]["film"]) == (whole, 0)
    (tmp_path / "films" / "_delta_log").mkdir()
    with pytest.raises(hg.InputError, match="is a Delta table"):
        load(tmp_path, "films")


def test_a_zipped_table(tmp_path, whole):
    with zipfile.ZipFile(tmp_path / "films.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(tmp_path / "whole.csv", "export/films.csv")
        archive.writestr("__MACOSX/export/._films.csv", "\0")
    assert content(load(tmp_path, "films.zip")) == whole
    assert content(conform(tmp_path / "films.zip", load(tmp_path, "whole.csv"))[0]) == whole
    with zipfile.ZipFile(tmp_path / "films.zip", "a") as archive:
        archive.writestr("cast.csv", "a,b\n")
    with pytest.raises(hg.InputError, match="holds 2 files"):
        load(tmp_path, "films.zip")


def test_numbered_rows_skip_only_the_rows_that_are_empty_throughout(tmp_path, whole):
    (tmp_path / "a.csv").write_text(HEADER + ROWS[0] + "\n,,,\n" + "".join(ROWS[1:5]))
    pq.write_table(frame(ROWS[5:]), tmp_path / "b.parquet")
    ids, *rest = content(load(tmp_path, ["a.csv", "b.parquet"], numbered=True))
    assert (ids, rest) == (list("12345678"), list(whole[1:]))
    (tmp_path / "a.csv").write_text(HEADER + ROWS[0] + "f1,,,\n" + ROWS[2])
    assert load(tmp_path, "a.csv", numbered=True).task.labelled.tolist() == [True, False, True]


def test_in_new_data_a_numbered_row_is_known_by_its_content(tmp_path, whole):
    old = load(tmp_path, "whole.csv", numbered=True)
    (tmp_path / "new.csv").write_text(HEADER + "x,5,s1,a\n" + ROWS[6] + ROWS[6] + "y,4,s0,a\n")
    films = conform(tmp_path / "new.csv", old)[0].graph.nodes["film"]
    assert films.ids.tolist() == list("1234")
    assert films.rows_in(old.graph.nodes["film"]).tolist() == [-1, 6, -1, -1]


def test_only_the_numbered_table_itself_can_name_its_rows():
    own, other = {"size": [1, 2]}, {"star": ["a", "b"]}
    with pytest.raises(hg.InputError, match="in its own table"):
        ends = {"source": {"type": "film"}, "target": ("star", "star")}
        hg.from_tables({"film": {"table": own}}, {"stars": {"table": other, **ends}})
    with pytest.raises(hg.InputError, match="need an `id`"):
        task = {"kind": "classify", "node": "film", "table": other, "label": "star"}
        hg.from_tables({"film": {"table": own}}, task=task)


UUIDS = [uuid.uuid5(uuid.NAMESPACE_OID, name) for name in "ab"]
STORED = {
    "uuid": (pa.array([u.bytes for u in UUIDS], pa.uuid()), [*map(str, UUIDS)]),
    "sixteen bytes": (pa.array([u.bytes for u in UUIDS], pa.binary(16)), [*map(str, UUIDS)]),
    "bytes": (pa.array([b"\xff\x01", b"\0\x20"], pa.large_binary()), ["ff01", "0020"]),
    "text as bytes": (pa.array([b"caf\xc3\xa9", b"b"]), ["café", "b"]),
    "decimals": (pa.array([Decimal(0), Decimal(10**24)], pa.decimal128(38, 9)), ["0", str(10**24)]),
    "fractions": (pa.array([Decimal("1.50"), Decimal("2.25")]), ["1.50", "2.25"]),
}


@pytest.mark.parametrize("form", ["parquet", "arrow", "python"])
@pytest.mark.parametrize("kind", STORED)
def test_stored_ids_join_their_text(tmp_path, kind, form):
    stored, texts = STORED[kind]
    pq.write_table(table := pa.table({"id": stored}), tmp_path / "t.parquet")
    given = {"parquet": tmp_path / "t.parquet", "arrow": table, "python": table.to_pydict()}[form]
    edges = {"source": ("a", "id"), "target": ("b", "id")}
    data = hg.from_tables(
        {"a": {"table": given, "id": "id"}, "b": {"table": {"id": texts}, "id": "id"}},
        [edges | {"table": given}, edges | {"table": {"id": texts}}],
    )
    assert [nodes.ids.tolist() for nodes in data.graph.nodes.values()] == [texts, texts]


@pytest.mark.parametrize(
    ("listed", "named", "expected"),
    [
        (["7", "8"], ["7.0", "8.0"], ["7", "8"]),
        (["7.0", "8.0"], ["7", "8,0"], ["7.0", "8.0"]),
        (None, ["7.0", "7", "8.0", "8"], ["7", "8"]),
        (["1.0", "1.1", "1.10", "1"], ["1.0", "1"], ["1.0", "1.1", "1.10", "1"]),
    ],
)
def test_a_whole_number_with_a_point_is_the_same_id(listed, named, expected):
    nodes = listed and {"a": {"table": {"id": listed}, "id": "id"}}
    edges = {
        "table": {"a": named, "b": ["x"] * len(named)},
        "source": ("a", "a"),
        "target": ("b", "b"),
    }
    graph = hg.from_tables(nodes, edges).graph
    assert graph.nodes["a"].ids.tolist() == expected
    assert graph.relations["a_b"].adjacency.nnz == 2


def test_new_data_may_spell_ids_categories_and_classes_with_a_point():
    def data(end):
        own = {
            name: [f"{n % 2 if name != 'id' else n}{end}" for n in range(4)]
            for name in ("id", "c", "y")
        }
        nodes = {"a": {"table": own, "id": "id", "categorical": ["c"]}}
        return hg.from_tables(nodes, task={"kind": "classify", "node": "a", "label": "y"})

    new, unseen = conform(data(".0"), data(""))
    assert (unseen["nodes"], unseen["categories"]) == ({"a": 0}, {"a.c": 0})
    assert (new.graph.nodes["a"].ids[0], new.task.classes) == ("0.0", ("0", "1"))


def test_gaps_by_column():
    own = {"id": ["NA", "b"], "size": ["?", "2"], "y": ["?", "NA"]}
    nodes = {"a": {"table": own, "id": "id", "numeric": ["size"], "missing": {"Size": ["?"]}}}
    data = hg.from_tables(nodes, task={"kind": "classify", "node": "a", "label": "y"})
    assert data.task.classes == ("?", "NA")
    assert data.graph.nodes["a"].features[:, 1].tolist() == [1, 0]
