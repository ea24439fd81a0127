import math
from collections import Counter

import pytest
import torch
from helpers import batches_of, finished, tiny, trained_by

import taskcg
from taskcg import MixedK, Random
from taskcg.train import PlainStep, Recipe, rate_factor
from taskcg.training.fast_step import FastStep

SHORT = {"steps": 8, "warmup": 2, "retries": 0, "test_examples": 16, "other_examples": 16}


def moved_by_a_textbook_loop(run, factor):
    start, model = run.new_model(), run.new_model()
    groups = [
        {"params": [w for w in model.parameters() if w.dim() > 1], "weight_decay": 0.1},
        {"params": [w for w in model.parameters() if w.dim() == 1], "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups, lr=3e-4, betas=(0.9, 0.95))
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda done: factor(done + 1))
    for batch in batches_of(run):
        model.zero_grad()
        torch.nn.functional.cross_entropy(model(batch[:, :-1]).mT, batch[:, 1:]).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    return [new - old for new, old in zip(model.parameters(), start.parameters(), strict=True)]


def test_the_paper_profile_has_the_numbers_of_a4_and_a5():
    recipe = tiny(profile="paper").recipe
    assert (recipe.width, recipe.heads, recipe.layers, recipe.batch) == (120, 6, 3, 512)
    assert (recipe.examples, recipe.test_examples) == (100_000, 10_000)
    assert recipe.steps == 100 * math.ceil(100_000 / 512)
    assert not (recipe.mixed_precision or recipe.curriculum or recipe.retries)
    rates = [recipe.adamw_rate * rate_factor(recipe, step) for step in (50, 100, 9850, 19_600)]
    assert rates == pytest.approx([1.5e-4, 3e-4, (3e-4 + 6e-6) / 2, 6e-6])


@pytest.mark.parametrize("positions", taskcg.POSITIONS)
@pytest.mark.parametrize("kind", [PlainStep, FastStep])
def test_the_paper_profile_trains_as_a_textbook_loop_does(positions, kind):
    changes = {"steps": 6, "warmup": 2, "examples": 150, "batch": 80}
    run = tiny(profile="paper", style="direct", positions=positions, changes=changes)

    def factor(step):
        return step / 2 if step < 2 else 0.02 + 0.98 * math.cos(math.pi * (step - 2) / 8) ** 2

    pairs = zip(trained_by(kind, run)[1], moved_by_a_textbook_loop(run, factor), strict=True)
    assert all((ours - theirs).norm() < 1e-3 * theirs.norm() for ours, theirs in pairs)


@pytest.mark.parametrize("kernel", "01")
def test_the_fast_steps_muon_is_the_plain_steps(kernel, monkeypatch):
    monkeypatch.setenv("TASKCG_KERNEL", kernel)
    run = tiny(changes={"steps": 4, "warmup": 0, "falling": 0.01, "batch": 64, "weight_decay": 1})
    for ours, theirs in zip(*(trained_by(s, run)[1] for s in (FastStep, PlainStep)), strict=True):
        assert (ours - theirs).norm() < 0.1 * theirs.norm()  # torch's Muon is in bfloat16


@pytest.mark.parametrize("batch", [32, 50, 200])
def test_the_count_of_threads_changes_no_number(batch):
    run = tiny(
        profile="fast", benchmark="diverse", style="direct", changes=SHORT | {"batch": batch}
    )
    one, *more = (finished(run, threads=threads)[0].state_dict() for threads in (1, 2, 3))
    torch.testing.assert_close([one, one], more, rtol=0, atol=0)


def test_the_papers_data_set_is_fixed_and_even_over_tasks():
    run = tiny(profile="paper", changes={"examples": 1000, "steps": 4})
    first, short, *second = batches_of(run)
    assert (len(first), len(short)) == (512, 488)
    one, two = torch.cat([first, short]), torch.cat(second)
    assert not one.equal(two) and sorted(one.tolist()) == sorted(two.tolist())
    counts = Counter(map(tuple, run.prompts.tasks_of(one).tolist()))
    assert len(counts) == 24 and set(counts.values()) == {41, 42}


def test_the_curriculum_grows_from_two_training_tasks_to_all_and_no_others():
    run = tiny(changes={"curriculum": 80, "steps": 100, "batch": 128})
    steps = list(batches_of(run))

    def tasks(part):
        return set(map(tuple, run.prompts.tasks_of(torch.cat(part)).tolist()))

    train = set(map(tuple, run.bench.numbers(run.tasks()[0]).tolist()))
    assert len(tasks(steps[:10])) == 2 and 2 < len(tasks(steps[:50])) < 24
    assert tasks(steps[80:]) == tasks(steps) == train
    assert len(torch.cat(steps).unique(dim=0)) > 0.999 * 12_800


def test_lengths_come_in_by_turns_and_the_longest_fills_half_of_a_batch():
    run = tiny(split=MixedK(k=4), changes={"steps": 80, "batch": 96})
    tasks = [run.prompts.tasks_of(batch) for batch in batches_of(run)]
    shares = [Counter(batch.count_nonzero(1).tolist()) for batch in tasks]
    turns = [{1: 96}, {1: 48, 2: 48}, {1: 24, 2: 24, 3: 48}]
    assert (
        shares == [turn for turn in turns for _ in range(10)] + [{1: 16, 2: 16, 3: 16, 4: 48}] * 50
    )
    train = run.bench.numbers(run.tasks()[0])
    assert torch.cat(tasks).unique(dim=0).equal(train.unique(dim=0))


def test_with_no_stages_every_length_is_there_from_the_start():
    run = tiny(split=MixedK(k=3), changes={"stages": 0})
    lengths = run.prompts.tasks_of(next(batches_of(run))).count_nonzero(1)
    assert Counter(lengths.tolist()) == {1: 4, 2: 4, 3: 8}


def test_a_diverging_run_says_so():
    with pytest.raises(FloatingPointError, match="diverged by step 2"):
        taskcg.fit(tiny(changes={"adamw_rate": 1e30}))


def test_an_underfit_run_starts_again_with_twice_the_steps_and_says_so():
    _, record = taskcg.fit(tiny(changes={"retries": 2}))
    assert [attempt.steps for attempt in record.attempts] == [20, 40, 80] and record.underfit
    assert record.curve == taskcg.fit(tiny(changes={"steps": 80}))[1].curve


def test_a_model_that_fits_is_not_trained_again():
    changes = {"steps": 300, "layers": 2, "batch": 32, "test_examples": 100, "other_examples": 100}
    run = tiny(profile="fast", style="direct", split=Random(k=1, n=2), changes=changes)
    _, record = taskcg.fit(run)
    assert record.seen >= 0.99 and len(record.attempts) == 1 and not record.underfit
    assert record.by_task().full.max() == 0  # four tables that it never saw


def test_the_linear_schedule():
    recipe = Recipe(steps=100, warmup=10, schedule="linear", falling=0.5)
    factors = [rate_factor(recipe, step) for step in (5, 10, 50, 75, 100)]
    assert factors == pytest.approx([0.5, 1, 1, 0.5, 0.02])
