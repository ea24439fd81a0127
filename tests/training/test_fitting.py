import copy
import math
from collections import Counter

import pytest
import torch
from helpers import tiny

import taskcg
from taskcg import Random, WithinK
from taskcg.base.chance import stream
from taskcg.model import Transformer
from taskcg.runs.recipes import Recipe
from taskcg.training.batches import batches
from taskcg.training.fitting import train_together
from taskcg.training.losses import Loss
from taskcg.training.optimiser import rate_factor
from taskcg.training.trainer import Trainer

CPU = torch.device("cpu")


def data(run):
    tasks = run.bench.numbers(run.tasks()[0])
    return batches(run.prompts, tasks, run.recipe, stream(0, "test"))


def trained_both_ways(run, optimisers, factor):
    """(start, ours, theirs): the weights after our loop, and after a textbook one."""
    ours = Transformer(run.shape)
    ours.initialise(0, run.recipe.embedding_std, run.recipe.matrix_std)
    start, theirs = copy.deepcopy(ours), copy.deepcopy(ours)
    list(Trainer([ours], run.recipe, Loss()).steps([data(run)]))
    chosen = optimisers(dict(theirs.named_parameters()))
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(o, lambda done: factor(done + 1)) for o in chosen
    ]
    for batch in data(run):
        theirs.zero_grad()
        torch.nn.functional.cross_entropy(theirs(batch[:, :-1]).mT, batch[:, 1:]).backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1.0)
        for stepper in (*chosen, *schedules):
            stepper.step()
    return zip(start.parameters(), ours.parameters(), theirs.parameters(), strict=True)


def adamw(weights, rate, decay):
    groups = [
        {"params": [w for w in weights if w.dim() > 1], "weight_decay": decay},
        {"params": [w for w in weights if w.dim() == 1], "weight_decay": 0},
    ]
    return torch.optim.AdamW(groups, lr=rate, betas=(0.9, 0.95))


def test_the_paper_profile_has_the_numbers_of_a4_and_a5():
    recipe = tiny(profile="paper").recipe
    assert (recipe.width, recipe.heads, recipe.layers, recipe.batch) == (120, 6, 3, 512)
    assert (recipe.examples, recipe.test_examples) == (100_000, 10_000)
    assert recipe.steps == 100 * math.ceil(100_000 / 512)
    assert not (recipe.mixed_precision or recipe.curriculum or recipe.retries)
    rates = [recipe.adamw_rate * rate_factor(recipe, step) for step in (50, 100, 9850, 19_600)]
    assert rates == pytest.approx([1.5e-4, 3e-4, (3e-4 + 6e-6) / 2, 6e-6])


@pytest.mark.parametrize("positions", taskcg.POSITIONS)
def test_the_paper_profile_trains_as_torchs_adamw_does(positions):
    changes = {"steps": 6, "warmup": 2, "examples": 600}
    run = tiny(profile="paper", style="direct", positions=positions, changes=changes)

    def factor(step):
        return step / 2 if step < 2 else 0.02 + 0.98 * math.cos(math.pi * (step - 2) / 8) ** 2

    for start, ours, theirs in trained_both_ways(
        run, lambda w: [adamw(w.values(), 3e-4, 0.1)], factor
    ):
        assert (ours - theirs).norm() < 1e-3 * (theirs - start).norm()


def test_muon_trains_as_torchs_muon_does():
    run = tiny(changes={"steps": 4, "warmup": 0, "falling": 0.01, "batch": 64, "weight_decay": 1})
    recipe, factor = run.recipe, lambda step: 1 if step < 4 else 0.02

    class Thirds:
        """q, k and v are three matrices to Muon."""

        def __init__(self, weight):
            self.weight, self.parts = weight, list(weight.detach().chunk(3))
            weight.register_post_accumulate_grad_hook(self.share)

        def share(self, weight):
            for part, grad in zip(self.parts, weight.grad.chunk(3), strict=True):
                part.grad = grad

    def optimisers(weights):
        matrices = [
            w for n, w in weights.items() if n.endswith(("out.weight", "up.weight", "down.weight"))
        ]
        matrices += [part for n, w in weights.items() if "qkv" in n for part in Thirds(w).parts]
        rest = [
            w
            for n, w in weights.items()
            if any(kind in n for kind in ("norm", "tokens", "relative"))
        ]
        muon = torch.optim.Muon(
            matrices, recipe.muon_rate, weight_decay=1, momentum=recipe.momentum
        )
        return [muon, adamw(rest, recipe.adamw_rate, 1)]

    for start, ours, theirs in trained_both_ways(run, optimisers, factor):
        assert (ours - theirs).norm() < 0.1 * (theirs - start).norm()  # torch's is in bfloat16


