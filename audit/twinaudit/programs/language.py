"""A language says what a program means: it has inputs, and an interpreter."""

import copy
import inspect
import os
import pickle
import random
import runpy
import sys
import traceback
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, redirect_stderr, redirect_stdout
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from twinaudit.errors import InputError
from twinaudit.programs.limits import Stopped, limited
from twinaudit.programs.values import FLOAT, Spelling, digest, matches, words_in
from twinaudit.programs.workers import FAULTS, failure, work, workers

BUILT_IN = ("scan", "pcfg", "nlrx", "python")
OPTIONAL = ("ROW", "PROGRAM", "TARGET", "PREDICTION", "LOOSER", "SIZE")
DATABASE = {"rollback", "fetchall", "paramstyle"}  # a connection, a cursor or a driver has one
ERROR, UNKNOWN = 0, 1  # in place of the hash of an answer
PATIENCE = 3  # calls that are stopped, before a program's other inputs are left
READING_SECONDS = 5  # at least, for a function that reads a line and runs no program
# A 64-bit hash for each input, or the text of an answer that has floats; and why the first is
# UNKNOWN, or else the first error.
Answers = tuple[bytes | list[int | str], str | None]
# Whether each output is right, and any further scores, each as a mark for the lines that it counts.
Marks = tuple[dict[int, bool], dict[str, list[bool]]]


class Language:
    """The names that a language's file defines (see the README). Its methods run in a worker."""

    forks = hasattr(os, "fork")  # Windows can't, and so has no limits

    def __init__(self, name: str, names: Mapping[str, Any], folders: Sequence[str] = ()) -> None:
        self.name, self.folders, self.spell = name, folders, Spelling()
        self.names = {key: value for key, value in names.items() if key.isupper()}
        for function in ("INTERPRETER", *(f for f in OPTIONAL if f in names)):
            if not callable(names.get(function)):
                raise InputError(f"{name}: {function} must be defined as a function")
        inputs: Any = names.get("INPUTS")
        listed = isinstance(inputs, Iterable) and not isinstance(inputs, str | Mapping)
        self.inputs = list(inputs) if listed else []
        if not self.inputs and not (inputs is None and "ROW" in names):
            raise InputError(f"{name}: INPUTS must list one or more values, or be [None]")
        random.Random(0).shuffle(self.inputs)  # so that any part of them is a fair sample
        self.takes_none = len(self.inputs) == 1 and self.inputs[0] is None
        # A database is an input, whatever INPUTS says: on other data, the answers may differ.
        self.exact = self.takes_none and all(DATABASE.isdisjoint(dir(v)) for v in names.values())
        self.seconds, self.megabytes = names.get("SECONDS", 2), names.get("MEGABYTES", 1024)
        if not all(isinstance(n, int | float) and n > 0 for n in (self.seconds, self.megabytes)):
            raise InputError(f"{name}: SECONDS and MEGABYTES must be numbers above 0")
        self.borrowed, self.isolated = names.get("BORROWED", 256), names.get("ISOLATED", False)
        self.confined = names.get("CONFINED", False)  # each program gets a process and a folder

    def running(self) -> AbstractContextManager[Any]:
        """Gives a function that calls one of the methods below on each of many jobs."""
        if not self.forks and "SECONDS" in self.names:
            raise InputError(f"{self.name} needs limits on time, and so Linux, macOS or WSL")
        return workers(self) if self.forks else nullcontext(partial(work, self))

    def call(self, function: str, *arguments: Any) -> Any:
        return limited(max(self.seconds, READING_SECONDS), self.names[function], *arguments)

    def read(self, text: str, cells: dict[str, Any] | None = None) -> dict[str, Any]:
        """What the language makes of a line: its `program`, and whatever else ROW gives."""
        found = dict(self.call("ROW", {**cells, "program": text})) if cells else {}
        program = found.get("program", text)
        program = self.call("PROGRAM", program) if "PROGRAM" in self.names else program
        if not isinstance(program, str):
            raise TypeError(f"the program is {program!r:.60}, which is not text")
        if not isinstance(found.get("inputs", []), list | tuple):
            raise TypeError("the inputs that ROW gives must be a list")
        hash(found.get("whole"))  # it must serve as a key
        return {"whole": program, **found, "program": program}

    def code(self, program: str, x: Any) -> tuple[int | str, str | None]:
        """An error of the program is an answer. One of ours, or of a limit, is raised."""
        # A confined program's inputs came by pickle, which copies them sooner than `fresh` does.
        x = pickle.loads(pickle.dumps(x)) if self.confined else fresh(x)
        try:
            answer = self.names["INTERPRETER"](program, x)
        except (MemoryError, RecursionError):
            raise
        except Exception as error:
            return ERROR, failure(error)
        if answer is None and self.takes_none:
            raise TypeError("the interpreter returned nothing")
        return text if FLOAT in (text := self.spell(answer)) else digest(text), None

    def answers(self, program: str, inputs: Sequence[Any] | None) -> Answers:
        """On the inputs, or on INPUTS. The first is tried twice, to catch randomness."""
        inputs = inputs or self.inputs
        codes, errors, unknowns, late = list[int | str]([UNKNOWN] * len(inputs)), [], [], 0
        if self.forks:
            random.seed(repr(program))  # the same draws in every audit, but not in every program
        for place, x in enumerate(inputs):
            try:
                code, error = limited(self.seconds, self.code, program, x)
                if not place and limited(self.seconds, self.code, program, x)[0] != code:
                    return codes, "it gave two different answers on one input"
                codes[place] = code
                errors += [error] if error else []
            except FAULTS as cause:
                unknowns.append(failure(cause))
                if (late := late + isinstance(cause, Stopped)) == PATIENCE:
                    break
        return codes, next(iter(unknowns + errors), None)

    def check(self, text: str, whole: str, inputs: list[Any], target: Any) -> list[str] | None:
        """A line's target and the language's answer, in words, if they disagree."""
        target = self.call("TARGET", text) if target is None else target
        if len(inputs := inputs or self.inputs) == 1:
            ours = self.call("INTERPRETER", whole, fresh(inputs[0]))
        else:
            ours = self.call("TARGET", text)
        return None if matches(target, ours) else [" ".join(words_in(a)) for a in (target, ours)]

    def mark(self, train: list[Any], test: list[Any], outputs: dict[int, Any]) -> Marks:
        """A model's outputs, by their place among the test lines. This runs in the caller."""
        return {place: matches(output, test[place].target) for place, output in outputs.items()}, {}


