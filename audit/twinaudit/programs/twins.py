"""Which test lines are literal, twins, undecided or new. A twin needs evidence."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from twinaudit.files.sides import Line
from twinaudit.files.tables import trimmed
from twinaudit.programs.evidence import Batch, Trials, agree, different
from twinaudit.programs.language import UNKNOWN

KINDS = ("literal", "twin", "undecided", "new")
COLUMNS = "line id text program kind twin twin_line twin_id inputs answers group training_programs"
FEW = 12  # inputs, to find which programs are worth comparing
MOST_CANDIDATES = 100  # if none of them is a program's twin and there are more, it is undecided
Candidates = dict[str, list[str]]


def alike_on(trials: Trials, batch: Batch, train: list[str], test: list[str]) -> Candidates:
    """For each test program, the training programs that one batch does not tell from it."""
    trials.run((program, batch) for program in train)
    found, groups = trials.found[batch], defaultdict[bytes, list[str]](list)
    for program in train:
        groups[found[program][0]].append(program)
    keys, width = list(groups), len(batch or trials.language.inputs)
    table, result = np.frombuffer(b"".join(keys), np.int64).reshape(len(keys), width), {}
    answers = np.array([different(row.tolist()) for row in table])
    # A training program with unknown answers casts doubt only as far as it has known ones.
    partial = np.flatnonzero((table == UNKNOWN).any(axis=1) & (answers >= (1 if batch else 2)))
    for key in {found[program][0] for program in test}:
        codes = np.frombuffer(key, np.int64)
        rows = np.flatnonzero(answers) if UNKNOWN in codes else partial
        others = [keys[row] for row in rows[agree(codes, table[rows])]]
        result[key] = [p for k in dict.fromkeys([key, *others]) for p in groups.get(k, ())]
    return {program: result[found[program][0]] for program in test}


def candidates(trials: Trials, train: list[str], test: list[str]) -> Candidates:
    """By INPUTS. Without those, by a few inputs of the test program's type, or else by its own."""
    if trials.language.inputs:
        return alike_on(trials, None, train, test)
    pools = {program: max(filter(None, trials.borrowed(program)), key=len) for program in test}
    few = {program: pool[:: 1 + len(pool) // (2 * FEW)][:FEW] for program, pool in pools.items()}
    trials.run(few.items())
    tests, trains, found = defaultdict[Any, list[str]](list), defaultdict(list), Candidates()
    for program, batch in few.items():
        answers = different(trials.codes(program, batch).tolist())
        tests[batch if answers else trials.own[program]].append(program)
    for program in train:  # only those that take as many arguments need run
        for count in {len(trials.types[name]) for name in trials.own[program]}:
            trains[count].append(program)
    trials.run((program, b) for b in tests for program in trains[len(trials.types[b[0]])])
    for batch in tests:
        found |= alike_on(trials, batch, trains[len(trials.types[batch[0]])], tests[batch])
    return found


def classify(trials: Trials, train: list[Line], test: list[Line]) -> pd.DataFrame:
    """A row for each test line."""
    firsts, literals = dict[str, Line](), dict[str, Line]()
    for line in train:
        firsts.setdefault(line.whole, line)
        literals.setdefault(trimmed(line.program), line)
    tested = dict.fromkeys(line.whole for line in test)
    trials.run((program, b) for program in (*firsts, *tested) for b in trials.usual(program))
    near = candidates(trials, *([*filter(trials.answers_any, side)] for side in (firsts, tested)))
    most = MOST_CANDIDATES if trials.own else 1  # on INPUTS alone, the first stands for the rest
    agreeing = trials.compare((p, q) for p in near for q in near[p][:most])

    def verdict(program: str) -> tuple[str, Line | None, int, int, int]:
        """Its kind, the training line that is most like it, how many are, and the evidence."""
        alike = [q for q in near.get(program, [])[:most] if (program, q) in agreeing]
        if not alike:
            kind = "new" if program in near and not near[program][most:] else "undecided"
            return kind, None, 0, *trials.evidence(program)[1:]
        best = max(alike, key=lambda q: agreeing[program, q].enough)
        enough, inputs, answers = agreeing[program, best]
        count = len(alike if trials.own else near[program])
        return "twin" if enough else "undecided", firsts[best], count, inputs, answers

    verdicts, rows = {program: verdict(program) for program in tested}, []
    for line in test:
        kind, twin, count, *evidence = verdicts[line.whole]
        group = twin.program if twin and kind == "twin" else ""
        if same := literals.get(trimmed(line.program)):
            kind, twin, group, count = "literal", same, group or same.program, count or 1
        ours = line.row.number, line.id, line.text, line.program
        theirs = (twin.program, twin.row.number, twin.id) if twin else ("", None, None)
        rows.append([*ours, kind, *theirs, *evidence, group, count])
    whole_numbers = dict.fromkeys(["line", "inputs", "answers", "training_programs"], int)
    return pd.DataFrame(rows, columns=COLUMNS.split(), dtype=object).astype(whole_numbers)


def loose_twins(trials: Trials, train: list[Line], test: list[Line]) -> pd.Series:
    """Whether each test line has a twin, or itself, in training once LOOSER has simplified all."""
    wholes = list({line.whole for line in train + test})
    looser = dict(zip(wholes, trials.ask("LOOSER", wholes, str), strict=True))
    sides = ([replace(line, whole=looser[line.whole]) for line in side] for side in (train, test))
    return classify(trials, *sides).kind == "twin"


def functions_on_half(trials: Trials) -> tuple[int, int]:
    """How many functions INPUTS tell apart, and the fewest that either half of them does."""
    rows = (np.frombuffer(key, np.int64) for key in {key for key, _ in trials.found[None].values()})
    known = [row for row in rows if len(row) > 1 and row.any() and UNKNOWN not in row]
    return len(known), min(len({hash(row[n::2].tobytes()) for row in known}) for n in (0, 1))
