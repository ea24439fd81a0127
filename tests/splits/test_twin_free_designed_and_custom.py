from collections import Counter
from itertools import pairwise, permutations

import pytest

from taskcg import Custom, Designed, Random, TwinFree, agreements, all_tasks, benchmark
from taskcg.splits.remedies import components

DIVERSE, UNIFORM = benchmark("diverse"), benchmark("uniform")


def counts(tasks):
    positions = Counter(cell for task in tasks for cell in enumerate(task))
    return positions, Counter(pair for task in tasks for pair in pairwise(task))


@pytest.mark.parametrize(
    ("k", "slots", "threshold"),
    [(3, 4, 0.99), (3, 4, 0.7), (3, 4, 0.5), (4, 4, 0.99), (4, 4, 0.7), (6, 6, 0.5)],
)
def test_a_twin_free_split_keeps_its_promise(k, slots, threshold):
    train, test = TwinFree(k=k, slots=slots, threshold=threshold).tasks(DIVERSE, seed=1)
    assert sorted(train + test) == sorted(all_tasks(DIVERSE, k, slots))
    assert len(train) / len(test) == pytest.approx(4, rel=0.1)
    assert agreements(DIVERSE, train, test).max() <= threshold


def test_the_largest_group_at_one_half_holds_about_a_third():
    assert max(map(len, components(DIVERSE, 6, 0.5))) / 720 == pytest.approx(1 / 3, abs=0.08)


def test_modules_that_all_commute_have_no_twin_free_split():
    bench = benchmark({"flip": lambda s: s[::-1], "clip": lambda s: s[1:-1]})
    with pytest.raises(ValueError, match="link all tasks"):
        TwinFree(k=2).tasks(bench)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("times", [1, 2, 3])
def test_a_design_of_whole_squares_is_exactly_even(seed, times):
    train, test = Designed(n=6 * times).tasks(UNIFORM, seed)
    assert sorted(train + test) == sorted(permutations(UNIFORM.modules))
    positions, pairs = counts(train)
    assert (len(positions), len(pairs)) == (36, 30)
    assert {*positions.values(), *pairs.values()} == {times}


def test_an_odd_number_of_modules_takes_two_squares():
    bench = benchmark({name: lambda s: s for name in "abcde"})
    positions, pairs = counts(Designed(n=10, k=5).tasks(bench)[0])
    assert (len(positions), len(pairs), {*positions.values(), *pairs.values()}) == (25, 20, {2})


@pytest.mark.parametrize(
    ("n", "k", "slots"), [(1, 6, 6), (9, 6, 6), (15, 3, 3), (20, 2, 5), (29, 2, 2)]
)
def test_any_design_is_as_even_as_the_best_of_many_random_splits(n, k, slots):
    def unevenness(kind, seed):
        train, _ = kind(n=n, k=k, slots=slots).tasks(UNIFORM, seed)
        assert len(set(train)) == n
        return sum(count**2 for counter in counts(train) for count in counter.values())

    assert unevenness(Designed, 0) <= min(unevenness(Random, seed) for seed in range(20))


@pytest.mark.parametrize(
    ("sides", "message"),
    [
        ({"train": [("f1",)], "test": [("f1", "id")]}, "f1 id is on both sides"),
        ({"train": [("f1",)], "test": []}, "test must list one or more tasks"),
        ({"train": ["f1"], "test": [("f2",)]}, "as tuples"),
        ({"train": [("f1", "f1")], "test": [("f2",)], "slots": 1}, "must be 2 to 32"),
        ({"train": [("f1",)], "test": [("f7",)]}, "no module 'f7'"),
    ],
)
def test_a_bad_split_of_ones_own_is_refused(sides, message):
    with pytest.raises(ValueError, match=message):
        Custom(**sides).tasks(UNIFORM)
