"""A direct model's accuracy on a test task, predicted from the split alone."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from taskcg.audits import saturating
from taskcg.base.files import Folder
from taskcg.base.settings import digest
from taskcg.model import POSITIONS
from taskcg.runs.records import Record
from taskcg.runs.store import current_records, run_of
from taskcg.splits.measures import measure
from taskcg.tasks.coverage import shifts
from taskcg.tasks.equivalence import Overlaps
from taskcg.tasks.modules import BENCHMARKS, Benchmark, without_identity

SHIPPED = Path(__file__).with_name("forecast.json")
# Splits of one figure resemble each other, so they are held out together.
EXPERIMENTS = {"random": "coverage", "systematic": "coverage"}
EXPERIMENTS |= {"shifted_positions": "shifted", "shifted_pairs": "shifted"}
# The weights of the first release, in the order of `features`. Kinds of split that came later had
# no part in choosing its terms, so they test it afresh.
FIRST_WEIGHTS = [0.045, -0.1, -0.955, -0.902, -0.034, -0.415, -0.698, 0.011]
FIRST_FITTED_ON = ["within_k", "shared_classes", "equivalents", "coverage", "twin_free"]
RANGES = ["training_tasks", "k", "slots", "unseen_positions", "unseen_pairs"]


def annotated(tasks: pd.DataFrame) -> pd.DataFrame:
    """The measures, with the slots and whether the closest task differs only in where `id` is."""
    pairs = zip(tasks.task, tasks.closest, strict=True)
    padding = [without_identity(ours) == without_identity(theirs) for ours, theirs in pairs]
    return tasks.assign(slots=tasks.task.map(len), by_padding=padding)


def features(tasks: pd.DataFrame) -> pd.DataFrame:
    """Corrections to the agreement. All are zero when it is: then there is nothing to copy."""
    agreement, twins, slots = tasks.agreement, tasks.twins, tasks.slots
    terms = {
        "agreement, with no twin": agreement * (twins == 0),
        "a twin with other modules or another order": (twins > 0) & ~tasks.by_padding,
        "one twin, by padding": (twins == 1) & tasks.by_padding,
        "two twins, by padding": (twins == 2) & tasks.by_padding,
        "three or more twins, by padding": (twins >= 3) & tasks.by_padding,
        "agreement × share of positions unseen": agreement * tasks.unseen_positions / slots,
        "agreement × share of pairs unseen": agreement * tasks.unseen_pairs / (slots - 1).clip(1),
        "agreement, if positions are relative": agreement * (tasks.positions == "relative"),
    }
    return pd.DataFrame(terms, dtype=float)


def fit_weights(tasks: pd.DataFrame) -> dict[str, float]:
    """Each run counts once. A term that few tasks have is pulled towards no correction."""
    from sklearn.linear_model import Ridge  # an audit need not wait for this import

    terms, share = features(tasks), 1 / tasks.groupby("run").run.transform("size")
    model = Ridge(alpha=0.1, fit_intercept=False)
    model.fit(terms, tasks.actual - tasks.agreement, sample_weight=share)
    return dict(zip(terms.columns, model.coef_.round(3).tolist(), strict=True))


def predict(weights: dict[str, float] | list[float], tasks: pd.DataFrame) -> pd.Series:
    terms = features(tasks)
    return (tasks.agreement + terms @ pd.Series(weights, terms.columns)).clip(0, 1)


class Forecast(BaseModel):
    """The weights of the terms, and how far they can be trusted."""

    weights: dict[str, float]
    runs: int
    errors: dict[str, float]  # per run, on held-out experiments: for "all", and each benchmark
    worst: float
    spread: float  # nine in ten of those errors are no larger
    agreement_error: float  # the mean error of agreement alone
    ranges: dict[str, tuple[int, int]]


@cache
def shipped() -> Forecast:
    return Forecast.model_validate_json(SHIPPED.read_bytes())


def measured_tasks(records: Iterable[Record], own: Iterable[Benchmark]) -> list[pd.DataFrame]:
    """For each run whose modules are at hand: its test tasks' measures and accuracies."""
    own, groups, frames = list(own), defaultdict(list), []
    for record in records:
        if (run := run_of(record, own)) and run.key == record.key:
            groups[run.bench].append((run, record, *run.tasks()))
    for bench, group in groups.items():
        overlaps = Overlaps(bench, {t for *_, train, test in group for t in train + test})
        measures = {}
        for run, record, train, test in group:
            if (setting := (run.split, run.seed)) not in measures:
                measures[setting] = annotated(measure(bench, train, test, overlaps)).assign(
                    **shifts(bench, train, test), orders=len(set(map(without_identity, train)))
                )
            kind = "own_modules" if bench.own else record.run["split"]["kind"]
            about = {
                "run": run.key,
                "experiment": EXPERIMENTS.get(kind, kind),
                "name": run.name,
                "benchmark": bench.name,
                "positions": run.positions,
                "profile": run.profile,
                "seed": run.seed,
                "setting": digest(record.run | {"seed": None}),
                "training_tasks": len(train),
                "k": run.split.k,
            }
            scores = record.by_task().rename(columns={"full": "actual"})[["task", "actual"]]
            about["full"] = record.evaluations[run.split.k].scores()["full"]
            frames.append(measures[setting].merge(scores).assign(**about))
    return frames


