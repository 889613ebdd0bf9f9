"""``python -m experiments.benchmark NAME [--json]``: the library beside its peers.

Real data is read from the folder in ``HGJAX_DATA``. Run it on a quiet machine.
"""

import argparse
import json
import sys
from importlib import import_module

from hypergraphs_jax import InputError

NAMES = ("msgat", "mvhgnn", "sweep", "gpu", "scale", "commands", "reading")


def main() -> int:
    """Run one benchmark and print its figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=NAMES)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args()
    try:
        figures = import_module(f"experiments.bench_{options.name}").run()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    if options.json:
        print(json.dumps(figures))
    else:
        for title, cases in figures.items():
            print(f"{title:28}", *(f"{case} {value:<9.4g}" for case, value in cases.items()))
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
