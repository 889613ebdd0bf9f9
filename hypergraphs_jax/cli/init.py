"""``hgjax init``, which needs no JAX."""

import io
import shlex
import sys
from argparse import Namespace
from itertools import chain
from pathlib import Path
from typing import Any

from hypergraphs_jax.cli.outputs import check_output
from hypergraphs_jax.data.proposal import propose
from hypergraphs_jax.data.tables.source import parquet_files
from hypergraphs_jax.data.tables.writing import replacing


def init(options: Namespace) -> tuple[dict[str, Any], str]:
    """Print a graph.toml, or write it to a file."""
    out, folder = options.out, options.out.parent if options.out else Path()
    if out:
        parts = (parquet_files(file) if file.is_dir() else [file] for file in options.files)
        check_output(options, filter(Path.exists, chain(*parts)))
    text = propose(options.files, label=options.label, link=options.link, folder=folder)
    if not out:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # TOML's, whatever the terminal's
        return {"toml": text}, text.rstrip()
    with replacing(out) as scratch:
        scratch.write_text(text, "utf-8")
    hint = f"Wrote {out}. Read it, then: hgjax train {shlex.quote(str(out))} --out RUN"
    return {"toml": text, "out": str(out)}, hint
