"""Writing a split's files again, less some rows, and otherwise byte for byte."""

import gzip
import io
import json
import re
from collections.abc import Collection, Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from twinaudit.errors import InputError
from twinaudit.files.sides import Line
from twinaudit.files.tables import (
    JSON,
    KNOWN,
    SIDES,
    Row,
    Table,
    TextFile,
    folded,
    read_table,
    suffix_of,
)
from twinaudit.files.writing import File, write_new


def encoded(file: TextFile, text: str) -> bytes:
    data = file.mark + text.encode(file.encoding)
    return gzip.compress(data, mtime=0) if file.zipped else data


def edited(file: TextFile, changes: Iterable[tuple[Row, str]], more: Iterable[str] = ()) -> bytes:
    """The file with each of these rows replaced by its text, and `more` rows at the end."""
    lines = file.lines.copy()
    for row, text in changes:
        lines[row.number - 1 : row.last] = [text] + [""] * (row.last - row.number)
    ending = re.search(r"\r\n|\r|\n|$", file.lines[0])[0] or "\n"  # type: ignore[index]
    lines = [line for line in lines if line]
    for text in more:
        lines[-1] += "" if lines[-1][-1] in "\r\n" else ending
        lines.append(text)
    return encoded(file, "".join(lines))


def without(table: Table, dropped: Collection[Row], moved: Collection[Line] = ()) -> bytes:
    """The table less the `dropped` rows, and with the `moved` lines as training rows."""
    text, numbers = table.text, {row.number for row in dropped}
    if text and table.whole is None:
        if any(line.table is table for line in moved):
            return edited(text, ((row, as_training(table, row)) for row in dropped))
        more = (line.table.text.raw(line.row) for line in moved if line.table.text)
        return edited(text, ((row, "") for row in dropped), more)
    kept = [row.number - 1 for row in table.rows if row.number not in numbers]
    if text:
        items = [table.whole[n] for n in kept] + [m.table.whole[m.row.number - 1] for m in moved]
        return encoded(text, json.dumps(items, indent=1) + "\n")
    pq.write_table(table.whole.take(pa.array(kept, "int64")), file := io.BytesIO())
    return file.getvalue()


def as_training(table: Table, row: Row) -> str:
    """A test row's text, with `train` for its side. Unquoted commas may push that cell along."""
    assert table.text and table.header
    later = range(table.header.names.index("split"), len(row.fields))
    place = next(n for n in later if folded(row.fields[n]) in SIDES)
    raw, word = table.text.raw(row), re.compile("test(ing)?", re.IGNORECASE)
    match = list(word.finditer(raw))[sum(len(word.findall(cell)) for cell in row.fields[:place])]
    return f"{raw[: match.start()]}train{raw[match.end() :]}"


def in_step(path: File, test: Table, dropped: Collection[Row]) -> bytes:
    """A file that runs parallel to the test's, less the same rows."""
    companion = read_table(path, "companion", ["question", "description", *KNOWN])
    ours, theirs = ([row for row in t.rows if not row.blank] for t in (test, companion))
    if len(ours) != len(theirs):  # then a blank row is an empty entry, unless it ends both files
        count = max(test.rows.index(ours[-1]), *map(companion.rows.index, theirs[-1:]), 0) + 1
        ours, theirs = test.rows[:count], companion.rows[:count]
    if len(ours) != len(theirs):
        raise InputError(f"{path} has {len(theirs):,} rows, but {test.name} has {len(ours):,}")
    beside = {a.number: b for a, b in zip(ours, theirs, strict=True)}
    return without(companion, [beside[row.number] for row in dropped])


def mend(
    folder: File,
    train: list[Table],
    test: list[Table],
    dropped: list[Line],
    move: bool,
    companions: Iterable[File] = (),
    inputs: Iterable[Path] = (),
) -> list[Path]:
    """Write every file of both sides, under its own name. Dropped lines may `move` to training."""
    tables, companions = list(dict.fromkeys(train + test)), list(companions)
    if not all(table.path for table in tables):
        raise InputError("only files can be mended; for lists, choose by `report.lines.kind`")
    forms = [
        (t.header and t.header[1:], t.whole is None, suffix_of(t.name) in JSON) for t in tables
    ]
    alike = train[0].text and all(form == forms[0] for form in forms)
    relabels = train[0].header and "split" in train[0].header.names
    if move and (companions or not (relabels if train == test else alike)):
        raise InputError(
            "--move needs two text files of one form and header, or one CSV with a column split; "
            "and no companion"
        )
    if companions and len(test) > 1:
        raise InputError("a companion needs the test in one file")
    files = []
    for table in tables:
        rows = [line.row for line in dropped if line.table is table]
        moved = dropped if move and table is train[-1] else []
        files += [(table.name, without(table, rows, moved))]
        files += [(str(c), in_step(c, table, rows)) for c in companions if table is test[0]]
    named = {Path(folder).expanduser() / Path(name).name: content for name, content in files}
    if len(named) < len(files):
        raise InputError("two of the files have one name; rename one, to mend them")
    return write_new(named, [*inputs, *(Path(name).expanduser() for name, _ in files)])
