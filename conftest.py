"""Set-up for the tests and for the package's doctests."""

import pytest
import torch
from hypothesis import settings

import taskcg

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def public_names(doctest_namespace):
    doctest_namespace.update({name: getattr(taskcg, name) for name in taskcg.__all__})
