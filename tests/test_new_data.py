import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from numpy.testing import assert_array_equal

import hypergraphs_jax as hg
from hypergraphs_jax.data.described.frames import from_tables
from hypergraphs_jax.data.new_data import conform
from hypergraphs_jax.graph.matrices import dense

TOML = """
[nodes."a film"]
file = "films.csv"
id = "id"
numeric = ["gross (m.)", "shown"]
categorical = ["land"]
text = ["plot"]

[[edges]]
name = "made by"
file = "films.csv"
source = { type = "a film", column = "id" }
target = { type = "person", column = "director" }

[task]
kind = "classify"
node = "a film"
label = "genre"
split = "split"
"""
FILMS = """id;gross (m.);shown;land;plot;director;genre;split
a;1.234;01/02/2020;fr;dark night;Ann;drama;train
b;7,5;31/12/2020;fr;dark day;Ann;comedy;train
c;;15/06/2019;us;night;Bo;drama;test
d;20;;us;day;;comedy;validation
"""
HEADER = "director,plot,land,shown,Gross (m.),id\n"
LIKE_A = "Cy,dark new night,fr,01/02/2020,1.234,e\n"
CAST = """
[[edges]]
name = "stars"
file = "more/cast.csv"
source = { type = "a film", column = "film" }
target = { type = "person", column = "actor" }
weight = "minutes"
time = "signed"
"""


def write(folder, **files):
    for name, text in files.items():
        path = folder / {"toml": "graph.toml", "cast": "more/cast.csv"}.get(name, f"{name}.csv")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return folder


def as_saved(data):
    description = json.loads(json.dumps(data.description))
    return replace(data.canonical(), description=description)


@pytest.fixture
def old(tmp_path):
    return as_saved(hg.load(write(tmp_path / "old", toml=TOML, films=FILMS)))


@pytest.fixture
def with_cast(tmp_path):
    cast = "film,actor,minutes,signed\na,Bo,10,1\nb,Bo,30,2\n"
    return as_saved(hg.load(write(tmp_path / "old", toml=TOML + CAST, films=FILMS, cast=cast)))


def features(data, film):
    nodes = data.graph.nodes["a film"]
    return dense(nodes.features)[nodes.ids.tolist().index(film)].tolist()


def test_the_training_data_conforms_to_itself(tmp_path, old):
    for given in tmp_path / "old", tmp_path / "old" / "films.csv", hg.load(tmp_path / "old"), old:
        new, unseen = conform(given, old)
        assert [features(new, film) for film in "abcd"] == [features(old, film) for film in "abcd"]
        assert (unseen["nodes"], unseen["edges"]) == ({"a film": 0, "person": 0}, {"made by": 0})
        assert (new.task.classes, new.task.split) == (("comedy", "drama"), None)


def test_a_plain_table_is_read_as_in_training(tmp_path, old, caplog):
    write(tmp_path, later=HEADER + LIKE_A + "Ann,new,de,,,a\nBo,,it,,,b\n")
    new, unseen = conform(tmp_path / "later.csv", old)
    assert features(new, "e") == features(old, "a")
    assert new.task is None
    assert json.loads(json.dumps(unseen)) == {
        "nodes": {"a film": 1, "person": 1},
        "edges": {"made by": 2},
        "categories": {"a film.land": 2, "a film.plot": 1},
    }
    assert "Not seen in training: nodes (a film 1, person 1); edges (made by 2)" in caplog.text


def test_a_loaded_data_set_takes_the_old_decimal_mark(tmp_path, old):
    films = HEADER + LIKE_A.replace("01/02/2020", "2020-02-01")
    loaded = hg.load(write(tmp_path / "new", toml=TOML.partition("[task]")[0], films=films))
    assert features(conform(loaded, old)[0], "e") == features(old, "a")


def test_stored_numbers_have_no_decimal_mark(tmp_path, old):
    row = {"id": "e", "shown": "2020-02-01", "land": "fr", "plot": "dark night", "director": "Cy"}
    table = pa.Table.from_pylist(
        [row | {"gross (m.)": 1.234}, row | {"gross (m.)": 1234, "id": "f"}]
    )
    pyarrow.parquet.write_table(table, tmp_path / "later.parquet")
    for given in tmp_path / "later.parquet", table:
        new, _ = conform(given, old)
        assert features(new, "e")[0] < features(old, "b")[0]
        assert features(new, "f") == features(old, "a")


def test_one_row_of_empty_cells(tmp_path, old):
    new, unseen = conform(write(tmp_path, later=HEADER + ",,,,,e\n") / "later.csv", old)
    assert features(new, "e") == [0, 1, 0, 1, 0, 0, 0, 0, 0]
    assert new.graph.relations["made by"].adjacency.shape == (1, 0)
    assert unseen["nodes"] == {"a film": 1, "person": 0}


@pytest.mark.parametrize(("genre", "classes"), [("", None), ("western", ("western",))])
@pytest.mark.parametrize("described", [True, False])
def test_labels_are_optional(tmp_path, old, genre, classes, described):
    files = {"films": f"genre,{HEADER}{genre},{LIKE_A}"} | ({"toml": TOML} if described else {})
    task = conform(write(tmp_path / "new", **files), old)[0].task
    assert (task and task.classes) == classes


