"""The settings that the claims are about. No other run enters a verdict."""

from functools import cache
from itertools import product

from pandas import DataFrame

from taskcg.model import POSITIONS
from taskcg.modules import BENCHMARKS
from taskcg.prompts import STYLES
from taskcg.runs.records import POINT
from taskcg.samplers import Equivalents, Random, SharedClasses, Systematic, WithinK
from taskcg.splits.kinds import SPLIT_PARAMETERS
from taskcg.splits.published import SharedGroups, ShiftedPairs, ShiftedPositions

SETTING = [*POINT, "eval_k"]  # runs that share these differ only in their seed
ALPHAS = (0, 0.1, 0.25, 1)

FIGURE_2 = [WithinK(k=k) for k in range(2, 7)] + [WithinK(k=k, slots=7) for k in range(1, 7)]
FIGURE_5 = [
    *(SharedClasses(n=n) for n in (0, 25, 73, 121, 144)),
    *(SharedClasses(n=n, as_published=True) for n in (0, 25, 73, 144)),
    *(Equivalents(n=n) for n in range(1, 7)),
]
FIGURE_6 = [kind(n=n) for kind in (Random, Systematic) for n in (1, 10, *range(100, 800, 100))]
FIGURE_12 = [SharedClasses(n=2)]
LEVELS = [SharedGroups(shared=shared) for shared in (0, 0.2, 0.5, 0.6, 0.7, 1)]
LOOSER = [SharedGroups(threshold=threshold, shared=0) for threshold in (0.5, 0.95)]
SHIFTS = [kind(alpha=alpha) for kind in (ShiftedPositions, ShiftedPairs) for alpha in ALPHAS]


@cache
def settings() -> DataFrame:
    """A row for each model on each split, and for each k that it is scored at."""
    splits = [*FIGURE_2, *FIGURE_5, *FIGURE_6, *FIGURE_12, *LEVELS, *LOOSER, *SHIFTS]
    rows = [
        dict(split, split=split.name, benchmark=b, style=s, positions=p, eval_k=k)
        for split, b, s, p in product(splits, BENCHMARKS, STYLES, POSITIONS)
        for k in (range(1, 7) if split in FIGURE_2 and split.slots == 7 else [split.k])
    ]
    return DataFrame(rows, columns=SETTING).astype(SPLIT_PARAMETERS)
