"""The training lines and the test lines, out of two files, one table or a data set's folder."""

import os
import re
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

from twinaudit.errors import InputError
from twinaudit.files.tables import (
    IDS,
    SIDES,
    TARGETS,
    Row,
    Source,
    Table,
    files_in,
    read_table,
    refuse,
)

ASIDE = {"validation", "valid", "val", "dev", "development", "prompt"}  # neither side
NUMBER = re.compile(r"[+-]?(\d{1,3}(,\d{3})+|\d+)(\.\d*|,0+)?(e[+-]?\d{1,2})?", re.IGNORECASE)


@dataclass(eq=False, slots=True)
class Line:
    table: Table
    row: Row
    text: str  # its cell of programs, as written
    id: Any = None
    target: Any = None
    split: Any = None
    inputs: list[Any] = field(default_factory=list)  # its own
    program: str = ""  # what the language makes of the text
    whole: str = ""  # what the interpreter gets, or the Failure of the language to say

    @property
    def where(self) -> dict[str, Any]:
        return {"file": self.table.name, "line": self.row.number}


def key_of(cell: Any) -> Any:
    """An id by its value, however a spreadsheet spells a number; other text by its words.

    >>> {key_of(cell) for cell in (1000, 1000.0, "1,000", " 1000,00", "1E+03")}
    {Decimal('1000')}
    """
    text = " ".join(str(cell).split()).removeprefix("Mbpp/")  # as EvalPlus writes MBPP's ids
    if NUMBER.fullmatch(text):
        return Decimal(re.sub(r",(?=\d{3})", "", text).replace(",", "."))
    return text


def columns_of(table: Table, wanted: list[str], target: str | None) -> dict[str, str]:
    """The column that the table has for each part of a line."""
    if (program := table.column([*wanted, ""])) is None:
        raise InputError(f"{table.name} has no column {wanted[0]}; name yours with --column")
    if target and not table.column([target]):
        raise InputError(f"{table.name} has no column {target}, which --target-column names")
    found = {
        "program": program,
        "target": table.column([target] if target else TARGETS),
        "input": table.column({"input"} - {program}),
        "id": table.column(IDS),
        "split": table.column(["split"]),
    }
    table.check_encoding(found.values())
    return {part: name for part, name in found.items() if name is not None}


def read_lines(
    source: Source, side: str, wanted: list[str], column: str | None, target: str | None
) -> tuple[list[Line], dict[str, str]]:
    """The lines of a file, a list, or one side of a folder; and the columns that were used."""
    lines, columns = list[Line](), dict[str, str]()
    for part in files_in(source, side) if is_folder(source) else [source]:  # type: ignore[arg-type]
        table = read_table(part, side, wanted, column)
        if not (rows := [row for row in table.rows if not row.blank]):
            raise InputError(f"{table.name} holds no programs")
        columns, problems = columns_of(table, wanted, target), []
        for row in rows:
            cells = {part: row.cells.get(name) for part, name in columns.items()}
            text, x = cells.pop("program"), cells.pop("input", None)
            if text is None or not str(text).strip():
                problems.append((row.number, f"it holds no program in {columns['program']}"))
            elif isinstance(text, list | dict) and len(rows) == 1:
                problems.append((row.number, "it holds whole columns; save an object for each row"))
            lines.append(Line(table, row, str(text), inputs=[] if x is None else [x], **cells))
        refuse(table.name, problems)
    return lines, columns


def is_folder(source: Source) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).expanduser().is_dir()


def on_side(lines: list[Line], side: str) -> list[Line]:
    """The lines of one table that their `split` gives to a side."""
    name, splits = lines[0].table.name, [str(line.split).strip().casefold() for line in lines]
    if side not in map(SIDES.get, splits):
        raise InputError(f"{name} has no column split that says {side}; or give TRAIN and TEST")
    odd = (a for a, b in zip(lines, splits, strict=True) if b not in SIDES and b not in ASIDE)
    cause = "split is {!r:.60}, but it must be train, test or validation"
    refuse(name, [(line.row.number, cause.format(line.split)) for line in odd])
    return [line for line, split in zip(lines, splits, strict=True) if SIDES.get(split) == side]
