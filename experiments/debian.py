"""Both models on all of Debian: ``apt-cache dumpavail | python -m experiments.debian``."""

import shutil
import sys
import tempfile
from pathlib import Path

import hypergraphs_jax as hg
from experiments.build_example import FOLDER, build
from experiments.measure import train_cold


def main() -> None:
    """Print the graph's size, and a row of a Markdown table for each model and baseline."""
    with tempfile.TemporaryDirectory() as name:
        build(sys.stdin.read(), folder := Path(name), sections=None)
        data = hg.load(shutil.copy(FOLDER / "graph.toml", folder))
        print(
            f"{len(data.graph.nodes['package']):,} packages in {len(data.task.classes)} sections,",
            f"{sum(r.adjacency.nnz for r in data.graph.relations.values()):,} edges,",
            f"{data.graph.degrees('package').max():,} at one package",
        )
        for model in "mvhgnn", "msgat":
            seconds, peak_gb, metrics = train_cold(folder, "--model", model)
            for method, scores in {model: metrics, **metrics["baselines"]}.items():
                cost = f"{seconds:.0f} s | {peak_gb:.1f} GB" if method == model else "|"
                shown = " / ".join(f"{100 * score:.1f}" for score in [*scores["test"].values()][:2])
                print(f"| {method} | {shown} | {cost} |", flush=True)


if __name__ == "__main__":
    main()
