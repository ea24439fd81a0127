import pytest
import torch
from torch.nn import functional as F

from taskcg import Prompts, all_tasks, benchmark
from taskcg.seeding import seeded_rng
from taskcg.train import Loss

PROMPTS = Prompts(benchmark("diverse"), "steps", 2)
TASKS = PROMPTS.bench.numbers(all_tasks(PROMPTS.bench, 2))
EXAMPLES = PROMPTS.draw(TASKS, seeded_rng(0, "test"))
LOGITS = torch.randn(30, PROMPTS.length - 1, 37, generator=torch.Generator().manual_seed(0))


def loss(name, logits=LOGITS, examples=EXAMPLES):
    return float(Loss.named(name, PROMPTS)(logits, examples))


def test_the_papers_loss_covers_the_prompt_too():
    assert loss("all") == pytest.approx(float(F.cross_entropy(LOGITS.mT, EXAMPLES[:, 1:])))


def test_the_written_loss_covers_two_blocks_and_their_separators():
    expected = F.cross_entropy(LOGITS[:, -26:].mT, EXAMPLES[:, -26:])
    assert loss("written") == pytest.approx(float(expected))


def test_the_expected_loss_aims_evenly_at_the_letters_that_an_input_lacks():
    targets = F.one_hot(EXAMPLES, 37).float()
    for row, example in enumerate(EXAMPLES.tolist()):
        for start in (4, 11):  # <START> module module <SEP> input <SEP> input
            for place in range(start, start + 6):
                free = sorted(set(range(26)) - set(example[start:place]))
                targets[row, place] = 0
                targets[row, place, free] = 1 / len(free)
    assert loss("expected") == pytest.approx(float(F.cross_entropy(LOGITS.mT, targets[:, 1:].mT)))


def test_the_expected_loss_is_the_papers_on_average():
    examples = PROMPTS.draw(TASKS.repeat(200, 1), seeded_rng(0, "test"))
    logits = LOGITS[:1].expand(len(examples), -1, -1)
    assert loss("expected", logits, examples) == pytest.approx(
        loss("all", logits, examples), abs=0.004
    )
