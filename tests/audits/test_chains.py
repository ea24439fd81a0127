import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from helpers import CASES, ROOT
from matplotlib import pyplot as plt

import taskcg
from taskcg import Equivalents, Systematic, WithinK, audit, benchmark, cli
from taskcg.audits import forecasts, saturating
from taskcg.base.chance import stream
from taskcg.tasks import equivalence
from taskcg.tasks.letters import draw_inputs, spell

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
    monkeypatch.setattr(equivalence, "CELLS", 100)  # several parts
    rng = stream(0, "test")
    tasks = list(dict.fromkeys(tuple(rng.choice(DIVERSE.names, 3).tolist()) for _ in range(60)))
    train, test = tasks[:35], tasks[35:]
    inputs = [[*map(spell, pair)] for pair in draw_inputs(stream(0, "agreement"), 2000, 2)]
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
    assert f"off by {forecasts.shipped().errors['all']:.2f} per run" in text
    assert "Forecast - Start from the agreement, 0.50." in text and "rough range of 0.00 to" in text
    assert "outside that range (its own modules, repeated modules" in text
    whole = json.loads(command(capsys, *arguments, "--format", "json")[1])
    assert [task["twins"] for task in whole["tasks"]] == [1, 1, 0, 0]
    assert "outside" not in str(audit(WithinK(k=3)))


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


def made_up(run, experiment, agreement, actual):
    measures = {"agreement": agreement, "twins": 0, "unseen_positions": 0, "unseen_pairs": 0}
    about = {"run": run, "name": run, "experiment": experiment, "benchmark": "diverse"}
    sizes = {
        "training_tasks": 9,
        "k": 2,
        "slots": 2,
        "by_padding": False,
        "position_shift": 0,
        "pair_shift": 0,
        "orders": 9,
        "profile": "fast",
        "seed": 0,
        "setting": run,
    }
    scores = {"actual": actual, "full": np.mean(actual), "positions": "absolute"}
    return pd.DataFrame(measures | about | sizes | scores)


def test_a_run_is_forecast_from_other_experiments_alone(monkeypatch, tmp_path):
    frames = [made_up("a", "one", [0.4, 0.8], [0.2, 0.4]), made_up("b", "two", [0.5], [0.5])]
    (tmp_path / "runs").mkdir()
    monkeypatch.setattr(forecasts, "measured_tasks", lambda *_: frames)
    scored, forecast = taskcg.score_forecast(outputs=tmp_path)
    # Fitted on b, there is no correction. Fitted on a, it is -0.2 / (0.4 + 0.1) of the agreement.
    assert list(scored.predicted) == pytest.approx([0.6, 0.3])
    assert list(scored["mean"]) == pytest.approx([0.5, 0.3])
    assert (forecast.errors["all"], forecast.worst) == (0.25, 0.3)


def test_more_seeds_of_an_easy_setting_do_not_flatter_the_forecast(monkeypatch, tmp_path):
    hard, easy = made_up("a", "one", [0.4, 0.8], [0.2, 0.4]), made_up("b", "two", [0.5], [0.5])
    frames = [easy.assign(run="c", seed=2), hard, easy.assign(seed=1)]
    (tmp_path / "runs").mkdir()
    monkeypatch.setattr(forecasts, "measured_tasks", lambda *_: frames)
    scored, forecast = taskcg.score_forecast(outputs=tmp_path)
    assert dict(zip(scored.run, scored.repeat, strict=True)) == {"a": False, "b": False, "c": True}
    del frames[0]
    assert forecast == taskcg.score_forecast(outputs=tmp_path)[1]


def test_the_rival_forecast_finds_the_curve_behind_made_up_runs():
    rng = np.random.RandomState(0)
    measures = rng.uniform(0.1, 1, (400, 3)).round(2)
    tasks = pd.DataFrame(measures, columns=["agreement", "position_shift", "pair_shift"]).assign(
        run=range(400), twins=rng.randint(1, 7, 400), by_padding=[True, False] * 200
    )
    tasks["orders"] = rng.choice([4, 100], 400)
    power = tasks.orders.map({4: 0.5 + 2 / 2, 100: 0.5 + 2 / 10})
    copied = 0.8 * tasks.agreement**power / np.exp(0.3 * tasks.position_shift + tasks.pair_shift)
    tasks["actual"] = copied.mask(tasks.by_padding, 1 - 2 ** -(tasks.twins**2 / 9))
    assert saturating.fit(tasks) == pytest.approx([3, 0.8, 0.5, 2, 0.3, 1], abs=0.01)


def test_the_shipped_forecast_is_scored_on_every_committed_direct_setting():
    summary, scored = (pd.read_csv(ROOT / "outputs" / f"{n}.csv") for n in ("summary", "forecast"))
    usual = "style == 'direct' and eval_k == k and profile == 'fast' and layers == 3 and seed == 0"
    direct = summary.query(usual).merge(scored, on="run", how="outer")
    assert list(direct.actual) == pytest.approx(list(direct.full), abs=1e-3)
    errors = (direct.predicted - direct.actual).abs()[direct.benchmark.isin(taskcg.BENCHMARKS)]
    shipped = forecasts.shipped()
    assert (shipped.runs, shipped.errors["all"]) == pytest.approx(
        (len(errors), errors.mean()), abs=1e-3
    )


def test_a_users_modules_are_compared_on_whole_answers():
    functions = {"repeat": lambda s: s + s, "echo": lambda s: s + s[-1:]}
    split = [("repeat",), ("echo",)], [("repeat", "echo"), ("repeat", "repeat")]
    report = audit(split, benchmark(functions))
    assert list(report.tasks.twins) == list(report.tasks.agreement) == [0, 0]
    assert "a twin only after that cut: 2 of 2" in " ".join(str(report).split())
    assert "cut" not in str(audit(split, benchmark(functions, block=64)))
    assert taskcg.agreements(benchmark(functions), *split).tolist() == [1, 1]  # as models write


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
