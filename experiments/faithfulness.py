"""``python -m experiments.faithfulness [RUN...]``: is the top evidence more than any evidence?

For seeded nodes that did not train, it removes what `explain` ranks first, and as much at random.
With no run, it trains both models on HGB's DBLP.
"""

import argparse
from collections.abc import Iterator, Sequence

import numpy as np

import hypergraphs_jax as hg
from experiments.measure import data_path
from hypergraphs_jax.analysis.explain import Piece, Prediction, prediction_of
from hypergraphs_jax.data.dataset import TEST

DRAWS = 8  # random removals per node and control
Trial = tuple[str, str, Sequence[Piece], list[list[Piece]]]  # removed, control, top, random


def _trials(found: Prediction, rng: np.random.Generator) -> Iterator[Trial]:
    """Controls draw from what the node has, and may draw the top evidence itself."""
    paths = [Piece(s, int(n)) for s, shares in enumerate(found.shares) for n in shares.nonzero()[0]]
    shares = np.concatenate([each[each != 0] for each in found.shares])
    present = [
        s for s, each in enumerate(found.shares) if each.any() or not found.sources[s].types[1:]
    ]
    ranked = sorted(present, key=lambda source: -found.source_effects[source])
    for count in 1, 3:
        drawn = [rng.choice(present, count, replace=False) for _ in range(DRAWS)]
        top, *others = ([Piece(int(s)) for s in each] for each in (ranked[:count], *drawn))
        yield f"top {count} of the metapaths", "as many", top, others

    top = list(found.strongest_paths(5))
    for control, chances in ("as many", None), ("as many, drawn by share", shares / shares.sum()):
        drawn = [rng.choice(len(paths), len(top), replace=False, p=chances) for _ in range(DRAWS)]
        yield "top 5 paths", control, top, [[paths[i] for i in each] for each in drawn]
    total = sum(found.shares[source][node] for source, node in top)
    # Sorting by these keys draws by share, without replacement.
    orders = np.argsort(rng.exponential(size=(DRAWS, len(paths))) / shares)
    drawn = [each[: np.searchsorted(shares[each].cumsum(), total) + 1] for each in orders]
    yield "top 5 paths", "as much share or more", top, [[paths[i] for i in each] for each in drawn]


def faithfulness(run: hg.Run, nodes: int) -> dict[tuple[str, str], np.ndarray]:
    """For each trial, every node's drop without the top evidence and at random, ``[nodes, 2]``."""
    task, rng = run.data.task, np.random.default_rng(0)
    ids = run.data.graph.nodes[task.node_type].ids[task.split == TEST]
    drops: dict[tuple[str, str], list] = {}
    for node in rng.permutation(ids)[:nodes]:
        found = prediction_of(run, node)
        for removed, control, top, others in _trials(found, rng):
            effects = found.effects([top, *others])
            drops.setdefault((removed, control), []).append([effects[0], effects[1:].mean()])
    return {trial: np.array(each) for trial, each in drops.items()}


def main() -> None:
    """Print the mean drops in probability, with their standard errors, as a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", metavar="RUN", nargs="*")
    parser.add_argument("--nodes", type=int, default=200)
    options = parser.parse_args()
    trained = (hg.fit(hg.load(data_path("hgb-dblp")), model=m) for m in ("mvhgnn", "msgat"))
    print("| model | removed | control | drop | drop at random | ratio |\n" + "|---" * 6 + "|")
    for run in map(hg.load_run, options.runs) if options.runs else trained:
        for trial, drops in faithfulness(run, options.nodes).items():
            means, errors = drops.mean(axis=0), drops.std(axis=0, ddof=1) / np.sqrt(len(drops))
            cells = [f"{m:.4f} ± {e:.4f}" for m, e in zip(means, errors, strict=True)]
            ratio = f"{means[0] / means[1]:.1f}" if means[1] > 2 * errors[1] else "-"
            print("|", " | ".join([run.model, *trial, *cells, ratio]), "|")


if __name__ == "__main__":
    main()
