"""The examples on which a run is scored, and the counts that its record keeps of any network."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from taskcg import batched, evaluate
from taskcg.base.machine import torch_defaults
from taskcg.batched import PAD, spell
from taskcg.measures import CELLS, walk
from taskcg.model import Transformer
from taskcg.modules import Benchmark, Task, without_identity
from taskcg.prompts import Prompts
from taskcg.runs.recipes import OWN
from taskcg.runs.records import Evaluation, Generation, Kind, columns_of, pack_tasks
from taskcg.runs.run import Run
from taskcg.samplers import MOST_TASKS, WithinK, all_tasks, count_tasks
from taskcg.seeding import sample_balanced, seeded_rng
from taskcg.splits.mixed import Longer
from taskcg.usercode.models import check_network
from twinaudit.errors import InputError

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
    for _, rows, theirs in walk(bench, train, inputs, wanted=novel):
        novel[rows[(batched.resize(theirs, bench.block) == answers[rows]).all(1)]] = False
    return novel


def in_some_table(
    bench: Benchmark, tasks: Sequence[Task], words: Tensor, answers: Tensor
) -> Tensor:
    """Whether any of the tasks turns each word into its answer, for letterwise modules.

    Such a task is one table, so it runs once, on the alphabet, and not on every word.
    """
    tables = torch.arange(PAD).expand(len(tasks), -1)  # [tasks, 26]
    for numbers in bench.numbers(tasks).T:
        tables = bench.advance(numbers, tables, tables[:, None])
    # [26, 26, tasks / 8]: a bit for each task, which is set if it turns the one into the other.
    turns = np.packbits(tables.T.numpy()[:, None] == np.arange(PAD)[:, None], axis=-1)
    size = 1 + CELLS // len(tasks)
    parts = zip(words.split(size), answers.split(size), strict=True)
    found = [np.bitwise_and.reduce(turns[x.numpy(), y.numpy()], 1).any(1) for x, y in parts]
    return torch.from_numpy(np.concatenate(found))


def explain_right_answer(prompts: Prompts, truth: Tensor, output: Tensor) -> Kind:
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
    full, final = evaluate.marks(prompts, truth, output)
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


class Seen(NamedTuple):
    """Accuracy on training tasks, with new inputs."""

    seen: float
    longest: float | None  # on the longest of them, if some are shorter
    underfit: bool  # if so, failing the test shows nothing


def length_of(task: Task) -> int:
    return len(without_identity(task))


class Scorer:
    def __init__(self, run: Run) -> None:
        self.run, (self.train, test), recipe = run, run.tasks(), run.recipe
        self.known = self.draw(self.train, recipe.other_examples, "seen")
        split, bench, groups = run.split, run.bench, {run.split.k: test}
        if isinstance(split, Longer):
            groups = {k: [t for t in test if length_of(t) == k] for k in split.test_ks(bench)}
        self.tests = {
            k: self.draw(tasks, max(recipe.test_examples, recipe.per_task * len(tasks)), "test")
            for k, tasks in groups.items()
        }
        self.samples = [x[: recipe.curve_examples] for x in (self.known, self.tests[min(groups)])]
        if isinstance(split, WithinK) and split.slots > split.k:  # it also meets every other k
            for k in range(1, min(split.slots, len(bench.modules)) + 1):
                if k != split.k and count_tasks(bench, k, split.slots) <= MOST_TASKS:
                    tasks = all_tasks(bench, k, split.slots)
                    self.tests[k] = self.draw(tasks, recipe.other_examples, f"k = {k}")

    def draw(self, tasks: list[Task], examples: int, purpose: str) -> Tensor:
        rng, numbers = seeded_rng(self.run.seed, purpose), self.run.bench.numbers(tasks)
        return self.run.prompts.draw(sample_balanced(numbers, examples, rng), rng)

    def seen(self, model: nn.Module) -> Seen:
        """The longest tasks are checked apart, since they may be too few to show among the rest."""
        prompts, most = self.run.prompts, max(map(length_of, self.train))
        seen, on_longest = evaluate.full_accuracy(model, prompts, self.known), None
        if len(longest := [t for t in self.train if length_of(t) == most]) < len(self.train):
            examples = self.draw(longest, len(self.known), "longest")
            on_longest = evaluate.full_accuracy(model, prompts, examples)
        enough = 0.99 if prompts.bench.letterwise else 0.85
        worst = seen if on_longest is None else min(seen, on_longest)
        return Seen(seen, on_longest, underfit=worst < enough)

    def evaluate(self, model: nn.Module, stock: bool = False) -> dict[int, Evaluation]:
        """The counts for each k. A network may have learnt to read ahead, so we check again."""
        prompts, found = self.run.prompts, {}
        if not stock:
            check_network(model, type(model).__name__, len(prompts.vocabulary), prompts.length - 1)
        for k, truth in sorted(self.tests.items()):
            if stock and isinstance(model, Transformer):
                written = self.decode_with_cache(model, truth)
            else:
                written = evaluate.decode(model, prompts, truth)
            found[k] = count(prompts, self.train, truth, written)
        return found

    def decode_with_cache(self, model: Transformer, truth: Tensor) -> Tensor:
        """What `evaluate.decode` gives, but quicker where long outputs go wrong."""
        prompts, device = self.run.prompts, model.tokens.weight.device
        written, size = truth[:, prompts.given :].clone(), 1024 if device.type == "cuda" else 128
        if (wrong := ~evaluate.writes_exactly(model, prompts, truth)).any():
            parts = truth[wrong, : prompts.given].to(device).split(size)
            written[wrong] = torch.cat([model.generate(p, prompts.written) for p in parts]).cpu()
        return written


@torch_defaults()
def score(run: Run, network: nn.Module) -> pd.DataFrame:
    """The scores of a network that was trained elsewhere, on the examples that score the run.

    It maps tokens [B, T] to logits [B, T, vocabulary]. The table has `seen`, `full`, `final` and
    `novel`, in a row for each `eval_k`, and can join a sweep's in a figure.
    """
    if not isinstance(network, nn.Module):
        raise InputError(f"score takes a run and an nn.Module, not {network!r:.60}")
    scorer, modes = Scorer(run), {layer: layer.training for layer in network.modules()}
    try:
        evaluations, seen = scorer.evaluate(network.eval()), scorer.seen(network)
    finally:
        for layer, training in modes.items():
            layer.training = training
    about = columns_of(run.stored_settings) | {"model": type(network).__name__, "positions": OWN}
    about |= {"seen": seen.seen, "underfit": seen.underfit}
    return pd.DataFrame(about | {"eval_k": k} | e.scores() for k, e in evaluations.items())
