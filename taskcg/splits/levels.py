"""The measures of a split: task by task, on average, and as a shift between its sides."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import rel_entr
from torch import Tensor

from taskcg.base.machine import torch_defaults
from taskcg.batched import MOST_LETTERS, tensor_of
from taskcg.measures import Overlaps, cells, coverage_counts, random_probes
from taskcg.modules import Benchmark, Numbers, Task
from taskcg.samplers import Split, all_tasks
from taskcg.seeding import seeded_rng
from taskcg.splits.kinds import parameter_columns
from taskcg.splits.remedies import overlaps_of
from taskcg.usercode.benchmarks import LETTERS, OwnBenchmark, benchmark
from twinaudit.errors import InputError
from twinaudit.terminal import counted

DEALS = 100  # random splits that a shift is compared with


def probes_and_whole(bench: Benchmark, inputs: Iterable[Any] | None) -> tuple[Tensor, bool]:
    """The inputs [N, inputs, length], and whether to compare whole answers and not written ones.

    They are those given, as strings or pairs of strings, else the modules' own, else random. Only
    the paper's modules on random inputs are compared as a model writes them.
    """
    if inputs is None and (inputs := getattr(bench, "probes", None)) is None:
        return random_probes(bench), isinstance(bench, OwnBenchmark)
    listed = [inputs] if isinstance(inputs, str) else inputs
    rows = [row if isinstance(row, list | tuple) else [row] for row in listed]
    for number, row in enumerate(rows or [[]], start=1):
        are_words = all(isinstance(text, str) and LETTERS.fullmatch(text) for text in row)
        if len(row) != bench.inputs or not are_words:
            raise InputError(
                f"input {number} is {row!r:.60}, but {bench.name} takes "
                f"{counted(bench.inputs, 'string')} of up to {MOST_LETTERS:,} letters a-z"
            )
    return tensor_of([text for row in rows for text in row]).view(len(rows), bench.inputs, -1), True


def unseen(bench: Benchmark, train: Sequence[Task], test: Sequence[Task]) -> list[Numbers]:
    """For each test task, how many of its positions, and of its pairs, no training task has.

    >>> unseen(benchmark("uniform"), [("f1", "f2", "f3")], [("f2", "f3", "f1")])
    [array([3]), array([1])]
    """
    sides = zip(cells(bench, test), cells(bench, train), strict=True)
    return [np.isin(ours, theirs, invert=True).sum(1) for ours, theirs in sides]


def measure(
    bench: Benchmark, train: Sequence[Task], test: Sequence[Task], overlaps: Overlaps | None = None
) -> pd.DataFrame:
    """A row for each test task. `overlaps` saves work if it already holds all these tasks."""
    overlaps = overlaps or Overlaps(bench, [*train, *test])
    agreement, closest = overlaps.closest(train, test)
    copies = Counter(overlaps.functions(train).tolist())
    positions, pairs = unseen(bench, train, test)
    return pd.DataFrame(
        {
            "task": list(test),
            "agreement": agreement,
            "closest": [train[place] for place in closest],
            "twins": [copies[function] for function in overlaps.functions(test).tolist()],
            "unseen_positions": positions,
            "unseen_pairs": pairs,
        }
    )


def agreement_table(bench: Benchmark, rows: Sequence[Task], columns: Sequence[Task]) -> Tensor:
    """The agreement of each task in `rows` with each task in `columns`.

    >>> agreement_table(benchmark("uniform"), [("f1", "id")], [("id", "f1"), ("f2", "id")])
    tensor([[1., 0.]])
    """
    if not (len(rows) and len(columns)):
        raise InputError("agreement needs at least one task on each side")
    overlaps = Overlaps(bench, [*rows, *columns])
    parts, theirs = overlaps.shares(overlaps.functions(rows)), overlaps.functions(columns)
    return torch.cat([torch.from_numpy(shares[:, theirs]) for _, shares in parts]).float()


@torch_defaults()
def agreement_levels(
    benchmarks: Iterable[str | Benchmark],
    splits: Iterable[Split],
    seeds: Iterable[int] = (0,),
    eval_ks: Iterable[int] = (),
) -> pd.DataFrame:
    """The mean agreement of each split's test tasks, and of all tasks at each of `eval_ks`.

    `results.merge(levels, how="left")` adds it to a sweep's rows, and `plots.accuracy` draws it.

    >>> agreement_levels(["uniform"], [WithinK(k=2), WithinK(k=2, slots=7)]).agreement.tolist()
    [0.0, 1.0]
    """
    splits, eval_ks, rows = list(splits), set(eval_ks), []
    parameters = parameter_columns(map(dict, splits))
    for source, seed in product(benchmarks, seeds):
        bench, cases = benchmark(source, seed), []
        for split in splits:
            train, test = split.tasks(bench, seed)
            cases.append((split, split.k, train, test))
            # Every order has as many paddings as any other, so those leave the mean as it is.
            others = (k for k in sorted(eval_ks - {split.k}) if k <= len(bench.modules))
            cases += [(split, k, train, all_tasks(bench, k)) for k in others]
        overlaps = overlaps_of(bench, (t for *_, train, test in cases for t in train + test))
        for split, k, train, test in cases:
            values = [getattr(split, name, None) for name in ("k", "slots", *parameters)]
            level = overlaps.closest(train, test)[0].mean()
            rows.append([bench.name, split.name, *values, seed, k, level])
    columns = ["benchmark", "split", "k", "slots", *parameters, "seed", "eval_k", "agreement"]
    return pd.DataFrame(rows, columns=columns).astype(parameters)


def gaps(bench: Benchmark, train: Sequence[Task], test: Sequence[Task]) -> list[pd.DataFrame]:
    """The two tables of `coverage_counts`, true where only test tasks have the position or pair."""
    sides = zip(coverage_counts(bench, train), coverage_counts(bench, test), strict=True)
    return [(trained == 0) & (tested > 0) for trained, tested in sides]


def divergences(found: Numbers, deals: list[Numbers]) -> Iterator[float]:
    """KL(test ‖ train) of some cells of each task, for each deal: the rows that test."""
    both = np.bincount(found.ravel())
    for rows in deals:
        test = np.bincount(found[rows].ravel(), minlength=len(both))[both > 0]
        train = both[both > 0] - test + 0.5
        yield rel_entr(test / test.sum(), train / train.sum()).sum()


def shifts_of_deals(bench: Benchmark, tasks: Sequence[Task], deals: list[Numbers]) -> pd.DataFrame:
    positions, pairs = cells(bench, tasks)
    by_slot = np.mean([[*divergences(slot, deals)] for slot in positions.T], axis=0)
    return pd.DataFrame({"position_shift": by_slot, "pair_shift": divergences(pairs, deals)})


def shifts(bench: Benchmark, train: Sequence[Task], test: Sequence[Task]) -> dict[str, float]:
    """KL(test ‖ train) in nats: of the module in a slot, on average, and of adjacent pairs.

    Each cell that either side has gets half a training task more, so that a gap stays finite.

    >>> found = shifts(benchmark("uniform"), [("f1", "f2")], [("f2", "f1")])
    >>> {name: round(shift, 3) for name, shift in found.items()}  # log(1 / 0.25)
    {'position_shift': 1.386, 'pair_shift': 1.386}
    """
    if not (len(train) and len(test)):
        raise InputError("a shift needs at least one task on each side")
    rows = len(train) + np.arange(len(test))
    return shifts_of_deals(bench, [*train, *test], [rows]).iloc[0].to_dict()


def random_shifts(bench: Benchmark, train: Sequence[Task], test: Sequence[Task]) -> pd.DataFrame:
    """The shifts of many random deals of the same tasks into sides of the same sizes."""
    tasks, rng = [*train, *test], seeded_rng(0, "deals")
    deals = [rng.permutation(len(tasks))[: len(test)].copy() for _ in range(DEALS)]
    return shifts_of_deals(bench, tasks, deals)
