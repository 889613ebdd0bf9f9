"""Build the shipped example: ``apt-cache dumpavail | python -m experiments.build_example``."""

import csv
import re
import sys
from collections.abc import Container, Iterable
from pathlib import Path

SECTIONS = ("admin", "editors", "games", "graphics", "mail", "math", "net", "sound")
FOLDER = Path(__file__).parents[1] / "hypergraphs_jax" / "data" / "debian"


def read_index(text: str, sections: Container[str] | None) -> dict[str, dict[str, str]]:
    """The one-line fields of each package in these sections, or else in any."""
    stanzas = (dict(re.findall(r"^([\w-]+): (.*)$", s, re.MULTILINE)) for s in text.split("\n\n"))
    named = [stanza for stanza in stanzas if "Section" in stanza]
    chosen = {s["Package"]: s for s in named if sections is None or s["Section"] in sections}
    return dict(sorted(chosen.items()))


def dependencies(package: dict[str, str]) -> list[str]:
    """Every package named under Depends or Pre-Depends, alternatives included."""
    listed = ",".join(package.get(field, "") for field in ("Depends", "Pre-Depends"))
    return sorted(set(re.findall(r"(?:^|[,|])\s*([a-z0-9][a-z0-9+.-]+)", listed)))


def write(path: Path, header: list[str], rows: Iterable[Iterable[str]]) -> None:
    """Write one table."""
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def build(index: str, folder: Path, sections: Container[str] | None = SECTIONS) -> None:
    """Write the three tables that the example's graph.toml names."""
    packages = read_index(index, sections)
    needs = {name: dependencies(package) for name, package in packages.items()}
    listed = [(n, p.get("Source", n).split()[0], p["Section"]) for n, p in packages.items()]
    write(folder / "packages.csv", ["package", "source", "section"], listed)
    inside = [(name, other) for name in needs for other in needs[name] if other in packages]
    write(folder / "depends.csv", ["package", "depends_on"], inside)
    outside = {name: [other for other in needs[name] if other not in packages] for name in needs}
    used = [(name, "|".join(others)) for name, others in outside.items() if others]
    write(folder / "uses.csv", ["package", "libraries"], used)


if __name__ == "__main__":
    build(sys.stdin.read(), FOLDER)
