"""Propose a graph.toml for some tables. docs/init.md says what is guessed, and how."""

from collections.abc import Sequence
from pathlib import Path

from hypergraphs_jax.data.proposal.entries import Entries
from hypergraphs_jax.data.proposal.goal import choose_goal
from hypergraphs_jax.data.proposal.schema import infer_schema
from hypergraphs_jax.data.proposal.sheets import open_sheets
from hypergraphs_jax.data.tables.source import folded
from hypergraphs_jax.errors import InputError


def propose(
    files: Sequence[Path], *, label: str = "", link: str = "", folder: Path = Path()
) -> str:
    """The text of a graph.toml for these tables, to be saved in ``folder``.

    The task is the column ``label`` or the relation ``link``, or else the likeliest one.
    """
    if label and link:
        raise InputError("A graph has one task. Give a label or a link, not both.")
    sheets = open_sheets([*dict.fromkeys(map(Path, files))])
    schema = infer_schema(sheets, folded(label), linking=bool(link))
    if not schema.nodes and not schema.edges:
        raise InputError("The files hold no nodes and no edges. Give tables with ids in them.")
    entries = Entries(schema, choose_goal(schema, label, link), folder)
    return "\n".join(map(str, entries.all(guessed=not (label or link))))
