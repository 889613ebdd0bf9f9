import gzip
import re
import unicodedata
from unittest.mock import Mock

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from numpy.testing import assert_allclose

import hypergraphs_jax as hg
from hypergraphs_jax.data.checks import check_labels
from hypergraphs_jax.data.load import EXAMPLE
from hypergraphs_jax.graph.matrices import dense

TOML = """
[nodes.film]
file = "films.csv"
id = "id"
name = "title"
numeric = ["score"]
categorical = ["land"]
text = ["title"]

[[edges]]
name = "stars"
file = "cast.csv"
source = { type = "film", column = "film" }
target = { type = "person", column = "actors" }
separator = "|"

[task]
kind = "classify"
node = "film"
label = "genre"
split = "split"
"""
FILMS = """id,title,score,land,genre,split
007,Café noir,7.5,fr,drama,train
7,Café au lait,6.25,fr,comedy,train
1.10,Noir,,us,drama,validation
NA,Über,1200.5,us,,
"""
CAST = "film,actors\n007,Zoë|Bo\n7, Bo \n1.10,\n"
REGRESS = TOML.replace('"classify"', '"regress"')


def load(folder, toml=TOML, films=FILMS, cast=CAST):
    for name, content in {"graph.toml": toml, "films.csv": films, "cast.csv": cast}.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return hg.load(folder)


def edges(data, name="stars"):
    relation = data.graph.relations[name]
    sources, targets = (data.graph.nodes[t].ids for t in (relation.source, relation.target))
    return {(sources[i], targets[j]): w for (i, j), w in relation.adjacency.todok().items()}


def contents(data):
    film = data.graph.nodes["film"]
    arrays = film.ids, film.names, dense(film.features), dense(data.task.labels), data.task.split
    return [array.tolist() for array in arrays], data.task.classes, edges(data)


def with_key(line):
    return TOML.replace('id = "id"', f'id = "id"\n{line}')


def test_a_clean_graph(tmp_path):
    data = load(tmp_path)
    assert data.graph.nodes["film"].ids.tolist() == ["007", "7", "1.10", "NA"]
    assert edges(data) == {("007", "Zoë"): 1, ("007", "Bo"): 1, ("7", "Bo"): 1}
    assert data.task.classes == ("comedy", "drama")
    assert dense(data.task.labels).tolist() == [[0, 1], [1, 0], [0, 1], [0, 0]]
    features = dense(data.graph.nodes["film"].features)
    assert features[1, 0] < features[0, 0] < features[3, 0] < 2
    half = np.sqrt(0.5)  # columns: score, its gap, fr, us, café, noir
    expected = [[0, 1, 0, half, half], [0, 1, 0, 1, 0], [1, 0, 1, 0, 1], [0, 0, 1, 0, 0]]
    assert_allclose(features[:, 1:], expected, atol=1e-6)


