"""How well agreement, the audit's forecast, predicts the accuracy of the stored direct models."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from taskcg.base.folders import Folder, digest
from taskcg.base.machine import torch_defaults
from taskcg.measures import Overlaps
from taskcg.model import POSITIONS
from taskcg.modules import Benchmark
from taskcg.runs.records import Record, is_built_in
from taskcg.runs.store import load_records, run_of

# The kinds of split that share a figure.
EXPERIMENTS = {"random": "coverage", "systematic": "coverage"}
EXPERIMENTS |= {"shifted_positions": "shifted", "shifted_pairs": "shifted"}
COLUMNS = ["experiment", "benchmark", "seed", "name", "run", "setting", "predicted", "actual"]


def is_forecast(record: Record) -> bool:
    """Whether it is a direct model of the paper's kind that fits its training tasks."""
    run = record.run
    usual = run["changes"].keys() <= {"steps", "curriculum"} and run["positions"] in POSITIONS
    at_own_k = run["split"]["k"] in record.evaluations
    return usual and at_own_k and run["style"] == "direct" and not record.underfit


def rows_of(records: Iterable[Record], own: list[Benchmark]) -> Iterator[list[Any]]:
    """The COLUMNS of each run whose modules are at hand."""
    groups = defaultdict(list)
    for record in records:
        if (run := run_of(record, own)) and run.key == record.key:
            groups[run.bench].append((run, record, *run.tasks()))
    for bench, group in groups.items():
        overlaps = Overlaps(bench, {t for *_, train, test in group for t in train + test})
        for run, record, train, test in group:
            kind = record.run["split"]["kind"] if is_built_in(bench.name) else "own_modules"
            about = [EXPERIMENTS.get(kind, kind), bench.name, run.seed, run.name, run.key]
            predicted = float(overlaps.closest(train, test)[0].mean())
            actual = record.evaluations[run.split.k].scores()["full"]
            yield [*about, digest(record.run | {"seed": None}), predicted, actual]


@torch_defaults()
def score_forecast(
    profile: str = "fast", outputs: Folder = None, own: Iterable[Benchmark] = ()
) -> tuple[pd.DataFrame, dict[str, float]]:
    """A row for each stored, fitted direct run, and the mean error on each benchmark.

    `predicted` is the split's mean agreement, `actual` the run's `full`, and `error` their
    distance. The means count each setting once, by its lowest seed, since more seeds of an easy
    setting would only flatter them; later seeds are marked `repeat`. `own` adds your benchmarks.
    """
    records = filter(is_forecast, load_records(outputs, profile))
    runs = pd.DataFrame(rows_of(records, list(own)), columns=COLUMNS)
    runs = runs.sort_values(["experiment", "benchmark", "seed", "name"], ignore_index=True)
    runs["error"] = (runs.predicted - runs.actual).abs().astype(float)
    runs["repeat"] = runs.duplicated("setting")
    errors = runs[~runs.repeat].groupby("benchmark").error.mean()
    return runs.drop(columns="setting"), errors.to_dict()
