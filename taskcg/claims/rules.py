"""The paper's claims as rules. A rule yields cells, and `verdicts` turns those into a verdict."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from taskcg.claims.bootstrap import Estimate, Evidence, no_estimate
from taskcg.model import POSITIONS
from taskcg.tasks.modules import BENCHMARKS, IDENTITY
from taskcg.tasks.prompts import STYLES

NEAR_ZERO, NEAR_PERFECT, MORE = 0.05, 0.95, 0.05
WITHIN = "split == 'within_k' and eval_k == k and k >= 2"
CROSS = "split == 'within_k' and eval_k != k and slots == 7"
COVERAGE = "split in ('random', 'systematic') and k == 6 and slots == 6"
CLASSES = "benchmark == 'uniform' and style == 'direct' and k == 6 and slots == 7"
PADDING = {"with identity": "slots == 7", "no identity": "slots == k"}
SHARED = {"shared_classes": "unconfounded", "shared_classes_as_published": "as published"}
GROUPS = (
    "split == 'shared_groups' and benchmark == 'diverse' and style == 'direct' and k == slots == 6"
)
ALPHAS = (0, 0.1, 0.25, 1)
SHIFTED = f"k == 6 and n == 100 and alpha in {ALPHAS}"


@dataclass(frozen=True)
class Cell:
    """One comparison, which passes if `value` is from `low` to `high`."""

    label: str
    value: Estimate
    runs: Evidence
    low: float = -math.inf
    high: float = math.inf
    asks: float = 0  # the accuracy that the rule asks of test tasks, if it asks for one


Cells = Iterator[Cell]
Rule = Callable[[Evidence], Cells]


@dataclass(frozen=True)
class Claim:
    words: str
    paper: str
    rule: Rule


CLAIMS: list[Claim] = []


def claim(paper: str, words: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        CLAIMS.append(Claim(words, paper, rule))
        return rule

    return register


def level(label: str, runs: Evidence, low: float = 0, high: float = 1) -> Cell:
    return Cell(label, runs.mean(), runs, low, high, asks=low)


def more(label: str, runs: Evidence, name: str, larger: object, smaller: object) -> Cell:
    runs = runs.shared_by(name, [larger, smaller])
    gap = runs.where("", **{name: larger}).mean() - runs.where("", **{name: smaller}).mean()
    return Cell(label, gap, runs, low=MORE)


def correlation(xs: ArrayLike, estimates: Estimate) -> Estimate:
    """Pearson's r of some numbers with as many estimates. It is 0 if either does not vary."""
    x = np.asarray(xs, float) - np.mean(np.asarray(xs))
    return x @ estimates / (len(x) * x.std() * estimates.std(0) + 1e-12)


def loss(runs: Evidence) -> Estimate:
    """How far accuracy lies below that at α = 0, on average over the other α that are stored."""
    drops = [more("", runs, "alpha", 0, alpha).value for alpha in ALPHAS[1:]]
    stored = [drop for drop in drops if not np.isnan(drop[0])]
    return np.mean(stored, axis=0) if stored else no_estimate()


@claim("Figure 2d: near 0", "With no identity, direct models fail on unseen uniform tasks.")
def direct_fails(evidence: Evidence) -> Cells:
    runs = evidence.where(WITHIN + " and slots == k", benchmark="uniform", style="direct")
    return (level(f"k = {k}", runs.where(k=k), high=NEAR_ZERO) for k in range(2, 7))


@claim("Figure 2c: 1.00", "With identity, direct models are near perfect on uniform.")
def identity_helps(evidence: Evidence) -> Cells:
    runs = evidence.where(WITHIN, benchmark="uniform", style="direct", slots=7)
    return (level(f"k = {k}", runs.where(k=k), NEAR_PERFECT) for k in range(2, 7))


