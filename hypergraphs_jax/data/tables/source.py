"""Which table to read, and where its columns stand."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from hypergraphs_jax.errors import InputError, choices


class AbsentError(InputError):
    """A file or a column does not exist."""


class NoRowsError(InputError):
    """A table has no rows, or none that pass ``where``."""


@dataclass(frozen=True)
class Source:
    """A file and how to read it: the keys that may stand beside ``file`` in a graph.toml."""

    file: Path
    columns: list[str] = field(default_factory=list)
    delimiter: str = ""
    encoding: str = ""
    decimal: str = ""
    where: dict[str, str] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    duplicates: str = ""
    table: pa.Table | None = None  # a data frame in place of the file, which then only names it

    @property
    def delimited(self) -> bool:
        """Whether this is text, and neither Parquet nor a data frame."""
        return self.table is None and self.file.suffix.lower() not in (".parquet", ".pq")

    @cached_property
    def schema(self) -> pa.Schema:
        """The stored columns of a Parquet file or a data frame."""
        return pyarrow.parquet.read_schema(self.file) if self.table is None else self.table.schema

    @cached_property
    def _fractions(self) -> set[str]:
        kinds = pa.types.is_floating, pa.types.is_decimal
        return {folded(f.name) for f in self.schema if any(fits(f.type) for fits in kinds)}

    def stores_fractions(self, column: str) -> bool:
        """Whether a column is stored as floating-point or decimal numbers."""
        return not self.delimited and folded(column) in self._fractions


def composed(text: str) -> str:
    """The text with accents composed, so that equal words have equal bytes."""
    return unicodedata.normalize("NFC", text)


def folded(name: str) -> str:
    """A name without regard to letter case and surrounding space."""
    return composed(name).strip().casefold()


def positions(file: Path, header: Sequence[str], wanted: Sequence[str]) -> dict[str, int]:
    """Where each wanted column stands. An exact match beats one in other letter case."""
    exact, loose, places = defaultdict(list), defaultdict(list), {}
    for index, title in enumerate(header):
        exact[title.strip()].append(index)
        loose[folded(title)].append(index)
    for name in wanted:
        found = exact[name.strip()] or loose[folded(name)]
        if not found:
            raise AbsentError(
                f"{file} has no column {name!r}. {choices(name, header)} "
                "If the file has no header row, name its columns with `columns`."
            )
        if len(found) > 1:
            raise InputError(
                f"{file} has {len(found)} columns called {name!r}. Rename all but one."
            )
        places[name] = found[0]
    return places
