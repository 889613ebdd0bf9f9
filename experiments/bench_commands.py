"""Every command and its Python call, in seconds, on generated inputs of many shapes.

Commands start with an empty compilation cache. The calls follow in one process that shares it, so
``fit`` also shows what a second run saves.
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import hypergraphs_jax as hg
from experiments.measure import by_figure, run_cold
from experiments.synthetic import MAG, Shape, write_graph

_SMALL = MAG.scaled(0.005)._replace(classes=10, features=32)
_KINDS = [f"kind{i}" for i in range(6)]
SHAPES = {
    "tiny": MAG.scaled(0.0002)._replace(classes=3, features=4),
    "medium": MAG.scaled(0.025)._replace(classes=20),
    "large": MAG.scaled(0.1)._replace(classes=50),
    "wide": _SMALL._replace(features=4000),
    "24 relations": Shape(
        dict.fromkeys(_KINDS, 4000),
        {f"r{i}": (_KINDS[i % 6], _KINDS[i // 4], 12_000) for i in range(24)},
        features=32,
        classes=10,
    ),
    "hub": _SMALL._replace(hub=1_000_000),
    "1,000 classes": MAG.scaled(0.015)._replace(classes=1000, features=32),
    "links": _SMALL,
}
_SWEPT = ("tiny", "medium")  # a sweep of two seeds


def calls(graph: str, model: str) -> dict[str, float]:
    """Each call as a script would make it: one after another, on the run that `fit` returned."""
    from hypergraphs_jax.cli.caching import keep_compiled_code

    keep_compiled_code()
    seconds = {}

    def timed(call: Any, *arguments: Any, **keywords: Any) -> Any:
        start = time.perf_counter()
        result = call(*arguments, **keywords)
        seconds[f"{call.__name__}()"] = time.perf_counter() - start
        return result

    data = timed(hg.load, graph)
    run = timed(hg.fit, data, model=model)
    timed(run.recommend if isinstance(data.task, hg.Links) else run.predict)
    timed(run.embed)
    timed(hg.explain, run, "1")
    if model == "msgat":
        timed(hg.curvature.analyse, run)
    timed(hg.report, run)
    if Path(graph).parent.name in _SWEPT:
        timed(hg.sweep, data, model=model, seeds=2)
    return seconds


def _case(graph: Path, model: str, on_links: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        run, table, cache = f"{folder}/run", f"{folder}/out.parquet", f"{folder}/cache"
        swept = graph, "--model", model, "--seeds", 2, "--out", f"{folder}/sweep"
        commands = {
            **({"init": sorted(graph.parent.glob("*.parquet"))} if model == "mvhgnn" else {}),
            "inspect": (graph, "--model", model),
            "train": (graph, "--model", model, "--out", run),
            "recommend" if on_links else "predict": (run, "--out", table),
            "embed": (run, "--out", table),
            "explain": (run, "--node", 1),
            **({"curvature": (run,)} if model == "msgat" else {}),
            "report": (run, "--out", f"{folder}/page.html"),
            **({"sweep": swept} if graph.parent.name in _SWEPT else {}),
        }
        done = {
            name: run_cold("hypergraphs_jax", name, *rest, "--json", cache=cache)
            for name, rest in commands.items()
        }
        found = {name: each.seconds for name, each in done.items()}
        found |= run_cold(__name__, graph, model, cache=cache).result
    found |= {
        "train_gb": done["train"].peak_gb,
        "estimated_gb": done["inspect"].result["memory_gb"],
    }
    print(graph.parent.name, model, {k: round(v, 2) for k, v in found.items()}, file=sys.stderr)
    return found


def write_case(name: str, folder: Path) -> Path:
    """One of the `SHAPES`."""
    graph = write_graph(SHAPES[name], folder / name, seed=1)
    if name == "links":
        described = graph.read_text().partition("[task]")[0]
        graph.write_text(f'{described}[task]\nkind = "link"\nedge = "about"\n')
    return graph


def run() -> dict[str, dict[str, float]]:
    """Every figure for each input and model."""
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        for name in SHAPES:
            graph = write_case(name, Path(folder))
            for model in "mvhgnn", "msgat":
                found[f"{model} {name}"] = _case(graph, model, name == "links")
    return by_figure(found)


if __name__ == "__main__":
    print(json.dumps(calls(*sys.argv[1:])))
