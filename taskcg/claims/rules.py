"""The paper's claims as a table of rules. `verdicts` applies them to stored runs."""

from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple

from pandas import DataFrame

from taskcg.claims import estimates
from taskcg.claims.estimates import Estimate, accuracy, correlation, gap, mean, over_tasks
from taskcg.model import POSITIONS
from taskcg.modules import BENCHMARKS

NEAR_ZERO, NEAR_PERFECT, MORE = 0.05, 0.95, 0.05
STRICTLY = 1e-6  # moves a threshold so that a value on it fails


class Part:
    """A measure that must lie from `low` to `high`, in the settings that `where` picks.

    It makes one *cell* for each combination of the settings in `each`. The label names what is
    measured and then, after a comma, which cell. `asks` is the accuracy that the rule asks of test
    tasks, if that is not `low`: models whose `seen` is lower decide nothing.
    """

    def __init__(
        self,
        label: str,
        measure: Callable[[DataFrame], Estimate] = accuracy,
        *,
        where: str = "True",
        low: float = -inf,
        high: float = inf,
        asks: float = 0,
        **each: Sequence[object],
    ) -> None:
        self.label, self.measure, self.where, self.each = label, measure, where, each
        self.low, self.high, self.asks = low, high, low if measure is accuracy else asks


class Claim(NamedTuple):
    words: str
    paper: str  # what the paper shows
    where: str  # picks the settings of design.py that bear on it
    parts: list[Part]


UNIFORM, DIVERSE = "benchmark == 'uniform'", "benchmark == 'diverse'"
WITHIN = "split == 'within_k' and eval_k == k and k >= 2"
CROSS = "split == 'within_k' and eval_k != k"
COVERAGE = "split in ('random', 'systematic')"
CLASSES = f"{UNIFORM} and style == 'direct' and k == 6 and slots == 7"
GROUPS = f"{DIVERSE} and style == 'direct' and split == 'shared_groups'"
KS, SHARED = range(2, 7), ["shared_classes", "shared_classes_as_published"]
IN_WORDS: dict[object, str] = {  # for labels
    "shared_classes": "our split",
    "shared_classes_as_published": "the authors' split",
    "systematic": "systematic tasks",
    "within_k": "across lengths",
    "steps": "step-by-step",
}

