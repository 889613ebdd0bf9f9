"""Metapaths: naming them, reading a user's, and choosing them under a budget."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hypergraphs_jax.errors import InputError
from hypergraphs_jax.graph.typed import Graph, Step

log = logging.getLogger(__name__)

_WIDEST_SEARCH = 64  # metapaths of one length that are extended on the way to another type


class Metapath(NamedTuple):
    """A sequence of steps from a node type. With no steps it is the node itself."""

    name: str
    start: str
    steps: tuple[Step, ...] = ()

    @classmethod
    def restore(cls, saved: Sequence[Any]) -> "Metapath":
        """The metapath that was saved as nested lists."""
        name, start, steps = saved
        return cls(name, start, tuple(Step(*step) for step in steps))

    @property
    def types(self) -> tuple[str, ...]:
        """The node type at each position."""
        return (self.start, *(step.target for step in self.steps))

    @property
    def end(self) -> str:
        """The type of the last node."""
        return self.types[-1]


def _spelled_out(step: Step) -> str:
    return f"-[{'~' * step.reverse}{step.relation}]-{step.target}"


def _spelling(graph: Graph, step: Step) -> str:
    """``-type`` where only this step joins the two types, else ``-[relation]-type``."""
    rivals = [s for s in graph.steps if (s.source, s.target) == (step.source, step.target)]
    return f"-{step.target}" if len(rivals) == 1 else _spelled_out(step)


def _extensions(graph: Graph, path: Metapath) -> list[Metapath]:
    return [
        Metapath(path.name + _spelling(graph, step), path.start, (*path.steps, step))
        for step in graph.steps
        if step.source == path.end
    ]


def parse_metapath(graph: Graph, start: str, text: str) -> Metapath:
    """Read ``author-paper-venue``, or ``paper-[~cites]-paper`` where the types leave a choice.

    ``~`` walks a relation backwards. Names are matched against the graph's own, so they may hold
    hyphens and spaces.
    """
    if not (text + "-").startswith(start + "-"):
        raise InputError(
            f"The metapath {text!r} must start at the target type. Begin with {start!r}."
        )
    pending = [(Metapath(start, start), text[len(start) :])]
    stuck = pending[0]
    while pending:
        path, rest = pending.pop()
        if not rest:
            return path
        stuck = min(stuck, (path, rest), key=lambda attempt: len(attempt[1]))
        for longer in _extensions(graph, path):
            for piece in longer.name[len(path.name) :], _spelled_out(longer.steps[-1]):
                if (rest + "-").startswith(piece + "-"):
                    pending.append((longer, rest[len(piece) :]))
    path, rest = stuck
    onward = ", ".join(longer.name for longer in _extensions(graph, path)) or "nothing"
    raise InputError(
        f"The types of the metapath {text!r} do not join: no single relation leads from "
        f"{path.end!r} to {rest[1:]!r}. It can go on as: {onward}."
    )


def metapaths_between(
    graph: Graph, start: str, end: str, *, hops: int, most: int
) -> list[Metapath]:
    """Up to ``most`` metapaths of 2 to ``hops`` steps between two types, shorter ones first.

    Within one length, those that a random walk is likeliest to complete come first.
    """
    found: list[Metapath] = []
    frontier = _starting(graph, start)
    for length in range(1, hops + 1):
        frontier = dict(list(_extended(graph, frontier, prune=True).items())[:_WIDEST_SEARCH])
        found += [path for path in frontier if path.end == end and length > 1]
    return found[:most]


def _starting(graph: Graph, start: str) -> dict[Metapath, np.ndarray]:
    size = len(graph.nodes[start])
    return {Metapath(start, start): np.full(size, 1 / max(size, 1))}


def _extended(
    graph: Graph, frontier: dict[Metapath, np.ndarray], *, prune: bool
) -> dict[Metapath, np.ndarray]:
    """The metapaths one step longer, each with where its walks end, by falling total."""
    reached = {
        longer: mass
        for path, before in frontier.items()
        for longer in _extensions(graph, path)
        if not (prune and _goes_nowhere(graph, longer))
        and (mass := before @ graph.means(longer.steps[-1])).any()
    }
    return dict(sorted(reached.items(), key=lambda item: -round(item[1].sum(), 4)))


def _goes_nowhere(graph: Graph, path: Metapath) -> bool:
    """Whether the last two steps can only return to where they began, as venue-paper-venue does."""
    if len(path.steps) < 2:
        return False
    out, back = path.steps[-2:]
    mirrored = out.relation == back.relation and out.reverse != back.reverse
    return mirrored and bool(np.diff(graph.adjacency(back).indptr).max() <= 1)


def choose_metapaths(
    graph: Graph,
    start: str,
    *,
    hops: int,
    budget: int,
    given: Sequence[str] = (),
    prune: bool = False,
    quietly: bool = False,
) -> list[Metapath]:
    """The node itself, then the ``given`` metapaths or else all of up to ``hops`` steps.

    Metapaths with no instance are left out. At most ``budget`` are kept, shorter ones first, and
    within one length those that a random walk is likeliest to complete. Only kept metapaths are
    extended, so the work is bounded by the budget. ``prune`` leaves out those that repeat a
    shorter one.
    """
    alone = Metapath(start, start)
    if given:
        return list(dict.fromkeys([alone, *(parse_metapath(graph, start, t) for t in given)]))
    chosen = [alone]
    frontier = _starting(graph, start)
    for length in range(1, hops + 1):
        frontier = _extended(graph, frontier, prune=prune)
        ranked = list(frontier)
        kept = ranked[: budget - len(chosen)]
        chosen += kept
        if len(kept) < len(ranked):
            log.log(
                logging.DEBUG if quietly else logging.INFO,
                "The budget of %d metapaths leaves out %d of %d hops (such as %s) and all longer "
                "ones. Raise max_metapaths, or list your own in metapaths.",
                *(budget, len(ranked) - len(kept), length, ranked[len(kept)].name),
            )
            break
    return chosen
