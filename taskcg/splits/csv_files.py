"""Splits as CSV files, read as people type them and as spreadsheets save them."""

import re
from collections.abc import Iterable
from pathlib import Path

from taskcg.modules import BENCHMARKS, IDENTITY, Benchmark, Task, built_in
from taskcg.samplers import MOST_SLOTS
from taskcg.splits.custom import Custom, padded
from taskcg.usercode.benchmarks import NAME
from twinaudit.errors import InputError, unknown
from twinaudit.files.tables import (
    FENCE,
    MOST_PROBLEMS,
    SIDES,
    Header,
    Row,
    TextFile,
    find_header,
    folded,
    refuse,
)
from twinaudit.files.writing import File, atomic_write, csv_text

MOST_BYTES, MOST_LINES = 64 << 20, 500_000
# A spreadsheet may save a note in quotes. Its own errors, such as #N/A and #REF!, are no notes.
NOTE = re.compile(r"""[\s\ufeff]*"?\s*#(?!N/A|[A-Z/0]+[!?])""")


def is_row(line: str, mark: str) -> bool:
    """Whether a line, read by itself, names a side and something else."""
    cells = [cell.strip(' "') for cell in folded(line).split(mark) if cell.strip(' "')]
    return len(cells) > 1 and not SIDES.keys().isdisjoint(cells)


def tidy(cells: list[str]) -> list[str]:
    """The cells folded, with no empty ones at the end."""
    cells = [*map(folded, cells)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def header_of(file: TextFile) -> Header:
    if not (header := find_header(file, lambda header: {"split", "task"} <= set(header.names))):
        raise InputError(f"{file.name}, line 1: no header names the columns split and task")
    if max(header.names.count("split"), header.names.count("task")) > 1:
        refuse(file.name, [(header.number, "split or task heads two columns")])
    return header._replace(names=tidy(header.names))


def words_of(cell: str) -> list[str]:
    return NAME.findall(cell.replace("->", " ").replace("=>", " "))


def side_and_task(row: list[str], header: list[str], known: dict[str, str]) -> tuple[str, Task]:
    """A row's side and its task, which unquoted commas may spread over many cells."""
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
            raise InputError(
                f"it is ambiguous whether {row[end]!r} belongs to the task or to the next column; "
                "put the task in quotes, or separate its modules by spaces"
            )
    if row[at] not in SIDES:
        raise InputError(f"split is {row[at]!r:.60}, but it must be train or test")
    return SIDES[row[at]], task_of(" ".join(row[start:end]), known)


def names_of(bench: Benchmark) -> dict[str, str]:
    """The module that each word stands for."""
    return {"identity": IDENTITY} | {folded(name): name for name in bench.names}


def task_of(text: str, known: dict[str, str]) -> Task:
    if not 1 <= len(words := words_of(text)) <= MOST_SLOTS:
        raise InputError(f"the task has {len(words)} modules, but it needs 1 to {MOST_SLOTS}")
    if odd := [word for word in words if word not in known]:
        raise unknown("module", odd[0][:60], dict.fromkeys(known.values()), nearest=True)
    return tuple(known[word] for word in words)


def likeliest(words: Iterable[str], seed: int = 0) -> Benchmark:
    """Uniform if more of the words name its modules than diverse's, and else diverse."""
    words, benches = list(words), (built_in(name, seed) for name in reversed(BENCHMARKS))
    return max(benches, key=lambda bench: sum(word in bench.modules for word in words))


def read_split(file: TextFile, bench: Benchmark | None) -> dict[str, list[tuple[Task, Row]]]:
    """Each side's tasks, with the rows that they stand in."""
    if len(file.lines) > MOST_LINES:
        raise InputError(f"{file.name} is too large: the limit is {MOST_LINES:,} lines")
    first, mark, header = header_of(file)
    bench = bench or likeliest(words_of(folded(" ".join(file.lines[first : first + 1000]))))
    known, problems = names_of(bench), list[tuple[int, str]]()
    found: dict[str, list[tuple[Task, Row]]] = {"train": [], "test": []}

    def is_note(line: str) -> bool:  # a module's name may start with # too
        marked = NOTE.match(line) and known.keys().isdisjoint(words_of(folded(line))[:1])
        return bool(marked or FENCE.fullmatch(line))

    for number, line in enumerate(file.lines, start=1):
        suspect = is_note(line) and header[0] not in ("split", "task")
        above = number < first and not is_note(line)
        if (suspect or above) and is_row(line, mark) and known.keys() & words_of(folded(line)):
            either = "it may be a row or a note; remove the # to keep its task, or else the line"
            where = f"this row stands above the header on line {first}"
            problems.append((number, where if above else either))
    for row in file.rows(first, mark, is_note):
        if (cells := tidy(row.cells)) and cells != header and len(problems) < MOST_PROBLEMS:
            try:
                if any(is_row(line, mark) for cell in cells for line in cell.splitlines()[1:]):
                    raise InputError("a quote is left open, and takes in the lines after it")
                side, task = side_and_task(cells, header, known)
                found[side].append((task, row))
            except InputError as error:
                problems.append((row.number, str(error)))
    train = {padded(task, MOST_SLOTS): row.number for task, row in found["train"]}
    for task, row in found["test"]:
        if other := train.get(padded(task, MOST_SLOTS)):
            where = f"train on line {other} and test on line {row.number}"
            problems.append((max(row.number, other), f"{' '.join(task)} is on both sides: {where}"))
    refuse(file.name, problems)
    empty = f"the file ends with no {{}} task after the header on line {first}"
    refuse(file.name, [(len(file.lines), empty.format(side)) for side in found if not found[side]])
    return found


def load_split(path: File, bench: Benchmark | None = None) -> Custom:
    """Read a CSV of `split` and `task` (docs/your-own.md): by default, of a built-in benchmark."""
    found = read_split(TextFile(path, MOST_BYTES), bench)
    train, test = (tuple(task for task, _ in rows) for rows in found.values())
    return Custom(train=train, test=test)


def save_split(path: File, train: Iterable[Task], test: Iterable[Task]) -> None:
    """Write a file that `load_split` and `taskcg audit` read."""
    split = Custom(train=tuple(train), test=tuple(test))
    rows = [("train", task) for task in split.train] + [("test", task) for task in split.test]
    atomic_write(Path(path).expanduser(), csv_text([("split", "task"), *rows]).encode())
