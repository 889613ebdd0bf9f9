"""``python -m experiments.approximation [SHARE]``: MV-HGNN's approximate views beside exact ones.

The graph is this share of the scale benchmark's. Recall is of each view's top k for a sample of the
targets. Scores are test micro-F1 after `EPOCHS` epochs.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import hypergraphs_jax as hg
from experiments.synthetic import MAG, write_graph
from hypergraphs_jax.graph import nearest, views
from hypergraphs_jax.graph.matrices import reciprocal, unit_rows
from hypergraphs_jax.models.mvhgnn.inputs import Channel

SAMPLE, EPOCHS = 64, 10
_POWERS = 60  # of PageRank's series, after which 6e-5 of its weight is left
CHANGES = {
    "the default": {},
    "exact similarity": {"candidates": 10**9},
    "a tenth of the tolerance": {"tolerance": 1e-4},
}


def exact_views(run: hg.Run) -> dict[str, np.ndarray]:
    """The k true neighbours in each view, for the first rows in the order of their keys."""
    (inputs,), k = run.ensemble().members[0].inputs, run.settings.neighbours
    features, (edges, spans) = unit_rows(inputs.features("paper")), inputs.graph.merged()
    scale = sp.diags_array(reciprocal(np.sqrt(edges.sum(axis=1))))
    spread, scores = scale @ edges @ scale, 0
    mass = np.eye(edges.shape[0], SAMPLE, -spans["paper"].start, np.float32)
    for weight in views.ppr_weights(run.settings.restart)[:_POWERS]:
        scores, mass = scores + np.float32(weight) * mass[spans["paper"]], spread @ mass
    return {
        "similarity": nearest.exact(features[:SAMPLE], features, k)[0],
        "diffusion": np.argpartition(-scores.T, k, axis=1)[:, :k],
    }


def main(share: str = "0.1") -> None:
    """Print a row of a Markdown table for each of the `CHANGES`."""
    with tempfile.TemporaryDirectory() as folder:
        data, truth = hg.load(write_graph(MAG.scaled(float(share)), Path(folder))), {}
    print("| | similarity's recall | diffusion's recall | micro-F1 |\n|---|---|---|---|")
    for title, changes in CHANGES.items():
        run = hg.fit(data, epochs=EPOCHS, **changes)
        truth, links = truth or exact_views(run), run.ensemble().members[0].inputs[0].links
        recalls = [
            np.take_along_axis(links[Channel(view, "paper")][:SAMPLE].toarray() > 0, true, 1).mean()
            for view, true in truth.items()
        ]
        cells = [f"{100 * each:.1f}" for each in (*recalls, run.metrics["test"]["micro_f1"])]
        print("|", " | ".join([title, *cells]), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
