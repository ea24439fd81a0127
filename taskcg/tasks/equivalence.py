"""When different tasks give the same answer. Nothing here needs a model."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from taskcg.base.chance import stream
from taskcg.base.errors import InputError, check_range
from taskcg.base.machine import usual_torch
from taskcg.tasks import letters
from taskcg.tasks.modules import Benchmark, Numbers, Task, without_identity
from twinaudit.terminal import counted

PROBES, MOST_PROBES = 2000, 10_000_000
LONGEST = 34 * letters.MOST_LETTERS  # an answer, if every slot adds a longest input
CELLS = 1 << 22  # pairs of functions compared at once; this bounds the memory


@usual_torch()
def probes_for(
    bench: Benchmark, inputs: Iterable[Any] | None = None, count: int = PROBES
) -> Tensor:
    """[N, inputs, length]: the given strings or pairs of strings, or else `count` random ones."""
    if inputs is None:
        check_range("inputs", count, 1, MOST_PROBES)
        return letters.draw_inputs(stream(0, "agreement"), count, bench.inputs)
    rows = [
        [row] if not isinstance(row, list | tuple) else row
        for row in ([inputs] if isinstance(inputs, str) else inputs)
    ]
    for number, row in enumerate(rows or [[]], start=1):
        if len(row) != bench.inputs or not all(
            isinstance(t, str) and letters.LETTERS.fullmatch(t) for t in row
        ):
            raise InputError(
                f"input {number} is {row!r:.60}, but {bench.name} takes "
                f"{counted(bench.inputs, 'string')} of up to {letters.MOST_LETTERS:,} letters a-z"
            )
    return letters.tensor_of([text for row in rows for text in row]).view(
        len(rows), bench.inputs, -1
    )


def probes_and_whole(bench: Benchmark, inputs: Iterable[Any] | None) -> tuple[Tensor, bool]:
    """What an audit compares tasks on, and whether by whole answers and not written ones.

    The inputs are those given, else the modules' own, else random. Only the paper's modules on
    random inputs are compared as a model writes them.
    """
    inputs = bench.probes if inputs is None else inputs
    return probes_for(bench, inputs), bench.own or inputs is not None


def walk(
    bench: Benchmark,
    tasks: Iterable[Task],
    inputs: Tensor,
    wanted: Callable[[Tensor], Tensor] | None = None,
) -> Iterator[tuple[Task, Tensor, Tensor]]:
    """Each task's whole answers, as (task without `id`, rows of `inputs`, answers).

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
                yield child, rows, strings
            else:
                after = letters.trim(bench.modules[name].apply(strings, inputs))
                yield from visit(child, rows, after, inputs)

    return visit(tree, torch.arange(len(inputs)), inputs[:, 0], inputs)


def is_novel(bench: Benchmark, train: Sequence[Task], tasks: Tensor, inputs: Tensor) -> Tensor:
    """For each (task, input): whether no training task gives its answer on that input."""
    answers = bench.blocks(tasks, inputs)[:, -1]
    if bench.letterwise:
        return ~in_some_table(bench, train, inputs[:, 0], answers)
    known, names = set(map(without_identity, train)), bench.names
    novel = torch.tensor(
        [without_identity(tuple(names[n] for n in task)) not in known for task in tasks.tolist()]
    )
    # An example drops out of the walk as soon as one training task gives its answer.
    for _, rows, theirs in walk(bench, train, inputs, wanted=lambda rows: novel[rows]):
        novel[rows[(letters.fit(theirs, bench.block) == answers[rows]).all(1)]] = False
    return novel


def in_some_table(
    bench: Benchmark, tasks: Sequence[Task], strings: Tensor, answers: Tensor
) -> Tensor:
    """Whether any of the tasks turns each string into its answer, for letterwise modules.

    Such a task is one table, so it runs once, on the alphabet, and not on every string.
    """
    tables = torch.arange(letters.PAD).expand(len(tasks), -1)  # [tasks, 26]
    for numbers in bench.numbers(tasks).T:
        tables = bench.advance(numbers, tables, tables[:, None])
    # [26, 26, tasks / 8]: a bit for each task, which is set if it turns the one into the other.
    turns = np.packbits(tables.T.numpy()[:, None] == np.arange(letters.PAD)[:, None], axis=-1)
    size = 1 + CELLS // len(tasks)
    parts = zip(strings.split(size), answers.split(size), strict=True)
    found = [np.bitwise_and.reduce(turns[x.numpy(), y.numpy()], 1).any(1) for x, y in parts]
    return torch.from_numpy(np.concatenate(found))


