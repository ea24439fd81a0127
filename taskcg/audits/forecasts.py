"""How well agreement, the audit's forecast, predicts the accuracy of the stored direct models."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from taskcg.base.folders import Folder, digest
from taskcg.base.machine import torch_defaults
from taskcg.measures import Overlaps
from taskcg.model import POSITIONS
from taskcg.runs.records import Record, is_built_in
from taskcg.runs.store import load_records, run_of

# The kinds of split that share a figure.
EXPERIMENTS = {"random": "coverage", "systematic": "coverage"}
EXPERIMENTS |= {"shifted_positions": "shifted", "shifted_pairs": "shifted"}
COLUMNS = ["experiment", "benchmark", "seed", "name", "run", "predicted", "actual", "error"]


def is_forecast(record: Record) -> bool:
    """Whether it is a direct model of the paper's kind that fits its training tasks."""
    run = record.run
    usual = run["changes"].keys() <= {"steps", "curriculum"} and run["positions"] in POSITIONS
    at_own_k = run["split"]["k"] in record.evaluations
    return usual and at_own_k and run["style"] == "direct" and not record.underfit


def rows_of(records: Iterable[Record], own: Sequence[Any], repeats: bool) -> Iterator[list[Any]]:
    """The COLUMNS of each run whose modules are at hand."""
    groups, met = defaultdict(list), set[str]()
    for record in sorted(records, key=lambda record: record.run["seed"]):
        repeat = (setting := digest(record.run | {"seed": None})) in met
        if (repeats or not repeat) and (run := run_of(record, own)) and run.key == record.key:
            met.add(setting)
            groups[run.behaviour].append((run, record, repeat))
    for group in groups.values():  # runs share the slow parts with those of the same modules
        bench, cases = group[0][0].bench, {(run.split, run.seed) for run, *_ in group}
        sides = {(split, seed): split.tasks(bench, seed) for split, seed in cases}
        overlaps = Overlaps(bench, {t for train, test in sides.values() for t in train + test})
        levels = {case: float(overlaps.closest(*both)[0].mean()) for case, both in sides.items()}
        for run, record, repeat in group:
            kind = record.run["split"]["kind"] if is_built_in(run.bench.name) else "own_modules"
            about = [EXPERIMENTS.get(kind, kind), run.bench.name, run.seed, record.name, record.key]
            level, scores = levels[run.split, run.seed], record.evaluations[run.split.k].scores()
            yield [*about, level, scores["full"], abs(level - scores["full"]), repeat]


@torch_defaults()
def score_forecast(
    profile: str = "fast", outputs: Folder = None, own: Sequence[Any] = (), repeats: bool = True
) -> tuple[pd.DataFrame, dict[str, float]]:
    """A row for each stored, fitted direct run, and the mean error on each benchmark.

    `predicted` is the split's mean agreement, `actual` the run's `full`, and `error` their
    distance. The means count each setting once, by its lowest seed, lest easy ones flatter them.
    Later seeds are marked `repeat`, or without `repeats` left out. `own` adds your benchmarks.
    """
    rows = rows_of(filter(is_forecast, load_records(outputs, profile)), own, repeats)
    runs = pd.DataFrame(rows, columns=[*COLUMNS, "repeat"]).astype({"error": float, "repeat": bool})
    runs = runs.sort_values(["experiment", "benchmark", "seed", "name"], ignore_index=True)
    return runs, runs[~runs.repeat].groupby("benchmark").error.mean().to_dict()
