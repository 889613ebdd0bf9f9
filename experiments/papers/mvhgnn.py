"""The tables and figures of the MV-HGNN paper. docs/papers.md gives the protocol."""

from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

import hypergraphs_jax as hg
from experiments.measure import data_path
from experiments.papers.cells import command_line, results, tuned
from experiments.papers.markdown import gap, show, spread
from hypergraphs_jax.data.dataset import TEST

GRID = {"learning_rate": [0.001, 0.005]}
_PAPER = {"preset": "paper", "check_every": 4, "patience": 4}
# The paper's best l and k, with l read as a metapath's nodes. It gives none for IMDB.
PUBLISHED = {
    "dblp": {"hops": 4, "neighbours": 60},
    "acm": {"hops": 3, "neighbours": 84},
    "imdb": {"hops": 3, "neighbours": 60},
}
SIMPLE_HGN = {"dblp": "94.01 / 94.46", "acm": "93.42 / 93.35", "imdb": "63.53 / 67.36"}  # by HGB
VARIANTS: dict[str, dict[str, Any]] = {
    "no-similarity": {"similarity": False},
    "no-diffusion": {"diffusion": "none"},
    "no-transformer": {"transformer": False},
    "heat": {"diffusion": "heat"},
}
RANGES = {
    "hops": {"dblp": range(1, 7), "acm": range(1, 5)},
    "neighbours": dict.fromkeys(("dblp", "acm"), (12, 60, 84, 120)),
}


def as_in_paper(data: hg.Dataset, graph: str) -> hg.Dataset:
    """Its ACM has no terms."""
    dropped, relations = {"term"} if graph == "acm" else set(), data.graph.relations
    nodes = {name: each for name, each in data.graph.nodes.items() if name not in dropped}
    kept = {name: r for name, r in relations.items() if not dropped & {r.source, r.target}}
    return replace(data, graph=hg.Graph(nodes, kept))


def cell(graph: str, changes: dict[str, Any] | None, seeds: int) -> dict[str, Any]:
    """Test scores by seed, of the paper's model with these changes or else of the default."""
    data, options = hg.load(data_path(f"hgb-{graph}")), {}
    if changes is not None:
        data, options = as_in_paper(data, graph), _PAPER | PUBLISHED[graph] | changes
    grid = {} if changes is None or "learning_rate" in changes else GRID
    (best, runs), scores, found = tuned(data, seeds, grid, **options), [], {}
    for run in runs:
        scores.append(list(run.metrics.get("test_at_logit_0", run.metrics["test"]).values())[:2])
        if graph == "acm" and changes == {} and not found:
            test = run.data.task.split == TEST
            points = np.column_stack(run.embed().drop_columns("id").columns)[test]
            found["places"] = TSNE(random_state=0).fit_transform(points).round(2).tolist()
            found["labels"] = data.task.labels.toarray().argmax(axis=1)[test].tolist()
    return {"best": best, "scores": np.transpose(scores).tolist(), **found}


def _key(graph: str, setting: str, value: int) -> tuple:
    return (graph, "paper") if value == PUBLISHED[graph][setting] else (graph, setting, value)


def draw_figures(found: dict, file: Path) -> None:
    """Figures 6 to 8: micro-F1 against l and against k, and ACM's test papers by t-SNE."""
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    *curves, picture = figure.subplots(1, 3)
    for axes, (setting, ranges) in zip(curves, RANGES.items(), strict=True):
        for graph, values in ranges.items():
            scores = [100 * np.array(found[_key(graph, setting, v)]["scores"][1]) for v in values]
            means, deviations = [s.mean() for s in scores], [s.std(ddof=1) for s in scores]
            axes.errorbar(values, means, deviations, marker=".", capsize=2, label=graph)
            axes.set_xticks(ranges["dblp"])
        axes.set(xlabel=setting, ylabel="test micro-F1")
        axes.legend()
    acm = found["acm", "paper"]
    picture.scatter(*np.transpose(acm["places"]), s=3, c=[f"C{label}" for label in acm["labels"]])
    picture.set(xticks=[], yticks=[], xlabel="ACM's test papers, by class")
    figure.savefig(file, dpi=90)


def _print_tables(found: dict) -> None:
    rows = [
        [g, *(" / ".join(map(spread, found[g, p]["scores"])) for p in ("paper", "default")), theirs]
        for g, theirs in SIMPLE_HGN.items()
    ]
    show("Tables 4 and 5", ["graph", "paper", "default", "Simple-HGN, published"], rows)
    rows = [
        [
            variant,
            *(
                " / ".join(map(gap, found[g, variant]["scores"], found[g, "paper"]["scores"]))
                for g in PUBLISHED
            ),
        ]
        for variant in VARIANTS
    ]
    show("Figure 5, and the heat kernel", ["variant", *PUBLISHED], rows)
    for setting, ranges in RANGES.items():
        rows = [
            [graph, *(spread(found[_key(graph, setting, v)]["scores"][1]) for v in values)]
            for graph, values in ranges.items()
        ]
        show(f"Micro-F1 by {setting}", ["graph", *map(str, ranges["dblp"])], rows)


def main() -> None:
    """Print the tables, and draw the figures into the folder."""
    options = command_line(__doc__, seeds=10)
    cells, fewer = {}, max(round(0.3 * options.seeds), 2)
    for (method, changes), graph in product(
        {"paper": {}, "default": None, **VARIANTS}.items(), PUBLISHED
    ):
        cells[graph, method] = partial(cell, graph, changes, fewer if changes else options.seeds)
    found, cells = results(cells, options), {}
    for setting, ranges in RANGES.items():
        for graph, values in ranges.items():
            for value in set(values) - {PUBLISHED[graph][setting]}:
                changes = found[graph, "paper"]["best"] | {setting: value}
                cells[graph, setting, value] = partial(cell, graph, changes, fewer)
    found |= results(cells, options)
    _print_tables(found)
    draw_figures(found, options.out / "mvhgnn-figures.png")


if __name__ == "__main__":
    main()
