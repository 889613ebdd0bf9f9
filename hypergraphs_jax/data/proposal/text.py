"""Write entries as TOML that is easy to edit."""

import json
import logging
import re
import textwrap
from dataclasses import dataclass, field
from typing import Any

from hypergraphs_jax.data.described.spec import FEATURE_KINDS

log = logging.getLogger(__name__)

_MOST_LISTED = 20


def _one_line(note: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f]", " ", note)


@dataclass
class Entry:
    """A table of a graph.toml, with comments. Empty values are not written."""

    title: str
    values: dict[str, Any]
    notes: list[str] = field(default_factory=list)

    def warn(self, note: str) -> None:
        """Add a comment that the user must not miss, and so log it too."""
        self.notes.append(note)
        log.warning("%s", _one_line(note))

    def left_out(self, name: str, reason: str, *, aloud: bool = False) -> None:
        """Say why something is not used."""
        (self.warn if aloud else self.notes.append)(f"Left out: {name} ({reason.rstrip('.')}).")

    def __str__(self) -> str:
        lines = [self.title]
        for key, value in self.values.items():
            if key in FEATURE_KINDS and len(value) > 1:  # a line each, to delete or comment out
                lines += [f"{key} = [", *(f"  {_value(name)}," for name in value), "]"]
            elif value:
                lines.append(f"{key} = {_value(value)}")
        for note in self.notes:
            plain = _one_line(note)
            lines += textwrap.wrap(plain, 100, initial_indent="# ", subsequent_indent="#   ")
        return "\n".join(lines).strip() + "\n"


def listed(title: str, names: list[str]) -> list[str]:
    """A note with the first of these names, if there are any."""
    more = ", ..." if len(names) > _MOST_LISTED else "."
    return [f"{title}: {', '.join(names[:_MOST_LISTED])}{more}"] if names else []


def toml_key(name: str) -> str:
    """The name as a key, in quotes where it needs them."""
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _value(name)


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{toml_key(k)} = {_value(v)}' for k, v in value.items())} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
