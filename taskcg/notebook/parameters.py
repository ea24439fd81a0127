"""Reading a parameter as people give it. None is no value, so a list is then empty.

Papermill hands over `-p seeds 0,1` and `-p seeds "[0, 1]"` as strings, and a YAML file as lists.
"""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from taskcg.base.folders import project_folder
from twinaudit.errors import InputError, unknown

MOST_VALUES = 10_000
WORD = r"[^\s,;]+"
# In a list: a built-in name, or all up to the end of a path (which may hold spaces), or any word.
SOURCE = r"(?i)['\"]?(?:diverse|uniform[.\d]*|[^\s,;].*?\.py(?::\w+)?|[^\s,;]+)['\"]?(?![^\s,;])"


def text(value: Any) -> str | None:
    """The value as text with no quotes around it, or None if it spells that."""
    bare = str(value).strip().strip("'\"")
    return None if bare.lower() in ("", "none", "null") else bare


def literal(value: Any) -> Any:
    """The number, truth value or None that a text spells, or else the text in lower case."""
    if not isinstance(value, str):
        return value.tolist() if hasattr(value, "tolist") else value
    word = (text(value) or "null").lower()
    for read in (json.loads, float):
        with suppress(ValueError):
            return read(word)
    return word


def parts(value: Any, pattern: str = WORD) -> list[Any]:
    if isinstance(value, str):
        return re.findall(pattern, (text(value) or "").strip("[]()"))
    value = literal(value)
    return list(value) if isinstance(value, Iterable) else [] if value is None else [value]


def several(value: Any) -> list[Any]:
    """
    >>> [several(value) for value in (7, "0,1", "[0, 1]", [0, 1], "2-4", "None", "None,7")]
    [[7], [0, 1], [0, 1], [0, 1], [2, 3, 4], [], [None, 7]]
    """
    values: list[Any] = []
    for part in parts(value):
        if span := re.fullmatch(r"(\d+)-(\d+)", str(part)):
            first, last = map(int, span.groups())
            if not 0 <= last - first < MOST_VALUES:
                raise InputError(f"{part} is no range of 1 to {MOST_VALUES:,} values")
            values += range(first, last + 1)
        else:
            values.append(literal(part))
    return values


def located(source: str) -> str:
    """A file that the working folder lacks may be the project's: JupyterLab works in notebooks/."""
    file, project = re.sub(r":\w+$", "", source), project_folder()
    in_project = project and (project / file).is_file() and not Path(file).exists()
    return f"{project}/{source}" if in_project else source


def sources(value: Any) -> list[Any]:
    """The benchmarks or models that are listed: names, paths, or the objects themselves."""
    is_one_file = str(value).endswith(".py") and Path(value).is_file()
    listed = [value] if is_one_file else parts(value, SOURCE)
    return [located(str(text(part))) if isinstance(part, str) else part for part in listed]


def settings(value: Any) -> dict[str, Any]:
    """
    >>> settings("width=96, adamw_rate = 3e-4,loss=written,examples=None")
    {'width': 96, 'adamw_rate': 0.0003, 'loss': 'written', 'examples': None}
    """
    if not isinstance(value, Mapping):
        tidy = re.sub(r"\s*[=:]\s*", "=", (text(value) or "").strip("{}"))
        pairs = [part.split("=") for part in re.findall(WORD, tidy)]
        if any(len(pair) != 2 for pair in pairs) or len(dict(pairs)) < len(pairs):
            raise InputError(f"changes cannot be {value!r}; give each once: width=96,layers=4")
        value = dict(pairs)
    return {str(text(name)): literal(item) for name, item in value.items()}


def one_of(name: str, value: Any, allowed: Any) -> Any:
    """One value, if it is allowed: by a range, by `float` for a share, or by a list of words."""
    is_number = type(value) in (int, float)
    if allowed is float:
        if is_number and 0 <= value <= 1:
            return float(value)
        raise InputError(f"{name} = {value!r}, but it takes shares from 0 to 1")
    if isinstance(allowed, range):
        if is_number and allowed[0] <= value <= allowed[-1] and value == int(value):
            return int(value)
        ends = f"from {allowed[0]} to {allowed[-1]:,}"
        raise InputError(f"{name} = {value!r}, but it takes whole numbers {ends}")
    if (word := str(value).lower()) not in allowed:
        raise unknown(name, word, allowed)
    return word


def convert(name: str, value: Any, kind: Any) -> Any:
    """The clean value of a parameter, of a kind that `Notebook` describes."""
    if kind is None or kind is str:
        return text(value) if kind else value
    if callable(kind) and kind not in (float, list):
        return kind(value)
    if kind is list:
        return list(dict.fromkeys(several(value) or [None]))
    return list(dict.fromkeys(one_of(name, item, kind) for item in several(value)))
