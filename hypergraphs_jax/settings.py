"""Settings that every model has, and the checking of any model's settings."""

import copy
import math
import numbers
import operator
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Literal, Self, get_args, get_origin

from hypergraphs_jax.errors import InputError, choices
from hypergraphs_jax.scores import Metric

_BOUNDS = {"at least": operator.ge, "above": operator.gt, "below": operator.lt}
_KINDS = {int: "a whole number", float: "a number", bool: "true or false"}


def setting(
    default: Any,
    *,
    least: float | None = None,
    above: float | None = None,
    below: float | None = None,
) -> Any:
    """A numeric field with bounds."""
    bounds = {"at least": least, "above": above, "below": below}
    return field(default=default, metadata={k: v for k, v in bounds.items() if v is not None})


def _convert(name: str, kind: Any, value: Any) -> Any:
    """A value, or its spelling on a command line, as the field's type."""
    if get_origin(kind) is Literal:
        if value not in get_args(kind):
            raise InputError(f"{name} cannot be {value!r}. {choices(str(value), get_args(kind))}")
        return value
    if get_origin(kind) is tuple:
        items = value.split(",") if isinstance(value, str) else value
        return tuple(text for item in items if (text := str(item).strip()))
    try:
        if kind is bool:
            return {"true": True, "false": False}[str(value).lower()]
        if isinstance(value, str | numbers.Real) and math.isfinite(number := kind(str(value))):
            return number
    except (KeyError, ValueError):
        pass
    raise InputError(f"{name} cannot be {value!r}. Give {_KINDS[kind]}.")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to split and train. docs/settings.md describes each field."""

    # What a setting bears on decides what a sweep's trials share. Any other changes the inputs.
    OF_OPTIMIZER: ClassVar = frozenset({"learning_rate", "weight_decay", "averaging"})
    OF_MODULE: ClassVar[frozenset[str]] = frozenset()  # numbers that it takes as tracers too
    OF_PROGRAM: ClassVar = frozenset(
        {"epochs", "most_steps", "patience", "check_every", "precision"}
    )

    members: int = setting(1, least=1)
    epochs: int = setting(200, least=1)
    most_steps: int = setting(1_000_000, least=1)
    patience: int = setting(8, least=1)
    check_every: int = setting(8, least=1)
    batch_size: int = setting(1024, least=1)
    draws: int = setting(1, least=1)
    learning_rate: float = setting(0.005, above=0)
    weight_decay: float = setting(0.0, least=0)
    averaging: float = setting(0.0, least=0, below=1)
    precision: Literal["float32", "bfloat16"] = "float32"
    metric: Metric = "auto"
    adapt_shares: bool = False
    mix_baselines: bool = True
    table_inputs: bool = True
    linear_start: bool = False
    link_loss: Literal["logistic", "balanced"] = "logistic"
    pair_features: bool = True
    near_weight: float = setting(2.25, least=1)
    folds: int = setting(5, least=1)
    link_steps: int = setting(48, least=1)
    pool: int = setting(1536, least=2)
    split_seed: int = setting(0, least=0)
    batch_seed: int = setting(0, least=0, below=2**31)
    hops: int = setting(3, least=0)
    max_metapaths: int = setting(16, least=1)
    prune_metapaths: bool = False
    metapaths: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for spec in fields(self):
            value = _convert(spec.name, spec.type, getattr(self, spec.name))
            for words, bound in spec.metadata.items():
                if not _BOUNDS[words](value, bound):
                    raise InputError(f"{spec.name} cannot be {value}. It must be {words} {bound}.")
            object.__setattr__(self, spec.name, value)

    @property
    def link_curvature(self) -> float | None:
        """The starting c of the space whose distances score links. None: inner products do."""
        return None

    @property
    def matmul_precision(self) -> str:
        """For the dense layers. Left to itself, an accelerator would round them to TF32 or bf16."""
        return {"float32": "highest", "bfloat16": "BF16_BF16_F32"}[self.precision]

    def traced(self, values: Mapping[str, Any]) -> Self:
        """A copy with these values unchecked, so that they may be tracers."""
        other = copy.copy(self)
        vars(other).update(values)
        return other

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with these values, which may be text as typed on a command line."""
        names = [spec.name for spec in fields(self)]
        for name in changes:
            if name not in names:
                raise InputError(f"Unknown setting {name!r}. {choices(name, sorted(names))}")
        return replace(self, **changes)
