"""Get the results of many runs, training only those that are not stored."""

import queue
import uuid
import warnings
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing, suppress
from typing import Any

import pandas as pd
from distributed import Client, Future

from taskcg.base import machine
from taskcg.base.files import Folder
from taskcg.base.terminal import counted
from taskcg.model import Transformer
from taskcg.runs.records import Record, table
from taskcg.runs.run import Run
from taskcg.runs.store import Store
from taskcg.sweeps import cluster
from taskcg.sweeps.cluster import Result
from taskcg.sweeps.progress import Progress, duration, estimate, work

STACK = 32
STACK_TOKENS = 1 << 18  # in one step of a stack; this bounds its memory


def group(runs: list[Run], on_gpu: bool) -> list[list[Run]]:
    """Jobs, the longest first: single runs for a CPU, and stacks of one shape for a GPU."""
    alike = defaultdict(list)
    for run in runs:
        alike[run.shape, run.recipe].append(run)
    jobs = []
    for (shape, recipe), members in alike.items():
        size = min(STACK, STACK_TOKENS // (recipe.batch * shape.context) or 1) if on_gpu else 1
        jobs += [members[start : start + size] for start in range(0, len(members), size)]
    return sorted(jobs, key=lambda job: -sum(map(work, job)))


def results(
    client: Client,
    jobs: list[list[Run]],
    device: str | None,
    progress: Progress,
    is_missing: Callable[[Run], bool],
) -> Generator[tuple[Run, Result]]:
    """Keep every worker busy, and yield results as they come. Closing this stops the training.

    A job is submitted only when a worker is free, so one that another sweep has finished in the
    meantime is skipped, and finished results never pile up in the workers' memory.
    """
    topic, running = f"taskcg-{uuid.uuid4().hex}", dict[Future[Any], list[Run]]()
    finished: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()

    def hear(event: tuple[float, tuple[list[str], float]]) -> None:
        keys, share = event[1]
        for key in keys:
            progress.advance(key, share)

    client.subscribe_topic(topic, hear)
    try:
        while jobs or running:
            try:
                threads = sum(client.nthreads().values())
            except Exception as error:
                raise ConnectionError(
                    "lost the Dask scheduler; finished runs are stored"
                ) from error
            while jobs and len(running) < max(1, threads):
                job = []
                for run in jobs.pop(0):
                    if is_missing(run):
                        job.append(run)
                    else:
                        progress.end(run, "stored by another sweep")
                if job:
                    keys = [run.key for run in job]
                    future = client.submit(cluster.do_job, job, keys, device, topic, pure=False)
                    future.add_done_callback(finished.put)
                    running[future] = job
            progress.tick(threads)
            with suppress(queue.Empty):
                future = finished.get(timeout=1)
                try:
                    outcomes = future.result()
                except Exception as error:  # such as a job that killed one worker after another
                    outcomes = [f"{type(error).__name__}: {error}"] * len(running[future])
                future.release()
                yield from zip(running.pop(future), outcomes, strict=True)
    finally:
        with suppress(Exception):
            client.cancel(list(running))


def keep(store: Store, record: Record, checkpoint: bytes) -> None:
    try:
        store.save(record, checkpoint)
    except OSError as error:
        message = f"cannot store {record.name} in {store.folder}: {error.strerror}."
        with suppress(OSError):
            store.spare().save(record, checkpoint)
        if store.spare().record_path(record).exists():
            message += f" It waits in {store.spare().folder}, and the next sweep will fetch it."
        raise OSError(error.errno, message) from None


def train_missing(
    runs: list[Run],
    is_missing: Callable[[Run], bool],
    store: Store,
    device: str | None,
    scheduler: str | None,
    workers: int | None,
) -> dict[str, str]:
    """Train and store the missing runs, and return why each one that failed did."""
    machine.check_device_name(device)
    missing, failures = list(filter(is_missing, runs)), {}
    with ExitStack() as stack:
        if scheduler is None:
            environments = cluster.local_workers(device, workers)
            device, workers = machine.pick_device(device).type, len(environments)
            on_gpu = device == "cuda"
        else:
            client = stack.enter_context(cluster.remote_cluster(scheduler))
            on_gpu, workers = cluster.remote_gpus(client, device), sum(client.nthreads().values())
        counts = f"{counted(len(runs), 'run')}: {len(runs) - len(missing)} stored"
        if not missing:
            print(f"{counts}, 0 missing.", flush=True)
            return {}
        store.check_room()
        if changed := {run.bench.name for run in missing if store.has_other_modules(run)}:
            names = ", ".join(sorted(changed))
            print(f"The modules of {names} have changed, so their stored runs are not used.")
        jobs, guess = group(missing, on_gpu), estimate(missing, workers, on_gpu)
        workers = min(workers, len(jobs))
        where = counted(workers, "GPU worker" if on_gpu else "CPU worker")
        print(
            f"{counts}, {len(missing)} missing. Estimate: {duration(guess)} on {where}.", flush=True
        )
        if scheduler is None:
            client = stack.enter_context(cluster.local_cluster(environments[: len(jobs)]))
        progress = Progress(missing, guess)
        stream = results(client, jobs, device, progress, is_missing)
        for run, result in stack.enter_context(closing(stream)):
            if isinstance(result, str):
                failures[f"{run.name}-{run.key}"] = result
                progress.end(run, f"FAILED, {result}")
            else:
                keep(store, *result)
                seen = f"seen {result[0].seen:.3f}"
                progress.end(run, f"{seen}, underfit" if result[0].underfit else seen)
    return failures


def sweep(
    runs: Iterable[Run],
    outputs: Folder = None,
    device: str | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """The runs' scores, with the columns of summary.csv: a row for each run and each `eval_k`.

    Missing runs train on a local Dask cluster of `workers` processes, by default one for each
    core or GPU, or on the cluster at `scheduler`. Each is stored in `outputs` as it ends.

    A run that fails has no rows. It is named in a warning and in `.attrs["failed"]`.
    """
    runs = [runs] if isinstance(runs, Run) else list(runs)
    if not runs or not all(isinstance(run, Run) for run in runs):
        raise ValueError("sweep takes a list of one or more taskcg.Run")
    if workers is not None and workers < 1:
        raise ValueError(f"workers = {workers}, but it must be at least 1")
    runs, store = list({run.key: run for run in runs}.values()), Store(outputs)
    store.recover()
    try:
        failures = train_missing(
            runs, lambda r: not store.record(r), store, device, scheduler, workers
        )
    finally:
        if (store.folder / "runs").is_dir():
            try:
                store.summarise()
            except OSError as error:
                warnings.warn(f"summary.csv is not up to date: {error}", stacklevel=2)
    if failures:
        lines = "".join(f"\n  {name}: {cause}" for name, cause in failures.items())
        if len(failures) == len(runs):
            raise RuntimeError(f"every run failed:{lines}")
        warnings.warn(f"{len(failures)} of {len(runs)} runs failed:{lines}", stacklevel=2)
    records = ((run, store.record(run)) for run in runs)
    frame = table(
        [row | {"experiment": run.experiment} for run, r in records if r for row in r.rows()]
    )
    frame.attrs["failed"] = failures
    return frame


def load_model(
    run: Run, outputs: Folder = None, device: str | None = None, scheduler: str | None = None
) -> Transformer:
    """A run's model, on the CPU. If its checkpoint is absent, it is trained on `device`."""
    store = Store(outputs)
    store.recover()
    if (model := store.model(run)) is None:
        print(f"{run.name} has no checkpoint, so it will be trained.", flush=True)
        failures = train_missing([run], lambda r: not store.model(r), store, device, scheduler, 1)
        if (model := store.model(run)) is None:
            raise RuntimeError(f"training failed: {failures}")
        store.summarise()
    return model
