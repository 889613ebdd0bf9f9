"""Results as text."""

import unicodedata
from collections.abc import Sequence
from typing import Any

from hypergraphs_jax.scores import merit


def _acts(character: str) -> bool:
    """Whether a terminal would obey the character, or reorder the line for it."""
    reorders = unicodedata.bidirectional(character) in ("LRO", "RLO", "LRE", "RLE", "LRI", "RLI")
    return reorders or unicodedata.category(character) == "Cc"


def inert(value: Any) -> Any:
    """The value with every control character in its text spelled out, for a terminal."""
    if isinstance(value, str):
        return "".join(ascii(c)[1:-1] if _acts(c) else c for c in value)
    if isinstance(value, dict):
        return {key: inert(each) for key, each in value.items()}
    return [inert(each) for each in value] if isinstance(value, list) else value


def cell(value: Any) -> str:
    """A value as a table shows it."""
    if value is None:
        return "-"
    if isinstance(value, float):
        return (
            f"{value:,.4f}"
            if 1e-4 <= abs(value) < 1e3 or not value
            else f"{value:,.0f}"
            if 1e3 <= abs(value) < 1e12
            else f"{value:.2g}"
        )
    return f"{value:,}" if isinstance(value, int) else inert(str(value))


def table_text(records: Sequence[dict[str, Any]]) -> str:
    """Records in aligned columns: text to the left, numbers to the right."""
    columns = []
    for title in dict.fromkeys(title for record in records for title in record):
        cells = [title, *(cell(record.get(title)) for record in records)]
        align = str.ljust if isinstance(records[0].get(title), str) else str.rjust
        columns.append([align(cell, max(map(len, cells))) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _beats(key: str, score: float | None, rival: float | None) -> bool:
    return score is None or rival is None or merit(key, score) > merit(key, rival)


def scores_text(metrics: dict[str, Any], metric: str = "auto") -> str:
    """The model's scores, its network's and each baseline's, and which ones it fails to beat.

    That is judged by the ``metric``. The majority is judged by AUC, since a rare class can be
    ranked well and still be too unlikely to be predicted.
    """
    baselines = {name.replace("_", " "): scores for name, scores in metrics["baselines"].items()}
    parts = [part for part in metrics if part not in ("baselines", "network")]
    rows = [{"": part.replace("_", " "), **metrics[part]} for part in parts]
    part = "validation" if set(metrics["test"].values()) == {None} else "test"
    if "network" in metrics:
        rows.append({"": f"{part}, network alone", **metrics["network"][part]})
    rows += [{"": f"{part}, {name} baseline", **each[part]} for name, each in baselines.items()]
    own, verdicts = metrics[part], []
    for name, scores in baselines.items():
        key = next(iter(own)) if metric == "auto" else metric
        key = "roc_auc" if name == "majority" and "roc_auc" in own else key
        if not _beats(key, own[key], scores[part][key]):
            verdicts.append(
                f"The model does not beat the {name} baseline in {key} on the {part} rows."
            )
    return "\n".join([table_text(rows), *verdicts])


def summary_text(summary: dict[str, Any]) -> str:
    """What ``inspect`` found."""
    parts = [table_text(summary["node_types"]), table_text(summary["relations"])]
    if task := summary["task"]:
        counts = ", ".join(f"{count:,} {part}" for part, count in task["split"].items())
        classes = [{"class": name, "nodes": n} for name, n in task.get("classes", {}).items()]
        more = f"\n... and {len(classes) - 20:,} more" if len(classes) > 20 else ""
        parts += [
            f"Task: {task['description']}; {counts}",
            table_text(classes[:20]) + more,
            table_text(summary["metapaths"]),
            f"Training needs about {summary['memory_gb']:.1f} GB of memory.",
        ]
    return "\n\n".join(filter(None, parts))
