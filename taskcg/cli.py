"""The `taskcg` command."""

import argparse
import json
import logging
import sys
from pathlib import Path

import papermill

from taskcg import parameters
from taskcg.files import outputs_folder, project_folder


def find_notebooks(names: list[str]) -> list[Path]:
    """The named notebooks, or all. A name is a file, a number such as 01, or a notebook's stem."""
    project = project_folder()
    known = (
        {path.stem: path for path in sorted(project.glob("notebooks/[0-9]*.ipynb"))}
        if project
        else {}
    )

    def find(name: str) -> Path:
        if name.endswith(".ipynb") and Path(name).is_file():
            return Path(name)
        for stem, path in known.items():
            number, _, title = stem.partition("_")
            if name.zfill(2) == number or name.removesuffix(".ipynb") in (stem, title):
                return path
        raise parameters.unknown("notebook", name, known)

    if not (names or known):
        raise ValueError("there is no notebooks/ folder here or above; run this in the project")
    return [*map(find, names)] or list(known.values())


def parameter_names(notebook: Path) -> list[str]:
    cells = json.loads(notebook.read_bytes())["cells"]
    tagged = (cell for cell in cells if "parameters" in cell["metadata"].get("tags", []))
    return [name for cell in tagged for name in parameters.assignments("".join(cell["source"]))]


def show_printed_lines() -> None:
    """Pass on what the cells print, such as a sweep's progress, without papermill's own chatter."""
    handler = logging.StreamHandler(sys.stdout)
    handler.terminator = ""
    handler.addFilter(lambda record: record.funcName == "log_output_message")
    handler.addFilter(lambda record: record.getMessage().endswith("\n"))
    logger = logging.getLogger("papermill")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)


def run(names: list[str], given: dict[str, str]) -> None:
    """Run notebooks, giving each the parameters that it has."""
    notebooks = {path: parameter_names(path) for path in find_notebooks(names)}
    known = dict.fromkeys(name for names in notebooks.values() for name in names)
    for name in given.keys() - known.keys():
        raise parameters.unknown("parameter", name, known)
    executed = outputs_folder(parameters.optional(given.get("outputs"))) / "executed"
    executed.mkdir(parents=True, exist_ok=True)
    show_printed_lines()
    for path, accepted in notebooks.items():
        print(f"== {path.stem} (its executed copy: {executed / path.name})", flush=True)
        values = {name: value for name, value in given.items() if name in accepted}
        papermill.execute_notebook(
            path, executed / path.name, values, progress_bar=False, log_output=True
        )


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="taskcg", description="Task-based compositional generalisation."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    runner = commands.add_parser("run", help="run notebooks, training whatever is not stored")
    runner.add_argument(
        "notebooks", nargs="*", metavar="NOTEBOOK", help="such as 01; by default, all"
    )
    runner.add_argument(
        "-p",
        dest="parameters",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a parameter, as in -p seeds 0,1",
    )
    options = parser.parse_args(arguments)
    try:
        run(options.notebooks, dict(options.parameters))
    except papermill.PapermillExecutionError as error:
        print(f"taskcg: {error.ename}: {error.evalue}", file=sys.stderr)
        return 1
    except (ValueError, OSError) as error:
        print(f"taskcg: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        logging.getLogger("asyncio").disabled = True  # it would print the stopped cell's traceback
        print("taskcg: stopped. Finished runs are stored; run it again to go on.", file=sys.stderr)
        return 130
    return 0
