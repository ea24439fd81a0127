"""A split's examples as JSON Lines, for models that train elsewhere."""

import inspect
import itertools
import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from taskcg.audits.chain_language import inputs_in
from taskcg.audits.chains import sides_of
from taskcg.base.machine import torch_defaults
from taskcg.batched import ALPHABET
from taskcg.modules import IDENTITY, Benchmark
from taskcg.prompts import Prompts, Style
from taskcg.seeding import sample_balanced, seeded_rng
from twinaudit.errors import InputError
from twinaudit.files.writing import File, write_new

MOST_EXAMPLES = 2_000_000


def descriptions(bench: Benchmark) -> dict[str, str]:
    """What each module gives, in words: its table, or the first paragraph of its docstring."""
    found = {IDENTITY: "The string as it is."}
    for name, module in bench.modules.items():
        function = getattr(module.on_string, "call", module.on_string)  # a user's is wrapped
        if bench.letterwise:
            pairs = zip(ALPHABET, function(ALPHABET), strict=True)
            found[name] = f"Each letter replaced: {', '.join(map(' by '.join, pairs))}."
        elif (text := inspect.getdoc(function)) and text != inspect.getdoc(partial):
            found[name] = " ".join(text.split("\n\n")[0].split())
        else:
            raise InputError(f"to describe the module {name} in words, give it a docstring")
    return found


def instruction(task: list[str], inputs: list[str], style: Style, words: dict[str, str]) -> str:
    """An example as a question for a language model."""
    second = [f'The second input is "{text}".' for text in inputs[1:]]
    wanted = "the last string" if style == "direct" else "the string after each step, one a line"
    steps = [f"{number}. {name}: {words[name]}" for number, name in enumerate(task, start=1)]
    opening = f'Start from "{inputs[0]}". Each step turns the string into what it describes.'
    return "\n".join([opening, *second, *steps, f"Write only {wanted}, and _ for an empty one."])


def lines_of(
    bench: Benchmark, sides: list[Any], style: Style, counts: tuple[int, int], describe: bool
) -> Iterator[str]:
    if not all(1 <= count <= MOST_EXAMPLES for count in counts):
        raise InputError(f"each side takes 1 to {MOST_EXAMPLES:,} examples, not {counts}")
    words = descriptions(bench) if describe else None
    prompts, ids = Prompts(bench, style, len(sides[0][0])), itertools.count()
    for side, tasks, count in zip(("train", "test"), sides, counts, strict=True):
        rng = seeded_rng(bench.seed, f"export {side}")
        for part in sample_balanced(bench.numbers(tasks), max(count, len(tasks)), rng).split(8192):
            for task, example in zip(part.tolist(), prompts.draw(part, rng), strict=True):
                prompt, answer = map(
                    prompts.decode, example.split([prompts.given, prompts.written])
                )
                names = [bench.names[module] for module in task]
                row = {"id": next(ids), "split": side, "task": " ".join(names)}
                row |= {"prompt": prompt, "answer": answer}
                if words:
                    row["instruction"] = instruction(names, inputs_in(prompt), style, words)
                yield json.dumps(row) + "\n"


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
    describe: bool = False,
) -> str:
    """Lines of {id, split, task, prompt, answer}, also written to `path` unless it is None.

    `split` and `benchmark` are as for `audit`. Every task gets at least one example. `describe`
    adds an `instruction`: the example with its modules in words, to prompt a language model with.

    >>> json.loads(export(None, WithinK(k=1), examples=1, test_examples=1).splitlines()[0])["split"]
    'train'
    """
    inputs = [Path(f).expanduser() for f in (split, benchmark) if isinstance(f, str | os.PathLike)]
    bench, *sides = sides_of(split, benchmark, seed)
    text = "".join(lines_of(bench, sides, style, (examples, test_examples), describe))
    if path is not None:
        write_new({Path(path).expanduser(): text.encode()}, [f for f in inputs if f.exists()])
    return text
