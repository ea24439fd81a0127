"""Python's programs: the forms of their rows, their evidence, and what models write."""

import json
import os
import random
import subprocess
import sys

import pytest

from twinaudit import InputError, audit_programs

DOUBLE = "def f(n):\n    return 2 * n"


def row(code, *calls):
    return {"code": code, "test_list": [f"assert f({call})" for call in calls]}


def short(parameters, body, *calls):
    return row(f"def f({parameters}):\n    return {body}", *calls)


def kinds(train, test):
    return list(audit_programs(train, test, "python").lines.kind)


@pytest.mark.parametrize(
    ("parameters", "train", "test", "calls", "kind"),
    [
        ("a, b", "a * b", "a ** b", ["4, 1", "7, 1"], "new"),
        ("x", "x", "round(x, 1)", ["1.5", "2.5"], "new"),
        ("s", "s", "s.lower()", ["'ab'", "'cd'"], "new"),
        ("xs", "max(xs)", "xs[-1]", ["[1, 2]", "[3, 5]"], "new"),
        ("d", "d['a']", "d['a'] * d['b']", ["{'a': 2, 'b': 1}", "{'a': 3, 'b': 1}"], "new"),
        ("n, on", "n", "n * on", ["2, True", "3, True"], "new"),
        ("s, t, m, n", "s[m - 1] + t[n - 1]", "s[m-1] + t[n-1]", ["'abc', 'de', 3, 2"], "twin"),
        ("x", "[x]", "[x] if x else [None]", ["None", "b'a'"], "undecided"),  # they cannot vary
        ("p, n", "p * 1.05**n", "eval('p' + '*1.05' * n)", ["10000, 5", "2, 1"], "twin"),
    ],
)
def test_own_inputs_are_varied_until_there_are_enough(parameters, train, test, calls, kind):
    assert kinds([short(parameters, train, *calls)], [short(parameters, test, *calls)]) == [kind]


RATIO = "import decimal, math, os\ndef f(n):\n    return math.floor(decimal.Decimal(n) / 7 * 999)"
SPOILERS = [
    "import decimal; decimal.getcontext().prec = 1",
    "import math; math.floor = abs",
    "import sys; sys.setrecursionlimit(40)",
    "import builtins; builtins.int = builtins.len = None",
    "open('flag', 'w').close()",
    "import os; os._exit(0)",
]


def test_what_one_program_leaves_behind_reaches_no_other():
    spoilers = [row(f"def f(n):\n    {deed}\n    return n", 1, 2) for deed in SPOILERS * 3]
    train = [*spoilers, row(RATIO + " + os.path.exists('flag')", 1, 2)]
    assert kinds(train, [short("n", "n * 999 // 7", 3, 4)]) == ["twin"]


def test_a_borrowed_input_that_ends_the_process_costs_no_other_answer():
    """One process runs a program's own inputs and borrowed ones."""
    brittle = short("n", "n + n if n < 999 else __import__('os')._exit(0)", 1, 2)
    assert kinds([row(DOUBLE, 3, 4), short("n", "-n", 5000)], [brittle]) == ["twin"]


