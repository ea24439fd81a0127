import io
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import CASES, ROOT
from matplotlib import pyplot as plt

import taskcg
from taskcg import Equivalents, Systematic, WithinK, audit, benchmark, cli, measures
from taskcg.batched import draw_inputs, spell
from taskcg.seeding import seeded_rng

DIVERSE = benchmark("diverse")


def command(capsys, *arguments):
    status = cli.main(["audit", *map(str, arguments)])
    return status, *capsys.readouterr()


def test_the_command_matches_the_authors_functions(capsys):
    status, out, _ = command(capsys, CASES / "split_k3.csv", "--format", "csv")
    found, expected = pd.read_csv(io.StringIO(out)), pd.read_csv(CASES / "split_k3.expected.csv")
    assert status == 0
    assert " ".join(found) == "task agreement closest twins unseen_positions unseen_pairs"
    exact = ["task", "unseen_positions", "unseen_pairs"]
    pd.testing.assert_frame_equal(found[exact], expected[exact])
    assert list(found.agreement) == pytest.approx(list(expected.agreement), abs=0.04)
    assert list(found.twins > 0) == list(expected.agreement == 1)


def test_the_measures_match_a_plain_double_loop(monkeypatch):
    monkeypatch.setattr(measures, "CELLS", 100)  # several parts
    rng = seeded_rng(0, "test")
    tasks = list(dict.fromkeys(tuple(rng.choice(DIVERSE.names, 3).tolist()) for _ in range(60)))
    train, test = tasks[:35], tasks[35:]
    inputs = [[*map(spell, pair)] for pair in draw_inputs(seeded_rng(0, "agreement"), 2000, 2)]
    answers = {t: np.array([DIVERSE.steps(t, *pair)[-1][:12] for pair in inputs]) for t in tasks}
    found = audit((train, test)).tasks
    assert list(found.task) == test and 0 < (found.twins > 0).mean() < 1
    for row in found.itertuples():
        shares = [(answers[row.task] == answers[other]).mean() for other in train]
        assert (row.agreement, row.closest) == (max(shares), train[np.argmax(shares)])
        assert row.twins == shares.count(1)


def test_splits_whose_measures_are_known():
    tasks = audit(Equivalents(n=3), "uniform").tasks
    assert set(tasks.twins) == {3} and not tasks.unseen_positions.any()
    tasks = audit(Systematic(n=600), "uniform").tasks
    assert set(tasks.unseen_positions) == {1} and not tasks.unseen_pairs.any()
    assert tasks.agreement.max() < 0.002


def test_levels_at_other_k_equal_those_of_the_padded_tasks():
    split = WithinK(k=2, slots=4)
    levels = taskcg.agreement_levels(["diverse"], [split], eval_ks=[3]).set_index("eval_k")
    expected = taskcg.agreements(DIVERSE, split.tasks(DIVERSE)[0], taskcg.all_tasks(DIVERSE, 3, 4))
    assert levels.agreement[3] == pytest.approx(float(expected.mean()), abs=1e-5)


def test_the_report_states_its_findings_and_its_limits(capsys):
    examples = ROOT / "examples"
    arguments = examples / "split.csv", "--benchmark", examples / "rearrangements.py"
    text = " ".join(command(capsys, *arguments)[1].split())
    assert "gives the same answers: 2 of 4 (50%)" in text
    assert "'mirror reverse chop' agrees with 'reverse mirror chop' on 100.0%" in text
    assert "tends to score near the agreement, 0.50." in text
    whole = json.loads(command(capsys, *arguments, "--format", "json")[1])
    assert [task["twins"] for task in whole["tasks"]] == [1, 1, 0, 0]
    assert [task["forecast"]["relative"] for task in whole["tasks"]] == [1, 1, 0, 0]


