"""The paper's two ideas as measures: equivalence (3) and coverage (4). They need no model."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from taskcg import batched
from taskcg.modules import Benchmark, Numbers, Task, without_identity
from taskcg.seeding import seeded_rng
from taskcg.settings import check_range
from twinaudit.errors import InputError

PROBES = 2000  # random inputs on which tasks are compared
LONGEST = 34 * batched.MOST_LETTERS  # an answer, if every slot adds a longest input
CELLS = 1 << 22  # pairs of functions compared at once; this bounds the memory
Answers = tuple[Task, Tensor, Tensor]  # a task without `id`, rows of the inputs, and its answers


def agreement(bench: Benchmark, one: Task, other: Task, inputs: Sequence[Sequence[str]]) -> float:
    """The share of inputs on which two tasks give the same answer. At 1 they are *twins*.

    This is the definition. `Overlaps` finds the same for thousands of tasks at once.

    >>> agreement(benchmark("diverse"), ("mode",), ("filter", "mode"), [["crane"], ["bit"]])
    0.5
    """
    answers = ([bench.steps(task, *x)[-1][: bench.block] for x in inputs] for task in (one, other))
    return sum(ours == theirs for ours, theirs in zip(*answers, strict=True)) / len(inputs)


def random_probes(bench: Benchmark, count: int = PROBES) -> Tensor:
    check_range("inputs", count, 1, 10_000_000)
    return batched.draw_inputs(seeded_rng(0, "agreement"), count, bench.inputs)


def walk(
    bench: Benchmark, tasks: Iterable[Task], inputs: Tensor, wanted: Tensor | None = None
) -> Iterator[Answers]:
    """Each task's whole answers. Tasks that start alike share that work.

    A row of `inputs` drops out as soon as the caller clears it in `wanted`.
    """
    tree: dict[str | None, Any] = {}
    for task in dict.fromkeys(map(without_identity, map(bench.check, tasks))):
        node = tree
        for name in task:
            node = node.setdefault(name, {})
        node[None] = task

    def visit(node: Any, rows: Tensor, strings: Tensor, inputs: Tensor) -> Iterator[Answers]:
        for name, child in node.items():
            if wanted is not None and not (still := wanted[rows]).all():
                rows, strings, inputs = rows[still], strings[still], inputs[still]
            if not len(rows):
                return
            if name is None:
                yield child, rows, strings
            else:
                after = batched.trim(bench.modules[name].apply(strings, inputs))
                yield from visit(child, rows, after, inputs)

    return visit(tree, torch.arange(len(inputs), device=inputs.device), inputs[:, 0], inputs)


class Overlaps:
    """On how many of some fixed inputs each two of the tasks give the same answer.

    Answers are compared as a model writes them, cut to the block, or else `whole`.

    Tasks that agree on every input are one *function*. A sparse table has a row for each function
    and a column for each (input, answer) that two of them share, so counting is a matrix product.
    """

    def __init__(
        self,
        bench: Benchmark,
        tasks: Iterable[Task],
        probes: Tensor | None = None,
        whole: bool = False,
    ) -> None:
        probes = random_probes(bench) if probes is None else probes
        # Equal answers get equal codes, and unequal ones collide about once in 2^32.
        mixers = torch.tensor(seeded_rng(0, "mixers").randint(1 << 62, size=LONGEST, dtype="i8"))
        numbers, codes = dict[bytes, int](), bytearray()
        self.inputs, self.function_of = len(probes), dict[Task, int]()
        self.longest = 0  # of the whole answers
        for order, _, answers in walk(bench, tasks, probes):
            self.longest = max(self.longest, answers.shape[1])
            shown = (answers if whole else bench.cut(answers)) - batched.PAD  # padding is 0
            row = (shown @ mixers[: shown.shape[1]] >> 24).int().numpy().tobytes()
            if (name := hashlib.blake2b(row, digest_size=16).digest()) not in numbers:
                numbers[name] = len(numbers)
                codes += row
            self.function_of[order] = numbers[name]
        self.count = len(numbers)
        self.by_answer = shared_answers(np.frombuffer(codes, np.int32).reshape(-1, self.inputs))
        self.by_function = self.by_answer.T.tocsr()

    def functions(self, tasks: Iterable[Task]) -> Numbers:
        return np.array([self.function_of[without_identity(task)] for task in tasks], np.int64)

    def shares(self, functions: Numbers) -> Iterator[tuple[Numbers, np.ndarray]]:
        """Some of `functions` at a time, with their agreement with every function."""
        size = max(1, CELLS // self.count)
        for start in range(0, len(functions), size):
            part = functions[start : start + size]
            counts = (self.by_function[part] @ self.by_answer).toarray()
            counts[np.arange(len(part)), part] = self.inputs  # unshared answers have no column
            yield part, counts / self.inputs

    def closest(self, train: Sequence[Task], test: Sequence[Task]) -> tuple[np.ndarray, Numbers]:
        """Each test task's agreement, and the place of the first training task that gives it."""
        if not (len(train) and len(test)):
            raise InputError("agreement needs at least one task on each side")
        theirs, ours = self.functions(train), self.functions(test)
        firsts = np.sort(np.unique(theirs, return_index=True)[1])
        best, place = np.ones(self.count), np.zeros(self.count, np.int64)
        place[theirs[firsts]] = firsts
        for part, shares in self.shares(np.setdiff1d(ours, theirs)):
            shares = shares[:, theirs[firsts]]
            best[part], place[part] = shares.max(1), firsts[shares.argmax(1)]
        return best[ours], place[ours]


