"""What changes on large data, tried on small data by lowering the thresholds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hypergraphs_jax as hg
from experiments.synthetic import MAG, write_graph
from hypergraphs_jax import models
from hypergraphs_jax.graph import label_spreading, nearest
from hypergraphs_jax.graph.matrices import unit_rows
from hypergraphs_jax.models.mvhgnn import MVHGNNInputs, MVHGNNSettings
from hypergraphs_jax.run import preparation, trained
from hypergraphs_jax.training import steps
from tests.graphs import papers, probabilities


@pytest.mark.parametrize("model", models.MODELS)
def test_large_data_gets_its_own_settings_and_streams_its_batches(monkeypatch, model):
    monkeypatch.setattr(models, "MANY", 120)
    monkeypatch.setattr(steps, "RESIDENT_BYTES", 0)
    quick = {"hops": 1, "width": 16, "learning_rate": 0.03, "mix_baselines": False}
    run = hg.fit(papers(), model=model, batch_size=24, most_steps=25, **quick)
    assert (run.settings.members, run.settings.patience, run.history[0][-1].epoch) == (1, 2, 9)
    assert run.metrics["test"]["macro_f1"] > 0.7
    whole = probabilities(run.predict())
    monkeypatch.setattr(trained, "_ROWS_AT_ONCE", 50)
    assert_allclose(probabilities(run.predict()), whole, atol=1e-5)


def test_labels_spread_alike_a_few_columns_at_a_time_and_in_half_precision(monkeypatch):
    data, rows = papers(), np.arange(120)
    visible = hg.Visible(data.graph, {"paper": data.task.labels})
    whole = MVHGNNInputs(visible, "paper", MVHGNNSettings()).batch(rows)
    monkeypatch.setattr(label_spreading, "BLOCK_ENTRIES", 0)
    monkeypatch.setattr(label_spreading, "_NARROWEST_BLOCK", 2)
    half = MVHGNNInputs(visible, "paper", MVHGNNSettings(storage="float16")).batch(rows)
    for found, expected in zip(half.groups, whole.groups, strict=True):
        assert found.dtype == np.float16
        assert_allclose(found, expected, atol=1e-3)


def test_the_search_by_clusters_finds_most_neighbours_even_among_many_equal_rows(monkeypatch):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(40, 16))[rng.integers(40, size=4000)] + rng.normal(0, 0.5, (4000, 16))
    rows[::4] = rows[0]
    rows = unit_rows(rows.astype(np.float32))
    true, true_cosines = nearest.exact(rows, rows, 8)
    monkeypatch.setattr(nearest, "_MOST_PAIRS", 0)
    found, cosines = nearest.nearest(rows, rows, 8, 400)
    assert (found[:, :, None] == true[:, None]).any(axis=2).mean() > 0.95
    assert_allclose(cosines, np.einsum("nf,nkf->nk", rows, rows[found]), atol=1e-4)
    assert (cosines.sum(axis=1) <= true_cosines.sum(axis=1) + 1e-3).all()


@pytest.mark.parametrize(
    ("changes", "remedy"),
    [
        ({"width": 10**6}, "Lower width"),
        ({"model": "msgat", "width": 10**6}, "Lower width"),
        ({"draws": 1, "members": 1, "model": "msgat", "heads": 10**8}, "heads"),
    ],
)
def test_a_job_that_cannot_fit_is_refused_before_it_allocates(monkeypatch, changes, remedy):
    monkeypatch.setattr(preparation, "Ensemble", None)
    with pytest.raises(hg.InputError, match=rf"needs about [\d,.]+ GB.*{remedy}"):
        hg.fit(papers(), **changes)


def test_inspect_and_train_share_the_estimate_and_the_stated_memory_counts(
    hgjax, monkeypatch, tmp_path
):
    graph = write_graph(MAG.scaled(0.001)._replace(classes=5, features=4), tmp_path / "graph")
    needs = hgjax("inspect", graph)[1].split("Training needs")[1].split("of memory")[0]
    monkeypatch.setenv("HGJAX_MEMORY_GB", "0.1")
    status, _, notes = hgjax("train", graph, "--out", tmp_path / "run")
    assert status == 2
    assert needs in notes
    assert [item.name for item in tmp_path.iterdir()] == ["graph"]
