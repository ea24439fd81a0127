import hashlib
import json
import random
import sqlite3
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot as plt

from twinaudit import audit_programs, cli
from twinaudit.programs import twins, workers
from twinaudit.programs.language import Language
from twinaudit.programs.values import Spelling

KINDS = ["literal", "twin", "undecided", "new"]
EXAMPLES = Path(__file__).parents[2] / "examples"


def python(inputs=range(-20, 21), **more):
    """A language whose programs are Python expressions in x."""
    return {"INPUTS": inputs, "INTERPRETER": lambda p, x: eval(p, {"x": x, "np": np}), **more}


def test_the_example_language_from_the_command(capsys):
    train, test, language = (
        f"{EXAMPLES}/arithmetic{end}" for end in ("_train.csv", "_test.csv", ".py")
    )
    assert cli.main([train, test, "--benchmark", language, "--format", "json"]) == 0
    whole = json.loads(capsys.readouterr().out)
    assert whole["counts"] == {"test": 5, "literal": 1, "twin": 2, "undecided": 0, "new": 2}
    assert whole["examples"]["twin"][0] == {"line": 3, "program": "add x x", "twin": "mul 2 x"}
    assert (whole["inputs"], whole["warnings"]) == (100, [])
    assert whole["columns"]["test"] == {"program": "program"} and whole["version"]
    files = train, test, language
    assert whole["sha256"] == {f: hashlib.sha256(Path(f).read_bytes()).hexdigest() for f in files}


def test_kinds_and_groups_match_comparing_every_pair():
    rng, terms = random.Random(0), ["x", "1", "2", "-x", "x*x"]
    programs = [f"({a}){op}({b})" for a, op, b in product(terms, "+-*", terms)]
    train, test = rng.choices(programs, k=25), rng.choices(programs, k=60)

    def same(a, b):
        return all(eval(a, {"x": x}) == eval(b, {"x": x}) for x in range(-20, 21))

    def kind(p):
        varies = len({eval(p, {"x": x}) for x in range(-20, 21)}) > 1
        agrees = any(same(p, t) for t in train)
        return (
            "literal" if p in train else "new" if not agrees else "twin" if varies else "undecided"
        )

    report, expected = audit_programs(train, test, python()), [*map(kind, test)]
    assert list(report.lines.kind) == expected and len(set(expected)) == 4
    largest = report.groups.iloc[0]
    assert largest.test_lines == sum(same(largest.group, p) for p in test)
    assert largest.training_programs == sum(same(largest.group, p) for p in set(train))
    assert report.groups.test_lines.is_monotonic_decreasing
    low, high = (sum(map(expected.count, k)) / 60 for k in (KINDS[:2], KINDS[:3]))
    assert f"the function of {low:.1%} to {high:.1%} of the test" in str(report)


def test_rows_with_their_own_inputs_match_comparing_every_pair():
    rng = random.Random(1)
    programs = [f"{f}(x, {n})" for f in ("min", "max") for n in range(-8, 9, 2)]
    programs += [f"-{f}(-x, {n})" for f in ("min", "max") for n in range(-8, 9, 2)]
    rows = [{"program": p, "input": rng.randint(-9, 9)} for p in rng.sample(programs, 36)]
    answers = [[eval(a["program"], {"x": b["input"]}) for b in rows] for a in rows]
    language = {"INTERPRETER": python()["INTERPRETER"], "ROW": lambda row: {}}
    found = audit_programs(rows[:18], rows[18:], language).lines.kind
    alike = [found[n] for n, a in enumerate(answers[18:]) if a in answers[:18]]
    apart = [found[n] for n, a in enumerate(answers[18:]) if a not in answers[:18]]
    assert set(apart) == {"new"} and "twin" in alike
    for row in (
        audit_programs(rows[:18], rows[18:], language).lines.query("twin != ''").itertuples()
    ):
        assert all(eval(f"{row.program} == {row.twin}", {"x": b["input"]}) for b in rows)


