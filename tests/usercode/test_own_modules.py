import os
import pickle
import subprocess
import sys

import pandas as pd
import pytest
from helpers import ROOT, tiny

import taskcg
from taskcg import Custom, Prompts, WithinK, benchmark
from taskcg.batched import spell
from taskcg.seeding import seeded_rng

EXAMPLE = ROOT / "examples" / "rearrangements.py"
FILE = """
from os.path import basename
from helper_of_mine import SUFFIX
print("loading")

def weave(text, second):
    return "".join(a + b for a, b in zip(text, second))

def tag(text, times=1):
    return _twice(text) + SUFFIX * times

def _twice(text):
    return text * 2
"""


def test_a_file_gives_its_own_public_functions_in_order(tmp_path, capsys):
    (tmp_path / "my modules.py").write_text(FILE)
    (tmp_path / "helper_of_mine.py").write_text("SUFFIX = 'z'")
    bench = benchmark(tmp_path / "my modules.py")
    assert (bench.name, bench.names, bench.inputs) == ("my_modules", ("id", "weave", "tag"), 2)
    assert bench.steps(("weave", "tag"), "ab", "xy") == ["axby", "axbyaxbyz"]
    assert capsys.readouterr().out == ""


def test_examples_in_bulk_match_the_functions():
    functions = {"grow": lambda a, b: a + b, "drop": lambda a: a[4:], "flip": lambda a: a[::-1]}
    bench = pickle.loads(pickle.dumps(benchmark(functions, block=8)))
    prompts, rng = Prompts(bench, "steps", 5), seeded_rng(0, "test")
    tasks = [tuple(bench.names[n] for n in rng.randint(4, size=5)) for _ in range(300)]
    examples, lengths = prompts.draw(bench.numbers(tasks), rng), set()
    for task, inputs, blocks in zip(
        tasks, prompts.inputs_of(examples), prompts.blocks_of(examples), strict=True
    ):
        text, second = map(spell, inputs)
        for name, block in zip(task, blocks, strict=True):
            text = text + second if name == "grow" else functions.get(name, str)(text)
            assert spell(block) == text[:8]
            lengths.add(len(text))
    assert min(lengths) == 0 and max(lengths) > 8


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ({"f": lambda s: s[9]}, r"f\('fedcba'\) raised IndexError"),
        ({"f": lambda s, t: len(s)}, r"f\('fedcba', 'bcdefg'\) returned 6, which is not a string"),
        ({"f": lambda s: s + "!"}, r"f\('fedcba'\) returned 'fedcba!', which leaves the alphabet"),
        ({"f": lambda s: s + "\n"}, "leaves the alphabet"),
        ({"f": lambda s: s * 999}, "5994 letters; the limit is 1000"),
        ({"f": lambda s, seen=[]: seen.append(s) or s * len(seen)}, "must not be random"),
        ({"f": lambda: "a"}, "takes 0 arguments"),
        ({"f": "a"}, "not a function"),
        ([lambda s: s], "cannot name a module: give a dict"),
        ({"Id": lambda s: s}, "the name Id is taken"),
        ({}, "has 0 modules"),
    ],
)
def test_a_bad_module_is_named(functions, message):
    with pytest.raises(ValueError, match=message):
        benchmark(functions)


def test_a_module_that_fails_only_after_another_is_named_before_training(tmp_path):
    bench = benchmark({"nothing": lambda s: "", "first": lambda s: s[0], "same": lambda s: s})
    with pytest.raises(ValueError, match=r"first\(''\) raised IndexError"):
        taskcg.sweep([tiny(benchmark=bench)], tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1\ny = 1 / 0", "line 2: ZeroDivisionError"),
        ("def f(:", "SyntaxError"),
        ("", "0 modules"),
    ],
)
def test_a_broken_file_is_named(tmp_path, text, message):
    (tmp_path / "mine.py").write_text(text)
    with pytest.raises(ValueError, match=message):
        benchmark(str(tmp_path / "mine.py"))


