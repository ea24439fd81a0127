"""Every random draw starts here, so that one seed decides a run on any machine."""

import zlib

import numpy as np
from numpy.random import RandomState


def stream(seed: int, purpose: str) -> RandomState:
    """Random numbers that are independent of those for any other seed or purpose.

    NumPy promises that `RandomState` never changes between releases, and makes no such promise
    for `Generator`. Stored runs are found by their task lists, so those must never change.
    """
    return RandomState(np.array([seed, zlib.crc32(purpose.encode())], dtype=np.uint32))
