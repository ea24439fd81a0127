"""Benchmarks made of your own Python functions."""

import importlib.util
import inspect
import os
import re
import symtable
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_origin

import cloudpickle
from torch import Tensor

from taskcg import batched
from taskcg.batched import ALPHABET, MOST_LETTERS
from taskcg.modules import BENCHMARKS, MOST_MODULES, Benchmark, Module, built_in
from taskcg.settings import check_range
from taskcg.usercode.fingerprints import code_fingerprint, is_installed
from taskcg.usercode.loading import RUN_NAME, Imports, copy_of, run_file
from taskcg.usercode.watch import Watch, cause_of, refusing, watched
from twinaudit.errors import InputError

Functions = Iterable[Callable[..., str]] | Mapping[str, Callable[..., str]]
BLOCK = 12
TRIED_TWICE = 20_000  # calls
NAME = re.compile(r"[^\s,;>→|()\[\]'\"]+")  # the rest separates modules in a split file
LETTERS = re.compile(f"[a-z]{{0,{MOST_LETTERS}}}")


@dataclass(frozen=True, repr=False)
class OwnBenchmark(Benchmark):
    """Its functions need not accept every string."""

    code: str = ""  # a digest of the functions, with all that they use
    may_cut: bool = True  # if not, a string that is longer than the block is refused
    probes: Any = field(default=None, compare=False)  # the audit's inputs, in place of random ones

    def advance(self, numbers: Tensor, strings: Tensor, inputs: Tensor) -> Tensor:
        after = super().advance(numbers, strings, inputs)
        if after.shape[1] > self.block and not self.may_cut:
            raise InputError(
                f"{self.name} makes a string of {after.shape[1]} letters, but a model writes "
                f"only {self.block}. Give block= (BLOCK in a file of modules): large enough "
                "for every string, or smaller if you do mean to cut them."
            )
        return after

    def cut(self, strings: Tensor) -> Tensor:
        return super().cut(strings) if self.may_cut else strings


class Function:
    """A copy of a user's function that checks what it returns, and travels whole to a worker.

    Being a copy, it stays what a run's key says it is when a notebook redefines a helper.
    """

    def __init__(self, name: str, code: bytes, imports: Imports | None) -> None:
        self.name, self.code, self.imports = name, code, imports
        self.call, self.calls = cloudpickle.loads(code), 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Function, (self.name, self.code, self.imports)

    def __call__(self, *texts: str) -> str:
        return self.on_rows([texts])[0]

    def on_rows(self, rows: list[tuple[str, ...]]) -> list[str]:
        """The result for each row of arguments. Rows are tried twice: at first all, then a few."""
        every, self.calls = 1 if self.calls < TRIED_TWICE else 32, self.calls + len(rows)
        with self.imports.active() if self.imports else nullcontext(), watched() as watch:
            results = [self.checked(texts, watch) for texts in rows]
            for texts, result in zip(rows[::every], results[::every], strict=True):
                if self.checked(texts, watch) != result:
                    raise InputError(
                        f"the module {watch} gave two different answers, so it is not repeatable; "
                        "it must not be random"
                    )
        return results

    def checked(self, texts: tuple[str, ...], watch: Watch) -> str:
        watch.now = self.name, texts
        try:
            result = self.call(*texts)
        except (Exception, SystemExit) as error:
            raise InputError(f"the module {watch} raised {cause_of(error)}") from error
        if not isinstance(result, str):
            fault = f"{result!r:.60}, which is not a string"
        elif len(result) > MOST_LETTERS:
            fault = f"{len(result)} letters; the limit is {MOST_LETTERS}"
        elif not LETTERS.fullmatch(result):
            fault = f"{result!r:.60}, which leaves the alphabet a-z"
        else:
            return result
        raise InputError(f"the module {watch} returned {fault}")

    def on_tensor(self, *strings: Tensor) -> Tensor:
        rows = zip(*map(batched.texts_of, strings), strict=True)
        return batched.tensor_of(self.on_rows(list(rows))).to(strings[0].device)


