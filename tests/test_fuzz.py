"""Damaged data gives a result or an `InputError`. HGJAX_FUZZ_CASES asks for more cases."""

import faulthandler
import json
import logging
import os
import shutil
import traceback
import warnings
from pathlib import Path

import numpy as np
import pytest

import hypergraphs_jax as hg
from hypergraphs_jax.analysis.summary import summarise
from hypergraphs_jax.cli.printing import summary_text
from hypergraphs_jax.models import resolve_settings
from tests.capped import run_capped
from tests.mutations import described, gtn, hgb, write_case

CASES = int(os.environ.get("HGJAX_FUZZ_CASES", 400))
BUILDERS = hgb, gtn, described, described


def inspect(path, model):
    data = hg.load(path)
    matrices = [nodes.features for nodes in data.graph.nodes.values() if nodes.features is not None]
    assert all(np.isfinite(m if isinstance(m, np.ndarray) else m.data).all() for m in matrices)
    for weights in (relation.adjacency.data for relation in data.graph.relations.values()):
        assert (np.isfinite(weights) & (weights > 0)).all()
    settings = resolve_settings(model, "default", {}, data.task.kind if data.task else "")
    summary = summarise(data, model, settings)  # which calls with_split
    json.dumps(summary, allow_nan=False)
    return summary_text(summary)


def ran_out_of_memory(error):
    return error is not None and (
        isinstance(error, MemoryError) or ran_out_of_memory(error.__cause__)
    )


def fuzz(root, start, stop):
    """Print each case's outcome. The files of a fault or a hang stay in the root."""
    logging.disable()
    for seed in range(int(start), int(stop)):
        rng, folder = np.random.default_rng(seed), Path(root) / str(seed)
        folder.mkdir()
        with warnings.catch_warnings(action="ignore"):
            path = write_case(rng, BUILDERS[seed % 4], folder, faults=rng.choice([1, 1, 2, 3]))
        faulthandler.dump_traceback_later(30, exit=True)
        try:
            with warnings.catch_warnings(action="error", category=RuntimeWarning):
                inspect(path, rng.choice(["mvhgnn", "msgat"]))
            print("read")
        except Exception as error:
            if not isinstance(error, hg.InputError) or ran_out_of_memory(error):
                frames = traceback.extract_tb(error.__traceback__)
                last = [frame for frame in frames if "hypergraphs_jax" in frame.filename] or frames
                print(f"{last[-1].filename}:{last[-1].lineno} {ascii(error)[:150]} on {path}")
                continue
            print("refused")
        shutil.rmtree(folder)


@pytest.mark.parametrize("build", [hgb, gtn, described])
def test_the_cases_start_from_valid_data(tmp_path, build):
    for seed in range(12):
        (folder := tmp_path / str(seed)).mkdir()
        path = write_case(np.random.default_rng(seed), build, folder, faults=0)
        assert "validation" in inspect(path, "mvhgnn")


def test_damaged_data_is_read_or_refused(tmp_path):
    outcomes = run_capped(fuzz, tmp_path, 0, CASES, seconds=120 + CASES / 5).splitlines()
    assert [outcome for outcome in outcomes if outcome not in ("read", "refused")] == []
    assert min(outcomes.count("read"), outcomes.count("refused")) > CASES / 10
