"""The `twinaudit` command. It imports the audit late, so that --help answers at once."""

import os
import sys
import warnings
from collections.abc import Callable
from typing import Any

import click
from click import Choice, argument, option

from twinaudit.errors import InputError
from twinaudit.terminal import say

SETTINGS = {"help_option_names": ["-h", "--help"], "show_default": True}


def with_one_hash_seed(context: click.Context, _: object, benchmark: str | None) -> str | None:
    """The order of a set differs between processes, so the command starts again with one seed."""
    runs_python = str(benchmark).lower().endswith(("python", ".py"))
    if runs_python and context.obj and os.name == "posix" and os.getenv("PYTHONHASHSEED") != "0":
        os.environ["PYTHONHASHSEED"] = "0"
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    return benchmark


@click.command(context_settings=SETTINGS)
@argument("train")
@argument("test", required=False)
@option("--benchmark", callback=with_one_hash_seed, help="scan, pcfg, nlrx, python, or FILE.py.")
@option("--predictions", metavar="FILE", multiple=True, help="A model's outputs; may be repeated.")
@option("--predicted", type=Choice(["answers", "programs"]), default="answers")
@option("--fix", metavar="DIR", help="Write the split there, with only its new test lines.")
@option("--move", is_flag=True, help="With --fix, move the other test lines into training.")
@option("--companion", metavar="FILE", multiple=True, help="With --fix, a file parallel to TEST.")
@option("--column", metavar="NAME", help="The column of programs in a table.")
@option("--target-column", metavar="NAME", help="The column of targets.")
@option("--inputs", metavar="FILE", help="Inputs to compare on, one a line, in place of the usual.")
@option("--format", type=Choice(["text", "csv", "json"]), default="text")
def audit(**options: Any) -> None:
    """Say which test lines of a benchmark compute a function that its training set has.

    TRAIN and TEST are files of programs. TRAIN alone is a table with a column split, or a folder.
    """
    from twinaudit.programs.audit import audit_programs
    from twinaudit.programs.values import parsed

    report_on(audit_programs, parsed, **options)


def report_on(auditor: Callable[..., Any], parse: Callable[[str], Any], **options: Any) -> None:
    """Audit, mend and print as the options say. `parse` reads one line of --inputs."""
    from twinaudit.files.tables import read_inputs

    form, folder, move, companions = map(options.pop, ("format", "fix", "move", "companion"))
    if (move or companions) and not folder:
        raise InputError("--move and --companion need --fix DIR")
    options["inputs"] = options["inputs"] and [*map(parse, read_inputs(options["inputs"]))]
    options["predictions"] = {name: name for name in options["predictions"]}
    report = auditor(**options)
    written = report.fix(folder, move, *[companions] if companions else []) if folder else []
    for warning in getattr(report, "warnings", []) if form == "csv" else []:
        print(f"{click.get_current_context().find_root().info_name}: {warning}", file=sys.stderr)
    say({"text": report.__str__, "csv": report.to_csv, "json": report.to_json}[form]())
    for file in written:
        print(f"Wrote {file}", file=sys.stderr)


def run(command: click.Command, name: str, arguments: list[str] | None) -> int:
    """Carry out a command, and return its status. A refusal is a line or two, with no traceback."""
    try:
        own = arguments is None  # the command has the process to itself
        given = [*map(str, sys.argv[1:] if arguments is None else arguments)]
        with warnings.catch_warnings(), command.make_context(name, given, obj=own) as context:
            warnings.showwarning = lambda text, *_, **__: print(f"{name}: {text}", file=sys.stderr)
            command.invoke(context)
    except click.exceptions.Exit as done:  # after --help
        return done.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (ValueError, OSError, MemoryError) as error:
        print(f"{name}:", str(error) or "out of memory", file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        print(f"{name}: stopped.", *getattr(interrupt, "__notes__", []), file=sys.stderr)
        return 130
    return 0


def main(arguments: list[str] | None = None) -> int:
    return run(audit, "twinaudit", arguments)
