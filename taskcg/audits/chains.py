"""What a split gives away, before any training."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from taskcg.base.machine import torch_defaults
from taskcg.measures import Overlaps
from taskcg.model import POSITIONS
from taskcg.modules import Benchmark, Task
from taskcg.plots.data import audit_figure
from taskcg.samplers import Split
from taskcg.splits.csv_files import MOST_BYTES, header_of, likeliest, load_split, read_split
from taskcg.splits.custom import Custom, padded
from taskcg.splits.kinds import SPLITS, as_split
from taskcg.splits.levels import gaps, measure, probes_and_whole, random_shifts, shifts
from taskcg.splits.remedies import overlaps_of
from taskcg.usercode import benchmarks
from twinaudit.errors import InputError
from twinaudit.files.mending import mend
from twinaudit.files.sides import Line
from twinaudit.files.tables import Table, TextFile
from twinaudit.files.writing import File, csv_text
from twinaudit.programs.language import is_language
from twinaudit.terminal import counted, sections

EXAMPLES = 3
FAR = 3  # times the shift that only one random split in twenty exceeds


def never(cases: list[str]) -> list[str]:
    more = f", and {len(cases) - EXAMPLES} more" if len(cases) > EXAMPLES else ""
    return [f"Training never has {', '.join(cases[:EXAMPLES])}{more}."] if cases else []


def in_words(name: str, shift: float, median: float, high: float) -> str:
    size = "far above" if shift > FAR * high else "above" if shift > high + 1e-9 else "within"
    return (
        f"The {name.replace('_', ' ')} is {shift:.3f} nats, {size} what chance gives. A random "
        f"split of the same tasks and sizes has {median:.3f}, and seldom over {high:.3f}."
    )


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """`tasks` has a row for each test task. It prints as a summary, which a notebook also draws."""

    bench: Benchmark
    train: Sequence[Task]
    test: Sequence[Task]
    tasks: pd.DataFrame
    as_written: pd.DataFrame  # the same for answers cut to the block, as a model sees them
    in_training: pd.DataFrame  # and on the random inputs that a model gets, not on the audit's
    inputs: int
    too_few_inputs: bool  # half of them would give other twins
    file: File | None  # that the split was read from

    @property
    def forecast(self) -> pd.DataFrame:
        """A direct model's likely accuracy on each test task: with any positions, its agreement."""
        return pd.DataFrame(dict.fromkeys(POSITIONS, self.in_training.agreement))

    @cached_property
    def shifts(self) -> pd.DataFrame:
        """Each shift, with its median and 95th percentile in random splits of the same tasks."""
        sides = self.bench, self.train, self.test
        random = random_shifts(*sides)
        columns = {"random": random.median(), "random_95": random.quantile(0.95)}
        return pd.DataFrame({"shift": shifts(*sides), **columns})

    @property
    def counts(self) -> dict[str, int]:
        """As for programs. No task is literal, since a split has none on both sides."""
        twins = int((self.tasks.twins > 0).sum())
        test = len(self.test)
        return {"test": test, "literal": 0, "twin": twins, "undecided": 0, "new": test - twins}

    def figure(self) -> Figure:
        return audit_figure(self.bench, self.train, self.test, self.tasks)

    def to_csv(self) -> str:
        return csv_text([list(self.tasks), *self.tasks.itertuples(index=False)])

    def to_json(self) -> str:
        rows = self.tasks.assign(
            task=self.tasks.task.map(" ".join),
            closest=self.tasks.closest.map(" ".join),
            forecast=self.forecast.round(3).to_dict("records"),
        )
        whole = {
            "benchmark": self.bench.name,
            "training_tasks": len(self.train),
            "test_tasks": len(self.test),
            "counts": self.counts,
            "inputs": self.inputs,
            "too_few_inputs": self.too_few_inputs,
            **self.shifts["shift"].round(4),
            "random_shifts": self.shifts.drop(columns="shift").round(4).to_dict("index"),
            "agreement": round(self.tasks.agreement.mean(), 4),
            "twins_only_when_cut": int(self._merged_by_cutting().sum()),
            "forecast": self.forecast.mean().round(3).to_dict(),
            "tasks": rows.to_dict("records"),
        }
        return json.dumps(whole, indent=1) + "\n"

    def fix(self, folder: File, move: bool = False) -> list[Path]:
        """Write the split's file there, less its twinned test rows. `move` trains on those."""
        if self.file is None:
            raise InputError("only a split file can be mended; write one with taskcg.save_split")
        text, twinned = TextFile(self.file, MOST_BYTES), set(self.tasks.task[self.tasks.twins > 0])
        table = Table(text.name, path=text.path, text=text, header=header_of(text))
        rows, slots = read_split(text, self.bench)["test"], len(self.test[0])
        dropped = [Line(table, row, "") for task, row in rows if padded(task, slots) in twinned]
        return mend(folder, [table], [table], dropped, move)

    def __repr__(self) -> str:
        sizes = f"{len(self.train):,} training tasks and {len(self.test):,} test tasks"
        heading = f"Benchmark {self.bench.name}: {sizes}, in {len(self.test[0])} slots."
        parts = {
            "Equivalence": self._equivalence(),
            "Coverage": self._coverage(),
            "Forecast": self._forecast(),
        }
        return sections(heading, parts)

    def _ipython_display_(self) -> None:
        print(self)
        self.figure()

    def _share(self, chosen: pd.Series) -> str:
        return f"{chosen.sum():,} of {len(chosen):,} ({chosen.mean():.0%})"

    def _merged_by_cutting(self) -> pd.Series:
        return (self.as_written.twins > 0) & (self.tasks.twins == 0)

    def _cutting(self) -> list[str]:
        if not (merged := self._merged_by_cutting()).any():
            return []
        return [
            f"A model writes answers cut to {self.bench.block} letters. Test tasks with a twin "
            f"only after that cut: {self._share(merged)}. A larger block keeps them apart."
        ]

    def _equivalence(self) -> list[str]:
        tasks = self.tasks
        few = " They are too few to be sure of the twins." if self.too_few_inputs else ""
        top = tasks[tasks.agreement > 0].nlargest(EXAMPLES, "agreement")
        return [
            "Test tasks with a twin, a training task that gives the same answers: "
            f"{self._share(tasks.twins > 0)}.",
            f"That makes 0 literal, {self.counts['twin']:,} twin and {self.counts['new']:,} new, "
            f"on {counted(self.inputs, 'input')}.{few}",
            *self._cutting(),
            f"Mean agreement is {tasks.agreement.mean():.2f}. A model that only copied the closest "
            "training task would be right that often.",
            *(
                f"'{' '.join(row.task)}' agrees with '{' '.join(row.closest)}' on "
                f"{row.agreement:.1%} of inputs."
                for row in top.itertuples()
            ),
        ]

    def _coverage(self) -> list[str]:
        slots, pairs = (
            [cell for cell, gap in table.stack().items() if gap]
            for table in gaps(self.bench, self.train, self.test)
        )
        return [
            "Test tasks with a module in a slot where training never has it: "
            f"{self._share(self.tasks.unseen_positions > 0)}.",
            *never([f"{module} in slot {slot}" for slot, module in slots]),
            "Test tasks with two adjacent modules that are never so in training: "
            f"{self._share(self.tasks.unseen_pairs > 0)}.",
            *never([f"'{first} {second}'" for first, second in pairs]),
            *starmap(in_words, self.shifts.head(len(self.test[0])).itertuples()),  # 1 slot, no pair
        ]

    def _forecast(self) -> list[str]:
        return [
            "A direct model that fits its training tasks tends to score near the agreement, "
            f"{self.in_training.agreement.mean():.2f}. That is a rule of thumb: 08_audit measures "
            "how far off it is."
        ]


