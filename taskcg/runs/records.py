"""What is kept of a finished run. docs/stored-runs.md describes the format."""

import re
import string
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator
from torch import Tensor

from taskcg.modules import BENCHMARKS, UNIFORM, Task, without_identity
from taskcg.runs.recipes import OWN, TRANSFORMER_ONLY
from taskcg.samplers import split_name
from taskcg.splits.kinds import SPLIT_PARAMETERS, parameter_columns
from taskcg.splits.mixed import longer_ks
from taskcg.train import Recipe
from twinaudit.errors import InputError

FORMAT = 2
STOCK = "transformer"  # our own model, in the column `model`
DIGITS = string.digits + string.ascii_letters
Share = Annotated[float, Field(ge=0, le=1)]
Kind = Literal["right", "wrong", "erased", "shortcut"]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


def is_built_in(benchmark: str) -> bool:
    return benchmark in BENCHMARKS or bool(UNIFORM.fullmatch(benchmark))


def pack_tasks(numbers: Tensor) -> str:
    """Tasks as one word each, with a digit for each slot. Names would triple a record's size."""
    return " ".join("".join(DIGITS[number] for number in task) for task in numbers.tolist())


def unpack_tasks(packed: str, modules: Sequence[str], slots: int) -> list[Task]:
    names = map(dict(zip(DIGITS, modules, strict=False)).__getitem__, packed.replace(" ", ""))
    return list(zip(*[names] * slots, strict=True))


def name_of(run: dict[str, Any]) -> str:
    """A run's name, from its settings as plain data."""
    split = run["split"]
    numbers = [f"{n[0]}{split[n]}" for n in SPLIT_PARAMETERS if split.get(n) is not None]
    model = [re.sub(r"\W+", "_", run["model"], flags=re.ASCII)[:40]] if "model" in run else []
    model += [run["positions"]] if run["positions"] != OWN else []
    parts = [run["benchmark"], run["style"], *model, split_name(split), *numbers]
    sizes = [f"k{split['k']}", f"slots{split['slots']}", f"seed{run['seed']}"]
    return "-".join([*parts, *sizes, run["profile"]])


def columns_of(run: dict[str, Any]) -> dict[str, Any]:
    """A run's settings, as a table has them."""
    return {"model": STOCK} | run | run["split"] | {"split": split_name(run["split"])}


class Generation(Stored):
    kind: Kind
    prompt: str
    truth: str
    output: str


class Evaluation(Stored):
    """Counts of examples: by task, by the length of the answer, and in all."""

    tasks: str
    examples: list[NonNegativeInt]
    full: list[NonNegativeInt]
    final: list[NonNegativeInt]
    examples_by_length: list[NonNegativeInt]
    final_by_length: list[NonNegativeInt]
    novel_by_length: list[NonNegativeInt]
    novel_final_by_length: list[NonNegativeInt]
    shortcuts: NonNegativeInt
    erased: NonNegativeInt
    commonest: NonNegativeInt
    generations: list[Generation]

    def scores(self) -> dict[str, float]:
        examples, novel = sum(self.examples), sum(self.novel_by_length)
        return {
            "full": sum(self.full) / examples,
            "final": sum(self.final) / examples,
            "novel": sum(self.novel_final_by_length) / novel if novel else float("nan"),
            "shortcut": self.shortcuts / examples,
            "erased": self.erased / examples,
            "baseline": self.commonest / examples,
            "examples": examples,
            "novel_examples": novel,
        }


class Point(Stored):
    """One point of a learning curve."""

    step: PositiveInt
    loss: float
    seen: Share
    test: Share


class Attempt(Stored):
    steps: PositiveInt
    seen: Share
    seconds: float = Field(ge=0)