# fmt: off
CLAIMS = [
    Claim("Without identity, direct models fail on unseen uniform tasks.",
          "Figure 2d: near 0", f"{WITHIN} and {UNIFORM} and style == 'direct' and slots == k", [
        Part("accuracy on unseen tasks, k = {k}", high=NEAR_ZERO, k=KS)]),
    Claim("With identity, direct models are near perfect on unseen uniform tasks.",
          "Figure 2c: 1.00", f"{WITHIN} and {UNIFORM} and style == 'direct' and slots == 7", [
        Part("accuracy on unseen tasks, k = {k}", low=NEAR_PERFECT, k=KS)]),
    Claim("On unseen diverse tasks, direct models reach 0.9 with identity, and 0.7 to 0.9 without.",
          "Figure 2a, b: about 0.95 and 0.80", f"{WITHIN} and {DIVERSE} and style == 'direct'", [
        Part("accuracy with identity", where="slots == 7", low=0.9),
        Part("accuracy without identity", where="slots == k", low=0.7, high=0.9)]),
    Claim("Step-by-step models reach 0.9 on unseen tasks of the length that they trained on, "
          "except on diverse at k = 2 without identity.",
          "Figure 2: near 1", f"{WITHIN} and style == 'steps'", [
        Part("accuracy on {benchmark} with identity, k = {k}", where="slots == 7", low=0.9,
             benchmark=BENCHMARKS, k=KS),
        Part("accuracy on uniform without identity, k = {k}", where=f"{UNIFORM} and slots == k",
             low=0.9, k=KS),
        Part("accuracy on diverse without identity, k = {k}", where=f"{DIVERSE} and slots == k",
             low=0.9, k=range(3, 7))]),
    Claim("On tasks of other lengths, the best model is step-by-step with relative positions.",
          "Figure 3: best overall", CROSS, [
        Part("its lead over the best of the others, {benchmark}", estimates.lead, low=STRICTLY,
             benchmark=BENCHMARKS)]),
    Claim("Trained on tasks of three modules, the step-by-step model with relative positions "
          "reaches 0.9 on tasks of one, two, four and five.",
          "Figure 3b, d: near 1",
          f"{CROSS} and style == 'steps' and positions == 'relative' and k == 3", [
        Part("accuracy on {benchmark}, k′ = {eval_k}", low=0.9,
             benchmark=BENCHMARKS, eval_k=[1, 2, 4, 5])]),
    Claim("Step-by-step models do better on other lengths if trained on three modules than on six.",
          "Figure 3: low from k = 6", f"{CROSS} and style == 'steps' and k in (3, 6)", [
        Part("the lead of three over six on {benchmark}, {positions} positions",
             lambda runs: mean(runs.query("k == 3")) - mean(runs.query("k == 6")),
             low=MORE, benchmark=BENCHMARKS, positions=POSITIONS)]),
    Claim("On tasks of other lengths, direct models fail on uniform; on diverse they score 0.4 to "
          "0.6 with one module more or fewer.",
          "Figure 3: 0, and 0.4 to 0.6", f"{CROSS} and style == 'direct'", [
        Part("accuracy on uniform, from k = 3 to {eval_k}", where=f"{UNIFORM} and k == 3",
             high=NEAR_ZERO, eval_k=[1, 2, 4, 5, 6]),
        Part("accuracy on uniform, from k = 6 to {eval_k}", where=f"{UNIFORM} and k == 6",
             high=NEAR_ZERO, eval_k=range(1, 6)),
        Part("accuracy on diverse from k = 3, k′ = {eval_k}", where=f"{DIVERSE} and k == 3",
             low=0.4, high=0.6, eval_k=[2, 4]),
        Part("accuracy on diverse from k = 6 to {eval_k}", where=f"{DIVERSE} and k == 6",
             low=0.4, high=0.6, eval_k=[5])]),
    Claim("Step-by-step models give a right answer after a wrong step in 0.05 or more of diverse "
          "examples, and in 0.01 or less of uniform ones.",
          "Figures 4, 11: a gap on diverse only",
          f"style == 'steps' and ({COVERAGE} or split == 'within_k' and k == 6 and slots == 7)", [
        Part("that share on uniform, {split}", lambda runs: mean(runs, "final") - mean(runs),
             where=UNIFORM, high=0.01, split=["systematic", "within_k"]),
        Part("that share on diverse, {split}", lambda runs: mean(runs, "final") - mean(runs),
             where=DIVERSE, low=MORE, split=["systematic", "within_k"])]),
    Claim("On uniform, direct accuracy starts near zero and follows the number of shared classes.",
          "Figure 5a: strongly correlated", f"{CLASSES} and n != 2", [  # 2 is for Figure 12
        Part("accuracy with none shared, {split}", where="n == 0", high=NEAR_ZERO, split=SHARED),
        Part("the correlation, {split}", lambda runs: correlation(runs, "n", "pearson"), low=0.9,
             split=SHARED)]),
    Claim("With absolute positions that accuracy stalls, gaining under 0.1 from 73 shared classes "
          "to 144, and most tasks that fail despite a twin start with the identity.",
          "Figures 5a, 14: stalls at 51%", f"{CLASSES} and positions == 'absolute'", [
        Part("the gain from 73 to 144, {split}", lambda runs: gap(runs, "n", 144, 73),
             where="n in (73, 144)", high=0.1 - STRICTLY, split=SHARED),
        Part("the share of failures with the identity first, {split}",
             lambda runs: over_tasks(runs, "twin and full == 0", "id_first"), where="n > 2",
             low=0.5 + STRICTLY, split=SHARED)]),
    Claim("A direct model needs 4 to 6 twins of a task in training to reach 0.9, and more of them "
          "with absolute positions than with relative ones.",
          "Figure 5b: 4 to 6", f"{CLASSES} and split == 'equivalents'", [
        Part("the number needed, {positions} positions", estimates.twins_needed, low=4, high=6,
             asks=0.9, positions=POSITIONS),
        Part("the extra number for absolute positions", estimates.extra_twins, low=1)]),
    Claim("To reach 0.9 on uniform, a step-by-step model needs 10 random training tasks with "
          "relative positions, and 100 with absolute ones.",
          "Figure 6a: 10 and about 100",
          f"{COVERAGE} and {UNIFORM} and style == 'steps' and split == 'random'", [
        Part("accuracy from 10 tasks with relative positions",
             where="positions == 'relative' and n == 10", low=0.9),
        Part("accuracy from 10 tasks with absolute positions",
             where="positions == 'absolute' and n == 10", high=0.9 - STRICTLY),
        Part("accuracy from 100 tasks with absolute positions",
             where="positions == 'absolute' and n == 100", low=0.9)]),
    Claim("Step-by-step models learn more from random training tasks than from systematic ones, "
          "and on uniform they do worse with 600 systematic tasks than with 500.",
          "Figure 6a, b: a dip at 600", f"{COVERAGE} and style == 'steps'", [
        Part("the lead of random tasks on {benchmark}",
             lambda runs: gap(runs, "split", "random", "systematic"), low=MORE,
             benchmark=BENCHMARKS),
        Part("the dip at 600", lambda runs: gap(runs, "n", 500, 600),
             where=f"{UNIFORM} and split == 'systematic' and n in (500, 600)", low=MORE)]),
    Claim("From few random training tasks, step-by-step models learn uniform better than diverse.",
          "Figure 6a, c: diverse needs more",
          f"{COVERAGE} and style == 'steps' and split == 'random'", [
        Part("uniform's lead, {n} tasks", lambda runs: gap(runs, "benchmark", "uniform", "diverse"),
             low=MORE, n=[10, 100])]),
    Claim("On diverse, direct models learn more from random training tasks than systematic ones.",
          "Figure 6c, d: a lower plateau", f"{COVERAGE} and {DIVERSE} and style == 'direct'", [
        Part("the lead of random tasks, n = {n}",
             lambda runs: gap(runs, "split", "random", "systematic"), low=MORE,
             n=[300, 400, 500, 600])]),
    Claim("On uniform, a direct model solves the test tasks that have a twin, and no others.",
          "Figure 12: 1 and 0",
          f"{CLASSES} and split == 'shared_classes' and positions == 'relative' and n == 2", [
        Part("accuracy with a twin", lambda runs: over_tasks(runs, "twin"), low=0.9, asks=0.9),
        Part("accuracy without one", lambda runs: over_tasks(runs, "not twin"), high=NEAR_ZERO)]),

    # The claims that the published version adds. Figures and tables below have its numbers.
    Claim("On diverse, direct accuracy rises from near zero to 0.6 or more as groups are shared.",
          "Published Figure 4: 0.004 to 0.782", f"{GROUPS} and threshold == 0.01", [
        Part("accuracy with none shared", where="shared == 0", high=NEAR_ZERO),
        Part("accuracy with all shared", where="shared == 1", low=0.6),
        # A higher level only adds trades, so the levels rank as the measured shared shares do.
        Part("the rank correlation", lambda runs: correlation(runs, "shared", "spearman"),
             low=0.9)]),
    Claim("With no group shared, a direct model scores more as the groups' threshold rises.",
          "Published tables: 0.04, 0.28 and 0.84",
          f"{GROUPS} and positions == 'relative' and shared == 0", [
        Part("the gain from 0.01 to 0.5", lambda runs: gap(runs, "threshold", 0.5, 0.01),
             where="threshold <= 0.5", low=MORE),
        Part("the gain from 0.5 to 0.95", lambda runs: gap(runs, "threshold", 0.95, 0.5),
             where="threshold >= 0.5", low=MORE)]),
    Claim("As positions shift, every model's accuracy falls, and never rises by more than 0.05.",
          "Published Figures 5, 19: falls", "split == 'shifted_positions'", [
        Part("the fall on uniform, {style} {positions}", lambda runs: gap(runs, "alpha", 0, 1),
             where=UNIFORM, low=MORE, style=["steps"], positions=POSITIONS),
        Part("the fall on diverse, {style} {positions}", lambda runs: gap(runs, "alpha", 0, 1),
             where=DIVERSE, low=MORE, style=["steps", "direct"], positions=POSITIONS),
        Part("the largest rise on uniform, {style} {positions}", estimates.largest_rise,
             where=UNIFORM, high=MORE, style=["steps"], positions=POSITIONS),
        Part("the largest rise on diverse, {style} {positions}", estimates.largest_rise,
             where=DIVERSE, high=MORE, style=["steps", "direct"], positions=POSITIONS)]),
    Claim("Shifted positions cost step-by-step models more on diverse than on uniform, and on "
          "uniform they cost more with absolute positions than with relative ones.",
          "Published Figures 5, 19: larger losses",
          "split == 'shifted_positions' and style == 'steps'", [
        Part("the extra loss on diverse",
             lambda runs: estimates.extra_loss(runs, "benchmark", "diverse", "uniform"), low=MORE),
        Part("the extra loss with absolute positions",
             lambda runs: estimates.extra_loss(runs, "positions", "absolute", "relative"),
             where=UNIFORM, low=MORE)]),
    Claim("Shifted pairs hurt step-by-step models on diverse; uniform stays at 0.9 up to α = 0.25.",
          "Published Figures 5, 19: falls on diverse",
          "split == 'shifted_pairs' and style == 'steps'", [
        Part("the fall on diverse", lambda runs: gap(runs, "alpha", 0, 1), where=DIVERSE, low=MORE),
        Part("accuracy on uniform, α = {alpha}", where=UNIFORM, low=0.9, alpha=[0, 0.1, 0.25])]),
]
# fmt: on
