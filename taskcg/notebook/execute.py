"""Running notebooks, with their parameters put in by papermill."""

# ruff: noqa: E402
import asyncio
import os
import re
import sys
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path
from signal import SIGINT, default_int_handler, signal
from typing import Any

# nbformat's checker would spend a second on this optional grammar, which notebooks do not need.
sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]

import nbformat
import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook

from taskcg.base.folders import KIT, outputs_folder, project_folder
from taskcg.notebook.parameters import text
from twinaudit.errors import InputError, unknown
from twinaudit.files.writing import atomic_write
from twinaudit.terminal import say

MEMORY = 2**30  # bytes that the largest notebook takes
SINGLE = ("profile", "outputs", "device", "scheduler")  # the parameters that are no lists
# A kernel serves one notebook after another, since its imports take longer than most notebooks do.
AFRESH = "%reset -f"
# By default, the libraries' million objects are searched for garbage again and again, and at exit.
START = ["import atexit, gc", "gc.set_threshold(100_000)", "_ = atexit.register(gc.freeze)"]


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
        cells = nbformat.read(notebook, 4).cells
    except (ValueError, AttributeError, nbformat.ValidationError):
        raise InputError(f"{notebook} is not a notebook") from None
    source = "\n".join(c.source for c in cells if "parameters" in c.metadata.get("tags", []))
    return re.findall(r"^(\w+) *(?::[^=\n]+)?=(?!=)", source, re.MULTILINE)


class OwnKernel(AsyncKernelManager):
    """Starts this Python, whichever kernels are registered, and where it can, opens no port."""

    def __init__(self, **options: Any) -> None:
        if os.name == "posix":  # a socket's path may have only about 100 bytes
            folder = "/tmp" if len(tempfile.gettempdirb()) > 75 else tempfile.gettempdir()
            options |= {"transport": "ipc", "ip": f"{folder}/taskcg-{uuid.uuid4().hex[:12]}"}
        os.environ.pop("MPLBACKEND", None)  # the kernel then takes the one that shows figures
        super().__init__(**options, kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))


class Job(NotebookClient):
    """One notebook's run. What its cells print waits in `lines` until it is this one's turn."""

    def __init__(self, path: Path, values: dict[str, str]) -> None:
        notebook = load_notebook_node(str(path))
        if values:
            python = {"kernel_name": "python3", "language": "python"}
            notebook = parameterize_notebook(notebook, values, **python)
        for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
            cell.update(outputs=[], execution_count=None)  # none may pass for this run's
        super().__init__(notebook, kernel_name="python3")
        self.extra_arguments = [f"--IPKernelApp.exec_lines={line}" for line in START]
        self.log.disabled = True  # it would repeat each error, with a traceback
        self.on_notebook_start = self.begin
        self.path, self.folder, self.lines = path, "executed", asyncio.Queue[str]()

    async def begin(self, **_: Any) -> None:
        signal(
            SIGINT, default_int_handler
        )  # nbclient would answer Ctrl-C by ending only one kernel
        client: Any = self.kc
        await client.execute_interactive(AFRESH, silent=True)

    def output(self, outs: Any, msg: dict[str, Any], *more: Any, **named: Any) -> Any:
        if (printed := msg["content"].get("text", "")).endswith("\n"):
            self.lines.put_nowait(printed)
        if found := re.search(r"^Its files go to .*(custom[/\\].+)", printed, re.MULTILINE):
            self.folder = found[1]
        return super().output(outs, msg, *more, **named)

    async def outcome(self, kernels: asyncio.Queue[OwnKernel], outputs: Path) -> str | None:
        """Run it when a kernel is free, keep its copy however it ends, and say what went wrong."""
        self.km = kernel = await kernels.get()
        try:
            await self.async_execute(cleanup_kc=False)
            kernels.put_nowait(kernel)
        except CellExecutionError as error:
            return f"{error.ename}: {error.evalue}".removeprefix("InputError: ")
        except RuntimeError:
            return f"the kernel of {self.path.stem} died, perhaps for lack of memory"
        finally:
            if self.kc:
                self.kc.stop_channels()
            copy = outputs / self.folder / self.path.name
            with suppress(OSError):  # the notebook has said so, if the folder takes no files
                atomic_write(copy, nbformat.writes(self.nb).encode())
                self.lines.put_nowait(f"Its executed copy: {copy}")
            self.lines.put_nowait("")
        return None


async def run_jobs(jobs: list[Job], at_once: int, outputs: Path) -> None:
    """Pass on their lines in order. The first that fails ends the others."""
    kernels, free = [OwnKernel() for _ in range(at_once)], asyncio.Queue[OwnKernel]()
    for kernel in kernels:
        free.put_nowait(kernel)
    tasks = [asyncio.create_task(job.outcome(free, outputs)) for job in jobs]
    try:
        for job, task in zip(jobs, tasks, strict=True):
            say(f"== {job.path.stem}")
            while line := await job.lines.get():
                say(line)
            if error := await task:
                raise InputError(error)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*(kernel.shutdown_kernel() for kernel in kernels if kernel.has_kernel))


def run(names: list[str], pairs: list[tuple[str, str]]) -> None:
    """Run notebooks, giving each the parameters that it has. A list may come in several parts."""
    notebooks = {path: parameter_names(path) for path in find_notebooks(names)}
    known = dict.fromkeys(name for names in notebooks.values() for name in names)
    given: dict[str, str] = {}
    for name, value in pairs:
        if name not in known:
            raise unknown("parameter", name, known)
        if given.get(name, value) != value:
            if name in SINGLE:
                raise InputError(f"{name} is given twice, as {given[name]} and {value}; give one")
            value = ",".join(part.strip("[]() ") for part in (given[name], value))
        given[name] = value
    jobs = [Job(path, {n: given[n] for n in given if n in own}) for path, own in notebooks.items()]
    fitting = min(max(2, os.cpu_count() or 1), psutil.virtual_memory().available // MEMORY)
    at_once = 1 if given else max(1, fitting)  # with parameters they may train, on every core
    if min(at_once, len(jobs)) > 1:
        os.environ["OMP_NUM_THREADS"] = "1"  # threads would only wait for each other
    asyncio.run(run_jobs(jobs, at_once, outputs_folder(text(given.get("outputs")))))
