import json
import random
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot as plt

import taskcg
from taskcg import audit_programs, cli
from taskcg.audits.languages import pcfg
from taskcg.audits.programs import twins
from taskcg.audits.programs.values import Spelling

EXAMPLES = ROOT / "examples"


def python(inputs=range(-20, 21), **more):
    """A language whose programs are Python expressions in x."""
    return {"INPUTS": inputs, "INTERPRETER": lambda p, x: eval(p, {"x": x, "np": np}), **more}


def test_the_example_language_from_the_command(capsys):
    train, test, language = (
        f"{EXAMPLES}/arithmetic{end}" for end in ("_train.csv", "_test.csv", ".py")
    )
    assert cli.main(["audit", train, test, "--benchmark", language, "--format", "json"]) == 0
    whole = json.loads(capsys.readouterr().out)
    assert whole["counts"] == {"test": 5, "literal": 1, "twin": 2, "new": 2}
    assert whole["examples"]["twin"][0] == {"line": 3, "program": "add x x", "twin": "mul 2 x"}
    assert (whole["inputs"], whole["warnings"]) == (100, [])


def test_kinds_and_groups_match_comparing_every_pair():
    rng, terms = random.Random(0), ["x", "1", "2", "-x", "x*x"]
    programs = [f"({a}){op}({b})" for a, op, b in product(terms, "+-*", terms)]
    train, test = rng.choices(programs, k=25), rng.choices(programs, k=60)

    def same(a, b):
        return all(eval(a, {"x": x}) == eval(b, {"x": x}) for x in range(-20, 21))

    report = audit_programs(train, test, python())
    expected = [
        "literal" if p in train else "twin" if any(same(p, t) for t in train) else "new"
        for p in test
    ]
    assert list(report.lines.kind) == expected and len(set(expected)) == 3
    for group in report.groups.itertuples():
        assert group.test_lines == sum(same(group.group, p) for p in test)
        assert group.training_programs == sum(same(group.group, p) for p in set(train))
    assert report.groups.test_lines.is_monotonic_decreasing
    assert report.groups.test_lines.sum() == 60 - expected.count("new")


VALUES = st.recursive(
    st.sampled_from([0, 1, 1.0, True, -0.0, 0.5, Fraction(1, 2), Decimal(1), "1", "", None, b"1"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.lists(inner, max_size=2).map(tuple)
        | st.dictionaries(st.sampled_from([1, 1.0, "1"]), inner, max_size=2)
    ),
    max_leaves=3,
)


@given(st.lists(VALUES, min_size=30, max_size=30))
def test_values_are_spelled_alike_just_when_they_are_equal(values):
    spell = Spelling()
    for a, b in product(values, repeat=2):
        assert (spell(a) == spell(b)) == (a == b)


@dataclass
class Node:
    children: list


class Unhashable:
    __hash__ = None

    def __init__(self, n):
        self.n = n

    def __eq__(self, other):
        return self.n == other.n


@pytest.mark.parametrize(
    "wrap",
    [
        lambda n: np.pad([n], 2000),  # its repr would hide the middle
        lambda n: {"a": [np.float32(n)], "b": float("nan")},
        lambda n: pd.DataFrame({"a": [n]}),
        lambda n: Node([np.array([n])]),
        lambda n: (n for _ in "ab"),
        lambda n: {n, -1},
        Unhashable,
    ],
)
def test_any_values_that_compare(wrap):
    language = {"INPUTS": range(9), "INTERPRETER": lambda p, x: wrap(eval(p))}
    assert list(audit_programs(["x+x"], ["2.0*x", "x"], language).lines.kind) == ["twin", "new"]


def test_a_program_cannot_spoil_the_inputs_for_the_next():
    report = audit_programs(["x.sort() or x"], ["x", "sorted(x)"], python([[2, 1], [3, 1]]))
    assert list(report.lines.kind) == ["new", "twin"]


def test_an_error_is_an_answer_but_failing_everywhere_makes_no_twin():
    report = audit_programs(["x/x", "x/0"], ["(2*x)/(2*x)", "1", "y", "x/0"], python())
    assert list(report.lines.kind) == ["twin", "new", "new", "literal"]
    assert [(f["file"], f["line"]) for f in report.failing] == [
        ("train", 2),
        ("test", 3),
        ("test", 4),
    ]
    assert "On 3 lines the program fails on every input" in str(report)


@pytest.mark.parametrize("odd_one", range(6))
def test_too_few_inputs_are_named_wherever_the_telling_one_stands(odd_one):
    programs = ["0"], [f"int(x == {odd_one})"]
    assert (
        "Half of the inputs tell only 1" in audit_programs(*programs, python(range(6))).warnings[0]
    )
    assert not audit_programs(["x"], ["abs(x)", "x % 2"], python()).warnings


@pytest.mark.parametrize(
    ("language", "line", "message"),
    [
        ("scan", "IN: walk slowly OUT: I_WALK", "test, line 2: .*no phrase 'walk slowly'"),
        ("scan", "turn", "no phrase 'turn'"),
        ("scan", "walk and run and look", "no phrase 'run and look'"),
        ("pcfg", "append A1 B2", "test, line 2: .*ends before its tree does"),
        ("pcfg", "copy A1 , B2", "expected the end, not ','"),
        ("pcfg", "cpoy A1", "no function 'cpoy'"),
        ("pcfg", "repeat " * 50 + "A1", "the limit is 100 leaves and 20 uses of repeat"),
        (python(), "x +", "test, line 2: cannot parse 'x \\+'"),
        (python(PROGRAM=lambda line: str(int(line))), "x", "line 2: .*invalid literal"),
    ],
)
def test_a_line_that_does_not_parse_is_refused_with_its_number(language, line, message):
    good = {"scan": "walk", "pcfg": "copy A1 B2"}.get(str(language), "1")
    with pytest.raises(ValueError, match=message):
        audit_programs([good], [good, line], language)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def INTERPRETER(p, x): return p", "INPUTS must list one or more values"),
        ("INPUTS = [1]\ndef interpreter(p, x): return p", "INTERPRETER must be defined"),
        ("INPUTS = [1]\nINTERPRETER = lambda p, x: object()", "gave two different answers"),
        ("import sys\nINPUTS = [1]\nINTERPRETER = lambda p, x: sys.exit()", "('a', 1) called exit"),
    ],
)
def test_a_language_that_cannot_work_is_named(tmp_path, capsys, source, message):
    (tmp_path / "mine.py").write_text(source)
    (lines := tmp_path / "lines.txt").write_text("a\n")
    assert (
        cli.main(["audit", str(lines), str(lines), "--benchmark", str(tmp_path / "mine.py")]) == 1
    )
    assert message in capsys.readouterr().err


