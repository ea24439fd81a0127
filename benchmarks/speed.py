"""Time the profiles beside the paper's recipe, on one CPU core or on one GPU. Keep the rest idle.

    python benchmarks/speed.py [--profiles fast] [--device cuda] [--out speed.csv]

A profile is timed whole, with its data and its scoring. The baseline is timed over a few steps and
scaled to all 19,600, without its data or its scoring. Both profiles take half an hour or more, so
each row is printed as it comes.
"""

import argparse
import os
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from statistics import geometric_mean, median
from unittest.mock import patch

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from taskcg import BENCHMARKS, STYLES, Run, WithinK
from taskcg.base import machine
from taskcg.runs.sizes import work
from taskcg.seeding import sample_balanced, seeded_rng
from taskcg.train import Loss
from taskcg.training.fast_step import FastStep
from taskcg.training.fitting import fit


def seconds(work: Callable[[], object], device: torch.device) -> float:
    start = time.perf_counter()
    work()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter() - start


def examples(run: Run, count: int) -> Tensor:
    rng, tasks = seeded_rng(0, "speed"), run.bench.numbers(run.tasks()[0])
    return run.prompts.draw(sample_balanced(tasks, count, rng), rng)


def baseline(run: Run, device: torch.device) -> float:
    """The paper's recipe as a plain float32 loop."""
    model, batch = run.new_model().to(device), examples(run, run.recipe.batch).to(device)
    optimiser = torch.optim.AdamW(model.parameters(), 3e-4, (0.9, 0.95), weight_decay=0.1)

    def step() -> None:
        optimiser.zero_grad()
        logits = model(batch[:, :-1]).flatten(0, 1)
        torch.autograd.backward(F.cross_entropy(logits, batch[:, 1:].flatten()))
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()

    times = [seconds(step, device) for _ in range(4 if device.type == "cpu" else 100)]
    return median(times[1:]) * run.recipe.steps


def step_seconds(run: Run, device: torch.device) -> list[float]:
    """The median step with the kernel and with autograd, taken in turns."""
    batch, loss = examples(run, run.recipe.batch), Loss.named(run.recipe.loss, run.prompts)
    steps = []
    for switch in "10":
        with patch.dict(os.environ, TASKCG_KERNEL=switch):
            steps.append(partial(FastStep(run.new_model(), run.recipe, loss), batch, 1))
    times = [[seconds(step, device) for step in steps] for _ in range(20)]
    return [*map(median, zip(*times, strict=True))]


def matmul_rate(device: torch.device) -> float:
    """PyTorch's floating-point operations a second, on large float32 matrices."""
    square = torch.randn(1024, 1024, device=device)
    return 2 * 1024**3 / median(seconds(lambda: square @ square, device) for _ in range(20))


def measure(run: Run, device: torch.device) -> dict[str, object]:
    row: dict[str, object] = {
        "profile": run.profile,
        "benchmark": run.benchmark,
        "style": run.style,
    }
    if device.type == "cpu":
        ours, plain = step_seconds(run, device)
        row["times_autograd"] = plain / ours
        row["share_of_matmul"] = work(run) / run.recipe.steps / ours / matmul_rate(device)
    start = time.perf_counter()
    _, record = fit(run, str(device))
    row |= {"seconds": time.perf_counter() - start, "seen": record.seen}
    return row | {"engine": record.engine, "device": record.device}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profiles", nargs="+", default=["fast", "thorough"])
    parser.add_argument("--device")
    parser.add_argument("--out", type=Path, help="also write the table here, as CSV")
    options = parser.parse_args()
    device, rows = machine.pick_device(options.device), []
    torch.set_num_threads(1)
    for name, style in product(BENCHMARKS, STYLES):
        usual = {
            "benchmark": name,
            "split": WithinK(k=6, slots=7),
            "style": style,
            "positions": "relative",
        }
        paper, timed = baseline(Run(**usual, profile="paper"), device), {}
        for run in (Run(**usual, profile=profile) for profile in options.profiles):
            if run.key not in timed:  # on uniform, thorough is fast
                print(f"Timing {run.name}", flush=True)
                timed[run.key] = measure(run, device)
            rows.append(timed[run.key] | {"profile": run.profile, "baseline_s": paper})
            table = pd.DataFrame(rows).eval("ratio = baseline_s / seconds").round(3)
            print(table.tail(1).to_string(index=False), flush=True)
    print(f"\n{table.to_string(index=False)}")
    for profile, ratios in table.groupby("profile").ratio:
        print(f"{profile} is {geometric_mean(ratios):.0f} times cheaper (geometric mean).")
    if options.out:
        table.to_csv(options.out, index=False)


if __name__ == "__main__":
    main()
