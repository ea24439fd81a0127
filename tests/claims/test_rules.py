"""Each rule on made-up results that agree with the paper, and on results that contradict it."""

import shutil
from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, tiny

import taskcg
from taskcg import BENCHMARKS, POSITIONS, STYLES
from taskcg.claims.bootstrap import Evidence
from taskcg.claims.rules import CLAIMS, level
from taskcg.claims.verdicts import judge, outcome, verdict
from taskcg.splits.split import DIALS

SPLITS = [("within_k", k, k, None, k) for k in range(2, 7)]
SPLITS += [("within_k", k, 7, None, other) for k in (2, 3, 4, 5, 6) for other in range(1, 7)]
SPLITS += [(name, 6, 6, n, 6) for name in ("random", "systematic") for n in (10, 100, 500, 600)]
SPLITS += [("shared_classes", 6, 7, n, 6) for n in (0, 2, 25, 73, 144)]
SPLITS += [("equivalents", 6, 7, n, 6) for n in range(1, 7)]
SPLITS = [(*split, None, None, None) for split in SPLITS]
SPLITS += [("shared_groups", 6, 6, None, 6, 0.01, s, None) for s in (0, 0.2, 0.5, 0.6, 0.7, 1)]
SPLITS += [("shared_groups", 6, 6, None, 6, t, 0, None) for t in (0.5, 0.95)]
SPLITS += [
    (f"shifted_{dial}", 6, 6, 100, 6, None, None, alpha)
    for dial, alpha in product(("positions", "pairs"), (0, 0.1, 0.25, 1))
]
ROWS = pd.DataFrame(
    [(*model, *split) for *model, split in product(BENCHMARKS, STYLES, POSITIONS, SPLITS)],
    columns=[
        "benchmark",
        "style",
        "positions",
        "split",
        "k",
        "slots",
        "n",
        "eval_k",
        *list(DIALS)[1:],
    ],
).astype(DIALS)
ROWS = ROWS.assign(run=ROWS.index, seed=0, seen=1.0, underfit=False)
TASKS = pd.DataFrame(
    {"task": [("id", "f1"), ("f1", "id")] * 100, "twin": [True] * 100 + [False] * 100}
)
ID_FIRST = np.array([1, 0] * 100)


def evidence(full, rows=ROWS, gap=lambda row: 0):
    def by_task(key, k):
        row = SimpleNamespace(**rows.loc[key])
        tasks = TASKS.assign(full=full(row), shared=TASKS.index < 200 * row.shared**2)
        return tasks.assign(final=tasks.full + gap(row))

    return Evidence(rows, by_task)


def verdict_on(number, results):
    cells = [outcome(c) for c in CLAIMS[number - 1].rule(results) if not np.isnan(c.value[0])]
    return verdict(pd.DataFrame(cells))


# For each claim, `full` as a function of the run: first as the paper says, and then against it.
WORLDS = {
    1: (lambda r: 0.05, lambda r: 0.06),
    2: (lambda r: 0.95, lambda r: 0.94),
    3: (lambda r: 0.95 if r.slots == 7 else 0.8, lambda r: 0.8 if r.slots == 7 else 0.95),
    4: (lambda r: 0 if (r.benchmark, r.slots) == ("diverse", 2) else 0.9, lambda r: 0.89),
    5: (lambda r: 0.5 * ((r.style, r.positions) == ("steps", "relative")), lambda r: 0.5),
    6: (lambda r: 0.9 * (r.k == 3 and r.eval_k < 6), lambda r: 1.0 * (r.eval_k in (3, 6))),
    7: (lambda r: 0.1 * (r.k == 3), lambda r: 0.04 * (r.k == 3)),
    8: (lambda r: 0.5 * (r.benchmark == "diverse"), lambda r: 0.7),
    10: (lambda r: r.n / 144, lambda r: 1 - r.n / 144),
    11: (lambda r: 1 - ID_FIRST * (TASKS.index < 20), lambda r: ID_FIRST * r.n / 144),
    12: (lambda r: 1.0 * (r.n >= 4 + (r.positions == "absolute")), lambda r: 1.0 * (r.n >= 3)),
    13: (
        lambda r: 1.0 * (r.n > 10 or r.positions == "relative"),
        lambda r: 1.0 * (r.positions == "absolute"),
    ),
    14: (lambda r: 1.0 * (r.split == "random" or r.n == 500), lambda r: r.n / 600),
    15: (lambda r: 1.0 * (r.benchmark == "uniform"), lambda r: 1.0),
    16: (lambda r: 1.0 * (r.split == "random"), lambda r: 1.0 * (r.split == "systematic")),
    17: (lambda r: 1.0 * TASKS.twin, lambda r: 0.5),
    18: (lambda r: 0.6 * r.shared**9, lambda r: 0.59 - 0.5 * r.shared),
    19: (lambda r: r.threshold / 8, lambda r: r.threshold / 10),
    20: (lambda r: {0: 0.5, 0.1: 0.55, 0.25: 0.6, 1: 0.45}[r.alpha], lambda r: r.alpha),
    21: (
        lambda r: (
            1 - 0.05 * (r.alpha > 0) * ((r.benchmark == "diverse") + (r.positions == "absolute"))
        ),
        lambda r: (
            1 - 0.14 * (r.alpha == 1) * ((r.benchmark == "diverse") + (r.positions == "absolute"))
        ),
    ),
    22: (lambda r: 0.9 * (r.alpha < 1), lambda r: 0.89),
}


