"""Any model's results: which row is for which test line, whether it is right, and how often."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

import pandas as pd

from twinaudit.errors import InputError
from twinaudit.files.sides import Line, key_of
from twinaudit.files.tables import IDS, PREDICTIONS, PROGRAMS, TARGETS, Row, Table, refuse, trimmed
from twinaudit.programs.evidence import Trials, interpret
from twinaudit.programs.twins import KINDS
from twinaudit.programs.values import matches, parsed, words_in
from twinaudit.programs.workers import Failure

# As in HumanEval's results, and in the samples of lm-evaluation-harness.
VERDICTS = ("passed", "correct", "exact_match", "acc", "pass@1", "pass_at_1")
OUTPUTS = ("completion", "filtered_resps", "")
RESULTS = (*PREDICTIONS, *VERDICTS, *OUTPUTS[:-1], "solution")
PASSED = {"true": True, "1": True, "false": False, "0": False, "": None}
PROMPTS = ("prompt", "question", "text", "input")
# A chat model's first block of code, which may be cut short; or code that only closes its block.
FENCED = re.compile(
    r"(?ms)^ {0,3}(```+|~~~+)(?:[\w+#-]*[ \r]*\n(.*?)^ {0,3}\1|[\w+#-]+[ \r]*\n(.*))"
)
LIKE_ID = re.compile(r"(.*[_ -]|q|u|uu)?(id|idx|index)")


def unwrap(table: Table, test: list[Line], trials: Trials) -> None:
    """Bring a harness's `doc` up into its row, and take apart lines that name their source."""
    for row in table.rows:
        if isinstance(doc := row.cells.get("doc"), dict):
            named = {name.casefold(): cell for name, cell in doc.items()}
            for name in named.keys() & {*IDS, *PROMPTS, *PROGRAMS, *TARGETS}:
                row.cells.setdefault(name, named[name])
    if "PREDICTION" in trials.language.names and table.column([""]) is not None:
        texts = (str(row.cells.get("", "")) for row in table.rows)
        parts = [p if isinstance(p, dict) else {} for p in trials.ask("PREDICTION", texts, dict)]
        sourced = any("source" in part for part in parts)
        # A line that names none stands for the one in its place. In another order, that clashes.
        places = [line.text for line in test] if len(test) == len(parts) else [""] * len(parts)
        for row, part, place in zip(table.rows, parts, places, strict=True):
            if sourced and not row.blank:
                row.cells["source"] = part.get("source", place)
            row.cells[""] = part.get("prediction", row.cells.get(""))


def by_key(table: Table, column: str, theirs: list[Any], ours: list[Any]) -> dict[int, Row]:
    """The row for each test line that has one. Lines with one key take its rows in turn."""
    waiting, found, problems = defaultdict[Any, list[int]](list), dict[int, Row](), []
    for place, key in reversed(list(enumerate(ours))):
        waiting[key].append(place)
    last = {}
    for row, key in zip(table.rows, theirs, strict=True):
        if waiting.get(key):
            found[waiting[key].pop()] = last[key] = row
        elif not row.blank:
            cause = "repeats; keep one row for each line" if key in last else "is not the test's"
            problems.append((row.number, f"its {column} {row.cells.get(column)!r:.60} {cause}"))
    refuse(table.name, problems)
    # A model that is asked a repeated line only once would say the same again.
    return found | {place: last[key] for key in last for place in waiting[key]}


def by_line(table: Table, count: int) -> dict[int, Row]:
    """A blank line is an empty answer, unless the count shows that it is only layout."""
    filled = [row for row in table.rows if not row.blank]
    rows = table.rows[:count] if all(row.blank for row in table.rows[count:]) else filled
    if len(rows) != count:
        raise InputError(
            f"{table.name} has {len(table.rows):,} lines for {count:,} test lines, so they can't "
            "be matched by line; give it a column id or source"
        )
    return dict(enumerate(rows))


