import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import hypergraphs_jax as hg
from hypergraphs_jax.data.dataset import TEST, TRAIN, VALIDATION
from hypergraphs_jax.models import MODELS
from tests.graphs import papers, probabilities, relation, same, shuffled

QUICK = {"epochs": 60, "hops": 2, "width": 16, "learning_rate": 0.02, "mix_baselines": False}


@pytest.fixture(scope="module", params=list(MODELS))
def model(request):
    return request.param


@pytest.fixture(scope="module")
def run(model):
    return hg.fit(papers(), model=model, **QUICK)


def test_it_learns_the_planted_classes(run):
    assert run.metrics["test"]["macro_f1"] > 0.8
    table = run.predict()
    assert table["id"].to_pylist() == [f"p{i}" for i in range(120)]
    assert_allclose(probabilities(table).sum(axis=1), 1, atol=1e-6)
    right = np.array(table["prediction"].to_pylist()) == [f"c{i % 3}" for i in range(120)]
    assert right[4::5].mean() == pytest.approx(run.metrics["test"]["micro_f1"])


def test_the_seed_alone_decides_the_result(run, model):
    assert same(hg.fit(papers(), model=model, **QUICK).predict(), run.predict())
    other = hg.fit(papers(), model=model, seed=1, **QUICK)
    assert not same(other.embed(), run.embed())
    assert (other.data.task.split == run.data.task.split).all()


def test_the_order_of_rows_changes_no_prediction(run, model):
    data, orders = shuffled(papers())
    assert same(hg.fit(data, model=model, **QUICK).predict(), run.predict().take(orders["paper"]))


def test_test_labels_change_no_prediction(run, model):
    data = papers()
    labels = ["a new class" if i % 5 == 4 else f"c{i % 3}" for i in range(120)]
    task = hg.Classes.of("paper", 120, range(120), labels, split=data.task.split)
    changed = hg.fit(replace(data, task=task), model=model, **QUICK)
    assert same(changed.predict(), run.predict())
    assert changed.metrics["test"]["micro_f1"] == 0


def test_the_batch_size_changes_no_prediction(run):
    small = replace(run, settings=replace(run.settings, batch_size=50), _ready=[])
    assert_allclose(probabilities(small.predict()), probabilities(run.predict()), atol=1e-5)


def test_early_stopping_keeps_the_best_weights(model):
    data = papers()
    noise = replace(data.task, labels=data.task.labels[np.random.default_rng(0).permutation(120)])
    options = QUICK | {"epochs": 400, "patience": 2, "members": 1}
    run = hg.fit(replace(data, task=noise), model=model, **options)
    best = min(run.history[0], key=lambda check: check.validation_loss)
    assert run.history[0][-1].epoch == best.epoch + 16
    shorter = hg.fit(replace(data, task=noise), model=model, **options | {"epochs": best.epoch})
    assert same(shorter.predict(), run.predict())


def test_a_saved_run_can_move_and_holds_no_pickle(run, tmp_path):
    run.save(tmp_path / "a")
    moved = shutil.move(tmp_path / "a", tmp_path / "b")
    again = hg.load_run(moved)
    assert (again.metrics, again.settings, again.history) == (
        run.metrics,
        run.settings,
        run.history,
    )
    assert (again.predict(), again.embed()) == (run.predict(), run.embed())
    for file in moved.glob("*.npz"):
        with np.load(file, allow_pickle=False) as arrays:
            assert all(array.dtype != object for array in arrays.values())


