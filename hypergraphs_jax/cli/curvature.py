"""``hgjax curvature``."""

import sys
import textwrap
from argparse import Namespace
from typing import Any

from hypergraphs_jax.analysis.curvature import analyse, retrain
from hypergraphs_jax.cli.caching import keep_compiled_code
from hypergraphs_jax.cli.printing import table_text
from hypergraphs_jax.run.trained import load_run

_CHANGES = {
    "flat": "every c = 0",
    "quarter": "every c / 4",
    "fourfold": "every c * 4",
    "tied": "one c for all metapaths",
    "no_bias": "b = 0",
    "flat_without_bias": "control: every c = 0, once b = 0",
}


def _name(record: dict[str, Any]) -> dict[str, str]:
    return {"metapath": (f"{record['end']}: " if record["end"] else "") + record["metapath"]}


def _bounds(found: dict[str, float], title: str = "change") -> dict[str, float]:
    return {title: found["change"], "low": found["low"], "high": found["high"]}


def _curvature(record: dict[str, Any]) -> dict[str, Any]:
    slope = {"dL/dlog c": record["slope"], "s.e.": record["slope_error"]}
    own = {"c": record["c"], "ratio": record["ratio"]}
    return _name(record) | own | slope | _bounds(record["flat"], "if flat")


def _use(record: dict[str, Any]) -> dict[str, Any]:
    keys = ("attention", "coverage", "radius", "bend", "instance_bend")
    return _name(record) | {key.replace("_", " "): record[key] for key in keys if key in record}


def _structure(record: dict[str, Any]) -> dict[str, Any]:
    titles = {"mean": "delta", "standard_error": "s.e.", "diameter": "diameter", "nodes": "nodes"}
    delta = {title: (record["delta"] or {}).get(key) for key, title in titles.items()}
    return _name(record) | {k: record["instances"][k] for k in ("median", "p99", "most")} | delta


def _text(found: dict[str, Any]) -> str:
    tables = {
        f"Instances per node, and Gromov's delta: {found['delta_estimator']}.": map(
            _structure, found["metapaths"]
        ),
        "How much each metapath is used, and how much its space bends its vectors.": map(
            _use, found["metapaths"]
        ),
        f"Each curvature's effect on the loss of {found['loss']:.4g} over {found['rows']:,} "
        "validation rows. Low and high bound a paired 95% interval.": map(
            _curvature, found["curvatures"]
        ),
        "All curvatures at once.": (
            {"": _CHANGES[name], **_bounds(each)} for name, each in found["changes"].items()
        ),
    }
    closing = [found["verdict"], " ".join(found["caveats"])]
    if again := found.get("retrained"):
        tables[f"Trained anew: validation means over {len(again['seeds'])} paired seeds."] = (
            {"variant": name, "loss": each["loss"], **each["scores"]}
            for name, each in again["variants"].items()
        )
        tables["Their differences in loss. The intervals cover both seeds and rows."] = (
            {"": name, **_bounds(each)} for name, each in again["differences"].items()
        )
        closing.append(again["verdict"])
    else:
        closing.append("To learn whether curvature helps on this graph, add --retrain.")
    parts = [
        f"{textwrap.fill(title, 100)}\n{table}"
        for title, rows in tables.items()
        if (table := table_text(list(rows)))
    ]
    return "\n\n".join([*parts, *(textwrap.fill(text, 100) for text in closing if text)])


def curvature(options: Namespace) -> tuple[dict[str, Any], str]:
    """The analysis, as an object and as text."""
    keep_compiled_code()
    run, again = load_run(options.run), {}
    if options.retrain:
        again["retrained"] = retrain(run, seeds=options.seeds, progress=sys.stderr.isatty())
    found = analyse(run) | again
    return found, _text(found)
