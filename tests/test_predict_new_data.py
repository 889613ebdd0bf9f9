import json
from dataclasses import replace

import numpy as np
import pyarrow.csv
import pytest
from numpy.testing import assert_allclose

import hypergraphs_jax as hg
from tests.graphs import MSGAT_SLOW, probabilities

HEADER = "film,mood,star,genre\n"


def films(numbers, label=lambda n: "abc"[n % 3]):
    rows = (f"f{n},{'xyz'[n % 3] if n % 2 else 'w'},s{n % 12},{label(n)}\n" for n in numbers)
    return HEADER + "".join(rows)


@pytest.fixture(scope="module", params=MSGAT_SLOW)
def folder(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("films")
    (folder / "films.csv").write_text(films(range(120)))
    (folder / "graph.toml").write_text(
        '[nodes.film]\nfile = "films.csv"\nid = "film"\ncategorical = ["mood"]\n'
        '[[edges]]\nfile = "films.csv"\nsource = { type = "film", column = "film" }\n'
        'target = { type = "star", column = "star" }\n'
        '[task]\nkind = "classify"\nnode = "film"\nlabel = "genre"\n'
    )
    hg.fit(hg.load(folder), model=request.param, hops=2, epochs=60).save(folder / "run")
    return folder


def test_the_same_rows_in_another_order_get_the_same_predictions(folder):
    run = hg.load_run(folder / "run")
    (folder / "again.csv").write_text(films(range(119, -1, -1)))
    found = probabilities(run.predict(folder / "again.csv"))[::-1]
    assert_allclose(found, probabilities(run.predict()), atol=1e-5)


def test_new_labels_are_scored_and_never_read(folder):
    run, tables = hg.load_run(folder / "run"), []
    for label in (lambda n: "abc"[n % 3]), (lambda n: "new" if n % 2 else "a"), (lambda n: ""):
        (folder / "more.csv").write_text(films(range(150), label))
        tables.append(run.predict(folder / "more.csv"))
    tables = [table.drop_columns("split") for table in tables]
    assert tables[0] == tables[1] == tables[2]
    assert tables[0]["prediction"].to_pylist()[120:] == list("abc") * 10


def test_a_table_of_later_rows_alone(folder, hgjax):
    (folder / "later.csv").write_text(films(range(200, 230)) + "odd,unheard,nobody,d\n")
    options = "--data", folder / "later.csv", "--out", folder / "out.csv", "--json"
    status, out, notes = hgjax("predict", folder / "run", *options)
    assert status == 0 and "Not seen in training" in notes
    result = json.loads(out)
    assert result["unseen"]["nodes"] == {"film": 31, "star": 1}
    assert result["unseen"]["categories"] == {"film.mood": 1}
    assert (result["scores"]["rows"], result["scores"]["micro_f1"]) == (31, pytest.approx(30 / 31))
    assert np.isfinite(probabilities(pyarrow.csv.read_csv(folder / "out.csv"))).all()
    assert hgjax("embed", folder / "run", *options, "--overwrite")[0] == 0


def test_one_row_with_no_edge_and_no_label_column(folder):
    table = hg.load_run(folder / "run").predict({"film": ["solo"], "mood": ["y"], "star": [None]})
    assert table["prediction"].to_pylist() == ["b"]


def predicted(folder, hgjax, text):
    (folder / "later.csv").write_text(text)
    options = "--data", folder / "later.csv", "--out", folder / "scored.csv", "--json"
    _, out, notes = hgjax("predict", folder / "run", *options)
    return json.loads(out), pyarrow.csv.read_csv(folder / "scored.csv").to_pylist(), notes


def test_repeated_labels_are_not_scored_and_a_few_corrections_change_nothing(folder, hgjax):
    text = films(range(130), lambda n: "abc"[(n + (n in (3, 50))) % 3])
    result, rows, notes = predicted(folder, hgjax, text)
    own = hg.load_run(folder / "run").predict()["split"].to_pylist()
    assert [row["split"] for row in rows] == [*own, *["test"] * 10]
    assert result["scores"]["rows"] == own.count("test") + 10
    assert f"Not scored: of the labelled rows, {120 - own.count('test')} that trained" in notes


def test_every_label_of_a_later_period_is_scored(folder, hgjax):
    def label(n):
        return "abc"[(n + (n % 4 == 0)) % 3] * (n > 0)

    result, rows, notes = predicted(folder, hgjax, films(range(130), label))
    right = [row["prediction"] == label(n) for n, row in enumerate(rows) if row["split"] == "test"]
    assert result["scores"]["rows"] == len(right) == 129
    assert result["scores"]["micro_f1"] == pytest.approx(np.mean(right))
    assert "are labelled anew" in notes and "Not scored" not in notes


def test_a_label_that_propagation_echoes_is_not_scored(folder, caplog):
    run = hg.load_run(folder / "run")
    mix = [["label_propagation", 0.5, run.ensemble().task.fitted["label_propagation"]]]
    run = replace(run, decision=run.decision | {"mix": mix})
    (folder / "later.csv").write_text(films(range(120), lambda n: "abc"[n // 2 % 3]))
    trained = run.predict()["split"].to_pylist().count("train")
    assert run.score(folder / "later.csv")["rows"] == 120 - trained
    assert "label propagation reads their old label" in caplog.text


def test_the_output_never_replaces_the_input(folder, hgjax):
    same = "--data", folder / "films.csv", "--out", folder / "films.csv"
    assert hgjax("predict", folder / "run", *same)[0] == 2
    assert hgjax("recommend", folder / "run", "--out", folder / "r.csv")[0] == 2
    assert (folder / "films.csv").read_text() == films(range(120))