def test_the_figure_marks_what_only_the_test_has():
    figure = audit(Systematic(n=600), "uniform").figure()
    assert [axes.lines[0].get_xydata().tolist() for axes in figure.axes[1:]] == [[[5, 0]], []]
    plt.close(figure)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv"], "cannot read missing.csv"),
        ([CASES / "split_k3.csv", "--benchmark", "uniform"], "line 2: unknown module 'filter'"),
        ([CASES / "split_k3.csv", "--benchmark", "divers"], "unknown benchmark 'divers'"),
        ([CASES / "split_k3.csv", "--benchmark", "missing.py"], "no file of modules"),
    ],
)
def test_the_command_refuses_bad_input(capsys, arguments, message):
    status, out, error = command(capsys, *arguments)
    assert (status, out) == (1, "") and message in error


def test_the_forecast_is_the_agreement_and_counts_each_setting_once(tmp_path):
    (tmp_path / "runs").mkdir()
    for path in ROOT.glob("outputs/runs/diverse-*-relative-within_k-k3-slots3-seed[01]-thorough-*"):
        shutil.copy(path, tmp_path / "runs")
    assert taskcg.score_forecast("fast", tmp_path)[0].empty
    runs, errors = taskcg.score_forecast("thorough", tmp_path)
    summary = pd.read_csv(ROOT / "outputs" / "summary.csv").query("eval_k == k").set_index("run")
    assert set(summary["style"][runs.run]) == {"direct"}
    assert list(runs.actual) == pytest.approx(list(summary.full[runs.run]), abs=1e-3)
    levels = [audit(WithinK(k=3), seed=seed).tasks.agreement.mean() for seed in (0, 1)]
    assert list(runs.predicted) == pytest.approx(levels) and list(runs.repeat) == [False, True]
    assert errors == {"diverse": pytest.approx(abs(levels[0] - runs.actual[0]))}


def test_a_users_modules_are_compared_on_whole_answers():
    functions = {"repeat": lambda s: s + s, "echo": lambda s: s + s[-1:]}
    split = [("repeat",), ("echo",)], [("repeat", "echo"), ("repeat", "repeat")]
    report = audit(split, short := benchmark(functions, block=12))
    assert list(report.tasks.twins) == list(report.tasks.agreement) == [0, 0]
    assert "a twin only after that cut: 2 of 2" in " ".join(str(report).split())
    assert "cut" not in str(audit(split, benchmark(functions, block=64)))
    assert taskcg.agreements(short, *split).tolist() == [1, 1]  # as models write


def test_a_users_own_inputs_decide_what_is_a_twin(tmp_path, capsys):
    """`sort` and `shift` commute unless there is a z, and this reversal needs seven letters."""
    (tmp_path / "split.csv").write_text("split,task\ntrain,sort shift\ntest,shift sort\n")

    def found(inputs):
        (tmp_path / "inputs.txt").write_text(inputs)
        flags = "--inputs", tmp_path / "inputs.txt", "--format", "json"
        whole = json.loads(command(capsys, tmp_path / "split.csv", *flags)[1])
        return whole["counts"]["twin"], whole["inputs"], whole["too_few_inputs"]

    assert found("planet a\nbanana b\n") == (1, 2, False)
    assert found("planet a\nzebra b\n") == (0, 2, True)
    source = "INPUTS = ['ab', 'abcdefg']\na = lambda s: s[::-1] if s[6:] else s\nb = lambda s: s"
    (tmp_path / "mine.py").write_text(source)
    assert audit(([("a",)], [("b",)]), tmp_path / "mine.py").counts["new"] == 1
    with pytest.raises(ValueError, match=r"input 1 is .* takes 2 strings"):
        audit(WithinK(k=2), inputs=["planet"])


@pytest.mark.parametrize("move", [False, True])
def test_a_mended_split_file_has_no_twin(tmp_path, capsys, move):
    before = audit(CASES / "split_k3.csv")
    assert command(capsys, CASES / "split_k3.csv", "--fix", tmp_path, *["--move"][:move])[0] == 0
    after = audit(tmp_path / "split_k3.csv")
    assert (after.counts["twin"], after.counts["new"]) == (0, before.counts["new"])
    assert len(after.train) == len(before.train) + move * before.counts["twin"] > 0
    assert "is an input" in command(capsys, tmp_path / "split_k3.csv", "--fix", tmp_path)[2]


