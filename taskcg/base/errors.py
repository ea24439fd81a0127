"""Mistakes in what a user gave, said in a few plain lines."""

import difflib
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


@contextmanager
def plainly() -> Iterator[None]:
    """In a notebook, show this package's own refusals without a traceback. Faults keep theirs."""
    try:
        yield
    except (ValueError, OSError) as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        if Path(last.filename).is_relative_to(PACKAGE) and (last.line or "").startswith("raise"):
            lines = f"{type(error).__name__}: {error}".splitlines()
            error._render_traceback_ = partial(list, lines)  # type: ignore[union-attr]
        raise


def unknown(kind: str, name: str, known: Iterable[str], nearest: bool = False) -> ValueError:
    known = list(known)
    close = difflib.get_close_matches(name, known, n=1, cutoff=0 if nearest else 0.6)
    hint = f" Did you mean {close[0]}?" if close else ""
    return ValueError(f"unknown {kind} {name!r}.{hint} Choose from {', '.join(known)}.")
