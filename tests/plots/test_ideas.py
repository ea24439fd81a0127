from matplotlib import pyplot as plt

from taskcg import plots


def test_figure_1_marks_the_four_modules_that_never_come_first():
    """The first 240 orders start with the first two modules, and cover every other slot."""
    figure = plots.three_ideas()
    assert figure.axes[2].lines[0].get_xydata().tolist() == [[2, 0], [3, 0], [4, 0], [5, 0]]
    plt.close(figure)
