"""The paper's three ideas in one picture, with every string computed by the modules."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from taskcg.measures import coverage_counts
from taskcg.modules import IDENTITY, Task, built_in
from taskcg.plots.data import GAP, draw_counts
from taskcg.plots.style import COLOURS, subplots
from taskcg.samplers import Systematic
from taskcg.splits.shifts import gaps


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
    """Composition, equivalence and coverage, as in the paper's Figure 1."""
    figure, [(left, middle, right)] = subplots(1, 3, (11, 4.5))
    draw_chain(left, 0.5, "one task", ("sort", "shift", "filter"), "thrown", COLOURS["steps"])
    left.set_title("Composition:\na task chains known modules", fontsize=11)

    draw_chain(
        middle, 0.25, "in training", ("sort", "filter", "shift"), "outfix", COLOURS["direct"]
    )
    draw_chain(middle, 0.7, "in the test", ("filter", "sort", "shift"), "outfix", COLOURS["direct"])
    middle.set_title("Equivalence:\nan unseen task can be a known function", fontsize=11)

    bench = built_in("diverse")
    train, test = Systematic(n=240).tasks(bench)
    counts, crosses = coverage_counts(bench, train)[0], gaps(bench, train, test)[0]
    image = draw_counts(right, counts.drop(columns=IDENTITY), crosses.drop(columns=IDENTITY))
    figure.colorbar(image, label="training tasks")
    right.set_title("Coverage:\ntraining may leave gaps", fontsize=11)
    key = [
        Line2D([], [], color=COLOURS["steps"], label="the modules and the answer of one task"),
        Line2D([], [], color=COLOURS["direct"], label="those of two twins"),
        Line2D([], [], color=GAP, marker="x", mew=2, ls="none", label="only test tasks have it"),
    ]
    figure.legend(handles=key, loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    figure.suptitle("The paper's three ideas", fontsize=12)
    return figure
