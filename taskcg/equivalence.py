"""When different tasks give the same answer. Nothing here needs a model."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from taskcg import letters
from taskcg.chance import stream
from taskcg.modules import Benchmark, Task
from taskcg.splits import without_identity


def walk(
    bench: Benchmark,
    tasks: Sequence[Task],
    inputs: Tensor,
    wanted: Callable[[Tensor], Tensor] | None = None,
) -> Iterator[tuple[Task, Tensor, Tensor]]:
    """Each task's written answers, as (task without `id`, rows of `inputs`, answers).

    Tasks that start alike share that work. `wanted` may drop rows along the way.
    """
    tree: dict[str | None, Any] = {}
    for task in dict.fromkeys(map(without_identity, tasks)):
        node = tree
        for name in task:
            node = node.setdefault(name, {})
        node[None] = task

    def visit(
        node: dict[str | None, Any], rows: Tensor, strings: Tensor, inputs: Tensor
    ) -> Iterator[tuple[Task, Tensor, Tensor]]:
        for name, child in node.items():
            if wanted is not None and not (still := wanted(rows)).all():
                rows, strings, inputs = rows[still], strings[still], inputs[still]
            if not len(rows):
                return
            if name is None:
                yield child, rows, letters.fit(strings, bench.block)
            else:
                after = letters.trim(bench.modules[name].apply(strings, inputs))
                yield from visit(child, rows, after, inputs)

    return visit(tree, torch.arange(len(inputs)), inputs[:, 0], inputs)


def is_novel(bench: Benchmark, train: Sequence[Task], tasks: Tensor, inputs: Tensor) -> Tensor:
    """For each (task, input): whether no training task gives its answer on that input."""
    known, names = set(map(without_identity, train)), bench.names
    novel = torch.tensor(
        [without_identity(tuple(names[n] for n in task)) not in known for task in tasks.tolist()]
    )
    answers = bench.blocks(tasks, inputs)[:, -1]
    for _, rows, theirs in walk(bench, train, inputs, wanted=lambda rows: novel[rows]):
        novel[rows[(theirs == answers[rows]).all(1)]] = False
    return novel


def agreements(
    bench: Benchmark, train: Sequence[Task], test: Sequence[Task], inputs: int = 2000
) -> Tensor:
    """For each test task, the highest share of inputs on which one training task agrees with it.

    A task that scores 1 has a twin.

    >>> agreements(benchmark("diverse"), [("sort", "mode")], [("mode", "sort")])
    tensor([1.])
    """
    probes = letters.draw_inputs(stream(0, "agreement"), inputs, bench.inputs)
    # Equal blocks get equal numbers, and unequal ones collide about once in 2^60.
    mixers = torch.from_numpy(stream(0, "mixers").randint(1 << 62, size=bench.block, dtype="int64"))
    theirs = torch.stack([(block * mixers).sum(1) for _, _, block in walk(bench, train, probes)])
    theirs = theirs.unique(dim=0)
    best = {
        task: int((theirs == (block * mixers).sum(1)).sum(1).max())
        for task, _, block in walk(bench, test, probes)
    }
    return torch.tensor([best[without_identity(task)] for task in test]) / inputs
