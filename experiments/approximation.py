"""``python -m experiments.approximation``: MV-HGNN's approximate views beside exact ones.

The graph is a share of the scale benchmark's. Recall is of each view's top k for a sample of the
targets. Scores are test micro-F1 after `EPOCHS` epochs.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import hypergraphs_jax as hg
from experiments.synthetic import MAG, write_graph
from hypergraphs_jax.graph import nearest, views
from hypergraphs_jax.graph.matrices import reciprocal, unit_rows
from hypergraphs_jax.models.mvhgnn import MVHGNNInputs, MVHGNNSettings
from hypergraphs_jax.models.mvhgnn.inputs import Channel

SAMPLE, EPOCHS = 64, 10
_POWERS = 60  # of PageRank's series, after which 6e-5 of its weight is left
CHANGES = {
    "the default": {},
    "exact similarity": {"candidates": 10**9},
    "a tenth of the tolerance": {"tolerance": 1e-4},
}


def _inputs(graph: hg.Graph, **changes: float) -> MVHGNNInputs:
    return MVHGNNInputs(hg.Visible(graph), "paper", MVHGNNSettings(hops=0, **changes))


def exact_views(inputs: MVHGNNInputs) -> dict[str, np.ndarray]:
    """The k true neighbours in each view, for the first rows."""
    settings, (edges, spans) = MVHGNNSettings(), inputs.graph.merged()
    features, k = unit_rows(inputs.features("paper")), settings.neighbours
    scale = sp.diags_array(reciprocal(np.sqrt(edges.sum(axis=1))))
    spread, scores = scale @ edges @ scale, 0
    mass = np.eye(edges.shape[0], SAMPLE, -spans["paper"].start, np.float32)
    for weight in views.ppr_weights(settings.restart)[:_POWERS]:
        scores, mass = scores + np.float32(weight) * mass[spans["paper"]], spread @ mass
    return {
        "similarity": nearest.exact(features[:SAMPLE], features, k)[0],
        "diffusion": np.argpartition(-scores.T, k, axis=1)[:, :k],
    }


def main() -> None:
    """Print a row of a Markdown table for each of the `CHANGES`."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=0.1)
    parser.add_argument("--recall-only", action="store_true", help="of the default; no training")
    options, truth = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as folder:
        data = hg.load(write_graph(MAG.scaled(options.share), Path(folder)))
    print("| | similarity's recall | diffusion's recall | micro-F1 |\n|---|---|---|---|")
    for title, changes in list(CHANGES.items())[: 1 if options.recall_only else None]:
        inputs = _inputs(data.graph.canonical(), **changes)
        truth = truth or exact_views(inputs)
        found = {view: inputs.links[Channel(view, "paper")][:SAMPLE].toarray() for view in truth}
        figures = [np.take_along_axis(found[v] > 0, true, 1).mean() for v, true in truth.items()]
        if not options.recall_only:
            figures.append(hg.fit(data, epochs=EPOCHS, **changes).metrics["test"]["micro_f1"])
        print("|", " | ".join([title, *(f"{100 * each:.1f}" for each in figures)]), "|", flush=True)


if __name__ == "__main__":
    main()
