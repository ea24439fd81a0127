"""Means over stored runs, with a bootstrap over test tasks and seeds.

An *estimate* is an array: the mean first, and then its value in each bootstrap draw. Arithmetic on
estimates therefore carries their uncertainty along. It is NaN if no fitted run is behind it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taskcg.base.chance import stream
from taskcg.runs.records import POINT, Record, table
from taskcg.runs.run import Run
from taskcg.runs.store import run_of
from taskcg.splits.published import SharedGroups
from taskcg.tasks.modules import without_identity

DRAWS = 1000
SETTING = [*POINT, "eval_k"]
OF_RUN = ["run", "seed", "seen", "underfit"]
Estimate = NDArray[np.float64]


def no_estimate() -> Estimate:
    return np.full(1 + DRAWS, np.nan)


def resampled(values: NDArray[np.float64], purpose: str) -> Estimate:
    """The mean of `values`, and of samples of them drawn with replacement."""
    distinct, counts = np.unique(values, return_counts=True)
    # Drawing how often each value occurs is the same as drawing tasks, and far quicker.
    draws = stream(0, purpose).multinomial(len(values), counts / len(values), DRAWS)
    return np.concatenate([[values.mean()], draws @ distinct / len(values)])


@cache
def seed_weights(seeds: int) -> NDArray[np.float64]:
    """How often each seed counts in the mean and in each draw: [seeds, 1 + DRAWS].

    Settings with as many seeds share these draws, as they share the seeds.
    """
    times = stream(0, "seeds").multinomial(seeds, [1 / seeds] * seeds, DRAWS)
    return np.vstack([np.ones(seeds), times]).T


class Scores:
    """A run's scores at one k, task by task. Naming the tasks is slow, and few rules need it."""

    def __init__(self, record: Record, k: int) -> None:
        self.record, self.k, counts = record, k, record.evaluations[k]
        self.full, self.final = np.divide([counts.full, counts.final], counts.examples)

    @cached_property
    def task(self) -> pd.Series:
        return self.record.by_task(self.k).task

    @cached_property
    def run(self) -> Run:
        run = run_of(self.record)
        assert run, "claims are about the built-in benchmarks"
        return run

    @cached_property
    def twin(self) -> pd.Series:
        known = set(map(without_identity, self.run.tasks()[0]))
        return self.task.map(lambda task: without_identity(task) in known)

    @cached_property
    def shared(self) -> pd.Series:
        run = self.run
        assert isinstance(run.split, SharedGroups)
        shared = run.split.has_group_in_training(run.bench, run.seed)
        return self.task.isin(compress(run.tasks()[1], shared))


# Gives one number for each of a run's tasks that counts.
Measure = Callable[[Scores], Any]


class Evidence:
    """The rows of fitted runs, and each row's scores by task."""

    def __init__(self, rows: pd.DataFrame, by_task: Callable[[str, int], Scores]) -> None:
        if "setting" not in rows:  # a part of other evidence has been through this already
            rows = rows[~rows.underfit]
            rows = rows.assign(setting=rows.groupby(SETTING, dropna=False).ngroup())
        self.rows, self.by_task = rows, by_task

    @classmethod
    def of(cls, records: Iterable[Record]) -> "Evidence":
        by_key = {record.key: record for record in records}
        rows = table(list(by_key.values())).reindex(columns=[*SETTING, *OF_RUN])
        return cls(rows, cache(lambda key, k: Scores(by_key[key], k)))

    def where(self, query: str = "", **values: object) -> "Evidence":
        rows = self.rows.query(query) if query else self.rows
        matches = [rows[name].isin([value]) for name, value in values.items()]
        return Evidence(rows[np.all(matches, axis=0)] if matches else rows, self.by_task)

    def values(self, name: str) -> list[Any]:
        return sorted(self.rows[name].dropna().unique())

    def shared_by(self, name: str, groups: Iterable[object]) -> "Evidence":
        """Only the settings stored for each of `groups`, so that their means are comparable."""
        groups = list(groups)
        rows = self.rows[self.rows[name].isin(groups)]
        rest = rows.groupby([column for column in SETTING if column != name], dropna=False)
        return Evidence(rows[rest[name].transform("nunique") == len(groups)], self.by_task)

    @property
    def seen(self) -> float:
        return float(self.rows.seen.groupby(self.rows.setting).mean().mean())

    @property
    def seeds(self) -> int:
        """The fewest seeds of any setting."""
        return int(self.rows.seed.groupby(self.rows.setting).nunique().min())

    def mean(self, measure: Measure = lambda tasks: tasks.full) -> Estimate:
        """Each setting counts once, however many seeds it has."""
        rows, settings = self.rows, defaultdict[int, list[Estimate]](list)
        in_order = sorted(zip(rows.setting, rows.seed, rows.run, rows.eval_k, strict=True))
        for setting, _, key, k in in_order:
            if len(values := np.asarray(measure(self.by_task(key, k)), dtype=float)):
                settings[setting].append(resampled(values, f"{key} {k}"))
        means = [(np.array(runs) * seed_weights(len(runs))).mean(0) for runs in settings.values()]
        return np.mean(means, axis=0) if means else no_estimate()
