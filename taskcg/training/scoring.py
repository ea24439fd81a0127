"""The counts that a record keeps, from the tokens that any model wrote after each prompt."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from taskcg import batched
from taskcg.batched import PAD, spell
from taskcg.evaluate import marks
from taskcg.measures import CELLS, walk
from taskcg.modules import Benchmark, Task, without_identity
from taskcg.prompts import Prompts
from taskcg.runs.records import Evaluation, Generation, Kind, pack_tasks

SAMPLES = 3  # generations kept of each kind


def is_novel(bench: Benchmark, train: Sequence[Task], tasks: Tensor, inputs: Tensor) -> Tensor:
    """For each (task, input): whether no training task gives its answer, which none can copy."""
    answers = bench.blocks(tasks, inputs)[:, -1]
    if bench.letterwise:
        return ~in_some_table(bench, train, inputs[:, 0], answers)
    known, names = set(map(without_identity, train)), bench.names
    novel = torch.tensor(
        [without_identity(tuple(names[n] for n in task)) not in known for task in tasks.tolist()]
    )
    # An example drops out of the walk as soon as one training task gives its answer.
    for _, rows, theirs in walk(bench, train, inputs, wanted=lambda rows: novel[rows]):
        novel[rows[(batched.resize(theirs, bench.block) == answers[rows]).all(1)]] = False
    return novel


def in_some_table(
    bench: Benchmark, tasks: Sequence[Task], words: Tensor, answers: Tensor
) -> Tensor:
    """Whether any of the tasks turns each word into its answer, for letterwise modules.

    Such a task is one table, so it runs once, on the alphabet, and not on every word.
    """
    tables = torch.arange(batched.PAD).expand(len(tasks), -1)  # [tasks, 26]
    for numbers in bench.numbers(tasks).T:
        tables = bench.advance(numbers, tables, tables[:, None])
    # [26, 26, tasks / 8]: a bit for each task, which is set if it turns the one into the other.
    turns = np.packbits(tables.T.numpy()[:, None] == np.arange(batched.PAD)[:, None], axis=-1)
    size = 1 + CELLS // len(tasks)
    parts = zip(words.split(size), answers.split(size), strict=True)
    found = [np.bitwise_and.reduce(turns[x.numpy(), y.numpy()], 1).any(1) for x, y in parts]
    return torch.from_numpy(np.concatenate(found))


def explain_right_answer(
    prompts: Prompts, truth: Tensor, output: Tensor
) -> Literal["erased", "shortcut"]:
    """Why an answer is right although something before it is wrong.

    The slip was *erased* if the true modules turn the last wrong step into that answer.
    """
    bench, pair = prompts.bench, torch.stack([truth, output])
    true_blocks, blocks = prompts.blocks_of(pair)
    wrong = (true_blocks != blocks).any(1).nonzero()
    if not len(wrong):
        return "erased"  # only a separator is wrong
    last = int(wrong[-1])
    task = [bench.names[number] for number in prompts.tasks_of(pair)[0].tolist()]
    first, *second = map(spell, prompts.inputs_of(pair)[0])
    true_steps, step = bench.steps(task, first, *second), spell(blocks[last])
    if len(step) == bench.block:  # the model had no room to get the rest wrong
        step += true_steps[last][bench.block :]
    try:
        answer = bench.steps(task[last + 1 :], step, *second)[-1]
    except ValueError:  # a user's module need not accept what a model writes
        return "shortcut"
    return "erased" if answer[: bench.block] == true_steps[-1][: bench.block] else "shortcut"


def count(prompts: Prompts, train: Sequence[Task], truth: Tensor, written: Tensor) -> Evaluation:
    """Compare true examples [N, length] with what a model wrote, [N, written]."""
    output = torch.cat([truth[:, : prompts.given], written], 1)
    tasks, answers = prompts.tasks_of(truth), prompts.blocks_of(truth)[:, -1]
    full, final = marks(prompts, truth, output)
    novel = is_novel(prompts.bench, train, tasks, prompts.inputs_of(truth))
    lengths = (answers != PAD).sum(1)
    distinct, which = tasks.unique(dim=0, return_inverse=True)  # which: each example's task

    kinds: list[Kind] = ["right" if right else "wrong" for right in full.tolist()]
    for row in (final & ~full).nonzero()[:, 0].tolist():
        kinds[row] = explain_right_answer(prompts, truth[row], output[row])
    generations, counts = [], Counter[Kind]()
    for row, kind in enumerate(kinds):
        counts[kind] += 1
        if counts[kind] <= SAMPLES:
            prompt, true = map(prompts.decode, truth[row].tensor_split([prompts.given]))
            ours = prompts.decode(written[row])
            generations.append(Generation(kind=kind, prompt=prompt, truth=true, output=ours))

    def by_task(chosen: Tensor) -> list[int]:
        return which[chosen].bincount(minlength=len(distinct)).tolist()

    def by_length(chosen: Tensor) -> list[int]:
        return lengths[chosen].bincount(minlength=prompts.bench.block + 1).tolist()

    everything = torch.ones_like(full)
    return Evaluation(
        tasks=pack_tasks(distinct),
        examples=by_task(everything),
        full=by_task(full),
        final=by_task(final),
        examples_by_length=by_length(everything),
        final_by_length=by_length(final),
        novel_by_length=by_length(novel),
        novel_final_by_length=by_length(novel & final),
        shortcuts=counts["shortcut"],
        erased=counts["erased"],
        commonest=int(answers.unique(dim=0, return_counts=True)[1].max()),
        generations=generations,
    )
