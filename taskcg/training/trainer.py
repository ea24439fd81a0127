"""One step of training: a gradient, from autograd or from the kernel, and then the optimiser."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from taskcg.model import Transformer
from taskcg.runs.recipes import Recipe
from taskcg.training import kernel
from taskcg.training.losses import Loss
from taskcg.training.optimiser import Optimiser, flatten, muon, orthogonalise
from taskcg.training.replay import replayed


def precision(recipe: Recipe, device: torch.device) -> torch.dtype:
    """bfloat16 if the recipe allows it and the hardware has it. Emulating it would be slower."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.bfloat16 if recipe.mixed_precision and native else torch.float32


def autograd(model: Transformer, dtype: torch.dtype, loss: Loss, batch: Tensor) -> Tensor:
    """Add a batch's gradient to the model's, and return its loss. The kernel is tested on this."""
    total = batch.new_zeros((), dtype=torch.float32)
    # A whole batch of the paper's takes gigabytes, which only a GPU gains from.
    for part in batch.split(512 if batch.is_cuda else 64):
        with torch.autocast(
            "cuda" if batch.is_cuda else "cpu", enabled=dtype != torch.float32, dtype=torch.bfloat16
        ):
            share = loss(model(part[:, :-1]), part) * len(part) / len(batch)
        torch.autograd.backward(share)
        total += share.detach()
    return total


class Trainer:
    """Trains a model in place, on the device that holds it."""

    def __init__(self, model: Transformer, recipe: Recipe, loss: Loss) -> None:
        weights, self.grads = flatten(model)
        self.backward: Callable[[Tensor], Tensor]
        matrix_step: Callable[..., None]
        if library := kernel.library_for(model, recipe.mixed_precision):
            compiled = kernel.Kernel(library, model, loss)
            self.engine = f"kernel, {compiled.operands}"
            self.backward, matrix_step = compiled.backward, compiled.muon
        else:
            dtype = precision(recipe, weights.device)
            self.engine = f"autograd, {str(dtype).removeprefix('torch.')}"
            self.backward = replayed(partial(autograd, model, dtype, loss))
            matrix_step = partial(muon, model.shape, replayed(partial(orthogonalise, dtype=dtype)))
        self.optimiser = Optimiser(model.shape, weights, recipe, matrix_step)

    def step(self, batch: Tensor) -> Tensor:
        """Learn from a batch [B, T + 1], and return its loss."""
        self.grads.zero_()
        loss = self.backward(batch.to(self.grads.device, non_blocking=True))
        self.optimiser.step(self.grads)
        return loss
