"""The saved format. docs/runs.md describes it."""

import json
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from hypergraphs_jax import __version__
from hypergraphs_jax.data.dataset import SPLIT_NAMES, Classes, Dataset, Links, Values
from hypergraphs_jax.data.tables.writing import write_table
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.graph.typed import Graph, Nodes, Relation
from hypergraphs_jax.models import model_named
from hypergraphs_jax.run.migrations import FORMAT_VERSION, Saved, migrate
from hypergraphs_jax.run.packing import fingerprint, read_packed, write_packed
from hypergraphs_jax.run.weights import read_weights, write_weights
from hypergraphs_jax.settings import Settings
from hypergraphs_jax.training.loop import Check

_STATE = ("splits", "states", "task_states", "decision")


def _parts(record: Any) -> dict[str, Any]:
    return {spec.name: getattr(record, spec.name) for spec in fields(record)}


def _flatten(data: Dataset) -> dict[str, Any]:
    return {
        "nodes": {name: _parts(nodes) for name, nodes in data.graph.nodes.items()},
        "relations": {name: _parts(relation) for name, relation in data.graph.relations.items()},
        "kind": data.task and data.task.kind,
        "task": _parts(data.task),
        "encoders": data.encoders,
        "description": data.description,
        "signatures": data.signatures,
    }


def _rebuild(saved: dict[str, Any]) -> Dataset:
    graph = Graph(
        {name: Nodes(**parts) for name, parts in saved["nodes"].items()},
        {name: Relation(**parts) for name, parts in saved["relations"].items()},
    )
    parts: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in saved["task"].items()}
    task = {each.kind: each for each in (Classes, Values, Links)}[saved["kind"]](**parts)
    return Dataset(graph, task, **{k: saved[k] for k in ("encoders", "description", "signatures")})


def _split_table(data: Dataset) -> pa.Table:
    assert data.task is not None and data.task.split is not None
    nodes, split = data.graph.nodes, data.task.split
    if isinstance(data.task, Links):
        ends, links = data.graph.relations[data.task.relation], sp.coo_array(split)
        keys = {"source": (ends.source, links.row), "target": (ends.target, links.col)}
        parts = links.data
    else:
        keys, parts = {"id": (data.task.node_type, np.flatnonzero(split))}, split[split > 0]
    ids = {key: pa.array(nodes[t].ids, pa.string()).take(rows) for key, (t, rows) in keys.items()}
    return pa.table({**ids, "split": pa.array(SPLIT_NAMES).take(parts)})


def job_definition(
    data: Dataset, model: str, preset: str, settings: Settings, seed: int
) -> dict[str, Any]:
    """All that must be the same for a training to resume. Where the files lie may change."""
    content = fingerprint(_flatten(data) | {"description": None, "signatures": None})
    named = {"hypergraphs_jax": __version__, "model": model, "preset": preset, "seed": seed}
    return {"data": content, **named, **asdict(settings)}


def _weights_hash(params: list[Any]) -> str:
    return fingerprint(jax.device_get(jax.tree.leaves(params)))


def write_run(run: dict[str, Any], folder: Path) -> None:
    """Write a run's fields into a folder that `Destination.staged` will put in place.

    The run is read back, so that one which cannot be opened never replaces an earlier one.
    """
    description = {
        "format_version": FORMAT_VERSION,
        "hypergraphs_jax": __version__,
        **{name: run[name] for name in ("model", "preset", "seed")},
        "settings": asdict(run["settings"]),
        "weights_hash": _weights_hash(run["params"]),
        "history": [[check._asdict() for check in curve] for curve in run["history"]],
    }
    folder.mkdir(exist_ok=True)
    (folder / "run.json").write_text(json.dumps(description, indent=1) + "\n")
    (folder / "metrics.json").write_text(json.dumps(run["metrics"], indent=1) + "\n")
    write_table(_split_table(run["data"]), folder / "split.csv")
    write_packed(_flatten(run["data"]), folder / "data")
    write_packed({name: run[name] for name in _STATE}, folder / "state")
    write_weights(run["params"], folder / "weights")
    try:
        read_run(folder)
    except InputError as error:
        raise OSError(f"it does not read back ({_cause(error.__cause__ or error)})") from error


def _cause(error: BaseException) -> str:
    text = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
    return text.partition("\n")[0][:200]


def _settings(saved: Saved) -> Settings:
    """Exactly the saved values. No default of today stands in for one."""
    kind = type(model_named(saved["model"]).presets["default"])
    if differing := {spec.name for spec in fields(kind)} ^ set(saved["settings"]):
        raise ValueError(f"its settings differ from its format's in {', '.join(sorted(differing))}")
    return kind(**saved["settings"])


def _fields(path: Path, saved: Saved) -> dict[str, Any]:
    saved |= {name: read_packed(path / name) for name in ("data", "state")}
    saved["metrics"] = json.loads((path / "metrics.json").read_bytes())
    saved["params"] = read_weights(path / "weights")
    migrate(saved)
    if saved["weights_hash"] not in (None, _weights_hash(saved["params"])):
        raise ValueError("its weights are not those that were saved")
    return {
        **{name: saved[name] for name in ("model", "preset", "seed", "metrics", "params")},
        **{name: saved["state"][name] for name in _STATE},
        "settings": _settings(saved),
        "history": [[Check(**check) for check in curve] for curve in saved["history"]],
        "data": _rebuild(saved["data"]),
    }


def read_run(path: Path) -> dict[str, Any]:
    """The fields of a run that this release or an earlier one saved."""
    if not (path / "run.json").is_file():
        if Path(f"{path.resolve()}.partial").is_dir():
            raise InputError(
                f"{path} is unfinished. Wait for its command, or repeat it with --resume."
            )
        raise InputError(f"{path} is not a run. Give the folder that `hgjax train --out` wrote.")
    try:
        saved = json.loads((path / "run.json").read_bytes())
        if saved["format_version"] <= FORMAT_VERSION:
            return _fields(path, saved)
    except MemoryError:
        raise
    except Exception as error:  # damage shows as almost any type
        raise InputError(
            f"The run {path} is damaged ({_cause(error)}). Restore it from a copy, or train again."
        ) from error
    raise InputError(
        f"{path} has format version {saved['format_version']}, and this release reads up to "
        f"{FORMAT_VERSION}. Upgrade hypergraphs-jax."
    )
