import csv
import json
from dataclasses import fields, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hypergraphs_jax as hg
from hypergraphs_jax.models import MODELS
from hypergraphs_jax.run import preparation
from hypergraphs_jax.run.sweeping import capacity, execution
from hypergraphs_jax.run.sweeping.plan import plan_trials
from tests.graphs import papers, probabilities, shop

QUICK = {"epochs": 64, "patience": 1, "hops": 1, "width": 8, "members": 1}
RATES = {
    "mvhgnn": {"consistency": [0.0, 0.1], "label_dropout": [0.0, 0.4]},
    "msgat": {"curvature": [1.0, 0.3], "path_dropout": [0.0, 0.4]},
}


def assert_same_run(run, solo):
    assert [len(curve) for curve in run.history] == [len(curve) for curve in solo.history]
    assert_allclose(np.vstack(run.history), np.vstack(solo.history), rtol=2e-3, atol=1e-4)
    assert (run.settings, run.seed) == (solo.settings, solo.seed)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.slow
def test_a_vmapped_trial_matches_its_solo_run_and_a_diverged_one_fails_alone(model):
    grid = {"learning_rate": [0.01, 0.0002, 1e30], **RATES[model]}
    data = papers()  # with labels that mean nothing, trials soon stop, and at different times
    shuffled = data.task.labels[np.random.default_rng(0).permutation(120)]
    data = replace(data, task=replace(data.task, labels=shuffled))
    found = hg.sweep(data, model=model, seeds=[5], grid=grid, chunk=12, **QUICK)
    rows = found.table.to_pylist()
    assert [row["diverged"] for row in rows] == [False] * 8 + [True] * 4
    assert len({len(found.run(trial).history[0]) for trial in range(8)}) > 1
    for row in rows[3], rows[7]:
        solo = hg.fit(data, model=model, seed=5, **{k: row[k] for k in grid}, **QUICK)
        assert_same_run(run := found.run(row["trial"]), solo)
        assert row["test_macro_f1"] == solo.metrics["test"]["macro_f1"]
        assert_allclose(probabilities(run.predict()), probabilities(solo.predict()), atol=2e-3)
    with pytest.raises(hg.InputError, match="diverged"):
        found.run(11)


def test_members_with_their_own_splits_and_a_last_chunk_that_is_not_full():
    data = replace(papers(), task=replace(papers().task, split=None))
    options = QUICK | {"members": 2}
    found = hg.sweep(data, seeds=3, chunk=2, **options)
    assert_same_run(found.run(2), hg.fit(data, seed=2, **options))
    assert found.run(1).history != found.run(2).history


def test_a_link_trial_matches_its_solo_run():
    options = {"epochs": 4, "folds": 1, "hops": 1, "width": 8, "rank": 8}
    run = hg.sweep(shop(), seeds=2, chunk=2, **options).run(1)
    assert_same_run(run, solo := hg.fit(shop(), seed=1, **options))
    assert run.metrics["test"] == pytest.approx(solo.metrics["test"], abs=0.01)


def test_the_lowest_mean_error_is_best_and_split_seeds_are_only_repeats():
    data = replace(papers(), task=hg.Values("paper", np.arange(120) % 3 * 10.0))
    grid = {"learning_rate": [1e-9, 0.02], "split_seed": [0, 1]}
    found = hg.sweep(data, seeds=1, grid=grid, **QUICK | {"mix_baselines": False})
    best, worst = found.summary.to_pylist()
    errors = found.table["validation_rmse"].to_numpy()
    assert (best["learning_rate"], best["trials"], found.best_trial) == (0.02, 2, 2)
    assert best["validation_rmse"] == pytest.approx(errors[2:].mean())
    assert best["validation_rmse_std"] == pytest.approx(errors[2:].std(ddof=1))
    assert best["validation_rmse"] < worst["validation_rmse"]
    assert (found.run(3).data.task.split == hg.with_split(data, 1).task.split).all()


