"""A rival to the linear forecast, with the shifts and a curve that saturates in the twins.

Audits do not use it. It is scored beside the forecast, and would replace it below an error of 0.06.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MEASURES = ["agreement", "twins", "by_padding", "position_shift", "pair_shift", "orders"]
START = [2.0, 0.9, 1.0, 1.0, 0.1, 0.1]


def predict(values: NDArray[np.float64], tasks: pd.DataFrame) -> NDArray[np.float64]:
    """Twins by padding are all that counts, if there are any, and `half` of them give 0.5.

    Otherwise accuracy is a power of agreement, which is higher with few orders of modules in
    training, and each shift takes a share off it.
    """
    half, top, power, few, by_position, by_pair = values
    copied = top * tasks.agreement ** (power + few / np.sqrt(tasks.orders))
    kept = np.exp(-by_position * tasks.position_shift - by_pair * tasks.pair_shift)
    return np.where(tasks.by_padding, 1 - 0.5 ** ((tasks.twins / half) ** 2), copied * kept).clip(
        0, 1
    )


def fit(tasks: pd.DataFrame) -> NDArray[np.float64]:
    """By least squares, with each run counting once."""
    from scipy.optimize import least_squares  # an audit need not wait for this import

    share = 1 / tasks.groupby("run").run.transform("size")
    alike = tasks.assign(share=share, part=share * tasks.actual).round({"agreement": 2})
    sums = alike.groupby(MEASURES, as_index=False)[["share", "part"]].sum()

    def errors(values: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.sqrt(sums.share) * (predict(values, sums) - sums.part / sums.share)

    return least_squares(errors, START, bounds=(1e-3, np.inf)).x
