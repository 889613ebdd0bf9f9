"""Bring a run that an earlier release saved up to today's format.

A step gets the saved values as plain dicts: the keys of ``run.json``, and ``metrics``, ``data``,
``state`` and ``params``. It states every value itself and reads no default of today, so that the
run predicts as it did. Adding, renaming or removing a setting needs a line in the latest step,
or a new step if the latest format has been released.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

Saved: TypeAlias = dict[str, Any]


def _stack_from_1(decision: Saved) -> Saved:
    """Each baseline was mixed into all before it, had one fold, and was used as it came."""
    plain, mix = {"floor": 0.0, "factor": 1.0, "offsets": 0.0}, list[Any]()
    for name, weight, state in decision["mix"]:
        state |= {"degree_power": 0, "damping": 0.9} if name == "label_propagation" else {}
        mix = [[other, share * (1 - weight), own] for other, share, own in mix]
        mix.append([name, weight, {"folds": [state], "calibration": plain}])
    network = plain | {"factor": 1 / decision["temperature"], "offsets": decision["offsets"]}
    rule = plain | {"threshold": decision["threshold"], "boost": 1.0}
    return {"network": network, "mix": mix, "rule": rule}


def _from_1(saved: Saved) -> None:
    state, kind = saved["state"], saved["data"]["kind"]
    saved["settings"] |= {"metric": "auto", "table_inputs": False}
    if saved["model"] == "msgat":
        saved["settings"]["edge_weights"] = False
        for own in state["states"].values():
            own["weighted"] = []
    for own in state["task_states"] if kind != "link" else ():
        own["table"] = []
        if kind == "regress":
            own["scale"] = [own.pop("mean"), own["scale"], None, None, None, None]
    if kind == "classify":
        state["decision"] = _stack_from_1(state["decision"])
    elif kind == "regress":
        state["decision"] = {"network": {"factor": 1.0}, "mix": [], "rule": {}}
    for relation in saved["data"]["relations"].values():
        relation["rows"] = None
    saved["weights_hash"] = None
    saved["data"]["signatures"] = []
    for nodes in saved["data"]["nodes"].values():
        nodes["known_as"] = None


_STEPS: dict[int, Callable[[Saved], None]] = {1: _from_1}
FORMAT_VERSION = max(_STEPS) + 1


def migrate(saved: Saved) -> None:
    """Change the saved values of any earlier format into those of `FORMAT_VERSION`."""
    for version in range(saved["format_version"], FORMAT_VERSION):
        _STEPS[version](saved)
