"""Means over stored runs, with a bootstrap over test tasks and seeds.

An *estimate* is an array: the mean first, and then its value in each bootstrap draw. Arithmetic on
estimates therefore carries their uncertainty along. It is NaN if no fitted run is behind it.
"""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taskcg.base.chance import stream
from taskcg.runs.records import POINT, Record, table
from taskcg.runs.store import run_of
from taskcg.splits.published import SharedGroups
from taskcg.tasks.modules import without_identity

DRAWS = 1000
SETTING = [*POINT, "eval_k"]
Estimate = NDArray[np.float64]
# Takes a run's scores by task, and gives one number for each task that counts.
Measure = Callable[[pd.DataFrame], Any]


def no_estimate() -> Estimate:
    return np.full(1 + DRAWS, np.nan)


def resampled(values: NDArray[np.float64], purpose: str) -> Estimate:
    """The mean of `values`, and of samples of them drawn with replacement."""
    if not len(values):
        return no_estimate()
    distinct, counts = np.unique(values, return_counts=True)
    # Drawing how often each value occurs is the same as drawing tasks, and far quicker.
    draws = stream(0, purpose).multinomial(len(values), counts / len(values), DRAWS)
    return np.concatenate([[values.mean()], draws @ distinct / len(values)])


class Evidence:
    """The rows of fitted runs, and each row's scores by task."""

    def __init__(self, rows: pd.DataFrame, by_task: Callable[[str, int], pd.DataFrame]) -> None:
        self.rows, self.by_task = rows[~rows.underfit], by_task

    @classmethod
    def of(cls, records: Iterable[Record]) -> "Evidence":
        by_key = {record.key: record for record in records}

        @cache
        def by_task(key: str, k: int) -> pd.DataFrame:
            record = by_key[key]
            scores = record.by_task(k)
            kind = record.run["split"]["kind"]
            if kind == "shared_classes" and (run := run_of(record)):
                known = set(map(without_identity, run.tasks()[0]))
                scores["twin"] = [without_identity(task) in known for task in scores.task]
            if kind == "shared_groups" and (run := run_of(record)):
                assert isinstance(run.split, SharedGroups)
                shared = run.split.has_group_in_training(run.bench, run.seed)
                scores["shared"] = scores.task.isin(compress(run.tasks()[1], shared))
            return scores

        rows = table(list(by_key.values()))
        return cls(rows.reindex(columns=rows.columns.union(POINT, sort=False)), by_task)

    def where(self, query: str = "", **values: object) -> "Evidence":
        rows = self.rows.query(query) if query else self.rows
        for name, value in values.items():
            rows = rows[rows[name].isin([value])]
        return Evidence(rows, self.by_task)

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
        return float(self.rows.groupby(SETTING, dropna=False).seen.mean().mean())

    @property
    def seeds(self) -> int:
        """The fewest seeds of any setting."""
        return int(self.rows.groupby(SETTING, dropna=False).seed.nunique().min())

    def mean(self, measure: Measure = lambda tasks: tasks.full) -> Estimate:
        """Each setting counts once, however many seeds it has."""
        settings = []
        for _, rows in self.rows.sort_values("seed").groupby(SETTING, dropna=False):
            runs = [
                resampled(np.asarray(measure(self.by_task(key, k)), dtype=float), f"{key} {k}")
                for key, k in zip(rows.run, rows.eval_k, strict=True)
            ]
            seeds = np.array([run for run in runs if not np.isnan(run[0])])  # [seeds, 1 + DRAWS]
            if len(seeds):
                # Settings with as many seeds share these draws, as they share the seeds.
                times = stream(0, "seeds").multinomial(
                    len(seeds), [1 / len(seeds)] * len(seeds), DRAWS
                )
                settings.append((seeds * np.vstack([np.ones(len(seeds)), times]).T).mean(0))
        return np.mean(settings, axis=0) if settings else no_estimate()
