import csv
import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet
import pytest

from hypergraphs_jax.cli.printing import scores_text
from hypergraphs_jax.data.load import EXAMPLE
from hypergraphs_jax.data.tables.writing import write_table


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def in_new_process(*arguments):
    command = [sys.executable, "-m", "hypergraphs_jax", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_demo_saves_a_run_that_a_new_process_uses(hgjax, tmp_path):
    status, out, _ = hgjax("demo", "--out", tmp_path / "run")
    metrics = json.loads((tmp_path / "run" / "metrics.json").read_text())
    assert status == 0
    assert f"{metrics['test']['macro_f1']:.4f}" in out
    assert (
        metrics["test"]["macro_f1"] > metrics["baselines"]["label_propagation"]["test"]["macro_f1"]
    )

    in_new_process("predict", tmp_path / "run", "--out", tmp_path / "p.csv")
    predicted = {row["id"]: row["prediction"] for row in rows(tmp_path / "p.csv")}
    truth = {row["package"]: row["section"] for row in rows(EXAMPLE / "packages.csv")}
    tested = [row["id"] for row in rows(tmp_path / "run" / "split.csv") if row["split"] == "test"]
    assert list(predicted) == list(truth)
    right = sum(predicted[name] == truth[name] for name in tested)
    assert right / len(tested) == pytest.approx(metrics["test"]["micro_f1"])

    out = in_new_process("embed", tmp_path / "run", "--out", tmp_path / "e.parquet", "--json")
    assert json.loads(out)["rows"] == len(truth)
    assert pyarrow.parquet.read_schema(tmp_path / "e.parquet").names[:2] == ["id", "e0"]

    for arguments, cause in [
        (["demo", "--out", tmp_path / "run"], "holds a run"),
        (["predict", tmp_path / "run", "--out", tmp_path / "run" / "split.csv"], "part of a run"),
    ]:
        status, _, notes = hgjax(*arguments)
        assert (status, cause in notes) == (2, True)


@pytest.mark.slow
def test_msgat_on_real_dblp(hgjax, real_data, tmp_path):
    data = real_data("gtn/gtn-dblp.zip")
    status, out, _ = hgjax("train", data, "--model", "msgat", "--out", tmp_path, "--json")
    assert status == 0
    assert json.loads(out)["test"]["macro_f1"] > 0.93


@pytest.mark.slow
def test_the_default_model_on_real_imdb(hgjax, real_data, tmp_path):
    status, out, _ = hgjax("train", real_data("hgb/IMDB.zip"), "--out", tmp_path, "--json")
    assert status == 0
    assert json.loads(out)["test"]["macro_f1"] > 0.66


def test_a_baseline_that_the_model_does_not_beat_is_named():
    def scores(macro, micro):
        return {part: {"macro_f1": macro, "micro_f1": micro} for part in ("validation", "test")}

    baselines = {"majority": scores(0.2, 0.5), "label_propagation": scores(0.5, 0.7)}
    text = scores_text(scores(0.6, 0.7) | {"baselines": baselines}, "micro_f1")
    assert text.count("does not beat") == 1
    assert "does not beat the label propagation baseline in micro_f1 on the test rows" in text


def test_inspect_counts_instances(hgjax):
    status, out, _ = hgjax("inspect", EXAMPLE, "--json", "--set", "metapaths=package-source")
    summary, packages = json.loads(out), len(rows(EXAMPLE / "packages.csv"))
    assert status == 0
    assert [path["instances"] for path in summary["metapaths"]] == [packages, packages]
    assert sum(summary["task"]["split"].values()) == packages
    assert "libc6" in hgjax("inspect", EXAMPLE)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.zip"], "gone.zip does not exist"),
        (["cut.zip"], "cut off or damaged"),
        (["."], "holds no graph.toml"),
        ([EXAMPLE, "--set", "hopz=2"], "Unknown setting 'hopz'. Did you mean 'hops'?"),
        ([EXAMPLE, "--set", "hops"], "KEY=VALUE"),
        ([EXAMPLE, "--set", "hops=2.5"], "Give a whole number"),
        ([EXAMPLE, "--set", "dropout=1"], "must be below 1"),
        ([EXAMPLE, "--set", "learning_rate=nan"], "Give a number"),
        ([EXAMPLE, "--set", "metapaths=package-source-library"], "do not join"),
        ([EXAMPLE, "--model", "gat"], "Unknown model"),
        ([EXAMPLE, "--preset", "fast"], "Unknown preset"),
        ([EXAMPLE, "--seed", "-1"], "The seed cannot be -1"),
    ],
)
def test_mistakes_exit_2_and_leave_nothing(hgjax, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cut.zip").write_bytes(b"PK\3\4 and no more")
    status, out, notes = hgjax("train", *arguments, "--out", "run")
    assert (status, out) == (2, "")
    assert message in notes
    assert [item.name for item in tmp_path.iterdir()] == ["cut.zip"]


def test_predict_needs_a_run_and_a_known_suffix(hgjax, tmp_path):
    assert "is not a run" in hgjax("predict", tmp_path, "--out", tmp_path / "p.csv")[2]
    assert ".csv or .parquet" in hgjax("predict", tmp_path, "--out", tmp_path / "p.xlsx")[2]


def test_formulas_are_inert_in_csv_and_untouched_in_parquet(tmp_path, caplog):
    risky, plain = ["=1+1", "+A1", "-2+3", "@SUM(A1)"], ["-5", "@name", "007", 'a,"b"']
    table = pa.table({"id": risky + plain})
    write_table(table, tmp_path / "t.csv")
    write_table(table, tmp_path / "t.parquet")
    assert [row["id"] for row in rows(tmp_path / "t.csv")] == [f"'{text}" for text in risky] + plain
    assert pyarrow.parquet.read_table(tmp_path / "t.parquet") == table
    assert "4 cells look like spreadsheet formulas" in caplog.text


def test_help_loads_no_heavy_library():
    script = "import sys, hypergraphs_jax.cli.main; print({'jax', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