def test_saving_overwrites_only_a_run_and_only_when_asked(run, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(hg.InputError, match="is not a run"):
        run.save(tmp_path, overwrite=True)
    run.save(tmp_path / "run")
    (tmp_path / "run" / "mine.csv").write_text("mine")
    with pytest.raises(hg.InputError, match="--overwrite"):
        run.save(tmp_path / "run")
    replace(run, seed=7).save(tmp_path / "run", overwrite=True)
    assert hg.load_run(tmp_path / "run").seed == 7
    assert (tmp_path / "run" / "mine.csv").read_text() == "mine"
    assert {item.name for item in tmp_path.iterdir()} == {"notes.txt", "run"}


@pytest.mark.parametrize("part", ["run.json", "data.npz", "state.json", "weights"])
def test_a_damaged_run_is_refused(run, tmp_path, part):
    run.save(tmp_path)
    for file in [tmp_path / part, *(tmp_path / part).rglob("*")]:
        if file.is_file():
            file.write_bytes(file.read_bytes()[:40])
    with pytest.raises(hg.InputError, match="damaged"):
        hg.load_run(tmp_path)


def test_a_run_of_a_newer_format_is_refused(run, tmp_path):
    run.save(tmp_path)
    saved = json.loads((tmp_path / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(saved | {"format_version": 99}))
    with pytest.raises(hg.InputError, match="Upgrade"):
        hg.load_run(tmp_path)


def test_several_labels_no_features_and_minibatches(model):
    run = hg.fit(papers(multilabel=True, features=False), model=model, batch_size=30, **QUICK)
    assert run.metrics["test"]["micro_f1"] > 0.85
    assert run.predict()["prediction"][0].as_py() == "c0|early"


@pytest.mark.slow
def test_the_paper_preset_trains(model):
    run = hg.fit(papers(), model=model, preset="paper", **QUICK)
    assert run.metrics["test"]["macro_f1"] > 0.7


def test_curvatures_learn_although_the_bias_starts_at_zero():
    learned = hg.fit(papers(), model="msgat", **QUICK).params[0]["towers_0"]["log_curvature"]
    assert len(np.unique(learned)) == len(learned) > 1


def test_twenty_nodes_with_a_class_of_one_and_no_edges(model):
    nodes = {"n": hg.Nodes.of(range(20), np.c_[np.arange(20) % 2, np.arange(20) % 2 == 0] * 1.0)}
    task = hg.Classes.of("n", 20, range(20), ["lone"] + ["odd", "even"] * 9 + ["odd"])
    run = hg.fit(hg.Dataset(hg.Graph(nodes, {}), task), model=model, **QUICK)
    assert run.metrics["test"]["micro_f1"] == 1
    assert "p_lone" in run.predict().column_names


@pytest.mark.slow
def test_a_hub_with_a_million_edges_trains(model):
    size = 1_000_000
    nodes = {"item": hg.Nodes.of(range(60)), "tag": hg.Nodes.of(["a", "b", "c"])}
    nodes["fan"] = hg.Nodes.of(np.arange(size))
    relations = {
        "tagged": relation(nodes, "item", "tag", np.arange(60), np.arange(60) % 3),
        "likes": relation(nodes, "fan", "item", np.arange(size), np.zeros(size)),
    }
    task = hg.Classes.of("item", 60, range(60), np.arange(60) % 3)
    run = hg.fit(hg.Dataset(hg.Graph(nodes, relations), task), model=model, **QUICK | {"hops": 3})
    assert run.metrics["test"]["micro_f1"] > 0.85


def test_a_single_class_is_refused():
    data = papers()
    task = replace(data.task, labels=sp.csr_array(np.tile([1.0, 0, 0], (120, 1))))
    with pytest.raises(hg.InputError, match="single class 'c0'"):
        hg.fit(replace(data, task=task))


def test_data_with_no_test_rows_scores_null(model):
    data = papers()
    task = replace(data.task, split=data.task.split % TEST)
    metrics = hg.fit(replace(data, task=task), model=model, **QUICK).metrics
    assert metrics["test"]["macro_f1"] is None


def test_shuffled_labels_score_at_chance(model):
    data = papers(900)
    noise = replace(data.task, labels=data.task.labels[np.random.default_rng(0).permutation(900)])
    metrics = hg.fit(replace(data, task=noise), model=model, **QUICK).metrics
    assert metrics["test"]["micro_f1"] == pytest.approx(1 / 3, abs=0.1)


def test_class_shares_are_adapted_only_if_asked_and_then_for_any_training_shares():
    data = papers()
    split = np.r_[TEST, data.task.split[1:]]
    unequal = replace(data, task=replace(data.task, split=split))
    plain, adapted = (hg.fit(unequal, adapt_shares=asked, **QUICK) for asked in (False, True))
    assert not plain.settings.adapt_shares and same(
        hg.fit(unequal, **QUICK).predict(), plain.predict()
    )
    assert np.ptp(adapted.decision["rule"]["offsets"] - plain.decision["rule"]["offsets"]) > 0


def test_baselines_use_the_same_split(run):
    baselines = run.metrics["baselines"]
    assert baselines["majority"]["test"] == pytest.approx(
        {"macro_f1": 1 / 6, "micro_f1": 1 / 3, "log_loss": np.log(3), "roc_auc": 0.5}
    )
    assert baselines["label_propagation"]["test"]["micro_f1"] > 0.6


def test_a_held_out_row_is_predicted_by_the_members_that_never_trained_on_it():
    data = papers()
    run = hg.fit(replace(data, task=replace(data.task, split=None)), members=3, **QUICK)
    held_by_first = run.splits[0] == VALIDATION
    assert (np.array(run.splits)[1:, held_by_first] == TRAIN).all()
    swapped = replace(run, params=[run.params[0], run.params[2], run.params[1]], _ready=[])
    changed = (probabilities(swapped.predict()) != probabilities(run.predict())).any(axis=1)
    assert not changed[held_by_first].any()
    assert changed[run.splits[0] == TEST].any()


@pytest.mark.parametrize("multilabel", [False, True])
def test_a_model_that_learns_nothing_does_not_fall_below_label_propagation(multilabel, tmp_path):
    options = QUICK | {"learning_rate": 1e-9, "members": 1, "mix_baselines": True}
    run = hg.fit(papers(multilabel=multilabel), **options)
    baseline = run.metrics["baselines"]["label_propagation"]["validation"]
    assert run.decision["mix"]
    assert run.metrics["validation"]["macro_f1"] >= baseline["macro_f1"]
    run.save(tmp_path)
    assert hg.load_run(tmp_path).predict() == run.predict()


def test_baselines_carry_the_prediction_where_the_members_learn_nothing(tmp_path):
    data = papers(300)
    options = QUICK | {"learning_rate": 1e-9, "members": 2, "mix_baselines": True}
    run = hg.fit(replace(data, task=replace(data.task, split=None)), **options)
    assert sum(weight for _, weight, _ in run.decision["mix"]) > 0.8
    assert run.metrics["test"]["micro_f1"] > 0.9
    assert run.metrics["network"]["test"]["micro_f1"] < 0.6
    run.save(tmp_path)
    assert hg.load_run(tmp_path).predict() == run.predict()
