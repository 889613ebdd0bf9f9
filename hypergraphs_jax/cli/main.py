"""Options and exit statuses. Nothing heavy is imported until a command runs."""

import argparse
import gc
import io
import json
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from hypergraphs_jax import __version__
from hypergraphs_jax.cli import process
from hypergraphs_jax.cli.printing import inert
from hypergraphs_jax.errors import InputError

_INTERRUPTED = 130
_DATA = "a graph.toml or its folder, an HGB or GTN folder or zip, or a name such as hgb-dblp"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="hgjax", description="Learn on heterogeneous graphs.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, job: str, module: str = "commands") -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=job, description=job)
        added.set_defaults(module=f"{__package__}.{module}")
        added.add_argument("--json", action="store_true", help="print one JSON object")
        return added

    demo = command("demo", "train on the example graph that ships in the package")
    init = command("init", "print a starting graph.toml for some tables", "init")
    init.add_argument(
        "files",
        metavar="FILE",
        type=Path,
        nargs="+",
        help="CSV, TSV, Parquet, or a folder of Parquet files",
    )
    init.add_argument("--out", metavar="TOML", type=Path, help="write it to this file")
    goal = init.add_mutually_exclusive_group()
    goal.add_argument("--label", metavar="COLUMN", default="", help="the column to predict")
    goal.add_argument("--link", metavar="RELATION", default="", help="the relation to predict")
    inspect = command("inspect", "describe a graph and what training on it would take")
    train = command("train", "train, score the test split once, and save a run")
    sweep = command(
        "sweep", "train many seeds and settings as one batch, and keep the best", "sweep"
    )
    for each in inspect, train, sweep:
        each.add_argument("data", metavar="DATA", type=Path, help=_DATA)
    for each, name in (demo, "RUN"), (train, "RUN"), (sweep, "DIR"):
        each.add_argument(
            "--out",
            metavar=name,
            type=Path,
            required=each is not demo,
            help="the folder to save to",
        )
        each.add_argument("--overwrite", action="store_true", help="replace an earlier result")
        each.add_argument("--resume", action="store_true", help="go on after a kill or Ctrl-C")
    for each in demo, train:
        each.add_argument("--seed", metavar="N", type=int, default=0, help="changes training only")
    sweep.add_argument("--seeds", metavar="N", type=int, default=3, help="for each setting (3)")
    sweep.add_argument(
        "--grid", metavar="KEY=V1,V2", action="append", default=[], help="a setting's values to try"
    )
    sweep.add_argument("--chunk", metavar="N", type=int, help="trials at once on each device")
    devices = train.add_argument_group("several devices")
    devices.add_argument("--shard", action="store_true", help="spread each batch's rows over them")
    devices.add_argument(
        "--coordinator", metavar="HOST:PORT", help="of process 0, for several hosts"
    )
    devices.add_argument("--processes", metavar="N", type=int, help="the number of hosts")
    devices.add_argument("--process", metavar="I", type=int, help="this host's number, from 0")
    for each in demo, inspect, train, sweep:
        each.add_argument("--model", default="mvhgnn", help="mvhgnn (default) or msgat")
        each.add_argument("--preset", default="default", help="default, or paper: as published")
        each.add_argument(
            "--set", metavar="KEY=VALUE", action="append", default=[], help="change a setting"
        )
    predict = command("predict", "write each target node's prediction")
    recommend = command("recommend", "write each source's likeliest new links")
    embed = command("embed", "write each target node's embedding")
    explain = command("explain", "show the evidence behind one prediction", "explain")
    curvature = command("curvature", "show what an MSGAT run's curvatures do", "curvature")
    report = command("report", "write a run's results as one offline page", "report")
    for each in predict, recommend, embed, explain, curvature, report:
        each.add_argument("run", metavar="RUN", type=Path, help="a saved run")
    for each in predict, recommend, embed, explain:
        each.add_argument("--data", metavar="DATA", type=Path, help="new data of the same schema")
    for each in predict, recommend, embed:
        each.add_argument(
            "--out", metavar="FILE", type=Path, required=True, help="a .csv or .parquet file"
        )
    recommend.add_argument(
        "--top", metavar="K", type=int, default=10, help="how many for each (10)"
    )
    recommend.add_argument("--reverse", action="store_true", help="rank each target's sources")
    recommend.add_argument(
        "--for", metavar="ID", dest="ids", action="extend", nargs="+", help="only for these nodes"
    )
    embed.add_argument(
        "--end", choices=["source", "target"], default="source", help="of the links, in a link run"
    )
    explain.add_argument("--node", metavar="ID", required=True, help="the node, or a link's source")
    explain.add_argument(
        "--target", metavar="ID", help="a link's target (default: the best new one)"
    )
    explain.add_argument("--top", metavar="K", type=int, default=5, help="paths to show (5)")
    curvature.add_argument(
        "--retrain", action="store_true", help="also train flat and tied variants"
    )
    curvature.add_argument("--seeds", metavar="N", type=int, default=3, help="for --retrain (3)")
    report.add_argument("--out", metavar="FILE", type=Path, required=True, help="an .html file")
    for each in init, predict, recommend, embed, report:
        each.add_argument(
            "--overwrite", action="store_true", help="replace another file, but never an input"
        )
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Returns 0, or 2 after a mistake in the input or options."""
    options = _parser().parse_args(arguments)
    log = logging.getLogger("hypergraphs_jax")
    notes = logging.StreamHandler(sys.stderr)
    notes.setFormatter(logging.Formatter("note: %(message)s"))
    log.addHandler(notes)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        result, text = getattr(import_module(options.module), options.command)(options)
    except InputError as error:
        print(f"error: {inert(str(error))}", file=sys.stderr)
        return 2
    except MemoryError:
        print(
            "error: The memory ran out. `hgjax inspect` says what training needs.", file=sys.stderr
        )
        return 2
    except KeyboardInterrupt:
        return _INTERRUPTED
    finally:
        log.removeHandler(notes)
        log.propagate = True
    print(json.dumps(result) if options.json else text)
    return 0


def program() -> int:
    """`main` as a process of its own, which may set the interpreter up for a short life."""
    process.set_up(sweeping=sys.argv[1:2] == ["sweep"])
    if "report" not in sys.argv:  # LightGBM imports scikit-learn if it can, which takes a second
        sys.modules.setdefault("sklearn", None)  # type: ignore[arg-type]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show
    status = main()
    if status == _INTERRUPTED:  # other threads may have minutes of work left
        sys.stderr.flush()
        os._exit(status)
    gc.freeze()
    return status
