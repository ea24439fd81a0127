import json
from pathlib import Path

import pytest
from scipy.stats import binomtest

import taskcg
from taskcg import audit_programs, cli

TRAIN = ["walk and run", "jump"]
TEST = {  # a literal line, a twin, and two new ones
    "jump": "I_JUMP",
    "run after walk": "I_WALK I_RUN",
    "look": "I_LOOK",
    "run twice": "I_RUN I_RUN",
}
LINES = [f"IN: {command} OUT: {actions}" for command, actions in TEST.items()]
WRITTEN = TEST | {"look": ""}


def scores(predictions, test=LINES):
    report = audit_programs(TRAIN, test, "scan", predictions=predictions)
    return report.predictions[0], " ".join(report.warnings)


def backwards(form):
    return "".join(form.format(*pair) for pair in reversed(WRITTEN.items()))


@pytest.mark.parametrize(
    ("name", "text", "how"),
    [
        ("p.txt", "\n".join(WRITTEN.values()) + "\n\n\n", "line"),
        ("p.csv", "prediction\n" + "\n".join(WRITTEN.values()), "line"),
        ("p.txt", "source\tprediction\n" + backwards("{}\t{} \n"), "source"),
        ("p.txt", backwards("IN: {} OUT: {}\n"), "source"),
        ("p.jsonl", backwards('{{"source": "IN: {}", "prediction": "{}"}}\n'), "source"),
    ],
)
def test_every_form_scores_the_same(tmp_path, name, text, how):
    (tmp_path / name).write_text(text)
    found, warnings = scores(tmp_path / name)
    assert found["accuracy"] == {"all": 0.75, "literal": 1, "twin": 1, "new": 0.5}
    assert (found["matched_by"], warnings) == (how, "")
    expected = binomtest(3, 4).proportion_ci(method="wilson")
    assert found["interval"]["all"] == pytest.approx(list(expected), abs=1e-4)


def test_missing_and_surplus_predictions_are_named_and_not_counted():
    pairs = [("walk", "I_WALK"), ("jump", "I_JUMP"), ("jump", "again"), ("look", None)]
    found, warnings = scores([{"source": s, "prediction": p} for s, p in pairs], LINES)
    assert (found["missing"], found["surplus"]) == ([2, 3, 4], [1, 3])
    assert found["accuracy"] == {"all": 1, "literal": 1, "twin": None, "new": None}
    assert "missing, and so not scored, for the test's lines 2, 3, 4" in warnings


@pytest.mark.parametrize(("count", "missing", "surplus"), [(3, [4], []), (5, [], [5])])
def test_so_are_those_that_are_matched_by_line(count, missing, surplus):
    found, warnings = scores([*TEST.values(), "I_RUN"][:count])
    assert (found["missing"], found["surplus"], found["accuracy"]["all"]) == (missing, surplus, 1)
    assert "shifts all after it" in warnings


def test_a_repeated_line_takes_its_predictions_in_turn_or_else_the_only_one():
    def accuracy(*written):
        rows = [{"source": "jump", "prediction": text} for text in written]
        return scores(rows, LINES[:1] * 2)[0]["accuracy"]["all"]

    assert (accuracy("I_JUMP"), accuracy("I_JUMP", "I_RUN")) == (1, 0.5)


def test_a_source_with_other_leaves_is_no_match():
    rows = [
        {"source": s, "target": "x", "prediction": "A1 B2"} for s in ("copy A1 B2", "echo C1 D2")
    ]
    report = audit_programs(["shift A1 B2"], ["copy A1 B2", "echo A1 B2"], "pcfg", predictions=rows)
    (found,) = report.predictions
    assert [found[name] for name in ("missing", "surplus", "other_targets")] == [[2], [2], [1]]


def test_a_gap_that_comes_from_size_alone_goes_once_size_is_matched():
    """Short programs are all right and mostly twins; long ones are all wrong and mostly new."""
    language = {"INPUTS": [0], "INTERPRETER": lambda p, x: p[0], "TARGET": lambda line: line[0]}
    test = ["a1", "a2", "a3", "b1", "a 1", "b 1", "b 2", "b 3"]
    written = [line[0] if " " not in line else "no" for line in test]
    (found,) = audit_programs(["a"], test, language, predictions=written).predictions
    assert found["gap"]["twin"] == {"raw": 0.5, "matched": 0}


def test_predictions_need_targets():
    language = {"INPUTS": [0, 1], "INTERPRETER": lambda p, x: x}
    with pytest.raises(ValueError, match="predictions need targets"):
        audit_programs(["a"], ["b"], language, predictions=["0"])


@pytest.mark.parametrize("style", taskcg.STYLES)
def test_an_export_is_right_and_its_predictions_come_back(tmp_path, capsys, style):
    out, back = tmp_path / "examples.jsonl", tmp_path / "back.jsonl"
    flags = ["--style", style, "--seed", "1", "--examples", "1", "--test-examples", "48"]
    assert cli.main(["export", "within_k:k=3", *flags, "--out", str(out)]) == 0
    rows = [json.loads(line) for line in out.read_text().splitlines()]
    diverse, split = taskcg.benchmark("diverse"), taskcg.WithinK(k=3)
    sides = [{tuple(r["task"].split()) for r in rows if r["split"] == s} for s in ("train", "test")]
    assert sides == [*map(set, split.tasks(diverse, 1))] and len(rows) == 96 + 48
    for number, row in enumerate(rows):
        assert list(row) == ["id", "split", "task", "prompt", "answer"] and row["id"] == number
        _, *task, _, first, _, second, _ = row["prompt"].split()
        steps = diverse.steps(task, first, second)[0 if style == "steps" else -1 :]
        assert row["answer"] == " <SEP> ".join(s[:12].ljust(12, "_") for s in steps) + " <END>"

    tasks = taskcg.audit(split, seed=1).tasks
    twins = {" ".join(task) for task in tasks.task[tasks.twins > 0]}
    written = [
        {"id": float(row["id"]), "prediction": row["answer"] if row["task"] in twins else "no"}
        for row in reversed(rows[96:])
    ]
    back.write_text("\n".join(map(json.dumps, written)))
    capsys.readouterr()
    assert cli.main(["audit", str(out), "--predictions", str(back), "--format", "json"]) == 0
    whole = json.loads(capsys.readouterr().out)
    assert whole["counts"]["twin"] == 2 * len(twins) > 0 and whole["warnings"] == []
    accuracy = whole["predictions"][0]["accuracy"]
    assert (accuracy["twin"], accuracy["new"]) == (1, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["within:k=3"], "Did you mean within_k"),
        (["within_k"], "k is missing"),
        (["twin_free:k=3,treshold=0.5"], "Did you mean threshold"),
        (["within_k:k=2", "--examples", "1000000000"], "1 to 2,000,000 examples"),
        (["within_k:k=2", "--benchmark", "scan"], "scan is a language of programs"),
    ],
)
def test_a_bad_export_is_refused(capsys, arguments, message):
    assert cli.main(["export", *arguments]) == 1 and message in capsys.readouterr().err


def test_a_list_of_files_is_several_models(tmp_path):
    files = [tmp_path / "a.txt", str(tmp_path / "b.txt")]
    for file, written in zip(files, (TEST, WRITTEN), strict=True):
        Path(file).write_text("\n".join(written.values()))
    found = audit_programs(TRAIN, LINES, "scan", predictions=files).predictions
    assert [scores["accuracy"]["all"] for scores in found] == [1, 0.75]
