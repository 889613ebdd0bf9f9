"""What changes on large data, tried on small data by lowering the thresholds."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hypergraphs_jax as hg
from experiments.synthetic import MAG, write_graph
from hypergraphs_jax import models
from hypergraphs_jax.graph import label_spreading, nearest, views
from hypergraphs_jax.graph.matrices import one_hot, unit_rows
from hypergraphs_jax.graph.typed import same_matrix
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


@pytest.mark.parametrize(("count", "k"), [(5, 5), (131, 8), (1003, 3)])
def test_the_exact_search_ranks_by_cosine_and_then_by_column(count, k):
    rng = np.random.default_rng(0)
    rows = unit_rows(rng.integers(0, 3, (count, 4)).astype(np.float32))  # many ties
    cosines = rows.astype(float) @ rows.T
    expected = np.argsort(-cosines.round(4), axis=1, kind="stable")[:, :k]
    found, values = nearest.exact(rows, rows, k)
    assert_array_equal(np.sort(found), np.sort(expected))
    assert_allclose(values, np.take_along_axis(cosines, found, 1), atol=1e-6)


def test_a_saved_run_keeps_its_views_for_its_own_graph_and_settings_alone(monkeypatch, tmp_path):
    run = hg.fit(papers(), out=tmp_path / "run", hops=1, epochs=8, members=1)
    graph, state, search = papers().graph.canonical(), run.states["paper"], views.nearest
    monkeypatch.setattr(views, "nearest", None)
    assert hg.load_run(tmp_path / "run").predict() == run.predict()

    monkeypatch.setattr(views, "nearest", search)
    name, relation = next(iter(graph.relations.items()))
    paper = replace(graph.nodes["paper"], features=graph.nodes["paper"].features[::-1])
    for other, settings in (
        (graph.with_edges({name: relation.adjacency[::-1]}), run.settings),
        (hg.Graph({**graph.nodes, "paper": paper}, graph.relations), run.settings),
        (graph, replace(run.settings, neighbours=3)),
    ):
        found, expected = (
            MVHGNNInputs(hg.Visible(other), "paper", settings, state=each).links
            for each in (state, state | {"views": {}})
        )
        assert all(same_matrix(found[channel], expected[channel]) for channel in expected)


@pytest.mark.parametrize(
    ("nodes", "labels", "members"), [(60_000, 9_999, 5), (10_000, 10_000, 2), (50_000, 50_000, 1)]
)
def test_more_labels_train_fewer_members(nodes, labels, members):
    marks = one_hot(np.where(np.arange(nodes) < labels, np.arange(nodes) % 2, -1), 2)
    graph = hg.Graph({"n": hg.Nodes.of(range(nodes))}, {})
    data = hg.Dataset(graph, hg.Classes("n", ("a", "b"), marks))
    assert preparation.checked_trial(data, "mvhgnn", "default", 0, {}).settings.members == members
