"""Running a language's code in other processes, with limits on time and memory.

A program that loops, fills the memory or kills its process costs only its own result. This is no
sandbox: a program can do whatever the user can.
"""

import gc
import multiprocessing.context
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from pebble import ProcessExpired, ProcessPool

from twinaudit.programs.confinement import ATTEMPTS, Forbidden, confine

QUIET_SECONDS = 3
WORKER: dict[str, Any] = {}  # in a worker, the language that it serves


class OutOfTime(BaseException):
    """It is no Exception, so that a program does not catch it by the way."""


class Failure(str):
    """Stands in for a result, and says why there is none."""


ENDED = Failure("it could not be stopped in time, or it ended its process")


def failure(error: BaseException) -> Failure:
    return Failure(f"{type(error).__name__}: {error}".removesuffix(": ")[:200])


def out_of_time(*_: object) -> None:
    raise OutOfTime(f"a call took over {WORKER['language'].seconds} s")


def limited(seconds: float, function: Callable[..., Any], *arguments: Any) -> Any:
    """The limit is on the processor's time, so that a busy machine gives the same answers."""
    if not WORKER:
        return function(*arguments)
    ATTEMPTS.clear()
    signal.alarm(10 + int(5 * seconds))  # ends a worker that sleeps, or is past stopping
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        return function(*arguments)
    finally:
        signal.alarm(0)
        if not signal.setitimer(signal.ITIMER_PROF, 0)[0]:  # also if the program caught it
            out_of_time()
        if ATTEMPTS:
            raise Forbidden(ATTEMPTS[0])


def start(language: Any, folder: str) -> None:
    import resource  # Windows has none

    WORKER["language"] = language
    gc.freeze()  # or a program would be charged for a search through the parent's objects
    signal.signal(signal.SIGPROF, out_of_time)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    most = psutil.Process().memory_info().vms + int(language.megabytes * 2**20)
    with suppress(ValueError):  # macOS refuses this limit
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
    os.dup2(2, 1)  # what a program prints stays out of the report
    sys.stdout, sys.path = sys.stderr, [*language.folders, *sys.path]
    if language.isolated:
        os.chdir(folder)
        sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
    if language.names.get("CONFINED"):
        confine(folder)


def work(method: str, jobs: Sequence[Any], language: Any = None) -> list[Any]:
    """Call a method of the language on each tuple of arguments."""
    results = []
    for job in jobs:
        try:
            results.append(getattr(language or WORKER["language"], method)(*job))
        except (Exception, SystemExit, OutOfTime, Forbidden) as error:
            results.append(failure(error))
    return results


@contextmanager
def workers(language: Any) -> Iterator[Callable[..., list[Any]]]:
    """Gives `work`, done by forks: they have the language as it is, with nothing to pickle."""

    def each(method: str, jobs: Sequence[Any], size: int = 0) -> list[Any]:
        size, results, spoke = size or 1 + len(jobs) // 50, list[Any](), time.monotonic()
        chunks = [jobs[n : n + size] for n in range(0, len(jobs), size)]
        for chunk, future in [(chunk, pool.schedule(work, (method, chunk))) for chunk in chunks]:
            if (error := future.exception()) is None:
                results += future.result()
            elif len(chunk) > 1:  # one by one, to find whose fault it was
                results += each(method, chunk, 1)
            else:
                results.append(ENDED if isinstance(error, ProcessExpired) else failure(error))
            if time.monotonic() - spoke > QUIET_SECONDS:
                spoke, done = time.monotonic(), f"{len(results):,} of {len(jobs):,}"
                print(f"twinaudit: {done} jobs are done", file=sys.stderr, flush=True)
        return results

    class Worker(multiprocessing.context.ForkProcess):
        @property
        def exitcode(self) -> int | None:  # pebble would wait for ever for one that ended with 0
            return 1 if super().exitcode == 0 else super().exitcode

    context: Any = multiprocessing.context.ForkContext()
    context.Process = Worker
    cores = getattr(os, "sched_getaffinity", lambda _: range(os.cpu_count() or 1))(0)
    count = min(len(cores), 8) if language.isolated else 1
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        pool = ProcessPool(count, 0, start, (language, folder), context)
        try:
            yield each
        finally:
            pool.stop()
            pool.join()