def fresh(x: Any) -> Any:
    """A copy of an input, so that no program spoils it for the next."""
    if {str, int}.issuperset(map(type, x if isinstance(x, tuple) else [x])):
        return x
    try:
        return copy.deepcopy(x)
    except Exception as error:
        raise TypeError(f"inputs must be copyable: {error}") from None


def is_language(source: Any) -> bool:
    """Whether `--benchmark` names a language of programs, and not a set of letter modules."""
    if not isinstance(source, str | os.PathLike):
        return "INTERPRETER" in (source if isinstance(source, Mapping) else dir(source))
    path = Path(source).expanduser()
    if path.suffix.lower() == ".py" and path.is_file():
        text = path.read_bytes()  # running it to find out would run it twice
        return b"INTERPRETER" in text or (b"INPUTS" in text and b"def interpreter" in text.lower())
    return os.fspath(source).lower() in BUILT_IN


def run_file(path: Path) -> dict[str, Any]:
    """The names that a file defines. It may not mute the audit, or print into the report."""
    folder, search_path, loaded = path.resolve().parent, sys.path[:], set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        with warnings.catch_warnings(), redirect_stderr(sys.stderr), redirect_stdout(sys.stderr):
            return runpy.run_path(str(path))
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        where = f"{path}, line {frames[-1].lineno}" if frames else path
        raise InputError(f"{where}: {type(error).__name__}: {error}") from error
    finally:
        sys.path[:] = search_path
        # Forget the helpers beside it, since another language may have others of the same name.
        beside = {file.name.removesuffix(".py") for file in folder.iterdir()}
        for name in sys.modules.keys() - loaded:
            if name.partition(".")[0] in beside:
                del sys.modules[name]


def load_language(source: Any, inputs: Iterable[Any] | None = None) -> Language:
    """A built-in language, a file, or anything that has its names. `inputs` replace its own."""
    given = {} if inputs is None else {"INPUTS": inputs}
    if not isinstance(source, str | os.PathLike):
        pairs = source if isinstance(source, Mapping) else inspect.getmembers(source)
        return Language("custom", dict(pairs) | given)
    if (name := os.fspath(source).lower()) in BUILT_IN:
        return Language(name, vars(import_module(f"twinaudit.languages.{name}")) | given)
    path = Path(source).expanduser()
    return Language(path.name, run_file(path) | given, [str(path.resolve().parent)])
