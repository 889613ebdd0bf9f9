"""Gathering a run's numbers and pictures, and filling the template."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from typing import Any

import jinja2
import numpy as np

from hypergraphs_jax import __version__
from hypergraphs_jax.analysis.curvature import profiles
from hypergraphs_jax.analysis.explain import importance
from hypergraphs_jax.analysis.report import disks, figures, words
from hypergraphs_jax.analysis.report.plane import tsne
from hypergraphs_jax.analysis.report.results import RESULTS
from hypergraphs_jax.analysis.report.samples import Sample, samples
from hypergraphs_jax.analysis.report.schema import schema
from hypergraphs_jax.analysis.summary import summarise
from hypergraphs_jax.data.dataset import SPLIT_NAMES, TEST, VALIDATION, Dataset, Links, split_sizes
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.run.trained import Run
from hypergraphs_jax.scores import ERRORS

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals["ERRORS"] = ERRORS
_TEMPLATES.filters |= {
    each.__name__: each for each in (words.number, words.beside, words.shortened)
}


def _learning(run: Run) -> list[str]:
    members = [np.array(checks) for checks in run.history]
    kept = [int(checks[:, 2].argmin()) for checks in members]
    return [
        figures.learning([checks[:, [0, column]] for checks in members], kept, title)
        for column, title in ((1, "training loss"), (2, "validation loss"))
    ]


def _tower(run: Run, index: int, sample: Sample) -> dict[str, Any]:
    places = tsne(run.ensemble().embed(sample.rows, index))
    return {
        "end": ("source", "target")[index] if isinstance(run.data.task, Links) else None,
        "sample": sample,
        "map": figures.cloud(places, sample.colours),
        "disks": disks.disks(run, index, sample),
    }


def report(run: Run) -> str:
    """The run's results as one HTML page, which holds its pictures and fetches nothing."""
    if run.unseen:
        raise InputError("This is a run on new data. Report on the run that it came from.")
    assert run.data.task is not None
    stated = run.data.in_order(run.data.task)
    counts = split_sizes(stated)
    part = TEST if counts["test"] else VALIDATION
    with ThreadPoolExecutor(1) as helper:
        # A run holds the inputs of one view at a time, so the other thread gets a run of its own.
        measured = helper.submit(profiles, replace(run, _ready=[]))
        content = {
            "importance": importance(run),
            "results": RESULTS[stated.kind](run, stated, part),
            "towers": [_tower(run, *each) for each in enumerate(samples(run, stated))],
            "learning": _learning(run),
            "profiles": disks.charts(measured.result()),
        }
    return _TEMPLATES.get_template("page.html").render(
        content | summarise(Dataset(run.data.graph), run.model, run.settings),
        task=vars(stated) | {"kind": stated.kind, "split": counts},
        run=run,
        part=SPLIT_NAMES[part],
        schema=schema(run.data.graph, getattr(stated, "relation", None)),
        settings=asdict(run.settings),
        disk_dots=disks.MOST_DOTS,
        version=__version__,
    )
