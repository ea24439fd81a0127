"""Comparing the values of any language: with each other, and with the text that a model wrote."""

import ast
import dataclasses
import json
import math
import numbers
import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from enum import Enum
from fractions import Fraction
from hashlib import blake2b
from typing import Any

FLOAT = "\0"  # in the text of an answer, it stands on both sides of a float's bytes
LARGE = 1e9
THOUSANDS = re.compile(r"\s*-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?\s*")


def digest(text: str) -> int:
    """A 64-bit hash that, unlike Python's own, is the same in every process."""
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)


def tolerance(value: float) -> float:
    """About ten digits, or the units of a large number. With π, no decimal lies on the edge."""
    return math.pi * max(1e-12, min(1e-10 * abs(value), 0.1), 1e-14 * abs(value))


class Floats:
    """Spells each float like an earlier one that lies within the tolerance, if there is any.

    Rounding alone would part two floats that are almost equal, if an edge fell between them.

    >>> floats, spell = Floats(), Spelling()
    >>> floats(spell([12762.815625000001])) == floats(spell([12762.815624999999]))
    True
    """

    def __init__(self) -> None:
        self.seen = defaultdict[Any, list[float]](list)  # in bins that are wider than the tolerance

    def __call__(self, text: str, input_name: object = None) -> str:
        parts = text.split(FLOAT)
        for place in range(1, len(parts), 2):
            (value,) = struct.unpack(">d", bytes.fromhex(parts[place]))
            # Large answers to different inputs may be close, and yet equal different integers.
            scope, at = abs(value) > LARGE and input_name, round(1e9 * math.asinh(value))
            near = (f for n in (0, -1, 1) for f in self.seen.get((scope, at + n), ()))
            first = next((f for f in near if abs(f - value) <= tolerance(value)), None)
            if first is None:
                self.seen[scope, at].append(first := value)
            parts[place] = ratio(round(first) if abs(first) > LARGE else Fraction(f"{first:.12g}"))
        return "".join(parts)


def ratio(value: Any) -> str:
    above, below = value.as_integer_ratio()
    return hex(above) if below == 1 else f"{hex(above)}/{hex(below)}"


class Spelling:
    """Gives equal values equal text, once `Floats` has read it. So an answer becomes one hash."""

    def __init__(self) -> None:
        self.by_hash: dict[int, list[Any]] = {}

    def __call__(self, value: Any) -> str:
        """
        >>> spell = Spelling()
        >>> spell({"b": [0.1 * 3 * 10, True], "a": {2, 3}}) == spell({"a": {3, 2}, "b": [3, 1]})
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
        if not isinstance(value, float):
            return ratio(value)
        if abs(value) <= LARGE and abs(value - round(value)) <= tolerance(value):
            return hex(round(value))
        return FLOAT + struct.pack(">d", value).hex() + FLOAT  # close floats sort side by side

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
        return (floats := Floats())(spell(written)) == floats(spell(target))
    return False


def as_answer(value: Any, outermost: bool = True) -> Any:
    """The value as JSON would have it: with no tuples, and with text for keys."""
    if outermost and isinstance(value, str):
        value = parsed(value.replace(",", "") if THOUSANDS.fullmatch(value) else value)
    if isinstance(value, Mapping):
        return {str(key): as_answer(item, False) for key, item in value.items()}
    return [as_answer(item, False) for item in value] if isinstance(value, list | tuple) else value
