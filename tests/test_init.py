import gzip
import re
import subprocess
import sys
import tomllib
import unicodedata

import pyarrow as pa
import pyarrow.parquet
import pytest

import hypergraphs_jax as hg
from hypergraphs_jax.data.proposal import propose
from tests.proposals import CAST, FILMS, GENRES, RATINGS, joins, sizes, table


def test_a_node_table_and_an_edge_table(init):
    toml, data = init({"films.csv": FILMS, "cast.csv": CAST})
    film = {"id": "id", "name": "title", "numeric": ["score"], "categorical": ["land"]}
    assert toml == {
        "nodes": {"film": {"file": "films.csv", **film}},
        "edges": [
            {
                "name": "cast",
                "file": "cast.csv",
                "source": {"type": "film", "column": "film_id"},
                "target": {"type": "actor", "column": "actor"},
                "weight": "minutes",
            }
        ],
        "task": {"kind": "classify", "node": "film", "label": "genre"},
    }
    assert sizes(data) == {"film": 60, "actor": 25}
    assert "# The task is a guess." in init.text
    assert "# To regress: score." in init.text


SAVED_AS = {
    "utf-16 with tabs": FILMS.replace(",", "\t").encode("utf-16"),
    "windows-1252": FILMS.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", FILMS),
    "decimal commas": FILMS.replace(",", ";").replace(".", ","),
    "title": "My films, 2024\n\n" + FILMS,
    "padded title": "My films,,,,\n,,,,\n" + FILMS.replace("\n", "\r\n"),
    "total": FILMS + "Total,,448.5,,\n",
    "repeated row": FILMS + FILMS.splitlines()[1],
    "row numbers": "\n".join(f"{i or ''},{row}" for i, row in enumerate(FILMS.splitlines())),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_proposal(init, form):
    toml, data = init({"films.csv": SAVED_AS[form], "cast.csv": CAST})
    assert toml == init({"films.csv": FILMS, "cast.csv": CAST})[0]
    assert sizes(data) == {"film": 60, "actor": 25}


def test_the_label_picks_the_kind_and_is_no_input(init):
    files = {"films.csv": FILMS, "cast.csv": CAST}
    toml, data = init(files, label="Score")
    assert toml["task"] == {"kind": "regress", "node": "film", "label": "score"}
    assert toml["nodes"]["film"]["categorical"] == ["land", "genre"]
    assert "numeric" not in toml["nodes"]["film"]
    assert data.task.values[1] == 0.35
    assert init(files, link="cast")[0]["task"] == {"kind": "link", "edge": "cast"}


def test_copies_of_the_label_are_left_out(init):
    files = {
        "films.csv": table("id,genre,shelf,year", lambda i: f"f{i},{GENRES[i % 3]},{i % 3},{i}"),
        "tags.csv": table("film,genre", lambda i: f"f{i // 2},{GENRES[i // 2 % 3]}{i % 2}", 120),
        "cast.csv": table("film,actor", lambda i: f"f{i // 2},p{i % 25}", 120),
    }
    toml, data = init(files, label="genre")
    assert toml["nodes"]["film"] == {"file": "films.csv", "id": "id", "numeric": ["year"]}
    assert joins(data) == {"cast": ("film", "actor")}
    assert "shelf (it gives the label away)" in init.text


def test_ratings_alone_become_a_link_task_split_by_time(init):
    toml, data = init({"ratings.csv": RATINGS})
    assert sizes(data) == {"user": 10, "movie": 23}
    assert (toml["edges"][0]["weight"], toml["edges"][0]["time"]) == ("rating", "timestamp")
    assert toml["task"] == {"kind": "link", "edge": "ratings", "split": {"by": "time"}}


def test_one_bad_row_far_down_keeps_a_column_from_being_the_weight(init):
    ratings = table("user,item,rating", lambda i: f"u{i % 300},i{i % 701},{i % 5 + 1}", 100_000)
    toml, _ = init({"ratings.csv": ratings + "u1,i2,0\n"})
    assert "weight" not in toml["edges"][0]
    assert "rating (a weight must be above zero)" in init.text


def test_pairs_marked_as_no_link_are_no_links(init):
    pairs = table("user,item,label", lambda i: f"u{i % 7},i{i % 11},{i % 2}")
    _, data = init({"pairs.csv": pairs})
    assert data.graph.relations["pairs"].adjacency.nnz == 30


def test_whole_numbers_join_by_name_and_not_by_chance(init):
    movies = table("id,title,year", lambda i: f"{i},Film {i},{1950 + i}")
    assert sizes(init({"movies.csv": movies, "ratings.csv": RATINGS})[1]) == {
        "movie": 60,
        "user": 10,
    }
    users = table("id,age", lambda i: f"{i},{20 + i}", 12)
    toml, data = init({"users.csv": users, "movies.csv": movies, "ratings.csv": RATINGS})
    assert sizes(data) == {"user": 12, "movie": 60}
    assert toml["task"]["kind"] == "link"


def test_a_table_that_edges_call_by_another_name(init):
    cast = CAST.replace("film_id", "picture")
    assert sizes(init({"films.csv": FILMS, "cast.csv": cast})[1]) == {"film": 60, "actor": 25}


@pytest.mark.parametrize(
    ("header", "name"),
    [("source,target", "node"), ("citing_paper_id,cited_paper_id", "paper"), ("", "node")],
)
def test_links_within_one_type(init, header, name):
    _, data = init({"cites.csv": table(header, lambda i: f"{i % 20},{i % 23}")})
    assert (sizes(data), joins(data)) == ({name: 23}, {"cites": (name, name)})
    assert data.task.relation == "cites"


def test_a_column_that_names_rows_of_its_own_table(init):
    staff = table("id,manager_id,grade", lambda i: f"{i},{i // 4},{i % 3}")
    toml, data = init({"employees.csv": staff}, label="grade")
    assert joins(data) == {"manager_id": ("employee", "employee")}
    assert toml["task"]["kind"] == "classify"


def test_labels_and_their_split_in_a_file_of_their_own(init):
    parts = ("train", "Train", "valid", "test")
    labels = table("id,mood,part", lambda i: f"{i},{'abc'[i % 3]}|z,{parts[i % 4]}", 40)
    toml, data = init({"labels.csv": labels, "films.csv": FILMS, "cast.csv": CAST})
    own = {"file": "labels.csv", "id": "id", "label": "mood", "separator": "|", "split": "part"}
    assert toml["task"] == {"kind": "classify", "node": "film", **own}
    assert (data.task.classes, joins(data)) == (tuple("abcz"), {"cast": ("film", "actor")})


def test_a_split_column_of_links(init):
    parts = ("train", "train", "validation", "test")
    plays = table("user,song,split", lambda i: f"u{i % 7},s{i % 11},{parts[i % 4]}")
    assert init({"plays.csv": plays})[0]["task"] == {
        "kind": "link",
        "edge": "plays",
        "split": "split",
    }


def test_one_file_of_several_types_and_one_of_several_relations(init):
    kinds = ("Gene", "Disease", "Side Effect")
    nodes = table("id\tname\tkind", lambda i: f"{kinds[i % 3]}::{i}\tn{i}\t{kinds[i % 3]}")

    def edge(i):
        name, a, b = (("GiG", 0, 0), ("DaG", 1, 0), ("DaG", 1, 0), ("DpS", 1, 2))[i % 4]
        return f"{kinds[a]}::{i % 19 * 3 + a}\t{name}\t{kinds[b]}::{i % 17 * 3 + b}"

    edges = gzip.compress(table("source\tmetaedge\ttarget", edge, 200).encode())
    toml, data = init({"nodes.tsv": nodes, "edges.sif.gz": edges})
    assert sizes(data) == dict.fromkeys(kinds, 20)
    assert toml["nodes"]["Side Effect"]["where"] == {"kind": "Side Effect"}
    assert joins(data) == {
        "GiG": ("Gene", "Gene"),
        "DaG": ("Disease", "Gene"),
        "DpS": ("Disease", "Side Effect"),
    }
    assert data.task.relation == "DaG"


def test_kinds_that_a_relation_mixes_stay_one_type(init):
    papers = table("id,type,field", lambda i: f"p{i},{('book', 'talk')[i % 2]},{GENRES[i % 3]}")
    cites = table("from,to", lambda i: f"p{i % 20},p{i % 23}")
    toml, data = init({"papers.csv": papers, "cites.csv": cites})
    assert (sizes(data), toml["nodes"]["paper"]["categorical"]) == ({"paper": 60}, ["type"])


@pytest.mark.parametrize("header", ["head\trelation\ttail", ""])
def test_triples(init, header):
    def triple(i):
        forms = (f"f{i % 20}\tstars\tp{i % 7}", f"p{i % 7}\tborn in\tc{i % 5}")
        return forms[i % 2]

    _, data = init({"facts.txt": table(header, triple)}, link="born in")
    (film, person), (born, city) = joins(data).values()
    assert (person, data.task.relation) == (born, "born in")
    assert sizes(data) == {film: 10, person: 7, city: 5}


def test_types_that_the_edge_table_names(init):
    forms = ("binds,{},gene,{},gene", "treats,{},drug,{},disease")
    facts = table("relation,x_id,x_type,y_id,y_type", lambda i: forms[i % 2].format(i % 5, i % 7))
    assert sizes(init({"facts.csv": facts})[1]) == {"gene": 7, "drug": 5, "disease": 7}


def test_further_ids_of_the_same_nodes_are_no_relation(init):
    aliases = table("film_id,shop_id", lambda i: f"{i},{7 * i}")
    _, data = init({"films.csv": FILMS, "cast.csv": CAST, "links.csv": aliases})
    assert joins(data) == {"cast": ("film", "actor")}


def test_files_without_a_header(init):
    content = table("", lambda i: f"{100 + i} {i % 2} {i % 5 // 4} {GENRES[i % 3]}")
    cites = "# who cites whom\n" + table("", lambda i: f"{100 + i % 20}\t{100 + i % 23}")
    toml, data = init({"papers.content": content, "papers.cites": cites})
    assert (sizes(data), joins(data)) == ({"paper": 60}, {"papers": ("paper", "paper")})
    assert toml["nodes"]["paper"]["numeric"] == ["column_2", "column_3"]
    assert data.task.classes == tuple(sorted(GENRES))
    toml, data = init({"u.data": RATINGS.partition("\n")[2]})
    assert sizes(data) == {"column_1": 10, "column_2": 23}
    assert (toml["edges"][0]["weight"], toml["edges"][0]["time"]) == ("column_3", "column_4")


def test_parquet_with_lists(init):
    papers = {
        "paper_id": range(60),
        "authors": [[f"a{i % 7}", f"b{i % 9}"] for i in range(60)],
        "topics": [list(GENRES[: 1 + i % 3]) for i in range(60)],
        "source": [{"page": i} for i in range(60)],
    }
    _, data = init({"papers.parquet": pa.table(papers)})
    assert (sizes(data), data.task.multilabel) == ({"paper": 60, "author": 16}, True)


def test_gaps_are_no_classes_but_a_code_is(init):
    shops = table("id,size,genre", lambda i: f"s{i},{i if i % 9 else '?'},{(*GENRES, 'NA')[i % 4]}")
    toml, data = init({"shops.csv": shops})
    assert toml["nodes"]["shop"]["missing"] == ["?", "NA"]
    assert data.task.classes == tuple(sorted(GENRES))
    regions = table("id,region", lambda i: f"s{i},{('EU', 'NA', 'APAC')[i % 3]}")
    assert init({"shops.csv": regions})[1].task.classes == ("APAC", "EU", "NA")


def test_a_column_that_would_not_load_is_left_out_with_its_row(init):
    toml, _ = init({"films.csv": FILMS.replace(",0.35,", ",about 3,"), "cast.csv": CAST})
    assert "numeric" not in toml["nodes"]["film"]
    assert "score (row 3: 'about 3' is not a finite number" in init.text


def test_names_with_dots_quotes_and_spaces(init):
    header = 'id,"the ""a.b"" score","back\\slash\nland",genre'
    films = table(header, lambda i: f"f{i},{i}.5,{'ab'[i % 2]},{GENRES[i % 3]}")
    toml, _ = init({"Filme für O'Neil.v2.csv": films})
    ((name, entry),) = toml["nodes"].items()
    assert name == "filme_für_o_neil"
    assert (entry["numeric"], entry["categorical"]) == (['the "a.b" score'], ["back\\slash\nland"])


def test_paths_start_at_the_folder(tmp_path):
    (tmp_path / "ratings.csv").write_text(RATINGS)
    text = propose([tmp_path / "ratings.csv"], folder=tmp_path / "new")
    assert tomllib.loads(text)["edges"][0]["file"] == "../ratings.csv"


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"films.csv": FILMS}, {"label": "genres"}, "no.* column 'genres'. Did you mean 'genre'"),
        ({"cast.csv": CAST}, {"link": "casts"}, "no relation 'casts'. Did you mean 'cast'"),
        ({"cast.csv": CAST}, {"label": "a", "link": "b"}, "not both"),
        ({"films.csv": FILMS + "61,x\n"}, {}, "films.csv, row 62: 2 cells"),
        ({"films.csv": FILMS + ",x,1,fr,drama\n"}, {}, "row 62, column 'id': the id is empty"),
        ({"films.csv": ""}, {}, "films.csv is empty"),
        ({"films.parquet": "id\n1\n"}, {}, "Cannot read .*films.parquet"),
    ],
)
def test_bad_input_names_its_place_and_cause(init, files, options, message):
    with pytest.raises(hg.InputError, match=re.compile(message, re.IGNORECASE)):
        init(files, **options)


def test_it_does_not_import_jax():
    code = "import sys, hypergraphs_jax.data.proposal; print('jax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_one_untidy_table(init, real_data):
    files = {"movie_metadata.csv": real_data("tables/movie_metadata.csv").read_bytes()}
    toml, data = init(files)
    movie = toml["nodes"]["movie"]
    assert (movie["id"], movie["name"]) == ("movie_imdb_link", "movie_title")
    assert (movie["duplicates"], len(movie["numeric"])) == ("first", 16)
    assert movie["categorical"] == ["color", "language", "country", "content_rating"]
    assert toml["edges"][1]["target"]["column"] == [f"actor_{i}_name" for i in "123"]
    assert joins(data) == {
        "director": ("movie", "person"),
        "actor": ("movie", "person"),
        "plot_keyword": ("movie", "plot_keyword"),
    }
    assert (sizes(data)["movie"], len(data.task.classes), data.task.multilabel) == (4919, 26, True)
    toml, data = init(files, label="imdb_score")
    assert toml["task"] == {"kind": "regress", "node": "movie", "label": "imdb_score"}
    assert "imdb_score" not in toml["nodes"]["movie"]["numeric"]
    assert sizes(data)["genre"] == 26
