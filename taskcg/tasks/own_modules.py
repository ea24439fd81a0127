"""Benchmarks made of your own Python functions."""

import inspect
import os
import re
import runpy
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import torch
from torch import Tensor

from taskcg.tasks.letters import ALPHABET, PAD
from taskcg.tasks.modules import BENCHMARKS, Benchmark, Module, built_in

Functions = Iterable[Callable[..., str]] | Mapping[str, Callable[..., str]]
MOST_MODULES = 61  # a record writes a module as one digit or letter
MOST_LETTERS = 1000
BLOCK = 12
NAME = re.compile(r"[^\s,;>→|()\[\]'\"]+")  # the rest separates modules in a split file
LETTERS = re.compile(f"[a-z]{{0,{MOST_LETTERS}}}")
FILLER = chr(ord("a") + PAD)


class Function:
    """A copy of a user's function that checks what it returns, and travels whole to a worker.

    Being a copy, it stays what a run's key says it is when a notebook redefines a helper.
    """

    def __init__(self, name: str, code: bytes) -> None:
        self.name, self.code, self.call = name, code, cloudpickle.loads(code)

    def __reduce__(self) -> tuple[Any, ...]:
        return Function, (self.name, self.code)

    def __call__(self, *texts: str) -> str:
        try:
            result = self.call(*texts)
        except Exception as error:
            raise self.fault(texts, f"raised {type(error).__name__}: {error}") from error
        if not isinstance(result, str):
            raise self.fault(texts, f"returned {result!r:.60}, which is not a string")
        if len(result) > MOST_LETTERS:
            raise self.fault(texts, f"returned {len(result)} letters; the limit is {MOST_LETTERS}")
        if not LETTERS.fullmatch(result):
            raise self.fault(texts, f"returned {result!r:.60}, which leaves the alphabet a-z")
        return result

    def fault(self, texts: tuple[str, ...], what: str) -> ValueError:
        return ValueError(f"the module {self.name}({', '.join(map(repr, texts))}) {what}")

    def on_tensor(self, *strings: Tensor) -> Tensor:
        results = [*map(self, *map(texts_of, strings))]
        width = max(1, *map(len, results))
        text = "".join(result.ljust(width, FILLER) for result in results)
        numbers = np.frombuffer(text.encode(), np.uint8).astype(np.int64) - ord("a")
        return torch.from_numpy(numbers).view(-1, width).to(strings[0].device)


def texts_of(strings: Tensor) -> list[str]:
    text, width = (strings + ord("a")).byte().cpu().numpy().tobytes().decode(), strings.shape[1]
    return [text[start : start + width].rstrip(FILLER) for start in range(0, len(text), width)]


def copy_of(name: str, function: Callable[..., str]) -> bytes:
    """The function with its helpers. A worker could not import those that are not installed."""
    installed = [Path(sysconfig.get_path(part)) for part in ("stdlib", "purelib", "platlib")]
    with ExitStack() as stack:
        for title, module in list(sys.modules.items()):
            file = Path(getattr(module, "__dict__", {}).get("__file__") or "")
            ours = title.partition(".")[0] in ("taskcg", "__main__", "__mp_main__")
            local = file.suffix == ".py" and not any(map(file.is_relative_to, installed))
            if local and not ours and title == module.__name__ and "-packages" not in str(file):
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return cloudpickle.dumps(function)
        except Exception as error:
            raise ValueError(f"the module {name} cannot be sent to a worker: {error}") from None


