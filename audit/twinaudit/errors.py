"""Mistakes in what a user gave, said in a few plain lines."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A refusal of what a user gave. Its message is all that they need."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return f"{type(self).__name__}: {self}".splitlines()


def unknown(kind: str, name: str, known: Iterable[str], nearest: bool = False) -> InputError:
    known = list(known)
    close = difflib.get_close_matches(name, known, n=1, cutoff=0 if nearest else 0.6)
    hint = f" Did you mean {close[0]}?" if close else ""
    return InputError(f"unknown {kind} {name!r}.{hint} Choose from {', '.join(known)}.")
