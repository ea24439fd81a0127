"""The numbers that the notebooks give in prose, computed again from the runs that they name."""

import re
from itertools import pairwise, product

import nbformat
import numpy as np
import pandas as pd
import pytest
from helpers import NOTEBOOKS, ROOT
from scipy import stats

import taskcg
from taskcg import POSITIONS, Run

README = (ROOT / "README.md").read_text("utf-8")
SUMMARY = pd.read_csv(ROOT / "outputs" / "summary.csv").query("experiment != 'custom'")
UNIFORM = SUMMARY.query("benchmark == 'uniform' and experiment in ('paper', 'published')")
THOROUGH = SUMMARY.query("benchmark == 'diverse' and profile == 'thorough'")
SIX = "split == 'within_k' and style == 'steps' and k == 6 and slots == 7"


def text_of(name):
    cells = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4).cells
    return " ".join(" ".join(cell.source for cell in cells).split())


@pytest.fixture(scope="module")
def page():
    return text_of("07_verdicts")


def interval(runs):
    scores = runs.groupby("seed").full.mean()
    low, high = stats.t.interval(0.95, len(scores) - 1, scores.mean(), scores.sem())
    return f"{scores.mean():z.2f} ({low:z.2f} to {min(high, 1):z.2f}"


def lead(runs, column, larger, smaller):
    scores = runs.pivot_table("full", "seed", column)
    return interval((scores[larger] - scores[smaller]).rename("full").reset_index())


def record(split, style, positions, **settings):
    run = Run(benchmark="uniform", split=split, style=style, positions=positions, **settings)
    return run, taskcg.load_record(run, ROOT / "outputs")


def cases(task):
    """Its positions and its pairs."""
    return {*enumerate(task), *pairwise(task)}


def by_coverage(splits, seeds):
    """Each run's mean on its test tasks that are covered, and on the others."""
    for split, positions, seed in product(splits, POSITIONS, range(seeds)):
        run, stored = record(split, "steps", positions, seed=seed)
        shown, tasks = set().union(*map(cases, run.tasks()[0])), stored.by_task()
        covered = tasks.task.map(cases).map(shown.issuperset).rename("covered")
        yield tasks.groupby(covered).full.mean().reset_index().assign(seed=seed)


def test_a_verdict_that_a_page_quotes_is_the_published_one():
    """Pages quote one as "holds (claim 1)" or "inconclusive (statement 14.3)"."""
    claims = pd.read_csv(ROOT / "outputs" / "verdicts.csv")
    cells = pd.read_csv(ROOT / "outputs" / "figures" / "verdict_cells.csv")
    published = {f"claim {row.claim}": row.verdict for row in claims.itertuples()}
    published |= {f"statement {c.claim}.{c.statement}": c.verdict for c in cells.itertuples()}
    pages = [README, *(text_of(path.stem) for path in NOTEBOOKS)]
    quote = r"(holds|partly|does not hold|inconclusive) \(((?:claim|statement) [\d.]+)\)"
    quoted = re.findall(quote, " ".join(" ".join(pages).lower().split()))
    assert len(quoted) > 30
    assert [(name, verdict) for verdict, name in quoted if published[name] != verdict] == []


def test_07_counts_the_verdicts_and_shows_published_pictures(page):
    counts = pd.read_csv(ROOT / "outputs" / "verdicts.csv").verdict.value_counts()
    counts = counts[["holds", "partly", "does not hold", "inconclusive"]]
    words = "{} hold, {} hold partly, {} do not hold, and {} are inconclusive".format(*counts)
    assert words in page and words in README
    pictures = re.findall(r"!\[[^]]+\]\((.+?)\)", page)
    assert pictures and all((ROOT / "notebooks" / picture).exists() for picture in pictures)


def test_novel_answers_on_the_papers_own_split(page):
    direct = THOROUGH.query("split == 'within_k' and style == 'direct' and slots == k and seed < 5")
    for k in (4, 5):
        novel = interval(direct[direct.k == k].eval("full = novel"))
        assert novel in page and novel in text_of("01_within_k")


