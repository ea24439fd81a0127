"""Reading tables as people save them. The suffix gives the format, and nothing is guessed."""

import csv
import gzip
import io
import json
import os
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from glob import glob
from itertools import chain, product, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from bs4.dammit import UnicodeDammit

from twinaudit.errors import InputError
from twinaudit.files.writing import File

SIDES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
FENCE = re.compile(r"\s*```\w*\s*")  # a table that was pasted from a page comes between two
MOST_PROBLEMS = 10
UNSEEN = dict.fromkeys(map(ord, "\ufeff\u200b\u200c\u200d\u200e\u200f\u2060\x1a"))
MOST_BYTES = 1 << 30
HEADER_WITHIN = 1000  # lines
# The usual names of each column, the likeliest first.
PROGRAMS = ("program", "task", "source", "src", "command", "commands", "input", "text", "code")
TARGETS = ("target", "answer", "tgt", "actions", "output")
PREDICTIONS = ("prediction", "predictions", "predicted", "pred")
IDS = ("id", "task_id", "doc_id")
KNOWN = {*PROGRAMS, *TARGETS, *PREDICTIONS, *IDS, "split", "prompt", "completion", "passed"}
TABLES, JSON = (".csv", ".tsv"), (".jsonl", ".ndjson", ".json")
NO_MARK = "\x1f"  # the delimiter of a table with one column, whose cells may then hold any other
INVISIBLE = "\ufeff\u200b\x1a"
LOCAL = re.compile(r"-?(\d+,\d+|[1-9]\d{0,2}([.\xa0\u202f]\d{3})+(,\d+)?)")
Source = File | Iterable[Any]  # a path, a DataFrame, or a list of texts or of dictionaries


class Row(NamedTuple):
    number: int  # of its first line
    last: int
    cells: Any
    fields: Sequence[str] = ()  # of delimited text: the cells in their order, as written

    @property
    def blank(self) -> bool:
        return all(isinstance(cell, str) and not trimmed(cell) for cell in self.cells.values())


def folded(text: str) -> str:
    """Text without the differences that a reader would not notice or not mean."""
    return unicodedata.normalize("NFKC", text).translate(UNSEEN).casefold().strip()


def refuse(name: object, problems: Sequence[tuple[int, str]]) -> None:
    """Raise the first few problems, if there are any, each with its line."""
    if problems:
        shown = sorted(problems)[:MOST_PROBLEMS]
        raise InputError("\n".join(f"{name}, line {number}: {text}" for number, text in shown))


