"""Chains of letter modules as a language, so that their files can be audited as programs."""

import re
from array import array
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from taskcg import batched
from taskcg.base.machine import torch_defaults
from taskcg.measures import walk
from taskcg.modules import Task, without_identity
from taskcg.splits.csv_files import likeliest, names_of, task_of, words_of
from taskcg.splits.levels import probes_and_whole
from taskcg.training.scoring import is_novel
from taskcg.usercode import benchmarks
from twinaudit.errors import InputError, unknown
from twinaudit.files.tables import folded
from twinaudit.programs.language import BUILT_IN, Answers, Language, Marks


def inputs_in(prompt: str) -> list[str]:
    return re.findall(r"<SEP> ([a-z]+)", prompt)


def strings_in(text: Any, block: int, count: int = 1) -> list[str]:
    """An answer of about `count` strings, each cut to the block: in our tokens, or in plain text.

    >>> strings_in("oi__ <SEP> ____ <END>", 4), strings_in('"planet"\\n_\\n', 4)
    (['oi', ''], ['plan', ''])
    """
    words = re.split(r" *(?:<SEP>|,|\r?\n) *| +", str(text).partition("<END>")[0].strip(" "))
    while len(words) > count and not words[-1]:  # a last line break, and no empty string
        words.pop()
    return [word.strip("\"'`").rstrip("_")[:block] for word in words]


class Chains(Language):
    """A program is a task. All inputs go through a module at once, as in the audit of a split."""

    forks = False  # PyTorch does not survive that

    def __init__(self, source: Any, texts: list[str], inputs: Iterable[Any] | None) -> None:
        if isinstance(source, str) and not re.search(r"(?i)^diverse|^uniform|\.py$", source):
            raise unknown("benchmark", source, [*BUILT_IN, "diverse", "uniform", "a .py file"])
        words = words_of(folded(" ".join(texts)))
        self.bench = likeliest(words) if source is None else benchmarks.benchmark(source)
        if source is None and self.bench.modules.keys().isdisjoint(words):
            raise InputError("say what the programs mean, with --benchmark NAME or FILE.py")
        self.probes, self.whole = probes_and_whole(self.bench, inputs)
        self.found, known = dict[Task, Answers](), names_of(self.bench)
        names = {
            "INPUTS": range(len(self.probes)),
            "INTERPRETER": lambda program, x: None,  # `answers` takes its place
            "PROGRAM": lambda line: " ".join(task_of(folded(line), known)),
            "SIZE": lambda program: len(without_identity(tuple(program.split()))),
            "BORROWED": 0,
        }
        super().__init__(self.bench.name, names)

    def answers(self, program: str, inputs: Any) -> Answers:
        order = without_identity(tuple(program.split()))
        if order not in self.found:
            with torch_defaults():
                ((_, _, answers),) = walk(self.bench, [order], self.probes)
                texts = batched.texts_of(answers if self.whole else self.bench.cut(answers))
            self.found[order] = array("q", (hash(f"'{text}") for text in texts)).tobytes(), None
        return self.found[order]

    def mark(self, train: list[Any], test: list[Any], outputs: dict[int, Any]) -> Marks:
        """An export's predictions are right as a model's are, and get its other scores too."""
        inputs = [inputs_in(str(line.row.cells.get("prompt"))) for line in test]
        if any(len(texts) != self.bench.inputs for texts in inputs):
            return super().mark(train, test, outputs)
        full, final = {}, np.zeros(len(test), bool)
        for place, output in outputs.items():
            true = strings_in(test[place].target, self.bench.block)
            ours = strings_in(output, self.bench.block, len(true))
            full[place], final[place] = ours == true, ours[-1] == true[-1]
        known = list({tuple(line.program.split()) for line in train})
        with torch_defaults():
            tasks = self.bench.numbers([line.program.split() for line in test])
            letters = batched.tensor_of([*chain(*inputs)]).unflatten(0, (len(test), -1))
            novel = is_novel(self.bench, known, tasks, letters).numpy()
        return full, {"final": final.tolist(), "novel": final[novel].tolist()}
