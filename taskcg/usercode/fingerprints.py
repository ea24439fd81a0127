"""A user's functions as plain data that changes with any edit, and not with a new process."""

import ast
import dis
import importlib.util
import inspect
import io
import json
import sys
import tokenize
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from taskcg.base.folders import digest
from taskcg.usercode.loading import Imports, is_own, place_of


def is_installed(value: Any) -> bool:
    """Whether a module, class or function is a library's, and not made for this use."""
    home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
    module = sys.modules.get(home or "builtins")
    if module is None or home == "__main__" or "<locals>" in getattr(value, "__qualname__", ""):
        return False
    spec = (value if inspect.ismodule(value) else module).__spec__  # none, if it was not imported
    return spec is not None and not is_own(module.__name__, place_of(spec))


def without_comments(source: str) -> str:
    """The code alone: with no comments, docstrings or blank lines.

    >>> without_comments('def f():\\n    "Why."\\n\\n    return "#"  # a sign')
    'def f():\\n    return "#"'
    """
    lines = source.split("\n")
    # A lambda's source is the lines that it stands in, which may be only part of a statement.
    with suppress(SyntaxError, tokenize.TokenError):
        for token in tokenize.generate_tokens(io.StringIO(source).readline):
            if token.type == tokenize.COMMENT:
                lines[token.start[0] - 1] = lines[token.start[0] - 1][: token.start[1]]
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                first, end = node.lineno - 1, node.end_lineno or 0
                if not lines[first][: node.col_offset].strip():  # it has its lines to itself
                    lines[first:end] = [""] * (end - first)
    return "\n".join(line.rstrip() for line in lines if line.strip())


def names_in(code: CodeType, *operations: str) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in operations:
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from names_in(instruction.argval, *operations)


def parts_of(function: FunctionType) -> list[Any]:
    """Its code, the values that it uses, and the user's files that it imports when it is called."""
    code, known = function.__code__, function.__globals__
    used = sorted(known.keys() & set(names_in(code, "LOAD_GLOBAL", "LOAD_NAME")))
    closure = [cell.cell_contents for cell in function.__closure__ or ()]
    parts = [code, [known[name] for name in used], closure]
    for name in names_in(code, "IMPORT_NAME"):
        with suppress(ImportError, ValueError, OSError):
            if is_own(name, place := place_of(importlib.util.find_spec(name))):
                parts.append(Path(str(place)).read_bytes())
    return [*parts, function.__defaults__, function.__kwdefaults__]


def key_text(item: tuple[Any, Any]) -> str:
    """Keys of other kinds have no text that is the same in each process, and keep their order."""
    return repr(item[0]) if isinstance(item[0], str | int | tuple) else ""


def canonical(value: Any, met: dict[int, tuple[int, Any]], comments: bool) -> Any:
    """`value` as nested lists of text. `met` numbers the objects so far: each is described once."""
    if value is None or isinstance(value, str | bytes | int | float):
        return repr(value)
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, ModuleType | type | FunctionType) and is_installed(value):
        return value.__name__
    if id(value) in met:
        return f"object {met[id(value)][0]}"
    # Whether two equal tuples are one object is up to Python, so those get no number.
    if not isinstance(value, tuple | frozenset):
        met[id(value)] = len(met), value  # holding it keeps its id from being used again
    parts: Any
    if isinstance(value, CodeType):
        try:
            source = inspect.getsource(value).strip()
            return source if comments else without_comments(source)
        except OSError:  # its source is gone. Bytecode differs between versions of Python.
            parts = [value.co_code, value.co_consts, value.co_names]
    elif isinstance(value, list | tuple | deque | set | frozenset | dict):
        # A table that was made from a set has another order in each process.
        parts = sorted(value.items(), key=key_text) if isinstance(value, dict) else value
    elif isinstance(value, FunctionType):
        parts = parts_of(value)
    elif isinstance(value, ModuleType | type):
        items = vars(value).items()
        parts = [(n, v) for n, v in items if not n.startswith("__") or inspect.isfunction(v)]
        parts += getattr(value, "__bases__", [])
    elif wrapped := getattr(value, "__wrapped__", None) or getattr(value, "fget", None):
        parts = [wrapped]  # a cached function, a static method or a property
    elif hasattr(value, "tolist"):  # an array, whose pickle may hold its address
        parts = [value.tolist()]
    else:
        try:  # what a worker would be sent of it
            reduce = cloudpickle.Pickler.dispatch_table.get(type(value))
            parts = reduce(value) if reduce else value.__reduce_ex__(4)
        except TypeError:
            return type(value).__name__
    found = [canonical(part, met, comments) for part in parts]
    return sorted(found, key=str) if isinstance(value, set | frozenset) else found


def code_fingerprint(value: Any, imports: Imports | None = None, comments: bool = False) -> str:
    """A digest of a function or a class, with all the code and the values that it uses.

    Installed libraries count by name only. `imports` are those of the file that it came from,
    whose place on the disk does not count.
    """
    text = json.dumps(canonical(value, {}, comments))
    return digest(json.loads(text.replace(json.dumps(imports.home)[1:-1], "") if imports else text))