def test_what_a_language_prints_and_the_progress_stay_out_of_the_report(monkeypatch, capsys):
    monkeypatch.setattr(twins, "QUIET_SECONDS", -1)
    audit_programs(["print('debug')"], ["1"], python([0]))
    out, error = capsys.readouterr()
    assert out == "" and "debug" in error and "2 of 2 lines" in error


def test_each_program_runs_once_however_many_lines_there_are():
    calls = []
    language = {"INPUTS": [0, 1], "INTERPRETER": lambda p, x: calls.append(p) or int(p) % 7}
    audit_programs([*map(str, range(500))] * 3, [*map(str, range(400, 1000))], language)
    assert len(calls) == 2 * (1000 + twins.TRIED_TWICE)


def test_pcfg_sets_functions_and_its_looser_twins():
    lines = {
        "swap_first_last repeat A1 B2 C3": "C3 B2 C3 A1 B2 A1",
        "prepend shift A1 B2 C3 , echo reverse D4 E5": "E5 D4 D4 B2 C3 A1",
        "append remove_first A1 A2 , B1 B2 , remove_second copy C1 C2 , D1 D2": "B1 B2 C1 C2",
    }
    assert {line: pcfg.TARGET(line) for line in lines} == lines
    test = [
        "reverse B7 C8 D9",
        "copy reverse A1 B2",
        "reverse remove_second A1 B2 , C3 D4",  # it has another slot, which reaches nothing
        "swap_first_last A1 B2",  # the same as reverse on up to three symbols
    ]
    report = audit_programs(["reverse A1 B2"], test, "pcfg")
    assert list(report.lines.kind) == ["literal", "twin", "new", "new"]
    assert list(report.lines.loose_twin) == [False, True, True, False]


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


def test_chains_of_letter_modules_are_a_language_too():
    train, test = taskcg.WithinK(k=3).tasks(taskcg.benchmark("diverse"))
    report = audit_programs([*map(" ".join, train)], [*map(" > ".join, test + train[:2])])
    assert report.counts == taskcg.audit((train, test)).counts | {"test": 26, "literal": 2}
    assert 0 < report.counts["twin"] < 24


def test_the_figure_draws_the_counts_and_keeps_programs_as_text():
    language = {"INPUTS": [0], "INTERPRETER": lambda p, x: len(p), "TARGET": len}
    test = ["$x_$", "$y_$", "$z_$", "n"]
    figure = audit_programs(test[:1], test, language, predictions={"$a_$": [4, 4, 0, 1]}).figure()
    figure.canvas.draw()
    assert [bar.get_height() for bar in figure.axes[0].patches] == [1, 2, 1]
    assert list(figure.axes[2].lines[0].get_ydata()) == [1, 0.5, 1]
    plt.close(figure)


def test_targets_that_cannot_be_checked_are_not_passed_over_in_silence():
    rows = [{"program": "x", "target": 3}]
    assert "targets were not checked" in str(audit_programs(rows, rows, python()))