def strings_taken_by(function: Callable[..., str]) -> int:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # some of Python's own callables do not say
        return 1
    needed = [p for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
    return len(needed) or int(any(p.kind == p.VAR_POSITIONAL for p in parameters))


def module_of(name: str, function: Callable[..., str], imports: Imports | None) -> Module:
    if not callable(function):
        raise InputError(f"the module {name} is {function!r:.60}, which is not a function")
    if (count := strings_taken_by(function)) not in (1, 2):
        raise InputError(f"the module {name} takes {count} arguments, not one or two strings")
    with refusing(f"the module {name} cannot be sent to a worker:"):
        copy = Function(name, copy_of(function), imports)
    copy.on_rows([(ALPHABET[n : n + 6][::-1], ALPHABET[n + 1 : n + 7])[:count] for n in range(20)])
    return Module(copy, copy.on_tensor, count)


def from_functions(
    functions: Functions, name: str, block: int | None, imports: Imports | None = None
) -> OwnBenchmark:
    if isinstance(functions, str) or not isinstance(functions, Iterable):
        raise InputError(f"modules must be a list or a dict of functions, not {functions!r:.60}")
    if isinstance(functions, Mapping):
        named = list(functions.items())
    else:  # a partial has the name of its function
        named = [(getattr(getattr(f, "func", f), "__name__", "<lambda>"), f) for f in functions]
    if not 1 <= len(named) <= MOST_MODULES:
        raise InputError(f"{name} has {len(named)} modules, but it needs 1 to {MOST_MODULES}")
    taken = {"id", "identity"}
    for title, _ in named:
        if not (isinstance(title, str) and NAME.fullmatch(title)):
            raise InputError(
                f"{title!r} cannot name a module: give a dict of names and functions, with no "
                "spaces, quotes, brackets or , ; > | in the names"
            )
        if title.casefold() in taken:
            raise InputError(f"the name {title} is taken: id is built in, and case is ignored")
        taken.add(title.casefold())
    if not re.fullmatch(r"\w[\w-]{0,39}", name) or name.lower() in BENCHMARKS:
        raise InputError(f"{name!r} cannot name your benchmark: use a short word of your own")
    check_range("block", size := BLOCK if block is None else block, 1, 64)
    modules = {title: module_of(title, function, imports) for title, function in named}
    described = [int(size), named, imports.texts() if imports else []]
    code = code_fingerprint(described, imports, comments=True)  # as stored keys have them
    return OwnBenchmark(name, modules, int(size), code=code, may_cut=block is not None)


def defined_in(path: Path, names: dict[str, Any]) -> dict[str, Callable[..., str]]:
    """The public callables that the file makes itself: not its imports, classes or types."""
    top = symtable.symtable(importlib.util.decode_source(path.read_bytes()), str(path), "exec")
    made = {
        symbol.get_name()
        for symbol in top.get_symbols()
        if not symbol.is_imported() and symbol.is_assigned()
    }
    found = {}
    for title, value in names.items():
        is_type = inspect.isclass(value) or get_origin(value) is not None
        if title.startswith("_") or not callable(value) or is_type:
            continue
        if getattr(value, "__module__", None) == RUN_NAME or (
            title in made and not (inspect.isroutine(value) and is_installed(value))
        ):
            found[title] = value
        elif title in made:
            raise InputError(
                f"{path}: {title} is another name for a library's function, so it may be a module "
                "or a helper. List the modules in MODULES, or start a helper's name with _."
            )
    return found


def from_file(path: Path, name: str | None, block: int | None) -> Benchmark:
    """Run the file. Its modules are `MODULES`, or else the public callables that it defines."""
    if not path.is_file():
        raise FileNotFoundError(f"there is no file of modules at {path}")
    names, imports = run_file(path)
    functions = names["MODULES"] if "MODULES" in names else defined_in(path, names)
    stem = re.sub(r"\W", "_", path.stem)[:36]
    if stem.lower() in BENCHMARKS:
        stem = f"my_{stem}"
    block = names.get("BLOCK") if block is None else block
    bench = from_functions(functions, name or stem, block, imports)
    return replace(bench, probes=names.get("INPUTS"))


def named_apart(benches: list[Benchmark]) -> list[Benchmark]:
    """The benchmarks, with the start of their digest added to a name that different ones share."""
    distinct = {(bench.name, bench.code) for bench in benches if isinstance(bench, OwnBenchmark)}
    names = Counter(name for name, _ in distinct)
    return [
        replace(bench, name=f"{bench.name[:35]}_{bench.code[:4]}")
        if isinstance(bench, OwnBenchmark) and names[bench.name] > 1
        else bench
        for bench in benches
    ]


def benchmark(
    source: str | os.PathLike[str] | Functions | Benchmark,
    seed: int | None = None,
    *,
    name: str | None = None,
    block: int | None = None,
    modules: int | None = None,
) -> Benchmark:
    """A set of modules: `"diverse"`, `"uniform"` (whose tables `seed` draws), or your own.

    Yours are functions from one or two strings of a-z to another: a list, a dict by name, or the
    path of a `.py` file. `name` labels their runs. A prompt pads or cuts each of their outputs to
    `block` letters. With no `block`, it pads to 12 and refuses a longer output. Any edit to the
    functions, or to the helpers and values that they use, gives their runs new keys.

    `modules` is the number of uniform's tables, by default 6. `seed`, by default 0, is also the
    one with which splits divide this benchmark's tasks, unless they are given another.

    >>> mine = benchmark({"flip": lambda text: text[::-1], "chop": lambda text: text[1:]})
    >>> mine.steps(("flip", "chop", "chop"), "planet")
    ['tenalp', 'enalp', 'nalp']
    """
    if modules is not None:
        if source != "uniform":
            raise InputError("only uniform takes a number of modules")
        check_range("modules", modules, 1, MOST_MODULES)
        source = f"uniform.{modules}"
    if isinstance(source, Benchmark):
        if name not in (None, source.name) or block not in (None, source.block):
            raise InputError(f"{source.name} is made already, so its name and block cannot change")
        bench = source
    elif not isinstance(source, str | os.PathLike):
        bench = from_functions(source, name or "custom", block)
    elif os.fspath(source).lower().endswith(".py"):
        bench = from_file(Path(source).expanduser(), name, block)
    elif name is not None or block is not None:
        raise InputError("name and block are for your own modules, not for a built-in benchmark")
    else:
        bench = built_in(os.fspath(source).lower(), seed or 0)
    return bench if seed in (None, bench.seed) else replace(bench, seed=seed or 0)
