"""Running a language's code in other processes, so that a program costs only its own result."""

import gc
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from multiprocessing.connection import Pipe, wait
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from twinaudit.programs.limits import CALL, Stopped, confine, on_timer

QUIET_SECONDS = 3
FAULTS = (Exception, SystemExit, Stopped)
MARK = "TWINAUDIT_WORKER"  # in the environment of a worker, and so of whatever it starts
SERVE_AFRESH = """import sys, multiprocessing.connection as c, twinaudit.programs.workers as workers
workers.serve(pipe := c.Connection(int(sys.argv[1])), *pipe.recv())"""


class Failure(str):
    """Stands in for a result, and says why there is none."""


def failure(error: BaseException) -> Failure:
    return Failure(f"{type(error).__name__}: {error}".removesuffix(": ")[:200])


def work(language: Any, method: str, jobs: Sequence[Any]) -> list[Any]:
    """Call a method of the language on each tuple of arguments."""
    results = []
    for job in jobs:
        try:
            results.append(getattr(language, method)(*job))
        except FAULTS as error:
            results.append(failure(error))
    return results


def fork(function: Callable[..., None], *arguments: Any) -> tuple[Any, int]:
    """Call `function(pipe, *arguments)` in a child. Gives the pipe's other end, and the pid."""
    ours, theirs = Pipe()
    if pid := os.fork():
        theirs.close()
        return ours, pid
    try:
        ours.close()
        function(theirs, *arguments)
    finally:
        os._exit(0)


def send(pipe: Any, message: Any) -> None:
    try:
        pipe.send(message)
    except Exception as error:  # it cannot be pickled, or the other end has gone
        with suppress(OSError):
            pipe.send(failure(error))


def receive(pipe: Any) -> Any:
    with suppress(Exception):
        return pipe.recv()
    return Failure("it could not be stopped in time, or it ended its process")


def end(worker: int) -> None:
    """Kill whatever a worker has started, even if that has left its session; and then itself."""
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            in_session = os.getsid(process.pid) == worker
            if process.pid != worker and (in_session or process.environ().get(MARK) == str(worker)):
                process.kill()
    os.kill(worker, signal.SIGKILL)


def start(pipe: Any, language: Any, folder: str) -> None:
    """A fork has the language as it is, with nothing to pickle."""
    os.setsid()
    os.environ[MARK] = str(os.getpid())
    if not language.confined:
        return serve(pipe, language, folder)
    # Python's programs get a new interpreter: with none of the caller's state, and one hash seed.
    os.set_inheritable(pipe.fileno(), True)
    os.environ.update(PYTHONHASHSEED="0", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    os.environ["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    os.execv(sys.executable, [sys.executable, "-P", "-c", SERVE_AFRESH, str(pipe.fileno())])


def serve(pipe: Any, language: Any, folder: str) -> None:
    import resource  # Windows has none

    def end_with_parent(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        end(os.getpid())

    def work_confined(pipe: Any, own_folder: str, request: Any) -> None:
        confine(own_folder)
        send(pipe, work(language, *request))

    threading.Thread(target=end_with_parent, args=[os.getppid()], daemon=True).start()
    os.register_at_fork(after_in_child=pipe.close)
    gc.freeze()  # or a program would be charged for a search through the parent's objects
    CALL["seconds"] = language.seconds
    signal.signal(signal.SIGPROF, on_timer)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    most = psutil.Process().memory_info().vms + int(language.megabytes * 2**20)
    with suppress(ValueError):  # macOS refuses this limit
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
    os.dup2(null := os.open(os.devnull, os.O_RDWR), 0)
    os.dup2(2, 1)  # what a program prints stays out of the report
    sys.stdout, sys.path = sys.stderr, [*language.folders, *sys.path]
    if language.isolated:
        os.chdir(folder)
        sys.stdout = sys.stderr = os.fdopen(null, "w")
    with suppress(EOFError, OSError):
        while request := pipe.recv():
            if isinstance(request, Failure) or not language.confined:
                send(pipe, request if isinstance(request, Failure) else work(language, *request))
                continue
            with TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as own_folder:
                child, pid = fork(work_confined, own_folder, request)
                send(pipe, receive(child))
                os.waitpid(pid, 0)
    end(os.getpid())


def chunks(jobs: Sequence[Any], by_program: bool) -> Iterator[list[int]]:
    """The places of the jobs that go to a worker together. A job starts with its program."""
    size = 1 + len(jobs) // 50
    key = (lambda n: jobs[n][0]) if by_program else (lambda n: n // size)
    return (list(chunk) for _, chunk in groupby(sorted(range(len(jobs)), key=key), key))


@contextmanager
def workers(language: Any) -> Iterator[Callable[..., list[Any]]]:
    """Gives `work`, done by workers. When the block ends, nothing that they started still runs."""

    def retire(pipe: Any) -> None:
        end(pids[pipe])
        os.waitpid(pids.pop(pipe), 0)

    def idle_worker(busy: dict[Any, list[int]]) -> Any:
        if pids.keys() == busy.keys():
            pipe, pid = fork(start, language, folder)
            pids[pipe] = pid
            if language.confined:
                pipe.send((language, folder))
        return next(pipe for pipe in pids if pipe not in busy)

    def each(method: str, jobs: Sequence[Any]) -> list[Any]:
        waiting = deque(chunks(jobs, language.confined and method in ("answers", "check")))
        results, busy, spoke = dict[int, Any](), dict[Any, list[int]](), time.monotonic()
        while waiting or busy:
            while waiting and len(busy) < count:
                pipe = idle_worker(busy)
                busy[pipe] = waiting.popleft()
                send(pipe, (method, [jobs[n] for n in busy[pipe]]))
            for pipe in wait(list(busy)):
                chunk, reply = busy.pop(pipe), receive(pipe)
                if failed := isinstance(reply, Failure):
                    retire(pipe)
                if failed and len(chunk) > 1:  # one by one, to find whose fault it was
                    waiting.extendleft([n] for n in reversed(chunk))
                else:
                    results.update(zip(chunk, [reply] if failed else reply, strict=True))
            if time.monotonic() - spoke > QUIET_SECONDS:
                spoke, done = time.monotonic(), f"{len(results):,} of {len(jobs):,}"
                print(f"twinaudit: {done} jobs are done", file=sys.stderr, flush=True)
        return [results[n] for n in range(len(jobs))]

    cores = getattr(os, "sched_getaffinity", lambda _: range(os.cpu_count() or 1))(0)
    count, pids = min(len(cores), 8) if language.isolated else 1, dict[Any, int]()
    with TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        folder = os.path.realpath(temporary)  # `confine` compares resolved paths with it
        try:
            yield each
        finally:
            for pipe in list(pids):
                retire(pipe)
