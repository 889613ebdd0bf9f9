"""Scores over seeds, as Markdown tables. Real data is read from the folder in ``HGJAX_DATA``.

``python -m experiments.accuracy scores --model M DATA...`` gives test scores beside the baselines'.
``python -m experiments.accuracy parts --model M DATA...`` changes one part of a model's
default at a time, and reads held-out scores only. A ``DATA`` that ends in ``-bare`` loses its
features.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import hypergraphs_jax as hg
from experiments.measure import data_path
from hypergraphs_jax.data.dataset import TEST, TRAIN, VALIDATION

_OF_MVHGNN: dict[str, dict[str, Any]] = {
    "the default": {},
    "without weight averaging": {"averaging": 0},
    "without label inputs": {"label_inputs": False},
    "without the table": {"table_inputs": False},
    "without the similarity view": {"similarity": False},
    "without the diffusion view": {"diffusion": "none"},
    "compressed to 32 features": {"rank": 32},
    "2 hops": {"hops": 2},
    "without input and channel dropout": {
        "input_dropout": 0,
        "channel_dropout": 0,
        "label_dropout": 0,
    },
    "with the transformer": {"transformer": True},
    "with layer normalisation": {"layer_norm": True},
    "with the consistency loss": {"consistency": 0.01},
}
_OF_MSGAT: dict[str, dict[str, Any]] = {
    "the default": {},
    "without weight averaging": {"averaging": 0},
    "without label inputs": {"label_inputs": False},
    "without hubs' ids": {"hub_ids": False},
    "with unscaled features": {"scale_features": False},
    "with every sparse feature": {"feature_cap": 0},
    "without feature and path dropout": {"feature_dropout": 0, "path_dropout": 0},
}
BASELINES = "label_propagation", "linear", "trees"
PARTS = {"mvhgnn": _OF_MVHGNN, "msgat": _OF_MSGAT}


def _freebase(labels_per_class: str) -> hg.Dataset:
    """HeCo's featureless graph of films, with one of its splits."""
    graph = hg.load(data_path("freebase").parent).graph
    table = pd.read_csv(data_path("freebase"), dtype=str)
    parts = table[f"split_{labels_per_class}"].dropna()
    table, size = table.loc[parts.index], len(graph.nodes["movie"])
    rows, split = graph.rows_of("movie", table["id"].tolist()), np.zeros(size, np.int8)
    split[rows] = parts.map({"train": TRAIN, "validation": VALIDATION, "test": TEST})
    task = hg.Classes.of("movie", size, rows, table["label"].tolist())
    return hg.Dataset(graph, replace(task, split=split))


def load(name: str) -> hg.Dataset:
    """A benchmark or ``debian``, with or without features, or ``freebase-20``, 40 or 60."""
    if name.startswith("freebase-"):
        return _freebase(name.removeprefix("freebase-"))
    source = name.removesuffix("-bare")
    data = hg.example() if source == "debian" else hg.load(data_path(source))
    if source == name:
        return data
    nodes = {node_type: hg.Nodes(each.ids) for node_type, each in data.graph.nodes.items()}
    return hg.Dataset(hg.Graph(nodes, data.graph.relations), data.task)


def _mean(scores: list[dict[str, float]]) -> str:
    return " / ".join(
        f"{100 * np.mean([s[key] for s in scores]):.2f}" for key in ("macro_f1", "micro_f1")
    )


def scores(options: argparse.Namespace) -> Iterator[list[str]]:
    """Test scores."""
    yield ["graph", "macro / micro-F1", "macro-F1 by seed", "network alone", *BASELINES]
    yield ["---"] * (4 + len(BASELINES))
    for name in options.data:
        data, chosen = load(name), {"model": options.model, "preset": options.preset}
        chosen |= dict(change.split("=", 1) for change in options.set)
        swept = hg.sweep(data, seeds=options.seeds, **chosen)
        runs = [swept.run(trial).metrics for trial in range(options.seeds)]
        found = runs[0]["baselines"]
        baselines = [_mean([found[key]["test"]]) if key in found else "" for key in BASELINES]
        others = [_mean([run["network"]["test"] for run in runs]), *baselines]
        for part, title in ("test", name), ("test_at_logit_0", f"{name}, at logit 0"):
            if part in runs[0]:
                each = ", ".join(f"{100 * run[part]['macro_f1']:.2f}" for run in runs)
                yield [title, _mean([run[part] for run in runs]), each, *others]
                others = [""] * len(others)


def parts(options: argparse.Namespace) -> Iterator[list[str]]:
    """Held-out macro-F1, and the members' mean validation loss."""
    graphs = [load(name) for name in options.data]
    yield ["", *options.data]
    yield ["---"] * (1 + len(graphs))
    for title, changes in PARTS[options.model].items():
        cells = [title]
        for data in graphs:
            runs = [
                hg.fit(data, model=options.model, seed=seed, mix_baselines=False, **changes)
                for seed in range(options.seeds)
            ]
            held = [run.metrics.get("cross_validation", run.metrics["validation"]) for run in runs]
            losses = [
                min(c.validation_loss for c in curve) for run in runs for curve in run.history
            ]
            cells.append(
                f"{100 * np.mean([s['macro_f1'] for s in held]):.1f} ({np.mean(losses):.3f})"
            )
        yield cells


def main() -> None:
    """Print the chosen table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["scores", "parts"])
    parser.add_argument("data", nargs="+")
    parser.add_argument("--model", default="mvhgnn")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    for cells in (scores if options.table == "scores" else parts)(options):
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