def test_the_papers_data_set_is_fixed_and_even_over_tasks():
    run = tiny(profile="paper", changes={"examples": 1000, "steps": 4})
    first, short, *second = data(run)
    assert (len(first), len(short)) == (512, 488)
    one, two = torch.cat([first, short]), torch.cat(second)
    assert not one.equal(two) and sorted(one.tolist()) == sorted(two.tolist())
    counts = Counter(map(tuple, run.prompts.tasks_of(one).tolist()))
    assert len(counts) == 24 and set(counts.values()) == {41, 42}


def test_the_curriculum_grows_from_two_training_tasks_to_all_and_no_others():
    run = tiny(changes={"curriculum": 80, "steps": 100, "batch": 128})
    steps = list(data(run))

    def tasks(part):
        return set(map(tuple, run.prompts.tasks_of(torch.cat(part)).tolist()))

    train = set(map(tuple, run.bench.numbers(run.tasks()[0]).tolist()))
    assert len(tasks(steps[:10])) == 2 and 2 < len(tasks(steps[:50])) < 24
    assert tasks(steps[80:]) == tasks(steps) == train
    assert len(torch.cat(steps).unique(dim=0)) > 0.999 * 12_800


@pytest.mark.parametrize("positions", taskcg.POSITIONS)
@pytest.mark.parametrize("optimiser", ["adamw", "muon"])
def test_a_member_of_a_stack_matches_the_same_run_alone(positions, optimiser):
    runs = [
        tiny(split=split, seed=seed, positions=positions, changes={"optimiser": optimiser})
        for seed, split in enumerate([WithinK(k=2, slots=3), WithinK(k=3), Random(k=3, n=1)])
    ]
    for run, (model, record) in zip(runs, train_together(runs, CPU), strict=True):
        alone, own = taskcg.fit(run, "cpu")
        assert (record.stack, own.stack, record.key) == (3, 1, own.key)
        assert [p.loss for p in record.curve] == pytest.approx(
            [p.loss for p in own.curve], abs=1e-4
        )
        torch.testing.assert_close(model.state_dict(), alone.state_dict(), atol=2e-3, rtol=0)


def test_a_diverging_member_leaves_the_others_as_they_were(monkeypatch):
    runs, initialise = [tiny(seed=0), tiny(seed=1)], Transformer.initialise
    _, expected = train_together(runs, CPU)[0]
    monkeypatch.setattr(
        Transformer,
        "initialise",
        lambda model, seed, std, rest: initialise(model, seed, math.nan if seed else std, rest),
    )
    (_, record), failure = train_together(runs, CPU)
    assert record.curve == expected.curve and "diverged" in str(failure)


def test_an_underfit_run_starts_again_with_twice_the_steps_and_says_so():
    _, record = taskcg.fit(tiny(changes={"retries": 2}))
    assert [attempt.steps for attempt in record.attempts] == [20, 40, 80] and record.underfit
    assert record.curve == taskcg.fit(tiny(changes={"steps": 80}))[1].curve


def test_a_model_that_fits_is_not_trained_again():
    changes = {"steps": 300, "curriculum": 0}
    run = tiny(profile="fast", style="direct", split=Random(k=1, n=2), changes=changes)
    _, record = taskcg.fit(run)
    assert record.seen >= 0.99 and len(record.attempts) == 1 and not record.underfit
    assert record.by_task().full.max() == 0  # four tables that it never saw


def test_the_linear_schedule():
    recipe = Recipe(steps=100, warmup=10, schedule="linear", falling=0.5)
    factors = [rate_factor(recipe, step) for step in (5, 10, 50, 75, 100)]
    assert factors == pytest.approx([0.5, 1, 1, 0.5, 0.02])
