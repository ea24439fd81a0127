"""The two benchmarks (2.2, A.3): their modules, and what a task does to an input."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from taskcg import batched
from taskcg.batched import ALPHABET, PAD
from taskcg.seeding import seeded_rng
from taskcg.settings import check_range
from twinaudit.errors import InputError, unknown

Task = tuple[str, ...]
Numbers = NDArray[np.int64]
IDENTITY = "id"
BENCHMARKS = ("uniform", "diverse")
UNIFORM = re.compile(r"uniform(?:\.(\d+))?")  # no name of a user's has a dot
MOST_MODULES = 61  # a record writes a module as one digit or letter


def without_identity(task: Task) -> Task:
    return tuple([name for name in task if name != IDENTITY])


def sort(text: str) -> str:
    """The letters in alphabetical order.

    >>> sort("cgmahb")
    'abcghm'
    """
    return "".join(sorted(text))


def concatenate(text: str, second: str) -> str:
    """The string, followed by the second input.

    >>> concatenate("sewlrz", "yseoqn")
    'sewlrzyseoqn'
    """
    return text + second


def filter(text: str) -> str:
    """The vowels (a, e, i, o, u), in their order.

    >>> filter("dcfoji")
    'oi'
    """
    return "".join(letter for letter in text if letter in "aeiou")


def shift(text: str) -> str:
    """Each letter replaced by the next of the alphabet, and z by a.

    >>> shift("hjfsdz")
    'ikgtea'
    """
    return translate(ALPHABET[1:] + "a", text)


def union(text: str, second: str) -> str:
    """The first occurrence of each letter, in the string followed by the second input.

    >>> union("sewlrz", "yseoqn")
    'sewlrzyoqn'
    """
    return "".join(dict.fromkeys(text + second))


def mode(text: str) -> str:
    """The commonest letter, and of those the earliest in the alphabet. No letters give none.

    >>> mode("wjdnkk"), mode("ba"), mode("")
    ('k', 'a', '')
    """
    return max(sorted(text), key=text.count, default="")


def translate(table: str, text: str) -> str:
    """A uniform module: a becomes table[0], b becomes table[1], and so on.

    >>> translate(ALPHABET[::-1], "abc")
    'zyx'
    """
    return text.translate(str.maketrans(ALPHABET, table))


@dataclass(frozen=True)
class Module:
    """One function in two forms. With two inputs, the second is always the original one."""

    on_string: Callable[..., str]
    on_tensor: Callable[..., Tensor]
    inputs: int = 1

    def apply(self, strings: Tensor, inputs: Tensor) -> Tensor:
        return self.on_tensor(strings, *inputs[:, 1 : self.inputs].unbind(1))


@dataclass(frozen=True)
class Benchmark:
    """A set of modules. A prompt pads or cuts each of their outputs to `block` letters."""

    name: str
    modules: Mapping[str, Module] = field(hash=False)
    block: int
    letterwise: bool = False  # every module replaces each letter by itself, from a table
    seed: int = field(default=0, compare=False)  # of its tables, and by default of its splits

    def __repr__(self) -> str:
        return f"<{self.name} benchmark: {' '.join(self.modules)}>"

    @property
    def names(self) -> Task:
        """What a slot can hold. A module's number is its place here."""
        return (IDENTITY, *self.modules)

    @property
    def inputs(self) -> int:
        return max(module.inputs for module in self.modules.values())

    def check(self, task: Sequence[str]) -> Task:
        if isinstance(task, str):
            raise InputError(f"a task is a tuple of module names, such as {self.names[1:3]}")
        for name in task:
            if name != IDENTITY and name not in self.modules:
                known = ", ".join(self.names)
                raise InputError(f"{self.name} has no module {name!r}; it has {known}")
        return tuple(task)

    def numbers(self, tasks: Sequence[Sequence[str]]) -> Tensor:
        """Tasks of one length as module numbers, [N, slots]."""
        number = {name: place for place, name in enumerate(self.names)}
        if str in set(map(type, tasks)) or not number.keys() >= set(chain.from_iterable(tasks)):
            for task in tasks:
                self.check(task)
        if len(slots := sorted(set(map(len, tasks)))) > 1:
            raise InputError(f"these tasks have {slots[0]} to {slots[-1]} slots: pad them with id")
        found = np.fromiter(map(number.__getitem__, chain.from_iterable(tasks)), np.int64)
        return torch.from_numpy(found).view(len(tasks), *slots)

    def steps(self, task: Sequence[str], first: str, second: str | None = None) -> list[str]:
        """The whole string after each slot.

        >>> benchmark("diverse").steps(("filter", "mode"), "dcfoji", "sewlrz")
        ['oi', 'i']
        """
        self.check(task)
        if strange := set(first + (second or "")) - set(ALPHABET):
            raise InputError(f"inputs hold the letters a-z only, not {sorted(strange)}")
        strings = [first]
        for name in task:
            module = self.modules.get(name)
            if module is not None and module.inputs == 2 and second is None:
                raise InputError(f"{name} needs a second input")
            arguments = (strings[-1], second)
            strings.append(module.on_string(*arguments[: module.inputs]) if module else strings[-1])
        return strings[1:]

    def advance(self, numbers: Tensor, strings: Tensor, inputs: Tensor) -> Tensor:
        """Apply to each of `strings` [N, length] the module with its number in `numbers` [N]."""
        after = strings.clone()
        for number, module in enumerate(self.modules.values(), start=1):
            rows = (numbers == number).nonzero()[:, 0]
            if len(rows):
                result = module.apply(strings.index_select(0, rows), inputs.index_select(0, rows))
                if result.shape[1] > after.shape[1]:  # the longest string sets the length of all
                    after = batched.resize(after, result.shape[1])
                after.index_copy_(0, rows, batched.resize(result, after.shape[1]))
        return batched.trim(after)

    def blocks(self, tasks: Tensor, inputs: Tensor) -> Tensor:
        """`steps` in bulk, as written: [N, slots] and [N, inputs, 6] give [N, slots, block]."""
        written = inputs.new_full((*tasks.shape, self.block), PAD)
        strings = inputs[:, 0]
        for slot, numbers in enumerate(tasks.T):
            strings = self.advance(numbers, strings, inputs)
            written[:, slot] = batched.resize(strings, self.block)
        return written

    def cut(self, strings: Tensor) -> Tensor:
        """As much of each string as a model writes."""
        return strings[:, : self.block]