@claim(
    "Figure 2a, b: about 0.95 and 0.80",
    "On diverse, direct models reach 0.9 with identity, and 0.7 to 0.9 without.",
)
def diverse_direct(evidence: Evidence) -> Cells:
    runs = evidence.where(WITHIN, benchmark="diverse", style="direct")
    yield level("with identity", runs.where(PADDING["with identity"]), 0.9)
    yield level("no identity", runs.where(PADDING["no identity"]), 0.7, 0.9)


@claim(
    "Figure 2: near 1",
    "Step-by-step models reach 0.9 within k, except on diverse at k = 2 with no identity.",
)
def steps_succeed(evidence: Evidence) -> Cells:
    for name, padding, k in product(BENCHMARKS, PADDING, range(2, 7)):
        if (name, padding, k) != ("diverse", "no identity", 2):
            runs = evidence.where(f"{WITHIN} and {PADDING[padding]}", benchmark=name, k=k)
            yield level(f"{name}, {padding}, k = {k}", runs.where(style="steps"), 0.9)


@claim("Figure 3: best overall", "Step-by-step with relative positions is the best model across k.")
def relative_leads(evidence: Evidence) -> Cells:
    for name in BENCHMARKS:
        runs = evidence.where(CROSS, benchmark=name)
        runs = runs.shared_by("style", STYLES).shared_by("positions", POSITIONS)
        means = {(s, p): runs.where(style=s, positions=p).mean() for s in STYLES for p in POSITIONS}
        lead = means.pop(("steps", "relative")) - np.max(list(means.values()), axis=0)
        yield Cell(f"{name}, lead", lead, runs, low=1e-6)


@claim("Figure 3b, d: near 1", "Trained at k = 3, that model reaches 0.9 at k′ = 1, 2, 4 and 5.")
def three_transfers(evidence: Evidence) -> Cells:
    runs = evidence.where(CROSS, style="steps", positions="relative", k=3)
    for name, k in product(BENCHMARKS, (1, 2, 4, 5)):
        yield level(f"{name}, k′ = {k}", runs.where(benchmark=name, eval_k=k), 0.9)


@claim(
    "Figure 3: low from k = 6",
    "Step-by-step models carry over to other k′ better from 3 than from 6.",
)
def six_does_not(evidence: Evidence) -> Cells:
    for name, positions in product(BENCHMARKS, POSITIONS):
        runs = evidence.where(
            CROSS + " and k in (3, 6)", benchmark=name, style="steps", positions=positions
        )
        gap = runs.where(k=3).mean() - runs.where(k=6).mean()
        yield Cell(f"{name}, {positions}, gap", gap, runs, low=MORE)


@claim(
    "Figure 3: 0, and 0.4 to 0.6",
    "At other k′, direct models fail on uniform, and reach 0.4 to 0.6 at k ± 1 on diverse.",
)
def direct_across(evidence: Evidence) -> Cells:
    for name, k, other in product(BENCHMARKS, (3, 6), range(1, 7)):
        runs = evidence.where(CROSS, benchmark=name, style="direct", k=k, eval_k=other)
        if name == "uniform":
            yield level(f"uniform, {k} to {other}", runs, high=NEAR_ZERO)
        elif abs(k - other) == 1:
            yield level(f"diverse, {k} to {other}", runs, 0.4, 0.6)


@claim(
    "Figures 4, 11: a gap on diverse only",
    "Right answers outnumber right workings on diverse, and not on uniform.",
)
def answers_without_steps(evidence: Evidence) -> Cells:
    parts = {
        "systematic": COVERAGE + " and split == 'systematic'",
        "cross-k": "split == 'within_k' and k == 6 and slots == 7",
    }
    for name, part in product(BENCHMARKS, parts):
        runs = evidence.where(parts[part], benchmark=name, style="steps")
        bounds = (MORE, 1) if name == "diverse" else (0, 0.01)
        yield Cell(f"{name}, {part}, gap", runs.mean(lambda t: t.final - t.full), runs, *bounds)


