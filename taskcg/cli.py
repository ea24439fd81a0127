"""The `taskcg` command."""

import argparse
import logging
import sys
import warnings

from taskcg.base.terminal import counted, say


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="taskcg", description="Task-based compositional generalisation."
    )
    commands = top.add_subparsers(dest="command", required=True)

    command = commands.add_parser("init", help="copy the notebooks and stored runs into a folder")
    command.add_argument("folder", metavar="DIR", help="files that are already there are kept")

    command = commands.add_parser("run", help="run notebooks, training whatever is not stored")
    command.add_argument(
        "notebooks", nargs="*", metavar="NOTEBOOK", help="such as 01; by default, all"
    )
    command.add_argument(
        "-p",
        dest="parameters",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a parameter, as in -p seeds 0,1",
    )

    command = commands.add_parser("audit", help="say what a split gives away, with no training")
    command.add_argument("split", metavar="SPLIT.csv", help="with the columns split and task")
    command.add_argument(
        "--benchmark",
        metavar="NAME_OR_FILE.py",
        help="diverse, uniform, or a file of your own functions; by default, the one that fits",
    )
    command.add_argument("--format", choices=["text", "csv", "json"], default="text")
    return top


def carry_out(options: argparse.Namespace) -> None:
    """Each command imports its own libraries, which take seconds."""
    if options.command == "run":
        from taskcg.notebook.execute import run

        run(options.notebooks, options.parameters)
    elif options.command == "audit":
        from taskcg.audits.chains import audit

        report = audit(options.split, options.benchmark)
        forms = {"text": report.__str__, "csv": report.to_csv, "json": report.to_json}
        say(forms[options.format]())
    else:
        from taskcg.notebook.starter import init

        written, kept = init(options.folder)
        for path in kept:
            say(f"Kept your {path}, which differs from ours.")
        files = counted(written, "file")
        say(f"Wrote {files} in {options.folder}. There, try `taskcg run` or `jupyter lab`.")


def main(arguments: list[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_, **__: print(f"taskcg: {text}", file=sys.stderr)
            carry_out(options)
    except (ValueError, OSError, MemoryError) as error:
        print("taskcg:", str(error) or "out of memory", file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        logging.getLogger("asyncio").disabled = True  # it would print the stopped cell's traceback
        print("taskcg: stopped.", *getattr(interrupt, "__notes__", []), file=sys.stderr)
        if options.command == "run":
            print("Finished runs are stored, and long ones resume; run it again.", file=sys.stderr)
        return 130
    return 0
