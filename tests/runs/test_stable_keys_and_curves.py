"""Behaviour that stored runs depend on.

If a change is meant to alter these values, raise METHOD in taskcg/runs/run.py, which marks every
stored run as outdated, and then update them. The files in format_1/ never change.
"""

import json
import shutil

import pandas as pd
import pytest
from helpers import ROOT, tiny

import taskcg
from taskcg import Random, SharedClasses, WithinK
from taskcg.model import ModelConfig, Transformer
from taskcg.runs.records import is_built_in
from taskcg.runs.store import Store, is_current, read_checkpoint, run_of

ADAMW = {"optimiser": "adamw", "examples": 50, "schedule": "cosine"}


def test_keys():
    runs = [
        tiny(),
        tiny(profile="paper", benchmark="diverse", split=WithinK(k=2, slots=7), seed=3),
        tiny(profile="fast", style="direct", split=SharedClasses(n=25, as_published=True)),
        tiny(profile="fast", benchmark="diverse", split=Random(n=10)),
    ]
    keys = ["206cfc4405343dcb", "7cc4d8dbd3b7004d", "ab96d554d185799e", "26d20f1259c6040b"]
    assert [run.key for run in runs] == keys


@pytest.mark.parametrize(
    ("run", "first", "losses"),
    [
        (
            tiny(),
            "<START> f6 f1 <SEP> bhtzyd <SEP> lyqcme <SEP> xehbpa <END>",
            [3.613, 3.396, 3.32, 3.304],
        ),
        (
            tiny(benchmark="diverse", style="direct", positions="absolute", changes=ADAMW),
            "<START> shift union <SEP> nygorx <SEP> hraeok <SEP> ozhpsyraek__ <END>",
            [3.532, 2.891, 2.615, 2.372],
        ),
    ],
)
def test_the_first_example_and_the_loss_curve(run, first, losses):
    assert run.prompts.decode(run.examples()[0]) == first
    curve = taskcg.fit(run, "cpu")[1].curve
    assert [point.loss for point in curve[::3]] == pytest.approx(losses, abs=0.003)


def test_a_record_and_a_checkpoint_of_format_1_still_open():
    folder = ROOT / "tests" / "format_1"
    record = taskcg.load_record(next(folder.glob("runs/diverse-steps-*")))
    (row,) = (row for row in record.rows() if row["eval_k"] == 1)
    assert (row["split"], row["examples"], row["baseline"]) == ("within_k", 64, 5 / 64)
    assert (len(record.by_task()), len(record.by_task(2)), len(record.curve)) == (3, 30, 10)
    model = read_checkpoint(
        Store(folder).checkpoint_path(record), record, Transformer(ModelConfig(**record.shape))
    )
    prompts = taskcg.Prompts(taskcg.benchmark("diverse"), "steps", 2)
    logits = model(prompts.example(("id", "sort"), "dcfoji", "sewlrz")[None, :-1])
    assert logits[0, -1, :3].tolist() == pytest.approx([-0.1679, -0.2746, -0.3239], abs=1e-3)


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/format_1/runs/*")), ids=lambda p: p.stem)
def test_every_kind_of_run_of_format_1_opens_whole_and_is_found_again(path, tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "format_1", tmp_path / "outputs")
    record, stored = taskcg.load_record(path), json.loads(path.read_bytes())
    assert stored.items() <= record.model_dump(mode="json").items()
    assert record in taskcg.load_records(folder, "tiny")
    weights = read_checkpoint(
        Store(folder).checkpoint_path(record), record, Transformer(ModelConfig(**record.shape))
    )
    if run := run_of(record):  # a record holds no code, so a user's modules give no run
        assert taskcg.load_record(run, folder) == record
        assert taskcg.load_model(run, folder).norm.weight.equal(weights.norm.weight)


def test_the_committed_runs_are_current_and_in_the_summary_and_all_but_these_fitted():
    committed = [r for r in Store(ROOT / "outputs").records() if r.run["profile"] != "tiny"]
    summary = pd.read_csv(ROOT / "outputs" / "summary.csv")
    assert sorted(record.key for record in committed) == sorted(set(summary.run))
    assert [r.name for r in committed if not is_current(r)] == []
    # 14, 16 and 17 try settings that may be too hard, and report their runs. 01 reports its one.
    underfit = summary[summary.underfit].drop_duplicates("run").fillna({"layers": 0})
    about = ["profile", "benchmark", "model", "style", "split", "k", "layers", "seed"]
    assert underfit[about].to_numpy().tolist() == [
        *(["fast", "uniform", "GRU", "direct", "held_out_pairs", 5, 0, s] for s in range(3)),
        *(["fast", "uniform", "GRU", "direct", "held_out_prefixes", 5, 0, s] for s in range(3)),
        *(["fast", "uniform", "GRU", "direct", "longer", 4, 0, s] for s in range(3)),
        *(["fast", "uniform", "GRU", "direct", "mixed_k", 5, 0, s] for s in range(3)),
        ["fast", "uniform", "transformer", "direct", "mixed_k", 5, 2, 0],
        ["fast", "uniform", "transformer", "direct", "mixed_k", 6, 2, 2],
        ["fast", "uniform", "transformer", "steps", "mixed_k", 5, 3, 0],
        ["fast", "uniform", "transformer", "steps", "within_k", 3, 3, 25],
        ["fast", "uniform.12", "transformer", "direct", "held_out_prefixes", 4, 5, 0],
        ["fast", "uniform.24", "transformer", "direct", "mixed_k", 3, 4, 2],
        *(["fast", "uniform.24", "transformer", "direct", "within_k", 3, 3, s] for s in range(3)),
        *(["paper", "uniform.61", "transformer", "direct", "within_k", 2, 3, s] for s in range(2)),
    ]


def test_every_committed_run_of_a_built_in_benchmark_keeps_its_key():
    records = [r for r in Store(ROOT / "outputs").records() if is_built_in(r.run["benchmark"])]
    records = [record for record in records if "model" not in record.run]  # 12 asks for those
    assert {run_of(record).key for record in records} == {record.key for record in records} != set()
