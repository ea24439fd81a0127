"""Chains of letter modules as a language, so that their files can be audited as programs."""

import re
from array import array
from collections.abc import Iterable
from typing import Any

from taskcg import batched
from taskcg.base.machine import torch_defaults
from taskcg.measures import walk
from taskcg.modules import Task, without_identity
from taskcg.splits.csv_files import likeliest, names_of, task_of, words_of
from taskcg.splits.levels import probes_and_whole
from taskcg.usercode import benchmarks
from twinaudit.errors import InputError, unknown
from twinaudit.files.tables import folded
from twinaudit.programs.language import BUILT_IN, Answers, Language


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
