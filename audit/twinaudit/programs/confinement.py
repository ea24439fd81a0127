"""Keeping a program from changing anything outside its folder, by Python's audit hooks.

A program is called on inputs that its author never saw, such as another row's path. This stops
honest code from doing harm with them. It is no sandbox: code that wants to get round it can.
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

# For each event that changes a file, the places of its arguments: a path, and the descriptor of
# the folder that the path starts from.
CHANGES: dict[str, list[tuple[int, int | None]]] = {
    "open": [(0, None)],
    "os.chflags": [(0, None)],
    "os.chmod": [(0, 2)],
    "os.chown": [(0, 3)],
    "os.link": [(0, 2), (1, 3)],
    "os.mkdir": [(0, 2)],
    "os.remove": [(0, 1)],
    "os.removexattr": [(0, None)],
    "os.rename": [(0, 2), (1, 3)],
    "os.rmdir": [(0, 1)],
    "os.setxattr": [(0, None)],
    "os.symlink": [(1, 2)],
    "os.truncate": [(0, None)],
    "os.utime": [(0, 3)],
    "sqlite3.connect": [(0, None)],
}
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
PROCESSES = ("os.exec", "os.fork", "os.kill", "os.posix_spawn", "os.system", "subprocess.Popen")
CONNECTIONS = ("socket.bind", "socket.connect", "socket.getaddr", "socket.gethostby", "socket.send")
ATTEMPTS: list[str] = []  # since the last call began, as a program may catch the refusal


class Forbidden(BaseException):
    """It is no Exception, so that a program does not catch it by the way."""


def resolved(path: Any, start: int | None) -> Path:
    """The file that a path or an open descriptor stands for, through any links."""
    if isinstance(path, int):
        return Path(f"/dev/fd/{path}").resolve()
    return Path("." if start in (None, -1) else f"/dev/fd/{start}", os.fsdecode(path)).resolve()


def objection(event: str, arguments: tuple[Any, ...], folder: Path) -> str | None:
    """What is wrong with an event, if anything."""
    if event.startswith(PROCESSES + CONNECTIONS):
        return f"it may start no process or connection ({event})"
    if event == "open" and (isinstance(arguments[0], int) or not arguments[2] & WRITING):
        return None
    for place, start in CHANGES.get(event, ()):
        path = resolved(arguments[place], start and arguments[start])
        is_uri = event == "sqlite3.connect" and path.is_relative_to(folder) and "file:" in str(path)
        if is_uri or not (folder in path.parents or (event, str(path)) == ("open", os.devnull)):
            return f"it may change nothing outside its folder, such as {arguments[place]!r}"
    return None


def confine(folder: str) -> None:
    """From now on, and for good, this process changes only what is inside the folder."""
    inside = Path(folder).resolve()

    def check(event: str, arguments: tuple[Any, ...]) -> None:
        if why := objection(event, arguments, inside):
            ATTEMPTS.append(why)
            raise Forbidden(why)

    os.chdir(inside)
    tempfile.tempdir, sys.dont_write_bytecode = str(inside), True
    sys.addaudithook(check)