def pair_up(
    table: Table, test: list[Line], columns: dict[str, str], trials: Trials
) -> tuple[str, dict[int, Row]]:
    """The column that predictions are matched by, and the row for each test line that has one."""

    def keys(name: str, rows: list[Row] = table.rows) -> list[Any]:
        return [key_of(row.cells.get(name)) for row in rows]

    rows, has = [line.row for line in test], test[0].row.cells
    shared = table.column(name for name in IDS if name in has)
    if ids := shared or ("id" in columns and table.column(IDS[:2])):
        ours = keys(name := shared or columns["id"], rows)
        if len(set(ours)) < len(ours):
            raise InputError(f"the column {name} repeats in {test[0].table.name}, so it is no id")
        return ids, by_key(table, ids, keys(ids), ours)
    if table.column(["doc_id"]):  # the harness numbers the test's rows from 0
        return "doc_id", by_key(table, "doc_id", keys("doc_id"), [*range(len(test))])
    if "prompt" in has and table.column(["prompt"]):
        return "prompt", by_key(table, "prompt", keys("prompt"), keys("prompt", rows))
    if source := table.column(filter(None, [columns["program"], *PROGRAMS])):
        theirs, ours = keys(source), [key_of(line.text) for line in test]
        if trials.language.exact:  # a source may lack the target that the test's line holds
            found = trials.each("read", [(str(row.cells.get(source)),) for row in table.rows])
            theirs = [isinstance(f, dict) and key_of(f["program"]) for f in found]
            ours = [key_of(line.program) for line in test]
        if "input" in columns:  # a program has a line for each of its inputs
            if source == "input" or not table.column(["input"]):
                raise InputError(f"{table.name} needs the program and the input, as the test has")
            theirs = [*zip(theirs, keys("input"), strict=True)]
            ours = [*zip(ours, keys("input", rows), strict=True)]
        return "source", by_key(table, source, theirs, ours)
    # A column such as example_id may give another order, unless it is constant or counts the rows.
    count = len(table.rows)
    orderly = [*range(count)], [*range(1, count + 1)]
    others = (n for n in table.rows[0].cells if n not in has and LIKE_ID.fullmatch(n))
    others = (n for n in others if len({*keys(n)}) > 1 and keys(n) not in orderly)
    if unused := table.column([*IDS, *others]):
        raise InputError(f"{table.name} has a column {unused}, but the test has no id of that name")
    return "line", by_line(table, len(test))


def check_pairs(
    table: Table, found: dict[int, Row], test: list[Line], how: str, source: str, by_target: bool
) -> None:
    """Ids and line numbers are alike in every export, so whatever else both have must agree."""
    problems, spared = [], {*RESULTS, "", source if how == "source" else ""}
    for place, row in found.items():
        line = test[place]
        cells = line.row.cells | ({"target": line.target} if by_target else {})
        for name in (cells.keys() & row.cells.keys()) - spared:
            ours, theirs = cells[name], row.cells[name]
            lacking = isinstance(ours, Failure | None) or theirs is None or not str(theirs).strip()
            if not (lacking or key_of(theirs) == key_of(ours) or matches(theirs, ours)):
                cause = f"it is matched by {how}, but its {name} is not that of the test's line"
                problems.append((row.number, cause))
    refuse(table.name, problems)


def result_in(table: Table, row: Row, column: str) -> Any:
    """What the model wrote, or else whether a harness found it right."""
    cell = row.cells.get(column)
    while column == "filtered_resps" and isinstance(cell, list):
        if len(cell) != 1:
            refuse(table.name, [(row.number, f"{column} must hold one response")])
        cell = cell[0]
    if column not in VERDICTS or cell is None:
        return cell
    if (word := re.sub(r"[.,]0+$", "", str(cell).strip().casefold())) not in PASSED:
        refuse(table.name, [(row.number, f"{column} is {cell!r:.40}, not true, false, 1 or 0")])
    return PASSED[word]


def rewritten(line: Line, column: str, text: str) -> Line:
    """The line with a model's program in its cell, so that ROW can't take the right one for it."""
    blocks = FENCED.search(text)
    text = (blocks[2] or blocks[3] or "") if blocks else re.split(r"(?m)^```", text)[0]
    cells = line.row.cells | {column: text, "test_program": line.text}
    return replace(line, text=text, row=line.row._replace(cells=cells))


def as_programs(trials: Trials, test: list[Line], written: dict[int, Line]) -> tuple[Any, Any]:
    """Whether each predicted program is the test line's own, or its twin, or None if that is
    undecided. And the error of each that cannot be read or run."""
    interpret(trials.language, trials.each, list(written.values()))
    pairs = {place: (test[place].whole, line.whole) for place, line in written.items()}
    found = trials.compare(p for p in pairs.values() if not any(isinstance(w, Failure) for w in p))
    right = {p: pair in found and (found[pair].enough or None) for p, pair in pairs.items()}
    same = (p for p, line in written.items() if trimmed(line.program) == trimmed(test[p].program))
    right |= dict.fromkeys(same, True)
    errors = {p: trials.trouble(pair[1], pair[0]) for p, pair in pairs.items() if not right[p]}
    return right, {place: error for place, error in errors.items() if error}


