"""Chains of letter modules, exported and audited as programs."""

import json

import pytest

import taskcg
import twinaudit
from taskcg import audit_programs, cli


def test_chains_of_letter_modules_are_a_language_too():
    train, test = taskcg.WithinK(k=3).tasks(taskcg.benchmark("diverse"))
    report = audit_programs([*map(" ".join, train)], [*map(" > ".join, test + train[:2])])
    assert report.counts == taskcg.audit((train, test)).counts | {"test": 26, "literal": 2}
    assert 0 < report.counts["twin"] < 24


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


def test_both_packages_refuse_with_one_error():
    assert taskcg.InputError is twinaudit.InputError
    with pytest.raises(taskcg.InputError, match="Did you mean scan"):
        audit_programs(["walk"], ["run"], "scam")


def exported(tmp_path, style, answer_of, **options):
    """The scores of a model that answers each test row, from its task and its inputs."""
    text = taskcg.export(tmp_path / "e.jsonl", "within_k:k=3", "diverse", style=style, **options)
    rows = [json.loads(line) for line in text.splitlines()]
    train = {tuple(row["task"].split()) for row in rows if row["split"] == "train"}
    answers = [
        {
            "id": r["id"],
            "prediction": answer_of(r["task"].split(), r["prompt"].split()[5::2], train),
        }
        for r in rows
        if r["split"] == "test"
    ]
    report = audit_programs(tmp_path / "e.jsonl", predictions=answers)
    (scores,) = report.predictions
    assert f"novel: {scores['novel']:.3f} of" in str(report)
    return scores["accuracy"]["all"], scores["final"], scores["novel"]


DIVERSE, FEW = taskcg.benchmark("diverse"), {"examples": 1, "test_examples": 240}


@pytest.mark.parametrize(
    ("style", "written", "scores"),
    [
        ("direct", lambda steps: steps[-1], (1, 1, 1)),
        ("direct", lambda steps: f' "{steps[-1] or "_"}"\n', (1, 1, 1)),
        ("direct", lambda steps: "x" + steps[-1][:10], (0, 0, 0)),
        ("steps", lambda steps: "\n".join(step or "_" for step in steps), (1, 1, 1)),
        ("steps", lambda steps: ", ".join(steps), (1, 1, 1)),
        ("steps", lambda steps: "\n".join(steps), (1, 1, 1)),
        ("steps", lambda steps: steps[-1], (0, 1, 1)),
    ],
)
def test_predictions_for_an_export_may_be_plain_strings(tmp_path, style, written, scores):
    def answer(task, inputs, _):
        return written(DIVERSE.steps(task, *inputs))

    assert exported(tmp_path, style, answer, **FEW) == scores


def test_a_model_that_only_copies_gets_no_novel_answer(tmp_path):
    def copied(task, inputs, train):
        known = {DIVERSE.steps(other, *inputs)[-1][:12] for other in train}
        return answer if (answer := DIVERSE.steps(task, *inputs)[-1][:12]) in known else "wrong"

    full, final, novel = exported(tmp_path, "direct", copied, **FEW)
    assert 0.5 < full == final < 1 and novel == 0


def test_an_export_can_state_its_modules_in_words():
    def first(benchmark):
        split = ([tuple(benchmark.modules)[:2]], [tuple(benchmark.modules)[1::-1]])
        text = taskcg.export(None, split, benchmark, examples=1, test_examples=1, describe=True)
        return json.loads(text.splitlines()[0])

    row, uniform = first(DIVERSE), taskcg.benchmark("uniform", seed=3)
    assert "1. sort: The letters in alphabetical order.\n2. concatenate:" in row["instruction"]
    assert all(f'"{text}"' in row["instruction"] for text in row["prompt"].split()[4::2])
    assert f"1. f1: Each letter replaced: a by {uniform.steps(['f1'], 'a')[0]}, b by" in str(
        first(uniform)
    )
    with pytest.raises(taskcg.InputError, match="module flip in words, give it a docstring"):
        first(taskcg.benchmark({"flip": lambda text: text[::-1], "chop": lambda text: text[1:]}))