def derangements(seed: int, count: int) -> list[str]:
    """Shuffles of the alphabet that leave no letter in its place."""
    rng, tables = seeded_rng(seed, "tables"), list[str]()
    while len(tables) < count:
        table = "".join(ALPHABET[place] for place in rng.permutation(PAD))
        if all(old != new for old, new in zip(ALPHABET, table, strict=True)):
            tables.append(table)
    return tables


@cache  # so that benchmarks with the same tables are equal
def look_up(table: str) -> Module:
    return Module(partial(translate, table), partial(batched.translate, table))


DIVERSE = Benchmark(
    "diverse",
    {
        "sort": Module(sort, batched.sort),
        "concatenate": Module(concatenate, batched.concatenate, inputs=2),
        "filter": Module(filter, batched.filter),
        "shift": Module(shift, batched.shift),
        "union": Module(union, batched.union, inputs=2),
        "mode": Module(mode, batched.mode),
    },
    block=12,
)


@cache
def built_in(name: str, seed: int = 0) -> Benchmark:
    """`"diverse"`, six string functions, or `"uniform"`, six lookup tables drawn from `seed`.

    `"uniform.8"` has eight tables, of which the first six are those of `"uniform"`.
    """
    if name == "diverse":
        return replace(DIVERSE, seed=seed)
    if not (found := UNIFORM.fullmatch(name)):
        raise unknown("benchmark", name, [*BENCHMARKS, "or a .py file"])
    check_range("modules", count := int(found[1] or 6), 1, MOST_MODULES)
    tables = {f"f{n}": look_up(table) for n, table in enumerate(derangements(seed, count), start=1)}
    name = "uniform" if count == 6 else f"uniform.{count}"
    return Benchmark(name, tables, block=6, letterwise=True, seed=seed)