def names_a_kind(split: Any) -> bool:
    """Whether it is text such as "within_k:k=3", and no file's name."""
    return isinstance(split, str) and (split in SPLITS or "=" in split) and not Path(split).exists()


def sides_of(
    split: Any, benchmark: Any, seed: int | None
) -> tuple[Benchmark, Sequence[Task], Sequence[Task]]:
    """The modules, the training tasks and the test tasks, from what `audit` takes."""
    if is_language(benchmark):
        raise InputError(f"{benchmark} is a language of programs: call taskcg.audit_programs")
    bench = None if benchmark is None else benchmarks.benchmark(benchmark, seed)
    if names_a_kind(split):
        split = as_split(split)
    elif isinstance(split, str | os.PathLike):
        split = load_split(split, bench)
    elif not isinstance(split, Split):
        if not (isinstance(split, Sequence) and len(split) == 2):
            raise InputError("a split is a built-in one, the path of a CSV file, or (train, test)")
        split = Custom(train=split[0], test=split[1])
    if isinstance(split, Custom):  # its test tasks stay in the order given
        bench = bench or likeliest(set().union(*split.train, *split.test), seed or 0)
        split.check(bench)
        return bench, split.train, split.test
    bench = bench or likeliest([], seed or 0)
    train, test = split.tasks(bench, seed)
    return bench, train, test


@torch_defaults()
def audit(
    split: Split | File | tuple[Sequence[Task], Sequence[Task]],
    benchmark: Benchmark | File | benchmarks.Functions | None = None,
    seed: int | None = None,
    *,
    inputs: Iterable[str | Sequence[str]] | None = None,
) -> Audit:
    """Measure a split: a built-in one, a CSV file, or two lists of tasks.

    `benchmark` is anything that `taskcg.benchmark` takes. By default it is the built-in one whose
    modules the tasks name, or else diverse. `inputs` are strings, or pairs of them, to compare the
    tasks on in place of random ones. `seed` is by default the benchmark's.

    >>> audit(([("sort", "mode")], [("mode", "sort"), ("shift", "sort")])).tasks.twins.tolist()
    [1, 0]
    """
    file = split if isinstance(split, str | os.PathLike) and not names_a_kind(split) else None
    bench, train, test = sides_of(split, benchmark, seed)
    (probes, whole), everything = probes_and_whole(bench, inputs), [*train, *test]
    chosen = inputs is not None or getattr(bench, "probes", None) is not None
    overlaps = (
        Overlaps(bench, everything, probes, whole)
        if chosen
        else overlaps_of(bench, everything, whole)
    )
    tasks = as_written = in_training = measure(bench, train, test, overlaps)
    if whole and overlaps.longest > bench.block:
        as_written = in_training = measure(bench, train, test, Overlaps(bench, everything, probes))
    if chosen:
        in_training = measure(bench, train, test)
    halves = (Overlaps(bench, everything, probes[n::2], whole) for n in (0, 1))
    few = chosen and (len(probes) == 1 or any(half.count < overlaps.count for half in halves))
    return Audit(bench, train, test, tasks, as_written, in_training, len(probes), few, file)