@claim(
    "Figure 5a: strongly correlated",
    "Direct accuracy starts near zero and follows the number of shared classes.",
)
def shared_classes(evidence: Evidence) -> Cells:
    for split, variant in SHARED.items():
        runs = evidence.where(CLASSES, split=split)
        yield level(f"{variant}, n = 0", runs.where(n=0), high=NEAR_ZERO)
        if len(ns := runs.values("n")) >= 3:
            r = correlation(ns, np.array([runs.where(n=n).mean() for n in ns]))
            yield Cell(f"{variant}, r", r, runs, low=0.9)


@claim(
    "Figures 5a, 14: stalls at 51%",
    "The absolute model stalls past 73 shared classes, failing mostly where id comes first.",
)
def absolute_stalls(evidence: Evidence) -> Cells:
    for split, variant in SHARED.items():
        runs = evidence.where(CLASSES, split=split, positions="absolute")
        gain = runs.where(n=144).mean() - runs.where(n=73).mean()
        yield Cell(f"{variant}, gain", gain, runs, high=0.1 - 1e-6)
        share = runs.mean(
            lambda t: [task[0] == IDENTITY for task in t.task[t.twin & (t.full == 0)]]
        )
        yield Cell(f"{variant}, id first", share, runs, low=0.5 + 1e-6)


@claim(
    "Figure 5b: 4 to 6",
    "Reaching 0.9 takes 4 to 6 equivalents, and more for absolute than for relative.",
)
def equivalents(evidence: Evidence) -> Cells:
    runs, needed = evidence.where(CLASSES, split="equivalents"), {}
    for positions in POSITIONS:
        model = runs.where(positions=positions)
        # The first n that reaches 0.9, or 7 if none does. A gap before it leaves that unknown.
        first = np.full_like(no_estimate(), 7)
        for n in range(6, 0, -1):
            mean = model.where(n=n).mean()
            first = np.where(np.isnan(mean), np.nan, np.where(mean >= 0.9, n, first))
        needed[positions] = first
        yield Cell(f"{positions}, needs", first, model, 4, 6, asks=0.9)
    yield Cell("absolute needs more by", needed["absolute"] - needed["relative"], runs, low=1)


@claim(
    "Figure 6a: 10 and about 100",
    "On uniform, step-by-step needs 10 random tasks if relative, and 100 if absolute.",
)
def few_tasks(evidence: Evidence) -> Cells:
    runs = evidence.where(COVERAGE, benchmark="uniform", style="steps", split="random")
    yield level("relative, n = 10", runs.where(positions="relative", n=10), 0.9)
    yield level("absolute, n = 10", runs.where(positions="absolute", n=10), high=0.9 - 1e-6)
    yield level("absolute, n = 100", runs.where(positions="absolute", n=100), 0.9)


@claim(
    "Figure 6a, b: a dip at 600",
    "Step-by-step does better on random than on systematic tasks, and dips at systematic n = 600.",
)
def coverage_matters(evidence: Evidence) -> Cells:
    for name in BENCHMARKS:
        runs = evidence.where(COVERAGE, benchmark=name, style="steps")
        yield more(f"{name}, random's lead", runs, "split", "random", "systematic")
        yield more(f"{name}, dip", runs.where(split="systematic"), "n", 500, 600)


@claim(
    "Figure 6a, c: diverse needs more",
    "From few random tasks, step-by-step learns uniform better than diverse.",
)
def uniform_is_easier(evidence: Evidence) -> Cells:
    for n in (10, 100):
        runs = evidence.where(COVERAGE, style="steps", split="random", n=n)
        yield more(f"n = {n}, lead", runs, "benchmark", "uniform", "diverse")


@claim(
    "Figure 6c, d: a lower plateau",
    "On diverse, direct models do better on random than on systematic tasks.",
)
def direct_coverage(evidence: Evidence) -> Cells:
    for n in (300, 400, 500, 600):
        runs = evidence.where(COVERAGE, benchmark="diverse", style="direct", n=n)
        yield more(f"n = {n}, lead", runs, "split", "random", "systematic")