def mark(
    table: Table,
    sides: tuple[list[Line], ...],
    columns: dict[str, str],
    trials: Trials,
    programs: bool,
) -> tuple[list[bool], dict[str, Any]]:
    """Whether the model is right on each test line, and notes. No answer is a wrong one."""
    train, test = sides
    unwrap(table, test, trials)
    solution = {"solution"} - test[0].row.cells.keys()  # EvalPlus's name, unless it is the test's
    column = table.column([*PREDICTIONS, *(solution if programs else VERDICTS), *OUTPUTS])
    if column is None:
        raise InputError(f"{table.name} has no predictions: one a line, or a column prediction")
    table.check_encoding([column, *IDS, *PROMPTS, *PROGRAMS])
    how, rows = pair_up(table, test, columns, trials)
    right = {p: r for p, row in rows.items() if (r := result_in(table, row, column)) is not None}
    errors, more = dict[int, str](), dict[str, list[bool]]()
    if programs:
        written = {p: rewritten(test[p], columns["program"], str(r)) for p, r in right.items()}
        right, errors = as_programs(trials, test, written)
    elif column not in VERDICTS:
        check_targets(test, columns.get("target"))
        table.check_numbers(column)
        right, more = trials.language.mark(train, test, right)
    check_pairs(table, rows, test, how, columns["program"], not programs and column not in VERDICTS)
    return [bool(right.get(place)) for place in range(len(test))], {
        "file": table.name,
        "column": column,
        "matched_by": how,
        "missing": [line.row.number for place, line in enumerate(test) if place not in right],
        "undecided": sorted(test[place].row.number for place in right if right[place] is None),
        "failing": sorted(test[place].row.number for place in errors),
        **{name: round(sum(hits) / len(hits), 4) if hits else None for name, hits in more.items()},
        "other_scores": {name: len(hits) for name, hits in more.items()},
        "first_error": errors[min(errors)] if errors else None,
    }


def check_targets(test: list[Line], column: str | None) -> None:
    name, lacking = test[0].table.name, [a for a in test if isinstance(a.target, Failure | None)]
    if len(lacking) == len(test):
        raise InputError(
            f"predictions need targets: give {name} a column target, or define TARGET in the "
            "language, or use --predicted programs. For a split of modules, see `taskcg export`"
        )
    refuse(name, [(a.row.number, f"it has no target. {a.target or ''}".strip()) for a in lacking])
    for table in {line.table for line in test if column}:
        table.check_numbers(str(column))


def strata(trials: Trials, test: list[Line]) -> pd.Series:
    """Each line's size and length of target. A line that has no target gets one from TARGET."""
    lacking = [line for line in test if line.target is None and "TARGET" in trials.language.names]
    targets = trials.each("call", [("TARGET", line.text) for line in lacking])
    for line, target in zip(lacking, targets, strict=True):
        line.target = target
    sizes = [len(re.findall(r"\w+", line.program)) for line in test]
    if "SIZE" in trials.language.names:
        sizes = trials.ask("SIZE", (line.program for line in test))
    pairs = zip(sizes, test, strict=True)
    return pd.Series([f"{size}, {len(words_in(parsed(line.target)))}" for size, line in pairs])


def gap(right: pd.Series, ahead: pd.Series, layers: pd.Series) -> float | None:
    """How much more often the `ahead` lines are right than the others of their stratum.

    A stratum with a lines ahead and b others has the weight ab / (a + b) (Mantel and Haenszel).
    """
    a, b = (right[rows].groupby(layers[rows]) for rows in (ahead, ~ahead))
    weights = (a.size() * b.size() / (a.size() + b.size())).dropna()
    lead = (weights * (a.mean() - b.mean())).sum()
    return round(float(lead / weights.sum()), 4) if len(weights) else None


def summary(right: pd.Series, lines: pd.DataFrame, layers: pd.Series) -> dict[str, Any]:
    """Accuracy by kind with Wilson's interval, and the lead of lines that have a twin."""
    from scipy.stats import binomtest  # it takes a second to import

    chosen = {"all": lines.kind.notna(), **{kind: lines.kind == kind for kind in KINDS}}
    found: dict[str, Any] = {"accuracy": {}, "interval": {}, "scored": {}, "gap": {}}
    if "loose_twin" in lines:
        chosen["loose_twin"] = lines.loose_twin
        chosen["no_loose_twin"] = chosen["new"] & ~lines.loose_twin
    for name, rows in chosen.items():
        hits, count = int(right[rows].sum()), int(rows.sum())
        ends = binomtest(hits, count).proportion_ci(method="wilson") if count else ()
        found["accuracy"][name] = round(hits / count, 4) if count else None
        found["interval"][name] = [round(float(end), 4) for end in ends] or None
        found["scored"][name] = count
    for ahead, behind in (("twin", "new"), ("loose_twin", "no_loose_twin")):
        if ahead in chosen:
            both = chosen[ahead] | chosen[behind]
            sides, ways = (right[both], chosen[ahead][both]), {"raw": both, "matched": layers}
            found["gap"][ahead] = {name: gap(*sides, by[both]) for name, by in ways.items()}
    return found
