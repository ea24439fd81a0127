"""Figures of tasks and splits themselves, with no model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D

from taskcg.measures import coverage_counts
from taskcg.modules import IDENTITY, Benchmark, Task, built_in
from taskcg.plots.style import COLOURS, subplots
from taskcg.samplers import Systematic
from taskcg.splits.levels import gaps

GAP = "#CC79A7"
MAP_LEGEND = (
    "In a map, darker means more training tasks, and a cross marks what only test tasks have."
)


def draw_counts(axes: Axes, train: pd.DataFrame, crosses: pd.DataFrame) -> AxesImage:
    counts = train.to_numpy()
    # Padding can outnumber every module many times over, so it does not set the scale.
    modules = train.drop(index=IDENTITY, columns=IDENTITY, errors="ignore").to_numpy()
    darkest = max(modules.max(initial=1), 2 * modules.sum() / max(1, np.count_nonzero(modules)))
    padding = np.add.outer(train.index == IDENTITY, train.columns == IDENTITY)
    image = axes.imshow(counts, cmap="Greys", vmin=0, vmax=darkest, aspect="auto", origin="upper")
    if padding.any():
        shades = np.ma.masked_array(counts, ~padding | (counts == 0))
        most = 2 * max(1, counts[padding].max())
        axes.imshow(shades, cmap="Blues", vmin=-most / 4, vmax=most, aspect="auto", origin="upper")
    axes.set_xticks(np.arange(counts.shape[1]) + 0.5, minor=True)
    axes.set_yticks(np.arange(counts.shape[0]) + 0.5, minor=True)
    axes.grid(which="minor", color="white")
    rows, columns = np.nonzero(crosses)
    axes.plot(columns, rows, "x", color=GAP, mew=2)
    rotation = 90 if max(map(len, train.columns)) > 2 else 0
    labels: dict[str, Any] = {"fontsize": 8, "parse_math": False}
    axes.set_xticks(range(train.shape[1]), train.columns, rotation=rotation, **labels)
    axes.set_yticks(range(len(train)), train.index, **labels)
    axes.tick_params(which="both", length=0)
    axes.set(xlabel="module", ylabel="slot" if train.index.name == "slot" else "module before it")
    return image


def draw_coverage(
    pair: Sequence[Axes], bench: Benchmark, train: Sequence[Task], test: Sequence[Task]
) -> None:
    """Slots by modules on the first axes, and adjacent pairs on the second."""
    idle = [] if any(IDENTITY in task for task in (*train, *test)) else [IDENTITY]
    counts, crosses = coverage_counts(bench, train), gaps(bench, train, test)
    for axes, *tables in zip(pair, counts, crosses, strict=True):
        draw_counts(axes, *(t.drop(index=idle, columns=idle, errors="ignore") for t in tables))


def coverage_maps(
    bench: Benchmark,
    splits: Mapping[str, tuple[Sequence[Task], Sequence[Task]]],
    *,
    title: str = "",
) -> Figure:
    """A column for each named (train, test): its modules by slot, and its adjacent pairs."""
    inches = (max(7.5, 1.35 * len(splits) + 0.8), 4 if len(splits) > 4 else 5.8)
    figure, grid = subplots(2, len(splits), inches)
    for column, (pair, (name, sides)) in enumerate(zip(grid.T, splits.items(), strict=True)):
        draw_coverage(pair, bench, *sides)
        pair[0].set_title(name, fontsize=10)
        for axes in pair:
            axes.set_box_aspect(1)
            if column:
                axes.set(ylabel="", yticks=[])
    figure.suptitle(f"{title}\n{MAP_LEGEND}".strip(), fontsize=11)
    return figure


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


def draw_chain(axes: Axes, x: float, heading: str, task: Task, word: str, colour: str) -> None:
    """A column of strings, with an arrow and a module between each two."""
    strings = [word, *built_in("diverse").steps(task, word)]
    axes.text(x, -0.55, heading, ha="center", va="center", color="0.3")
    for row, text in enumerate(strings):
        box = {"boxstyle": "round", "fc": "0.95", "ec": colour if row == len(task) else "0.8"}
        axes.text(x, row, text, ha="center", va="center", family="monospace", size=11, bbox=box)
    for row, module in enumerate(task):
        axes.annotate("", (x, row + 0.8), (x, row + 0.2), arrowprops={"arrowstyle": "->"})
        axes.text(x + 0.04, row + 0.5, module, va="center", color=colour)
    axes.set(xlim=(0, 1), ylim=(len(task) + 0.3, -0.8))
    axes.set_axis_off()


def three_ideas() -> Figure:
    """Composition, equivalence and coverage, as in the paper's Figure 1, on computed strings."""
    figure, [(left, middle, right)] = subplots(1, 3, (11, 4.5))
    draw_chain(left, 0.5, "one task", ("sort", "shift", "filter"), "thrown", COLOURS["steps"])
    left.set_title("Composition:\na task chains known modules", fontsize=11)

    twin = COLOURS["direct"]
    draw_chain(middle, 0.25, "in training", ("sort", "filter", "shift"), "outfix", twin)
    draw_chain(middle, 0.7, "in the test", ("filter", "sort", "shift"), "outfix", twin)
    middle.set_title("Equivalence:\nan unseen task can be a known function", fontsize=11)

    bench = built_in("diverse")
    train, test = Systematic(n=240).tasks(bench)
    counts, crosses = coverage_counts(bench, train)[0], gaps(bench, train, test)[0]
    image = draw_counts(right, counts.drop(columns=IDENTITY), crosses.drop(columns=IDENTITY))
    figure.colorbar(image, label="training tasks")
    right.set_title("Coverage:\ntraining may leave gaps", fontsize=11)
    key = [
        Line2D([], [], color=COLOURS["steps"], label="the modules and the answer of one task"),
        Line2D([], [], color=twin, label="those of two twins"),
        Line2D([], [], color=GAP, marker="x", mew=2, ls="none", label="only test tasks have it"),
    ]
    figure.legend(handles=key, loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    figure.suptitle("The paper's three ideas", fontsize=12)
    return figure
