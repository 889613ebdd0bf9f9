"""Several devices and hosts, simulated on a CPU, and lowering for accelerators."""

import os
import re
import signal
import socket
import subprocess
import sys

import jax
import pyarrow.csv
import pytest
from numpy.testing import assert_allclose

import hypergraphs_jax as hg
from hypergraphs_jax.models import MODELS, resolve_settings
from hypergraphs_jax.run.preparation import Preparation, Problem, Trial, member_knobs
from hypergraphs_jax.training.layouts import Layout, SideBySide
from hypergraphs_jax.training.update import advance, initialise
from tests.graphs import papers, probabilities, shop

QUICK = {"epochs": 24, "hops": 1, "width": 8, "members": 1, "batch_size": 71}
PROGRAM = """
import sys
from hypergraphs_jax.cli import commands, main, sweep
from tests.graphs import papers
commands.load = sweep.load = lambda path: papers(121)
for line in sys.argv[1:]:
    assert main.main(line.split("|")) == 0
"""


def start(devices, *commands):
    """The commands in one new process that has so many CPU devices."""
    options = [f"--set={key}={value}" for key, value in QUICK.items()]
    lines = ["|".join(map(str, [name, "papers", *rest, *options])) for name, *rest in commands]
    changed = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    return subprocess.Popen([sys.executable, "-c", PROGRAM, *lines], env=os.environ | changed)


def finish(*processes):
    try:
        assert [process.wait(150) for process in processes] == [0] * len(processes)
    finally:
        for process in processes:
            process.kill()


@pytest.fixture(scope="module")
def alone():
    return {model: hg.fit(papers(121), model=model, **QUICK) for model in MODELS}


def assert_matches(path, solo):
    run = hg.load_run(path)
    assert_allclose(run.history, solo.history, rtol=1e-4)
    assert_allclose(probabilities(run.predict()), probabilities(solo.predict()), atol=1e-4)


@pytest.mark.slow
def test_four_devices_match_one(alone, tmp_path):
    trainings = [("train", "--shard", "--model", m, "--out", tmp_path / m) for m in MODELS]
    finish(start(4, *trainings, ("sweep", "--seeds", 6, "--out", tmp_path / "sweep")))
    for model in MODELS:
        assert_matches(tmp_path / model, alone[model])
    assert_matches(tmp_path / "sweep" / "best", alone["mvhgnn"])
    losses = pyarrow.csv.read_csv(tmp_path / "sweep" / "results.csv")["validation_loss"]
    expected = hg.sweep(papers(121), seeds=6, **QUICK).table["validation_loss"]
    assert_allclose(losses, expected, rtol=1e-4)


@pytest.mark.slow
def test_two_processes_over_loopback_match_one_device(alone, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = "train", "--coordinator", address, "--processes", 2, "--out"
    finish(*(start(1, (*command, tmp_path / str(i), "--process", i)) for i in range(2)))
    assert_matches(tmp_path / "0", alone["mvhgnn"])
    assert [item.name for item in tmp_path.iterdir()] == ["0"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_sigterm_ends_a_host():
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    program = (
        "import argparse, os, signal, time; from hypergraphs_jax.cli.options import join_hosts;"
        f"join_hosts(argparse.Namespace(coordinator='{address}', processes=1, process=0));"
        "os.kill(os.getpid(), signal.SIGTERM); time.sleep(2)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGTERM


def test_hosts_need_all_three_options(hgjax, tmp_path):
    status, _, notes = hgjax("train", "x", "--out", tmp_path, "--processes", 2)
    assert status == 2
    assert "--coordinator HOST:PORT" in notes


def test_bfloat16_learns_as_much(alone):
    run = hg.fit(papers(121), precision="bfloat16", **QUICK)
    assert_allclose(run.history, alone["mvhgnn"].history, rtol=0.03)


def lowered(data, model, layout, **changes):
    """The training step for TPU and CUDA, as text with the source line of each operation."""
    settings = resolve_settings(model, "default", QUICK | changes, data.task.kind)
    prepared = Preparation(Problem(data, settings), model, settings)
    ensemble, steps = prepared.ensemble, prepared.steps(0, layout)
    trials = [Trial(settings, seed) for seed in range(layout.size)]
    varied = sorted(settings.OF_MODULE) if layout.size > 1 else ()
    knobs = layout.join(member_knobs(ensemble, 0, trials, varied))
    state = jax.eval_shape(layout.program(initialise, ensemble.network), (knobs,), (steps.stacked,))
    program = jax.jit(layout.program(advance, ensemble.network, ensemble.task.loss, None))
    traced = program.trace((state, knobs), next(steps.blocks(range(1))))
    return [traced.lower(lowering_platforms=(name,)).as_text() for name in ("tpu", "cuda")]


@pytest.mark.parametrize(
    ("data", "model", "networks", "changes"),
    [
        (papers, "msgat", 1, {}),
        (papers, "msgat", 3, {}),
        (papers, "mvhgnn", 1, {"transformer": True, "layer_norm": True}),
        (papers, "mvhgnn", 3, {}),
        (shop, "msgat", 1, {"geometry": "distance", "folds": 1}),
    ],
)
def test_steps_lower_for_accelerators_in_full_float32(data, model, networks, changes):
    layout = SideBySide(jax.devices()[:1], networks) if networks > 1 else Layout()
    for text in lowered(data(), model, layout, **changes):
        assert not re.search(r"f64|bf16|callback|custom_call @(?!Sharding|cusparse)", text)
        products = re.findall(r"stablehlo.dot_general.*", text)
        assert products
        assert all("precision = [HIGHEST, HIGHEST]" in line for line in products)


@pytest.mark.parametrize("geometry", ["tangent", "distance"])
def test_bfloat16_leaves_the_geometry_in_float32(geometry):
    """Eq. 8 and 9 have three products, as has the table. Each has two more in its gradient."""
    for text in lowered(papers(), "msgat", Layout(), precision="bfloat16", geometry=geometry):
        products = re.findall(r"stablehlo.dot_general.*", text)
        rounded = [line for line in products if "precision = [HIGHEST, HIGHEST]" not in line]
        assert all("lhs_precision_type = bf16" in line for line in rounded)
        # The projection of dense features is the seventh, and has no gradient in its input.
        assert len(rounded) == 6 * 3 + 2
        assert not re.search(r"(tanh|exponential|log|sqrt) .*bf16", text)