def test_agreement_differs_about_as_much_as_accuracy_in_claim_16(page):
    splits = [
        kind(n=n) for kind in (taskcg.Random, taskcg.Systematic) for n in range(300, 700, 100)
    ]
    levels = (
        taskcg.agreement_levels(["diverse"], splits, range(5)).groupby("split").agreement.mean()
    )
    runs = THOROUGH.query("style == 'direct' and 300 <= n <= 600 and seed < 5")
    scores = runs.groupby("split").full.mean()
    gaps = [means["random"] - means["systematic"] for means in (levels, scores)]
    assert "by {:.2f} on average, and accuracy by {:.2f}".format(*gaps) in page


def test_the_stall(page):
    runs = UNIFORM.query("n == 144 and positions == 'absolute' and seed < 5")
    ours, theirs = (interval(own) for _, own in runs.query("profile == 'fast'").groupby("split"))
    assert f"{ours}) on our split and {theirs}) on the authors'" in page
    scores = runs.query("profile == 'paper' and split == 'shared_classes_as_published'")
    assert f"seeds 0 to 2 score {interval(scores)})" in page
    split = taskcg.SharedClasses(n=144, as_published=True)
    stored = [record(split, "direct", "absolute", profile="paper", seed=s)[1] for s in range(3)]
    tasks = pd.concat(r.by_task().assign(seed=seed) for seed, r in enumerate(stored))
    tasks = tasks.assign(first=tasks.task.str[0], second=tasks.task.str[1])
    failed = tasks.query("full == 0")
    assert f"fail {len(failed)} tasks outright, and all of them start with `id`" in page
    assert set(failed["first"]) == {"id"}
    assert f"But {sum(failed.second == 'f6')} start `id f6`" in page
    others = tasks.query("first != 'f6' and not (first == 'id' and second == 'f6')")
    others = others.assign(start=np.where(others["first"] == "id", "id", "other"))
    assert f"first score {lead(others, 'start', 'other', 'id')}) below" in page
    train = taskcg.SharedClasses(n=0, as_published=True).tasks(taskcg.benchmark("uniform"))[0]
    assert ("id", "f6") not in {task[:2] for task in train}


def test_id_first_on_our_split(page):
    split = taskcg.SharedClasses(n=144)
    stored = [record(split, "direct", "absolute", profile="paper", seed=s)[1] for s in range(2)]
    tasks = pd.concat(r.by_task() for r in stored)
    first = tasks.full[tasks.task.str[0] == "id"]
    assert tasks.full.min() > 0
    assert f"no task outright, and score {first.mean():.2f} on the {len(first)} with `id`" in page


def test_three_twins(page):
    split, cases = taskcg.Equivalents(n=3), product(POSITIONS, range(5))
    records = [record(split, "direct", positions, seed=seed)[1] for positions, seed in cases]
    scores = [stored.rows()[0]["full"] for stored in records]
    assert f"end at {min(scores):.2f} to {max(scores):.2f}" in page
    assert all(np.diff([point.test for point in r.curve[-3:]]).min() > 0 for r in records)
    runs = SUMMARY.query("split == 'equivalents' and n == 3 and seed < 5")
    longer = runs.full[runs.experiment == "longer"]
    ends = f"they end at {longer.min():.2f} to {longer.max():.2f}"
    assert f"{ends}, a gain of {lead(runs, 'experiment', 'longer', 'paper')})" in page


def test_three_twins_on_all_their_seeds(page):
    runs = UNIFORM.query("split == 'equivalents' and n == 3")
    assert runs.groupby("positions").seed.nunique().tolist() == [35, 35]
    necessity = text_of("04_equivalence_necessity")
    for text in (page, necessity, README):
        for _, of_one_kind in runs.groupby("positions"):
            assert f"{interval(of_one_kind)})" in text
    assert f"lead, by {lead(runs, 'positions', 'absolute', 'relative')}; 35 seeds)" in necessity


def test_starting_weights(page):
    ten = "split == 'random' and n == 10 and style == 'steps' and positions == 'relative'"
    runs = SUMMARY.query(f"benchmark == 'uniform' and {ten} and seed < 20")
    counts = runs.groupby("experiment").full.agg(lambda full: f"{sum(full >= 0.9)} of {len(full)}")
    assert f"relative positions, {counts['paper']} models reach 0.9" in page
    loss = lead(runs, "experiment", "paper", "smaller")
    assert f"smaller weights {counts['smaller']} do, a loss of {loss})" in page


