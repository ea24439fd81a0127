"""The training loop, for one model or for a stack of models of one shape."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from taskcg.model import Transformer
from taskcg.runs.recipes import Recipe
from taskcg.training import kernel
from taskcg.training.losses import Loss
from taskcg.training.optimiser import Optimiser, flatten, muon
from taskcg.training.stack import Backward, stacked


def precision(recipe: Recipe, device: torch.device) -> torch.dtype:
    """bfloat16 if the recipe allows it and the hardware has it. Emulating it would be slower."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.bfloat16 if recipe.mixed_precision and native else torch.float32


def autograd(model: Transformer, dtype: torch.dtype, loss: Loss) -> Backward:
    """The plain way to a gradient. The kernel and the stack are tested against it."""

    def backward(batch: Tensor) -> Tensor:
        total = batch.new_zeros((), dtype=torch.float32)
        for part in batch.split(64):  # a whole batch of the paper's takes gigabytes
            with torch.autocast(batch.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
                share = loss(model(part[:, :-1]), part) * len(part) / len(batch)
            torch.autograd.backward(share)
            total += share.detach()
        return total

    return backward


class Trainer:
    """Trains models in place, each with its own batches, clipping and optimiser state."""

    def __init__(self, models: list[Transformer], recipe: Recipe, loss: Loss) -> None:
        weights, self.grads = flatten(models)
        model, dtype = models[0], precision(recipe, weights.device)
        operands = str(dtype).removeprefix("torch.")
        matrix_step: Callable[..., None] = partial(muon, model.shape, dtype)
        if len(models) > 1 or weights.is_cuda:
            self.engine = f"stack, {operands}"
            self.backward = stacked(model, weights, self.grads, dtype, loss)
        elif library := kernel.library_for(model, recipe.mixed_precision):
            compiled = kernel.Kernel(library, model, loss)
            self.engine, matrix_step = f"kernel, {compiled.operands}", compiled.muon
            self.backward = lambda batches: compiled.backward(batches[0])[None]
        else:
            self.engine, plain = f"autograd, {operands}", autograd(model, dtype, loss)
            self.backward = lambda batches: plain(batches[0])[None]
        self.optimiser = Optimiser(model.shape, weights, recipe, matrix_step)

    def steps(self, batches: list[Iterator[Tensor]]) -> Iterator[Tensor]:
        """Take one step for each batch, and yield the models' losses."""
        for batch in zip(*batches, strict=True):
            self.grads.zero_()
            losses = self.backward(torch.stack(batch))
            self.optimiser.step(self.grads)
            yield losses
