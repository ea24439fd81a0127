"""A split's examples as JSON Lines, for models that train elsewhere."""

import itertools
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from taskcg.audits.chains import sides_of
from taskcg.base.machine import torch_defaults
from taskcg.prompts import Prompts, Style
from taskcg.seeding import sample_balanced, seeded_rng
from twinaudit.errors import InputError
from twinaudit.files.writing import File, write_new

COLUMNS = ("id", "split", "task", "prompt", "answer")
MOST_EXAMPLES = 2_000_000


def lines_of(
    split: Any, benchmark: Any, style: Style, seed: int | None, counts: tuple[int, int]
) -> Iterator[str]:
    if not all(1 <= count <= MOST_EXAMPLES for count in counts):
        raise InputError(f"each side takes 1 to {MOST_EXAMPLES:,} examples, not {counts}")
    bench, *sides = sides_of(split, benchmark, seed)
    prompts, ids = Prompts(bench, style, len(sides[0][0])), itertools.count()
    for side, tasks, count in zip(("train", "test"), sides, counts, strict=True):
        rng = seeded_rng(bench.seed, f"export {side}")
        for part in sample_balanced(bench.numbers(tasks), max(count, len(tasks)), rng).split(8192):
            for task, example in zip(part.tolist(), prompts.draw(part, rng), strict=True):
                halves = map(prompts.decode, example.split([prompts.given, prompts.written]))
                cells = next(ids), side, " ".join(bench.names[module] for module in task), *halves
                yield json.dumps(dict(zip(COLUMNS, cells, strict=True))) + "\n"


@torch_defaults()
def export(
    path: File | None,
    split: Any,
    benchmark: Any = None,
    *,
    style: Style = "direct",
    seed: int | None = None,
    examples: int = 10_000,
    test_examples: int = 2000,
) -> str:
    """Lines of {id, split, task, prompt, answer}, also written to `path` unless it is None.

    `split` and `benchmark` are as for `audit`. Every task gets at least one example.

    >>> json.loads(export(None, WithinK(k=1), examples=1, test_examples=1).splitlines()[0])["split"]
    'train'
    """
    inputs = [Path(f).expanduser() for f in (split, benchmark) if isinstance(f, str | os.PathLike)]
    text = "".join(lines_of(split, benchmark, style, seed, (examples, test_examples)))
    if path is not None:
        write_new({Path(path).expanduser(): text.encode()}, [f for f in inputs if f.exists()])
    return text
