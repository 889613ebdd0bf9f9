"""One function per command. Each returns its result as an object and as text."""

import shlex
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any, TypeAlias

import jax
import pyarrow as pa

from hypergraphs_jax.analysis.summary import summarise
from hypergraphs_jax.cli.caching import keep_compiled_code
from hypergraphs_jax.cli.options import changed_settings, join_hosts
from hypergraphs_jax.cli.outputs import check_output
from hypergraphs_jax.cli.printing import scores_text, summary_text, table_text
from hypergraphs_jax.data.checks import note_unconnected
from hypergraphs_jax.data.load import EXAMPLE, load
from hypergraphs_jax.data.tables.writing import check_table_path, write_table
from hypergraphs_jax.models import resolve_settings, situations
from hypergraphs_jax.run.destination import RUN, check_destination
from hypergraphs_jax.run.fitting import fit
from hypergraphs_jax.run.trained import Run, load_run

Result: TypeAlias = tuple[dict[str, Any], str]


def _train(data: Path, options: Namespace, *, shard: bool = False) -> Result:
    changes: dict[str, Any] = changed_settings(options)
    saves = options.out and not jax.process_index()
    if saves:
        check_destination(options.out, RUN, overwrite=options.overwrite, resume=options.resume)
    keep_compiled_code()
    run = fit(
        load(data),
        model=options.model,
        preset=options.preset,
        seed=options.seed,
        out=options.out,
        overwrite=options.overwrite,
        resume=options.resume,
        shard=shard,
        progress=sys.stderr.isatty(),
        **changes,
    )
    return run.metrics, scores_text(run.metrics, run.settings.metric) + (
        f"\n\nSaved to {options.out}" if saves else ""
    )


def train(options: Namespace) -> Result:
    """``hgjax train``."""
    join_hosts(options)
    return _train(options.data, options, shard=options.shard or bool(options.coordinator))


def demo(options: Namespace) -> Result:
    """``hgjax demo``."""
    metrics, scores = _train(EXAMPLE, options)
    run = shlex.quote(str(options.out or "demo-run"))
    hints = [
        *([] if options.out else [f"hgjax demo --out {run}"]),
        f"hgjax predict {run} --out sections.csv",
        f"hgjax inspect {shlex.quote(str(EXAMPLE))}",
    ]
    return metrics, (
        f"Predicting a Debian package's section from its name and relations.\n\n{scores}\n\n"
        + "\n  ".join(["Try next:", *hints])
        + "\nFor your own tables: hgjax init FILE... > graph.toml"
    )


def inspect(options: Namespace) -> Result:
    """``hgjax inspect``."""
    changes, data = changed_settings(options), load(options.data)
    settings = resolve_settings(options.model, options.preset, changes, *situations(data))
    note_unconnected(data)
    summary = summarise(data, options.model, settings)
    return summary, summary_text(summary)


def _opened(options: Namespace) -> Run:
    """The run, on the new data if there is any, once the output's place has been checked."""
    check_table_path(options.out)
    keep_compiled_code()
    saved = load_run(options.run)
    run = saved.on(options.data)
    check_output(options, run.data.files, saved.data)
    return run


def _written(table: pa.Table, run: Run, path: Path) -> Result:
    write_table(table, path)
    result = {"rows": len(table), "out": str(path)} | ({"unseen": run.unseen} if run.unseen else {})
    return result, f"Wrote {len(table):,} rows to {path}"


def predict(options: Namespace) -> Result:
    """``hgjax predict``."""
    run = _opened(options)
    result, text = _written(run.predict(), run, options.out)
    if run.scored and (scores := run.score())["rows"]:
        table = table_text([{"": "new labels", **scores}])
        return result | {"scores": scores, "labelled": run.scored.counts}, f"{table}\n\n{text}"
    return result, text


def embed(options: Namespace) -> Result:
    """``hgjax embed``."""
    run = _opened(options)
    return _written(run.embed(end=options.end), run, options.out)


def recommend(options: Namespace) -> Result:
    """``hgjax recommend``."""
    run = _opened(options)
    table = run.recommend(top=options.top, ids=options.ids, reverse=options.reverse)
    return _written(table, run, options.out)
