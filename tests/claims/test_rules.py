"""Each rule on made-up results that agree with the paper, and on results that contradict it."""

import numpy as np
import pandas as pd
import pytest

from taskcg.claims import estimates
from taskcg.claims.design import settings
from taskcg.claims.rules import CLAIMS
from taskcg.claims.verdicts import cells_of, verdict, why

ROWS = settings().assign(setting=lambda rows: rows.index.map(str), seen=1.0, tasks=200)
ROWS = ROWS.merge(pd.DataFrame({"seed": range(3)}), "cross")
ID_FIRST = np.array([1, 0] * 100)
TASKS = pd.DataFrame({"task": "", "id_first": ID_FIRST, "twin": [True] * 100 + [False] * 100})


@pytest.fixture(autouse=True)
def made_up_tasks(monkeypatch):
    monkeypatch.setattr(estimates, "tasks_of", lambda record: record())


def cells_on(number, full, rows=ROWS, gap=lambda row: 0):
    """`full` gives a run's score, or its score on each of TASKS."""
    rows = rows.query(CLAIMS[number - 1].where)
    runs = list(rows.itertuples())
    rows = rows.assign(
        full=[np.mean(full(run)) for run in runs],
        final=[np.mean(full(run)) + gap(run) for run in runs],
        record=[lambda r=r: TASKS.assign(full=full(r), seed=r.seed, seen=r.seen) for r in runs],
    )
    return pd.DataFrame(cells_of(CLAIMS[number - 1], rows))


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
    14: (lambda r: 1.0 * (r.split == "random" or r.n == 500), lambda r: r.n / 700),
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
    found = [verdict(cells_on(number, world)) for world in WORLDS[number]]
    assert found == ["holds", "does not hold"]


@pytest.mark.parametrize(
    ("diverse", "uniform", "expected"),
    [(0.1, 0, "holds"), (0.1, 0.1, "partly"), (0, 0.1, "does not hold")],
)
def test_the_rule_on_shortcuts_follows_the_gap(diverse, uniform, expected):
    gaps = {"diverse": diverse, "uniform": uniform}
    assert verdict(cells_on(9, lambda r: 0.5, gap=lambda r: gaps[r.benchmark])) == expected


@pytest.mark.parametrize(
    ("rows", "doubt"),
    [
        (ROWS[ROWS.k != 4], "no stored run gives a value"),
        (ROWS.query("k != 4 or positions == 'relative'"), "some of the runs are missing"),
        (ROWS.query("k != 4 or seed < 2"), "there are fewer than three seeds"),
        (ROWS.assign(tasks=np.where(ROWS.k == 4, 1, 9)), "fewer than ten tasks count"),
        (ROWS.assign(seen=np.where(ROWS.k == 4, 0.94, 1)), "the models fit too poorly"),
    ],
)
def test_thin_evidence_decides_nothing(rows, doubt):
    cells = cells_on(2, lambda r: 1.0, rows)
    assert (verdict(cells), cells.doubt.tolist()) == ("inconclusive", ["", "", doubt, "", ""])


def test_a_mean_over_k_is_not_judged_on_one_k():
    assert verdict(cells_on(3, lambda r: 0.5, ROWS[ROWS.k == 2])) == "inconclusive"


def test_a_few_failures_do_not_show_where_failures_lie():
    cells = cells_on(11, lambda r: 1.0 - (TASKS.index == 0) * (r.n == 144))
    assert (verdict(cells), cells.tasks.tolist()[2:]) == ("inconclusive", [3, 3])


def test_a_claim_without_runs_is_not_tested():
    assert verdict(cells_on(22, lambda r: 1.0, ROWS[ROWS.split == "random"])) == "not tested"


@pytest.mark.parametrize(
    ("number", "kept"),
    [
        (5, "style == 'steps'"),
        (12, "n != 2"),
        (15, "benchmark == 'uniform'"),
        (19, "threshold == 0.5"),
    ],
)
def test_a_comparison_with_a_side_missing_is_not_tested(number, kept):
    rows = ROWS.query(kept)
    assert verdict(cells_on(number, WORLDS[number][0], rows)) == "not tested"


def test_doubt_matters_only_in_a_deciding_cell_and_the_reason_names_each_part():
    def full(failing):
        return lambda r: 0.92 + 0.04 * r.seed if r.k == 2 else float(r.k != failing)

    assert verdict(cells_on(2, full(None))) == "inconclusive"
    assert verdict(cells := cells_on(2, full(3))) == "partly"
    assert why(cells) == (
        "As claimed, X is 1.00 (k = 4, 5, 6); against the claim, X is 0.00 (k = 3)."
    ).replace("X", "accuracy on unseen tasks")
    assert why(cells_on(2, full(None), ROWS[ROWS.k != 6])) == (
        "As claimed, X is 1.00 (k = 3, 4, 5); X is 0.96 (k = 2), which would fit, but the seeds "
        "vary too much to tell; no stored run gives X (k = 6)."
    ).replace("X", "accuracy on unseen tasks")


def test_a_level_that_may_reach_the_mark_makes_the_twins_needed_doubtful():
    cells = cells_on(12, lambda r: 0.82 + 0.04 * r.seed if r.n == 3 else float(r.n > 3))
    assert cells[["ours", "low", "high"]].to_numpy().tolist() == [[4, 3, 4], [4, 3, 4], [0, -1, 1]]
