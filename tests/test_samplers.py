from collections import Counter

import pytest
from helpers import tiny

from taskcg import Equivalents, Random, SharedClasses, Systematic, WithinK, all_tasks, benchmark
from taskcg.modules import without_identity

BENCH = benchmark("uniform")


def twins(train, test):
    counts = Counter(map(without_identity, train))
    return [counts[without_identity(task)] for task in test]


def test_task_counts():
    assert [len(set(all_tasks(BENCH, k))) for k in range(1, 7)] == [6, 30, 120, 360, 720, 720]
    padded = [len(set(all_tasks(BENCH, k, 7))) for k in range(1, 7)]
    assert padded == [42, 630, 4200, 12600, 15120, 5040]


@pytest.mark.parametrize(
    ("split", "trained"),
    [
        (WithinK(k=1, slots=7), 33),
        (WithinK(k=2), 24),
        (WithinK(k=5, slots=7), 12096),
        (Random(n=1), 1),
        (Systematic(n=700), 700),
        (Equivalents(n=6), 4320),
        (SharedClasses(n=0), 4032),
        (SharedClasses(n=144), 4032),
        (SharedClasses(n=144, as_published=True), 4032),
    ],
)
def test_a_split_puts_every_task_on_exactly_one_side(split, trained):
    train, test = split.tasks(BENCH, seed=1)
    assert len(train) == trained
    assert sorted(train + test) == sorted(all_tasks(BENCH, split.k, split.slots))
    assert split.tasks(BENCH, seed=1) == (train, test)
    assert (split.tasks(BENCH, seed=2) == (train, test)) == isinstance(split, Systematic)


def test_random_splits_grow_by_adding_tasks():
    assert set(Random(n=10).tasks(BENCH)[0]) < set(Random(n=100).tasks(BENCH)[0])


def test_systematic_splits_have_the_gaps_that_the_paper_names():
    assert {task[0] for task in Systematic(n=120).tasks(BENCH)[0]} == {"f1"}
    assert {task[0] for task in Systematic(n=600).tasks(BENCH)[1]} == {"f6"}
    assert {task[0] for task in Systematic(n=600).tasks(benchmark("diverse"))[1]} == {"mode"}


@pytest.mark.parametrize("n", [1, 4])
def test_every_test_task_has_n_equivalents(n):
    assert set(twins(*Equivalents(n=n).tasks(BENCH))) == {n}


@pytest.mark.parametrize("n", [0, 2, 73, 144])
def test_shared_classes_give_three_or_four_twins(n):
    found = Counter(twins(*SharedClasses(n=n).tasks(BENCH)))
    assert found == Counter({0: 1008 - 7 * n, 3: 4 * n, 4: 3 * n})


def test_only_the_published_split_has_the_confounds():
    def facts(as_published):
        train, test = SharedClasses(n=73, as_published=as_published).tasks(BENCH)
        counts = twins(train, test)
        twinned = [task for task, count in zip(test, counts, strict=True) if count]
        firsts = {
            without_identity(t)[0] for t, count in zip(test, counts, strict=True) if not count
        }
        return sum(task[0] == "id" for task in twinned) / len(twinned), firsts, max(counts)

    id_first, firsts, most = facts(as_published=True)
    assert 0.31 <= id_first <= 0.53 and firsts <= {"f5", "f6"} and most == 6
    id_first, firsts, most = facts(as_published=False)
    assert id_first == pytest.approx(1 / 7, abs=0.05) and len(firsts) == 6 and most == 4


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: WithinK(k=9), "k must be 1 to 6"),
        (lambda: WithinK(k=0), "k must be 1 to 6"),
        (lambda: WithinK(k=4, slots=3), "at least k = 4"),
        (lambda: WithinK(k=6, slots=30), "the limit is 1,000,000"),
        (lambda: Random(n=720), "1 to 719.*one test task"),
        (lambda: Systematic(n=0), "1 to 719"),
        (lambda: Equivalents(n=7), "1 to 6"),
        (lambda: SharedClasses(n=145), "0 to 144"),
        (lambda: SharedClasses(n=1, slots=6), "add slots"),
    ],
)
def test_an_impossible_split_names_the_valid_values(make, message):
    with pytest.raises(ValueError, match=message):
        tiny(split=make())