def shared_answers(codes: np.ndarray) -> sparse.csr_array:
    """[functions, inputs] gives [answers, functions], for the answers that are shared."""
    members, sizes = [], [np.zeros(1, np.int32)]
    for column in codes.T:  # sorting an input's codes puts the functions of each answer together
        order = column.argsort().astype(np.int32)
        counts = np.unique(column[order], return_counts=True)[1].astype(np.int32)
        members.append(order[np.repeat(counts > 1, counts)])
        sizes.append(counts[counts > 1])
    columns, ends = np.concatenate(members), np.concatenate(sizes).cumsum()
    ends = ends.astype(np.int32) if ends[-1] < 2**31 else ends  # or SciPy widens `columns` too
    ones = np.ones(len(columns), np.min_scalar_type(codes.shape[1]))
    return sparse.csr_array((ones, columns, ends), shape=(len(ends) - 1, len(codes)))


def agreements(
    bench: Benchmark, train: Sequence[Task], test: Sequence[Task], inputs: int = PROBES
) -> Tensor:
    """For each test task, its highest agreement with any training task, on random inputs.

    >>> agreements(benchmark("diverse"), [("sort", "mode")], [("mode", "sort")])
    tensor([1.])
    """
    overlaps = Overlaps(bench, [*train, *test], random_probes(bench, inputs))
    return torch.from_numpy(overlaps.closest(train, test)[0]).float()


def cells(bench: Benchmark, tasks: Sequence[Task]) -> tuple[Numbers, Numbers]:
    """A number for each (slot, module) of each task, and for each of its adjacent pairs."""
    numbers, names = bench.numbers(tasks).numpy(), len(bench.names)
    return np.arange(numbers.shape[1]) * names + numbers, numbers[:, :-1] * names + numbers[:, 1:]


def coverage_counts(bench: Benchmark, tasks: Sequence[Task]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """How often the tasks have each module in each slot, and each module right after each other.

    >>> slots, pairs = coverage_counts(benchmark("uniform"), [("f1", "f2"), ("f1", "f3")])
    >>> int(slots.loc[1, "f1"]), int(pairs.loc["f1", "f3"]), int(pairs.loc["f3", "f1"])
    (2, 1, 0)
    """
    (positions, pairs), names = cells(bench, tasks), pd.Index(bench.names, name="module")

    def table(found: Numbers, rows: pd.Index) -> pd.DataFrame:
        counts = np.bincount(found.ravel(), minlength=len(rows) * len(names))
        return pd.DataFrame(counts.reshape(len(rows), -1), rows, names)

    slots = pd.RangeIndex(1, len(tasks[0]) + 1, name="slot")
    return table(positions, slots), table(pairs, names.rename("after"))