class TextFile:
    """A file's lines with their own endings. It is in UTF-8, UTF-16 or else cp1252."""

    def __init__(self, path: File, most_bytes: int) -> None:
        self.name, self.path = str(path), Path(path).expanduser()
        self.zipped = self.path.suffix.lower() == ".gz"
        try:
            with gzip.open(self.path) if self.zipped else self.path.open("rb") as file:
                data = file.read(most_bytes + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise OSError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None
        if len(data) > most_bytes:
            raise InputError(f"{path} is too large: the limit is {most_bytes >> 20} MB")
        given: Any = data or ""  # it would complain that it cannot decode no bytes
        found = UnicodeDammit(given, user_encodings=[json.detect_encoding(data), "cp1252"])
        text, self.encoding = found.unicode_markup, found.original_encoding or "utf-8"
        if text is None or "\0" in text or data.startswith(b"PK\3\4"):
            raise InputError(f"{path} is not a text file; save it as CSV or plain text")
        self.mark = data[: len(data) - len(found.markup)]  # of the byte order
        self.lines = io.StringIO(text, newline="").readlines()

    def rows(self, first: int, mark: str, is_note: Callable[[str], object]) -> list[Row]:
        """The rows below line `first`. A note is skipped unparsed, as it may hold a lone quote."""
        rows, numbered = [], enumerate(self.lines[first:], start=first + 1)
        spaced = re.compile(f'(^|[{mark}]) +"')  # other spaces belong to their cell
        usual = csv.field_size_limit(2**31 - 1)
        for number, line in numbered:
            if not is_note(line):
                lines = chain([line], (later for _, later in numbered), [""])
                spaces = bool(spaced.search(line))
                reader = csv.reader(lines, delimiter=mark, skipinitialspace=spaces)
                cells = next(reader)
                rows.append(Row(number, number + reader.line_num - 1, cells, cells))
        csv.field_size_limit(usual)
        if rows and rows[-1].last > len(self.lines):
            refuse(self.name, [(rows[-1].number, "a quote is left open until the end of the file")])
        return rows

    def check_encoding(self, cells: Iterable[str]) -> None:
        """Code pages can't be told apart, so a cell that counts may not depend on which it is."""
        if self.encoding.startswith("utf") or all(cell.strip().isascii() for cell in cells):
            return
        for number, line in enumerate(self.lines, start=1):
            if "\ufffd" in line.encode(self.encoding, "replace").decode(errors="replace"):
                cause = "its encoding is not UTF-8, and could be one of several; save it as UTF-8"
                refuse(self.name, [(number, cause)])

    def raw(self, row: Row) -> str:
        return "".join(self.lines[row.number - 1 : row.last])


class Header(NamedTuple):
    number: int  # of its line
    mark: str  # the delimiter
    names: list[str]


@dataclass(eq=False)
class Table:
    """A row's cells are by lower-case column. A plain line has the one column ""."""

    name: str
    rows: list[Row] = field(default_factory=list)
    path: Path | None = None
    text: TextFile | None = None
    whole: Any = None  # the list of a JSON array, or a Parquet table
    header: Header | None = None  # of delimited text

    def column(self, names: Iterable[str]) -> str | None:
        """The first of the names that any row has."""
        return next((name for name in names if any(name in row.cells for row in self.rows)), None)

    def check_encoding(self, columns: Iterable[str | None]) -> None:
        if self.text:
            self.text.check_encoding(str(r.cells.get(c, "")) for c in columns for r in self.rows)

    def check_numbers(self, column: str) -> None:
        """A spreadsheet that saves semicolons may also write 0,5 for a half, and 1.000."""
        rows = self.rows if self.header and self.header.mark == ";" else []
        cells = ((row.number, row.cells[column]) for row in rows)
        cause = "{} may be read as two different numbers; save the table with commas, or as JSON"
        refuse(self.name, [(n, cause.format(c)) for n, c in cells if LOCAL.fullmatch(c.strip())])


def suffix_of(path: File) -> str:
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


def trimmed(text: str) -> str:
    return text.strip().strip(INVISIBLE).strip()


def row_of(number: int, item: Any) -> Row:
    """pandas has NaN for a missing cell."""
    named = item if isinstance(item, Mapping) else {"": item}
    cells = {folded(str(name)): cell for name, cell in named.items()}
    missing = (n for n, c in cells.items() if c is pd.NA or (isinstance(c, float) and c != c))
    return Row(number, number, cells | dict.fromkeys(missing))


def flat(frame: pd.DataFrame) -> pd.DataFrame:
    """An index with a name, such as id, is a column."""
    return frame.reset_index([name for name in frame.index.names if name and name not in frame])


def find_header(
    text: TextFile, accepts: Callable[[Header], object], within: int = HEADER_WITHIN
) -> Header | None:
    """The first line that `accepts` takes for the header, with any of the usual delimiters."""
    found = []
    for (number, line), mark in product(enumerate(text.lines[:within], start=1), ",;\t|"):
        cells = next(csv.reader([line[:10_000].rstrip()], delimiter=mark, skipinitialspace=True))
        header = Header(number, mark if cells[1:] else NO_MARK, [*map(folded, cells)])
        found += [header] if accepts(header) else []
    if found and sum(map(bool, found[0].names)) == 1:  # it may be a title, such as Predictions
        for later in found:
            between = "".join(text.lines[found[0].number : later.number - 1]).strip(",;| \t\r\n")
            if len(KNOWN.intersection(later.names)) > 1 and not between:
                return later
    return found[0] if found else None


def header_of(text: TextFile, wanted: Sequence[str], column: str | None) -> Header | None:
    """The header that has a `wanted` column; or None, if the file holds plain lines."""

    def has_wanted(header: Header) -> bool:
        return not set(wanted).isdisjoint(header.names)

    def is_no_program(header: Header) -> bool:
        """One word, such as `input`, may well be a program."""
        known = header.mark == "\t" and KNOWN.issuperset(header.names)
        sure = known or column in header.names or header.names in (["program"], ["prediction"])
        return sure and has_wanted(header)

    if suffix_of(text.path) not in TABLES:
        return find_header(text, is_no_program, within=1)
    if not (header := find_header(text, has_wanted)):
        raise InputError(f"{text.name} has no column {wanted[0]}; see --column, or rename one")
    return header


def read_delimited(text: TextFile, likeliest: str, first: int, mark: str, header: list[str]) -> Any:
    rows, above = [], text.lines[: first - 1]
    problems = [(first, f"{n} heads two columns") for n in {*header} if n and header.count(n) > 1]
    # A program may hold a word such as `input`, so that alone does not make titles of full rows.
    sure = likeliest in header or len(KNOWN.intersection(header)) > 1
    for number, line in enumerate(above, start=1):
        cells = [*filter(None, line.lower().strip().split(mark))]
        if (cells[1:] and SIDES.keys() & cells) or (not sure and len(cells) >= len(header)):
            problems.append((number, f"this row stands above the header on line {first}"))
    # pandas leaves its index unnamed, and that may show that predictions are in another order.
    names = [header[0] or ("row index" if likeliest in PREDICTIONS else ""), *header[1:]]
    fenced = any(map(FENCE.fullmatch, above))
    width = max(place for place, name in enumerate(header, start=1) if name)
    # `csv` would drop these quotes in silence, and so change the cell.
    stray = re.compile(f'(?:^|[{mark}]) *"(?:[^"]|"")*+" *+(?:[^{mark}\r\n]()|)')
    for row in text.rows(first, mark, lambda line: fenced and FENCE.fullmatch(line)):
        if any(map(trimmed, row.cells[width:])):
            hint = f"it has more cells than the header; put a cell that holds {mark!r} in quotes"
            problems.append((row.number, hint))
        elif any(match.lastindex for match in stray.finditer(text.raw(row))):
            hint = "text follows a closing quote; quote the whole cell, and double the quotes in it"
            problems.append((row.number, hint))
        elif width == 1 or [*map(folded, row.cells)] != header:  # files, joined
            pairs = zip_longest(names, row.cells, fillvalue="")
            rows.append(row._replace(cells={n: cell.strip(INVISIBLE) for n, cell in pairs if n}))
    refuse(text.name, problems)
    return rows


def json_in(name: str, number: int, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        number += getattr(error, "lineno", 1) - 1
        cause = f"it is not a JSON value a line, or one array ({getattr(error, 'msg', error)})"
        raise InputError(f"{name}, line {number}: {cause}") from None


def read_parquet(path: Path) -> pa.Table:
    """pandas keeps a named index that counts up only in the metadata. Here it gets a column."""
    path.stat()  # pyarrow would not say that a file is missing
    whole = pq.read_table(path)
    indexes = (whole.schema.pandas_metadata or {}).get("index_columns", [])
    if not any(isinstance(index, dict) and index["name"] for index in indexes):
        return whole
    indexed = pa.Table.from_pandas(whole.to_pandas(), preserve_index=True)
    return indexed.replace_schema_metadata(whole.schema.metadata | indexed.schema.metadata)


def read_table(source: Source, name: str, wanted: Sequence[str], column: Any = None) -> Table:
    """A header has one of the `wanted` columns. `column` is one that the user named."""
    if not isinstance(source, str | os.PathLike):
        items = flat(source).to_dict("records") if isinstance(source, pd.DataFrame) else source
        return Table(name, [row_of(number, item) for number, item in enumerate(items, start=1)])
    table = Table(os.fspath(source), path=(path := Path(source).expanduser()))
    if suffix_of(source) == ".parquet":
        table.whole = read_parquet(path)
        table.rows = read_table(table.whole.to_pylist(), name, wanted).rows
        return table
    text = table.text = TextFile(source, MOST_BYTES)
    if suffix_of(source) == ".json" and re.match(r"\s*\[", whole := "".join(text.lines)):
        table.whole = json_in(table.name, 1, whole)
        table.rows = read_table(table.whole, name, wanted).rows
    elif suffix_of(source) in JSON:
        for number, line in enumerate(map(trimmed, text.lines), start=1):
            if line and not FENCE.fullmatch(line):
                table.rows.append(row_of(number, json_in(table.name, number, line)))
    elif header := header_of(text, wanted, column):
        table.rows, table.header = read_delimited(text, wanted[0], *header), header
    else:
        lines = (line.rstrip("\r\n").strip(INVISIBLE) for line in text.lines)
        table.rows = read_table(lines, name, wanted).rows
    return table


def read_inputs(path: File) -> list[str]:
    """The lines of a file of inputs."""
    file = TextFile(path, MOST_BYTES)
    if not (lines := [line for line in map(trimmed, file.lines) if line]):
        raise InputError(f"{path} holds no inputs")
    file.check_encoding(lines)
    return lines


def files_in(folder: File, side: str) -> list[Path]:
    """A data set's files for one side, such as data/train-0.parquet, outside hidden folders."""
    paths = glob(f"**/{side}[-.]*", root_dir=(root := Path(folder).expanduser()), recursive=True)  # noqa: PTH207
    found = sorted(filter(Path.is_file, map(root.joinpath, paths)))
    # Such as test.jsonl beside test.jsonl.gz, or beside test-0-of-2.jsonl: they may be copies.
    kinds = {(p.parent, suffix_of(p), *re.findall(r"^\w+\.|-of-\d+", p.name)) for p in found}
    if len(kinds) != 1 or len({path.name.partition(".")[0] for path in found}) < len(found):
        seen = f", and has {', '.join(map(str, found[:4]))}" if found else ""
        raise InputError(
            f"{folder} needs files named {side}-* of one kind, in one place and one copy{seen}"
        )
    return found
