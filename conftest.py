"""Set-up for the tests and for the package's doctests."""

import os

import pytest
import torch
from distributed import LocalCluster
from hypothesis import settings

import taskcg

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)
# A notebook that redraws a committed figure or table differently fails, and leaves the file alone.
os.environ["TASKCG_FROZEN"] = "1"


@pytest.fixture(autouse=True)
def public_names(doctest_namespace):
    doctest_namespace.update({name: getattr(taskcg, name) for name in taskcg.__all__})


@pytest.fixture(scope="module")
def scheduler():
    """A cluster that the sweep did not start. Its worker is a thread here, so we can watch it."""
    where = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **where) as cluster:
        yield cluster
