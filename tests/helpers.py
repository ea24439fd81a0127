from pathlib import Path

import torch

from taskcg import Run, WithinK
from taskcg.model import ModelConfig, Transformer
from taskcg.train import Loss, batches, train
from taskcg.training.fitting import Training

ROOT = Path(__file__).parents[1]
CASES = ROOT / "tests" / "cases"
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
STARTUP = ROOT / "tests" / "startup"
# A cell that readies a used kernel for another notebook. The tests count the pictures that are
# shown, and compare only those that are saved, so the first kind may be small and rough.
AFRESH = """
import io, os, IPython.core.pylabtools
def roughly(figure, *_, buffer=io.BytesIO, **__):
    figure.set_layout_engine(None)
    figure.savefig(picture := buffer(), format="png", dpi=30)
    return picture.getvalue()
IPython.core.pylabtools.print_figure = roughly
os.chdir({folder!r})
%reset -f
"""


def tiny(**settings):
    defaults = {"benchmark": "uniform", "split": WithinK(k=2), "style": "steps", "profile": "tiny"}
    return Run(**defaults | {"positions": None if settings.get("model") else "relative"} | settings)


def random_model(positions, vocabulary=11, context=9, width=16, heads=2, layers=2, seed=0):
    """Large weights, so that every part of the model affects the output."""
    model = Transformer(ModelConfig(vocabulary, context, positions, width, heads, layers))
    model.initialise(seed, embedding_std=0.3, matrix_std=0.3)
    return model


def pictures(outputs):
    return sum("image/png" in output.get("data", {}) for output in outputs)


def tagged(notebook, tag):
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", [])]


def batches_of(run):
    return batches(run.rounds(run.recipe)[0], run.recipe.steps)


def trained_by(kind, run, device="cpu"):
    """The loss of each step, and how far each weight moved, with this kind of step."""
    start, model = run.new_model(), run.new_model().to(device)
    step = kind(model, run.recipe, Loss.named(run.recipe.loss, run.prompts))
    losses = torch.stack([*train(model, batches_of(run), run.recipe, step)]).tolist()
    pairs = zip(model.parameters(), start.parameters(), strict=True)
    return losses, [(new.cpu() - old).detach() for new, old in pairs]


def finished(run, device="cpu", saved=None, threads=1):
    """The model and the record, trained on from a saved state."""
    training = Training(run, torch.device(device), saved)
    list(training.steps(threads))
    return training.model, training.record()


def one_step(run, device="cpu", saved=None):
    """The state after one more step, or None if that was the last."""
    training = Training(run, torch.device(device), saved)
    return training.state() if next(training.steps(), None) else None