def module_of(name: str, function: Callable[..., str]) -> Module:
    if not callable(function):
        raise ValueError(f"the module {name} is {function!r:.60}, which is not a function")
    parameters = inspect.signature(function).parameters.values()
    needed = [p for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
    if len(needed) not in (1, 2):
        raise ValueError(f"the module {name} takes {len(needed)} arguments, not one or two strings")
    copy = Function(name, copy_of(name, function))
    for start in range(20):
        texts = [ALPHABET[start : start + 6][::-1], ALPHABET[start + 1 : start + 7]][: len(needed)]
        if copy(*texts) != copy(*texts):
            raise copy.fault(tuple(texts), "gave two different answers; it must not be random")
    return Module(copy, copy.on_tensor, len(needed))


def from_functions(functions: Functions, name: str, block: int) -> Benchmark:
    if isinstance(functions, Mapping):
        named = list(functions.items())
    else:
        named = [(getattr(function, "__name__", "<lambda>"), function) for function in functions]
    if not 1 <= len(named) <= MOST_MODULES:
        raise ValueError(f"{name} has {len(named)} modules, but it needs 1 to {MOST_MODULES}")
    taken = {"id", "identity"}
    for title, _ in named:
        if not (isinstance(title, str) and NAME.fullmatch(title)):
            raise ValueError(
                f"{title!r} cannot name a module: give a dict of names and functions, with no "
                "spaces, quotes, brackets or , ; > | in the names"
            )
        if title.casefold() in taken:
            raise ValueError(f"the name {title} is taken: id is built in, and case is ignored")
        taken.add(title.casefold())
    if not re.fullmatch(r"\w[\w-]{0,39}", name) or name.lower() in BENCHMARKS:
        raise ValueError(f"{name!r} cannot name your benchmark: use a short word of your own")
    if not (isinstance(block, int) and 1 <= block <= 64):
        raise ValueError(f"block = {block!r}, but it must be a whole number from 1 to 64")
    return Benchmark(name, {title: module_of(title, f) for title, f in named}, block, own=True)


def from_file(path: Path, name: str | None, block: int | None) -> Benchmark:
    """Run the file. Its modules are `MODULES`, or else the public functions that it defines."""
    if not path.is_file():
        raise FileNotFoundError(f"there is no file of modules at {path}")
    sys.path.insert(0, str(path.resolve().parent))  # for the files that it imports
    try:
        with redirect_stdout(sys.stderr):  # what it prints must not end up in a table
            names = runpy.run_path(str(path), run_name="<modules>")
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        where = f"{path}, line {frames[-1].lineno}" if frames else path
        raise ValueError(f"{where}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.pop(0)
    defined = {
        title: value
        for title, value in names.items()
        if callable(value) and not inspect.isclass(value) and not title.startswith("_")
        if getattr(value, "__module__", None) == "<modules>"
    }
    stem = re.sub(r"\W", "_", path.stem)[:36]
    if stem.lower() in BENCHMARKS:
        stem = f"my_{stem}"
    block = names.get("BLOCK", BLOCK) if block is None else block
    return from_functions(names.get("MODULES", defined), name or stem, block)


def benchmark(
    source: str | os.PathLike[str] | Functions | Benchmark,
    seed: int = 0,
    *,
    name: str | None = None,
    block: int | None = None,
) -> Benchmark:
    """A set of modules: `"diverse"`, `"uniform"` (whose tables `seed` draws), or your own.

    Yours are functions from one or two strings of a-z to another: a list, a dict by name, or the
    path of a `.py` file. `name` labels their runs. A prompt pads or cuts each of their outputs to
    `block` letters, by default 12.

    >>> mine = benchmark({"flip": lambda text: text[::-1], "chop": lambda text: text[1:]})
    >>> mine.steps(("flip", "chop", "chop"), "planet")
    ['tenalp', 'enalp', 'nalp']
    """
    if isinstance(source, Benchmark):
        return source
    if not isinstance(source, str | os.PathLike):
        if not isinstance(source, Iterable):
            raise ValueError(
                f"a benchmark is a name, a .py file or a list of functions: {source!r}"
            )
        return from_functions(source, name or "custom", BLOCK if block is None else block)
    if os.fspath(source).lower().endswith(".py"):
        return from_file(Path(source).expanduser(), name, block)
    if name is not None or block is not None:
        raise ValueError("name and block are for your own modules, not for a built-in benchmark")
    return built_in(os.fspath(source), seed)
