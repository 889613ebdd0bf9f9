"""Tables II to V and Figure 2 of the MSGAT paper. docs/papers.md gives the protocol."""

from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.model_selection import train_test_split

import hypergraphs_jax as hg
from experiments.measure import data_path
from experiments.papers import msgat_published as published
from experiments.papers import probes
from experiments.papers.cells import command_line, results, tuned
from experiments.papers.markdown import gap, show, spread
from hypergraphs_jax.data.dataset import TEST, TRAIN, UNUSED, VALIDATION
from hypergraphs_jax.graph.hyperbolicity import hyperbolicity
from hypergraphs_jax.graph.instances import count_instances
from hypergraphs_jax.graph.metapaths import choose_metapaths

GRAPHS, SHARES, PRESETS = ("imdb", "dblp", "acm"), (20, 40, 60, 80), ("paper", "default")
GRID = {"learning_rate": [0.003, 0.01]}
ABLATIONS = ("concat", "euclid", "single")
_PAPER, _DECAYS = {"preset": "paper", "patience": 4}, {"weight_decay": [0.1, 3.0]}
METHODS: dict[str, dict[str, Any]] = {
    "paper": _PAPER,
    "default": {},
    **{variant: _PAPER | {"variant": variant} for variant in ABLATIONS},
    "paper-scaled": _PAPER | {"scale_features": True},
    "paper-searched": _PAPER | {"grid": _DECAYS | {"hops": [1, 2], "feature_dropout": [0, 0.8]}},
    "default-searched": {"grid": _DECAYS | {"hops": [2, 4], "path_dropout": [0.1, 0.4]}},
    "mvhgnn": {"model": "mvhgnn"},
}
_PAPER_LINKS = {"hops": 2, "cap": 8, "predict_cap": 16, "batch_size": 256, "patience": 2}
_SVM_SHARE, _VALIDATION_SHARE = 0.7, 0.1


def with_budget(data: hg.Dataset, percent: int) -> hg.Dataset:
    """This share of the labelled nodes trains, a tenth validates, and the rest are for testing."""
    rows, labels = np.flatnonzero(data.task.labelled), data.task.labels.toarray().argmax(axis=1)
    draw, split = partial(train_test_split, random_state=0), np.full(len(labels), UNUSED, np.int8)
    train, rest = draw(rows, train_size=percent / 100, stratify=labels[rows])
    held, test = draw(rest, train_size=round(_VALIDATION_SHARE * len(rows)), stratify=labels[rest])
    split[train], split[held], split[test] = TRAIN, VALIDATION, TEST
    return replace(data, task=replace(data.task, split=split))


def classes_cell(graph: str, method: str, budget: int, seeds: int) -> dict[str, Any]:
    """Each probe's scores by seed. A budget of zero stands for GTN's own split."""
    data = hg.load(data_path(f"gtn-{graph}"))
    data = with_budget(data, budget) if budget else data
    labels, test = data.task.labels.toarray().argmax(axis=1), data.task.split == TEST
    best, runs = tuned(data, seeds, **{"model": "msgat", "grid": GRID} | METHODS[method])
    scores: dict[str, list] = {}
    for run in runs:
        points = np.column_stack(run.embed().drop_columns("id").columns)
        shares = {"svm": _SVM_SHARE} if budget else {f"svm {p}": p / 100 for p in SHARES}
        found = {name: probes.svm(points[test], labels[test], s) for name, s in shares.items()}
        found["network"] = list(run.metrics["test"].values())
        if budget == 60:
            labelled = data.task.labelled
            found["clusters"] = probes.clusters(points[test], labels[test])
            found["leaky"] = probes.svm(points[labelled], labels[labelled], budget / 100)
        for name, values in found.items():
            scores.setdefault(name, []).append(values)
    return {"best": best} | {name: np.transpose(each).tolist() for name, each in scores.items()}


def links_cell(preset: str, seeds: int) -> dict[str, Any]:
    """AUC and F1 against uniform negatives, and AUC on HGB's fixed pairs, by seed."""
    options = _PAPER | _PAPER_LINKS if preset == "paper" else {}
    best, runs = tuned(hg.load(data_path("hgb-lastfm")), seeds, GRID, model="msgat", **options)
    scores = [[*probes.links(run), run.metrics["test"]["roc_auc"]] for run in runs]
    return {"best": best, "links": np.transpose(scores).tolist()}


