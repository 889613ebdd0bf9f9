"""Whole numbers as ids, categories or classes: ``58`` and ``58.0`` are one."""

from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

Texts = TypeVar("Texts", pa.Array, pa.ChunkedArray)


def plain(texts: Texts) -> Texts:
    """The texts with whole numbers spelled whole: ``58`` for the ``58.0`` that pandas writes."""
    if not any(
        pc.any(pc.ends_with(texts, ending)).as_py() for ending in (".0", ",0", ".00", ",00")
    ):
        return texts
    return pc.replace_substring_regex(texts, r"^(-?\d+)[.,]00?$", r"\1")


def respelled(texts: pa.Array, known: pa.Array) -> pa.Array:
    """The texts, with each whole number spelled as it is among the ``known`` ones.

    One that is not among them gets its `plain` spelling if the texts have several numbers in both,
    as exports do that were put together. A single such pair is taken for two names.
    """
    own, theirs = plain(texts), plain(known)
    if own is texts and theirs is known:
        return texts
    spelled = pc.if_else(pc.is_in(own, theirs), known.take(pc.index_in(own, theirs)), texts)
    pointed = own.filter(pc.not_equal(texts, own)).unique()
    if (pc.sum(pc.is_in(pointed, texts)).as_py() or 0) > 1:
        spelled = pc.if_else(pc.is_in(own, theirs), spelled, own)
    return pc.if_else(pc.is_in(texts, known), texts, spelled)
