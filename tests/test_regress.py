from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import hypergraphs_jax as hg
from hypergraphs_jax.data.dataset import TEST
from hypergraphs_jax.tasks.baselines import ridge
from tests.graphs import MSGAT_SLOW, same

QUICK = {"members": 1, "hops": 2, "epochs": 100}


def houses(size=600):
    """A price in thousands from a linear part, a product of two columns, and the town."""
    rng = np.random.default_rng(0)
    a, b, town = *rng.normal(size=(2, size)), rng.integers(6, size=size)
    price = 5e5 + 1e3 * (2 * a + 2 * a * b + town + 0.1 * rng.normal(size=size))
    return {"id": np.arange(size), "a": a, "b": b, "town": town, "price": price}


def described(table):
    return hg.from_tables(
        nodes={"house": {"table": table, "id": "id", "numeric": ["a", "b"]}},
        edges={"in": {"table": table, "source": ("house", "id"), "target": ("town", "town")}},
        task={"kind": "regress", "node": "house", "label": "price"},
    )


@pytest.fixture(scope="module", params=MSGAT_SLOW)
def run(request):
    return hg.fit(described(houses()), model=request.param, **QUICK)


def test_it_learns_what_a_linear_model_cannot_in_the_labels_units(run):
    mean, line = (run.metrics["baselines"][name]["test"]["rmse"] for name in ("mean", "linear"))
    assert run.metrics["test"]["rmse"] < 0.75 * line < 0.75 * mean
    table, tested = run.predict(), run.data.task.split == TEST
    assert table.column_names == ["id", "prediction", "split"]
    misses = np.abs(table["prediction"].to_numpy() - houses()["price"])[tested]
    assert run.metrics["test"] == pytest.approx(
        {"rmse": np.mean(misses**2) ** 0.5, "mae": misses.mean()}
    )


def test_test_labels_change_no_prediction(run):
    task = run.data.task
    changed = replace(task, values=np.where(task.split == TEST, -1e9, task.values))
    assert same(
        hg.fit(replace(run.data, task=changed), model=run.model, **QUICK).predict(), run.predict()
    )


def test_a_saved_run_scores_new_rows_and_needs_no_labels(run, tmp_path):
    run.save(tmp_path / "run")
    again, table = hg.load_run(tmp_path / "run"), houses()
    assert again.predict() == run.predict()
    assert_allclose(again.predict(table)["prediction"], run.predict()["prediction"], atol=0.01)
    twins = {name: np.r_[column, column[:50]] for name, column in table.items()}
    twins["id"] = np.arange(650)
    assert again.score(twins)["rows"] == 50 + 90
    assert again.score(twins)["rmse"] < run.metrics["baselines"]["linear"]["test"]["rmse"]
    labelled = again.predict(twins)
    del twins["price"]
    assert again.predict(twins)["prediction"] == labelled["prediction"]
    assert again.score(twins) == {"rows": 0, "rmse": None, "mae": None}


def test_twenty_rows_train_and_equal_labels_are_refused():
    assert np.isfinite(hg.fit(described(houses(20))).predict()["prediction"].to_numpy()).all()
    with pytest.raises(hg.InputError, match="single value 3"):
        hg.fit(described(houses(20) | {"price": np.full(20, 3)}))


def test_ridge_matches_the_closed_form():
    rng = np.random.default_rng(0)
    x, y = rng.random((50, 8)) * (rng.random((50, 8)) < 0.5), rng.normal(5, size=(50, 3))
    centred = x - x.mean(axis=0)
    weights = np.linalg.solve(centred.T @ centred + 2 * np.eye(8), centred.T @ y)
    found = ridge.apply(ridge.ridge(sp.csr_array(x), y, 2), sp.csr_array(x))
    assert_allclose(found, centred @ weights + y.mean(axis=0), atol=2e-3)
