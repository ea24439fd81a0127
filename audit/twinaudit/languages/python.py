"""Python functions, in the rows of MBPP (Austin et al., 2021) or HumanEval (Chen et al., 2021).

A row's inputs are the arguments in its own tests. Programs run in worker processes, in a temporary
folder, with limits on time and memory. They may change nothing outside it, and start no process or
connection. That stops accidents, and is no sandbox.
"""

import ast
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

COLUMNS, ISOLATED, SECONDS = ("code", "canonical_solution"), True, 0.2
CONFINED = True
MBPP = {"prompt": range(1, 11), "test": range(11, 511), "validation": range(511, 601)}
compiled = lru_cache(maxsize=64)(compile)


def calls_in(tests: str) -> list[ast.Call]:
    """The calls of a plain name, each outer one before those inside it."""
    calls = (node for node in ast.walk(ast.parse(tests)) if isinstance(node, ast.Call))
    return [call for call in calls if isinstance(call.func, ast.Name) and not call.keywords]


def ROW(row: dict[str, Any]) -> dict[str, Any]:
    """The program, the function that the tests call, and its arguments there."""
    found = {}
    if "entry_point" in row:
        program, name = row["prompt"] + row["program"], row["entry_point"]
        calls = [c for c in calls_in(row["test"]) if ast.unparse(c.func) in ("candidate", name)]
    elif "test_list" in row:
        tests = row["test_list"]  # a CSV holds the list as text
        calls = calls_in("\n".join(ast.literal_eval(tests) if isinstance(tests, str) else tests))
        # The test's program says which is the task's function, even if `program` is a model's.
        defined = re.findall(
            r"(?m)^def\s+(\w+)", row.get("test_program", program := row["program"])
        )
        name = next((n for call in calls if (n := ast.unparse(call.func)) in defined), "")
        calls = [call for call in calls if ast.unparse(call.func) == name]
        if "split" not in row and str(number := row.get("task_id")).isdecimal():
            found["split"] = next((s for s in MBPP if int(str(number)) in MBPP[s]), "train")
    else:
        raise KeyError("a row needs MBPP's test_list, or HumanEval's test and entry_point")
    inputs = []
    for call in calls:
        with suppress(NameError):  # the argument is made elsewhere in the test
            inputs.append(tuple(eval(ast.unparse(a), {"__builtins__": {}}) for a in call.args))
    return found | {"program": program, "whole": f"{program}\n__entry__ = {name}", "inputs": inputs}


def INTERPRETER(program: str, arguments: tuple[Any, ...]) -> Any:
    """Each call starts afresh, since a program may keep state.

    >>> INTERPRETER("def twice(x): return 2 * x\\n__entry__ = twice", (4,))
    8
    """
    names: dict[str, Any] = {"__name__": "program"}
    exec(compiled(program, "<program>", "exec"), names)
    return names["__entry__"](*arguments)
