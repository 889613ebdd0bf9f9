"""``python -m experiments.kills``: SIGKILL ``train`` and ``sweep``, resume them, and compare.

A command is killed three times at random moments of its training and once while it saves, and is
then resumed to its end. That repeats until it has been killed `KILLS` times.
"""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import hypergraphs_jax as hg
from experiments.synthetic import MAG, write_graph

KILLS = 20
# Checkpoints come with every validation, so that kills land in them too.
_PROGRAM = (
    "from hypergraphs_jax.run import checkpoints; checkpoints.SECONDS_APART = 0;"
    "from hypergraphs_jax.cli.main import program; raise SystemExit(program())"
)


def _killed(command: list, sign: Path, delay: float) -> bool:
    """Kill the command so long after ``sign`` changes. False if it ends first."""

    def stamp() -> int:
        with suppress(FileNotFoundError):
            return sign.stat().st_mtime_ns
        return 0

    before = stamp()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and stamp() == before:
            time.sleep(0.002)
        time.sleep(delay)
        process.kill()
    if process.returncode > 0:
        raise SystemExit(f"{command} failed")
    return process.returncode < 0


def main() -> None:
    """Print how often each command ended, and whether always with the unbroken predictions."""
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        graph = write_graph(MAG.scaled(0.002)._replace(classes=8, features=16), Path(folder))
        out, work = Path(folder, "out"), Path(folder, "out.partial")
        for name, within in ("train", ""), ("sweep", "best"):
            command = [sys.executable, "-c", _PROGRAM, name, graph, "--out", out, "--resume"]
            ends, kills = [], 0
            while kills < KILLS:
                for turn in range(4 if ends else 0):
                    moment = (work / "new", 0.1) if turn == 3 else (work / "progress", 0.5)
                    kills += _killed(command, moment[0], rng.uniform(0, moment[1]))
                subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
                ends.append(hg.load_run(out / within).predict())
                shutil.rmtree(out)
            same = sum(each == ends[0] for each in ends[1:])
            print(f"{name}: {kills} kills; {same} of {len(ends) - 1} ends equal the unbroken one")


if __name__ == "__main__":
    main()