def test_mending_changes_nothing_else_in_a_split_file(tmp_path, capsys):
    rows = ["My split", "note;split;task", "a;train;sort mode", "# why", "a test;Test;mode > sort"]
    text = "\r\n".join([*rows, '"two\nlines";test;shift', "a;train;sort mode"])
    (path := tmp_path / "split.csv").write_bytes(text.encode("utf-16"))
    for flags, instead in (([], ""), (["--move"], "a test;train;mode > sort\r\n")):
        assert command(capsys, path, "--fix", folder := tmp_path / f"{len(flags)}", *flags)[0] == 0
        expected = text.replace(f"{rows[-1]}\r\n", instead).encode("utf-16")
        assert (folder / "split.csv").read_bytes() == expected


def test_a_test_task_is_compared_with_training_tasks_of_every_length(tmp_path):
    """`same` changes nothing, so a task that holds it is a twin of a shorter one."""
    source = "same = lambda s: s\nflip = lambda s: s[::-1]\nchop = lambda s: s[1:]"
    (mine := tmp_path / "mine.py").write_text(source)
    split = taskcg.MixedK(k=3, n=1)
    report = audit(split, mine)
    assert report.counts["twin"] == report.counts["test"] == 5
    assert all(sum(module != "id" for module in task) == 2 for task in report.tasks.closest)
    assert audit("mixed_k:k=3", "uniform").counts["new"] == 24

    text = taskcg.export(tmp_path / "out.jsonl", split, mine, examples=1, test_examples=1)
    rows = [json.loads(line) for line in text.splitlines()]
    assert len(rows) == 3 + 6 + 1 + 5
    for row in rows:
        answer = benchmark(mine).steps(row["task"].split(), row["prompt"].split()[-2])[-1]
        assert row["answer"].split()[0].rstrip("_") == answer
    assert taskcg.audit_programs(tmp_path / "out.jsonl", benchmark=mine).counts == report.counts


def test_the_shifts_are_the_divergences_worked_out_by_hand():
    whole = json.loads(audit(([("f1", "f2"), ("f1", "f3")], [("f2", "f3")])).to_json())
    # With half a task more in each cell: f2 has 0.5 of 3 in slot 1, and f3 1.5 of 3 in slot 2.
    assert whole["position_shift"] == pytest.approx((np.log(6) + np.log(2)) / 2, abs=1e-4)
    assert whole["pair_shift"] == pytest.approx(np.log(3.5 / 0.5), abs=1e-4)


@pytest.mark.parametrize(
    ("split", "words"),
    [
        ("shifted_positions:alpha=0", ["within", "within"]),
        ("shifted_positions:alpha=1", ["far above", "above"]),
        ("shifted_pairs:alpha=1", ["within", "far above"]),
        ("designed:n=6", ["within", "within"]),
        ("within_k:k=1", ["within"]),
    ],
)
def test_the_report_says_how_large_the_shifts_are_beside_chance(split, words):
    text = " ".join(str(taskcg.audit(split, "uniform")).split())
    assert re.findall(r"nats, ([a-z ]+) what chance gives", text) == words


def test_chance_is_what_random_splits_of_that_size_really_have():
    uniform, split = taskcg.benchmark("uniform"), taskcg.Random(n=50, k=4)
    real = pd.DataFrame(taskcg.shifts(uniform, *split.tasks(uniform, seed)) for seed in range(100))
    found = taskcg.audit(taskcg.Systematic(n=50, k=4), uniform).shifts
    assert list(found.random) == pytest.approx(list(real.median()), rel=0.15)
    assert list(found.random_95) == pytest.approx(list(real.quantile(0.95)), rel=0.25)


@pytest.mark.parametrize("split", [WithinK(k=2), "within_k:k=2"])
def test_a_built_in_split_has_no_file_to_mend(tmp_path, split):
    with pytest.raises(ValueError, match="only a split file can be mended"):
        audit(split).fix(tmp_path)
