import pytest

from taskcg import Prompts, all_tasks, benchmark
from taskcg.seeding import seeded_rng


@pytest.mark.parametrize(
    ("name", "style", "length"),
    [
        ("uniform", "direct", 23),
        ("uniform", "steps", 65),
        ("diverse", "direct", 36),
        ("diverse", "steps", 114),
    ],
)
def test_examples_have_the_papers_length_and_read_back(name, style, length):
    bench = benchmark(name)
    prompts, tasks = Prompts(bench, style, 7), bench.numbers(all_tasks(bench, 2, 7))
    examples = prompts.draw(tasks, seeded_rng(0, "test"))
    assert examples.shape == (630, length) == (630, prompts.length)
    assert prompts.tasks_of(examples).equal(tasks)
    blocks = bench.blocks(tasks, prompts.inputs_of(examples))
    assert prompts.blocks_of(examples).equal(blocks if style == "steps" else blocks[:, -1:])


def test_a_step_by_step_example_has_a_block_for_every_slot():
    prompts = Prompts(benchmark("diverse"), "steps", 3)
    example = prompts.example(("filter", "id", "mode"), "dcfoji", "sewlrz")
    assert prompts.decode(example[: prompts.given]) == (
        "<START> filter id mode <SEP> dcfoji <SEP> sewlrz <SEP>"
    )
    assert prompts.decode(example[prompts.given :]) == (
        "oi__________ <SEP> oi__________ <SEP> i___________ <END>"
    )


@pytest.mark.parametrize(
    ("task", "inputs", "message"),
    [
        (("f1",), ["abcdef"], "pad it with id"),
        (("f1", "f2"), ["abc"], "6 letters"),
        (("f1", "f2"), [], "1 input"),
    ],
)
def test_an_example_that_does_not_fit_is_refused(task, inputs, message):
    with pytest.raises(ValueError, match=message):
        Prompts(benchmark("uniform"), "direct", 2).example(task, *inputs)
