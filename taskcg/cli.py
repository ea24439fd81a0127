"""The `taskcg` command. Each part imports its own libraries, which take seconds."""

import logging
from typing import Any

import click
from click import Choice, argument, option

from twinaudit import cli
from twinaudit.terminal import counted, say


@click.group(context_settings=cli.SETTINGS)
def commands() -> None:
    """Task-based compositional generalisation."""


@commands.command()
@argument("folder", metavar="DIR")
def init(folder: str) -> None:
    """Copy the notebooks and stored runs into a folder. Files already there are kept."""
    from taskcg.notebook import starter

    written, kept = starter.init(folder)
    for path in kept:
        say(f"Kept your {path}, which differs from ours.")
    say(f"Wrote {counted(written, 'file')} in {folder}. There, try `taskcg run` or `jupyter lab`.")


@commands.command()
@argument("notebooks", nargs=-1)
@option("-p", "pairs", nargs=2, multiple=True, metavar="NAME VALUE", help="As in -p seeds 0,1.")
def run(notebooks: tuple[str, ...], pairs: tuple[tuple[str, str], ...]) -> None:
    """Run notebooks, such as 01, or else all. Whatever is not stored is trained."""
    from taskcg.notebook import execute

    try:
        execute.run(list(notebooks), list(pairs))
    except KeyboardInterrupt as interrupt:
        logging.getLogger("asyncio").disabled = True  # it would print the stopped cell's traceback
        interrupt.add_note("Finished runs are stored, and long ones resume; run it again.")
        raise


@commands.command(params=cli.audit.params)
def audit(**options: Any) -> None:
    """Say what a split gives away, with no training.

    TRAIN and TEST are files of programs. TRAIN alone is a table with a column split, or a folder.
    The benchmark may also be diverse, uniform, or your FILE.py of modules.
    """
    from taskcg.audits import command

    command.audit(**options)


@commands.command()
@argument("split")
@option("--benchmark", metavar="NAME", help="diverse, uniform, or your FILE.py of modules.")
@option("--style", type=Choice(["direct", "steps"]), default="direct")
@option("--seed", default=0)
@option("--examples", default=10_000, help="For training.")
@option("--test-examples", default=2000)
@option("--describe", is_flag=True, help="Add each example in words, for a language model.")
@option("--out", metavar="FILE.jsonl", help="By default, standard output.")
def export(out: str | None, **options: Any) -> None:
    """Write examples as JSON Lines. SPLIT is a file, or such as within_k:k=3,slots=7."""
    from taskcg.audits import exports

    text = exports.export(out, **options)
    say(f"Wrote {counted(len(text.splitlines()), 'line')} to {out}." if out else text)


def main(arguments: list[str] | None = None) -> int:
    return cli.run(commands, "taskcg", arguments)
