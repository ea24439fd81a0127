import pandas as pd
import pytest
from helpers import CASES

from taskcg import Prompts, Systematic, WithinK, agreements, all_tasks, batched, benchmark
from taskcg.batched import draw_inputs, spell
from taskcg.measures import agreement, random_probes, walk
from taskcg.seeding import seeded_rng
from taskcg.training.scoring import is_novel

DIVERSE = benchmark("diverse")


@pytest.mark.parametrize(("k", "classes"), [(2, 28), (3, 95), (4, 224), (5, 329), (6, 232)])
def test_the_number_of_distinct_functions(k, classes):
    inputs = draw_inputs(seeded_rng(0, "test"), 4000, 2)
    answers = walk(DIVERSE, all_tasks(DIVERSE, k), inputs)
    assert (
        len({batched.resize(block, 12).byte().numpy().tobytes() for _, _, block in answers})
        == classes
    )


def test_agreement_matches_the_authors_functions():
    split, expected = (pd.read_csv(CASES / f"split_k3{end}.csv") for end in ("", ".expected"))
    train = [tuple(task.split()) for task in split.task[split.split == "train"]]
    found = agreements(DIVERSE, train, [tuple(task.split()) for task in expected.task])
    assert found.tolist() == pytest.approx(expected.agreement.tolist(), abs=0.04)
    assert (found == 1).tolist() == (expected.agreement == 1).tolist()


def test_agreement_of_whole_splits():
    systematic = agreements(DIVERSE, *Systematic(n=600).tasks(DIVERSE))
    assert systematic.mean() == pytest.approx(0.83, abs=0.01)
    uniform = benchmark("uniform")
    assert agreements(uniform, *WithinK(k=3).tasks(uniform)).max() == 0
    assert agreements(uniform, *WithinK(k=3, slots=7).tasks(uniform)).min() == 1


@pytest.mark.parametrize(
    "split", [WithinK(k=3), Systematic(n=40, k=4), Systematic(n=20, k=2, slots=3)]
)
def test_novel_matches_trying_every_training_task(split):
    train, test = split.tasks(DIVERSE)
    test, prompts = (test * 10)[:200], Prompts(DIVERSE, "direct", split.slots)
    inputs = prompts.inputs_of(prompts.draw(DIVERSE.numbers(test), seeded_rng(0, "test")))

    def answer(task, pair):
        return DIVERSE.steps(task, *map(spell, pair))[-1][:12]

    expected = [
        all(answer(other, pair) != answer(task, pair) for other in train)
        for task, pair in zip(test, inputs, strict=True)
    ]
    assert 0 < sum(expected) < len(expected)
    assert is_novel(DIVERSE, train, DIVERSE.numbers(test), inputs).tolist() == expected


def test_novel_by_tables_matches_trying_every_training_task():
    bench = benchmark("uniform.9", seed=4)
    train, test = WithinK(k=3).tasks(bench)
    tasks = test[:60] + train[:20]
    # On one letter, written six times, different tasks often give the same answer.
    texts = [batched.ALPHABET[n % 26] * 6 if n % 2 else "planet" for n in range(len(tasks))]
    expected = [
        all(bench.steps(known, text)[-1] != bench.steps(task, text)[-1] for known in train[:30])
        for task, text in zip(tasks, texts, strict=True)
    ]
    found = is_novel(bench, train[:30], bench.numbers(tasks), batched.tensor_of(texts)[:, None])
    assert found.tolist() == expected and 20 < sum(expected) < 55


def test_the_quick_form_of_agreement_is_its_definition():
    tasks, probes = all_tasks(DIVERSE, 2)[::3], random_probes(DIVERSE, 50)
    inputs = [[*map(spell, pair)] for pair in probes]
    found = [float(agreements(DIVERSE, tasks[:4], [task], inputs=50)) for task in tasks[4:]]
    true = [max(agreement(DIVERSE, t, known, inputs) for known in tasks[:4]) for t in tasks[4:]]
    assert found == pytest.approx(true) and 0 < max(true) < 1
