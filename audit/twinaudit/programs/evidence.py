"""Running programs on batches of inputs, and weighing what their answers show."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from random import Random
from string import ascii_letters, digits
from typing import Any, NamedTuple

import numpy as np

from twinaudit.errors import InputError
from twinaudit.files.sides import Line
from twinaudit.programs.language import ERROR, UNKNOWN, Language
from twinaudit.programs.values import Floats, Spelling, digest, parsed
from twinaudit.programs.workers import Failure

Batch = tuple[str, ...] | None  # the names of some rows' inputs, or None for INPUTS
Pair = tuple[str, str]
VARIATIONS, ENOUGH = 64, 10  # to make of a row's own inputs; and the fewest that a twin must answer
PATH = re.compile(r"/|\.[a-z]\w*$")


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


def varied(value: Any, rng: Random) -> Any:
    """Another value of the same type and shape. Numbers keep their sign, and paths stay.

    >>> varied(-3, Random(0)) < 0, varied({"file": "data/a.db"}, Random(0))
    (True, {'file': 'data/a.db'})
    """

    def some_of(items: list[Any]) -> list[Any]:
        stays = not items or rng.random() < 0.5
        return items if stays else rng.choices(items, k=rng.randint(1, len(items) + 2))

    match value:
        case bool():
            return rng.random() < 0.5
        case int():
            most = rng.choice([abs(value), 2 * abs(value) + 20])  # a smaller index is still one
            return rng.randint(value != 0, most) * (-1 if value < 0 else 1)
        case float():
            return math.copysign(round(rng.uniform(0, 2 * abs(value) + 1), 3), value)
        case str() if not PATH.search(value):
            alike = (digits if c.isdigit() else ascii_letters if c.isalpha() else c for c in value)
            pairs = zip(value, map(rng.choice, alike), strict=True)
            return "".join(some_of([new if rng.random() < 0.3 else old for old, new in pairs]))
        case list():
            return some_of([varied(item, rng) for item in value])
        case tuple() if value:  # mostly one item, since arguments may depend on each other
            places = range(len(value)) if rng.random() < 0.25 else [rng.randrange(len(value))]
            return tuple(varied(item, rng) if n in places else item for n, item in enumerate(value))
        case set():
            return set(varied(sorted(value, key=repr), rng))
        case dict():
            return {key: varied(item, rng) for key, item in value.items()}
    return value


def agree(ours: np.ndarray, theirs: np.ndarray) -> Any:
    """Whether no input shows a difference, along the last axis. An unknown answer shows none."""
    return ((ours == theirs) | (ours == UNKNOWN) | (theirs == UNKNOWN)).all(axis=-1)


def different(codes: Iterable[int]) -> int:
    return len(set(codes) - {ERROR, UNKNOWN})


class Trials:
    """Runs each program once on each batch that it is asked about.

    Rows may have inputs of their own, which are varied to make more. Each type of input also has a
    pool to borrow from: a sample of all rows' inputs of that type, so that the work for a program
    does not grow with the lines.
    """

    def __init__(self, language: Language, each: Callable[..., Any], lines: list[Line]) -> None:
        self.language, self.each, self.floats = language, each, Floats()
        self.variations = dict[str, list[Batch]]()
        self.found: dict[Batch, dict[str, tuple[bytes, str | None]]] = defaultdict(dict)
        self.values, own = dict[str, Any](), defaultdict[str, set[str]](set)
        for program, x in ((line.whole, x) for line in lines for x in line.inputs):
            own[program].add(self.named(x))
        self.own = {program: tuple(sorted(names)) for program, names in own.items()}
        self.types, pools = dict[str, tuple[str, ...]](), defaultdict(list)
        for name in sorted(self.values, key=lambda name: (digest(name), name)):
            x = self.values[name]  # a tuple is a list of arguments, whose places count
            self.types[name] = tuple(map(type_of, x if isinstance(x, tuple) else [x]))
            pools[self.types[name]].append(name)
        # Short inputs come first, as a program is least likely to run out of time on them.
        self.pools = {t: tuple(sorted(p[: language.borrowed], key=len)) for t, p in pools.items()}

    def named(self, x: Any) -> str:
        """Keep an input under its text. The order in a set's repr differs between processes."""
        name = Spelling()(x) if "set[" in type_of(x) else repr(x)
        self.values[name] = x
        return name

    def ask(self, function: str, texts: Iterable[str], kind: Any = object) -> list[Any]:
        """What a function of the language gives for each text. It may not fail on them all."""
        odd = Failure(f"it must return a {kind.__name__}")
        found = self.each("call", [(function, text) for text in texts])
        found = [result if isinstance(result, kind | Failure) else odd for result in found]
        if found and all(isinstance(result, Failure) for result in found):
            raise InputError(f"{self.language.name}: {function} fails on every line: {found[0]}")
        return found

    def by_inputs(self, program: str) -> tuple[tuple[str, ...], str]:
        """In this order, programs whose own inputs are spelled alike stand side by side."""
        return self.own.get(program, ()), repr(program)

    def usual(self, program: str) -> list[Batch]:
        """The inputs that the program is meant for."""
        shared: list[Batch] = [None] if self.language.inputs else []
        own = [self.own[program]] if program in self.own else []
        return [] if isinstance(program, Failure) else [*shared, *own]

    def varied(self, program: str) -> list[Batch]:
        """Variations of its own inputs, unless the language says which inputs count."""
        own = self.own.get(program)
        if own and program not in self.variations and not self.language.inputs:
            rng, names = Random(repr(own)), set[str]()
            for name in rng.choices(own, k=10 * VARIATIONS):  # some come out alike
                if len(names) < VARIATIONS:
                    names.add(self.named(varied(self.values[name], rng)))
            self.variations[program] = [tuple(sorted(names, key=lambda name: (len(name), name)))]
        return self.variations.get(program, [])

    def borrowed(self, program: str) -> list[Batch]:
        return [self.pools[t] for t in sorted({self.types[n] for n in self.own.get(program, ())})]

    def run(self, jobs: Iterable[tuple[str, Batch]]) -> None:
        jobs = [(p, batch) for p, batch in dict.fromkeys(jobs) if p not in self.found[batch]]
        inputs = {b: b and [self.values[name] for name in b] for b in {b for _, b in jobs}}
        results = self.each("answers", [(program, inputs[batch]) for program, batch in jobs])
        for (program, batch), found in zip(jobs, results, strict=True):
            names = batch or range(len(self.language.inputs))
            codes, why = ([UNKNOWN] * len(names), found) if isinstance(found, Failure) else found
            if isinstance(codes, list):
                named = zip(codes, names, strict=True)
                codes = [digest(self.floats(c, n)) if isinstance(c, str) else c for c, n in named]
            self.found[batch][program] = array("q", codes).tobytes(), why

    def codes(self, program: str, batch: Batch) -> np.ndarray:
        return np.frombuffer(self.found[batch][program][0], np.int64)

    def answers_any(self, program: str) -> bool:
        return any(different(self.codes(program, b).tolist()) for b in self.usual(program))

    def trouble(self, program: str, inputs_of: str | None = None) -> str | None:
        """Why the program has no answer on any of its usual inputs, or an unknown one on some."""
        if isinstance(program, Failure) or not (batches := self.usual(inputs_of or program)):
            return program if isinstance(program, Failure) else "it has no inputs"
        codes = [code for batch in batches for code in self.codes(program, batch).tolist()]
        whys = (self.found[batch][program][1] for batch in batches)
        return next(filter(None, whys)) if UNKNOWN in codes or not different(codes) else None

    def compare(self, pairs: Iterable[Pair]) -> dict[Pair, Evidence]:
        """The pairs that agree on both programs' usual inputs, then on varied and borrowed ones."""
        pairs = list(dict.fromkeys(pairs))
        # A round may cost a process for each program. The first is short, and parts most pairs.
        for kinds in ([self.usual], [self.varied, self.borrowed]):
            jobs = [(p, q, b) for kind in kinds for p, q in pairs for b in kind(p) + kind(q)]
            self.run((program, batch) for *pair, batch in jobs for program in pair)
            apart = {(p, q) for p, q, b in jobs if not agree(self.codes(p, b), self.codes(q, b))}
            pairs = [pair for pair in pairs if pair not in apart]
        return {pair: self.evidence(*pair) for pair in pairs}

    def answered(self, programs: Sequence[str], batches: list[Batch]) -> list[int]:
        """The answer to each input of the batches that the programs, which agree, all answer."""
        answers = {}
        for batch in dict.fromkeys(batches):
            codes = [self.codes(program, batch).tolist() for program in programs]
            for name, *both in zip(batch or range(len(codes[0])), *codes, strict=True):
                if both[0] != ERROR and UNKNOWN not in both:
                    answers[name] = both[0]
        return list(answers.values())

    def evidence(self, p: str, q: str) -> Evidence:
        """Borrowed inputs depend on other rows, so they can part two programs but not join them."""
        usual, varied, borrowed = (f(p) + f(q) for f in (self.usual, self.varied, self.borrowed))
        own = self.answered((p, q), usual + varied)
        every = self.answered((p, q), usual + varied + borrowed) if borrowed else own
        known = all(UNKNOWN not in self.codes(*job) for job in product((p, q), usual))
        many = bool(self.language.inputs) or len(own) >= ENOUGH
        enough = known and many and different(own) >= (1 if self.language.exact else 2)
        return Evidence(enough, len(every), different(every))
