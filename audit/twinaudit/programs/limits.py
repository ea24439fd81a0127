"""What a worker process allows a program: time, and for Python a folder of its own.

A program is called on inputs that its author never saw, such as another row's path. The limits
keep honest code from doing harm with them. They are no sandbox against code that means harm.
"""

import ctypes
import os
import signal
import struct
import sys
import tempfile
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from traceback import walk_stack
from typing import Any, NoReturn

# Python's audit events that change files, and how many of their first arguments are paths.
CHANGES = {"os.link": 2, "os.rename": 2, "os.symlink": 2, "shutil.rmtree": 1, "sqlite3.connect": 1}
CHANGES |= dict.fromkeys(
    ["os.chflags", "os.chmod", "os.chown", "os.setxattr", "os.utime", "open"], 1
)
CHANGES |= dict.fromkeys(["os.mkdir", "os.remove", "os.removexattr", "os.rmdir", "os.truncate"], 1)
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
PROCESSES = ("os.exec", "os.fork", "os.kill", "os.posix_spawn", "os.system", "subprocess.Popen")
CONNECTIONS = ("socket.bind", "socket.connect", "socket.getaddr", "socket.gethostby", "socket.send")
WATCHED = (*CHANGES, *PROCESSES, *CONNECTIONS)
LIBC: Any = sys.platform == "linux" and ctypes.CDLL(None)  # loaded once, for all the forks
CALL: dict[str, Any] = {}  # about the call that is running


class Stopped(BaseException):
    """It is no Exception, so that a program does not catch it by the way."""


def stop(why: str) -> NoReturn:
    raise Stopped(CALL.setdefault("stopped", why))


def importing() -> bool:
    """Whether the running call is in the middle of an import."""
    stack = (frame.f_code for frame, _ in walk_stack(sys._getframe()))
    inside = takewhile(lambda code: code is not limited.__code__, stack)
    return any("importlib._bootstrap" in code.co_filename for code in inside)


def on_timer(*_: object) -> None:
    """An import is not charged to the call: one that has imported gets its time afresh."""
    if (imports := (len(sys.modules), importing())) != CALL["imports"]:
        CALL["imports"] = imports
        signal.alarm(CALL["alarm"])
    elif not importing():
        stop(f"a call took over {CALL['seconds']} s")


def limited(seconds: float, function: Callable[..., Any], *arguments: Any) -> Any:
    """The limit is on the processor's time, so that a busy machine gives the same answers."""
    if not CALL:  # this is no worker
        return function(*arguments)
    CALL.update(seconds=seconds, alarm=10 + int(5 * seconds), imports=(len(sys.modules), False))
    signal.alarm(CALL["alarm"])  # ends a worker that sleeps, or is past stopping
    signal.setitimer(signal.ITIMER_PROF, seconds, seconds)
    try:
        return function(*arguments)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.alarm(0)
        if why := CALL.pop("stopped", None):  # also if the program caught it
            raise Stopped(why)


def confine(folder: str) -> None:
    """From now on, this process changes only what is in the folder, and starts nothing."""

    def is_outside(path: Any) -> bool:
        name = f"/dev/fd/{path}" if isinstance(path, int) else os.fsdecode(path)
        return not Path(name.removeprefix("file:")).resolve().is_relative_to(folder)

    def check(event: str, arguments: tuple[Any, ...]) -> None:
        if not event.startswith(WATCHED):  # most events are harmless, and every call raises some
            return
        paths = arguments[: CHANGES.get(event, 0)]
        writes = event != "open" or (arguments[2] & WRITING and paths != (os.devnull,))
        if not writes or (event == "open" and isinstance(paths[0], int)):  # it is open already
            return
        if event.startswith(PROCESSES + CONNECTIONS) or any(map(is_outside, paths)):
            why = f"it may not reach outside its folder or process, as by {event}{paths or ''}"
            if importing():  # a library that looks around or fills a cache can do without
                raise PermissionError(why)
            stop(why)

    os.chdir(folder)
    tempfile.tempdir, sys.dont_write_bytecode = folder, True
    if LIBC:
        landlock(folder)
    sys.addaudithook(check)


def landlock(folder: str) -> None:
    """Compiled libraries raise no audit events, so Linux refuses too, if it can: landlock(7)."""
    create_ruleset, add_rule, restrict_self = 444, 445, 446
    version = LIBC.syscall(create_ruleset, None, 0, 1)
    execute, write, read = 0b1, 0b10, 0b1100
    rights = (2 ** min(12 + version, 15) - 1) & ~read  # the first versions know 13 and 14 rights
    if (rules := LIBC.syscall(create_ruleset, struct.pack("Q", rights), 8, 0)) >= 0:
        for path, allowed in ((folder, rights & ~execute), (os.devnull, write)):
            LIBC.syscall(add_rule, rules, 1, struct.pack("=Qi", allowed, os.open(path, 0)), 0)
        LIBC.prctl(38, 1, 0, 0, 0)  # PR_SET_NO_NEW_PRIVS, which Landlock requires
        LIBC.syscall(restrict_self, rules, 0)
