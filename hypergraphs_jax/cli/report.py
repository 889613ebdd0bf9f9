"""``hgjax report``."""

from argparse import Namespace
from typing import Any

from hypergraphs_jax.analysis.report import report as page_of
from hypergraphs_jax.cli.caching import keep_compiled_code
from hypergraphs_jax.cli.outputs import check_output
from hypergraphs_jax.data.tables.writing import replacing
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.run.trained import load_run


def report(options: Namespace) -> tuple[dict[str, Any], str]:
    """Write the run's page, whole or not at all."""
    if options.out.suffix.lower() != ".html":
        raise InputError(
            f"A report is a web page, and {options.out} is not. End its name in .html."
        )
    keep_compiled_code()
    run = load_run(options.run)
    check_output(options, (), run.data)
    with replacing(options.out) as scratch:
        size = scratch.write_bytes(page_of(run).encode(errors="replace"))
    return {"out": str(options.out), "bytes": size}, f"Wrote {options.out}. Open it in a browser."
