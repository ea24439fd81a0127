"""Reading a notebook's parameters as people give them.

Papermill hands over `-p seeds 0,1` and `-p seeds "[0, 1]"` as strings, and a YAML file as lists.
"""

import ast
import os
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any

from taskcg.base.errors import unknown
from taskcg.base.settings import plain_data
from taskcg.model import POSITIONS, SCHEMES
from taskcg.tasks.modules import BENCHMARKS, Benchmark
from taskcg.tasks.own_modules import benchmark

Choices = Collection[Any] | type[float] | type[str]  # float is any share from 0 to below 1
NOTHING = ("", "none", "null")
MOST_VALUES = 10_000
# In a list: a built-in name, or all up to the end of a path (which may hold spaces), or any word.
BENCHMARK = rf"(?i)['\"]?(?:{'|'.join(BENCHMARKS)}|[^\s,;].*?\.py|[^\s,;]+)['\"]?(?![^\s,;])"


def optional(value: Any) -> str | None:
    text = str(value).strip()
    return None if text.lower() in NOTHING else text


def unquoted(value: Any) -> str:
    return str(value).strip().strip("'\"")


def share(name: str, value: Any) -> float:
    with suppress(ValueError):
        if 0 <= (number := float(unquoted(value))) < 1:
            return number
    raise ValueError(f"{name} cannot be {value!r}; choose from numbers from 0 to below 1")


def listed(name: str, value: Any, choices: Collection[Any], others: str = "") -> Any:
    text = unquoted(value).lower()
    whole = re.fullmatch(r"(\d+)(\.0*)?", text, re.ASCII)
    if isinstance(choices, range):
        if whole and int(whole[1]) in choices:
            return int(whole[1])
        valid = f"whole numbers from {choices[0]} to {choices[-1]}"
    else:
        text = str(int(whole[1])) if whole else "none" if text in NOTHING else text
        for choice in choices:
            if str(choice).lower() == text:
                return choice
        valid = ", ".join(map(str, choices))
    raise ValueError(f"{name} cannot be {value!r}; choose from {valid}{others}")


def any_benchmark(name: str, value: Any) -> str | Benchmark:
    if isinstance(value, Benchmark):
        return value
    if (text := unquoted(value)).lower().endswith(".py"):
        return benchmark(text)
    return listed(name, value, BENCHMARKS, ", or a .py file")


def one(name: str, value: Any, choices: Choices) -> Any:
    """The choice that `value` spells.

    >>> one("ks", "3", range(1, 7)), one("profile", " Fast", ["fast"]), one("n", "None", [None])
    (3, 'fast', None)
    """
    if choices is POSITIONS:
        return listed(name, value, SCHEMES)
    if choices is BENCHMARKS:
        return any_benchmark(name, value)
    return share(name, value) if isinstance(choices, type) else listed(name, value, choices)


def several(name: str, value: Any, choices: Choices, may_be_empty: bool = False) -> list[Any]:
    """The choices that `value` lists, each once.

    >>> [several("seeds", value, range(9)) for value in (7, "0,1", "[0, 1]", [0, 1], "2-4")]
    [[7], [0, 1], [0, 1], [0, 1], [2, 3, 4]]
    """
    value = plain_data(value)
    if isinstance(value, str):
        whole = choices is BENCHMARKS and os.path.isfile(unquoted(value))  # noqa: PTH113
        pattern = BENCHMARK if choices is BENCHMARKS else r"[^\s,;]+"
        value = [value] if whole else re.findall(pattern, value.strip().strip("[]()"))
    values: list[Any] = []
    for item in value if isinstance(value, Iterable) else [value]:
        span = re.fullmatch(r"(\d+)-(\d+)", str(item))
        if span and not 0 <= int(span[2]) - int(span[1]) < MOST_VALUES:
            raise ValueError(f"{name} cannot be {item}; a range has 1 to {MOST_VALUES:,} values")
        if span:
            values += range(int(span[1]), int(span[2]) + 1)
        else:
            values.append(item)
    if may_be_empty and not any(map(optional, values)):
        return []
    if not values:
        raise ValueError(f"{name} is empty; give at least one value")
    return list(dict.fromkeys(one(name, item, choices) for item in values))


def assigned(cell: str) -> list[str]:
    """The names that a cell assigns at the start of a line.

    >>> assigned("%matplotlib inline\\nseeds = [0]  # ks = 2\\nn: int = 3")
    ['seeds', 'n']
    """
    return re.findall(r"^([^\s#%!:=]+) *(?::[^=\n]+)?=(?!=)", cell, re.MULTILINE)


def injected(history: Sequence[str]) -> set[str]:
    """The names that papermill set just before the running cell. It lets misspelt ones pass."""
    if len(history) < 3 or not history[-2].startswith("# Parameters\n"):
        return set()
    given, known = assigned(history[-2]), assigned(history[-3])
    for name in given:
        if name not in known:
            raise unknown("parameter", name, known)
    return set(given)


def literals(cell: str) -> dict[str, Any]:
    """The values that a cell assigns, as far as they are written out."""
    found = {}
    for line in ast.parse(cell).body:
        with suppress(AttributeError, ValueError):
            found[line.targets[0].id] = ast.literal_eval(line.value)  # type: ignore[attr-defined]
    return found
