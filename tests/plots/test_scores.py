import pandas as pd
import pytest
from matplotlib import pyplot as plt

from taskcg import plots

RESULTS = pd.DataFrame(
    [
        (2, 2, 0, 0.2, False),
        (2, 2, 1, 0.4, False),
        (2, 2, 2, 0.9, True),
        (3, 3, 0, 0.7, True),
        (2, 5, 0, 1.0, False),
    ],
    columns=["k", "eval_k", "seed", "full", "underfit"],
).assign(style="direct", positions="absolute", profile="fast", benchmark="uniform")


def test_underfit_runs_are_hollow_and_stay_out_of_the_mean():
    figure = plots.accuracy(RESULTS, x="k", rows="benchmark")
    dots, hollow, mean = figure.axes[0].lines
    assert list(dots.get_ydata()) == [0.2, 0.4]
    assert list(hollow.get_ydata()) == [0.9, 0.7] and hollow.get_markerfacecolor() == "none"
    assert list(mean.get_ydata()) == pytest.approx([0.3, float("nan")], nan_ok=True)
    assert figure.get_suptitle() == "fast profile, 1 to 3 seeds"
    plt.close(figure)


def test_the_table_holds_what_the_figure_draws():
    table = plots.means(RESULTS, ["style"], across="k")
    assert list(table.loc["direct"]) == pytest.approx([0.3, float("nan")], nan_ok=True)
