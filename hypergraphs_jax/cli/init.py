"""``hgjax init``, which needs no JAX."""

import io
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from hypergraphs_jax.data.proposal import propose
from hypergraphs_jax.errors import InputError


def init(options: Namespace) -> tuple[dict[str, Any], str]:
    """Print a graph.toml, or write it to a new file."""
    out, folder = options.out, options.out.parent if options.out else Path()
    text = propose(options.files, label=options.label, link=options.link, folder=folder)
    if not out:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # TOML's, whatever the terminal's
        return {"toml": text}, text.rstrip()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with out.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Choose a new name.") from error
    return {
        "toml": text,
        "out": str(out),
    }, f"Wrote {out}. Read it, then: hgjax train {out} --out RUN"
