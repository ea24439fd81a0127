"""Which stored runs are judged, and what is refused."""

import runpy
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT

import taskcg
from taskcg.claims import verdicts
from taskcg.claims.design import settings
from taskcg.claims.rules import CLAIMS
from taskcg.runs.records import POINT
from taskcg.splits.kinds import SPLIT_PARAMETERS


def folder_with(folder, *patterns):
    (folder / "runs").mkdir()
    for pattern in patterns:
        for path in ROOT.glob(f"outputs/runs/{pattern}-*"):
            shutil.copy(path, folder / "runs")
    return folder


def test_the_defaults_give_the_published_table():
    published = pd.read_csv(ROOT / "outputs" / "verdicts.csv", dtype={"seeds": str})
    assert taskcg.verdicts()[0].to_dict("list") == published.to_dict("list")


def test_the_published_verdicts_are_those_that_07_explains():
    """07's sentences are written for these. If a run changes one, reread that claim's sentences."""
    published = pd.read_csv(ROOT / "outputs" / "verdicts.csv")
    assert published.groupby("verdict").claim.agg(list).to_dict() == {
        "holds": [1, 2, 3, 10, 14, 15, 16, 17, 18, 19, 22],
        "partly": [4, 7, 8, 9],
        "does not hold": [11, 13, 20],
        "inconclusive": [5, 6, 12, 21],
    }


def test_one_run_decides_no_claim(tmp_path):
    claims, _ = taskcg.verdicts("paper", outputs=folder_with(tmp_path, "*-seed0-paper"))
    assert claims.verdict.tolist() == ["not tested"] * 10 + ["inconclusive"] + ["not tested"] * 11


def test_underfit_runs_are_no_evidence(tmp_path):
    shutil.copytree(ROOT / "tests" / "format_1" / "runs", tmp_path / "runs")
    assert set(taskcg.verdicts("tiny", outputs=tmp_path)[0].verdict) == {"not tested"}


@pytest.mark.parametrize(
    ("other", "counts"),
    [
        ({}, True),
        ({"changes": {"layers": 5, "steps": 6000, "loss": "written"}}, False),
        ({"split": taskcg.MixedK(k=6)}, False),
        ({"split": taskcg.Random(n=50)}, False),
        ({"split": taskcg.WithinK(k=6, slots=8)}, False),
        ({"split": taskcg.Custom(train=[("f1", "f2")], test=[("f2", "f1")])}, False),
        ({"benchmark": "uniform.8"}, False),
        ({"positions": "rotary"}, False),
    ],
)
def test_runs_of_other_experiments_enter_no_cell(monkeypatch, other, counts):
    """A stored run of claim 9 is given other settings. A run of neither claim keeps it company."""
    model = {"benchmark": "uniform", "style": "steps", "positions": "absolute"}
    record, company = (
        taskcg.load_record(taskcg.Run(**model, split=f"within_k:k={k},slots=7"), ROOT / "outputs")
        for k in (6, 2)
    )
    run = taskcg.Run(**record.run | other)
    scores = dict.fromkeys({2, 6}, record.evaluations[6])
    made_up = {"run": run.stored_settings, "name": run.name, "evaluations": scores}
    records = [record.model_copy(update=made_up), company]
    monkeypatch.setattr(verdicts, "load_records", lambda *_, **__: records)
    monkeypatch.setattr(verdicts, "CLAIMS", [CLAIMS[number - 1] for number in (9, 13)])
    assert verdicts.verdicts()[1].tasks.any() == counts


def test_the_plan_gives_every_cell_five_seeds():
    plan = runpy.run_path(str(ROOT / "scripts" / "planned_runs.py"))["stages"]()
    runs = [run for stage in ("figures_2_3", "five_seeds") for run in plan[stage]]
    rows = pd.DataFrame(
        dict(run) | dict(run.split, split=run.split.name)
        for run in runs
        if run.profile == "thorough" and not run.changes
    )
    seeds = (
        rows.reindex(columns=[*POINT, "seed"])
        .astype(SPLIT_PARAMETERS)
        .groupby(POINT, dropna=False)
        .seed.nunique()
        .reset_index()
    )
    for claim in CLAIMS:
        for part in (part for statement in claim.statements for part in statement.parts):
            wanted = settings().query(f"({claim.where}) and ({part.where})")
            for name, values in part.each.items():
                wanted = wanted[wanted[name].isin(values)]
            assert wanted.merge(seeds, "left").seed.fillna(0).min() >= 5, part.label


def test_a_folder_without_runs_is_refused_and_not_made(tmp_path):
    with pytest.raises(taskcg.InputError, match="outptus"):
        taskcg.verdicts(outputs=tmp_path / "outptus")
    assert not list(tmp_path.iterdir())


def test_a_profile_that_no_run_has_is_refused(tmp_path):
    with pytest.raises(taskcg.InputError, match="no fast run"):
        taskcg.verdicts("fast", outputs=folder_with(tmp_path, "*-seed0-paper"))


@pytest.mark.parametrize("seeds", [7, [0, 7], np.arange(8, 10), [], "0", [0.5], {1}])
def test_seeds_that_no_run_has_are_refused(tmp_path, seeds):
    with pytest.raises(taskcg.InputError, match=r"runs have the seeds \[0\]"):
        taskcg.verdicts("paper", seeds, folder_with(tmp_path, "*-seed0-paper"))


def test_only_the_seeds_asked_for_and_the_runs_that_both_profiles_have_count(tmp_path):
    folder_with(tmp_path, "*-direct-*-within_k-k2-*-seed[01]-fast")
    alone = taskcg.verdicts("fast", outputs=tmp_path)[1].query("seeds > 0")
    shared = taskcg.verdicts("fast", 1, tmp_path, shared_with="thorough")[1].query("seeds > 0")
    assert (set(alone.claim), set(shared.claim)) == ({1, 2, 3}, {1, 2})  # claim 3 is on diverse
    assert (alone.seeds.max(), shared.seeds.max()) == (2, 1)


def test_shared_records_are_the_same_settings_from_either_side(tmp_path):
    model = "diverse-steps-relative-within_k"
    folder_with(
        tmp_path, f"{model}-k[23]-slots7-seed0-fast", f"{model}-k[34]-slots7-seed0-thorough"
    )
    for ours, theirs in [("fast", "thorough"), ("thorough", "fast")]:
        (record,) = taskcg.load_records(tmp_path, ours, shared_with=theirs)
        assert record.name == f"{model}-k3-slots7-seed0-{ours}"
    with pytest.raises(ValueError, match="Did you mean thorough"):
        taskcg.load_records(tmp_path, shared_with="thorogh")
