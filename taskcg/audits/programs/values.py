"""Comparing the values of any language: with each other, and with the text that a model wrote."""

import ast
import dataclasses
import json
import numbers
from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from typing import Any

from taskcg.base.settings import plain_data

PLAIN = {str, int}  # their `repr` tells them apart just as == does


class Spelling:
    """Gives equal values equal text, so that a program's answers come down to one short hash."""

    def __init__(self) -> None:
        self.hashable: dict[Any, int] = {}
        self.others: defaultdict[type, list[Any]] = defaultdict(list)

    def __call__(self, value: Any) -> str:
        """
        >>> spell = Spelling()
        >>> spell({"b": [1.0, True], "a": {2, 3}}) == spell({"a": {3, 2}, "b": [1, 1]})
        True
        """
        if type(value) in PLAIN or value is None:
            return repr(value)
        if type(value) in (tuple, list) and PLAIN.issuperset(map(type, value)):
            return repr(value)  # the same as below, but quicker
        if isinstance(value, tuple):
            return f"({', '.join(map(self, value))}{',' if len(value) == 1 else ''})"
        if isinstance(value, list | Iterator):
            return f"[{', '.join(map(self, value))}]"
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
        if isinstance(value, str):
            return repr(str.__str__(value))
        if dataclasses.is_dataclass(value):
            parts = [getattr(value, f.name) for f in dataclasses.fields(value) if f.compare]
            return f"{type(value).__name__}{self(parts)}"
        return self.other(value)

    def number(self, value: Any) -> str:
        if value.imag:
            return f"complex{self((value.real, value.imag))}"
        try:
            above, below = value.real.as_integer_ratio()
        except (OverflowError, ValueError):  # infinite, or NaN, which here equals itself
            return repr(float(value.real))
        return str(above) if below == 1 else f"{above}/{below}"

    def other(self, value: Any) -> str:
        """A number for each value that == tells from those before it."""
        with suppress(TypeError):
            return f"#{self.hashable.setdefault(value, len(self.hashable))}"
        known = self.others[type(value)]
        if value not in known:
            known.append(value)
        return f"{type(value).__name__}#{known.index(value)}"


def parsed(text: Any) -> Any:
    """The value that a text spells in JSON or Python, or else the text itself."""
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, AttributeError):
            return read(text.strip())
    return text


def words_in(value: Any) -> list[str]:
    value = plain_data(value)
    if isinstance(value, list | tuple):
        return [word for item in value for word in words_in(item)]
    return str(value).split()


def matches(written: Any, target: Any) -> bool:
    """Whether two answers are the same, where either may be text that spells the other.

    >>> matches("a  b", "a b"), matches("a b", ["a", "b"]), matches("[1, 2]", (1, 2.0))
    (True, True, True)
    >>> matches("7.0", 7), matches("7.0", "7"), matches([[1], 2], [1, 2])
    (True, False, False)
    """
    if isinstance(written, str) or isinstance(target, str):
        if words_in(written) == words_in(target):
            return True
        if isinstance(written, str) and isinstance(target, str):
            return False
    spell = Spelling()
    first, second = (spell(as_lists(parsed(value))) for value in (written, target))
    return first == second


def as_lists(value: Any) -> Any:
    """As JSON would have it: with no tuples, and with text for keys."""
    if isinstance(value, Mapping):
        return {str(key): as_lists(item) for key, item in value.items()}
    return [*map(as_lists, value)] if isinstance(value, list | tuple) else value
