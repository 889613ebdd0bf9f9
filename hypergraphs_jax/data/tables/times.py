"""Dates and times as people write them, as microseconds since 1970 in UTC."""

import re
from contextlib import suppress
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hypergraphs_jax.data.tables.reading import Table, flags

DATE_ORDERS = ("dmy", "mdy", "ymd")
DATES = (*DATE_ORDERS, "date")  # the last: no cell depends on the order
_MONTHS = "january february march april may june july august september october november december"
_MONTH = {name[:n]: i for i, name in enumerate(_MONTHS.split(), 1) for n in range(3, 10)}
_FILLERS = r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\b(of|at)\b|(?<=\d)t$"
_DAY_AND_CLOCK = r"^(?P<day>.*?)(?P<clock>\d{1,2}(?::| ?[ap]\.?m\b).*)?$"
_CLOCK = (
    r"^(?P<hour>\d{1,2})(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:[.,](?P<part>\d+))?)?)?"
    r"[\s\pZ]*(?:(?P<half>[ap])\.?m\.?)?[\s\pZ]*(?:z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<hours>[01]?\d):?(?P<minutes>[0-5]\d)?)?$"
)
_CENTURY_FROM = 69  # two-digit years mean 1969 to 2068, as in POSIX


class Reading(NamedTuple):
    """A column's values, NaN where empty, and its notation: a decimal mark or one of `DATES`."""

    values: np.ndarray
    notation: str


def _day(text: str, order: str) -> float:
    """Days since 1970, or NaN. The order counts only where the text leaves it open."""
    parts = re.findall(r"\d+|[^\W\d]+", re.sub(_FILLERS, " ", text))
    named = next((i for i, part in enumerate(parts) if part in _MONTH), None)
    year_first = bool(parts) and len(parts[0]) == 4 and named != 0
    if len(parts) == 2 and (
        named is not None or re.fullmatch(r"\d{4}[-/]\d\d|\d\d?[-/]\d{4}", text)
    ):
        if not any(len(part) == 4 and part.isdecimal() for part in parts):
            return np.nan
        parts, order = [*parts, "1"], "ymd" if year_first else "myd"
    elif year_first:
        order = "ymd"
    elif named is not None:
        order = "dmy" if named else "mdy"
    with suppress(ValueError, OverflowError):
        field = dict(zip(order, parts, strict=True))
        year = int(field["y"])
        if len(field["y"]) in (2, 4):
            year += 0 if len(field["y"]) == 4 else 1900 if year >= _CENTURY_FROM else 2000
            month = _MONTH.get(field["m"]) or int(field["m"])
            return (date(year, month, int(field["d"])) - date(1970, 1, 1)).days
    return np.nan


def _clocks(texts: pa.Array) -> np.ndarray:
    """Microseconds since midnight in UTC, or NaN. No text is midnight."""
    fields = pc.extract_regex(pc.if_else(pc.equal(texts, ""), "0", texts), _CLOCK)

    def number(name: str) -> np.ndarray:
        text = pc.struct_field(fields, name)
        if name == "part":
            text = pc.utf8_slice_codeunits(pc.utf8_rpad(text, 6, "0"), 0, 6)
        return pc.utf8_lpad(text, 1, "0").cast(pa.float64()).to_numpy(zero_copy_only=False)

    def holds(name: str, value: str) -> np.ndarray:
        return flags(pc.equal(pc.struct_field(fields, name), value))

    hour, late = number("hour"), holds("half", "p")
    halved = late | holds("half", "a")
    hour = np.where(hour > np.where(halved, 12, 24), np.nan, hour)
    hour = np.where(halved, hour % 12 + 12 * late, hour)
    zone = np.where(holds("sign", "-"), -1, 1) * (60 * number("hours") + number("minutes"))
    return 1e6 * (60 * (60 * hour + number("minute") - zone) + number("second")) + number("part")


def _iso(cells: pa.ChunkedArray) -> np.ndarray | None:
    """The fast way, for a column in ISO 8601 with a zone in all cells or in none."""
    for kind in pa.timestamp("us"), pa.timestamp("us", "UTC"):
        with suppress(pa.ArrowInvalid):
            cells[:100].cast(kind)  # failing is slow on many rows
            return cells.cast(kind).cast(pa.int64()).cast(pa.float64(), safe=False).to_numpy()
    return None


def _parts(cells: pa.ChunkedArray) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The distinct days as text, and each cell's place among them and its time of day."""
    coded = cells.combine_chunks().dictionary_encode()
    text = pc.replace_substring(pc.utf8_lower(coded.dictionary), "\n", " ")
    days, clocks = (
        part.dictionary_encode() for part in pc.extract_regex(text, _DAY_AND_CLOCK).flatten()
    )
    at = coded.indices.to_numpy()
    offsets = _clocks(clocks.dictionary)[clocks.indices.to_numpy()]
    return days.dictionary.to_pylist(), days.indices.to_numpy()[at], offsets[at]


def looks_dated(cells: pa.ChunkedArray) -> bool:
    """Whether most of the first cells are dates."""
    first = cells.drop_null()[:25]
    # Trying decimals as dates would take most of the time that a wide table takes.
    if not len(first) or pc.all(pc.match_substring_regex(first, r"^-?\d*\.\d+$")).as_py():
        return False
    days, at, _ = _parts(first)
    readable = np.isfinite([[_day(day, order) for order in DATE_ORDERS] for day in days])
    return bool(readable[at].any(axis=1).mean() >= 0.5)


def dates(table: Table, column: str, cells: pa.ChunkedArray, stated: str, usual: str) -> Reading:
    """The instants in a column's ``cells``.

    The whole column decides whether the day or the month comes first, unless that is ``stated``.
    Where both fit, the ``usual`` order holds.
    """
    if (values := _iso(cells)) is not None:
        return Reading(values, "date")
    rows = np.flatnonzero(flags(cells.is_valid()))
    days, at, offsets = _parts(cells.drop_null())
    readings = {order: np.array([_day(day, order) for day in days]) for order in DATE_ORDERS}
    if usual not in DATE_ORDERS and all(re.match(r"\d+\.", day) for day in days):
        usual = "dmy"  # no country writes the month first with full stops
    orders = [stated] if stated else [o for o in DATE_ORDERS if o != "ymd" or usual == o]
    best, *others = sorted(orders, key=lambda o: (np.isnan(readings[o])[at].sum(), o != usual))

    def error(wrong: np.ndarray, problem: str) -> Exception:
        index = int(rows[wrong.argmax()])
        return table.error(index, column, f"{cells[index].as_py()!r} {problem}")

    instants = 86_400e6 * readings[best][at] + offsets
    if np.isnan(instants).any():
        raise error(
            np.isnan(instants),
            "is no date, or not in the order of the column's other dates. Write it like "
            "2020-12-31 23:59, or list it under `missing` if it stands for an empty cell.",
        )
    for other in others if best != usual else ():
        if np.isfinite(readings[other]).all() and (two := readings[other] != readings[best]).any():
            raise error(
                two[at],
                "may have the day or the month first, and no other row tells which. "
                'Set date_order = "dmy" or date_order = "mdy" beside `file`.',
            )
    values = np.full(len(cells), np.nan)
    values[rows] = instants
    alike = np.array_equal(readings["dmy"], readings["mdy"]) and best != "ymd"
    return Reading(values, "date" if alike else best)
