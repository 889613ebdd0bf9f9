"""Runs saved in each format version open whole, and predict what they did when they were saved.

For a new version, add its runs with ``python -m tests.test_saved_runs``. Never remake old ones.
"""

import json
import shutil
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import hypergraphs_jax as hg
from hypergraphs_jax.run.storage import FORMAT_VERSION
from tests.graphs import papers, shop

SAVED = Path(__file__).parent / "saved_runs"
NAMES = ("classes", "numbers", "links")


def results(run):
    return run.recommend(top=2) if isinstance(run.data.task, hg.Links) else run.predict()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_it_opens_and_predicts_as_it_did(tmp_path, version, name):
    shutil.unpack_archive(SAVED / f"{version}-{name}.zip", tmp_path)
    run, expected = hg.load_run(tmp_path), pq.read_table(tmp_path / "expected.parquet")
    found, described = results(run), json.loads((tmp_path / "run.json").read_text())
    assert described["format_version"] == version
    assert described["settings"].items() <= json.loads(json.dumps(asdict(run.settings))).items()
    assert run.metrics == json.loads((tmp_path / "metrics.json").read_text())
    assert found.column_names == expected.column_names
    for own, column in zip(found.columns, expected.columns, strict=True):
        if pa.types.is_floating(column.type):
            assert_allclose(own, column, atol=1e-3)
        else:
            assert own.to_pylist() == column.to_pylist()


if __name__ == "__main__":
    tiny = {"epochs": 24, "hops": 1, "width": 4, "learning_rate": 0.03}
    numbers = replace(papers(40), task=hg.Values("paper", papers(40).task.labels @ [1.0, 2.0, 4.0]))
    runs = (
        hg.fit(papers(40), members=2, rank=4, **tiny),
        hg.fit(numbers, model="msgat", **tiny),
        hg.fit(shop(users=30, items=30, each=5), rank=4, folds=1, **tiny),
    )
    for name, run in zip(NAMES, runs, strict=True):
        with tempfile.TemporaryDirectory() as scratch:
            run.save(folder := Path(scratch, "run"))
            pq.write_table(results(run), folder / "expected.parquet")
            shutil.make_archive(SAVED / f"{FORMAT_VERSION}-{name}", "zip", folder)