def test_the_command_writes_tables_and_a_normal_run(hgjax, monkeypatch, tmp_path):
    made = []
    for name in "Problem", "Preparation":
        real = getattr(preparation, name)
        monkeypatch.setattr(execution, name, lambda *a, n=name, r=real: made.append(n) or r(*a))
    monkeypatch.setattr("hypergraphs_jax.cli.sweep.load", lambda path: papers())
    options = [f"--set={key}={QUICK[key]}" for key in ("epochs", "patience", "members")]
    grid = "--grid", "hops=1,0", "--grid", "width=8,4", "--seeds", 2
    command = "sweep", "papers", "--out", tmp_path / "s", *options, *grid
    status, out, _ = hgjax(*command, "--json")
    assert (status, made) == (0, ["Problem", "Preparation", "Preparation"])

    result, best = json.loads(out), hg.load_run(tmp_path / "s" / "best")
    with (tmp_path / "s" / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(r["hops"], r["width"], r["seed"]) for r in rows[:3]] == [
        *(("1", "8", "0"), ("1", "8", "1"), ("1", "4", "0"))
    ]
    means = np.reshape([float(row["validation_macro_f1"]) for row in rows], (4, 2)).mean(axis=1)
    assert [each["validation_macro_f1"] for each in result["summary"]] == sorted(means)[::-1]
    assert means[result["best_trial"] // 2] == means.max()
    chosen = {key: result["summary"][0][key] for key in ("hops", "width")}
    solo = hg.fit(papers(), **QUICK | chosen)
    assert best.metrics["test"] == solo.metrics["test"]
    assert_allclose(probabilities(best.predict()), probabilities(solo.predict()), atol=1e-4)

    assert "holds a sweep" in hgjax(*command)[2]
    status, out, _ = hgjax(*command, "--resume")
    assert (status, len(made), out.count("±")) == (0, 3, 12)
    assert "seed was [0, 1]" in hgjax(*command, "--resume", "--seeds", 3)[2]
    assert [item.name for item in tmp_path.iterdir()] == ["s"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--grid", "widht=1,2"], "Did you mean 'width'"),
        (["--grid", "width"], "gives no value"),
        (["--grid", "width=8,"], "width cannot be ''"),
        (["--grid", "width=8", "--grid", "width=4"], "width=8,4"),
        (["--grid", "width=8,4", "--set", "width=2"], "both set and in the grid"),
        (["--grid", "seed=1,2"], "--seeds"),
        (["--grid", "width=8,1000000"], "Lower width"),
        (["--seeds", "0"], "cannot number 0"),
        (["--chunk", "0"], "chunk cannot be 0"),
        (
            ["--grid", "learning_rate=1e30", *map("--set={}={}".format, QUICK, QUICK.values())],
            "diverged",
        ),
    ],
)
def test_mistakes_are_named(hgjax, monkeypatch, tmp_path, options, message):
    monkeypatch.setattr("hypergraphs_jax.cli.sweep.load", lambda path: papers())
    status, _, notes = hgjax("sweep", "papers", "--out", tmp_path / "s", *options)
    assert status == 2
    assert message in notes
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("model", MODELS)
def test_trials_share_only_what_their_settings_leave_alone(monkeypatch, model):
    """Building tasks, inputs and batches reads no setting in which the sharers may differ."""
    settings, read = MODELS[model].presets["default"].updated(QUICK), set()

    class Watched(type(settings)):
        def __getattribute__(self, name):
            read.add(name)
            return super().__getattribute__(name)

    watched = Watched(**vars(settings))
    read.clear()
    problem = preparation.Problem(papers(), watched)
    problem.start_baselines().result()
    of_tasks = read & {spec.name for spec in fields(settings)}
    monkeypatch.setattr(preparation.Ensemble, "_network", lambda *_: None)
    preparation.Preparation(problem, model, watched).steps(0, execution.Layout())
    assert "hops" in read - of_tasks
    assert not read & (settings.OF_OPTIMIZER | settings.OF_MODULE | settings.OF_PROGRAM)
    for name in of_tasks:
        value = getattr(settings, name)
        values = [value, "micro_f1" if name == "metric" else value + 1]
        assert len(plan_trials(papers(), model, "default", 1, {name: values}, {}).by_problem()) == 2


def test_chunks_fit_an_accelerators_memory_and_are_of_one_size(monkeypatch):
    class Card:
        platform = "gpu"

        def memory_stats(self):
            return {"bytes_limit": 1100, "bytes_in_use": 100}

    monkeypatch.setattr(capacity, "SideBySide", lambda devices, each: each)
    assert capacity.arrange([Card()], [(64, 10)], None) == ([22], 1)
    assert capacity.arrange([Card(), Card()], [(64, 10), (6, 1)], None) == ([11, 3], 2)
    assert capacity.arrange([Card(), Card()], [(64, 10_000)], None) == ([1], 1)
