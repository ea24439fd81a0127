"""Splits as CSV files, read as people type them and as spreadsheets save them."""

import csv
import io
import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import charset_normalizer

from taskcg.base.files import as_text, write_whole
from taskcg.base.settings import unknown
from taskcg.splits.custom import Custom, padded
from taskcg.splits.split import MOST_SLOTS
from taskcg.tasks.modules import BENCHMARKS, IDENTITY, Benchmark, Task, built_in
from taskcg.tasks.own_modules import NAME

File = str | os.PathLike[str]
MOST_BYTES = 64 << 20
MOST_LINES = 500_000
MOST_PROBLEMS = 10
HEADER_WITHIN = 1000  # lines
NOTES = ("#", "```")
SIDES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200c\u200d\u200e\u200f\u2060\x1a"))


def plain(text: str) -> str:
    """Text without the differences that a reader would not notice or not mean."""
    return unicodedata.normalize("NFKC", text).translate(INVISIBLE).casefold().strip()


def lines_of(path: File) -> list[str]:
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise type(error)(f"cannot read {path}: {error.strerror}") from None
    too_large = f"{path} is too large: the limit is {MOST_LINES:,} lines and {MOST_BYTES >> 20} MB"
    if len(data) > MOST_BYTES:
        raise ValueError(too_large)
    text = None if data.startswith(b"PK\3\4") else charset_normalizer.from_bytes(data).best()
    if text is None:
        raise ValueError(f"{path} is not a text file; save it as CSV")
    lines = io.StringIO(str(text), newline=None).readlines()
    if len(lines) > MOST_LINES:
        raise ValueError(too_large)
    return lines


def rows_of(path: File, lines: list[str], first: int, mark: str) -> Iterator[tuple[int, list[str]]]:
    """The rows from line number `first`, each with its number, and no empty cells at its end."""
    reader, number = csv.reader(lines[first - 1 :], delimiter=mark, skipinitialspace=True), first
    try:
        for row in reader:
            cells = [*map(plain, row)]
            while cells and not cells[-1]:
                cells.pop()
            yield number, cells
            number = first + reader.line_num
    except csv.Error as error:
        raise ValueError(f"{path}, line {number}: {error}; is a quote left open?") from None


def find_header(path: File, lines: list[str]) -> tuple[int, str, list[str]]:
    """Its line number, its delimiter and its cells."""
    for number, line in enumerate(lines[:HEADER_WITHIN], start=1):
        for mark in ",;\t|":
            for _, cells in rows_of(path, [line[:10_000]], 1, mark):
                if {"split", "task"} <= set(cells):
                    if max(cells.count("split"), cells.count("task")) > 1:
                        raise ValueError(f"{path}, line {number}: split or task heads two columns")
                    return number, mark, cells
    raise ValueError(f"{path}, line 1: no header names the columns split and task")


def words_of(cell: str) -> list[str]:
    return NAME.findall(cell.replace("->", " ").replace("=>", " "))


def side_and_words(
    row: list[str], header: list[str], known: dict[str, str]
) -> tuple[str, list[str]]:
    """A row's side and the words of its task, which unquoted commas may spread over many cells."""
    row = row + [""] * (len(header) - len(row))
    start, at = header.index("task"), header.index("split")
    end = start + 1
    if end == len(header):
        end = len(row)
    elif at == end:
        at = end = next((n for n in range(end, len(row)) if row[n] in SIDES), end)
    else:
        single, longer = len(words_of(row[start])) == 1, len(row) > len(header)
        goes_on = bool(words := words_of(row[end])) and all(word in known for word in words)
        if goes_on + single + longer >= 2:
            raise ValueError(
                f"it is ambiguous whether {row[end]!r} belongs to the task or to the next column; "
                "put the task in quotes, or separate its modules by spaces"
            )
    if row[at] not in SIDES:
        raise ValueError(f"split is {row[at]!r:.60}, but it must be train or test")
    if any("\n" in cell and any(w in SIDES for w in words_of(cell)[1:]) for cell in row):
        raise ValueError("a quote is left open, and takes in the lines after it")
    return SIDES[row[at]], words_of(" ".join(row[start:end]))


def task_of(words: list[str], known: dict[str, str], bench: Benchmark) -> Task:
    if not 1 <= len(words) <= MOST_SLOTS:
        raise ValueError(f"the task has {len(words)} modules, but it needs 1 to {MOST_SLOTS}")
    try:
        return tuple(known[word] for word in words)
    except KeyError as error:
        raise unknown("module", error.args[0][:60], bench.names, nearest=True) from None


def likeliest(words: Iterable[str], seed: int = 0) -> Benchmark:
    """Uniform if more of the words name its modules than diverse's, and else diverse."""
    words, benches = list(words), (built_in(name, seed) for name in reversed(BENCHMARKS))
    return max(benches, key=lambda bench: sum(word in bench.modules for word in words))


def load_split(path: File, bench: Benchmark | None = None) -> Custom:
    """Read a CSV with the columns `split` (train or test) and `task`; docs/audit.md has the rules.

    By default the modules are those of the built-in benchmark that the file names.
    """
    lines = lines_of(path)
    first, mark, header = find_header(path, lines)
    bench = bench or likeliest(words_of(plain(" ".join(lines[first : first + 1000]))))
    known = {"identity": IDENTITY} | {plain(name): name for name in bench.names}
    found: dict[str, dict[Task, int]] = {"train": {}, "test": {}}
    problems: list[tuple[int, str]] = []
    for number, row in rows_of(path, lines, first, mark):
        if row and row != header and not (row[0].startswith(NOTES) and not SIDES.keys() & set(row)):
            try:
                side, words = side_and_words(row, header, known)
                found[side].setdefault(task_of(words, known, bench), number)
            except ValueError as error:
                problems.append((number, str(error)))
                if len(problems) == MOST_PROBLEMS:
                    break
    slots = max(map(len, [*found["train"], *found["test"]]), default=0)
    train = {padded(task, slots): number for task, number in found["train"].items()}
    for task, number in found["test"].items():
        if other := train.get(padded(task, slots)):
            where = f"train on line {other} and test on line {number}"
            problems.append((max(number, other), f"{' '.join(task)} is on both sides: {where}"))
    if not problems:
        empty = "the file ends with no {} task after the header on line {}"
        problems = [(len(lines), empty.format(side, first)) for side in found if not found[side]]
    if problems:
        shown = sorted(problems)[:MOST_PROBLEMS]
        raise ValueError("\n".join(f"{path}, line {number}: {text}" for number, text in shown))
    return Custom(train=tuple(found["train"]), test=tuple(found["test"]))


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    for row in rows:
        cells = (as_text(" ".join(cell) if isinstance(cell, tuple) else cell) for cell in row)
        csv.writer(text, lineterminator="\n").writerow(cells)
    return text.getvalue()


def save_split(path: File, train: Iterable[Task], test: Iterable[Task]) -> None:
    """Write a file that `load_split` and `taskcg audit` read."""
    split = Custom(train=tuple(train), test=tuple(test))
    rows = [("train", task) for task in split.train] + [("test", task) for task in split.test]
    write_whole(Path(path).expanduser(), csv_text([("split", "task"), *rows]).encode())
