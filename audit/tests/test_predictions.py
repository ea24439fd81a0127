import random
from pathlib import Path

import pandas as pd
import pytest
from scipy.stats import binomtest

from twinaudit import audit_programs

TRAIN = ["walk and run", "jump"]
TEST = {  # a literal line, a twin, and two new ones
    "jump": "I_JUMP",
    "run after walk": "I_WALK I_RUN",
    "look": "I_LOOK",
    "run twice": "I_RUN I_RUN",
}
LINES = [f"IN: {command} OUT: {actions}" for command, actions in TEST.items()]
WRITTEN = TEST | {"look": ""}
SUMS = {"INPUTS": range(-5, 15), "INTERPRETER": lambda p, x: eval(p, {"x": x})}
ROWS = [  # a twin of x+x, and a new line
    {"task_id": 7, "prompt": "twice", "program": "2*x", "target": 8},
    {"task_id": 1000, "prompt": "one more", "program": "x+1", "target": 5},
]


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
    assert found["accuracy"] == {
        "all": 0.75,
        "literal": 1,
        "twin": 1,
        "undecided": None,
        "new": 0.5,
    }
    assert (found["matched_by"], warnings) == (how, "")
    expected = binomtest(3, 4).proportion_ci(method="wilson")
    assert found["interval"]["all"] == pytest.approx(list(expected), abs=1e-4)


def test_a_missing_or_null_answer_is_wrong_and_named():
    found, warnings = scores(
        [{"source": "jump", "pred": "I_JUMP"}, {"source": "look", "pred": None}]
    )
    assert (found["accuracy"]["all"], found["missing"]) == (0.25, [2, 3, 4])
    assert "counts as wrong, for the test's lines 2, 3, 4" in warnings


@pytest.mark.parametrize("form", ["IN: {}", "IN: {} OUT:", "{}"])
def test_the_interpreter_never_supplies_a_prediction(form):
    assert scores([*map(form.format, TEST)])[0]["accuracy"]["all"] == 0


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["8"], "has 1 lines for 2 test lines"),
        (["8", "5", "5"], "has 3 lines for 2 test lines"),
        ([{"task_id": 8, "prediction": 8}], "line 1: its task_id 8 is not the test's"),
        ([{"task_id": 7, "passed": True}] * 2, "line 2: its task_id 7 repeats"),
        ([{"task_id": 7, "prompt": "thrice", "prediction": 8}], "by task_id, but its prompt is"),
        ([{"doc_id": 1, "doc": {"program": "2*x"}, "acc": 1}], "by doc_id, but its program is"),
        ([{"doc_id": 2, "acc": 1}], "its doc_id 2 is not the test's"),
        ([{"doc_id": 0, "acc": 0.5}], "acc is 0.5, not true, false"),
        ([{"doc_id": 0, "filtered_resps": ["8", "9"]}], "must hold one response"),
        ([{"target": 5, "prediction": 5}, {"target": 8, "prediction": 8}], "but its target is"),
        ([{"source": "x", "prediction": 8}], "its source 'x' is not the test's"),
    ],
)
def test_predictions_that_may_belong_to_other_lines_are_refused(rows, message):
    with pytest.raises(ValueError, match=message):
        audit_programs(["x+x"], ROWS, SUMS, predictions=rows)


def test_ids_that_the_test_lacks_are_refused():
    with pytest.raises(ValueError, match="has a column id, but the test has no id"):
        scores([{"id": n, "prediction": "I_JUMP"} for n in range(4)])


def test_a_harness_may_give_answers_or_verdicts():
    def sample(n, text, **more):
        doc = {"task_id": ROWS[n]["task_id"], "prompt": ROWS[n]["prompt"]}
        return {"doc_id": n, "doc": doc, "resps": [[text]], "filtered_resps": [text], **more}

    models = {
        "by id": [{"task_id": 1000, "prediction": 0}, {"task_id": 7, "prediction": 8}],
        "samples": [sample(1, "0"), sample(0, " 8")],
        "scored": [sample(1, "5", exact_match=0.0), sample(0, "It is 8", exact_match=1.0)],
        "numbered": [{"doc_id": 1, "acc": 0}, {"doc_id": 0, "acc": 1}],
        "results": [{"task_id": n, "completion": "", "passed": n == 7} for n in (1000, 7)],
    }
    for found in audit_programs(["x+x"], ROWS, SUMS, predictions=models).predictions:
        assert [found["accuracy"][kind] for kind in ("all", "twin", "new")] == [0.5, 1, 0]


def test_neither_the_order_nor_the_spelling_of_ids_changes_a_score(tmp_path):
    rng = random.Random(0)
    test = [{"id": 990 + n, "program": f"x * {n}", "target": n} for n in range(1, 41)]
    rows = [{"id": row["id"], "prediction": row["target"] * rng.randrange(2)} for row in test]
    for n, form in enumerate(["{}", "{}.0", "{:,}", "{:.3E}", " {},00", "{:06}"]):
        shuffled = pd.DataFrame(rng.sample(rows, len(rows)))
        shuffled.assign(id=shuffled.id.map(form.format)).to_csv(tmp_path / f"{n}.csv")
    train = [f"{n} * x" for n in range(20)]
    found = audit_programs(train, test, SUMS, predictions=[*tmp_path.iterdir()]).predictions
    assert len(found) == 6 and all(f | {"file": 0} == found[0] | {"file": 0} for f in found)
    assert found[0]["accuracy"]["all"] == sum(row["prediction"] > 0 for row in rows) / 40


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_an_answer_is_right_by_its_value_in_every_format(tmp_path, suffix):
    pairs = [(8.0, "8"), ([3, 4], "[3,4]"), (0.3, "0.30000000000000004"), ("1,000", "1000")]
    pairs += [("a b", " a  b"), ("007", "7"), (3, "-" * 8000), (3, "[" * 8000), (3, "9" * 8000)]
    frame = pd.DataFrame({"program": "x", "target": [target for target, _ in pairs]})
    frame.to_csv(tmp_path / "test.csv")
    frame.to_json(tmp_path / "test.jsonl", orient="records", lines=True)
    written = [text for _, text in pairs]
    report = audit_programs(["x"], tmp_path / f"test{suffix}", SUMS, predictions=written)
    assert report.predictions[0]["accuracy"]["all"] == round(5 / 9, 4)


