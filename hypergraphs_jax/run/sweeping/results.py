"""A sweep's tables, and its trials as runs."""

import statistics
from functools import cached_property
from typing import Any

import pyarrow as pa

from hypergraphs_jax.errors import DivergedError, InputError
from hypergraphs_jax.run.preparation import Outcome, with_split
from hypergraphs_jax.run.sweeping.plan import Plan
from hypergraphs_jax.run.sweeping.records import Records
from hypergraphs_jax.run.trained import Run
from hypergraphs_jax.scores import chosen_metric, merit
from hypergraphs_jax.training.loop import lowest

# A grid over these repeats a setting. They are averaged over, and never chosen.
_REPEATS = ("split_seed", "batch_seed")
_PARTS = ("validation", "test")


def _spread(name: str, trained: list[dict[str, Any]]) -> dict[str, float | None]:
    values = [row[name] for row in trained if row[name] is not None]
    return {
        name: statistics.fmean(values) if values else None,
        f"{name}_std": statistics.stdev(values) if len(values) > 1 else None,
    }


class Sweep:
    """What `sweep` returns."""

    def __init__(self, plan: Plan, records: Records) -> None:
        self._plan, self._records = plan, records
        self._keys = [key for key in plan.keys if key not in _REPEATS]
        rows = [
            self._row(i, records.outcome(i))
            for i in range(len(plan.trials))
            if not records.lacks([i])
        ]
        trained = next((row for row in rows if not row["diverged"]), None)
        if trained is None:
            raise DivergedError
        self._rows = [dict.fromkeys(trained) | row for row in rows]
        self._scores = [name for name in trained if name.startswith((*_PARTS, "network"))]
        assert plan.data.task is not None
        self.metric = chosen_metric(plan.trials[0].settings.metric, plan.data.task.kind)

    def _row(self, index: int, outcome: Outcome | None) -> dict[str, Any]:
        settings, seed = self._plan.trials[index]
        values = {key: getattr(settings, key) for key in self._plan.keys}
        values = {key: ",".join(v) if isinstance(v, tuple) else v for key, v in values.items()}
        row = {"trial": index, **values, "seed": seed, "diverged": outcome is None}
        if outcome is None:
            return row
        best = [lowest(curve) for curve in outcome.history]
        scores = {f"{p}_{name}": v for p in _PARTS for name, v in outcome.metrics[p].items()}
        alone = outcome.metrics.get("network", {})
        scores |= {f"network_{p}_{name}": v for p, own in alone.items() for name, v in own.items()}
        return row | {
            "best_epoch": statistics.fmean(check.epoch for check in best),
            **scores,
            "validation_loss": statistics.fmean(check.validation_loss for check in best),
        }

    @property
    def table(self) -> pa.Table:
        """A row for each trial: its settings, its seed and its scores."""
        return pa.Table.from_pylist(self._rows)

    @cached_property
    def _ranked(self) -> list[tuple[dict[str, Any], list[int]]]:
        """Each setting's summary with its trained trials, the best first."""
        groups: dict[tuple, list[dict[str, Any]]] = {}
        for row in self._rows:
            groups.setdefault(tuple(row[key] for key in self._keys), []).append(row)
        found = []
        for values, rows in groups.items():
            trained = [row for row in rows if not row["diverged"]]
            summary = dict(zip(self._keys, values, strict=True))
            summary |= {"trials": len(rows), "diverged": len(rows) - len(trained)}
            for name in self._scores:
                summary |= _spread(name, trained)
            found.append((summary, [row["trial"] for row in trained]))
        return sorted(found, key=lambda each: self._rank(each[0]))

    def _rank(self, summary: dict[str, Any]) -> tuple[float, ...]:
        """A mean over the seeds that survived would flatter a setting, so failures come first."""
        score = merit(self.metric, summary[f"validation_{self.metric}"] or 0)
        return summary["diverged"] / summary["trials"], -score, summary["validation_loss"] or 0

    @property
    def summary(self) -> pa.Table:
        """A row for each setting, the best first: each score's mean and standard deviation."""
        return pa.Table.from_pylist([summary for summary, _ in self._ranked])

    @property
    def best_trial(self) -> int:
        """The first seed of the setting with the best mean validation score."""
        return self._ranked[0][1][0]

    @cached_property
    def best(self) -> Run:
        """The run of `best_trial`."""
        return self.run(self.best_trial)

    def run(self, trial: int) -> Run:
        """A trial, by its number in `table`, as `fit` would have returned it."""
        plan, known = self._plan, [row["trial"] for row in self._rows if not row["diverged"]]
        if trial not in known or (outcome := self._records.outcome(trial)) is None:
            raise InputError(f"Trial {trial!r} diverged or does not exist. See the sweep's table.")
        if self._row(trial, outcome) not in self._rows:
            raise InputError(f"Another sweep has replaced this one's {self._records.folder}.")
        return Run(
            model=plan.model,
            preset=plan.preset,
            data=with_split(plan.data, plan.trials[trial].settings.split_seed),
            **plan.trials[trial]._asdict(),
            **self._records.shared(trial),
            **outcome._asdict(),
        )