@pytest.mark.parametrize(
    ("inputs", "train", "test", "kind"),
    [
        (range(9), "0", "x * 0", "undecided"),  # one answer is no evidence
        ([3], "x + x", "2 * x", "undecided"),
        (range(9), "x / x", "x // x", "undecided"),  # nor is an error a second one
        (range(9), "9 // x", "int(9 / x)", "twin"),
        (range(9), "9 // x", "x and 9 // x", "new"),
        (range(9), "x", "y", "undecided"),
        ([None], "4", "2 + 2", "twin"),
        ([None], "0.3", "0.1 + 0.2", "twin"),
        (range(99), "x * 0.3", "x * 0.1 + x * 0.2", "twin"),
        (range(99), "x * 10**12", "x * 0.1 * 10**13", "twin"),
        (range(99), "x * 0.3", "x * 0.3000001", "new"),
        (range(99), "10**12 + x", "1e12 + x", "twin"),
        (range(99), "1e12 + x + 1", "1e12 + x", "new"),
        (range(99), "10**30 + x + 1", "10**30 + x", "new"),
        ([1, 2, 3000, 4000], "x**x", "x**x + (x > 2000)", "new"),
        ([1, 2, 3000, 4000], "x**x", "x**x if x < 2000 else 1 / 0", "new"),
        (range(9), "x + 1", " x + 1\t", "literal"),
        ([[2, 1], [3, 1]], "x.sort() or x", "x", "new"),  # the inputs stay as they were
    ],
)
def test_a_twin_needs_evidence(inputs, train, test, kind):
    assert list(audit_programs([train], [test], python(inputs)).lines.kind) == [kind]


@pytest.mark.parametrize("seed", range(3))
def test_floats_a_few_bits_apart_are_equal_wherever_they_lie(seed):
    """Decimals that end in 5 lie on the edges of rounding to any number of digits."""
    rng = random.Random(seed)
    edges = [
        f"{rng.randrange(10 ** rng.randrange(15))}5e{rng.randint(-20, 9)}" for _ in range(2000)
    ]
    below, above, off = (
        f"{{'a': [x * (1 + {d})], 'b': {{-x * (1 + {d}), 7}}}}" for d in (-4e-16, 4e-16, 1e-8)
    )
    report = audit_programs([below], [above, off], python(list(map(float, edges))))
    assert list(report.lines.kind) == ["twin", "new"]


def test_a_row_holds_its_evidence():
    rows = [{"id": "a", "program": "-x % 3"}], [{"id": "b", "program": "-(x + 3) % 3"}]
    assert audit_programs(*rows, python(range(9))).to_csv().splitlines() == [
        "line,id,program,kind,twin,twin_line,twin_id,inputs,answers,training_programs",
        "1,b,'-(x + 3) % 3,twin,'-x % 3,1,a,9,3,1",
    ]


def test_a_rows_own_input_may_part_two_programs():
    rows = ([{"program": program, "input": 100}] for program in ("x", "min(x, 50)"))
    assert audit_programs(*rows, python()).counts["new"] == 1


def test_one_database_is_one_input():
    (database := sqlite3.connect(":memory:")).executescript("create table t as select 1 a, 1 b")

    def query(program, x):
        return database.execute(program).fetchall()

    language = {"INPUTS": [None], "INTERPRETER": query, "database": database}
    report = audit_programs(["select a from t"], ["select b from t", "select 2"], language)
    assert list(report.lines.kind) == ["undecided", "new"] and "One database" in report.warnings[0]


VALUES = st.recursive(
    st.sampled_from([0, 1, 1.0, True, -0.0, 0.5, Fraction(1, 2), Decimal(1), "1", "", None, b"1"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.lists(inner, max_size=2).map(tuple)
        | st.dictionaries(st.sampled_from([1, 1.0, "1"]), inner, max_size=2)
    ),
    max_leaves=3,
)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(VALUES, min_size=20, max_size=20))
def test_values_are_spelled_alike_just_when_they_are_equal(values):
    spell = Spelling()
    for a, b in product(values, repeat=2):
        assert (spell(a) == spell(b)) == (a == b)


@dataclass
class Node:
    children: list


class Colliding:
    def __init__(self, n):
        self.n = n

    def __eq__(self, other):
        return self.n == other.n

    def __hash__(self):
        return 0


class Unhashable(Colliding):
    __hash__ = None


