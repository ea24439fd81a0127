import math

import pytest
import torch
from helpers import random_model, tiny

import taskcg
from taskcg import Prompts, WithinK, benchmark
from taskcg.evaluate import decode, full_accuracy
from taskcg.seeding import seeded_rng
from taskcg.training.scoring import Scorer, count

DIVERSE = benchmark("diverse")


def judged(task, inputs, text, train=(("shift",),)):
    """The scores of one generation, given as blocks with | between them."""
    prompts = Prompts(DIVERSE, "steps", len(task))
    truth = prompts.example(task, *inputs)[None]
    output = truth.clone()
    blocks = [[*map(prompts.vocabulary.index, block.ljust(12, "_"))] for block in text.split("|")]
    prompts.blocks_of(output).copy_(torch.tensor(blocks))
    return count(prompts, train, truth, output[:, prompts.given :])


@pytest.mark.parametrize(
    ("text", "kind", "full", "final"),
    [
        ("cdfijo|io|i", "right", 1, 1),
        ("cdfijo|io|o", "wrong", 0, 0),
        ("cdfijo|io|i_a", "wrong", 0, 0),  # padding counts
        ("cdgijo|io|i", "erased", 0, 1),  # filter drops the wrong letter
        ("cdfijo|iu|i", "erased", 0, 1),  # the mode of iu is i as well
        ("adfijo|io|i", "shortcut", 0, 1),  # from its own first step, the answer is a
        ("cdfijo|ao|i", "shortcut", 0, 1),
    ],
)
def test_each_kind_of_generation(text, kind, full, final):
    result = judged(("sort", "filter", "mode"), ("dcfoji", "sewlrz"), text)
    assert (result.full, result.final, result.generations[0].kind) == ([full], [final], kind)
    assert (result.shortcuts, result.erased) == (kind == "shortcut", kind == "erased")


def test_letters_that_did_not_fit_the_block_are_not_held_against_a_step():
    # The second step is bcdfghjklmnajklmna, so the answer needs letters that were never written.
    result = judged(
        ("union", "concatenate", "filter"), ("bcdfgh", "jklmna"), "bcdfghjklmna|xcdfghjklmna|aa"
    )
    assert result.erased == 1


def test_a_wrong_end_token_fails_full_and_not_final():
    prompts = Prompts(DIVERSE, "direct", 1)
    truth = prompts.example(("sort",), "dcfoji", "sewlrz")[None]
    output = torch.cat([truth[:, :-1], truth[:, :1]], 1)
    scores = count(prompts, [("mode",)], truth, output[:, prompts.given :]).scores()
    assert (scores["full"], scores["final"], scores["shortcut"]) == (0, 1, 0)


def test_novel_counts_only_answers_that_no_training_task_gives():
    arguments = ("filter", "mode"), ("dcfoji", "sewlrz"), "oi|i"
    novel = judged(*arguments, train=[("mode", "filter")])
    assert novel.novel_by_length[1] == 1 and novel.scores()["novel"] == 1
    assert math.isnan(judged(*arguments, train=[("filter", "sort", "mode")]).scores()["novel"])


@pytest.mark.parametrize("positions", taskcg.POSITIONS)
@torch.no_grad()
def test_the_shortcuts_in_decoding_match_the_token_by_token_loop(positions):
    prompts = Prompts(DIVERSE, "steps", 2)
    model = random_model(positions, 37, prompts.length - 1)
    examples = prompts.draw(DIVERSE.numbers(taskcg.all_tasks(DIVERSE, 2)), seeded_rng(0, "test"))
    greedy = examples[:, : prompts.given]
    for _ in range(prompts.written):
        greedy = torch.cat([greedy, model(greedy)[:, -1:].argmax(-1)], 1)
    truth = greedy.clone()  # make the model wrong once in each of the 26 places, and right on 4
    for row in range(prompts.written):
        truth[row, prompts.given + row] = (truth[row, prompts.given + row] + 1) % 37
    assert decode(model, prompts, truth).equal(greedy[:, prompts.given :])
    cached = Scorer(tiny(benchmark="diverse")).decode_with_cache(model, truth)
    assert cached.equal(greedy[:, prompts.given :])
    assert full_accuracy(model, prompts, truth) == 4 / 30


def test_a_padded_run_is_scored_on_held_out_tasks_and_at_every_other_k():
    run = tiny(split=WithinK(k=2, slots=7), changes={"per_task": 2, "other_examples": 100})
    _, record = taskcg.fit(run)
    own = record.by_task()
    assert list(own.task) == run.tasks()[1] and set(own.examples) == {2}
    for k in (1, 3, 4, 5, 6):
        other = record.by_task(k)
        assert {7 - task.count("id") for task in other.task} == {k}
        assert other.examples.sum() == 100 and other.examples.max() - other.examples.min() <= 1