def test_other_lengths(page):
    scores = UNIFORM.query(SIX).pivot(index=["positions", "seed"], columns="eval_k", values="full")
    models = scores.groupby("positions").size()
    fail, reach = (hits.groupby("positions").sum() for hits in (scores[5] < 0.2, scores[3] >= 0.5))
    five, three = (stats.fisher_exact([hits, models - hits]).pvalue for hits in (fail, reach))
    assert f"{fail.absolute} of {models.absolute} with absolute positions score under" in page
    assert f"{fail.relative} of {models.relative} with relative ones (p = {five:.2f} by" in page
    assert f"{reach.absolute} and {reach.relative} of them reach 0.5 (p = {three:.1f})" in page
    runs = THOROUGH.query(f"{SIX} and seed < 5 and eval_k < 6").groupby("run").full
    assert f"{sum(runs.min() >= 0.9)} of the {len(runs)} models" in page
    assert f"The worst scores {runs.max().min():.2f}" in page


def test_shortcuts(page):
    runs = THOROUGH.query("split == 'systematic' and style == 'steps' and seed < 5")
    erased = runs.erased.sum() / (runs.final - runs.full).sum()
    assert f"in {erased:.0%} of such" in page
    assert f"{1 - erased:.0%} over all nine sizes" in text_of("03_shortcuts")
    assert f"{1 - erased:.0%} of all such answers" in text_of("15_mechanisms")


def test_novel_answers(page):
    every = pd.read_csv(ROOT / "outputs" / "summary.csv")
    direct = every.query("benchmark == 'diverse' and profile == 'fast' and style == 'direct'")
    novel = direct.query("seed < 5").eval("full = novel")
    runs = novel.query("split == 'twin_free'")
    hardest = min(interval(own) for _, own in runs.groupby(["k", "threshold"]))
    assert f"they get {interval(runs)}) of the answers" in page
    assert f"{hardest}) on the hardest" in page
    for n in (100, 300):
        few = novel.query(f"split == 'random' and n == {n}")
        assert f"they get {interval(few)})" in text_of("09_beyond")


def test_coverage(page):
    runs = pd.concat(by_coverage([taskcg.Systematic(n=n) for n in (200, 300, 400, 500)], 5))
    others, covered = (interval(own) for _, own in runs.groupby("covered"))
    assert f"{covered}) on covered test tasks and {others}) on the others" in page
    runs = pd.concat(by_coverage([taskcg.Random(n=10)], 20))
    assert f"score only {interval(runs[runs.covered])}" in page
    in_order = UNIFORM.query("split == 'systematic' and style == 'steps'")
    for words, first_seed in [("falls by", 0), ("later ones alone give", 20)]:
        dip = lead(in_order.query(f"n in (500, 600) and seed >= {first_seed}"), "n", 500, 600)
        assert f"{words} {dip})" in text_of("05_coverage")
    full = in_order.query("n == 600").full
    for text in (page, text_of("05_coverage"), README):
        assert f"{sum(full >= 0.9)} of {len(full)} models" in text
    six = SUMMARY.query("split == 'designed' and n == 6 and seed < 5")
    assert f"seeds 0 to 4 at {six.full.max():.2f} or less" in page


def test_positions_on_a_hundred_systematic_tasks():
    runs = THOROUGH.query("split == 'systematic' and style == 'direct' and n == 100 and seed < 5")
    gap = lead(runs, "positions", "absolute", "relative").replace("(", "(95% interval: ")
    assert f"Absolute leads there by {gap}" in text_of("05_coverage")


def test_shared_groups():
    runs = THOROUGH.query("split == 'shared_groups' and threshold == 0.01 and seed < 5")
    shared = interval(runs.query("shared == 1"))
    assert shared.replace("(", "with all (95% interval: ") in text_of("10_degrees_of_shift")
    assert f"to {shared}; 5 seeds)" in README


def test_shifts(page):
    for dial, words in [("positions", "shifted positions cost"), ("pairs", "shifted pairs")]:
        runs = UNIFORM.query(f"split == 'shifted_{dial}' and seed < 5")
        assert f"{words} {lead(runs, 'alpha', 0, 1)}" in page
    worst = UNIFORM.query("split == 'shifted_positions' and seed < 5").nsmallest(2, "full")
    assert set(worst.positions) == {"relative"}
    assert "two relative models that fall to {:.2f} and {:.2f}".format(*worst.full) in page