class Overlaps:
    """On how many of some fixed inputs each two of the tasks give the same answer.

    Answers are compared as a model writes them, cut to the block. They are compared uncut if
    `whole`, or if the benchmark allows no cut.

    Tasks that agree on every input are one *function*. A sparse table has a row for each function
    and a column for each (input, answer) that two of them share, so counting is a matrix product.
    """

    @usual_torch()
    def __init__(
        self,
        bench: Benchmark,
        tasks: Iterable[Task],
        probes: Tensor | None = None,
        whole: bool = False,
    ) -> None:
        probes = probes_for(bench) if probes is None else probes
        inputs, whole = len(probes), whole or not bench.may_cut
        # Equal answers get equal codes, and unequal ones collide about once in 2^32.
        mixers = torch.from_numpy(stream(0, "mixers").randint(1 << 62, size=LONGEST, dtype="i8"))
        numbers, codes = dict[bytes, int](), bytearray()
        self.inputs, self.function_of = inputs, dict[Task, int]()
        self.longest = 0  # of the whole answers
        for order, _, answers in walk(bench, tasks, probes):
            self.longest = max(self.longest, answers.shape[1])
            shown = (answers if whole else answers[:, : bench.block]) - letters.PAD  # padding is 0
            row = (shown @ mixers[: shown.shape[1]] >> 24).int().numpy().tobytes()
            if (name := hashlib.blake2b(row, digest_size=16).digest()) not in numbers:
                numbers[name] = len(numbers)
                codes += row
            self.function_of[order] = numbers[name]
        self.count = len(numbers)
        self.by_answer = shared_answers(np.frombuffer(codes, np.int32).reshape(-1, inputs))
        self.by_function = self.by_answer.T.tocsr()

    def functions(self, tasks: Iterable[Task]) -> Numbers:
        return np.array([self.function_of[without_identity(task)] for task in tasks], np.int64)

    def shares(self, functions: Numbers) -> Iterator[tuple[Numbers, NDArray[np.float64]]]:
        """Some of `functions` at a time, with their agreement with every function."""
        size = max(1, CELLS // self.count)
        for start in range(0, len(functions), size):
            part = functions[start : start + size]
            counts = (self.by_function[part] @ self.by_answer).toarray()
            counts[np.arange(len(part)), part] = self.inputs  # unshared answers have no column
            yield part, counts / self.inputs

    def closest(
        self, train: Sequence[Task], test: Sequence[Task]
    ) -> tuple[NDArray[np.float64], Numbers]:
        """Each test task's agreement, and the place of the first training task that gives it."""
        theirs, ours = self.functions(train), self.functions(test)
        firsts = np.sort(np.unique(theirs, return_index=True)[1])
        best, place = np.ones(self.count), np.zeros(self.count, np.int64)
        place[theirs[firsts]] = firsts
        for part, shares in self.shares(np.setdiff1d(ours, theirs)):
            shares = shares[:, theirs[firsts]]
            best[part], place[part] = shares.max(1), firsts[shares.argmax(1)]
        return best[ours], place[ours]


def shared_answers(codes: NDArray[np.int32]) -> sparse.csr_array:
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


def checked_overlaps(
    bench: Benchmark, ours: Sequence[Task], theirs: Sequence[Task], inputs: int
) -> Overlaps:
    if not (len(ours) and len(theirs)):
        raise InputError("agreement needs at least one task on each side")
    for task in (*ours, *theirs):
        bench.check(task)
    return Overlaps(bench, [*ours, *theirs], probes_for(bench, count=inputs))


def agreement_table(bench: Benchmark, rows: Sequence[Task], columns: Sequence[Task]) -> Tensor:
    """The agreement of each task in `rows` with each task in `columns`.

    >>> agreement_table(benchmark("uniform"), [("f1", "id")], [("id", "f1"), ("f2", "id")])
    tensor([[1., 0.]])
    """
    overlaps = checked_overlaps(bench, rows, columns, PROBES)
    theirs = overlaps.functions(columns)
    parts = [shares[:, theirs] for _, shares in overlaps.shares(overlaps.functions(rows))]
    return torch.from_numpy(np.concatenate(parts)).float()


def agreements(
    bench: Benchmark, train: Sequence[Task], test: Sequence[Task], inputs: int = PROBES
) -> Tensor:
    """For each test task, the highest share of inputs on which one training task agrees with it.

    A task that scores 1 has a twin.

    >>> agreements(benchmark("diverse"), [("sort", "mode")], [("mode", "sort")])
    tensor([1.])
    """
    overlaps = checked_overlaps(bench, train, test, inputs)
    return torch.from_numpy(overlaps.closest(train, test)[0]).float()
