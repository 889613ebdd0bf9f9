"""``hgjax explain``."""

from argparse import Namespace
from typing import Any

from hypergraphs_jax.analysis import explain as analysis
from hypergraphs_jax.cli.caching import keep_compiled_code
from hypergraphs_jax.cli.printing import inert, table_text
from hypergraphs_jax.run.trained import load_run


def _node(node: dict[str, Any]) -> str:
    name, label = node["name"], node.get("label")
    text = f"{node['type']} {node['id']}" + (f" ({name})" if name and name != node["id"] else "")
    return text if label is None else f"{text} [{label:{'' if isinstance(label, str) else 'g'}}]"


def _table(records: list[dict[str, Any]], **titles: str) -> str:
    """These keys under these titles, less the columns that are empty."""
    filled = [key for key in titles if any(record.get(key) is not None for record in records)]
    return table_text([{titles[key]: record[key] for key in filled} for record in records])


def _paths(paths: list[dict[str, Any]], heading: str) -> str:
    """Two lines for each, since a path alone can fill the terminal's width."""
    lines = [
        f"{path['effect']:>10.4g}  {path['name']} ({path['view']}), share {path['weight']:.2g}\n"
        f"{'':12}{' -> '.join(map(_node, path['nodes']))}"
        for path in paths
    ]
    return "\n".join([heading, *lines]) if lines else ""


def _text(found: dict[str, Any]) -> str:
    measure, subject = found["measure"], _node(found["node"])
    subject += f" -> {_node(found['target'])}" if "target" in found else ""
    chosen = f" {found['prediction']}," if "probabilities" in found else ""
    evidence = [record for record in found["evidence"] if record["effect"]]
    parts = [
        f"{subject}:{chosen} {measure} {found['value']:,.4f}\n"
        f"An effect is how much the {measure} falls without that evidence.",
        len(found["parts"]) > 1
        and _table(found["parts"], name="made of", weight="weight", value="contribution"),
        len(found["views"]) > 1 and _table(found["views"], view="view", effect="effect"),
        _table(evidence, name="evidence", view="view", effect="effect", weight="attention"),
        _table(
            [each for each in found["columns"] if each["effect"]], name="column", effect="effect"
        ),
        _paths(found["paths"], f"Paths, with the effect {found['paths_effect']:.4g} together:"),
        _paths(found["neighbours"], "Labelled neighbours:"),
    ]
    return "\n\n".join(str(part) for part in parts if part)


def explain(options: Namespace) -> tuple[dict[str, Any], str]:
    """The explanation as an object and as text."""
    keep_compiled_code()
    run = load_run(options.run).on(options.data)
    found = analysis.explain(run, options.node, target=options.target, top=options.top)
    return found | ({"unseen": run.unseen} if run.unseen else {}), _text(inert(found))
