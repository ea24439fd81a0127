"""Running programs on batches of inputs, and weighing what their answers show."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from twinaudit.errors import InputError
from twinaudit.files.sides import Line
from twinaudit.programs.language import ERROR, UNKNOWN, Answers, Language
from twinaudit.programs.values import parsed
from twinaudit.programs.workers import Failure

Batch = tuple[str, ...] | None  # the names of some rows' inputs, or None for INPUTS
Pair = tuple[str, str]


class Evidence(NamedTuple):
    enough: bool
    inputs: int  # those that were answered
    answers: int  # the different ones among them


def interpret(language: Language, each: Callable[..., Any], lines: list[Line]) -> None:
    """Fill in what the language makes of each line. Where it fails, that stands for the program."""
    jobs = [(line.text, line.row.cells if "ROW" in language.names else None) for line in lines]
    takes_text = any(isinstance(x, str) for x in language.inputs[:1])
    for line, found in zip(lines, each("read", jobs), strict=True):
        if language.takes_none or not language.borrowed:
            line.inputs = []
        elif line.table.header and not takes_text:  # a CSV holds only text
            line.inputs = [parsed(x) for x in line.inputs if x]
        if isinstance(found, Failure):
            found = {"program": line.text, "whole": found, "inputs": []}
        for name in found.keys() & {"program", "whole", "inputs", "target", "split"}:
            setattr(line, name, found[name])


def type_of(value: Any) -> str:
    """
    >>> type_of([(1, 2), (3.5,)])
    'list[tuple[float]|tuple[int]]'
    """
    if not isinstance(value, list | tuple | set | dict):
        return type(value).__name__
    items = value.items() if isinstance(value, dict) else value
    return f"{type(value).__name__}[{'|'.join(sorted({*map(type_of, items)}))}]"


def agree(ours: np.ndarray, theirs: np.ndarray) -> Any:
    """Whether no input shows a difference, along the last axis. An unknown answer shows none."""
    return ((ours == theirs) | (ours == UNKNOWN) | (theirs == UNKNOWN)).all(axis=-1)


def different(codes: Iterable[int]) -> int:
    return len(set(codes) - {ERROR, UNKNOWN})


class Trials:
    """Runs each program once on each batch that it is asked about.

    Rows may have inputs of their own. Each type of input then has a pool, which is a sample of all
    rows' inputs of that type, so that the work for a program does not grow with the lines.
    """

    def __init__(self, language: Language, each: Callable[..., Any], lines: list[Line]) -> None:
        self.language, self.each = language, each
        self.found: dict[Batch, dict[str, Answers]] = defaultdict(dict)
        self.values, own = dict[str, Any](), defaultdict[str, set[str]](set)
        for program, x in ((line.whole, x) for line in lines for x in line.inputs):
            self.values[repr(x)] = x
            own[program].add(repr(x))
        self.own = {program: tuple(sorted(names)) for program, names in own.items()}
        self.types, pools = dict[str, tuple[str, ...]](), defaultdict(list)
        for name in sorted(self.values, key=lambda name: (zlib.crc32(name.encode()), name)):
            x = self.values[name]  # a tuple is a list of arguments, whose places count
            self.types[name] = tuple(map(type_of, x if isinstance(x, tuple) else [x]))
            pools[self.types[name]].append(name)
        # Short inputs come first, as a program is least likely to run out of time on them.
        self.pools = {t: tuple(sorted(p[: language.borrowed], key=len)) for t, p in pools.items()}

    def ask(self, function: str, texts: Iterable[str], kind: Any = object) -> list[Any]:
        """What a function of the language gives for each text. It may not fail on them all."""
        odd = Failure(f"it must return a {kind.__name__}")
        found = self.each("call", [(function, text) for text in texts])
        found = [result if isinstance(result, kind | Failure) else odd for result in found]
        if found and all(isinstance(result, Failure) for result in found):
            raise InputError(f"{self.language.name}: {function} fails on every line: {found[0]}")
        return found

    def usual(self, program: str) -> list[Batch]:
        """The inputs that the program is meant for."""
        shared: list[Batch] = [None] if self.language.inputs else []
        own = [self.own[program]] if program in self.own else []
        return [] if isinstance(program, Failure) else [*shared, *own]

    def borrowed(self, program: str) -> list[Batch]:
        return [self.pools[t] for t in sorted({self.types[n] for n in self.own.get(program, ())})]

    def run(self, jobs: Iterable[tuple[str, Batch]]) -> None:
        jobs = [(p, batch) for p, batch in dict.fromkeys(jobs) if p not in self.found[batch]]
        inputs = {b: b and [self.values[name] for name in b] for b in {b for _, b in jobs}}
        results = self.each("answers", [(program, inputs[batch]) for program, batch in jobs])
        for (program, batch), found in zip(jobs, results, strict=True):
            if isinstance(found, Failure):
                found = np.full(len(batch or self.language.inputs), UNKNOWN).tobytes(), found
            self.found[batch][program] = found

    def codes(self, program: str, batch: Batch) -> np.ndarray:
        return np.frombuffer(self.found[batch][program][0], np.int64)

    def answers_any(self, program: str) -> bool:
        return any(different(self.codes(program, b).tolist()) for b in self.usual(program))

    def trouble(self, program: str) -> str | None:
        """Why the program has no answer on any of its usual inputs, or an unknown one on some."""
        if not (batches := self.usual(program)):
            return program if isinstance(program, Failure) else "it has no inputs"
        for batch in batches:
            why = self.found[batch][program][1]
            if why and (UNKNOWN in self.codes(program, batch) or not self.answers_any(program)):
                return why
        return None

    def compare(self, pairs: Iterable[Pair]) -> dict[Pair, Evidence]:
        """The pairs that agree on both programs' usual inputs, and then on borrowed ones."""
        pairs = list(dict.fromkeys(pairs))
        for batches, side in product((self.usual, self.borrowed), (0, 1)):
            jobs = [(p, q, batch) for p, q in pairs for batch in batches((p, q)[side])]
            self.run((program, batch) for *pair, batch in jobs for program in pair)
            apart = {(p, q) for p, q, b in jobs if not agree(self.codes(p, b), self.codes(q, b))}
            pairs = [pair for pair in pairs if pair not in apart]
        return {pair: self.evidence(*pair) for pair in pairs}

    def evidence(self, *programs: str) -> Evidence:
        """For programs that agree. A borrowed input may be left unanswered, but no usual one."""
        usual, answered, whole = {b for p in programs for b in self.usual(p)}, {}, True
        for batch in usual.union(*map(self.borrowed, programs if programs[1:] else ())):
            codes = [self.codes(program, batch).tolist() for program in programs]
            whole &= batch not in usual or all(UNKNOWN not in some for some in codes)
            for name, *both in zip(batch or range(len(codes[0])), *codes, strict=True):
                if both[0] != ERROR and UNKNOWN not in both:
                    answered[name] = both[0]
        count = different(answered.values())
        return Evidence(whole and count >= (1 if self.language.exact else 2), len(answered), count)
