"""Get the results of many runs, training only those that are not stored."""

import warnings
from collections.abc import Iterable

import pandas as pd
from torch import nn

from taskcg.base import machine
from taskcg.base.folders import Folder
from taskcg.runs.records import Record, table
from taskcg.runs.run import Run
from taskcg.runs.store import NewerFormatError, Store
from taskcg.runs.summary import summarise
from taskcg.usercode.benchmarks import named_apart
from twinaudit.errors import InputError
from twinaudit.terminal import counted, say

TOLERANCE = 0.02  # how far a retrained model's scores may lie from its record's


def records_of(
    by_key: dict[str, Run],
    store: Store,
    device: str | None,
    scheduler: str | None,
    workers: int | None = None,
) -> dict[str, Record]:
    """The runs' records by key, once those that are missing have been trained."""
    (machine.pick_device if scheduler is None else machine.check_device_name)(device)
    found = {key: store.record(run) for key, run in by_key.items()}
    missing = [by_key[key] for key, record in found.items() if not record]
    stored = len(found) - len(missing)
    say(f"{counted(len(found), 'run')}: {stored} stored, {len(missing)} missing.")
    try:
        if missing:
            from taskcg.sweeps.dispatch import train_all  # importing Dask takes a second

            train_all(missing, store, device, scheduler, workers)
    finally:
        try:
            summarise(store)
        except (OSError, NewerFormatError) as error:
            warnings.warn(f"summary.csv is not up to date: {error}", stacklevel=3)
    return {key: record or store.stored(by_key[key]) for key, record in found.items()}


def sweep(
    runs: Iterable[Run],
    outputs: Folder = None,
    device: str | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """The runs' scores, with the columns of summary.csv: a row for each run and each `eval_k`.

    Missing runs train on a local Dask cluster of `workers` processes, by default one for each
    core or several for each GPU, or on the cluster at `scheduler`. Each is stored in `outputs` as
    it ends. If one fails, the others finish, and then this raises a RuntimeError that names it.
    """
    runs = [runs] if isinstance(runs, Run) else list(runs)
    if not all(isinstance(run, Run) for run in runs):
        raise InputError("sweep takes a list of taskcg.Run")
    if workers is not None and workers < 1:
        raise InputError(f"workers = {workers}, but it must be at least 1")
    if workers is not None and scheduler is not None:
        warnings.warn("workers does nothing here: a scheduler has its own", stacklevel=2)
    asked = {(run.key, run.profile, run.experiment): run for run in runs}
    by_key = {key: run for (key, *_), run in asked.items()}
    stored = records_of(by_key, Store(outputs), device, scheduler, workers) if runs else {}
    benches, records = named_apart([run.bench for run in asked.values()]), []
    for ((key, *_), run), bench in zip(asked.items(), benches, strict=True):
        # A record may have been stored under another label, or for the same recipe in other words.
        labels = run.model_dump(include={"experiment", "profile", "changes"})
        settings = stored[key].run | labels | {"benchmark": bench.name}
        records.append(stored[key].model_copy(update={"run": settings}))
    return table(records)


def scores(record: Record) -> pd.DataFrame:
    return table([record]).set_index("eval_k")[["seen", "full", "final"]]


def load_model(
    run: Run, outputs: Folder = None, device: str | None = None, scheduler: str | None = None
) -> nn.Module:
    """A run's model, on the CPU. If its checkpoint is absent, it is trained on `device`.

    Training again can end otherwise on another processor. So such a model is kept apart, in
    `retrained/`, and handed out only if it scores as the run's record says.
    """
    if run.model:
        run.model.check_unchanged()
    store, wanted = Store(outputs), {run.key: run}
    record = store.record(run) or records_of(wanted, store, device, scheduler)[run.key]
    if (model := store.model(run, record)) is not None:
        return model
    apart = Store(store.folder / "retrained", alone=True)
    if (model := apart.model(run, record)) is None:
        say(f"{run.name} has no checkpoint, so it will be trained.")
        apart.record_path(run).unlink(missing_ok=True)
        records_of(wanted, apart, device, scheduler)
        model = apart.model(run, record)
    gap = (scores(apart.stored(run)) - scores(record)).abs().max(axis=None)
    if model is None or gap > TOLERANCE:
        raise InputError(
            f"{run.name} was trained again, and a score differs by {gap:.2f} from its record's, "
            "which stays. taskcg.fit gives a model with its own scores. This one is kept with its "
            f"own record: give outputs={str(apart.folder)!r}."
        )
    return model