@pytest.mark.parametrize(
    "wrap",
    [
        lambda n: np.pad([n], 2000),  # its repr would hide the middle
        lambda n: {"a": [np.float32(n)], "b": float("nan")},
        lambda n: pd.DataFrame({"a": [n]}),
        lambda n: Node([np.array([n])]),
        lambda n: (n for _ in "ab"),
        lambda n: {n, -1},
        Colliding,
    ],
)
def test_any_values_that_compare(wrap):
    language = {"INPUTS": range(9), "INTERPRETER": lambda p, x: wrap(eval(p))}
    assert list(audit_programs(["x+x"], ["2.0*x", "x"], language).lines.kind) == ["twin", "new"]


@pytest.mark.parametrize(
    ("odd", "error"),
    [
        ("x / 0", "ZeroDivisionError"),
        ("x <> 1", "SyntaxError"),
        ("x or exit()", "SystemExit"),
        ("__import__('os')._exit(1)", "it ended its process"),
        ("object()", "define __eq__ and __hash__"),
        ("np.random.rand()", "two different answers"),
        ("[n for n in iter(int, 1) if n]", "a call took over 0.05 s"),
        ("len(bytearray(10**10))", "MemoryError"),
        ("(f := lambda: f())()", "RecursionError"),
    ],
)
def test_an_odd_program_costs_only_its_own_line(odd, error):
    report = audit_programs([f"({odd})", "x + x"], ["2 * x", odd], python([0, 1, 2], SECONDS=0.05))
    assert list(report.lines.kind) == ["twin", "undecided"]
    assert [(case["file"], case["line"]) for case in report.failing] == [("train", 1), ("test", 2)]
    assert error in report.failing[1]["error"] and "test, line 2" in report.warnings[0]


def test_a_slow_program_is_not_called_new_for_being_slow():
    slow = "x if x < 3 else [n for n in iter(int, 1) if n]"
    for train, test in ((slow, "x"), ("x", slow)):
        report = audit_programs([train], [test, "-x"], python(range(4), SECONDS=0.05))
        assert list(report.lines.kind) == ["undecided", "new"]


@pytest.mark.parametrize(
    ("language", "message"),
    [
        (python(), "'Double it.': SyntaxError.*in the column text"),
        (python([sqlite3.connect(":memory:")]), "inputs must be copyable"),
        ({"INPUTS": [0], "INTERPRETER": lambda p, x: Unhashable(p)}, "define __eq__ and __hash__"),
        ({"INPUTS": [None], "INTERPRETER": lambda p, x: None}, "returned nothing"),
    ],
)
def test_an_audit_in_which_every_program_fails_is_refused(language, message):
    rows = [{"text": "Double it.", "code": "2 * x"}]
    with pytest.raises(ValueError, match=f"every training program fails.*line 1.*{message}"):
        audit_programs(rows, rows, language)


@pytest.mark.parametrize("odd_one", range(4))
def test_too_few_inputs_are_named_wherever_the_telling_one_stands(odd_one):
    report = audit_programs(["0"], [f"int(x == {odd_one})"], python(range(4)))
    assert "Half of the inputs tell only 1" in report.warnings[0]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def INTERPRETER(p, x): return p", "INPUTS must list one or more values"),
        ("INPUTS = [1]\ndef interpreter(p, x): return p", "INTERPRETER must be defined"),
        ("INPUTS = [1]\nINTERPRETER = lambda p, x: object()", "define __eq__ and __hash__"),
        ("import sys\nINPUTS = [1]\nINTERPRETER = lambda p, x: sys.exit()", "SystemExit"),
    ],
)
def test_a_language_that_cannot_work_is_named(tmp_path, capsys, source, message):
    (tmp_path / "mine.py").write_text(source)
    (lines := tmp_path / "lines.txt").write_text("a\n")
    assert cli.main([str(lines), str(lines), "--benchmark", str(tmp_path / "mine.py")]) == 1
    assert message in capsys.readouterr().err


