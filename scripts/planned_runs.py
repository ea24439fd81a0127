"""Train the runs behind the verdicts, the most needed first. Stored ones are skipped.

    python scripts/planned_runs.py [STAGE ...] [--outputs DIR] [--workers N] [--list]

The seeds are fixed here, in advance, so that none is added until a verdict flips.
"""

import argparse
from collections.abc import Sequence
from itertools import product

import taskcg
from taskcg import (
    BENCHMARKS,
    POSITIONS,
    STYLES,
    Equivalents,
    Random,
    Run,
    SharedClasses,
    SharedGroups,
    ShiftedPairs,
    ShiftedPositions,
    Systematic,
    WithinK,
)
from taskcg.runs.store import Store
from taskcg.splits.split import Split

FIGURE_2 = [WithinK(k=k) for k in range(2, 7)] + [WithinK(k=k, slots=7) for k in range(1, 7)]
ORDER = [1, 2, 3, 7, 4, 5, 6]
DIVERSE, UNIFORM, DIRECT, STEPS = ["diverse"], ["uniform"], ["direct"], ["steps"]


def figure_6(*ns: int) -> list[Split]:
    return [kind(n=n) for kind, n in product([Random, Systematic], ns)]


def grid(
    benchmarks: Sequence[str], styles: Sequence[str], splits: Sequence[Split], seeds: int
) -> list[Run]:
    return [
        Run(benchmark=b, split=split, style=s, positions=p, seed=seed, profile="thorough")
        for seed, b, s, split, p in product(range(seeds), benchmarks, styles, splits, POSITIONS)
    ]


def stages() -> dict[int, list[Run]]:
    every_n = figure_6(1, 10, 100, 200, 300, 400, 500, 600, 700)
    few, late = [Random(n=10), Random(n=100)], [Systematic(n=500), Systematic(n=600)]
    shared = [SharedClasses(n=n, as_published=a) for n, a in product([73, 144], [False, True])]
    plateau = {"benchmark": "uniform", "style": "direct", "positions": "absolute"}
    by_position, by_pair = (
        [kind(alpha=alpha) for alpha in (0, 0.1, 0.25, 1)]
        for kind in (ShiftedPositions, ShiftedPairs)
    )
    levels = [SharedGroups(shared=shared) for shared in (0, 0.2, 0.5, 0.6, 0.7, 1)]
    ends = [
        SharedGroups(threshold=t, shared=s) for t, s in product([0.25, 0.5, 0.75, 0.95], [0, 1])
    ]
    return {
        1: grid(DIVERSE, STYLES, FIGURE_2 + figure_6(10, 100, 300, 500, 600), 1),
        2: grid(BENCHMARKS, STYLES, FIGURE_2, 3),
        # If this scores under 0.8, the same run without `as_published` is due as well.
        3: [Run(**plateau, split=SharedClasses(n=144, as_published=True), profile="paper")],
        4: grid(BENCHMARKS, STYLES, every_n, 1)
        + grid(DIVERSE, STEPS, few + late, 3)
        + grid(DIVERSE, DIRECT, figure_6(300, 400, 500, 600), 3),
        5: grid(UNIFORM, STEPS, FIGURE_2 + every_n, 5)
        + grid(UNIFORM, STEPS, [WithinK(k=3, slots=7), WithinK(k=6, slots=7), *few], 20),
        6: grid(UNIFORM, DIRECT, [*shared, Equivalents(n=3), Equivalents(n=4)], 3),
        # The published version's experiments.
        7: grid(UNIFORM, STEPS, by_position + by_pair, 3)
        + grid(DIVERSE, STEPS, by_position + by_pair, 1)
        + grid(DIVERSE, DIRECT, by_position + levels, 1)
        + grid(DIVERSE, DIRECT, [levels[0], levels[-1]], 3)
        + [run for run in grid(DIVERSE, DIRECT, ends, 1) if run.positions == "relative"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", type=int, help=f"by default {ORDER}")
    parser.add_argument("--outputs")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--list", action="store_true", help="only say how many runs are missing")
    options, planned = parser.parse_args(), stages()
    if strange := set(options.stages) - planned.keys():
        parser.error(f"there is no stage {min(strange)}; choose from 1 to {len(planned)}")
    for stage in options.stages or ORDER:
        runs, store = set(planned[stage]), Store(options.outputs)
        missing = sum(not store.record_path(run).exists() for run in runs)
        print(f"Stage {stage}: {missing} of {len(runs)} runs are missing.", flush=True)
        if not options.list:
            taskcg.sweep(planned[stage], options.outputs, workers=options.workers)


if __name__ == "__main__":
    main()
