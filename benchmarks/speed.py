"""Time the `fast` profile beside the paper's recipe, on one CPU core or on one GPU.

    python benchmarks/speed.py [--device cuda] [--stack 16] [--out speed.csv]

`fast` is timed whole, with its data and its scoring. The baseline is timed over a few steps and
scaled to all 19,600, without its data or its scoring.
"""

import argparse
import os
import time
from collections.abc import Callable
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
from taskcg.base.chance import spread, stream
from taskcg.model import Transformer
from taskcg.training.batches import batches
from taskcg.training.fitting import train_together
from taskcg.training.trainer import Trainer


def seconds(work: Callable[[], object], device: torch.device) -> float:
    start = time.perf_counter()
    work()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter() - start


def new_model(run: Run, device: torch.device) -> Transformer:
    model = Transformer(run.shape)
    model.initialise(run.seed, run.recipe.embedding_std, run.recipe.matrix_std)
    return model.to(device)


def examples(run: Run, count: int) -> Tensor:
    rng, tasks = stream(0, "speed"), run.bench.numbers(run.tasks()[0])
    return run.prompts.draw(spread(tasks, count, rng), rng)


def baseline(run: Run, device: torch.device) -> float:
    """The paper's recipe as a plain float32 loop."""
    model, batch = new_model(run, device), examples(run, run.recipe.batch).to(device)
    optimiser = torch.optim.AdamW(model.parameters(), 3e-4, (0.9, 0.95), weight_decay=0.1)

    def step() -> None:
        optimiser.zero_grad()
        logits = model(batch[:, :-1]).flatten(0, 1)
        torch.autograd.backward(F.cross_entropy(logits, batch[:, 1:].flatten()))
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()

    times = [seconds(step, device) for _ in range(4 if device.type == "cpu" else 100)]
    return median(times[1:]) * run.recipe.steps


def without_kernel(run: Run, device: torch.device) -> float:
    """`fast` on a machine with no compiler, scaled from 30 steps."""
    with patch.dict(os.environ, TASKCG_KERNEL="0"):
        trainer = Trainer([new_model(run, device)], run.recipe)
    tasks = run.bench.numbers(run.tasks()[0])
    steps = trainer.steps([batches(run.prompts, tasks, run.recipe, stream(0, "speed"))])
    return median(seconds(lambda: next(steps), device) for _ in range(30)) * run.recipe.steps


def measure(run: Run, device: torch.device, stack: int) -> dict[str, object]:
    row: dict[str, object] = {"benchmark": run.benchmark, "style": run.style}
    row["data_s"] = seconds(lambda: examples(run, 100_000), device)
    row["baseline_s"] = baseline(run.model_copy(update={"profile": "paper"}), device)
    if device.type == "cpu":
        row["no_kernel_s"] = without_kernel(run, device)
    runs, start = [run.model_copy(update={"seed": s}) for s in range(stack)], time.perf_counter()
    records = [result[1] for result in train_together(runs, device) if isinstance(result, tuple)]
    row["fast_s"] = (time.perf_counter() - start) / len(records)
    row["seen"] = min(record.seen for record in records)
    return row | {"engine": records[0].engine, "device": records[0].device, "stack": stack}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--stack", type=int, default=16, help="models at once, on a GPU")
    parser.add_argument("--out", type=Path, help="also write the table here, as CSV")
    options = parser.parse_args()
    device, rows = machine.pick_device(options.device), []
    torch.set_num_threads(1)
    for name, style in product(BENCHMARKS, STYLES):
        print(f"Timing {name}, {style}", flush=True)
        run = Run(benchmark=name, split=WithinK(k=6, slots=7), style=style, positions="relative")
        rows.append(measure(run, device, options.stack if device.type == "cuda" else 1))
    table = pd.DataFrame(rows).eval("ratio = baseline_s / fast_s").round(3)
    print(table.to_string(index=False))
    print(f"fast is {geometric_mean(table.ratio):.0f} times cheaper (geometric mean).")
    if options.out:
        table.to_csv(options.out, index=False)


if __name__ == "__main__":
    main()
