import json
from dataclasses import replace
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.stats import ttest_1samp

import hypergraphs_jax as hg
from hypergraphs_jax import poincare
from hypergraphs_jax.analysis import curvature
from hypergraphs_jax.analysis.curvature import findings, intervals, retraining
from hypergraphs_jax.analysis.curvature.bending import bending
from hypergraphs_jax.data.dataset import TEST, VALIDATION
from hypergraphs_jax.graph.matrices import entries_where, one_hot, without
from hypergraphs_jax.models import model_named, resolve_settings
from hypergraphs_jax.run.ensemble import Ensemble, member_tasks
from hypergraphs_jax.tasks.contract import Stage
from hypergraphs_jax.tasks.splits import member_splits
from tests.graphs import papers, shop
from tests.test_docs import blocks

SMALL = {"width": 4, "heads": 1, "metapaths": ("paper-author",), "predict_cap": 8, "batch_size": 16}


@pytest.fixture(scope="module", autouse=True)
def quick_compilation():
    """These graphs are so small that optimising their programs would take most of the time."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


def untrained(stated, *, model="msgat", preset="default", seed=0, **changes):
    """What `fit` gives, with random weights: they cost no training, and none is near zero."""
    settings, data = (
        resolve_settings(model, preset, changes, stated.task.kind),
        hg.with_split(stated),
    )
    splits = [data.task.split]
    if settings.members > 1:
        keys = data.graph.nodes["paper"].keys
        splits = list(member_splits(stated.task, splits[0], keys, settings.members, 0))
    tasks, rng = member_tasks(data, splits, settings), np.random.default_rng(seed)
    ensemble = Ensemble(model_named(model), settings, tasks)
    rows, _, _, extras = tasks[0].requests(rng)[0]
    batches = [each.batch(at) for each, at in zip(ensemble.members[0].inputs, rows, strict=True)]
    shapes = jax.eval_shape(ensemble.network.init, jax.random.key(0), (*batches, *extras))["params"]

    def draw(leaf):
        return rng.normal(0, 0.4, leaf.shape).astype("f")

    return hg.Run(
        model=model,
        preset=preset,
        seed=seed,
        settings=settings,
        data=data,
        splits=splits,
        metrics={"validation": {"score": seed}},
        states=dict(ensemble.states),
        task_states=[task.state for task in tasks],
        params=[jax.tree.map(draw, shapes) for _ in tasks],
        decision={},
        history=[],
    )


def numbers():
    data = papers()
    return replace(
        data, task=hg.Values("paper", np.arange(120) % 3 + np.arange(120) / 99, data.task.split)
    )


@cache
def example(name):
    if name == "classes":
        data = papers()
        return untrained(replace(data, task=replace(data.task, split=None)), members=2, **SMALL)
    if name == "links":
        options = {"width": 4, "heads": 1, "hops": 1, "batch_size": 32}
        return untrained(
            shop(users=60, items=30, each=6),
            geometry="distance",
            variant="concat",
            link_loss="balanced",
            **options,
        )
    return untrained(numbers(), variant=name, **SMALL)


@pytest.mark.parametrize("name", ["classes", "links", "single"])
def test_the_loss_is_the_one_that_stops_training(name):
    run = example(name)
    ensemble, probe = run.ensemble(Stage.VALIDATION), curvature.probes(run)[-1]
    expected = ensemble.tasks[-1].validation_loss(ensemble.members[-1])
    assert_allclose(curvature.loss(probe, probe.log_c), expected, rtol=1e-5)
    assert len(probe.curvatures) == {"classes": 2, "links": 5, "single": 1}[name]


@pytest.mark.parametrize(
    ("name", "function", "derivative"),
    [
        ("classes", curvature.row_losses, curvature.row_gradients),
        ("classes", curvature.gradient, curvature.hessian),
        ("links", curvature.row_losses, curvature.row_gradients),
    ],
)
def test_derivatives_match_finite_differences(name, function, derivative):
    probe = curvature.probes(example(name))[0]
    with jax.enable_x64():
        probe = jax.tree.map(lambda x: np.asarray(x, float) if x.dtype.kind == "f" else x, probe)
        at, steps = probe.log_c, 1e-5 * np.eye(len(probe.log_c))
        slopes = np.array([function(probe, at + h) - function(probe, at - h) for h in steps]) / 2e-5
        assert np.abs(slopes).max(axis=1).min() > 1e-6
        assert_allclose(derivative(probe, at), slopes.T, rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("name", ["classes", "links"])
def test_rescaling_the_weights_absorbs_the_level_of_curvature(name):
    probe, s = curvature.probes(example(name))[0], np.float32(3)
    changes = {
        "log_curvature": lambda x: x + 2 * np.log(s),
        "log_sharpness": lambda x: x + 2 * np.log(s),
        "projection": lambda x: x / s,
        "instance_bias": lambda x: x / s,
        # An attention vector in the tangent geometry, and a point in the other.
        "instance_attention": lambda x: x * s if name == "classes" else x / s,
        "to_common_space": lambda x: x * s,
    }
    tower = {
        k: jax.tree.map(changes.get(k, jnp.asarray), v) for k, v in probe.params["towers_0"].items()
    }
    other = probe.replace(params={**probe.params, "towers_0": tower})
    losses = curvature.row_losses(probe, probe.log_c)
    assert_allclose(curvature.row_losses(other, other.log_c), losses, rtol=1e-4)
    assert not np.allclose(curvature.row_losses(probe, other.log_c), losses, rtol=1e-3)
    for key, values in bending(probe)[0].items():
        assert_allclose(bending(other)[0][key], values, rtol=1e-3)


@pytest.mark.parametrize("name", ["classes", "links"])
def test_a_profile_is_the_loss_with_one_curvature_scaled(name):
    run = example(name)
    members, found = curvature.probes(run), curvature.profiles(run)
    assert len(json.loads(json.dumps(found))) == len(members[0].curvatures)
    for k, profile in enumerate(found):
        shift = np.float32(np.log(profile["factors"][-1])) * (np.arange(len(found)) == k)

        def change(probe, shift=shift):
            return curvature.row_losses(probe, probe.log_c + shift) - curvature.row_losses(
                probe, probe.log_c
            )

        rows = intervals.pooled(members, change)
        expected = rows.mean(), *ttest_1samp(rows, 0).confidence_interval()
        assert_allclose(
            [profile[key][-1] for key in ("change", "low", "high")], expected, atol=2e-6
        )
        assert profile["change"][profile["factors"].index(1)] == 0 != rows.mean()


def test_the_bend_of_instances_follows_its_definition():
    run = example("classes")
    probe, ensemble = curvature.probes(run)[0], run.ensemble(Stage.VALIDATION)
    batch = ensemble.members[0].inputs[0].batch(ensemble.task.rows[VALIDATION])
    own, tower = probe.params["towers_0"], ensemble.network.towers[0]
    sown = jax.jit(lambda: tower.apply({"params": own}, batch, mutable="intermediates")[1])()
    chosen = (batch.nodes[0] > 0) & (batch.metapath == 1)[:, None, None]
    u, b = np.asarray(sown["intermediates"]["instances"][0])[chosen.ravel()], own["instance_bias"]
    t = jax.jit(poincare.tangent_add)(u, b, c := np.exp(own["log_curvature"][1]))
    found, norm = bending(probe)[0], lambda x: np.linalg.norm(x, axis=1)
    assert_allclose(found["instance_bend"][1], np.mean(norm(t - u - b) / norm(t)), rtol=1e-3)
    assert_allclose(found["radius"][1], np.mean(c**0.5 * norm(u)), rtol=1e-4)
    assert_allclose(found["attention"].sum(), 1, rtol=1e-5)


def test_the_command_and_the_example_in_the_docs(hgjax, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = example("classes")
    run.save("runs/msgat")
    found = json.loads(hgjax("curvature", "runs/msgat", "--json")[1])
    assert found["rows"] == np.any(np.array(run.splits) == VALIDATION, axis=0).sum() > 18
    assert found["metapaths"][1]["coverage"] == 119 / 120
    assert found["metapaths"][1]["instances"]["most"] == 2
    assert np.prod([each["ratio"] for each in found["curvatures"]]) == pytest.approx(1)
    changes = {name: abs(each["change"]) for name, each in found["changes"].items()}
    assert changes.pop("flat_without_bias") < 1e-6 < min(changes.values())
    status, text, _ = hgjax("curvature", "runs/msgat")
    assert status == 0 and found["verdict"] in " ".join(text.split())
    exec(blocks("curvature.md", "python")[0], names := {})
    assert_allclose(names["losses"][1], curvature.loss(names["probe"], names["log_c"]), rtol=1e-5)
    assert run.data.task.split[int(names["most_sensitive"][1:])] == VALIDATION


def with_other_test_labels(data):
    task = data.task
    if isinstance(task, hg.Links):
        test, edges = (
            entries_where(task.split, task.split.data == TEST),
            data.graph.relations["buys"].adjacency,
        )
        other = without(sp.csr_array(np.roll(test.toarray(), 1, axis=1)), edges)
        graph = data.graph.with_edges({"buys": without(edges, test) + other})
        split = (without(task.split, test) + other * TEST).astype(np.int8)
        return replace(data, graph=graph, task=replace(task, split=split))
    test = task.split == TEST
    if isinstance(task, hg.Values):
        return replace(data, task=replace(task, values=task.values + 5 * test))
    return replace(data, task=replace(task, labels=one_hot((task.labels.indices + test) % 3, 3)))


@pytest.mark.parametrize("name", ["classes", "links", "euclid"])
def test_test_labels_change_nothing(name):
    run = example(name)
    other = replace(run, data=(data := with_other_test_labels(run.data)), _ready=[])
    other = replace(other, splits=[data.task.split]) if name == "links" else other
    found = curvature.analyse(run)
    assert json.dumps(curvature.analyse(other), allow_nan=False) == json.dumps(found)
    assert ("Euclidean" in found["verdict"]) == (name == "euclid") == (not curvature.profiles(run))

    def contents(data):
        parts = [*vars(data.task).values(), *(r.adjacency for r in data.graph.relations.values())]
        return [part.toarray() if sp.issparse(part) else part for part in parts]

    np.testing.assert_equal(*(contents(retraining.without_test(d)) for d in (run.data, data)))
    with pytest.raises(AssertionError):
        np.testing.assert_equal(contents(run.data), contents(data))


def test_retraining_pairs_the_seeds_and_sees_no_test_label(hgjax, tmp_path, monkeypatch):
    calls = []

    def fit(data, **options):
        calls.append((options["variant"], options["seed"]))
        assert not data.task.labelled[example("single").data.task.split == TEST].any()
        return untrained(data, **options)

    monkeypatch.setattr(retraining, "fit", fit)
    example("euclid").save(run := tmp_path / "run")
    status, text, _ = hgjax("curvature", run, "--retrain", "--seeds", 2)
    assert status == 0 and "full - euclid" in text and "Euclidean twin" in " ".join(text.split())
    assert calls == [(variant, seed) for variant in ("full", "single", "euclid") for seed in (0, 1)]
    status, _, notes = hgjax("curvature", run, "--retrain", "--seeds", 1)
    assert status == 2 and "two or more" in notes


def test_a_gain_is_claimed_only_if_it_holds_over_seeds_and_rows():
    rng = np.random.default_rng(0)
    flat = 1 + rng.random((3, 200))

    def verdict(gap):
        return retraining.compare({"full": flat + gap, "single": flat, "euclid": flat})["verdict"]

    assert verdict(rng.normal(-0.1, 0.1, flat.shape)).startswith("Curvature helps")
    assert verdict(rng.normal(0.1, 0.1, flat.shape)).startswith("Curvature hurts")
    assert "does not show" in verdict(np.array([[-0.3], [0.1], [-0.1]]))
    assert "does not show" in verdict(np.resize([-0.52, 0.5], 200))


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [
        (0.1, 0.3, "rely on"),
        (-0.1, 0.5, "No effect"),
        (1e-8, 2e-8, "No effect"),
        (-0.3, -0.1, "better without"),
    ],
)
def test_the_verdict_claims_nothing_within_an_interval_or_rounding(low, high, words):
    flat = {"change": (low + high) / 2, "low": low, "high": high}
    tally = {"comparisons": 7, "clear": 1, "clear_after_correction": 0}
    assert words in findings.verdict({"flat": flat}, tally, 1.0)


def test_what_cannot_be_analysed_gets_a_remedy(hgjax, tmp_path):
    (run := untrained(papers(), model="mvhgnn", members=1, hops=1)).save(tmp_path / "run")
    status, _, notes = hgjax("curvature", tmp_path / "run")
    assert status == 2 and "--model msgat" in notes
    assert curvature.profiles(run) == []
    data = papers()
    split = np.where(np.arange(120) > 3, 1, data.task.split).astype(np.int8)
    with pytest.raises(hg.InputError, match="fewer than two validation rows"):
        curvature.analyse(untrained(replace(data, task=replace(data.task, split=split)), **SMALL))
    with pytest.raises(hg.InputError, match="one number for each of the 2"):
        curvature.loss(curvature.probes(example("classes"))[0], np.zeros(3))
