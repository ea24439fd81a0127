"""What the cells that a kernel has run did with its variables. IPython keeps them in `In`."""

import ast
import linecache
import re
from collections.abc import Collection
from difflib import get_close_matches
from functools import cache
from inspect import ismodule
from typing import Any

from taskcg.usercode.fingerprints import names_in


@cache
def names_of(cell: str) -> tuple[set[str], set[str]]:
    """The variables that a cell reads, and those that it sets other than by an import."""
    try:
        code = compile(cell, "cell", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    except SyntaxError:  # so it did not run
        return set(), set()
    written = {*names_in(code, "STORE_NAME", "STORE_GLOBAL")} - {*names_in(code, "IMPORT_FROM")}
    return {*names_in(code, "LOAD_NAME", "LOAD_GLOBAL")}, written


def meant_as_parameters(namespace: dict[str, Any], names: Collection[str]) -> set[str]:
    """What the parameters' cell and papermill's set and do not use, and near misses below them.

    The parameters' cell is the last to set most of them. A script is one cell.
    """
    script = "".join(linecache.getlines(namespace.get("__file__", "")))
    cells, given = namespace.get("In", [script]), namespace.keys() & names
    places = [n for n, cell in enumerate(cells) if len(names_of(cell)[1] & given) > len(given) / 2]
    found = set() if "__builtins__" in namespace else namespace.keys() - {"In"}  # a plain dict's
    for number, cell in enumerate(cells[places[-1] :] if places else []):
        above, *check = re.split(r"(?m)^.*\bNotebook\(", cell)
        new = (names_of(above)[1] - names_of(cell)[0]) & namespace.keys()
        is_theirs = number == 0 or cell.startswith("# Parameters\n")
        found |= {name for name in new if is_theirs or get_close_matches(name, names, cutoff=0.8)}
        if check:
            break
    defined = {name for name in found if getattr(namespace[name], "__name__", None) == name}
    return {name for name in found - defined if not ismodule(namespace[name])}


def made_from(roots: set[str], namespace: dict[str, Any]) -> set[str]:
    """The variables that cells made from `roots`, directly or through each other."""
    cells = map(names_of, namespace.get("In", []))
    made = {name for read, written in cells if read & roots for name in written & namespace.keys()}
    made = {name for name in made if not ismodule(namespace[name])}
    return made if made <= roots else made_from(roots | made, namespace)
