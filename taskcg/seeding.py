"""Every random draw starts here, so that one seed decides a run on any machine."""

import zlib
from typing import Any

import numpy as np
from numpy.random import RandomState
from torch import Tensor


def seeded_rng(seed: int, purpose: str) -> RandomState:
    """Random numbers that are independent of those for any other seed or purpose.

    NumPy promises that `RandomState` never changes between releases, and makes no such promise
    for `Generator`. Stored runs are found by their task lists, so those must never change.
    """
    return RandomState(np.array([seed, zlib.crc32(purpose.encode())], dtype=np.uint32))


def shuffled(items: list[Any], rng: RandomState) -> list[Any]:
    return [items[place] for place in rng.permutation(len(items)).tolist()]


def sample_balanced(tasks: Tensor, count: int, rng: RandomState) -> Tensor:
    """`count` rows of `tasks`, in a random order, each as often as any other or once more."""
    return tasks[np.resize(rng.permutation(len(tasks)), count)]
