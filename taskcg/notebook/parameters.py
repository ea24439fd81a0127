"""The notebooks' parameters, read as people give them. A name means the same in every notebook.

Papermill hands over `-p seeds 0,1` and `-p seeds "[0, 1]"` as strings, and a YAML file as lists.
None is no value: a list is then empty, and the notebook chooses its seeds, folder and device.
"""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, Field

from taskcg.runs.recipes import Profile
from taskcg.settings import Settings, plain_data
from twinaudit.errors import InputError

MOST_VALUES = 10_000
WORD = r"[^\s,;]+"
# In a list: a built-in name, or all up to the end of a path (which may hold spaces), or any word.
BENCHMARK = r"(?i)['\"]?(?:diverse|uniform[.\d]*|[^\s,;].*?\.py|[^\s,;]+)['\"]?(?![^\s,;])"


def text(value: Any) -> str | None:
    """The value as text with no quotes around it, or None if it spells that."""
    bare = str(value).strip().strip("'\"")
    return None if bare.lower() in ("", "none", "null") else bare


def literal(value: Any) -> Any:
    """The number, truth value or None that a text spells, or else the text in lower case."""
    if not isinstance(value, str):
        return plain_data(value)
    word = (text(value) or "null").lower()
    for read in (json.loads, float):
        with suppress(ValueError):
            return read(word)
    return word


def whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def parts(value: Any, pattern: str = WORD) -> list[Any]:
    if isinstance(value, str):
        return re.findall(pattern, (text(value) or "").strip("[]()"))
    return list(value) if isinstance(value, Iterable) else [] if value is None else [value]


def several(value: Any) -> list[Any]:
    """The values that are listed, each once.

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
    return list(dict.fromkeys(values))


def some(value: Any) -> Any:
    """For a list that cannot be empty, None alone is its one value, as in `slots = None`."""
    return [None] if text(value) is None else value


def modules(value: Any) -> list[Any]:
    """A built-in benchmark as its name, and a user's as their modules."""
    from taskcg.usercode import benchmarks

    listed = [value] if str(value).endswith(".py") and Path(value).is_file() else value
    given = [
        str(text(part)) if isinstance(part, str) else part for part in parts(listed, BENCHMARK)
    ]
    benches = benchmarks.named_apart([benchmarks.benchmark(source) for source in given])
    return list(
        dict.fromkeys(b if isinstance(b, benchmarks.OwnBenchmark) else b.name for b in benches)
    )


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


T = TypeVar("T")
Several = Annotated[list[T], BeforeValidator(several), Field(default_factory=list)]
Some = Annotated[Several[T], BeforeValidator(some), Field(min_length=1)]
Text = Annotated[str | None, BeforeValidator(text)]
Name = Annotated[str, BeforeValidator(text)]
Whole = Annotated[int, Field(strict=True, ge=0, lt=2**32), BeforeValidator(whole)]
Count = Annotated[int, Field(strict=True, ge=1), BeforeValidator(whole)]
Share = Annotated[float, Field(strict=True, ge=0, le=1)]
Scheme = Annotated[str, BeforeValidator(lambda name: name or "none")]  # a scheme's name too


class Parameters(Settings):
    """docs/usage.md explains each. A run or a split checks what depends on other values."""

    profile: Annotated[Profile, BeforeValidator(literal)] = "fast"
    seeds: Several[Whole]
    formats: Several[Literal["png", "svg", "pdf"]]
    outputs: Text = None
    device: Text = None
    scheduler: Text = None

    changes: Annotated[dict[str, Any], BeforeValidator(settings)] = Field(default_factory=dict)
    benchmarks: Annotated[list[Any], BeforeValidator(modules), Field(min_length=1)] = Field([])
    styles: Some[Literal["direct", "steps"]]
    positions: Some[Scheme]
    ks: Several[Count]
    slots: Some[Count | None]
    ns: Several[Count]
    shared: Several[Whole]
    published: Several[Whole]
    equivalents: Several[Count]
    longer: Several[Count]
    selections: Several[Literal["random", "systematic"]]
    wider: Several[Count]
    smaller: Several[Count]
    designed: Several[Count]
    thresholds: Several[Share]
    experiments: Several[Literal["shared_groups", "shifted_positions", "shifted_pairs"]]
    levels: Several[Share]
    alphas: Several[Share]
    without: Several[Literal["order", "middle"]]
    layers: Several[Count]
    tables: Several[Count]
    on_pairs: Several[Count]
    on_diverse: Several[Count]
    optimisers: Several[Literal["adamw", "muon"]]
    arms: Some[Literal["paper", "eight", "repeats", "fives"]]
    scan: Text = None
    pcfg: Text = None
    nlrx: Text = None
    python: Text = None
    model: Name = ""
    starts: Some[Literal["pretrained", "random"]]
    cases: Some[Literal["direct", "twins", "steps"]]
    vary: Name = ""
    values: Some[Any]
    split: Name = ""
