"""Writing files, so that a crash never leaves half of one and a user's own is never lost."""

import csv
import io
import os
import time
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

File = str | os.PathLike[str]
RENAME_TRIES = 30


def as_text(cell: Any) -> Any:
    """The cell, with an apostrophe in front if a spreadsheet would take it for a formula."""
    return "'" + cell if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    for row in rows:
        cells = (as_text(" ".join(cell) if isinstance(cell, tuple) else cell) for cell in row)
        csv.writer(text, lineterminator="\n").writerow(cells)
    return text.getvalue()


def atomic_write(path: Path, content: bytes, replace: bool = True) -> bool:
    """Write all of `content` or none. Without `replace`, the first writer wins; say if we did."""
    if replace and path.is_file() and path.read_bytes() == content:
        return True
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if not replace:
            try:
                os.link(draft, path)
                return True
            except OSError:  # it exists, or this file system has no hard links
                if path.exists():
                    return False
        for _ in range(RENAME_TRIES):  # Windows refuses while a reader holds the file
            with suppress(PermissionError):
                draft.replace(path)
                return True
            time.sleep(0.1)
        draft.replace(path)
        return True
    finally:
        draft.unlink(missing_ok=True)


def write_new(files: dict[Path, bytes], inputs: list[Path]) -> list[Path]:
    """Write all of the files or none, and never over another."""
    for path, content in files.items():
        if path.exists() and any(map(path.samefile, inputs)):
            raise FileExistsError(f"{path} is an input, and is never overwritten")
        if path.exists() and path.read_bytes() != content:
            raise FileExistsError(f"{path} exists already; remove it, or choose another folder")
    for path, content in files.items():
        atomic_write(path, content)
    return list(files)