class Record(Stored):
    """A run's settings and results. Settings are plain data, so that any release can open them."""

    format: int
    method: int
    key: str
    name: str
    run: dict[str, Any]
    recipe: dict[str, Any]
    shape: dict[str, Any]
    modules: list[str]
    behaviour: str | None = None
    train_tasks: PositiveInt
    underfit: bool
    seen_longest: Share | None = None  # on the longest training tasks, if there are shorter ones
    attempts: list[Attempt] = Field(min_length=1)  # the scores and the curve are those of the last
    curve: list[Point]
    evaluations: dict[int, Evaluation]  # by k
    device: str
    engine: str
    stack: int = 1  # format 1 allows for models that trained together
    versions: dict[str, str]
    commit: str | None

    def __repr__(self) -> str:
        return f"<record of {self.name}>"

    @model_validator(mode="after")
    def _is_of_its_run(self) -> Self:
        with suppress(KeyError, TypeError, AttributeError):
            if name_of(self.run) == self.name and self.test_ks <= self.evaluations.keys():
                return self
        raise InputError(f"its settings or its scores are not those of {self.name}")

    @property
    def test_ks(self) -> set[int]:
        """The evaluations that are of the split's test tasks."""
        split = self.run["split"]
        if split["kind"] == "longer":
            return set(longer_ks(split["k"], split["slots"], len(self.modules) - 1))
        return {split["k"]}

    @property
    def seen(self) -> float:
        return self.attempts[-1].seen

    def rows(self) -> list[dict[str, Any]]:
        """The record's lines of summary.csv: one for each k that it was scored at."""
        code = "" if is_built_in(self.run["benchmark"]) else self.behaviour or ""
        settings = {
            **columns_of(self.run),
            "run": self.key,
            "behaviour": code + self.run.get("model_code", "") or None,
            "seen": self.seen,
            "underfit": self.underfit,
            "steps": self.attempts[-1].steps,
            "attempts": len(self.attempts),
            "train_seconds": sum(attempt.seconds for attempt in self.attempts),
            "device": self.device,
        }
        return [settings | {"eval_k": k} | e.scores() for k, e in sorted(self.evaluations.items())]

    def by_task(self, k: int | None = None) -> pd.DataFrame:
        """`full` and `final` for each test task, or for each task scored at another `k`."""
        if k is None:
            return pd.concat(map(self.by_task, sorted(self.test_ks)), ignore_index=True)
        if k not in self.evaluations:
            raise InputError(f"{self.name} was scored at k = {sorted(self.evaluations)}, not {k}")
        counts = self.evaluations[k]
        tasks = unpack_tasks(counts.tasks, self.modules, self.run["split"]["slots"])
        examples = np.array(counts.examples)
        shares = {"full": counts.full / examples, "final": counts.final / examples}
        return pd.DataFrame({"task": tasks, "examples": examples, **shares})

    def by_length(self) -> pd.DataFrame:
        """`full` and `final` by the number of modules in a test task, not counting `id`."""
        tasks, scores = self.by_task(), ["full", "final"]
        tasks[scores] = tasks[scores].mul(tasks.examples, axis=0)  # from shares to counts
        tasks = tasks.assign(length=tasks.task.map(without_identity).map(len), tasks=1)
        sums = tasks.groupby("length", as_index=False)[["tasks", "examples", *scores]].sum()
        sums[scores] = sums[scores].div(sums.examples, axis=0)
        return sums


COLUMNS = [
    *("run", "experiment", "profile", "benchmark", "style", "positions", "split", "k", "slots"),
    *("n", "seed", "eval_k", "seen", "full", "final", "novel", "train_seconds", "device"),
    *("underfit", "shortcut", "erased", "baseline", "examples", "novel_examples"),
    *("steps", "attempts", "threshold", "behaviour", "model"),
]
# The columns that tell two points of a figure apart. Runs that share them differ in their seed.
POINT = ["benchmark", "style", "positions", "split", "k", "slots", *SPLIT_PARAMETERS]
# The column for each setting of a recipe. Two of their names are taken.
SETTINGS = {name: f"recipe_{name}" if name in COLUMNS else name for name in Recipe.model_fields}
# With the seed, these make a run.
DECIDING = [*POINT, "model", "behaviour", "profile", *SETTINGS.values()]


def table(records: Sequence[Record], more: Collection[str] = ()) -> pd.DataFrame:
    """The records' rows, with a column for each setting that one changes, or that `more` names."""
    changed = {name for record in records for name in record.run["changes"]}
    shown = {name: title for name, title in SETTINGS.items() if name in changed or title in more}
    rows = []
    for record in records:
        recipe = {n: record.recipe.get(n, Recipe.model_fields[n].default) for n in shown}
        if record.run["positions"] == OWN:
            recipe |= dict.fromkeys(TRANSFORMER_ONLY)
        rows += [row | {shown[name]: recipe[name] for name in shown} for row in record.rows()]
    numbers = parameter_columns([*(record.run["split"] for record in records), dict.fromkeys(more)])
    frame = pd.DataFrame(rows, columns=list(dict.fromkeys([*COLUMNS, *numbers, *shown.values()])))
    # pandas would make a column of whole numbers floats, where some rows have none.
    whole = frame.columns.intersection(["recipe_examples", "width", "heads", "layers"])
    types = {name: "Int64" for name in whole if frame[name].isna().any()}
    scores = dict.fromkeys(["seen", "full", "final", "novel", "shortcut", "erased"], float)
    return frame.astype({"underfit": bool, **scores, **numbers, **types})  # an empty one's too