SAVED_AS = {
    "bom": FILMS.encode("utf-8-sig"),
    "utf-16 with tabs": FILMS.replace(",", "\t").encode("utf-16"),
    "windows-1252": FILMS.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", FILMS),
    "crlf": FILMS.replace("\n", "\r\n"),
    "decimal commas": re.sub(
        r"(7|6|1\.200)\.", r"\1,", FILMS.replace(",", ";").replace("1200", "1.200")
    ),
    "thousands": FILMS.replace("1200.5", '"1,200.5"'),
    "currency": FILMS.replace("7.5", "€7.5").replace("6.25", "6.25 €"),
    "title": "My films, 2024\n\n" + FILMS,
    "empty rows": FILMS.replace("train\n", "train\n\n,,,,,\n  \n"),
    "letter case": FILMS.replace("id,title", " ID ,Title").replace("train", "Train"),
    "repeated row": FILMS + FILMS.splitlines()[1],
    "not available": FILMS.replace("Noir,,", "Noir,NA,"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, form):
    assert contents(load(tmp_path, films=SAVED_AS[form])) == contents(load(tmp_path))


def test_gzip_parquet_and_files_without_a_header(tmp_path):
    clean = contents(load(tmp_path))
    (tmp_path / "cast.csv.gz").write_bytes(gzip.compress(CAST.encode()))
    table = pa.table({"film": ["007", "7"], "actors": ["Zoë|Bo", "Bo"]})
    pyarrow.parquet.write_table(table, tmp_path / "cast.parquet")
    for file in "cast.csv.gz", "cast.parquet":
        assert contents(load(tmp_path, TOML.replace("cast.csv", file))) == clean
    bare = TOML.replace('"cast.csv"', '"cast.csv"\ncolumns = ["film", "actors"]')
    assert contents(load(tmp_path, bare, cast=CAST.partition("\n")[2])) == clean


def test_where_weights_and_several_target_columns(tmp_path):
    options = 'weight = "w"\nwhere = { kind = "lead" }\nmissing = ["?"]'
    toml = TOML.replace('separator = "|"', options).replace('"actors"', '["a", "b"]')
    cast = "film,a,b,w,kind\n7,X,Y,2,lead\n7,X,Y,2,lead\n7,X,?,3,lead\n007,X,Y,1,extra\n"
    assert edges(load(tmp_path, toml, cast=cast)) == {("7", "X"): 5, ("7", "Y"): 2}


def test_an_id_that_only_edges_name_becomes_a_node_with_a_note(tmp_path, caplog):
    data = load(tmp_path, cast=CAST + "8,Bo\n")
    assert data.graph.nodes["film"].ids[-1] == "8"
    assert "1 film ids that their table lacks" in caplog.text


@pytest.mark.parametrize(("rule", "title"), [("first", "Café au lait"), ("last", "Other")])
def test_duplicates_says_which_row_wins(tmp_path, rule, title):
    data = load(tmp_path, with_key(f'duplicates = "{rule}"'), FILMS + "7,Other,1,fr,drama,test\n")
    assert data.graph.nodes["film"].names[1] == title


def test_labels_in_a_file_of_their_own(tmp_path):
    (tmp_path / "labels.csv").write_text("who,genre,split\nBo,a| b,train\n")
    own = 'node = "person"\nfile = "labels.csv"\nid = "who"\nseparator = "|"'
    task = load(tmp_path, TOML.replace('node = "film"', own)).task
    assert (task.classes, dense(task.labels).tolist()) == (("a", "b"), [[0, 0], [1, 1]])


def test_numbers_to_predict(tmp_path):
    films = FILMS.replace("drama,train", '"-1,200.5",train').replace("comedy", "n/a")
    task = load(tmp_path, REGRESS, films.replace("drama", "0"), CAST + "8,Bo\n").task
    assert_allclose(task.values, [-1200.5, np.nan, 0, np.nan, np.nan])
    assert (task.node_type, task.split.tolist()) == ("film", [1, 1, 2, 0, 0])


@pytest.mark.parametrize(
    ("toml", "label", "found"),
    [
        (TOML, "a", "the single class 'a'"),
        (REGRESS, "2", "the single value 2"),
        (TOML, "", "no label"),
    ],
)
def test_labels_that_teach_nothing_load_but_do_not_train(tmp_path, toml, label, found):
    check_labels(load(tmp_path))
    data = load(tmp_path, toml, re.sub("drama|comedy", label, FILMS))
    with pytest.raises(hg.InputError, match=f"films.csv, column 'genre': .* have {found}"):
        check_labels(data)


def test_one_file_of_triples_is_parsed_once_and_keeps_its_row_numbers(tmp_path, monkeypatch):
    toml = """
    [[edges]]
    name = "stars"
    file = "cast.csv"
    where = { p = "stars" }
    source = { type = "film", column = "s" }
    target = { type = "person", column = "o" }
    [task]
    kind = "regress"
    node = "film"
    file = "cast.csv"
    where = { p = "year" }
    id = "s"
    label = "o"
    """
    parse = Mock(wraps=pyarrow.csv.read_csv)
    monkeypatch.setattr(pyarrow.csv, "read_csv", parse)
    triples = "s,p,o\nf,stars,Bo\n\nf,year,1999\n"
    data = load(tmp_path, toml, cast=triples)
    assert (edges(data), data.task.values.tolist(), parse.call_count) == (
        {("f", "Bo"): 1},
        [1999],
        1,
    )
    with pytest.raises(hg.InputError, match=r"cast\.csv, row 5, column 'o'"):
        load(tmp_path, toml, cast=triples + "g,year,soon\n")


@pytest.mark.parametrize("odd", ["1", "01", "-1", "+1", "0x1", "1.0", "12345678901", "x"])
def test_ids_that_look_like_numbers_stay_text_in_their_order(tmp_path, odd):
    actors = ["3", "0", odd, "3", "1", "2"]
    data = load(tmp_path, cast="film,actors\n" + "".join(f"7,{actor}\n" for actor in actors))
    assert data.graph.nodes["person"].ids.tolist() == list(dict.fromkeys(actors))
    assert edges(data) == {("7", actor): 1 for actor in actors}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"films": FILMS + "8,x,1\n"}, "films.csv, row 6: 3 cells where the header has 6"),
        ({"films": FILMS + "8,x,y,1,fr,drama,test\n"}, "row 6: 7 cells"),
        ({"films": FILMS.replace("6.25", "inf")}, "row 3, column 'score': 'inf' is not a finite"),
        ({"films": FILMS.replace("7.5", "€7").replace("6.25", "$6")}, "row 3.*not a finite"),
        ({"films": FILMS.replace("6.25", "1e999")}, "row 3.*not a finite"),
        ({"films": FILMS + "7,Other,1,fr,drama,test\n"}, "row 6.*'7' has another value in row 3"),
        ({"films": FILMS + ",Other,1,fr,drama,test\n"}, "row 6.*id is empty"),
        ({"films": FILMS.replace("validation", "later")}, "row 4.*'later' is no split"),
        ({"films": "id;title;score;land;genre;split\n7;a;1.234;fr;b;train"}, "1.234 or 1234"),
        ({"films": FILMS.replace("score", "scores")}, "no column 'score'. Did you mean 'scores'"),
        ({"films": FILMS.replace("land", "score")}, "2 columns called 'score'"),
        ({"films": FILMS.partition("\n")[0]}, "has no rows"),
        ({"films": FILMS + "8,x,1,fr,Drama.,test\n"}, "row 6.*another spelling of 'drama'"),
        ({"cast": "film,actors\n7,\n"}, "no row has both ends"),
        ({"films": ""}, "is empty"),
        ({"cast": 'film,actors\n007,"Zoë\n7,Bo\n'}, "row 2: a quote never closes"),
        ({"cast": "film,actors\ntt1,Bo\n"}, "none of its ids"),
        ({"toml": TOML.replace('["land"]', '["Genre"]')}, "label 'genre'.*also a feature"),
        (
            {"toml": TOML.replace("cast.csv", "films.csv").replace('"actors"', '"genre"')},
            "relation",
        ),
        ({"toml": TOML.replace('["land"]', '["split"]')}, "split 'split'.*also a feature"),
        ({"toml": TOML.replace('cast.csv"', 'films.csv"\nwhere = { genre = "a" }')}, "`where`"),
        ({"toml": REGRESS}, "films.csv, row 2, column 'genre': 'drama' is not a finite"),
        ({"toml": REGRESS + 'separator = "|"'}, "unknown key 'separator'"),
        ({"toml": TOML.replace('"split"', '{ by = "time" }')}, "only links are split by time"),
        ({"toml": TOML.replace("cast.csv", "gone.csv")}, "gone.csv does not exist"),
        ({"toml": TOML.replace("numeric", "numerics")}, r"\[nodes.film\].*Did you mean 'numeric'"),
        ({"toml": TOML.replace('node = "film"', 'node = "flim"')}, "Did you mean 'film'"),
        ({"toml": TOML[:30]}, "is not TOML"),
    ],
)
def test_bad_input_names_its_place_and_cause(tmp_path, change, message):
    with pytest.raises(hg.InputError, match=message):
        load(tmp_path, **change)


def test_the_example_is_small_and_has_eight_sections():
    assert sum(file.stat().st_size for file in EXAMPLE.iterdir()) < 1_000_000
    assert len(hg.example().task.classes) == 8
