"""What the audit of programs found: as text, a table, JSON, a figure, or a mended split."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from twinaudit import __version__
from twinaudit.files.mending import mend
from twinaudit.files.sides import Line
from twinaudit.files.writing import File, csv_text
from twinaudit.programs.language import Language
from twinaudit.programs.twins import KINDS
from twinaudit.terminal import counted, sections

EXAMPLES, GROUPS = 3, 5
MEANINGS = {
    "literal": "the program itself is in training",
    "twin": "another program in training gives the same answers",
    "undecided": "it always fails, or it agrees with a training program on too little evidence",
    "new": "its answers differ from every training program's",
    "loose_twin": "a twin by the language's looser relation; the twins are among these",
}
FAULTS = (
    ("the program fails on every input, or is unknown on some", ", {program} ({error:.80})"),
    ("the target disagrees with the interpreter", " has {target}, not {interpreter}"),
)
QUOTED = {"program", "target", "interpreter"}
NOTES = {
    "missing": "no prediction, which counts as wrong, for the test's",
    "undecided": "too little evidence, which counts as wrong, for the test's",
    "failing": "a program that cannot be read or run (first {first_error}), for the test's",
}


def short(text: str) -> str:
    return repr(text if len(text) <= 90 else f"{text[:87]}...")


def some(numbers: Sequence[int]) -> str:
    more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
    return f"{'line' if len(numbers) == 1 else 'lines'} {', '.join(map(str, numbers[:5]))}{more}"


@dataclass(frozen=True, eq=False, repr=False)
class ProgramAudit:
    """`lines` has a row for each test line. It prints as a summary, which a notebook also draws."""

    language: Language
    sides: tuple[list[Line], list[Line]]
    aside: int  # lines of neither side
    columns: dict[str, dict[str, str]]  # for each side, the column of each part of a line
    lines: pd.DataFrame
    functions: tuple[int, int]  # that INPUTS tell apart, and that half of them do
    failing: list[dict[str, Any]]
    disagreements: list[dict[str, Any]] | None  # None if no target could be checked
    predictions: list[dict[str, Any]]
    files: list[Path]

    @property
    def counts(self) -> dict[str, int]:
        found = {"test": len(self.lines), **{k: int((self.lines.kind == k).sum()) for k in KINDS}}
        if "loose_twin" in self.lines:
            found["loose_twin"] = int(self.lines.loose_twin.sum())
        return found

    @property
    def groups(self) -> pd.DataFrame:
        """The functions that both sides have, each under its first training program."""
        shared = self.lines[self.lines.group != ""].groupby("group", sort=False)
        sizes = shared.training_programs.agg(test_lines="size", training_programs="max")
        return sizes.sort_values(list(sizes), ascending=False, kind="stable").reset_index()

    def examples(self, kind: str) -> pd.DataFrame:
        """A few of the shortest test lines of a kind, each of another function."""
        lines = self.lines[self.lines.kind == kind]
        lines = lines.drop_duplicates("group" if kind in ("literal", "twin") else "program")
        shortest = lines.program.map(len).astype(int).nsmallest(EXAMPLES).index
        return lines.loc[shortest, ["line", "program", "twin"]]

    @property
    def warnings(self) -> list[str]:
        """Every reason to doubt the numbers."""
        found, (functions, on_half) = [], self.functions
        if on_half < functions:
            found.append(
                f"Half of the inputs tell only {on_half:,} functions apart, and all of them "
                f"{functions:,}. More inputs may part some twins, so add some."
            )
        if self.language.takes_none and not self.language.exact:
            found.append(
                "One database cannot show that two programs are one function, so none is a twin. "
                "List several databases in INPUTS."
            )
        for cases, (what, each) in zip((self.failing, self.disagreements), FAULTS, strict=True):
            if cases:
                cut = (c | {n: short(c[n]) for n in c.keys() & QUOTED} for c in cases[:EXAMPLES])
                shown = (f"{{file}}, line {{line}}{each}".format(**case) for case in cut)
                found.append(f"On {counted(len(cases), 'line')} {what}: {'; '.join(shown)}.")
        for p in self.predictions:
            notes = (f"{note.format(**p)} {some(p[n])}" for n, note in NOTES.items() if p[n])
            found += [f"{p['file']}: {note}." for note in notes]
        return found

    def figure(self) -> Any:
        from twinaudit.figure import programs_figure  # a command need not wait for Matplotlib

        return programs_figure(self.language.name, self.counts, self.predictions)

    def to_csv(self) -> str:
        table = self.lines.drop(columns=["text", "group"])
        return csv_text([list(table), *table.itertuples(index=False)])

    def to_json(self) -> str:
        whole = {
            "version": __version__,
            "sha256": {str(f): hashlib.sha256(f.read_bytes()).hexdigest() for f in self.files},
            "benchmark": self.language.name,
            "columns": self.columns,
            "training_lines": len(self.sides[0]),
            "lines_set_aside": self.aside,
            "counts": self.counts,
            "inputs": len(self.language.inputs),
            "examples": {kind: self.examples(kind).to_dict("records") for kind in KINDS},
            "groups": self.groups.head(GROUPS).to_dict("records"),
            "failing": self.failing,
            "disagreements": self.disagreements,
            "predictions": self.predictions,
            "warnings": self.warnings,
            "lines": self.lines.drop(columns="group").to_dict("records"),
        }
        return json.dumps(whole, indent=1, default=str) + "\n"

    def fix(self, folder: File, move: bool = False, companions: Iterable[File] = ()) -> list[Path]:
        """Write the files there, with only the new test lines. `move` trains on the others.

        `companions` are files that run parallel to the test's, and lose the same rows.
        """
        kinds = zip(self.sides[1], self.lines.kind, strict=True)
        dropped = [line for line, kind in kinds if kind != "new"]
        train, test = (list(dict.fromkeys(line.table for line in side)) for side in self.sides)
        return mend(folder, train, test, dropped, move, companions, self.files)

    def __repr__(self) -> str:
        train, test = counted(len(self.sides[0]), "training line"), self.counts["test"]
        low = self.counts["literal"] + self.counts["twin"]
        most = f" to {(low + more) / test:.1%}" if (more := self.counts["undecided"]) else ""
        heading = (
            f"Benchmark {self.language.name}: {train} and {counted(test, 'test line')}.\n"
            f"Training has the function of {low / test:.1%}{most} of the test lines."
        )
        parts = {
            "How new is the test?": [
                f"{kind}: {count:,} ({count / test:.0%}), {MEANINGS[kind]}."
                for kind, count in list(self.counts.items())[1:]
            ],
            "What was compared": [*self._method()],
            "Examples": [*self._examples()],
            "The largest groups that both sides share": [
                f"{short(row.group)}: {counted(row.test_lines, 'test line')}, and "
                f"{counted(row.training_programs, 'training program')}."
                for row in self.groups.head(GROUPS).itertuples()
            ],
        }
        for p in self.predictions:
            column = f" (column {p['column']})" if p["column"] else ""
            title = f"Predictions in {p['file']}{column}, matched by {p['matched_by']}"
            parts[title] = [*self._scores(p)]
        return sections(heading, parts | {"Warnings": self.warnings})

    def _ipython_display_(self) -> None:
        print(self)
        self.figure()

    def _method(self) -> Iterator[str]:
        for side, columns in self.columns.items():
            used = (f"{part} in the column {name}" for part, name in columns.items() if name)
            yield f"{side}: {', '.join(used) or 'a program a line'}."
        if self.aside:
            yield f"Set aside, as of neither side: {counted(self.aside, 'line')}."
        if self.language.exact:
            yield "The programs take no input, so one answer is taken for a program's meaning."
        elif len(inputs := self.lines.inputs[self.lines.kind == "twin"]):
            span = " to ".join(f"{count:,}" for count in sorted({inputs.min(), inputs.max()}))
            yield f"Twins gave the same answers on {span} inputs. That is a test, and no proof."
        if self.disagreements == []:
            yield "Every target that could be checked agrees with the interpreter."
        if self.disagreements is None and "target" in self.columns["test"]:
            yield "The targets were not checked, since the lines have no column input."

    def _examples(self) -> Iterator[str]:
        for kind in KINDS:
            for row in self.examples(kind).itertuples():
                twin = f", like {short(row.twin)} in training"
                twin = twin if row.twin and kind != "literal" else ""
                yield f"{kind}, line {row.line}: {short(row.program)}{twin}."

    def _scores(self, scores: dict[str, Any]) -> Iterator[str]:
        for kind, share in scores["accuracy"].items():
            if share is not None:
                span = "95% interval {:.3f} to {:.3f}".format(*scores["interval"][kind])
                yield f"{kind}: {share:.3f} of {scores['scored'][kind]:,} right ({span})."
        for name, count in scores["other_scores"].items():
            yield (
                f"{name}: {scores[name]:.3f} of {count:,} right." if count else f"{name}: no line."
            )
        for kind, gaps in scores["gap"].items():
            if gaps["raw"] is not None:
                alike = "unknown" if gaps["matched"] is None else f"{gaps['matched']:+.3f}"
                yield (
                    f"The gap between lines with a {kind.replace('_', ' ')} and those without is "
                    f"{gaps['raw']:+.3f}. Among programs of like size, it is {alike}."
                )
