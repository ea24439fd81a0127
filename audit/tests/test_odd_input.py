"""Files and languages that could give a wrong number, or a traceback."""

import pandas as pd
import pytest

from twinaudit import audit_programs
from twinaudit.errors import InputError

SUMS = {"INPUTS": range(8), "INTERPRETER": lambda p, x: eval(p, {"x": x})}
TEST = pd.DataFrame({"program": ["2*x", "x+3"], "question": ["a", "b"], "target": [2, 4]})
BACKWARDS = pd.DataFrame({"prediction": [4, 2]})


def accuracy(test, predictions, language=SUMS, **options):
    report = audit_programs(["x+x"], test, language, predictions=predictions, **options)
    return report.predictions[0]["accuracy"]["all"]


@pytest.mark.parametrize(
    "more", [{"question": ["b", "a"]}, {"example_id": [1, 0]}, {"idx": [1, 0]}]
)
def test_predictions_that_show_another_order_are_not_matched_by_line(more):
    with pytest.raises(InputError, match=next(iter(more))):
        accuracy(TEST, BACKWARDS.assign(**more))
    assert accuracy(TEST, BACKWARDS[::-1].assign(question=["a", "b"], run_id=7, idx=[0, 1])) == 1


def test_an_index_with_no_name_must_count_the_rows(tmp_path):
    BACKWARDS[::-1].reset_index(drop=True).to_csv(file := tmp_path / "p.csv")
    assert accuracy(TEST, file) == 1
    BACKWARDS.set_axis([1, 0]).to_csv(file)
    with pytest.raises(InputError, match="row index"):
        accuracy(TEST, file)


def test_an_index_with_a_name_is_a_column(tmp_path):
    TEST.assign(id=[5, 6]).set_index("id").to_parquet(test := tmp_path / "test.parquet")
    assert accuracy(test, BACKWARDS.assign(id=[6, 5]).set_index("id")) == 1
    (train := tmp_path / "train.txt").write_text("x+x")
    audit_programs(train, test, SUMS).fix(tmp_path / "mended")
    assert pd.read_parquet(tmp_path / "mended" / "test.parquet").index.tolist() == [6]


def test_a_language_that_reads_its_own_column_gets_the_predicted_program():
    language = SUMS | {"COLUMNS": ["SQL"], "ROW": lambda row: {"program": row["sql"]}}
    rows = [{"SQL": "2*x"}, {"SQL": "x+3"}]
    report = audit_programs(rows, rows, language, predictions=["x+x", "x"], predicted="programs")
    assert report.predictions[0]["accuracy"]["all"] == 0.5


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ({"ROW": lambda row: {"whole": {}}}, "unhashable"),
        ({"ROW": lambda row: {"inputs": 3}}, "must be a list"),
        ({"ROW": lambda row: {"target": (n for n in [1])}}, "generator"),
        ({"LOOSER": str.split}, "LOOSER fails on every line: it must return a str"),
        ({"SIZE": lambda program: 1 / 0}, "SIZE fails on every line: ZeroDivisionError"),
        ({"PREDICTION": str.strip}, "PREDICTION fails on every line: it must return a dict"),
        ({"MEGABYTES": None}, "numbers above 0"),
    ],
)
def test_a_language_that_never_works_is_refused(names, cause):
    with pytest.raises(InputError, match=cause):
        accuracy(TEST, ["2", "4"], SUMS | names)


def test_a_program_that_interrupts_or_ends_its_process_costs_only_its_line():
    test = ["2*x", "exec('raise KeyboardInterrupt')", "__import__('os')._exit(0)"]
    assert [*audit_programs(["x+x"], test, SUMS).lines.kind] == ["twin", "undecided", "undecided"]


def test_a_gap_in_a_series_is_no_program():
    with pytest.raises(InputError, match="line 2: it holds no program"):
        audit_programs(["x+x"], pd.Series(["2*x", float("nan")]), SUMS)


def test_json_of_whole_columns_is_refused(tmp_path):
    TEST.to_json(test := tmp_path / "test.json")
    with pytest.raises(InputError, match="whole columns"):
        audit_programs(["x+x"], test, SUMS)


def test_a_downloaded_folder_is_read_without_its_cache(tmp_path):
    files = {"train-0.txt": "x+x", "test-0.txt": "2*x", ".cache/train-0.txt.metadata": "1"}
    (tmp_path / ".cache").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert audit_programs(tmp_path, None, SUMS).counts["twin"] == 1


@pytest.mark.parametrize(
    ("test", "companion", "left"),
    [
        ("2*x\nx+3\n\n", "\na\nb\n", "\nb\n"),
        ("x+3\n2*x\nx\n", "a\n\nc\n\n", "a\nc\n\n"),
        ("x+3\n\n2*x\n", "a\nb\n\n", "a\n\n"),
        ("2*x\nx+3\n", "a\n\n", "\n"),
    ],
)
def test_blank_lines_keep_a_companion_in_step(tmp_path, test, companion, left):
    for name, text in {"train": "x+x", "test": test, "questions": companion}.items():
        (tmp_path / name).write_text(text)
    report = audit_programs(tmp_path / "train", tmp_path / "test", SUMS)
    report.fix(tmp_path / "mended", companions=[tmp_path / "questions"])
    assert (tmp_path / "mended" / "questions").read_text() == left


def test_scan_lines_that_name_their_command_are_never_matched_by_line_alone():
    def accuracy(*lines):
        report = audit_programs(["look"], ["walk", "run", "jump"], "scan", predictions=[*lines])
        return report.predictions[0]["accuracy"]["all"]

    walk, run, jump = "IN: walk OUT: I_WALK", "in: run out: I_RUN", "IN: jump OUT: I_JUMP"
    assert accuracy(jump, walk, run) == accuracy(walk, "I_RUN", jump) == 1
    with pytest.raises(InputError, match="repeats"):
        accuracy(run, "I_JUMP", walk)
