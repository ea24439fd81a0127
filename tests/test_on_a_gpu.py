"""Training on a real card. conftest.py hides every GPU, so these run only in `make test-gpu`."""

import copy

import pytest
import torch
from helpers import tiny

import taskcg
from taskcg.base.chance import stream
from taskcg.model import SCHEMES, Transformer
from taskcg.runs.checkpoints import read_saved
from taskcg.training.batches import batches
from taskcg.training.fitting import train
from taskcg.training.losses import Loss
from taskcg.training.trainer import Trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU is in sight")
GPU = torch.device("cuda:0")


def trained(run, device):
    """The loss of each step, and how far each weight moved."""
    start = Transformer(run.shape)
    start.initialise(0, run.recipe.embedding_std, run.recipe.matrix_std)
    model = copy.deepcopy(start).to(device)
    trainer = Trainer(model, run.recipe, Loss.named(run.recipe.loss, run.prompts))
    data = batches(run.prompts, run.bench.numbers(run.tasks()[0]), run.recipe, stream(0, "test"))
    losses = torch.stack([trainer.step(batch) for batch in data]).tolist()
    pairs = zip(model.parameters(), start.parameters(), strict=True)
    return losses, torch.cat([(new.cpu() - old).flatten() for new, old in pairs])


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
    monkeypatch.setattr("taskcg.training.trainer.replayed", lambda function: function)
    true_losses, truly_moved = trained(run, GPU)
    assert losses == true_losses and torch.equal(moved, truly_moved)


def test_a_paused_run_ends_with_the_same_weights(tmp_path):
    run = tiny(profile="fast", changes={"steps": 60, "retries": 0})
    found, path = train(run, GPU, seconds=0), tmp_path / "state"
    path.write_bytes(found)
    model, _ = train(run, GPU, state=read_saved(path, run.key))
    assert all(map(torch.equal, model.parameters(), train(run, GPU)[0].parameters()))


def test_a_sweep_takes_the_gpu_and_its_models_open_on_the_cpu(tmp_path):
    runs = [tiny(profile="fast", split="within_k:k=3", seed=seed) for seed in range(2)]
    table = taskcg.sweep(runs, tmp_path)
    assert table.device.str.startswith("cuda").all() and not table.underfit.any()
    model, prompts = taskcg.load_model(runs[0], tmp_path), runs[0].prompts
    example = prompts.example(runs[0].tasks()[0][0], "planet")
    written = model.generate(example[None, : prompts.given], prompts.written)
    assert written[0].tolist() == example[prompts.given :].tolist()
