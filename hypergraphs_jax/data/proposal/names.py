"""What the names of columns and files suggest."""

import re
from collections.abc import Iterable

from hypergraphs_jax.data.tables.source import SPLITS


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


ID = _set("id uid uuid key code zip")
NAME = _set("name title")
SOURCE = _set("source src from head citing follower sender child start")
END = SOURCE | _set("target dst tgt to tail cited followee friend parent manager end node")
END |= _set("follow followed cite neighbor neighbour receiver")
KIN = END - _set("source src from head start target dst tgt to tail end node")
KIND = _set("kind type relation relationship metaedge predicate rel")
LABEL = _set("label class target y outcome")
TOPIC = _set("genre category topic field subject section area")
WEIGHT = _set("weight rating score count strength star")
SPLIT = frozenset(SPLITS)
TIME = _set("time timestamp date datetime year ts")
RECORD = _set("order invoice basket cart session transaction receipt visit event")
PEOPLE = _set("actor cast director writer producer author creator artist composer editor person")
_FILLER = ID | NAME | END | _set("a b x y u v column entity vertice data metadata info feature")
_FILLER |= SPLIT | _set("label split edge")


def words(name: str) -> list[str]:
    """The words of a name, in lower case and in the singular, without digits."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower().replace("people", "person")
    found = [re.sub(r"(?<=[rnt])ies$", "y", word) for word in re.findall(r"[^\W\d_]+", spaced)]
    return [re.sub(r"(?<=ss)es$|(?<=..[^sui])s$", "", word) for word in found]


def subject(name: str) -> str:
    """The thing that a name speaks of: "actor" for ``actor_1_name``, none for ``source_id``."""
    return "_".join(word for word in words(name) if word not in _FILLER)


def whole_of(part: str) -> str:
    """The table that a file's name is a part of: "sales" for ``sales_2024`` or ``train_sales``."""
    pieces = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", part))
    return "_".join(piece for piece in pieces if piece.lower() not in SPLIT | {"part"})


def fresh(name: str, taken: Iterable[str]) -> str:
    """The name, with a number after it if it is taken."""
    taken = set(taken)
    options = [name, *(f"{name}_{number + 2}" for number in range(len(taken)))]
    return next(option for option in options if option not in taken)
