"""Lines for a person to read."""

import os
import sys
from collections.abc import Mapping, Sequence
from textwrap import TextWrapper


def say(text: str) -> None:
    """Print a line. If the reader has gone, as `head` does, the work goes on in silence."""
    code = getattr(sys.stdout, "encoding", None) or "utf-8"  # it may lack some of our characters
    try:
        print(text.removesuffix("\n").encode(code, "backslashreplace").decode(code), flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def counted(number: int, noun: str) -> str:
    """
    >>> counted(1, "run"), counted(1200, "run")
    ('1 run', '1,200 runs')
    """
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def sections(heading: str, parts: Mapping[str, Sequence[str]]) -> str:
    """A report: each part that has any sentences, under its title and as a list."""
    bullets = TextWrapper(96, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
    blocks = (
        "\n".join([title, *map(bullets.fill, sentences)])
        for title, sentences in parts.items()
        if sentences
    )
    return "\n\n".join([heading, *blocks])
