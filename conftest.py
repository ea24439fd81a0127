"""Set-up for the tests and for the package's doctests."""

import atexit
import os

import pytest
import torch
from distributed import LocalCluster
from helpers import AFRESH, STARTUP, pictures
from hypothesis import settings
from nbval import plugin
from nbval.kernel import RunningKernel
from refresh import copies, differs

import taskcg
from taskcg.sweeps.cluster import ALLOCATOR

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)
os.environ["CUDA_VISIBLE_DEVICES"] = ""  # some tests compare curves exactly, as a CPU allows
os.environ |= {name: str(size) for name, size in ALLOCATOR.items()}
os.environ["PYTHONPATH"] = os.pathsep.join([str(STARTUP), *filter(None, [os.getenv("PYTHONPATH")])])


class SharedKernel(RunningKernel):
    """Each notebook gets an empty namespace in one kernel, since imports take seconds."""

    @classmethod
    def for_notebook(cls, name, cwd, startup_timeout):
        if not (hasattr(cls, "running") and cls.running.is_alive()):
            cls.running = cls(name, cwd, startup_timeout)
            atexit.register(RunningKernel.stop, cls.running)
        request = cls.running.execute_cell_input(AFRESH.format(folder=cwd))
        cls.running.await_idle(request, startup_timeout)
        return cls.running

    def stop(self):
        """It stays for the next notebook."""


plugin.RunningKernel = SharedKernel.for_notebook


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """nbval compares a cell's text. It must also show its pictures and write the same files."""
    result = yield
    if type(item).__name__ == "IPyNbCell":
        assert pictures(item.test_outputs) == pictures(item.cell.outputs)
        printed = "".join(output.get("text", "") for output in item.test_outputs)
        files = copies(printed, item.path.parents[1] / "outputs")
        changed = [old.name for new, old in files.items() if differs(new, old)]
        assert not changed, "see why these differ from the published ones, then `make refresh`"
    return result


@pytest.fixture(autouse=True)
def public_names(doctest_namespace, request):
    """The package's doctests may use its public names. twinaudit's have their own."""
    doctest_namespace.clear()
    if "twinaudit" not in request.path.parts:
        doctest_namespace.update({name: getattr(taskcg, name) for name in taskcg.__all__})


@pytest.fixture(scope="module")
def scheduler():
    """A cluster that the sweep did not start. Its worker is a thread here, so we can watch it."""
    where = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **where) as cluster:
        yield cluster
