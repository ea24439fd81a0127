"""A model's accuracy on each kind of line, and the gap between twins and new lines."""

import re
from typing import Any

import pandas as pd

from twinaudit.files.sides import Line
from twinaudit.programs.evidence import Trials
from twinaudit.programs.twins import KINDS
from twinaudit.programs.values import parsed, words_in


def strata(trials: Trials, test: list[Line]) -> pd.Series:
    """Each line's size and length of target. A line that has no target gets one from TARGET."""
    lacking = [line for line in test if line.target is None and "TARGET" in trials.language.names]
    targets = trials.each("call", [("TARGET", line.text) for line in lacking])
    for line, target in zip(lacking, targets, strict=True):
        line.target = target
    sizes = [len(re.findall(r"\w+", line.program)) for line in test]
    if "SIZE" in trials.language.names:
        sizes = trials.ask("SIZE", (line.program for line in test))
    pairs = zip(sizes, test, strict=True)
    return pd.Series([f"{size}, {len(words_in(parsed(line.target)))}" for size, line in pairs])


def gap(right: pd.Series, ahead: pd.Series, layers: pd.Series) -> float | None:
    """How much more often the `ahead` lines are right than the others of their stratum.

    A stratum with a lines ahead and b others has the weight ab / (a + b) (Mantel and Haenszel).
    """
    a, b = (right[rows].groupby(layers[rows]) for rows in (ahead, ~ahead))
    weights = (a.size() * b.size() / (a.size() + b.size())).dropna()
    lead = (weights * (a.mean() - b.mean())).sum()
    return round(float(lead / weights.sum()), 4) if len(weights) else None


def summary(right: pd.Series, lines: pd.DataFrame, layers: pd.Series) -> dict[str, Any]:
    """Accuracy by kind with Wilson's interval, and the lead of lines that have a twin."""
    from scipy.stats import binomtest  # it takes a second to import

    chosen = {"all": lines.kind.notna(), **{kind: lines.kind == kind for kind in KINDS}}
    found: dict[str, Any] = {"accuracy": {}, "interval": {}, "scored": {}, "gap": {}}
    if "loose_twin" in lines:
        chosen["loose_twin"] = lines.loose_twin
        chosen["no_loose_twin"] = chosen["new"] & ~lines.loose_twin
    for name, rows in chosen.items():
        hits, count = int(right[rows].sum()), int(rows.sum())
        ends = binomtest(hits, count).proportion_ci(method="wilson") if count else ()
        found["accuracy"][name] = round(hits / count, 4) if count else None
        found["interval"][name] = [round(float(end), 4) for end in ends] or None
        found["scored"][name] = count
    for ahead, behind in (("twin", "new"), ("loose_twin", "no_loose_twin")):
        if ahead in chosen:
            both = chosen[ahead] | chosen[behind]
            sides, ways = (right[both], chosen[ahead][both]), {"raw": both, "matched": layers}
            found["gap"][ahead] = {name: gap(*sides, by[both]) for name, by in ways.items()}
    return found
