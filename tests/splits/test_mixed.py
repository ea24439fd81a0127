from collections import Counter
from itertools import permutations

import pytest
from helpers import ROOT, tiny

import taskcg
from taskcg import HeldOutPairs, HeldOutPrefixes, Longer, MixedK, Random, WithinK, benchmark

UNIFORM = benchmark("uniform")


@pytest.mark.parametrize(
    ("split", "control"), [(MixedK(k=4), WithinK(k=4)), (MixedK(k=4, n=9), Random(k=4, n=9))]
)
def test_it_is_its_control_with_every_shorter_task_added(split, control):
    (train, test), (long, same) = split.tasks(UNIFORM, 3), control.tasks(UNIFORM, 3)
    shorter = {(*o, *["id"] * (4 - k)) for k in (1, 2, 3) for o in permutations(UNIFORM.modules, k)}
    assert test == same and sorted(train) == sorted([*long, *shorter]) and len(shorter) == 156


def test_on_uniform_no_test_task_has_a_twin_of_any_length():
    assert taskcg.agreements(UNIFORM, *MixedK(k=4).tasks(UNIFORM)).max() < 0.01


def test_it_trains_with_a_users_modules():
    run = tiny(benchmark=ROOT / "examples" / "rearrangements.py", split="mixed_k:k=2")
    _, record = taskcg.fit(run)
    assert record.recipe["stages"] == 0.5 and list(record.by_length().length) == [2]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"k": 1}, "k = 1"),
        ({"k": 2, "slots": 3}, "slots must be k"),
        ({"k": 2, "n": 30}, "1 to 29"),
    ],
)
def test_an_impossible_one_names_the_cause(settings, message):
    with pytest.raises(ValueError, match=message):
        MixedK(**settings).tasks(UNIFORM)


def orders(tasks):
    return {tuple(name for name in task if name != "id") for task in tasks}


@pytest.mark.parametrize("seed", range(3))
def test_held_out_prefixes_keeps_its_share_of_each_length_and_every_prefix(seed):
    split = HeldOutPrefixes(k=5)
    train, test = split.tasks(UNIFORM, seed)
    known = orders(train)
    # Of 30, 26 * 4, 92 * 3 and 243 * 2 extensions, 12% are held out.
    assert Counter(map(len, known)) == {1: 6, 2: 26, 3: 92, 4: 243, 5: 428}
    assert all(task[:-1] in known for task in known if task[1:])
    assert set(test) == set(permutations(UNIFORM.modules, 5)) - known
    for task, reach in split.reach(UNIFORM, seed).items():
        assert task[: 5 - reach] in known and task[: 6 - reach] not in known
    assert Counter(split.reach(UNIFORM, seed).values())[4] == 4 * 24


@pytest.mark.parametrize("seed", range(3))
def test_held_out_pairs_trains_on_exactly_the_tasks_without_them(seed):
    train, test = HeldOutPairs(k=4).tasks(UNIFORM, seed)
    pairs = set(permutations(UNIFORM.modules, 2)) - orders(train)
    tasks = {task for k in (1, 2, 3, 4) for task in permutations(UNIFORM.modules, k)}
    holding = {t for t in tasks if any(" ".join(pair) in " ".join(t) for pair in pairs)}
    assert len(pairs) == 3 and orders(train) == tasks - holding
    assert set(test) == {task for task in holding if len(task) == 4}


def test_longer_has_a_row_for_each_longer_length():
    _, record = taskcg.fit(tiny(split=Longer(k=2, slots=4), changes={"per_task": 1}))
    assert [row["eval_k"] for row in record.rows()] == [3, 4]
    assert record.by_length()[["length", "tasks"]].to_numpy().tolist() == [[3, 480], [4, 360]]
    assert record.train_tasks == 6 * 4 + 30 * 6


@pytest.mark.parametrize(
    ("split", "layers"),
    [(HeldOutPrefixes(k=4), 5), (HeldOutPairs(k=4), 5), (Longer(k=4, slots=6), 7)],
)
def test_they_take_the_recipe_of_mixed_k(split, layers):
    ours, theirs = (tiny(split=s, profile="fast", style="direct") for s in (split, MixedK(k=4)))
    assert dict(ours.recipe) == dict(theirs.recipe) | {"layers": layers}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("longer:k=3,slots=3", "more than k = 3 slots"),
        ("longer:k=6,slots=7", "more modules"),
        ("held_out_pairs:k=3,n=30", "1 to 29"),
        ("held_out_pairs:k=6,n=28", "no task of 6 modules"),
        ("held_out_prefixes:k=4,share=0.99", "no task of 2 modules"),
    ],
)
def test_a_split_with_an_empty_side_is_refused(text, message):
    with pytest.raises(taskcg.InputError, match=message):
        tiny(split=text).tasks()
