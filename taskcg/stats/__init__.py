"""95% intervals over seeds."""

from typing import Any

import pandas as pd
from scipy import special

SUCCESS = 0.9  # the accuracy on unseen tasks at which a model succeeds


def t_factor(seeds: Any) -> Any:
    """How many standard errors Student's 95% interval reaches on each side of a mean."""
    return special.stdtrit(seeds - 1, 0.975)


def margin(scores: Any) -> Any:
    """Half the width of that interval, for one score a seed, or for each group of a `groupby`.

    >>> round(float(margin(pd.Series([0.1, 0.2, 0.3]))), 2)
    0.25
    """
    return t_factor(scores.count()) * scores.sem()


def gain(
    results: pd.DataFrame, column: str, before: Any, after: Any, by: list[str], score: str = "full"
) -> pd.DataFrame:
    """How much better the fitted runs with `after` in a column score than those with `before`.

    It is taken seed by seed, over the seeds that have both, and has a row for each value of `by`.
    """
    pairs = results[~results.underfit].pivot_table(score, [*by, "seed"], column)
    pairs = pairs.reindex(columns=[before, after]).dropna()
    gains = (pairs[after] - pairs[before]).groupby(by)
    table = pairs.groupby(by).mean()
    return table.assign(gain=gains.mean(), seeds=gains.size(), margin=margin(gains))


def share_interval(hits: int, count: int) -> tuple[float, float]:
    """The exact (Clopper–Pearson) 95% interval for a share, such as that of seeds that succeed."""
    low = special.betaincinv(hits, count - hits + 1, 0.025) if hits else 0
    high = special.betaincinv(hits + 1, count - hits, 0.975) if hits < count else 1
    return float(low), float(high)


def successes(scores: pd.Series) -> str:
    """How many seeds succeed, which is to reach 0.9 or be True, and the interval for that share.

    >>> successes(pd.Series([1.0, 0.95, 0.0]))
    '2 of 3 (9% to 99%)'
    """
    hits = int((scores >= SUCCESS).sum())
    low, high = share_interval(hits, len(scores))
    return f"{hits} of {len(scores)} ({low:.0%} to {high:.0%})"
