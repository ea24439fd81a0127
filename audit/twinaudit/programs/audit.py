"""The audit of a benchmark of programs, from its files to its report."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from twinaudit.errors import InputError, unknown
from twinaudit.files.sides import Line, is_folder, on_side, read_lines
from twinaudit.files.tables import PROGRAMS, Source, folded, read_table
from twinaudit.programs.evidence import Trials, interpret
from twinaudit.programs.language import BUILT_IN, Language, is_language, load_language
from twinaudit.programs.predictions import RESULTS, mark, strata, summary
from twinaudit.programs.report import ProgramAudit
from twinaudit.programs.twins import classify, functions_on_half, loose_twins
from twinaudit.programs.workers import Failure


def troubles(
    trials: Trials, sides: Iterable[list[Line]], columns: dict[str, dict[str, str]]
) -> list[Any]:
    """The lines whose programs went wrong. If a whole side did, the audit shows nothing."""
    train, test = ([(line, trials.trouble(line.whole)) for line in side] for side in sides)
    unread = all(not trials.usual(a.whole) or "SyntaxError" in str(error) for a, error in test)
    if (fails := not any(trials.answers_any(line.whole) for line, _ in train)) or unread:
        (line, error), column = (train if fails else test)[0], columns["train" if fails else "test"]
        what = "every training program fails" if fails else "no test line can be read"
        first = f"{line.table.name}, line {line.row.number}, {line.program!r:.80}: {error}"
        read = f"in the column {c} (see --column)" if (c := column["program"]) else "a line each"
        raise InputError(f"{what}, first {first}. The programs are {read}.")
    return [{**a.where, "program": a.program, "error": error} for a, error in train + test if error]


def disagreements(trials: Trials, lines: list[Line]) -> list[dict[str, Any]] | None:
    """The lines whose target is not what the language gives; None if there is no way to tell."""
    language, checked, found = trials.language, [], []
    for line in lines:  # a check needs two ways to an answer
        runs = len(line.inputs or language.inputs) == 1 and bool(language.borrowed)
        ways = runs + (line.target is not None) + ("TARGET" in language.names)
        checked += [line] if ways > 1 and not trials.trouble(line.whole) else []
    jobs = [(line.text, line.whole, line.inputs, line.target) for line in checked]
    for line, sides in zip(checked, trials.each("check", jobs), strict=True):
        if sides:
            theirs, ours = (str(line.target), sides) if isinstance(sides, Failure) else sides
            found.append({**line.where, "target": theirs, "interpreter": ours})
    return found if checked else None


def by_name(predictions: Any) -> Mapping[str, Source]:
    """Each model's predictions. A list is one model's, unless it lists files."""
    if predictions is None or isinstance(predictions, Mapping):
        return predictions or {}
    if isinstance(predictions, list | tuple) and predictions and all(map(is_file, predictions)):
        return {os.fspath(file): file for file in predictions}
    return {"predictions": predictions}


def is_file(item: object) -> bool:
    return isinstance(item, os.PathLike) or (isinstance(item, str) and os.path.isfile(item))  # noqa: PTH113


def no_language(benchmark: Any, *_: Any) -> Language:
    if benchmark is None:
        raise InputError("say what the programs mean, with --benchmark NAME or FILE.py")
    if str(benchmark).endswith(".py") or not isinstance(benchmark, str):
        cause = "defines no INTERPRETER" if Path(str(benchmark)).exists() else "is no language"
        raise InputError(f"{benchmark!s:.200} {cause}")
    raise unknown("benchmark", benchmark, [*BUILT_IN, "a .py file"])


def audit_programs(
    train: Source,
    test: Source | None = None,
    benchmark: Any = None,
    *,
    predictions: Source | Mapping[str, Source] | None = None,
    predicted: Literal["answers", "programs"] = "answers",
    column: str | None = None,
    target_column: str | None = None,
    inputs: Iterable[Any] | None = None,
    fallback: Callable[[Any, list[str], Any], Language] = no_language,
) -> ProgramAudit:
    """Say which test lines compute a function that training has. The README has the rules.

    `train` and `test` are files, DataFrames, or lists of lines or of dictionaries. With no `test`,
    `train` is a data set's folder, or has a column `split`. `benchmark` is "scan", "pcfg", "nlrx",
    "python", a `.py` file, or anything that has `INPUTS` and `INTERPRETER`. `predictions` is a file
    or a list of outputs, or several: a list of files, or a dictionary by name. `inputs` replaces
    the language's own. Of any other `benchmark`, `fallback(benchmark, some_lines, inputs)` makes a
    language.

    >>> audit_programs(["walk and run"], ["run after walk", "run and walk"], "scan").counts
    {'test': 2, 'literal': 0, 'twin': 1, 'undecided': 0, 'new': 1}
    """
    if predicted not in ("answers", "programs"):
        raise unknown("kind of prediction", predicted, ["answers", "programs"])
    column, target = (name and folded(name) for name in (column, target_column))
    language = load_language(benchmark, inputs) if is_language(benchmark) else None
    usual = language.names.get("COLUMNS", ()) if language else ()
    usual = map(str.casefold, [usual] if isinstance(usual, str) else usual)
    how = [column] if column else [*usual, *PROGRAMS], column, target
    test = train if test is None and is_folder(train) else test
    ours, training = read_lines(train, "train", *how)
    theirs, columns = (ours, training) if test is None else read_lines(test, "test", *how)
    tables = [read_table(source, name, RESULTS) for name, source in by_name(predictions).items()]
    read, scores, used = [*dict.fromkeys(ours + theirs)], [], {"train": training, "test": columns}
    language = language or fallback(benchmark, [line.text for line in ours[:1000]], inputs)
    with language.running() as each:
        interpret(language, each, read)
        if test is None:
            ours, theirs = on_side(read, "train"), on_side(read, "test")
        trials = Trials(language, each, ours + theirs)
        lines, functions = classify(trials, ours, theirs), functions_on_half(trials)
        failing = troubles(trials, (ours, theirs), used)
        if "LOOSER" in language.names:
            loose = loose_twins(trials, ours, theirs) & (lines.kind == "new")
            lines["loose_twin"] = loose | (lines.kind == "twin")
        checks = disagreements(trials, ours + theirs)
        layers = strata(trials, theirs) if tables else None
        for table in tables:
            right, notes = mark(table, (ours, theirs), columns, trials, predicted == "programs")
            scores.append(notes | summary(pd.Series(right, dtype=float), lines, layers))
    paths = [table.path for table in (*dict.fromkeys(line.table for line in read), *tables)]
    files = [*filter(None, paths), *([Path(benchmark)] if is_file(benchmark) else [])]
    sides, aside = (ours, theirs), len(read) - len(ours) - len(theirs)
    return ProgramAudit(
        language, sides, aside, used, lines, functions, failing, checks, scores, files
    )
