"""Which test lines are literal, twins, undecided or new. A twin needs evidence."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable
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
MOST_TYPES = 128  # of arguments, each with a few inputs of its own
Pool = tuple[str, ...]
Candidates = dict[str, list[str]]


def alike_on(trials: Trials, batch: Batch, train: list[str], test: list[str]) -> Candidates:
    """For each test program, the training programs that one batch does not tell from it."""
    found, groups = trials.found[batch], defaultdict[bytes, list[str]](list)
    for program in train:
        groups[found[program][0]].append(program)
    keys, width = list(groups), len(batch or trials.language.inputs)
    table, result = np.frombuffer(b"".join(keys), np.int64).reshape(len(keys), width), {}
    answers = np.array([different(row.tolist()) for row in table])
    # On INPUTS, a training program with unknown answers casts doubt only if it has known ones too.
    partial = np.flatnonzero((table == UNKNOWN).any(axis=1) & (answers >= (0 if batch else 2)))
    for key in {found[program][0] for program in test}:
        codes = np.frombuffer(key, np.int64)
        rows = np.flatnonzero(answers >= (0 if batch else 1)) if UNKNOWN in codes else partial
        others = [keys[row] for row in rows[agree(codes, table[rows])]]
        alike = [p for k in dict.fromkeys([key, *others]) for p in groups.get(k, ())]
        result[key] = sorted(alike, key=trials.by_inputs) if trials.own else alike
    return {program: result[found[program][0]] for program in test}


def commonest(pools: Iterable[Pool], most: int) -> list[Pool]:
    return [pool for pool, _ in Counter(sorted(pools)).most_common(most)]


def sample(pool: Pool, size: int = FEW) -> Pool:
    return pool[:: 1 + len(pool) // (2 * size)][:size]


def first_batches(trials: Trials, program: str) -> list[Batch]:
    """Its usual inputs, and the few that `candidates` reads, so that one process runs both."""
    pools = [] if trials.language.inputs else trials.borrowed(program)
    return [*trials.usual(program), *(sample(pool) for pool in pools if pool)]


def candidates(trials: Trials, train: list[str], test: list[str]) -> Candidates:
    """By INPUTS, or else by a few inputs of the test program's type.

    If it answers none, or its type is rare, then by a mix of the training programs' inputs. So
    the batches are bounded in number, whatever the programs do.
    """
    if trials.language.inputs:
        return alike_on(trials, None, train, test)
    pools = {program: max(filter(None, trials.borrowed(program)), key=len) for program in test}
    few = {pool: sample(pool) for pool in commonest(pools.values(), MOST_TYPES)}
    trains, tests = defaultdict[int, dict[str, Pool]](dict), defaultdict[Any, list[str]](list)
    for program in train:  # only those that take as many arguments need run
        for pool in filter(None, trials.borrowed(program)):
            trains[len(trials.types[pool[0]])][program] = pool
    mixes = {n: sum((sample(p, 4) for p in commonest(trains[n].values(), FEW)), ()) for n in trains}
    for program, pool in pools.items():
        count = len(trials.types[pool[0]])
        answers = pool in few and different(trials.codes(program, few[pool]).tolist())
        if count in trains:
            tests[few[pool] if answers else mixes[count], count].append(program)
    trials.run((p, batch) for batch, n in tests for p in [*trains[n], *tests[batch, n]])
    found: Candidates = {program: [] for program in test}
    for batch, count in tests:
        found |= alike_on(trials, batch, [*trains[count]], tests[batch, count])
    return found


def nearest(trials: Trials, program: str, near: list[str], most: int) -> list[str]:
    """At most so many of its candidates: those whose own inputs look most like the program's."""
    middle = bisect(near, trials.by_inputs(program), key=trials.by_inputs) if trials.own else 0
    first = max(0, min(middle - most // 2, len(near) - most))
    return near[first : first + most]


def classify(trials: Trials, train: list[Line], test: list[Line]) -> pd.DataFrame:
    """A row for each test line."""
    firsts, literals = dict[str, Line](), dict[str, Line]()
    for line in train:
        firsts.setdefault(line.whole, line)
        literals.setdefault(trimmed(line.program), line)
    tested = dict.fromkeys(line.whole for line in test)
    trials.run((p, batch) for p in (*firsts, *tested) for batch in first_batches(trials, p))
    near = candidates(trials, *([*filter(trials.answers_any, side)] for side in (firsts, tested)))
    most = MOST_CANDIDATES if trials.own else 1  # on INPUTS alone, the first stands for the rest
    tried = {program: nearest(trials, program, near[program], most) for program in near}
    agreeing = trials.compare((p, q) for p in tried for q in tried[p])

    def verdict(program: str) -> tuple[str, Line | None, int, int, int]:
        """Its kind, the training line that is most like it, how many are, and the evidence."""
        alike = [q for q in tried.get(program, []) if (program, q) in agreeing]
        if not alike:
            kind = "new" if program in near and len(near[program]) <= most else "undecided"
            given = trials.answered([program], trials.usual(program))
            return kind, None, 0, len(given), different(given)
        best = max(alike, key=lambda q: (agreeing[program, q].enough, -firsts[q].row.number))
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
