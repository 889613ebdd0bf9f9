"""Learning on heterogeneous graphs in JAX. Names load on first use, so importing is instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0.dev0"

if TYPE_CHECKING:
    from hypergraphs_jax import hyperboloid as hyperboloid
    from hypergraphs_jax import padding as padding
    from hypergraphs_jax import poincare as poincare
    from hypergraphs_jax.analysis import curvature as curvature
    from hypergraphs_jax.analysis.explain import explain as explain
    from hypergraphs_jax.analysis.explain import importance as importance
    from hypergraphs_jax.analysis.report import report as report
    from hypergraphs_jax.attention import segment_softmax as segment_softmax
    from hypergraphs_jax.data.dataset import Classes as Classes
    from hypergraphs_jax.data.dataset import Dataset as Dataset
    from hypergraphs_jax.data.dataset import Links as Links
    from hypergraphs_jax.data.dataset import Values as Values
    from hypergraphs_jax.data.described.frames import from_tables as from_tables
    from hypergraphs_jax.data.formats.graphs_tuple import from_jraph as from_jraph
    from hypergraphs_jax.data.formats.graphs_tuple import to_jraph as to_jraph
    from hypergraphs_jax.data.formats.pyg import from_pyg as from_pyg
    from hypergraphs_jax.data.load import example as example
    from hypergraphs_jax.data.load import load as load
    from hypergraphs_jax.errors import InputError as InputError
    from hypergraphs_jax.graph.typed import Graph as Graph
    from hypergraphs_jax.graph.typed import Nodes as Nodes
    from hypergraphs_jax.graph.typed import Relation as Relation
    from hypergraphs_jax.graph.typed import edge_matrix as edge_matrix
    from hypergraphs_jax.models.contract import Visible as Visible
    from hypergraphs_jax.models.msgat import MSGAT as MSGAT
    from hypergraphs_jax.models.mvhgnn import MVHGNN as MVHGNN
    from hypergraphs_jax.run.fitting import fit as fit
    from hypergraphs_jax.run.preparation import with_split as with_split
    from hypergraphs_jax.run.sweeping import Sweep as Sweep
    from hypergraphs_jax.run.sweeping import sweep as sweep
    from hypergraphs_jax.run.trained import Run as Run
    from hypergraphs_jax.run.trained import load_run as load_run

_MODULES = {
    name.rpartition(".")[2]: name
    for name in ("analysis.curvature", "hyperboloid", "padding", "poincare")
}
_EXPORTS = {
    "analysis.explain": ("explain", "importance"),
    "analysis.report": ("report",),
    "attention": ("segment_softmax",),
    "data.dataset": ("Classes", "Dataset", "Links", "Values"),
    "data.described.frames": ("from_tables",),
    "data.formats.graphs_tuple": ("from_jraph", "to_jraph"),
    "data.load": ("example", "load"),
    "data.formats.pyg": ("from_pyg",),
    "errors": ("InputError",),
    "graph.typed": ("Graph", "Nodes", "Relation", "edge_matrix"),
    "models.contract": ("Visible",),
    "models.msgat": ("MSGAT",),
    "models.mvhgnn": ("MVHGNN",),
    "run.fitting": ("fit",),
    "run.preparation": ("with_split",),
    "run.sweeping": ("Sweep", "sweep"),
    "run.trained": ("Run", "load_run"),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted([*_MODULES, *_HOMES])


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{_MODULES[name]}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