def random_rows(rng, count):
    """Functions of a number, of which some are twins and some say little."""
    bodies = ["n + {0}", "{0} + n", "n * {0}", "sum([n] * {0})", "n > {0}00", "{0}", "n / 0"]
    return [
        short("n", rng.choice(bodies).format(rng.randint(1, 3)), *rng.sample(range(20), 2))
        | {"id": rng.random()}
        for _ in range(count)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_neither_order_nor_unrelated_rows_change_a_kind(seed):
    def by_id(*sides):
        lines = audit_programs(*(rng.sample(side, len(side)) for side in sides), "python").lines
        return dict(zip(lines.id, lines.kind, strict=True))

    rng = random.Random(seed)
    train, test = random_rows(rng, 8), random_rows(rng, 20)
    others = [row(f"def f(s):\n    {deed}\n    return s + '!'", "'a'", "'b'") for deed in SPOILERS]
    others += [short("n", f"n - {1000 + n}", rng.randrange(20), 1) for n in range(10)]
    others = [other | {"id": n} for n, other in enumerate(others)]
    alone = by_id(train, test)
    assert len(set(alone.values())) >= 3 and by_id(train, test) == alone
    assert by_id(train + others[::2], test + others[1::2]).items() >= alone.items()


def test_many_unrelated_rows_leave_a_choosy_program_new():
    train = [short("n", f"n + {n}", 1, 2) for n in range(120)]
    test = [short("d", f"d['key{n}']", f"{{'key{n}': 1}}") for n in range(30)]
    assert set(kinds(train, test)) == {"new"}


COMMAND = "import sys, twinaudit.cli; sys.exit(twinaudit.cli.main())"
LIBRARY = "import sys, twinaudit as t; print(t.audit_programs(*sys.argv[1:3], 'python').to_csv())"


@pytest.mark.parametrize(("code", "language"), [(LIBRARY, "python"), (COMMAND, "mine.py")])
def test_no_kind_follows_the_hash_seed(tmp_path, code, language):
    (tmp_path / "mine.py").write_text("INPUTS = [1, 2]\nINTERPRETER = lambda p, x: x + eval(p)")
    bits = [f"(hash('a') >> {bit}) % 2" for bit in range(12)]
    for name, bodies in (("train.jsonl", ["0"]), ("test.jsonl", bits)):
        rows = (short("n", f"n + {body}", 1, 2) for body in bodies)
        rows = rows if language == "python" else ({"program": body} for body in bodies)
        (tmp_path / name).write_text("\n".join(map(json.dumps, rows)))
    command = [sys.executable, "-c", code, "train.jsonl", "test.jsonl", "--benchmark", language]
    first, second = (
        subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second and b"twin" in first


def task(number, test="def check(candidate):\n    candidate(2), candidate(5)", **more):
    start = {"task_id": number, "prompt": "def f(n):\n", "entry_point": "f", "test": test}
    return start | {"canonical_solution": "    return n + n\n"} | more


def scores(*written, column="completion"):
    test, samples = [*map(task, range(len(written)))], [{column: text} for text in written]
    report = audit_programs([task(0)], test, "python", predictions=samples, predicted="programs")
    return report.predictions[0], " ".join(report.warnings)


def test_a_right_program_is_right_however_a_model_wraps_it():
    found, warnings = scores(
        f"```python\n{DOUBLE}\n```",
        f"Sure:\r\n\r\n```\r\n{DOUBLE}\r\n```\r\nTry it:\n```python\nf(2)\n```",
        f"~~~py\n{DOUBLE}\n~~~",
        f"```python\n{DOUBLE}",
        "    return 2 * n\n```\nThat doubles it.",
        f"from __future__ import annotations\n{DOUBLE}",
        f"import scipy.stats\n{DOUBLE}",
        "    from numpy import multiply\n    return multiply(n, 2)",
    )
    assert (found["accuracy"]["all"], warnings) == (1, "")
    assert scores(DOUBLE, column="solution")[0]["accuracy"]["all"] == 1


def test_predicted_programs_that_cannot_run_are_counted_with_the_first_error():
    found, warnings = scores("    return n", "I can't.", "    return m", "    while n: pass")
    assert (found["accuracy"]["all"], found["failing"]) == (0, [2, 3, 4])
    assert "cannot be read or run (first " in warnings and "Error" in found["first_error"]


@pytest.mark.parametrize(
    "more",
    [
        {"test": "inputs = [[1], [3]]\nfor i, (x, y) in enumerate(zip(inputs, [2, 6])): f(*x)"},
        {"test": "def check(candidate):\n    for n in range(10**9):\n        candidate(n)"},
        {"test": "import random\nn = 4\nassert f(n) == 8\nassert f(random.random())"},
        {"test": None, "base_input": [[1], [3]], "prompt": '"""Double."""\n', "code": DOUBLE},
    ],
)
def test_inputs_are_read_from_lists_and_loops(more):
    assert kinds([row("f = 0\ndef f(n): return n << 1", 1, 2)], [task(1, **more)]) == ["twin"]


def test_evalplus_writes_mbpps_ids_with_a_prefix():
    test = [row(DOUBLE, 1, 2) | {"task_id": 11}]
    samples = [{"task_id": "Mbpp/11", "solution": "def f(n): return n + n"}]
    report = audit_programs(test, test, "python", predictions=samples, predicted="programs")
    assert report.predictions[0]["accuracy"]["all"] == 1


@pytest.mark.parametrize("test", [task(1, test="f(make())"), {"code": DOUBLE}, row("def f(:", 1)])
def test_a_test_with_no_readable_line_gives_no_report(test):
    with pytest.raises(InputError, match="no test line can be read, first test, line 1"):
        kinds([row(DOUBLE, 1, 2)], [test])
