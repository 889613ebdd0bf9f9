import re
import shlex
from dataclasses import fields
from pathlib import Path

import pytest

from hypergraphs_jax.data.described.spec import read_spec
from hypergraphs_jax.models import MODELS

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("python.md", "python")), {"__name__": __name__})
    assert (tmp_path / "runs" / "a" / "run.json").is_file()


@pytest.mark.parametrize("page", ["scripts.md", "sweeps.md"])
def test_the_scripts_run(page):
    exec("\n".join(blocks(page, "python")), {"__name__": __name__})


def write_films(folder, count):
    folder.mkdir(exist_ok=True)
    genres = ["drama", "comedy", "horror"]
    labels = [f"{genres[n % 3] if n % 10 else ''},{n % 3 + n % 23 / 10}" for n in range(count)]
    films = [f"f{n},Film {n},{1990 + n % 31},{90 + n * 7 % 50},{labels[n]}" for n in range(count)]
    cast = [f"f{n},Actor {n % 3 + 3 * ((n + k * k) % 11)}" for n in range(count) for k in range(4)]
    (folder / "films.csv").write_text("\n".join(["film_id,title,year,minutes,genre,score", *films]))
    (folder / "cast.csv").write_text("\n".join(["film_id,actor", *cast]))


def test_the_guide_runs(tmp_path, monkeypatch, hgjax):
    monkeypatch.chdir(tmp_path)
    write_films(tmp_path, 90)
    write_films(tmp_path / "newer", 100)
    for line in "".join(blocks("guide.md", "sh")).splitlines():
        status, _, notes = hgjax(*shlex.split(line)[1:])
        assert status == 0, notes
    names = {}
    exec("\n".join(blocks("guide.md", "python")), names)
    assert list(names["frame"]["prediction"][90:93]) == ["drama", "comedy", "horror"]
    assert {int(name.split()[1]) % 3 for name in names["actors"]["target"].to_pylist()} == {1}
    assert hgjax("init", "films.csv", "--out", "graph.toml")[0] == 2


@pytest.mark.parametrize("model", MODELS)
def test_each_tasks_own_settings_are_listed(model):
    for changes in MODELS[model].adjustments.values():
        spelled = [
            f"{k}={f'{v:g}' if type(v) is float else str(v).lower()}" for k, v in changes.items()
        ]
        assert f"`{' '.join(spelled)}`" in (DOCS / "settings.md").read_text("utf-8")


def test_the_graph_toml_example_is_valid(tmp_path):
    (tmp_path / "graph.toml").write_text(blocks("graph-toml.md", "toml")[0])
    assert read_spec(tmp_path / "graph.toml").task.label == "genre"


@pytest.mark.parametrize("model", MODELS)
def test_every_setting_is_described(model):
    page = (DOCS / "settings.md").read_text("utf-8")
    assert [
        f.name for f in fields(MODELS[model].presets["default"]) if f"`{f.name}`" not in page
    ] == []
