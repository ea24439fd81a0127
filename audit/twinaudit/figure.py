"""The picture of an audit."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.figure import Figure

KINDS = {"literal": "#7A3500", "twin": "#D55E00", "undecided": "#F0C987", "new": "0.6"}


class TitledFigure(Figure):
    def __repr__(self) -> str:
        """A notebook keeps this beside the picture, for those who cannot see it."""
        return f"<Figure: {' / '.join(self.get_suptitle().splitlines())}>"


def programs_figure(name: str, counts: Mapping[str, int], predictions: Sequence[Any]) -> Figure:
    """The test lines by kind, and each model's accuracy on each kind."""
    inches = (9.5, 3.4) if predictions else (5.5, 3.2)
    figure = plt.figure(figsize=inches, layout="constrained", FigureClass=TitledFigure)
    [row] = figure.subplots(1, 2 if predictions else 1, squeeze=False)
    bars = row[0].bar(list(KINDS), [counts[kind] for kind in KINDS], color=list(KINDS.values()))
    row[0].bar_label(bars, [f"{counts[k]:,} ({counts[k] / counts['test']:.0%})" for k in KINDS])
    row[0].set(ylabel="test lines", ymargin=0.12)
    for place, scores in enumerate(predictions):
        shares = np.array([scores["accuracy"][kind] for kind in KINDS], float)
        ends = np.array([scores["interval"][kind] or [np.nan] * 2 for kind in KINDS]).T
        x = np.arange(len(KINDS)) + (place + 0.5) / len(predictions) / 2 - 0.25
        label = scores["file"][-30:].lstrip("_").replace("$", r"\$")  # or it is taken for maths
        row[1].errorbar(x, shares, abs(ends - shares), fmt="o", label=label)
        row[1].set_xticks(range(len(KINDS)), KINDS)
        row[1].set(ylabel="accuracy, with its 95% interval", xlim=(-0.5, 3.5), ylim=(-0.05, 1.05))
        row[1].legend(frameon=False, fontsize=8)
    for axes in row:
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(f"How new is this test of {name}?", fontsize=11, parse_math=False)
    return figure
