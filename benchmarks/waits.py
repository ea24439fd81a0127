"""Time what a person waits for when there is little or nothing to train. Keep the cores idle.

python benchmarks/waits.py [--out waits.csv]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import pandas as pd
import torch

from taskcg import Run
from taskcg.runs.store import Saved, read_saved
from taskcg.training.fitting import Bookmark, Training

RUN = "taskcg.Run(benchmark='uniform', split='within_k:k=3', style='steps', positions='relative'"
SCRIPTS = {
    "import torch and pandas": "import torch, pandas",
    "sweep one stored run": f"import taskcg; taskcg.sweep([{RUN})])",
    "fit a tiny run": f"import taskcg; taskcg.fit({RUN}, profile='tiny'), 'cpu')",
}


def seconds(work: Callable[[], object]) -> float:
    """The median of five times, after one that fills the caches."""
    times = []
    for _ in range(6):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times[1:])


def going_on(step: int) -> Callable[[], object]:
    """One more step of a `paper` run, from a state that says that it has taken so many."""
    cpu, split = torch.device("cpu"), "within_k:k=2"
    run = Run(
        benchmark="uniform", split=split, style="direct", positions="absolute", profile="paper"
    )

    def one_step(saved: Saved | None = None) -> bytes:
        training = Training(run, cpu, saved)
        next(training.steps())
        return training.state()

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "state").write_bytes(one_step())
        tensors, about = read_saved(path, run.key)
    mark = Bookmark()
    next(mark.batches(*run.rounds(run.recipe), step, run.recipe.steps))
    return partial(one_step, (tensors, about | {"step": step, "bookmark": mark.model_dump()}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="also write the table here, as CSV")
    options, python = parser.parse_args(), partial(subprocess.run, check=True, capture_output=True)
    works: dict[str, Callable[[], object]] = {
        name: partial(python, [sys.executable, "-c", code]) for name, code in SCRIPTS.items()
    }
    works |= {f"go on from step {step}": going_on(step) for step in (100, 19_000)}
    table = pd.Series({name: seconds(work) for name, work in works.items()}, name="seconds")
    print(table.round(2).to_string())
    if options.out:
        table.round(2).to_csv(options.out, index_label="work")


if __name__ == "__main__":
    main()
