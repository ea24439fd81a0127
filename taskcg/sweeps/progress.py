"""How long a sweep will take, and lines that say how far it is.

Plain printed lines, because a progress bar bloats a saved notebook and shows nothing under
papermill.
"""

import time

from taskcg.runs.run import Run
from taskcg.runs.sizes import work
from taskcg.training import kernel
from twinaudit import terminal

# A worker's round figures, for the first estimate only; later ones use the speed seen so far.
FLOPS = {"kernel": 7e10, "autograd": 3e10, "cuda": 3e11}
START_SECONDS = 8
QUIET_SECONDS = 30


def duration(seconds: float) -> str:
    """
    >>> duration(42), duration(600), duration(9000)
    ('42 s', '10 min', '2.5 h')
    """
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Meter:
    """The work left of each run that has not ended. `done` is the share that each starts from."""

    def __init__(self, done: dict[Run, float]) -> None:
        self.left = {run: work(run) * (1 - share) for run, share in done.items()}
        self.runs, self.at_first = len(done), sum(self.left.values())
        self.start = self.spoke = time.monotonic()

    def estimate(self, workers: int, on_gpu: bool) -> str:
        compiled = kernel.expected()

        def seconds(run: Run) -> float:
            engine = "cuda" if on_gpu else "kernel" if compiled and run.is_stock else "autograd"
            return self.left[run] / FLOPS[engine]

        times = [*map(seconds, self.left)]
        return duration(START_SECONDS + max(sum(times) / max(1, workers), *times))

    def say(self, news: str) -> None:
        self.spoke, left = time.monotonic(), sum(self.left.values())
        if 0 < left < self.at_first:
            seconds = (self.spoke - self.start) * left / (self.at_first - left)
            news += f"; about {duration(seconds)} left"
        terminal.say(f"[{self.runs - len(self.left)}/{self.runs}] {news}")

    def advance(self, run: Run, done: float) -> None:
        self.left[run] = work(run) * (1 - done)

    def end(self, run: Run, news: str) -> None:
        del self.left[run]
        self.say(f"{run.name}: {news}")

    def tick(self, workers: int) -> None:
        if time.monotonic() - self.spoke > QUIET_SECONDS:
            self.say("training" if workers else "waiting for a worker")
