"""Every figure that a notebook draws is shown in it."""

import re

import nbformat
import pytest
from helpers import NOTEBOOKS, ROOT, pictures
from matplotlib import pyplot as plt
from refresh import compact, differs

from taskcg import plots


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_committed_notebook_shows_each_figure_that_it_saves(path):
    cells = nbformat.read(path, 4).cells
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    texts = "".join(output.get("text", "") for output in outputs)
    assert pictures(outputs) >= len(re.findall(r"Wrote \S+\.png", texts)) > 0


def test_a_picture_differs_by_one_more_marker_and_not_by_its_bytes(tmp_path):
    published = ROOT / "outputs" / "figures" / "figure_01_ideas.png"
    plt.imsave(tmp_path / "same.png", plt.imread(published))
    figure = plots.three_ideas()
    figure.axes[2].plot(0, 5, "x", color="#CC79A7", mew=2)
    figure.savefig(tmp_path / "other.png", dpi=130)
    assert [differs(tmp_path / f"{name}.png", published) for name in ("same", "other")] == [0, 1]


def test_a_published_picture_is_smaller_and_keeps_its_colours(tmp_path):
    figure, [[axes]] = plots.subplots(1, 1, (4, 3))
    figure.colorbar(axes.imshow([range(256)], cmap="Oranges", aspect="auto"))
    axes.plot(9, 0, "x", color="#0072B2")  # too few pixels to count, if colours went by number
    figure.savefig(drawn := tmp_path / "drawn.png")
    (published := tmp_path / "published.png").write_bytes(compact(drawn.read_bytes()))
    assert published.stat().st_size < 0.6 * drawn.stat().st_size
    assert abs(plt.imread(published) - plt.imread(drawn))[..., :3].max() < 0.05
