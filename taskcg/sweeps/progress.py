"""How long a sweep will take, and lines that say how far it is.

Plain printed lines, because a progress bar bloats a saved notebook and shows nothing under
papermill.
"""

import time

from taskcg.base import terminal
from taskcg.runs.run import Run
from taskcg.runs.sizes import work
from taskcg.training import kernel

# Round figures for the first estimate only; later ones use the speed seen so far.
FLOPS = {"kernel": 7e10, "autograd": 3e10, "cuda": 3e12}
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


def estimate(runs: list[Run], workers: int, on_gpu: bool, done: dict[str, float]) -> float:
    """Seconds for the runs. `done` has the share of each that was trained earlier, by its key."""
    speed = FLOPS["cuda" if on_gpu else "kernel" if kernel.expected() else "autograd"]
    seconds = [
        0.5 + work(run) * (1 - done[run.key]) / speed / (1 if run.recipe.mixed_precision else 0.6)
        for run in runs
    ]
    return START_SECONDS + max(sum(seconds) / max(1, workers), *seconds)


class Progress:
    def __init__(self, runs: list[Run], guess: float, done: dict[str, float]) -> None:
        self.work = {run.key: work(run) for run in runs}
        self.shares = dict(done)
        self.at_first = self.work_left()
        self.guess, self.ended = guess, 0
        self.start = self.spoke = time.monotonic()

    def advance(self, key: str, share: float) -> None:
        if self.shares[key] < 1:
            self.shares[key] = min(share, 0.99)

    def work_left(self) -> float:
        return sum(self.work[key] * (1 - share) for key, share in self.shares.items())

    def seconds_left(self) -> float:
        share, spent = max(0, 1 - self.work_left() / self.at_first), time.monotonic() - self.start
        # The guess counts as much as ten seconds of evidence.
        return (1 - share) * (spent + 10) / (share + 10 / self.guess)

    def say(self, news: str) -> None:
        self.spoke = time.monotonic()
        if self.ended < len(self.work):
            news += f"; about {duration(self.seconds_left())} left"
        terminal.say(f"[{self.ended}/{len(self.work)}] {news}")

    def end(self, run: Run, news: str) -> None:
        self.shares[run.key] = 1.0
        self.ended += 1
        self.say(f"{run.name}: {news}")

    def tick(self, workers: int) -> None:
        if time.monotonic() - self.spoke > QUIET_SECONDS:
            running = ", ".join(f"{share:.0%}" for share in self.shares.values() if 0 < share < 1)
            self.say(f"training ({running or 'starting'})" if workers else "waiting for a worker")
