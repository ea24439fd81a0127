"""Time a training step on idle CPU cores: ours on one thread and on two, and other models'.

    python benchmarks/steps.py [--out steps.csv]

The loops take turns, a few steps at a time, so that a change in the machine's speed meets them all.
"""

import argparse
import time
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path
from statistics import median

import pandas as pd
import torch
from torch.nn import functional as F

from taskcg import BENCHMARKS, STYLES, Run, WithinK
from taskcg.train import Loss, PlainStep, batches, train
from taskcg.training.fitting import Training

CPU, MODELS = torch.device("cpu"), Path(__file__).parents[1] / "examples" / "models.py"
TURNS, STEPS = 15, 4  # fewer in all than come before a run's first point of its learning curve


def bare_loop(run: Run) -> Iterator[None]:
    """The same examples and the same update, as anyone would write them."""
    model, recipe = run.new_model(), run.recipe
    optimiser = torch.optim.AdamW(model.parameters(), recipe.adamw_rate / 10, (0.9, 0.95))
    for batch in run.examples().split(recipe.batch):
        optimiser.zero_grad()
        logits = model(batch[:, :-1]).flatten(0, 1)
        F.cross_entropy(logits, batch[:, 1:].flatten()).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        yield optimiser.step()


def plain_loop(run: Run) -> Iterator[object]:
    """As an edited transformer trains."""
    model, recipe = run.new_model(), run.recipe
    step = PlainStep(model, recipe, Loss.named(recipe.loss, run.prompts))
    return train(model, batches(run.rounds(recipe)[0], recipe.steps), recipe, step)


def milliseconds(**loops: Iterator[object]) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in loops}
    for _, name in product(range(TURNS), loops):
        start = time.perf_counter()
        list(islice(loops[name], STEPS))
        times[name].append(1000 * (time.perf_counter() - start) / STEPS)
    return {name: median(found) for name, found in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="also write the table here, as CSV")
    options, rows = parser.parse_args(), {}
    torch.set_num_threads(1)
    kinds = [*product(BENCHMARKS, STYLES, ["fast"]), ("uniform", "direct", "paper")]
    for name, style, profile in kinds:
        split = WithinK(k=6, slots=7)
        run = Run(benchmark=name, split=split, style=style, positions="relative", profile=profile)
        one, two = (Training(run, CPU).steps(threads) for threads in (1, 2))
        rows[f"{name}, {style}, {profile}"] = milliseconds(
            run=one, two_threads=two, plain=plain_loop(run)
        )
    for model, style in product(("GRU", "Looped"), STYLES):
        run = Run(benchmark="uniform", split=WithinK(k=3), style=style, model=f"{MODELS}:{model}")
        rows[f"{model}, {style}"] = milliseconds(
            run=Training(run, CPU).steps(), bare=bare_loop(run)
        )
    table = pd.DataFrame(rows).T.round(1)
    print(table.to_string(na_rep=""))
    if options.out:
        table.to_csv(options.out, index_label="model")


if __name__ == "__main__":
    main()
