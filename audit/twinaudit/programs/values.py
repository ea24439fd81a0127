"""Comparing the values of any language: with each other, and with the text that a model wrote."""

import ast
import dataclasses
import json
import math
import numbers
import re
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from enum import Enum
from fractions import Fraction
from typing import Any

DIGITS, DECIMALS = 10, 12  # of a float, that count
THOUSANDS = re.compile(r"\s*-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?\s*")


class Spelling:
    """Gives equal values equal text, so that an answer comes down to one short hash."""

    def __init__(self) -> None:
        self.by_hash: dict[int, list[Any]] = {}

    def __call__(self, value: Any) -> str:
        """
        >>> spell = Spelling()
        >>> spell({"b": [0.1 + 0.2, True], "a": {2, 3}}) == spell({"a": {3, 2}, "b": [0.3, 1]})
        True
        """
        if isinstance(value, str):
            return str.__repr__(value)
        if isinstance(value, int):
            return hex(value)  # Python refuses to write a long number in decimal
        if isinstance(value, tuple):
            return f"({','.join(map(self, value))})"
        if isinstance(value, list | Iterator):
            return f"[{','.join(map(self, value))}]"
        if value is None or isinstance(value, Enum | type):
            return repr(value)
        if isinstance(value, Mapping):
            return f"dict({','.join(sorted(map(self, value.items())))})"
        if isinstance(value, Set):
            return f"set({','.join(sorted(map(self, value)))})"
        if hasattr(value, "to_dict") and hasattr(value, "axes"):  # pandas, whose == is by cell
            return f"table{self([*map(list, value.axes), value.to_numpy()])}"
        if hasattr(value, "tolist"):
            return self(value.tolist())
        if isinstance(value, numbers.Number):
            return self.number(value)
        if dataclasses.is_dataclass(value):
            parts = [getattr(value, f.name) for f in dataclasses.fields(value) if f.compare]
            return f"{type(value).__name__}{self(parts)}"
        return repr(bytes(value)) if isinstance(value, bytes | bytearray) else self.other(value)

    def number(self, value: Any) -> str:
        if value.imag:
            return f"complex{self((value.real, value.imag))}"
        if (value := value.real) != value or abs(value) == math.inf:  # NaN here equals itself
            return repr(float(value))
        if isinstance(value, float):
            large = 10**DIGITS <= abs(value) < 2**53  # it must still equal a whole number
            value = Fraction(round(value) if large else f"{round(value, DECIMALS):.{DIGITS}g}")
        above, below = value.as_integer_ratio()
        return hex(above) if below == 1 else f"{hex(above)}/{hex(below)}"

    def other(self, value: Any) -> str:
        """Its hash, and its place among the unequal values that have had that hash."""
        kind: Any = type(value)
        if kind.__eq__ is object.__eq__ or kind.__hash__ is None:
            raise TypeError(f"to compare a {kind.__name__}, define __eq__ and __hash__ for it")
        known = self.by_hash.setdefault(hash(value), [])
        if value not in known:
            known.append(value)
        return f"#{hash(value)}.{known.index(value)}"


def parsed(text: Any) -> Any:
    """The value that a text spells in JSON or Python, or else the text. `007` is no number."""
    if isinstance(text, str) and not re.match(r"\s*(0\w|[\w.]+[_#\s]+\S)", text):
        for read in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return read(text.strip())
    return text


def words_in(value: Any) -> list[str]:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return [word for item in value for word in words_in(item)]
    return str(value).split()


def matches(written: Any, target: Any) -> bool:
    """Whether two answers are the same, where either may be text that spells the other.

    >>> matches("a  b", "a b"), matches("a b", '["a", "b"]'), matches("[1, 2]", (1, 2.0))
    (True, True, True)
    >>> matches("7.0", "7"), matches("000", "0"), matches([[1], 2], [1, 2])
    (True, False, False)
    """
    if isinstance(written, str) and isinstance(target, str) and written.split() == target.split():
        return True
    with suppress(ValueError, TypeError, RecursionError):  # such as a number of endless digits
        (written, target), spell = map(as_answer, (written, target)), Spelling()
        if isinstance(written, str) or isinstance(target, str):
            return words_in(written) == words_in(target)
        return spell(written) == spell(target)
    return False


def as_answer(value: Any, outermost: bool = True) -> Any:
    """The value as JSON would have it: with no tuples, and with text for keys."""
    if outermost and isinstance(value, str):
        value = parsed(value.replace(",", "") if THOUSANDS.fullmatch(value) else value)
    if isinstance(value, Mapping):
        return {str(key): as_answer(item, False) for key, item in value.items()}
    return [as_answer(item, False) for item in value] if isinstance(value, list | tuple) else value
