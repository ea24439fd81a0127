"""Calling users' functions, which may print, raise, or never return."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from twinaudit.errors import InputError

PATIENCE = 3  # seconds


def cause_of(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


@contextmanager
def refusing(words: str) -> Iterator[None]:
    """Whatever a user's code raises in this block becomes a refusal that starts with `words`."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise InputError(f"{words} {cause_of(error)}") from error


class Watch:
    """The caller sets `now` to a new (what, arguments) before each call."""

    now: tuple[str, tuple[Any, ...] | None] = "", None

    def __str__(self) -> str:
        what, arguments = self.now
        if arguments is None:
            return what
        return f"{what}({', '.join(f'{argument!r:.200}' for argument in arguments)})"

    def report_when_stuck(self, ended: threading.Event) -> None:
        before, named = self.now, None
        while not ended.wait(PATIENCE):
            if self.now is before is not named:
                named = before
                news = f"taskcg: {self} is still running after {PATIENCE} s. Does it ever end?"
                print(news, file=sys.stderr, flush=True)
            before = self.now


@contextmanager
def watched() -> Iterator[Watch]:
    """Name a call that takes long or is interrupted, and keep what it prints out of reports."""
    watch, ended = Watch(), threading.Event()
    threading.Thread(target=watch.report_when_stuck, args=[ended], daemon=True).start()
    try:
        with redirect_stdout(sys.stderr):
            yield watch
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(f"It was in {watch}.")
        raise
    finally:
        ended.set()
