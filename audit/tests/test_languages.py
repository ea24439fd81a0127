"""The built-in languages, on lines of our own in the benchmarks' forms."""

import random
import re
from itertools import product

import pytest

from twinaudit import audit_programs
from twinaudit.languages import nlrx, pcfg


@pytest.mark.parametrize(
    ("language", "good", "lines"),
    [
        ("scan", "walk", {"IN: walk slowly OUT: I_WALK": "no phrase", "turn": "no phrase 'turn'"}),
        ("pcfg", "copy A1", {"append A1 B2": "two arguments", "copy A1 , B2": "expected the end"}),
        ("pcfg", "copy A1", {"cpoy A1": "not 'cpoy'", "repeat " * 50 + "A1": "MemoryError"}),
        ("nlrx", ".", {"( .": "left open", ". )": "never opened", ". |": "the end", "a": "'a'"}),
    ],
)
def test_a_line_that_does_not_parse_is_undecided_and_named(monkeypatch, language, good, lines):
    monkeypatch.setattr(pcfg, "MEGABYTES", 8, raising=False)
    report = audit_programs([good], [good, *lines], language)
    assert list(report.lines.kind) == ["literal"] + ["undecided"] * len(lines)
    for number, (case, error) in enumerate(zip(report.failing, lines.values(), strict=True)):
        assert case["line"] == number + 2 and error in case["error"]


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


PIECES = ["dog", "a", "z", "A", "Z", "0", "?"]
STRINGS = ["".join(pieces) for n in range(4) for pieces in product(PIECES, repeat=n)]
LEAVES = {"<M0>": "dog", "[ <VOW> ]": "[aeiouAEIOU]", "[ <NUM> ]": "[0-9]", "[ <CAP> ]": "[A-Z]"}
LEAVES |= {"[ <LOW> ]": "[a-z]", "[ <LET> ]": "[a-zA-Z]", ".": "."}
FORMS = {"( {} ) *": "({})*", "( {} ) +": "({})+", "( {} ) {{ 2 , }}": "({}){{2,}}"}
FORMS |= {"{} | {}": "{}|{}", "{} {}": "{}{}"}


def expression(rng, depth=3):
    """The same expression for NL-RX and for Python's `re`."""
    if not depth:
        return rng.choice([*LEAVES.items()])
    parts = zip(expression(rng, depth - 1), expression(rng, depth - 1), strict=True)
    return [form.format(*p) for form, p in zip(rng.choice([*FORMS.items()]), parts, strict=True)]


def accepted(program):
    states, found = nlrx.INTERPRETER(program, None), set()
    for string in STRINGS:
        state = 0
        for letter in string:
            state = states[state][1][nlrx.SYMBOLS.index(letter)]
        found |= {string} if states[state][0] else set()
    return found


def test_automata_accept_what_pythons_expressions_match():
    rng = random.Random(0)
    for _ in range(20):
        (a, b), theirs = zip(expression(rng, 2), expression(rng, 2), strict=True)
        first, second = ({s for s in STRINGS if re.fullmatch(p, s)} for p in theirs)
        assert accepted(a) == first and accepted(f"( {a} ) & ~ ( {b} )") == first - second


def test_regular_expressions_are_twins_just_when_they_match_the_same_strings():
    train = ["( [ <NUM> ] ) +", "( <M0> ) & ( <M1> )", "[ <LET> ]", "( [ <VOW> ] ) { 6 , }"]
    test = {
        "[ <NUM> ] ( [ <NUM> ] ) *": "twin",
        "~ ( . * )": "twin",  # neither matches anything
        "[ <CAP> ] | [ <LOW> ] & .": "twin",
        "( [ <VOW> ] ) { 7 , }": "new",  # random strings would hardly ever part these
        "\\ b [ <LET> ] \\ b": "new",
    }
    assert list(audit_programs(train, test, "nlrx").lines.kind) == list(test.values())


def mbpp(number, body, *calls):
    code = f"def helper(): pass\r\ndef f{number}(x):\r\n\t{body}"
    tests = [f"assert bool(f{number}({call})) in (True, False)" for call in calls]
    return {"text": "Write a function.", "code": code, "task_id": number, "test_list": tests}


MBPP = [
    mbpp(601, "return 4 * x", 1, 5),
    mbpp(602, "return x in (4, 6, 9, 11)", 4, 2),
    mbpp(603, "return sorted(x)", [2, 1], [3, 0, 1]),
    mbpp(604, "while x != 7: x += 1", 1),  # it never ends on another task's 9
    mbpp(605, "return -x", 9, 12),
    mbpp(511, "return x * x", 2, 3),
    mbpp(11, "return x + 3 * x", 2, 3),
    mbpp(12, "return x == 4", 4, 5),  # only a third task's 9 tells it from 602
    mbpp(13, "x.sort(); open('left', 'w'); print(x); return x", [5, 4], [1]),
    mbpp(14, "return x * x", 2, 3),  # its twin is in validation
    mbpp(15, "return x", "Node(1)"),
]


def test_mbpps_rows_bring_their_inputs_and_their_side(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    report = audit_programs(MBPP, benchmark="python")
    assert list(report.lines.kind) == ["twin", "new", "twin", "new", "undecided"]
    assert list(report.lines.twin_id[[0, 2]]) == [601, 603] and report.aside == 1
    assert not list(tmp_path.iterdir()) and capfd.readouterr().out == ""


def test_humanevals_completions_are_run_after_their_prompts():
    test = "def check(candidate):\n    assert abs(candidate(3) - 12) < 1\n    assert candidate(2)"
    row = {"prompt": "def side(n):\n", "entry_point": "side", "test": test}
    rows = [
        row | {"task_id": f"HumanEval/{n}", "canonical_solution": " return n << 2"} for n in "01"
    ]
    written = ["    return n * 4\n", "    return 12 if n > 2 else 8\n"]
    samples = [{"task_id": f"HumanEval/{n}", "completion": written[n]} for n in (1, 0)]
    report = audit_programs(MBPP[:5], rows, "python", predictions=samples, predicted="programs")
    assert list(report.lines.twin_id) == [601, 601]
    assert report.predictions[0]["accuracy"]["all"] == 0.5
