import re
from dataclasses import fields
from pathlib import Path

import pytest

from hypergraphs_jax.data.spec import read_spec
from hypergraphs_jax.models import MODELS

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("python.md", "python")), {"__name__": __name__})
    assert (tmp_path / "runs" / "a" / "run.json").is_file()


def test_the_graph_toml_example_is_valid(tmp_path):
    (tmp_path / "graph.toml").write_text(blocks("graph-toml.md", "toml")[0])
    assert read_spec(tmp_path / "graph.toml").task.label == "genre"


@pytest.mark.parametrize("model", MODELS)
def test_every_setting_is_described(model):
    page = (DOCS / "settings.md").read_text("utf-8")
    assert [
        f.name for f in fields(MODELS[model].presets["default"]) if f"`{f.name}`" not in page
    ] == []
