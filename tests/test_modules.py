import json
from string import ascii_lowercase

import numpy as np
import pytest
import torch
from helpers import CASES
from hypothesis import given
from hypothesis import strategies as st

import taskcg
from taskcg.batched import draw_inputs
from taskcg.seeding import seeded_rng

DIVERSE = taskcg.benchmark("diverse")
# Few letters, so that repeats, ties and vowels are common.
word = st.permutations("abeioxyz").map(lambda letters: "".join(letters[:6]))


def in_bulk(bench, tasks, inputs):
    letters = torch.tensor([[[ord(c) - 97 for c in text] for text in row] for row in inputs])
    blocks = bench.blocks(bench.numbers(tasks), letters).tolist()
    return [["".join((ascii_lowercase + "_")[n] for n in b) for b in row] for row in blocks]


def written(bench, steps):
    return [step[: bench.block].ljust(bench.block, "_") for step in steps]


def test_both_paths_give_the_authors_answers():
    cases = [json.loads(line) for line in (CASES / "diverse_steps.jsonl").read_text().splitlines()]
    assert any(len(step) > 12 for case in cases for step in case["steps"])
    for case in cases:
        assert DIVERSE.steps(case["task"], *case["inputs"]) == case["steps"]
        assert in_bulk(DIVERSE, [case["task"]], [case["inputs"]]) == [
            written(DIVERSE, case["steps"])
        ]


@pytest.mark.parametrize("name", taskcg.BENCHMARKS)
@given(data=st.data(), slots=st.integers(1, 7), seed=st.integers(0, 3))
def test_tensors_match_strings_even_with_repeated_modules(name, data, slots, seed):
    bench = taskcg.benchmark(name, seed)
    example = st.tuples(
        st.tuples(*[st.sampled_from(bench.names)] * slots), st.tuples(*[word] * bench.inputs)
    )
    tasks, inputs = zip(*data.draw(st.lists(example, min_size=1, max_size=12)), strict=True)
    expected = [written(bench, bench.steps(t, *i)) for t, i in zip(tasks, inputs, strict=True)]
    assert in_bulk(bench, tasks, inputs) == expected


def test_a_block_is_cut_only_when_written():
    task = ("union", "concatenate", "filter")
    assert in_bulk(DIVERSE, [task], [("bcdfgh", "jklmna")])[0][1:] == [
        "bcdfghjklmna",
        "aa" + "_" * 10,
    ]


def test_uniform_tables_are_derangements_that_depend_on_the_seed():
    tables = [
        taskcg.benchmark("uniform", seed=seed).steps((f"f{n}",), ascii_lowercase)[0]
        for seed in range(10)
        for n in range(1, 7)
    ]
    assert len(set(tables)) == 60
    for table in tables:
        assert sorted(table) == list(ascii_lowercase)
        assert all(a != b for a, b in zip(table, ascii_lowercase, strict=True))


def test_inputs_are_six_distinct_letters_drawn_evenly_and_independently():
    inputs = draw_inputs(seeded_rng(0, "test"), 52_000, 2).numpy()
    assert (np.diff(np.sort(inputs), axis=-1) > 0).all()
    counts = np.array([np.bincount(column) for column in inputs.reshape(-1, 12).T])
    assert np.abs(counts - 2000).max() < 5 * 2000**0.5
    shared = (inputs[:, 0, :, None] == inputs[:, 1, None, :]).sum((1, 2))
    assert shared.mean() == pytest.approx(6 * 6 / 26, abs=0.02)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((("srot",), "abc"), "no module 'srot'; it has id, sort"),
        (("sort", "abc"), "tuple of module names"),
        ((("union",), "abc"), "needs a second input"),
        ((("sort",), "aB"), "a-z only"),
    ],
)
def test_bad_calls_name_the_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        DIVERSE.steps(*arguments)
