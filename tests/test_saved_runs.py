"""Runs saved in each format version open whole, and predict what they did when they were saved.

``python -m tests.test_saved_runs`` writes the runs of the current version. Once that version is
released, its hashes go into `RELEASED`, and its runs are never made again.
"""

import hashlib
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
from hypergraphs_jax.models import MODELS
from hypergraphs_jax.run.migrations import FORMAT_VERSION
from tests.graphs import papers, shop

SAVED = Path(__file__).parent / "saved_runs"
NAMES = ("classes", "numbers", "links", "tables")
RELEASED = {
    "1-classes": "ffa7826b5a81eaef",
    "1-links": "6558d5d06ef8be9a",
    "1-numbers": "aa1fab7b5a00a590",
    "1-tables": "20e5b0772c6f5d95",
}


def results(run, data=None):
    return run.recommend(top=2) if isinstance(run.data.task, hg.Links) else run.predict(data)


def unpacked(folder, version, name):
    shutil.unpack_archive(SAVED / f"{version}-{name}.zip", folder)
    return folder


def assert_same(found, file):
    expected = pq.read_table(file)
    assert found.column_names[: expected.num_columns] == expected.column_names
    for own, column in zip(found.columns, expected.columns, strict=False):
        if pa.types.is_floating(column.type):
            assert_allclose(own, column, atol=1e-3)
        else:
            assert own.to_pylist() == column.to_pylist()


@pytest.mark.parametrize("name", RELEASED)
def test_released_runs_are_never_made_again(name):
    assert hashlib.sha256((SAVED / f"{name}.zip").read_bytes()).hexdigest()[:16] == RELEASED[name]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_it_opens_and_predicts_as_it_did(tmp_path, version, name):
    folder = unpacked(tmp_path / "old [1]", version, name)
    run, described = hg.load_run(folder), json.loads((folder / "run.json").read_text())
    assert described["format_version"] == version
    assert described["settings"].items() <= json.loads(json.dumps(asdict(run.settings))).items()
    assert run.metrics == json.loads((folder / "metrics.json").read_text())
    assert_same(results(run), folder / "expected.parquet")
    if (folder / "newer").exists():
        assert_same(results(run, folder / "newer"), folder / "expected-newer.parquet")
    run.save(tmp_path / "again")
    assert_same(results(hg.load_run(tmp_path / "again")), folder / "expected.parquet")


def test_no_preset_of_today_bears_on_a_saved_run(tmp_path, monkeypatch):
    before, presets = hg.load_run(unpacked(tmp_path, 1, "tables")), MODELS["mvhgnn"].presets
    monkeypatch.setitem(presets, "default", presets["paper"])
    assert hg.load_run(tmp_path).settings == before.settings
    assert before.settings.adapt_shares
    described = json.loads((tmp_path / "run.json").read_text())
    del described["settings"]["rank"]
    (tmp_path / "run.json").write_text(json.dumps(described))
    with pytest.raises(hg.InputError, match=r"damaged .*settings differ from its format's in rank"):
        hg.load_run(tmp_path)


def test_weights_that_format_1_wrote_under_a_path_with_brackets(tmp_path):
    """There Orbax left out its last step, which makes this index."""
    state = unpacked(tmp_path, 1, "classes") / "weights" / "state"
    (state / "manifest.ocdbt").unlink()
    shutil.rmtree(state / "d")
    assert_same(results(hg.load_run(tmp_path)), tmp_path / "expected.parquet")


def test_an_old_run_knows_its_tables_by_name_and_columns(tmp_path, hgjax):
    films = unpacked(tmp_path, 1, "tables") / "newer" / "films.csv"
    assert "trained on" in hgjax("predict", tmp_path, "--out", films, "--overwrite")[2]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_damaged_run_gives_one_message_or_the_right_weights(tmp_path, capfd, version):
    whole, refusals = hg.load_run(unpacked(tmp_path, version, "classes")), 0
    files = [f for f in tmp_path.rglob("*") if f.is_file() and f.stat().st_size]
    for file in files:
        content = file.read_bytes()
        file.write_bytes(content[: len(content) // 2])
        try:
            assert str(hg.load_run(tmp_path).params) == str(whole.params)
        except hg.InputError as error:
            refusals += 1
            assert "is damaged" in str(error) and "\n" not in str(error)
        file.write_bytes(content)
    assert refusals >= 9
    assert capfd.readouterr() == ("", "")


def test_the_weights_of_another_run_are_refused(tmp_path):
    ours, other = (unpacked(tmp_path / name, FORMAT_VERSION, name) for name in NAMES[:2])
    shutil.rmtree(ours / "weights")
    (other / "weights").rename(ours / "weights")
    with pytest.raises(hg.InputError, match="not those that were saved"):
        hg.load_run(ours)


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(hg.InputError, match="Upgrade hypergraphs-jax"):
        hg.load_run(tmp_path)


def write_current(scratch):
    tiny = {"epochs": 24, "hops": 1, "width": 4, "learning_rate": 0.03}
    numbers = replace(papers(40), task=hg.Values("paper", papers(40).task.labels @ [1.0, 2.0, 4.0]))
    newer = unpacked(scratch / "1", 1, "tables") / "newer"
    films = {"file": newer / "films.csv", "missing": {"minutes": ["?"]}, "where": {"land": "f"}}
    tables = hg.from_tables(
        {"film": films | {"numeric": ["minutes"], "text": ["title"]}},
        {"as": films | {"source": {"type": "film"}, "target": ("title", "title")}},
        {"kind": "classify", "node": "film", "label": "genre"},
    )
    runs = (
        hg.fit(papers(40), members=2, rank=4, **tiny),
        hg.fit(numbers, model="msgat", **tiny),
        hg.fit(shop(users=30, items=30, each=5), rank=4, folds=1, **tiny),
        hg.fit(tables, members=1, rank=4, **tiny),
    )
    for name, run in zip(NAMES, runs, strict=True):
        assert f"{FORMAT_VERSION}-{name}" not in RELEASED
        run.save(folder := scratch / name)
        pq.write_table(results(run), folder / "expected.parquet")
        if name == "tables":
            shutil.copytree(newer, folder / "newer")
            pq.write_table(results(run, newer), folder / "expected-newer.parquet")
        shutil.make_archive(SAVED / f"{FORMAT_VERSION}-{name}", "zip", folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_current(Path(scratch))
