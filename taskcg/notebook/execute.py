"""Running notebooks through papermill."""

import json
import logging
import os
import re
import sys
import tempfile
import uuid
from itertools import islice
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen
from typing import Any, get_origin

import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager

from taskcg.base.folders import KIT, outputs_folder, project_folder
from taskcg.notebook.parameters import Parameters, text
from twinaudit.errors import InputError, unknown
from twinaudit.terminal import say

AT_ONCE = 4  # notebooks, each of which takes about half a gigabyte


def find_notebooks(names: list[str]) -> list[Path]:
    """The named notebooks, or all. A name is a file, a number such as 01, or a notebook's stem."""
    paths = sorted((project_folder() or KIT).glob("notebooks/[0-9]*.ipynb"))

    def find(name: str) -> Path:
        if name.endswith(".ipynb") and Path(name).is_file():
            return Path(name)
        for path in paths:
            number, _, title = path.stem.partition("_")
            if name.zfill(2) == number or name.removesuffix(".ipynb") in (path.stem, title):
                return path
        raise unknown("notebook", name, (path.stem for path in paths))

    return [*map(find, names)] or paths


def parameter_names(notebook: Path) -> list[str]:
    """The names that its cell of parameters assigns at the start of a line."""
    try:
        cells = json.loads(notebook.read_bytes())["cells"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{notebook} is not a notebook") from None
    tagged = (cell for cell in cells if "parameters" in cell["metadata"].get("tags", []))
    source = "\n".join("".join(cell["source"]) for cell in tagged)
    return re.findall(r"^(\w+) *(?::[^=\n]+)?=(?!=)", source, re.MULTILINE)


class PrintedLines(logging.Handler):
    """Passes on what the cells print, such as a sweep's progress, without papermill's chatter."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.funcName == "log_output_message" and record.getMessage().endswith("\n"):
            say(record.getMessage())


class OwnKernel(AsyncKernelManager):
    """Starts this Python, whichever kernels are registered, and where it can, opens no port."""

    def __init__(self, **options: Any) -> None:
        if os.name == "posix":
            sockets = Path(tempfile.gettempdir()) / f"taskcg-{uuid.uuid4().hex[:12]}"
            options |= {"transport": "ipc", "ip": str(sockets)}
        super().__init__(**options, kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))


def joined(pairs: list[tuple[str, str]]) -> dict[str, str]:
    """The parameters by name. A list that is given in several parts has all of them.

    >>> joined([("seeds", "1"), ("ks", "2"), ("seeds", "[3, 4]")])
    {'seeds': '1,3, 4', 'ks': '2'}
    """
    given: dict[str, str] = {}
    for name, value in pairs:
        if given.get(name, value) != value:
            field = Parameters.model_fields.get(name)
            if field and get_origin(field.annotation) not in (list, dict):
                raise InputError(f"{name} is given twice, as {given[name]} and {value}; give one")
            value = ",".join(part.strip("[]() ") for part in (given[name], value))
        given[name] = value
    return given


def side_by_side(notebooks: list[Path]) -> None:
    """Run a few at a time, each by a command of its own, and pass on their lines in order."""
    command = [sys.executable, "-c", "from taskcg.cli import main; raise SystemExit(main())", "run"]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONIOENCODING": "utf-8"}
    started = (
        Popen([*command, path], stdout=PIPE, stderr=STDOUT, env=environment, encoding="utf-8")
        for path in notebooks
    )
    running = list(islice(started, AT_ONCE))
    try:
        for path in notebooks:
            with running.pop(0) as process:
                for line in process.stdout or ():
                    say(line)
            if process.returncode:
                raise InputError(f"{path.stem} failed, as said above")
            running += islice(started, 1)
    finally:
        for process in running:
            process.terminate()


def run(names: list[str], pairs: list[tuple[str, str]]) -> None:
    """Run notebooks, giving each the parameters that it has."""
    given = joined(pairs)
    notebooks = {path: parameter_names(path) for path in find_notebooks(names)}
    known = dict.fromkeys(name for names in notebooks.values() for name in names)
    for name in given.keys() - known.keys():
        raise unknown("parameter", name, known)
    if len(notebooks) > 1 and not given:  # with parameters they may train, which takes every core
        return side_by_side(list(notebooks))
    executed = outputs_folder(text(given.get("outputs"))) / "executed"
    logger = logging.getLogger("papermill")
    logger.handlers, logger.propagate = [PrintedLines()], False
    logger.setLevel(logging.INFO)
    options = {"kernel_name": "python3", "kernel_manager_class": OwnKernel, "log_output": True}
    # Saving the copy after every cell takes longer than most cells do.
    options |= {"progress_bar": False, "request_save_on_cell_execute": False}
    executed.mkdir(parents=True, exist_ok=True)
    for path, accepted in notebooks.items():
        say(f"== {path.stem} (its executed copy: {executed / path.name})")
        values = {name: value for name, value in given.items() if name in accepted}
        try:
            papermill.execute_notebook(path, executed / path.name, values, **options)
        except papermill.PapermillExecutionError as error:
            raise InputError(
                f"{error.ename}: {error.evalue}".removeprefix("InputError: ")
            ) from error
