"""Getting Dask workers: here, or from a scheduler."""

import logging
import multiprocessing
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice
from typing import Any
from unittest.mock import patch

import dask
from dask.system import CPU_COUNT as CPU_COUNT
from distributed import Client, Nanny, Scheduler, SpecCluster
from distributed.system import MEMORY_LIMIT

from taskcg.base import machine
from twinaudit.errors import InputError

CONNECT_SECONDS = 4
WORKER_BYTES = 1.5e9
WORKERS_TO_A_CARD = 4  # so that it trains while one of them makes data or scores
# Dask's own settings make glibc return memory at once, and training then refetches it every step.
ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": 1 << 28, "MALLOC_MMAP_THRESHOLD_": 1 << 25}
# Dask watches itself dozens of times a second, which takes a share of a small machine.
LESS_MONITORING = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.worker.memory.monitor-interval": "10s",
    "distributed.scheduler.active-memory-manager.start": False,
}


def local_workers(device: str | None, workers: int | None) -> list[dict[str, str]]:
    """The environment of each worker to start: one for each core, or several for each GPU."""
    room = max(1, min(CPU_COUNT, int(MEMORY_LIMIT / WORKER_BYTES)))
    chosen = machine.pick_device(device)
    if chosen.type == "cpu":
        return [{}] * (workers or room)
    cards = [chosen.index] if ":" in str(device) else machine.usable_gpus()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = [visible.split(",")[card] if visible else str(card) for card in cards]
    workers = workers or max(len(cards), min(room, WORKERS_TO_A_CARD * len(cards)))
    return [{"CUDA_VISIBLE_DEVICES": name} for name in islice(cycle(names), workers)]


@contextmanager
def local_cluster(environments: list[dict[str, str]]) -> Iterator[Client]:
    """Workers that listen on this machine only, and end with the block or with this process."""
    if multiprocessing.current_process().daemon:
        raise InputError(
            "a process of a multiprocessing.Pool cannot start workers. Give all the runs to one "
            "sweep, which uses every core."
        )
    quiet = {"silence_logs": logging.CRITICAL}
    here = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"nthreads": 1, "memory_limit": 0, **here, **quiet}
    workers = {
        n: {"cls": Nanny, "options": options | {"env": e}} for n, e in enumerate(environments)
    }
    before_spawn = dask.config.get("distributed.nanny.pre-spawn-environ") | ALLOCATOR
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ))  # Dask sets the workers' variables in ours
        stack.enter_context(dask.config.set({"distributed.nanny.pre-spawn-environ": before_spawn}))
        stack.enter_context(dask.config.set(LESS_MONITORING))
        # A new process would otherwise run the caller's script again, and with it the sweep.
        for name in ("__file__", "__spec__"):
            stack.enter_context(patch.object(sys.modules["__main__"], name, None, create=True))
        scheduler = {"cls": Scheduler, "options": here | {"port": 0}}
        cluster = stack.enter_context(SpecCluster(workers, scheduler, **quiet))
        yield stack.enter_context(Client(cluster, set_as_default=False))


def remote_cluster(address: str) -> Client:
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise ConnectionError(
            f"no Dask scheduler answers at {address!r} ({error}). Give the address that "
            "`dask scheduler` printed, such as tcp://127.0.0.1:8786, or None to train here."
        ) from None


@contextmanager
def connect(
    scheduler: str | None, device: str | None, workers: int | None, runs: int
) -> Iterator[tuple[Client, str | None]]:
    """A client, and the device to ask its workers for. Raises if one cannot train on it."""
    if scheduler is None:
        with local_cluster(local_workers(device, workers)[:runs]) as client:
            yield client, machine.pick_device(device).type  # each worker sees one card
        return

    def probe() -> str:  # a local function is sent whole, and needs no taskcg to arrive
        from taskcg.base.machine import pick_device

        return pick_device(device).type

    with remote_cluster(scheduler) as client:
        with warnings.catch_warnings(action="ignore"):
            answers: dict[str, Any] = client.run(probe, on_error="return")
        for address, answer in answers.items():
            if isinstance(answer, BaseException):
                raise InputError(f"the worker at {address} cannot train: {answer}")
        yield client, device
