"""summary.csv: the rows of all current records in a folder, kept up to date by reading few."""

import csv
import io
from contextlib import suppress
from pathlib import Path

from taskcg.base.folders import outputs_folder
from taskcg.runs.records import COLUMNS, table
from taskcg.runs.store import Store, is_current
from twinaudit.files.writing import as_text, atomic_write

Rows = list[list[str]]  # the first is the header


def rows_of(store: Store, paths: list[Path], columns: list[str]) -> Rows:
    records = [record for record in map(store.open, paths) if record and is_current(record)]
    frame = table(records, columns).round(dict.fromkeys(COLUMNS, 5))
    words = frame.select_dtypes(exclude=["number", "bool"]).map(as_text)
    return list(csv.reader(io.StringIO(frame.assign(**words).to_csv(index=False))))


def updated(store: Store, paths: dict[str, Path], old: Rows, since: int) -> Rows | None:
    """The old rows with those of newer records, unless the columns may have to change."""
    header, listed = old[0], {row[0] for row in old[1:]}
    if listed - paths.keys() or any(len(row) != len(header) for row in old):
        return None
    new = {key for key in paths if key not in listed or paths[key].stat().st_mtime_ns >= since}
    rows = rows_of(store, [paths[key] for key in new], header)
    return [*rows, *(row for row in old[1:] if row[0] not in new)] if rows[0] == header else None


def summarise(store: Store, afresh: bool = False) -> None:
    """Write it if a record has come or gone since, and again if another sweep added some."""
    runs, summary, listed = store.folder / "runs", store.folder / "summary.csv", None
    since = summary.stat().st_mtime_ns if summary.exists() and not afresh else 0
    if not runs.is_dir() or runs.stat().st_mtime_ns < since:
        return
    while listed != (listed := sorted(runs.glob("[!.]*.json"))):
        # The project's own summary is under version control, and a dry run is no result.
        real = [path for path in listed if path.stem.split("-")[-2:-1] != ["tiny"]]
        chosen = real if real and store.folder == outputs_folder() else listed
        paths, rows = {path.stem.rpartition("-")[2]: path for path in chosen}, None
        with suppress(OSError, ValueError, IndexError, csv.Error):  # then it is made afresh
            if since:
                old = [*csv.reader(summary.read_text("utf-8").splitlines())]
                rows = updated(store, paths, old, since)
        header, *rows = rows or rows_of(store, chosen, [])
        rows.sort(key=lambda row: paths[row[0]].name)
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows([header, *rows])
        atomic_write(summary, text.getvalue().encode())
    summary.touch()  # even if nothing in it changed