def test_a_missing_label_file_and_labels_of_another_kind(tmp_path, old):
    for toml in TOML + 'file = "gone.csv"', TOML.replace('"classify"', '"regress"'):
        folder = write(tmp_path / "new", toml=toml, films=f"genre,{HEADER}3,{LIKE_A}")
        assert conform(folder, old)[0].task is None


def test_a_folder_with_the_old_file_names(tmp_path, with_cast):
    folder = write(tmp_path / "new", films=HEADER + LIKE_A, cast="film,actor,minutes\ne,Bo,\n")
    new, unseen = conform(folder, with_cast)
    assert dense(new.graph.relations["stars"].adjacency).tolist() == [[0, 20]]
    assert unseen["edges"] == {"made by": 1, "stars": 1}
    write(folder, cast="film,actor,minutes,signed\n")
    assert conform(folder, with_cast)[0].graph.relations["stars"].adjacency.nnz == 0


def cast_and_films(films=range(40), actors=4, year=lambda n: n):
    own = {"id": list(films), "year": [year(n) for n in films]}
    cast = {"film": [n for n in films for _ in range(actors)]}
    cast["actor"] = [f"p{(n * 7 + k) % 30}" for n in films for k in range(actors)]
    cast = {name: [*values, None] for name, values in cast.items()} | {"film": [*cast["film"], 0]}
    stars = {"table": cast, "source": ("film", "film"), "target": ("person", "actor")}
    data = from_tables({"film": {"table": own, "id": "id", "numeric": ["year"]}}, {"stars": stars})
    return replace(data, task=hg.Values("film", np.zeros(len(own["id"]))))


@pytest.mark.parametrize(
    ("changes", "note"),
    [
        ({"actors": 0}, "no edge of the relation 'stars', which had 160"),
        (
            {"actors": 1},
            "lacks most of the relation 'stars': each film has 1 of its edges, against 4",
        ),
        ({"year": lambda n: None if n % 4 else n}, "'year' of 'film' is filled in 25%"),
        ({"films": range(100, 103)}, None),
    ],
)
def test_what_new_data_lacks_is_named(caplog, changes, note):
    new = cast_and_films(**changes)
    caplog.clear()
    conform(new, cast_and_films())
    assert len(caplog.messages) == 1 + bool(note)
    assert not note or note in caplog.text


def test_a_run_from_several_tables_says_what_to_give(tmp_path, with_cast):
    folder = write(tmp_path / "new", films=HEADER + LIKE_A)
    with pytest.raises(hg.InputError, match=r"2 tables \(films.csv, more/cast.csv\).*A folder"):
        conform(folder / "films.csv", with_cast)
    with pytest.raises(hg.InputError, match=r"lacks cast\.csv"):
        conform(folder, with_cast)


def test_the_description_has_no_absolute_path(tmp_path):
    films = (write(tmp_path / "data", films=FILMS) / "films.csv").as_posix()
    for path in films, "../data/films.csv":
        data = hg.load(write(tmp_path / "old", toml=TOML.replace("films.csv", path)))
        assert data.description["edges"][0]["file"] == "films.csv"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"films": HEADER.replace("land", "x") + LIKE_A}, "films.csv has no column 'land'"),
        ({"toml": TOML.replace('text = ["plot"]', "")}, "no text column 'plot' for 'a film'"),
        ({"toml": TOML.replace('"made by"', '"by"')}, "no relation 'made by'"),
        ({"toml": TOML.replace('"person"', '"human"')}, "no node type 'person'"),
        ({"films": HEADER + LIKE_A.replace("01/02/", "")}, "'shown' of 'a film' held dates"),
    ],
)
def test_what_is_missing_is_named(tmp_path, old, files, message):
    with pytest.raises(hg.InputError, match=message):
        conform(write(tmp_path / "new", **{"films": HEADER + LIKE_A} | files), old)


def test_arrays_are_checked_by_width_and_extra_types_left_out():
    def data(width, **more):
        nodes = {"a": hg.Nodes.of(["x", "y"], np.ones((2, width))), **more}
        return hg.Dataset(hg.Graph(nodes, {}))

    new, _ = conform(data(3, b=hg.Nodes.of(["z"])), data(3))
    assert list(new.graph.nodes) == ["a"]
    assert_array_equal(new.graph.nodes["a"].features, np.ones((2, 3)))
    with pytest.raises(hg.InputError, match=r"'a' has 2 features.*Give the 3"):
        conform(data(2), data(3))


def test_a_run_on_links_from_a_frame_takes_a_table_without_times(tmp_path):
    frame = {"user": ["u"] * 3, "items": [["a"], ["b"], ["c", "d"]], "when": [1, 2, 3]}
    buys = {"source": ("user", "user"), "target": ("item", "items"), "time": "when"}
    task = {"kind": "link", "edge": "buys", "split": {"by": "time"}}
    old = as_saved(from_tables(edges={"buys": buys | {"table": frame}}, task=task))
    new, unseen = conform(write(tmp_path, later="user,items\nu,a|e\n") / "later.csv", old)
    assert (new.task, new.graph.nodes["item"].ids.tolist()) == (None, ["a", "e"])
    assert unseen == {"nodes": {"item": 1, "user": 0}, "edges": {"buys": 1}, "categories": {}}