def test_the_findings_beyond_the_paper_in_the_readme():
    readme = " ".join(README.split())

    def succeed(runs):
        assert not runs.underfit.any()
        return f"{sum(runs.full >= 0.9)} of {len(runs)}"

    pairs = SUMMARY.query("experiment == 'more modules' and profile == 'fast' and width == 96")
    usual = pairs.query("split == 'within_k' and k == 2")
    few = succeed(usual.query("benchmark in ('uniform.12', 'uniform.17')"))
    many = succeed(usual.query("benchmark in ('uniform.48', 'uniform.61')"))
    assert f"With 12 or 17 modules, {few} models" in readme and f"48 or 61, {many} do" in readme
    assert f"441 training tasks, and {succeed(pairs.query('n == 441'))} do" in readme

    at_32 = SUMMARY.query("experiment == 'more modules' and benchmark == 'uniform.32'")
    narrow, wide = (succeed(at_32[at_32.width == width]) for width in (48, 192))
    assert f"{narrow} models of width 48 compose, and {wide} of width 192" in readme

    grid = product((4, 5), POSITIONS, range(5))
    keys = [record(taskcg.MixedK(k=k), "direct", p, seed=seed)[0].key for k, p, seed in grid]
    mixed = SUMMARY[SUMMARY.run.isin(keys)]
    assert f"{succeed(mixed)} such models score 1.00" in readme

    longer = SUMMARY.query("model == 'LoopPerModule'").pivot_table("full", "seed", "eval_k")
    assert f"score {longer[5].min():.2f} on five" in readme
    assert "and {:.2f}, {:.2f} and {:.2f} on six".format(*longer[6]) in readme

    ladder = pd.read_csv(ROOT / "outputs" / "figures" / "ladder.csv").query("test == 'one_more'")
    pythia = ladder.pivot_table("full", "seed", "model")[["random", "pretrained"]].dropna()
    assert f"scores {pythia.random.min():.2f} from random weights" in readme
    assert "and {:.2f}, {:.2f} and {:.2f} from its pretrained".format(*pythia.pretrained) in readme

    arms = pd.read_csv(ROOT / "outputs" / "figures" / "elimination_variety.csv")
    full, sparse = (arms[arms.arm == arm] for arm in ("all_eight", "few_orders"))
    counts = sum(full.shorter < 0.5), len(full), sum(full.absent > 0.5)
    assert "{} of {} models fail on shorter ones, {} of them".format(*counts) in readme
    assert sparse.shorter.min() >= 0.5 and f"none of {len(sparse)} does" in readme


def test_reach_in_the_readme_and_in_its_notebook():
    readme, page = " ".join(README.split()), text_of("16_reach")
    figures, model = ROOT / "outputs" / "figures", ["benchmark", "k", "model", "seed"]
    reach = pd.read_csv(figures / "reach.csv").dropna()
    usual = reach.query("model == 'transformer' and k == 5").pivot_table("full", "seed", "reach")
    assert len(usual) == 5 and usual[[1, 2]].min(axis=None) >= 0.995
    assert sum(usual[4] < 0.005) == 3 and f"three score 0.00 and one {usual[4].max():.2f}" in readme
    assert f"from {usual[3].min():.2f} to 1.00, and their mean is {usual[3].mean():.2f}" in page

    farthest = reach.query("reach == k - 1").set_index(model).full
    twelve = farthest["uniform.12"]
    assert f"the {len(twelve)} seeds that fit" in readme
    assert f"all score {twelve.min():.2f} or more at the longest reach" in readme

    patches = pd.read_csv(figures / "reach_steps.csv").query("slot == 1").groupby(model).patch.max()
    near, far = (own for _, own in patches.groupby(farthest[patches.index] >= 0.005))
    assert f"Of {len(patches)} models that we opened, the {len(far)} that get anywhere" in readme
    assert f"and {far.min():.2f} or more of" in readme and f"scores {far.min():.2f} or more" in page
    assert f"the other {len(near)}, at most {near.max():.2f} do" in readme
    assert sum(near > 0.5) == 2 and f"two of those {len(near)} are over its line" in page
