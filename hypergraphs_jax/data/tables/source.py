"""Which table to read, which files it is made of, and where its columns stand."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet

from hypergraphs_jax.data.dataset import TEST, TRAIN, VALIDATION
from hypergraphs_jax.errors import InputError, choices

# Two columns that every table has: its rows' numbers from 1, and the split in each file's name.
ROW, FILE_SPLIT = "(row number)", "(split by file)"
SPLITS = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["validation", "valid", "val", "dev"], VALIDATION),
    **dict.fromkeys(["test", "testing"], TEST),
}
_PARQUET = (".parquet", ".pq")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_SIGNED_BYTES = 2**20


class AbsentError(InputError):
    """A file does not exist, or a ``column`` does not."""

    def __init__(self, message: str, column: str = "") -> None:
        super().__init__(message)
        self.column = column


class NoRowsError(InputError):
    """A table has no rows, or none that pass ``where``."""


def signature(file: Path) -> str:
    """A hash of a file's size and first megabyte, by which it is known under any name."""
    with file.open("rb") as opened:
        return hashlib.sha256(b"%d " % file.stat().st_size + opened.read(_SIGNED_BYTES)).hexdigest()


def split_in_name(path: Path) -> str:
    """The one split that a file's name speaks of, or that its folder is called. Else nothing."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", path.name).lower())
    found = set(words) & set(SPLITS) or {path.parent.name.lower()} & set(SPLITS)
    return found.pop() if len(found) == 1 else ""


def parquet_files(folder: Path) -> list[Path]:
    """The Parquet files in a folder and below it, less those that their writers mark as hidden."""
    found = (file for file in sorted(folder.rglob("*")) if file.suffix.lower() in _PARQUET)
    return [
        file
        for file in found
        if file.is_file() and not any(p[0] in "._" for p in file.relative_to(folder).parts)
    ]


def _partitioned(folder: Path) -> dict[Path, dict[str, str]]:
    """A folder's files, each with the columns that folders such as ``year=2020`` stand for."""
    if (folder / "_delta_log").exists():
        raise InputError(
            f"{folder} is a Delta table, whose files also hold deleted rows. Export it as Parquet."
        )
    found = {}
    for file in parquet_files(folder):
        pairs = (name.split("=", 1) for name in file.relative_to(folder).parts[:-1] if "=" in name)
        found[file] = {unquote(k): unquote(v).replace(_NO_PARTITION, "") for k, v in pairs}
    if not found:
        raise AbsentError(
            f"{folder} is a folder with no Parquet file. List a table's files by name."
        )
    return found


@dataclass(frozen=True)
class Source:
    """A table and how to read it. Most fields are keys that may stand beside ``file``."""

    file: Path  # or a folder of Parquet files
    columns: list[str] = field(default_factory=list)
    delimiter: str = ""
    encoding: str = ""
    decimal: str = ""
    where: dict[str, str] = field(default_factory=dict)
    missing: list[str] | dict[str, list[str]] = field(default_factory=list)  # or by column
    duplicates: str = ""
    table: pa.Table | None = None  # a data frame in place of the file, which then only names it
    more: Sequence[Path] = ()  # the files that continue the table
    constants: dict[str, str] = field(default_factory=dict)  # columns that one part's path gives

    @property
    def listed(self) -> list[Path]:
        """The files or folders as the user named them."""
        return [self.file, *self.more]

    @cached_property
    def parts(self) -> list["Source"]:
        """A source for each single file of the table, or the data frame."""
        if self.table is not None or self.constants:
            return [self]
        return [
            replace(self, file=file, more=(), constants=values | {FILE_SPLIT: split_in_name(path)})
            for path in self.listed
            for file, values in (_partitioned(path) if path.is_dir() else {path: {}}).items()
        ]

    @cached_property
    def delimited(self) -> bool:
        """Whether any of this is text, and neither Parquet nor a data frame."""
        return self.table is None and any(p.file.suffix.lower() not in _PARQUET for p in self.parts)

    @cached_property
    def schema(self) -> pa.Schema:
        """The stored columns of a data frame, or of the first Parquet file."""
        if self.table is not None:
            return self.table.schema
        return pyarrow.parquet.read_schema(self.parts[0].file)

    @cached_property
    def _fractions(self) -> set[str]:
        kinds = pa.types.is_floating, pa.types.is_decimal
        return {folded(f.name) for f in self.schema if any(fits(f.type) for fits in kinds)}

    def stores_fractions(self, column: str) -> bool:
        """Whether a column is stored as floating-point or decimal numbers."""
        return not self.delimited and folded(column) in self._fractions

    def gaps(self, column: str) -> list[str]:
        """The further spellings of an empty cell in a column."""
        if isinstance(self.missing, list):
            return self.missing
        return next((v for k, v in self.missing.items() if folded(k) == folded(column)), [])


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
                "If the file has no header row, name its columns with `columns`.",
                name,
            )
        if len(found) > 1:
            raise InputError(
                f"{file} has {len(found)} columns called {name!r}. Rename all but one."
            )
        places[name] = found[0]
    return places
