"""PCFG SET (Hupkes, Dankers, Mul and Bruni, 2020): trees such as `append echo A1 B7 , C2 D3`.

A line's program has a slot, `_`, in place of each leaf. Twins have as many slots, and compute the
same function of them. Here a symbol is one character, so that a leaf is a string.
"""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

ISOLATED = True
MOST_SLOTS = 100
UNARY: dict[str, Callable[[Any], Any]] = {
    "copy": lambda x: x,
    "reverse": lambda x: x[::-1],
    "repeat": lambda x: x + x,
    "shift": lambda x: x[1:] + x[:1],
    "echo": lambda x: x + x[-1:],
    "swap_first_last": lambda x: x[-1:] + x[1:-1] + x[:1] if len(x) > 1 else x,
}
BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "append": lambda x, y: x + y,
    "prepend": lambda x, y: y + x,
    "remove_first": lambda x, y: y,
    "remove_second": lambda x, y: x,
}
# These write a function's own text, but `remove_first` and `remove_second` are carried out.
WRITERS = BINARY | {name: f"{name} {{}}".format for name in UNARY}
WRITERS |= {name: f"{name} {{}} , {{}}".format for name in ("append", "prepend")}
LEAF = re.compile(r"(?<![^\s,])[A-Z]\d+(?:\s+[A-Z]\d+)*(?![^\s,])")


def leaves(seed: int) -> tuple[str, ...]:
    """A leaf of 2 to 5 symbols for each slot, with no symbol twice."""
    rng = random.Random(seed)
    lengths = [2 + int(4 * rng.random()) for _ in range(MOST_SLOTS)]
    return tuple("".join(chr(256 + 5 * n + i) for i in range(k)) for n, k in enumerate(lengths))


INPUTS = [leaves(seed) for seed in range(20)]


def tree(words: Iterator[str], slots: Iterator[Any], functions: dict[str, Any]) -> Any:
    """The value of the tree that comes next."""
    if (word := next(words, "the end")) == "_":
        return next(slots)
    if word not in functions:
        raise SyntaxError(f"expected a function or a leaf, not {word!r:.40}")
    first = tree(words, slots, functions)
    if word in UNARY:
        return functions[word](first)
    if next(words, "") != ",":
        raise SyntaxError(f"{word} takes two arguments, with a comma between")
    return functions[word](first, tree(words, slots, functions))


def INTERPRETER(program: str, x: Sequence[Any], functions: Any = UNARY | BINARY) -> tuple[int, Any]:
    """The number of slots, and the result.

    >>> INTERPRETER("append echo _ , reverse _", ["ab", "cde"])
    (2, 'abbedc')
    """
    if (slots := program.count(" _")) > MOST_SLOTS:
        raise SyntaxError(f"the limit is {MOST_SLOTS} leaves")
    result = tree(words := iter(program.split()), iter(x), functions)
    if extra := next(words, None):
        raise SyntaxError(f"expected the end, not {extra!r:.40}")
    return slots or 1, result


def PROGRAM(line: str) -> str:
    return " ".join(LEAF.sub("_", line).replace(",", " , ").split())


def TARGET(line: str) -> str:
    return " ".join(INTERPRETER(PROGRAM(line), [leaf.split() for leaf in LEAF.findall(line)])[1])


def LOOSER(program: str) -> str:
    """The program without the slots that don't reach its answer.

    >>> LOOSER("echo remove_first copy _ , reverse _")
    'echo reverse _'
    """
    return INTERPRETER(program, "_" * MOST_SLOTS, WRITERS)[1]


def SIZE(program: str) -> int:
    """The number of functions."""
    return sum(word not in ("_", ",") for word in program.split())
