"""The examples on which a run's model is scored, and the scores of any network on them."""

from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor, nn

from taskcg import evaluate
from taskcg.base.machine import torch_defaults
from taskcg.model import Transformer
from taskcg.modules import Task, without_identity
from taskcg.runs.recipes import OWN
from taskcg.runs.records import Evaluation, columns_of
from taskcg.runs.run import Run
from taskcg.samplers import MOST_TASKS, WithinK, all_tasks, count_tasks
from taskcg.seeding import sample_balanced, seeded_rng
from taskcg.splits.mixed import Longer
from taskcg.training.scoring import count
from taskcg.usercode.models import check_network
from twinaudit.errors import InputError


class Seen(NamedTuple):
    """Accuracy on training tasks, with new inputs."""

    seen: float
    longest: float | None  # on the longest of them, if some are shorter
    underfit: bool  # if so, failing the test shows nothing


def length_of(task: Task) -> int:
    return len(without_identity(task))


class Exam:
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
        return Seen(
            seen, on_longest, min(seen, seen if on_longest is None else on_longest) < enough
        )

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
        written = truth[:, prompts.given :].clone()
        if (wrong := ~evaluate.writes_exactly(model, prompts, truth)).any():
            parts = (
                truth[wrong, : prompts.given]
                .to(device)
                .split(1024 if device.type == "cuda" else 128)
            )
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
    exam, modes = Exam(run), {layer: layer.training for layer in network.modules()}
    try:
        evaluations, seen = exam.evaluate(network.eval()), exam.seen(network)
    finally:
        for layer, training in modes.items():
            layer.training = training
    about = columns_of(run.stored_settings) | {"model": type(network).__name__, "positions": OWN}
    about |= {"seen": seen.seen, "underfit": seen.underfit}
    return pd.DataFrame(about | {"eval_k": k} | e.scores() for k, e in evaluations.items())
