"""Handing runs to Dask's workers, a minute at a time, and storing what comes back."""

import queue
import re
import time
import warnings
from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

import cloudpickle
import torch
from distributed import Client, Future, get_worker

from taskcg.base import machine
from taskcg.runs.recipes import of_attempt
from taskcg.runs.records import Record
from taskcg.runs.run import Run
from taskcg.runs.sizes import check_trainable, work
from taskcg.runs.store import Saved, Store, checkpoint_bytes
from taskcg.sweeps import cluster
from taskcg.sweeps.progress import Meter
from taskcg.training.fitting import RunState, Training
from taskcg.usercode.watch import cause_of
from twinaudit.terminal import counted, say

SAVE_SECONDS = 60  # of training between two saves of a run's state
NO_ROOM = re.compile(r"CUDA.*(out of memory|ALLOC_FAILED|NOT_INITIALIZED|busy or unavailable)")


class FullCard(NamedTuple):
    worker: str


# A record and its checkpoint; the state of a paused run; why a run failed; or no room to try.
Result = tuple[Record, bytes] | bytes | str | FullCard


@machine.torch_defaults()
def do_job(job: bytes, device: str | None, seconds: float, threads: int) -> Result:
    """Runs on a worker, for about so many `seconds`. It needs no disk in common with the caller.

    The job is unpickled only here, because Dask waits for ever on one that it cannot unpickle.
    """
    worker = get_worker()
    task = worker.get_current_task()
    try:
        run, key, state = cloudpickle.loads(job)
        if run.key != key:
            return (
                "the worker has another version of taskcg than the caller, or a module's output "
                "differs between processes, as the order of a set does"
            )
        training = Training(run, machine.pick_device(device), state)
        until = time.monotonic() + seconds
        for _ in training.steps(threads):
            # Dask cannot stop a running task. It marks one that nobody waits for any more.
            if getattr(worker.state.tasks.get(task), "state", "cancelled") == "cancelled":
                return "the sweep was stopped"
            if time.monotonic() > until:
                return training.state()
        record = training.record()
        return record, checkpoint_bytes(training.model, record)
    except Exception as error:
        cause = cause_of(error)
    if NO_ROOM.search(cause):
        torch.cuda.empty_cache()  # for the card's other workers
        return FullCard(worker.address)
    return cause


def share_done(run: Run, state: Saved | None) -> float:
    """Of its present attempt."""
    at = RunState(**state[1] if state else {})
    return at.step / of_attempt(run.recipe, len(at.attempts)).steps


def usable_workers(client: Client, full: Counter[str]) -> tuple[dict[str, int], bool]:
    """The threads of the workers to use, and whether every card has proved full.

    Workers that share a card can crowd each other out, so each gets a second try, alone.
    """
    try:
        threads: dict[str, int] = client.nthreads()
    except Exception as error:
        raise ConnectionError("lost the Dask scheduler; finished runs are stored") from error
    untroubled = {worker: count for worker, count in threads.items() if not full[worker]}
    again = [worker for worker in threads if full[worker] == 1]
    if usable := untroubled or dict.fromkeys(again[:1], 1):
        return usable, False
    return threads, bool(threads)


def run_jobs(
    client: Client, runs: list[Run], store: Store, device: str | None, meter: Meter, cores: int
) -> dict[Run, str]:
    """Keep the workers busy until every run is stored or has failed. Returns the failures.

    A run is submitted only when a worker is free, so one that another sweep has finished in the
    meantime is skipped. One that comes back paused has its state saved, and is the next to go.
    When fewer runs are left than there are `cores`, they share those out as threads.
    """
    waiting = sorted(runs, key=work, reverse=True)  # the longest first
    running, failures, full = dict[Future[Any], Run](), dict[Run, str](), Counter[str]()
    finished: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()

    def submit(run: Run, workers: list[str]) -> None:
        state = store.state(run)
        meter.advance(run, share_done(run, state))
        threads = max(1, cores // len(meter.left))
        arguments = cloudpickle.dumps((run, run.key, state)), device, SAVE_SECONDS, threads
        where = {"workers": workers if full else None, "allow_other_workers": bool(full)}
        with warnings.catch_warnings(action="ignore"):  # about the size of the weights
            future = client.submit(do_job, *arguments, pure=False, **where)
        future.add_done_callback(finished.put)
        running[future] = run

    def collect(future: Future[Any]) -> None:
        run = running.pop(future)
        try:
            result = future.result()
        except Exception as error:  # such as a job that killed one worker after another
            result = cause_of(error)
        future.release()
        if isinstance(result, FullCard):
            full[result.worker] += 1
            waiting.insert(0, run)
        elif isinstance(result, bytes):
            store.write(store.state_path(run), result)
            waiting.insert(0, run)
        elif isinstance(result, str):
            failures[run] = result
            meter.end(run, f"FAILED, {result}")
        else:
            store.save(*result)
            meter.end(run, f"seen {result[0].seen:.3f}" + ", underfit" * result[0].underfit)

    try:
        while waiting or running:
            threads, all_full = usable_workers(client, full)
            if all_full and device != "cpu":
                say("No GPU has room, so the rest trains on the CPU.")
                device = "cpu"
            while waiting and len(running) < max(1, sum(threads.values())):
                if store.record(run := waiting.pop(0)):
                    meter.end(run, "stored by another sweep")
                else:
                    submit(run, list(threads))
            meter.tick(len(threads))
            with suppress(queue.Empty):
                collect(finished.get(timeout=1))
    finally:
        with suppress(Exception):
            client.cancel(list(running))
    return failures


def train_all(
    runs: list[Run], store: Store, device: str | None, scheduler: str | None, workers: int | None
) -> None:
    """Train and store the runs. If any fails, raise once the rest are stored."""
    done = {}
    for run in runs:
        check_trainable(run, here=scheduler is None)
        state = store.state(run)
        done[run] = share_done(run, state)
        if state:
            say(f"{run.name} goes on from step {state[1]['step']}.")
    with cluster.connect(scheduler, device, workers, len(runs)) as (client, device):
        store.check_room()
        meter, count = Meter(done), sum(client.nthreads().values())
        cores = 1 if scheduler else workers or cluster.CPU_COUNT
        estimate = meter.estimate(count, on_gpu=str(device).startswith("cuda"))
        say(f"Estimate: {estimate} on {counted(count, 'worker')}.")
        failures = run_jobs(client, runs, store, device, meter, cores)
    if failures:
        lines = "\n  ".join(f"{run.name}-{run.key}: {cause}" for run, cause in failures.items())
        failed, first = f"{len(failures)} of {len(runs)} runs failed", next(iter(failures.values()))
        raise RuntimeError(f"{failed}, the first with {first}. The rest are stored.\n  {lines}")
