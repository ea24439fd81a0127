"""Old, full and several cards, shown with stand-ins. test_on_a_gpu.py takes a real one."""

import pytest
import torch
from distributed import LocalCluster, get_worker
from helpers import tiny

import taskcg
from taskcg.base import machine
from taskcg.model import SCHEMES, Transformer
from taskcg.runs.store import Store
from taskcg.sweeps import cluster, dispatch
from taskcg.train import Loss
from taskcg.training.fast_step import FastStep

WHEEL = ["sm_75", "sm_80", "sm_90", "compute_120"]


@pytest.fixture
def cards(monkeypatch):
    """Pretends that there are cards with these compute capabilities."""

    def cards(*capabilities):
        answers = {
            "is_available": lambda: True,
            "device_count": lambda: len(capabilities),
            "get_arch_list": lambda: WHEEL,
            "get_device_capability": capabilities.__getitem__,
            "get_device_name": lambda card: f"card {card}",
            "mem_get_info": lambda *_: pytest.fail("that would open a context on the card"),
        }
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, answer)
        machine.usable_gpus.cache_clear()

    yield cards
    machine.usable_gpus.cache_clear()


def test_only_cards_that_pytorch_has_code_for_are_used(cards):
    cards((6, 0), (7, 0), (7, 5), (8, 6), (10, 0), (13, 0))
    assert machine.usable_gpus() == [2, 3, 5] and machine.pick_device() == torch.device("cuda:2")
    with pytest.raises(ValueError, match="choose from auto, cpu, cuda:2, cuda:3, cuda:5"):
        machine.pick_device("cuda:0")


def test_with_only_an_old_card_the_cpu_trains_and_says_so(cards, capsys):
    cards((6, 1))
    assert taskcg.fit(tiny())[1].device.startswith("cpu")
    assert "no code for card 0, so it is not used" in capsys.readouterr().out


def test_a_card_whose_driver_is_too_old_is_not_used(cards, monkeypatch):
    cards((8, 0))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert machine.pick_device().type == "cpu"


def test_each_usable_card_gets_several_workers_that_see_only_it(cards, monkeypatch):
    cards((8, 0), (6, 0), (8, 0))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,6,7")
    monkeypatch.setattr(cluster, "CPU_COUNT", 64)
    monkeypatch.setattr(cluster, "MEMORY_LIMIT", 10**12)

    def seen(device):
        return "".join(w["CUDA_VISIBLE_DEVICES"] for w in cluster.local_workers(device, None))

    assert (seen(None), seen("cuda:2")) == ("57575757", "7777")


@pytest.mark.parametrize("positions", SCHEMES)
@pytest.mark.parametrize("loss", ["all", "expected", "written"])
def test_a_step_leaves_no_tensor_on_the_cpu(positions, loss):
    """PyTorch's `meta` device computes nothing, but refuses to mix with another."""
    run = tiny(positions=positions)
    step = FastStep(Transformer(run.shape).to("meta"), run.recipe, Loss.named(loss, run.prompts))
    batch = run.prompts.example(("f1", "f2"), "planet")[None].to("meta")
    assert step(batch, 1).is_meta and step.engine == "autograd, float32"


@pytest.mark.parametrize("full", [{0}, {0, 1}])
def test_a_full_card_costs_no_run(tmp_path, monkeypatch, capsys, full):
    tries, real = [], dispatch.Training

    def train(run, device, *rest):
        if get_worker().name in full and device.type == "cuda":
            tries.append(run)
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 MiB")
        return real(run, torch.device("cpu"), *rest)

    monkeypatch.setattr(dispatch, "Training", train)
    monkeypatch.setattr(machine, "pick_device", lambda name: torch.device(name or "cuda"))
    where = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **where) as workers:
        runs = [tiny(seed=seed) for seed in range(6)]
        taskcg.sweep(runs, tmp_path, scheduler=workers.scheduler_address)
    assert len(Store(tmp_path).records()) == 6 and 0 < len(tries) <= 2 * len(full)
    assert ("No GPU has room" in capsys.readouterr().out) == (len(full) == 2)