@pytest.mark.parametrize("number", WORLDS)
def test_a_rule_follows_the_results(number):
    agreeing, contrary = map(evidence, WORLDS[number])
    assert (verdict_on(number, agreeing), verdict_on(number, contrary)) == (
        "holds",
        "does not hold",
    )


def test_the_rule_on_shortcuts_follows_the_gap():
    def with_gap(diverse, uniform):
        gaps = {"diverse": diverse, "uniform": uniform}
        return verdict_on(9, evidence(lambda r: 0.5, gap=lambda r: gaps[r.benchmark]))

    assert (with_gap(0.1, 0), with_gap(0.1, 0.1), with_gap(0, 0.1)) == (
        "holds",
        "partly",
        "does not hold",
    )


def test_the_rank_correlation_is_spearmans():
    """Of six levels, two neighbours swap: 1 - 6 * 2 / (6 * 35)."""
    scores = {0: 0, 0.2: 0.3, 0.5: 0.1, 0.6: 0.4, 0.7: 0.41, 1: 1}
    *_, cell = CLAIMS[17].rule(evidence(lambda r: scores[r.shared]))
    assert cell.value[0] == pytest.approx(1 - 12 / 210)


def test_the_shared_share_is_measured_on_each_runs_own_split():
    splits = [taskcg.SharedGroups(k=3, threshold=0.5, shared=s) for s in (0, 0.5)]
    records = [taskcg.fit(tiny(benchmark="diverse", split=split), "cpu")[1] for split in splits]
    found = [Evidence.of(records).by_task(record.key, 3).shared.tolist() for record in records]
    expected = splits[1].has_group_in_training(taskcg.benchmark("diverse")).tolist()
    assert not any(found[0]) and found[1] == expected and 0 < sum(expected) < len(expected)


def test_rules_see_a_stored_runs_scores_and_twins():
    (path,) = ROOT.glob("outputs/runs/uniform-direct-relative-shared_classes-n2-*-seed0-fast-*")
    record = taskcg.load_record(path)
    scores = Evidence.of([record]).by_task(record.key, 6)
    assert scores.full.tolist() == record.by_task().full.tolist()
    assert (len(scores.twin), scores.twin.sum()) == (144 * 7, 2 * 7)  # a trade makes seven twins


def test_underfit_runs_are_no_evidence():
    claims, cells = judge(evidence(lambda r: 0.0, ROWS.assign(underfit=True)))
    assert list(claims.verdict) == ["not tested"] * 22 and cells.empty


def test_a_model_that_fits_less_than_the_rule_asks_decides_nothing():
    assert verdict_on(4, evidence(lambda r: 0.87, ROWS.assign(seen=0.88))) == "inconclusive"


def test_doubt_matters_only_in_a_deciding_cell():
    def full(failing):
        return lambda r: np.tile([1] * 19 + [0], 10) if r.k == 2 else float(r.k != failing)

    assert verdict_on(2, evidence(full(None))) == "inconclusive"
    assert verdict_on(2, evidence(full(3))) == "partly"


def test_the_interval_covers_tasks_and_seeds():
    one = ROWS.iloc[:1]
    over_tasks = outcome(level("", evidence(lambda r: ID_FIRST, one)))
    margin = 1.96 * (0.25 / 200) ** 0.5
    assert (over_tasks["low"], over_tasks["high"]) == pytest.approx(
        (0.5 - margin, 0.5 + margin), abs=0.012
    )
    two = pd.concat([one, one], ignore_index=True).assign(run=[0, 1], seed=[0, 1])
    over_seeds = outcome(level("", evidence(lambda r: float(r.seed), two)))
    assert [over_seeds[name] for name in ("low", "ours", "high", "seeds")] == [0, 0.5, 1, 2]


def test_two_profiles_are_compared_on_the_runs_that_both_have(tmp_path):
    (tmp_path / "runs").mkdir()
    for path in ROOT.glob("outputs/runs/*-direct-*-within_k-k2-*-seed0-fast-*"):
        shutil.copy(path, tmp_path / "runs")
    alone = taskcg.verdicts("fast", outputs=tmp_path)[1]
    shared = taskcg.verdicts("fast", outputs=tmp_path, shared_with="thorough")[1]
    assert (set(alone.claim), set(shared.claim)) == ({1, 2, 3}, {1, 2})  # claim 3 is on diverse


def test_shared_records_are_the_same_settings_from_either_side(tmp_path):
    (tmp_path / "runs").mkdir()
    for stored in ["k[23]-slots7-seed0-fast", "k[34]-slots7-seed0-thorough"]:
        for path in ROOT.glob(f"outputs/runs/diverse-steps-relative-within_k-{stored}-*"):
            shutil.copy(path, tmp_path / "runs")
    for ours, theirs in [("fast", "thorough"), ("thorough", "fast")]:
        (record,) = taskcg.load_records(tmp_path, ours, shared_with=theirs)
        assert record.name == f"diverse-steps-relative-within_k-k3-slots7-seed0-{ours}"
    with pytest.raises(ValueError, match="Did you mean thorough"):
        taskcg.load_records(tmp_path, shared_with="thorogh")