def test_a_language_file_cannot_mute_the_audit_or_print_into_it(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(workers, "QUIET_SECONDS", -1)
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "mine").mkdir()
    (folder / "a_helper.py").write_text("def run(p, x): return print('debug') or eval(p)")
    (folder / "muted.py").write_text(
        "import io, sys, warnings\nwarnings.simplefilter('ignore')\nsys.stderr = io.StringIO()\n"
        "INPUTS = [1, 2]\ndef INTERPRETER(p, x):\n  import a_helper\n  return a_helper.run(p, x)"
    )
    Path("a").write_text("x\nx / 0\n")
    assert cli.main(["a", "a", "--benchmark", "mine/muted.py", "--format", "csv"]) == 0
    out, error = capfd.readouterr()
    assert len(out.splitlines()) == 3 and "a, line 2, 'x / 0' (ZeroDivisionError" in error
    assert "2 of 2 jobs are done" in error


@pytest.mark.parametrize("own_inputs", [False, True])
def test_the_calls_grow_in_step_with_the_lines(monkeypatch, own_inputs):
    monkeypatch.setattr(Language, "forks", False)  # so that they can be counted here

    def calls(count):
        made, rows = [], [{"program": f"{n // 2} {n}", "input": 999 + n} for n in range(count)]
        language = {"INTERPRETER": lambda p, x: made.append(p) or x + int(p.split()[0])}
        language |= {"ROW": lambda row: {}, "BORROWED": 8} if own_inputs else {"INPUTS": [0, 1]}
        rows = rows if own_inputs else [row["program"] for row in rows]
        assert audit_programs(rows[::2] * 2, rows[1::2], language).counts["twin"] == count // 2
        return len(made)

    assert calls(400) <= 10.5 * calls(40)


@pytest.mark.parametrize(
    ("language", "right", "wrong"),
    [
        ("scan", "IN: run twice OUT: I_RUN I_RUN", "IN: run twice OUT: I_RUN"),
        ("scan", {"source": "run", "target": "I_RUN"}, {"source": "run", "target": "I_WALK"}),
        ("pcfg", {"src": "echo A1 B2", "tgt": "A1 B2 B2"}, {"src": "echo A1 B2", "tgt": "A1 B2"}),
        (python([3]), {"program": "[x]", "target": "[3]"}, {"program": "[x]", "target": "[4]"}),
        (
            python(),
            {"program": "x + 1", "input": 99, "target": 100},
            {"program": "x + 1", "input": 98, "target": 100},
        ),
    ],
)
def test_a_target_that_disagrees_with_the_interpreter_is_reported(language, right, wrong):
    report = audit_programs([right], [right, wrong], language)
    assert [(case["file"], case["line"]) for case in report.disagreements] == [("test", 2)]
    assert "test, line 2 has" in " ".join(str(report).split())


def test_the_figure_draws_the_counts_and_keeps_programs_as_text():
    language = {"INPUTS": [None], "INTERPRETER": lambda p, x: len(p), "TARGET": len}
    test = ["$x_$", "$y_$", "$z_$", "n"]
    figure = audit_programs(test[:1], test, language, predictions={"$a_$": [4, 4, 0, 1]}).figure()
    figure.canvas.draw()
    assert [bar.get_height() for bar in figure.axes[0].patches] == [1, 2, 0, 1]
    assert list(figure.axes[1].lines[0].get_ydata()[[0, 1, 3]]) == [1, 0.5, 1]
    plt.close(figure)


def test_targets_that_cannot_be_checked_are_not_passed_over_in_silence():
    rows = [{"program": "x", "target": 3}]
    assert "targets were not checked" in str(audit_programs(rows, rows, python()))


def test_the_calls_grow_in_step_if_each_program_answers_only_its_own_inputs(monkeypatch):
    monkeypatch.setattr(Language, "forks", False)
    monkeypatch.setattr(twins, "MOST_CANDIDATES", 10)

    def calls(count):
        made = []
        language = {"ROW": lambda row: {}, "BORROWED": 8}
        language["INTERPRETER"] = lambda p, x: made.append(p) or x[p.split()[0]]
        train, test = (
            [{"program": f"key{n} {side}", "input": {f"key{n}": 50}} for n in range(count)]
            for side in "ab"
        )
        assert audit_programs(train, test, language).counts["twin"] == count
        return len(made)

    assert calls(400) <= 10.5 * calls(40)