def draw_figure_2(file: Path) -> None:
    """How many instances of two metapaths start at each of DBLP's authors, and their δ."""
    graph = hg.load(data_path("gtn-dblp")).graph.canonical()
    given = "type0-type1-type0", "type0-type1-type2"  # GTN's files name no types
    paths = choose_metapaths(graph, "type0", hops=2, budget=3, given=given)[1:]
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, path, (name, theirs) in zip(panels, paths, published.DELTAS.items(), strict=True):
        walked = {step.relation: graph.relations[step.relation] for step in path.steps}
        delta = hyperbolicity(hg.Graph(graph.nodes, walked).merged()[0])
        axes.loglog(*np.unique(count_instances(graph, path), return_counts=True), ".")
        title = f"{name}\nδ = {delta.mean:.3f} (published {theirs})"
        axes.set(title=title, xlabel="instances of an author", ylabel="authors")
    figure.savefig(file, dpi=90)


def _as_published(figures: tuple[float, float]) -> str:
    return "{:.2f} ± {:.2f}".format(*figures)


def _print_table_2(found: dict) -> None:
    heads = [f"{reading}, {p}" for reading in ("label budget", "SVM's share") for p in PRESETS]
    for at, score in enumerate(("macro-F1", "micro-F1")):
        rows = [
            [
                *(graph, share, _as_published(published.CLASSES[graph][share][at])),
                *(spread(found[graph, preset, share]["svm"][at]) for preset in PRESETS),
                *(spread(found[graph, preset, 0][f"svm {share}"][at]) for preset in PRESETS),
            ]
            for graph, share in product(GRAPHS, SHARES)
        ]
        show(f"Table II, {score}", ["graph", "Train %", "published", *heads], rows)
    tried = [
        *product([name for name in METHODS if name not in ABLATIONS], ("svm", "network")),
        *product(PRESETS, ["leaky"]),
    ]
    rows = [[*pair, *(spread(found[g, pair[0], 60][pair[1]][0]) for g in GRAPHS)] for pair in tried]
    show("Macro-F1 at 60%", ["method", "scored by", *GRAPHS], rows)


def _print_tables_3_to_5(found: dict) -> None:
    clustered = *PRESETS, "paper-scaled"
    rows = [
        [
            *(graph, score, _as_published(published.CLUSTERS[graph][at])),
            *(spread(found[graph, preset, 60]["clusters"][at]) for preset in clustered),
        ]
        for graph, (at, score) in product(GRAPHS, enumerate(("NMI", "ARI")))
    ]
    show("Table III", ["graph", "score", "published", *clustered], rows)
    scores = {"AUC": published.LINKS[0], "F1": published.LINKS[1], "AUC, HGB's pairs": None}
    rows = [
        [
            *(score, _as_published(theirs) if theirs else ""),
            *(spread(found["lastfm", preset]["links"][at]) for preset in PRESETS),
        ]
        for at, (score, theirs) in enumerate(scores.items())
    ]
    show("Table IV", ["score", "published", *PRESETS], rows)
    rows = []
    for graph, variant in product(GRAPHS, ABLATIONS):
        own, full = (found[graph, each, 60] for each in (variant, "paper"))
        gaps = map(gap, own["svm"] + own["clusters"], full["svm"] + full["clusters"])
        whole = [mean for mean, _ in (*published.CLASSES[graph][60], *published.CLUSTERS[graph])]
        theirs = np.subtract(published.ABLATIONS[graph][variant], whole)
        rows.append([graph, variant, *map("{} ({:+.2f})".format, gaps, theirs)])
    show("Table V", ["graph", "variant", "macro-F1", "micro-F1", "NMI", "ARI"], rows)


def main() -> None:
    """Print the tables, and draw the figure into the folder."""
    options = command_line(__doc__, seeds=3)
    keys = [*product(GRAPHS, METHODS, [60]), *product(GRAPHS, PRESETS, (0, *SHARES))]
    cells = {key: partial(classes_cell, *key, options.seeds) for key in keys}
    cells |= {("lastfm", p): partial(links_cell, p, options.seeds) for p in PRESETS}
    found = results(cells, options)
    _print_table_2(found)
    _print_tables_3_to_5(found)
    draw_figure_2(options.out / "msgat-figure-2.png")


if __name__ == "__main__":
    main()
