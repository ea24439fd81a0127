"""Python functions, in the rows of MBPP (Austin et al., 2021) or HumanEval (Chen et al., 2021).

A row's inputs are the arguments in its own tests. Each program runs in a process and a folder of
its own, and may change nothing outside them. That stops accidents, and is no sandbox.
"""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any

from twinaudit.programs.values import parsed

COLUMNS, ISOLATED, CONFINED, SECONDS = ("code", "canonical_solution"), True, True, 0.2
MBPP = {"prompt": range(1, 11), "test": range(11, 511), "validation": range(511, 601)}
MOST_INPUTS = 50  # of a row
BUILTINS = {f.__name__: f for f in (enumerate, float, list, range, set, tuple, zip)}  # for tests
compiled = lru_cache(maxsize=64)(compile)


def arguments_in(node: ast.AST, function: str, names: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    """The arguments of each call of the function, as far as literals and loops over them give."""
    with suppress(Exception):  # what needs more than that is passed over
        if isinstance(node, ast.For):
            for item in islice(eval(ast.unparse(node.iter), names), MOST_INPUTS):
                names["__item"] = item
                exec(f"{ast.unparse(node.target)} = __item", names)
                yield from arguments_in(ast.Module(node.body, []), function, names)
            return
        if isinstance(node, ast.Assign):
            exec(ast.unparse(node), names)
        if isinstance(node, ast.Call) and ast.unparse(node.func) in (function, "candidate"):
            given = eval(ast.unparse(ast.Tuple(node.args)), names)
            yield from [] if node.keywords else [given]
    for child in ast.iter_child_nodes(node):
        yield from arguments_in(child, function, names)


def ROW(row: dict[str, Any]) -> dict[str, Any]:
    """The program, the function that the tests call, and its arguments there."""
    program, found = row["program"], {}
    if name := row.get("entry_point"):
        tests, whole_function = row.get("test") or "", program
        program = (row.get("prompt") or "") + program
        try:
            ast.parse(program)
        except SyntaxError:  # a model may write the whole function, and not only its body
            program = whole_function if f"def {name}" in whole_function else program
    elif row.get("test_list") is not None:
        tests = "\n".join(parsed(row["test_list"]))  # a CSV holds the list as text
        # The test's program says which is the task's function, even if `program` is a model's.
        defined = re.findall(r"(?m)^def\s+(\w+)", row.get("test_program", program))
        calls = (node.func for node in ast.walk(ast.parse(tests)) if isinstance(node, ast.Call))
        name = next((name for name in map(ast.unparse, calls) if name in defined), "")
    else:
        raise KeyError("a row needs MBPP's test_list, or HumanEval's test and entry_point")
    if "split" not in row and (number := re.fullmatch(r"(Mbpp/)?(\d+)", str(row.get("task_id")))):
        found["split"] = next((side for side in MBPP if int(number[2]) in MBPP[side]), "train")
    listed = map(tuple, parsed(row.get("base_input")) or [])  # as in EvalPlus's files
    called = arguments_in(ast.parse(tests), name, {"__builtins__": BUILTINS})
    inputs = [*listed, *islice(called, MOST_INPUTS)]
    return found | {"program": program, "whole": f"{program}\n__entry__ = {name}", "inputs": inputs}


def INTERPRETER(program: str, arguments: tuple[Any, ...]) -> Any:
    """Each call starts afresh, since a program may keep state.

    >>> INTERPRETER("def twice(x): return 2 * x\\n__entry__ = twice", (4,))
    8
    """
    names: dict[str, Any] = {"__name__": "program"}
    exec(compiled(program, "<program>", "exec"), names)
    return names["__entry__"](*arguments)
