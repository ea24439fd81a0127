"""The measures of a split, task by task, and on average."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import product

import pandas as pd
import torch
from torch import Tensor

from taskcg.base.machine import torch_defaults
from taskcg.measures import Overlaps, unseen
from taskcg.modules import Benchmark, Task
from taskcg.samplers import Split, all_tasks
from taskcg.splits.kinds import parameter_columns
from taskcg.usercode.benchmarks import benchmark
from twinaudit.errors import InputError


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
    dials = parameter_columns(map(dict, splits))
    compare = lru_cache(maxsize=1)(Overlaps)  # seeds often have the same modules and tasks
    for source, seed in product(benchmarks, seeds):
        bench, cases = benchmark(source, seed), []
        for split in splits:
            train, test = split.tasks(bench, seed)
            cases.append((split, split.k, train, test))
            # Every order has as many paddings as any other, so those leave the mean as it is.
            others = (k for k in sorted(eval_ks - {split.k}) if k <= len(bench.modules))
            cases += [(split, k, train, all_tasks(bench, k)) for k in others]
        tasks = frozenset(task for *_, train, test in cases for task in train + test)
        overlaps = compare(bench, tasks)
        for split, k, train, test in cases:
            values = [getattr(split, name, None) for name in ("k", "slots", *dials)]
            level = overlaps.closest(train, test)[0].mean()
            rows.append([bench.name, split.name, *values, seed, k, level])
    columns = ["benchmark", "split", "k", "slots", *dials, "seed", "eval_k", "agreement"]
    return pd.DataFrame(rows, columns=columns).astype(dials)