STUDY = """
import collections, re, taskcg, torch, types
ODD = [collections.deque("ab"), torch.tensor([7]), types.MappingProxyType({"x": 0})]
RARE, VOWELS = re.compile("qwerty"), set("aeiou")
class Tools:
    def back(self, s): return s[::-1]
def helper(s, cut=1): return s[cut:] if RARE.match(s) else s[1:]
def chop(s): return "".join(c for c in helper(s) if c not in VOWELS)
def flip(s): return ODD and Tools().back(s)
run = taskcg.Run(benchmark=taskcg.benchmark([chop, flip]), split="within_k:k=2", style="steps",
                 positions="absolute", profile="tiny")
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("qwerty", "qwertz"),
        ("cut=1", "cut=2"),
        ("s[cut:]", "s[:cut]"),
        ("s[::-1]", "s[99::-1]"),
        ('"ab"', '"ba"'),
        ("[7]", "[8]"),
        ('"x"', '"y"'),
    ],
)
def test_an_edit_that_no_sample_would_notice_changes_the_key(old, new):
    def key(source):
        exec(source, names := {"__name__": "__main__"})
        return names["run"].key

    assert key(STUDY) == key("\n\n" + STUDY) != key(STUDY.replace(old, new))


def test_a_new_process_in_another_folder_keeps_the_key(tmp_path):
    def key(name):
        (tmp_path / f"{name}.py").write_text(STUDY + "print(run.key)")
        environment = os.environ | {"PYTHONHASHSEED": name}
        return subprocess.check_output([sys.executable, tmp_path / f"{name}.py"], env=environment)

    assert key("1") == key("2")


def test_a_string_is_cut_only_to_a_block_that_was_asked_for():
    functions = {"twice": lambda s: s * 2, "again": lambda s: s + s[::-1]}
    with pytest.raises(ValueError, match="string of 24 letters, but a model writes only 12"):
        taskcg.fit(tiny(benchmark=benchmark(functions)))
    for block in (12, 24):
        assert taskcg.fit(tiny(benchmark=benchmark(functions, block=block)))[1].curve


def test_two_files_of_one_name_get_two_labels(tmp_path, scheduler):
    for folder, body in {"a": "s[1:]", "b": "s[2:]"}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "m.py").write_text(
            f"def f(s): return {body}\ndef g(s): return s[::-1]"
        )
    runs = [tiny(benchmark=tmp_path / folder / "m.py") for folder in "ab"]
    results = taskcg.sweep(runs, tmp_path, scheduler=scheduler.scheduler_address)
    assert results.benchmark.nunique() == 2 and results.benchmark.str.startswith("m_").all()


def test_own_modules_and_an_own_split_train_on_workers(tmp_path, capsys, scheduler):
    (tmp_path / "mine.py").write_text(EXAMPLE.read_text())
    split = Custom(
        train=[("chop", "chop"), ("swap", "mirror")], test=[("mirror", "swap"), ("chop",)]
    )

    def sweep():
        runs = [
            tiny(benchmark=tmp_path / "mine.py", split=s) for s in (split, WithinK(k=1, slots=2))
        ]
        results = taskcg.sweep(runs, tmp_path, scheduler=scheduler.scheduler_address)
        return runs, results, capsys.readouterr().out

    runs, results, printed = sweep()
    assert "2 missing" in printed
    assert set(results.benchmark) == {"mine"} and set(results.experiment) == {"custom"}
    record = taskcg.load_record(runs[0], tmp_path)
    assert set(record.by_task().task) == {("mirror", "swap"), ("chop", "id")}
    assert record.curve == taskcg.fit(runs[0], "cpu")[1].curve
    assert set(pd.read_csv(tmp_path / "summary.csv").split) == {"custom", "within_k"}
    assert "2 stored" in sweep()[2]

    (tmp_path / "mine.py").write_text(EXAMPLE.read_text().replace("text[:-1]", "text[1:]"))
    _, changed, printed = sweep()
    assert "2 missing" in printed and not set(changed.run) & set(results.run)
    assert pd.read_csv(tmp_path / "summary.csv").behaviour.nunique() == 2