@pytest.mark.parametrize("number", ["0,5", "1.000", "1\xa0000"])
def test_a_number_that_depends_on_the_spreadsheets_language_is_refused(tmp_path, number):
    (path := tmp_path / "a.csv").write_text(
        f"program;target;prediction\nx;{number};{number}", "utf-8"
    )
    for test, written in ((path, ["1"]), ([{"program": "x", "target": 1}], path)):
        with pytest.raises(ValueError, match=r"line 2: .* two different numbers"):
            audit_programs(["x"], test, SUMS, predictions=written)


def test_predicted_programs_run_only_when_asked(tmp_path):
    mark = tmp_path / "ran"
    test = [{"program": program, "target": 0} for program in ["2*x", "x+1", "x", "x", "x", "0"]]
    written = ["2*x", "1+x", "abs(x)", "x +", f"open({str(mark)!r}, 'w').close()", "x*0"]
    audit_programs(["x"], test, SUMS, predictions=written)
    assert not mark.exists()
    (found,) = audit_programs(
        ["x"], test, SUMS, predictions=written, predicted="programs"
    ).predictions
    assert (found["accuracy"]["all"], found["undecided"], mark.exists()) == (0.3333, [6], True)


def test_a_repeated_line_takes_its_predictions_in_turn_or_else_the_only_one():
    def accuracy(*written):
        rows = [{"source": "jump", "prediction": text} for text in written]
        return scores(rows, LINES[:1] * 2)[0]["accuracy"]["all"]

    assert (accuracy("I_JUMP"), accuracy("I_JUMP", "I_RUN")) == (1, 0.5)


def test_a_source_with_other_leaves_is_no_match():
    rows = [{"source": "echo C1 D2", "prediction": "C1 D2 D2"}]
    with pytest.raises(ValueError, match="its source 'echo C1 D2' is not the test's"):
        audit_programs(["shift A1 B2"], ["echo A1 B2"], "pcfg", predictions=rows)


def test_undecided_lines_enter_neither_gap():
    test = [{"program": program, "target": 1} for program in ("2*x", "-x", "x*0", "y")]
    (found,) = audit_programs(["x+x", "0"], test, SUMS, predictions=[1, 0, 0, 1]).predictions
    assert (found["gap"]["twin"]["raw"], found["accuracy"]["undecided"]) == (1, 0.5)


def test_a_gap_that_comes_from_size_alone_goes_once_size_is_matched():
    """Short programs are all right and mostly twins; long ones are all wrong and mostly new."""
    language = {"INPUTS": [None], "INTERPRETER": lambda p, x: p[0], "TARGET": lambda line: line[0]}
    test = ["a1", "a2", "a3", "b1", "a 1", "b 1", "b 2", "b 3"]
    written = [line[0] if " " not in line else "no" for line in test]
    (found,) = audit_programs(["a"], test, language, predictions=written).predictions
    assert found["gap"]["twin"] == {"raw": 0.5, "matched": 0}


def test_predictions_need_targets():
    language = {"INPUTS": [0, 1], "INTERPRETER": lambda p, x: x}
    with pytest.raises(ValueError, match="predictions need targets"):
        audit_programs(["a"], ["b"], language, predictions=["0"])


def test_a_list_of_files_is_several_models(tmp_path):
    files = [tmp_path / "a.txt", str(tmp_path / "b.txt")]
    for file, written in zip(files, (TEST, WRITTEN), strict=True):
        Path(file).write_text("\n".join(written.values()))
    found = audit_programs(TRAIN, LINES, "scan", predictions=files).predictions
    assert [scores["accuracy"]["all"] for scores in found] == [1, 0.75]


@pytest.mark.parametrize(
    "rows",
    [
        [{"task_id": 7, "target": 5, "prediction": 5}, {"task_id": 1000, "prediction": 8}],
        [{"doc_id": 0, "target": 5, "acc": 1}],
        [{"doc_id": 0, "doc": {"target": 5}, "filtered_resps": ["5"]}],
        [{"prompt": "twice", "target": 5, "prediction": 5}],
        [{"source": "2*x", "target": 5, "prediction": 5}],
    ],
)
def test_predictions_with_other_targets_are_refused_however_they_are_matched(rows):
    with pytest.raises(ValueError, match=r"line 1: it is matched by .*, but its target is not"):
        audit_programs(["x+x"], ROWS, SUMS, predictions=rows)


def test_the_targets_of_predictions_are_held_against_those_that_the_language_gives():
    rows = [{"target": actions, "prediction": actions} for actions in TEST.values()]
    assert scores(rows)[0]["accuracy"]["all"] == 1
    with pytest.raises(ValueError, match="by line, but its target is not"):
        scores(rows[::-1])
