"""The picture of the audit of a split."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from taskcg.modules import Benchmark, Task
from taskcg.plots.data import MAP_LEGEND, draw_coverage
from taskcg.plots.style import COLOURS, subplots


def audit_figure(
    bench: Benchmark, train: Sequence[Task], test: Sequence[Task], tasks: pd.DataFrame
) -> Figure:
    figure, [(left, *maps)] = subplots(1, 3, (10.5, 3.7))
    twins = tasks.twins > 0
    left.hist(tasks.agreement[~twins], np.linspace(0, 1, 11), color="0.6", edgecolor="white")
    left.bar(1.15, twins.sum(), width=0.1, color=COLOURS["direct"])
    left.set_xticks([0, 0.25, 0.5, 0.75, 1, 1.15], ["0", "0.25", "0.5", "0.75", "1", "twin"])
    left.set(xlabel="agreement with the closest training task", ylabel="test tasks")
    left.locator_params("y", integer=True)
    left.spines[["top", "right"]].set_visible(False)
    draw_coverage(maps, bench, train, test)
    for axes, title in zip((left, *maps), ("equivalence", "positions", "pairs"), strict=True):
        axes.set_title(title, fontsize=10)
    blue = " Blue is id, on a scale of its own." if len(maps[0].images) > 1 else ""
    figure.suptitle(f"What this split of {bench.name} gives away\n{MAP_LEGEND}{blue}", fontsize=11)
    return figure