@claim(
    "Figure 12: 1 and 0", "A direct model solves the test tasks that have a twin, and no others."
)
def only_twins(evidence: Evidence) -> Cells:
    runs = evidence.where(CLASSES, split="shared_classes", positions="relative", n=2)
    yield Cell("with a twin", runs.mean(lambda t: t.full[t.twin]), runs, low=0.9, asks=0.9)
    yield Cell("without", runs.mean(lambda t: t.full[~t.twin]), runs, high=NEAR_ZERO)


# The claims that the published version adds. Figures and tables below have its numbers.


@claim(
    "Published Figure 4: 0.004 to 0.782",
    "On diverse, direct accuracy rises from near zero to 0.6 or more as test groups are shared.",
)
def shared_groups(evidence: Evidence) -> Cells:
    runs = evidence.where(GROUPS, threshold=0.01)
    yield level("none shared", runs.where(shared=0), high=NEAR_ZERO)
    yield level("all shared", runs.where(shared=1), 0.6)
    if len(levels := [runs.where(shared=shared) for shared in runs.values("shared")]) >= 3:
        measured = [part.mean(lambda t: t.shared)[0] for part in levels]
        ranks = rankdata([part.mean() for part in levels], axis=0)
        yield Cell("rank correlation", correlation(rankdata(measured), ranks), runs, low=0.9)


@claim(
    "Published tables: 0.04, 0.28 and 0.84",
    "With no group shared, a direct model scores more as the threshold goes 0.01, 0.5, 0.95.",
)
def looser_groups(evidence: Evidence) -> Cells:
    runs = evidence.where(GROUPS, positions="relative", shared=0)
    for lower, higher in pairwise((0.01, 0.5, 0.95)):
        yield more(f"{lower} to {higher}, gain", runs, "threshold", higher, lower)


@claim("Published Figures 5, 19: falls", "Every model falls steadily as positions shift.")
def positions_hurt(evidence: Evidence) -> Cells:
    kinds = [("uniform", "steps"), ("diverse", "steps"), ("diverse", "direct")]
    for (name, style), positions in product(kinds, POSITIONS):
        model = {"benchmark": name, "style": style, "positions": positions}
        runs, label = (
            evidence.where(SHIFTED, split="shifted_positions", **model),
            ", ".join(model.values()),
        )
        yield more(f"{label}, fall", runs, "alpha", 0, 1)
        if len(means := [runs.where(alpha=alpha).mean() for alpha in runs.values("alpha")]) > 1:
            yield Cell(f"{label}, rise", np.diff(means, axis=0).max(0), runs, high=MORE)


@claim(
    "Published Figures 5, 19: larger losses",
    "Shifted positions cost step-by-step models more on diverse; on uniform, more if absolute.",
)
def who_loses_more(evidence: Evidence) -> Cells:
    steps = evidence.where(SHIFTED, split="shifted_positions", style="steps")
    for runs, name, larger, smaller in [
        (steps, "benchmark", "diverse", "uniform"),
        (steps.where(benchmark="uniform"), "positions", "absolute", "relative"),
    ]:
        both = runs.shared_by(name, [larger, smaller])
        gap = loss(both.where("", **{name: larger})) - loss(both.where("", **{name: smaller}))
        yield Cell(f"{larger} loses more by", gap, both, low=MORE)


@claim(
    "Published Figures 5, 19: falls on diverse",
    "Shifted pairs hurt step-by-step models on diverse; uniform stays at 0.9 up to α = 0.25.",
)
def pairs_hurt(evidence: Evidence) -> Cells:
    runs = evidence.where(SHIFTED, split="shifted_pairs", style="steps")
    yield more("diverse, fall", runs.where(benchmark="diverse"), "alpha", 0, 1)
    for alpha in ALPHAS[:-1]:
        yield level(f"uniform, α = {alpha}", runs.where(benchmark="uniform", alpha=alpha), 0.9)
