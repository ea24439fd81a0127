"""The inputs on which an audit compares tasks."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor

from taskcg.batched import MOST_LETTERS, tensor_of
from taskcg.measures import random_probes
from taskcg.modules import Benchmark
from taskcg.usercode.benchmarks import LETTERS, OwnBenchmark
from twinaudit.errors import InputError
from twinaudit.terminal import counted


def probes_and_whole(bench: Benchmark, inputs: Iterable[Any] | None) -> tuple[Tensor, bool]:
    """The inputs [N, inputs, length], and whether to compare whole answers and not written ones.

    They are those given, as strings or pairs of strings, else the modules' own, else random. Only
    the paper's modules on random inputs are compared as a model writes them.
    """
    if inputs is None and (inputs := getattr(bench, "probes", None)) is None:
        return random_probes(bench), isinstance(bench, OwnBenchmark)
    listed = [inputs] if isinstance(inputs, str) else inputs
    rows = [row if isinstance(row, list | tuple) else [row] for row in listed]
    for number, row in enumerate(rows or [[]], start=1):
        are_words = all(isinstance(text, str) and LETTERS.fullmatch(text) for text in row)
        if len(row) != bench.inputs or not are_words:
            raise InputError(
                f"input {number} is {row!r:.60}, but {bench.name} takes "
                f"{counted(bench.inputs, 'string')} of up to {MOST_LETTERS:,} letters a-z"
            )
    return tensor_of([text for row in rows for text in row]).view(len(rows), bench.inputs, -1), True
