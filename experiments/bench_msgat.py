"""MSGAT beside `torch_msgat`, on the same instances and widths: one step, and the whole run.

Each measurement has a process to itself. Run as a module, this file is that process.
"""

import json
import pickle
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

import hypergraphs_jax as hg
from experiments.measure import by_figure, data_path, run_cold, train_cold
from experiments.stepping import default_preparation, median_ms, step_ms
from hypergraphs_jax.data.dataset import TEST, VALIDATION
from hypergraphs_jax.graph.matrices import one_hot

CASES = ("gtn-dblp", "gtn-acm", "gtn-imdb")


def unpadded(batch: Any) -> dict[str, Any]:
    """An `InstanceBatch` as flat arrays with no padding."""
    nodes = np.stack(batch.nodes, axis=-1)
    lane, block, _ = np.nonzero(nodes[..., 0])
    nodes = nodes[nodes[..., 0] > 0]
    offsets = np.r_[0, np.cumsum(batch.sparse.lengths)]
    shape = len(batch.sparse.lengths), len(batch.sparse_transposed.lengths)
    sparse = sp.csr_array((batch.sparse.values, batch.sparse.columns, offsets), shape=shape)
    lengths, metapath = np.count_nonzero(nodes, axis=1), batch.metapath[lane].astype(np.int64)
    for start, (at, values) in zip(np.cumsum([0, *batch.spaces]), batch.dense, strict=False):
        columns = one_hot(start + np.arange(values.shape[1]), shape[1])
        sparse += one_hot(at, shape[0]).T @ sp.csr_array(values) @ columns
    return {
        "features": sparse,
        "nodes": nodes[nodes > 0].astype(np.int64),
        "offsets": np.cumsum(lengths) - lengths,
        "metapath": metapath,
        "group": batch.row[lane, block] * len(batch.lengths) + metapath,
        "present": batch.present,
    }


def ours_step(path: str, export: str) -> dict[str, float]:
    """Time the loop's own program, and write its instances for the baseline."""
    from hypergraphs_jax.training.steps import plan_draws
    from hypergraphs_jax.training.update import Knobs

    prepared, settings = default_preparation(path, "msgat", table_inputs=False)  # as the peer
    task, (inputs,) = prepared.ensemble.task, prepared.ensemble.members[0].inputs

    def exported(rows: np.ndarray, draw: int = 0) -> tuple:
        return unpadded(inputs.batch(rows, draw)), task.targets(rows).argmax(axis=1)

    epochs = plan_draws(task, settings, 0)
    shared = {
        "draws": [[exported(r.rows[0], draw) for r in each] for draw, each in enumerate(epochs, 1)],
        "validation": exported(task.rows[VALIDATION]),
        "test": exported(task.rows[TEST]),
        "classes": len(task.classes),
        "settings": vars(settings) | Knobs.of(settings, 0, task.train_size)._asdict(),
    }
    Path(export).write_bytes(pickle.dumps(shared))
    return {"ms": step_ms(prepared, settings), "instances": len(shared["draws"][0][0][0]["group"])}


def torch_parts(export: str, sparse: bool) -> dict[str, Any]:
    """What `ours_step` wrote, as tensors."""
    import torch

    from experiments.torch_common import tensor
    from experiments.torch_msgat import to_torch

    torch.manual_seed(0)
    shared = pickle.loads(Path(export).read_bytes())

    def tensors(arrays: dict, labels: np.ndarray) -> tuple:
        return to_torch(arrays, sparse), tensor(labels)

    draws = [[tensors(*step) for step in epoch] for epoch in shared["draws"]]
    return shared | {"draws": draws} | {p: tensors(*shared[p]) for p in ("validation", "test")}


def _trainer(parts: dict[str, Any], changes: dict[str, Any]) -> Any:
    from experiments.torch_msgat import Trainer

    return Trainer(parts["draws"][0][0][0], parts["classes"], parts["settings"] | changes)


def torch_step(export: str) -> dict[str, float]:
    """Time the baseline with sparse and with dense features."""
    times = {}
    for layout in "sparse", "dense":
        parts = torch_parts(export, layout == "sparse")
        trainer, steps = _trainer(parts, {}), [step for epoch in parts["draws"] for step in epoch]
        # Reading the last loss waits for the device.
        times[layout] = median_ms(
            lambda t=trainer, s=steps: [t.step(*each) for each in s][-1].item(), len(steps)
        )
    return times


def torch_fit(parts: dict[str, Any], changes: dict[str, Any]) -> tuple[Any, dict[str, float]]:
    """The trained baseline and its test scores."""
    from hypergraphs_jax.graph.matrices import one_hot
    from hypergraphs_jax.tasks.metrics import f1_scores

    trainer, (validation, known) = _trainer(parts, changes), parts["validation"]
    trainer.fit(parts["draws"], [validation], known)
    test, truth = parts["test"]
    both = truth, trainer.logits([test]).argmax(1)
    return trainer, f1_scores(*(one_hot(each.cpu().numpy(), parts["classes"]) for each in both))


def torch_run(path: str, export: str, layout: str) -> dict[str, float]:
    """The baseline's whole run: read the file, train, score and save. Sampling comes free."""
    import torch

    hg.load(path)
    trainer, scores = torch_fit(torch_parts(export, layout == "sparse"), {})
    torch.save(trainer.model.state_dict(), f"{export}.pt")
    return scores


def _case(path: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        export = Path(folder) / "instances"
        ours = run_cold(__name__, "ours_step", path, export).result
        peer = run_cold(__name__, "torch_step", export).result
        layout = min(peer, key=peer.get)
        whole = train_cold(path, "--model", "msgat")
        peer_whole = run_cold(__name__, "torch_run", path, export, layout)
    return {
        "speedup": peer[layout] / ours["ms"],
        "step_ms": ours["ms"],
        "torch_step_ms": peer[layout],
        "instances_per_step": ours["instances"],
        "whole_run_speedup": peer_whole.seconds / whole.seconds,
        "whole_run_s": whole.seconds,
        "torch_whole_run_s": peer_whole.seconds,
        "peak_gb": whole.peak_gb,
        "torch_peak_gb": peer_whole.peak_gb,
        "macro_f1": whole.result["test"]["macro_f1"],
        "torch_macro_f1": peer_whole.result["macro_f1"],
    }


def run() -> dict[str, dict[str, float]]:
    """Every figure for every GTN graph."""
    paths = {name: data_path(name) for name in CASES}
    return by_figure({name: _case(path) for name, path in paths.items()})


if __name__ == "__main__":
    workers = {worker.__name__: worker for worker in (ours_step, torch_step, torch_run)}
    print(json.dumps(workers[sys.argv[1]](*sys.argv[2:])))
