"""Training on a real card. conftest.py hides every GPU, so these run only in `make test-gpu`."""

import pytest
import torch
from helpers import ROOT, finished, one_step, tiny, trained_by

import taskcg
from taskcg.model import SCHEMES
from taskcg.runs.store import read_saved
from taskcg.training.fast_step import FastStep

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU is in sight")
GPU = torch.device("cuda:0")


def trained(run, device):
    losses, moved = trained_by(FastStep, run, device)
    return losses, torch.cat([part.flatten() for part in moved])


@pytest.mark.parametrize("positions", SCHEMES)
@pytest.mark.parametrize(
    "changes",
    [
        {"loss": "expected"},
        {"loss": "written", "batch": 600},  # in two parts
        {"optimiser": "adamw", "examples": 40},  # each epoch ends with a short batch
    ],
)
def test_a_gpu_trains_as_a_cpu_does(positions, changes, monkeypatch):
    monkeypatch.setenv("TASKCG_KERNEL", "0")
    run = tiny(benchmark="diverse", positions=positions, changes=changes)
    (losses, moved), (true_losses, truly_moved) = trained(run, GPU), trained(run, "cpu")
    assert losses == pytest.approx(true_losses, rel=1e-3)
    assert (moved - truly_moved).norm() < 0.01 * truly_moved.norm()


@pytest.mark.parametrize("style", taskcg.STYLES)
def test_replaying_changes_no_number(style, monkeypatch):
    """As `fast` trains, on long examples: only large batches show sums in no fixed order."""
    settings = {"benchmark": "diverse", "split": "within_k:k=6", "profile": "fast"}
    run = tiny(**settings, style=style, changes={"steps": 30})
    losses, moved = trained(run, GPU)
    monkeypatch.setattr("taskcg.training.fast_step.cuda_graphed", lambda function: function)
    true_losses, truly_moved = trained(run, GPU)
    assert losses == true_losses and torch.equal(moved, truly_moved)


@pytest.mark.parametrize("model", [None, f"{ROOT}/examples/models.py:GRU"])
def test_a_paused_run_ends_with_the_same_weights(tmp_path, model):
    run = tiny(profile="fast", model=model, changes={"steps": 60, "retries": 0})
    (path := tmp_path / "state").write_bytes(one_step(run, GPU))
    resumed, whole = (finished(run, GPU, saved)[0] for saved in (read_saved(path, run.key), None))
    torch.testing.assert_close(
        resumed.state_dict(), whole.state_dict(), rtol=0, atol=1e-4 * bool(model)
    )


def test_a_sweep_takes_the_gpu_and_its_models_open_on_the_cpu(tmp_path):
    runs = [tiny(profile="fast", split="within_k:k=3", seed=seed) for seed in range(2)]
    table = taskcg.sweep(runs, tmp_path)
    assert table.device.str.startswith("cuda").all() and not table.underfit.any()
    model, prompts = taskcg.load_model(runs[0], tmp_path), runs[0].prompts
    example = prompts.example(runs[0].tasks()[0][0], "planet")
    written = model.generate(example[None, : prompts.given], prompts.written)
    assert written[0].tolist() == example[prompts.given :].tolist()
