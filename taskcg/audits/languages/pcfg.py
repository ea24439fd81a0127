"""PCFG SET (Hupkes, Dankers, Mul and Bruni, 2020): trees such as `append echo A1 B7 , C2 D3`.

A line's program has a slot, `_`, in place of each leaf. Twins have as many slots, and compute the
same function of them. Here a symbol is one character, so that a leaf is a string.
"""

import random
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

MOST_SLOTS, MOST_REPEATS = 100, 20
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
LEAF = re.compile(r"(?<![^\s,])[A-Z]\d+(?:\s+[A-Z]\d+)*(?![^\s,])")


def leaves(seed: int) -> tuple[str, ...]:
    """A leaf of 2 to 5 symbols for each slot, with no symbol twice."""
    rng = random.Random(seed)
    lengths = [2 + int(4 * rng.random()) for _ in range(MOST_SLOTS)]
    return tuple("".join(chr(256 + 5 * n + i) for i in range(k)) for n, k in enumerate(lengths))


INPUTS = [leaves(seed) for seed in range(20)]


@lru_cache(maxsize=4)
def backwards(program: str) -> list[str]:
    """The words in the order in which a stack evaluates them. Raises if they are no tree."""
    words = program.split()
    due = ["a tree"]  # what must still come, the next one last
    for word in words:
        if not due or (due[-1] == ",") != (word == ","):
            raise SyntaxError(f"expected {repr(due[-1]) if due else 'the end'}, not {word!r:.40}")
        if word not in UNARY and word not in BINARY and word not in ("_", ","):
            raise SyntaxError(f"PCFG SET has no function {word!r:.40}")
        due.pop()
        due += ["a tree"] if word in UNARY else ["a tree", ",", "a tree"] if word in BINARY else []
    if due:
        raise SyntaxError("the line ends before its tree does")
    if words.count("_") > MOST_SLOTS or words.count("repeat") > MOST_REPEATS:
        raise SyntaxError(f"the limit is {MOST_SLOTS} leaves and {MOST_REPEATS} uses of repeat")
    return [word for word in reversed(words) if word != ","]


def INTERPRETER(program: str, x: Sequence[Any]) -> tuple[int, Any]:
    """The number of slots, and the result.

    >>> INTERPRETER("append echo _ , reverse _", ["ab", "cde"])
    (2, 'abbedc')
    """
    stack: list[Any] = []
    words = backwards(program)
    slots = slot = words.count("_")
    for word in words:
        if word == "_":
            slot -= 1
            stack.append(x[slot])
        elif word in UNARY:
            stack[-1] = UNARY[word](stack[-1])
        else:
            first = stack.pop()
            stack[-1] = BINARY[word](first, stack[-1])
    return slots, stack[0]


def PROGRAM(line: str) -> str:
    return " ".join(LEAF.sub("_", line).replace(",", " , ").split())


def TARGET(line: str) -> str:
    return " ".join(INTERPRETER(PROGRAM(line), [leaf.split() for leaf in LEAF.findall(line)])[1])


def LOOSER(program: str) -> str:
    """The program without the slots that don't reach its answer.

    >>> LOOSER("echo remove_first copy _ , reverse _")
    'echo reverse _'
    """
    stack: list[str] = []
    for word in backwards(program):
        if word in BINARY:
            x, y = stack.pop(), stack.pop()
            stack.append(BINARY[word](x, y) if word.startswith("remove") else f"{word} {x} , {y}")
        else:
            stack.append(f"{word} {stack.pop()}" if word in UNARY else word)
    return stack[0]


def SIZE(program: str) -> int:
    """The number of functions."""
    return sum(word != "_" for word in backwards(program))