def is_of_the_papers_kind(record: Record) -> bool:
    """Whether its model is one that the forecast speaks of, however long it trained."""
    same_model = record.run["changes"].keys() <= {"steps", "curriculum"}
    return same_model and record.run["positions"] in POSITIONS


def score_forecast(
    profile: str = "fast", outputs: Folder = None, own: Iterable[Benchmark] = ()
) -> tuple[pd.DataFrame, Forecast]:
    """Predict each stored, fitted direct run from the runs of all *other* experiments.

    The table has `predicted` and `actual`, and two baselines: those runs' `mean`, and the run's
    own `agreement`. It also has `saturating`, a rival that is held out in the same way, and
    `first`, the forecast of the first release, for the experiments that it never saw.

    The forecast beside the table is fitted and scored on the built-in benchmarks, with the lowest
    seed of each setting: more seeds of an easy setting would only flatter it. Later seeds are
    marked `repeat`. They and runs of the benchmarks in `own` are predicted, and never fitted on.
    """
    stored = current_records(outputs, profile, shared_with=None)
    records = [r for r in stored if r.run["style"] == "direct" and not r.underfit]
    frames = measured_tasks(filter(is_of_the_papers_kind, records), own)
    if len({frame.experiment[0] for frame in frames} - {"own_modules"}) < 2:
        raise LookupError(f"scoring needs fitted direct {profile} runs of at least two experiments")
    tasks = pd.concat(frames, ignore_index=True)
    tasks["repeat"] = tasks.seed > tasks.groupby("setting").seed.transform("min")
    usable = tasks[tasks.benchmark.isin(BENCHMARKS) & ~tasks.repeat]
    for experiment, held_out in tasks.groupby("experiment"):
        rest = usable[usable.experiment != experiment]
        tasks.loc[held_out.index, "predicted"] = predict(fit_weights(rest), held_out)
        tasks.loc[held_out.index, "saturating"] = saturating.predict(saturating.fit(rest), held_out)
        tasks.loc[held_out.index, "mean"] = rest.groupby("run").actual.mean().mean()
    tasks["first"] = predict(FIRST_WEIGHTS, tasks).mask(tasks.experiment.isin(FIRST_FITTED_ON))
    by_run = tasks.groupby(
        ["experiment", "benchmark", "profile", "seed", "name", "run"], as_index=False
    )
    runs = by_run[["predicted", "full", "mean", "agreement", "saturating", "first"]].mean()
    runs["repeat"] = runs.run.isin(tasks.run[tasks.repeat])
    runs = runs.rename(columns={"full": "actual"})  # the run's own score, as in summary.csv
    errors = (runs.predicted - runs.actual).abs()[runs.run.isin(usable.run)]
    return runs, Forecast(
        weights=fit_weights(usable),
        runs=len(errors),
        errors={"all": round(errors.mean(), 3), **errors.groupby(runs.benchmark).mean().round(3)},
        worst=round(errors.max(), 3),
        spread=round(errors.quantile(0.9), 3),
        agreement_error=round((runs.agreement - runs.actual).abs()[errors.index].mean(), 3),
        ranges={name: (usable[name].min(), usable[name].max()) for name in RANGES},
    )


def refit() -> None:
    """Rewrite the forecast that audits use, from the stored runs. `make forecast` calls this."""
    SHIPPED.write_text(score_forecast()[1].model_dump_json(indent=2) + "\n", encoding="utf-8")
