"""A quicker stand-in for `train.PlainStep`, for our own unedited transformer only.

The gradient comes from the kernel, or else from autograd, and the optimiser is a flat one. On a
GPU, the step also repeats exactly, and is replayed as a CUDA graph.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn

from taskcg.model import Transformer
from taskcg.train import Loss, Recipe
from taskcg.training import kernel
from taskcg.training.optimiser import FlatOptimiser, flatten, muon, orthogonalise


def one_hot_embedding(tokens: Tensor, table: Tensor) -> Tensor:
    """The tokens' rows, as a product. On a GPU, a plain look-up's gradient varies between runs."""
    chosen = tokens[..., None] == torch.arange(len(table), device=tokens.device)
    with torch.autocast(tokens.device.type, enabled=False):
        return chosen.to(table.dtype) @ table


@cache
def recording_stream(device: torch.device) -> torch.cuda.Stream:
    """One for each card, since cuBLAS keeps a workspace for every stream that it has met."""
    return torch.cuda.Stream(device)


def cuda_graphed(function: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """The same function, whose work on a GPU is recorded once for each shape and then replayed.

    A GPU does a small model's operations faster than Python can start them.
    Any other tensor that it reads or writes must stay where it is in memory.
    """
    met: set[torch.Size] = set()
    recordings: dict[torch.Size, tuple[torch.cuda.CUDAGraph, Tensor, Tensor]] = {}

    def call(x: Tensor) -> Tensor:
        # The first call is a plain one, since CUDA's libraries cannot start up in a recording.
        if not x.is_cuda or x.shape not in met:
            met.add(x.shape)
            return function(x)
        if x.shape not in recordings:
            graph, given, stream = torch.cuda.CUDAGraph(), x.clone(), recording_stream(x.device)
            with (
                torch.cuda.device(x.device),  # or recording would open a context on card 0
                torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"),
            ):
                recordings[x.shape] = graph, given, function(given)  # recorded, and not yet done
        graph, given, result = recordings[x.shape]
        given.copy_(x)
        graph.replay()
        return result.clone()  # the next replay writes over it

    return call


def precision(recipe: Recipe, device: torch.device) -> torch.dtype:
    """bfloat16 if the recipe allows it and the hardware has it. Emulating it would be slower."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.bfloat16 if recipe.mixed_precision and native else torch.float32


def autograd(model: Transformer, dtype: torch.dtype, loss: Loss, batch: Tensor) -> Tensor:
    """Add a batch's gradient to the model's, and return its loss. The kernel is tested on this."""
    total, device = batch.new_zeros((), dtype=torch.float32), "cuda" if batch.is_cuda else "cpu"
    # Within a caller's own autocast, a cache would keep the first step's matrices for ever.
    mixed = torch.autocast(device, torch.bfloat16, dtype != torch.float32, cache_enabled=False)

    def repeatable(embedding: nn.Module, tokens: tuple[Tensor], _: Tensor) -> Tensor | None:
        return one_hot_embedding(tokens[0], model.tokens.weight) if batch.is_cuda else None

    with model.tokens.register_forward_hook(repeatable):
        # A whole batch of the paper's takes gigabytes, which only a GPU gains from.
        for part in batch.split(512 if batch.is_cuda else 64):
            with mixed:
                share = loss(model(part[:, :-1]), part) * len(part) / len(batch)
            torch.autograd.backward(share)
            total += share.detach()
    return total


class Kernels:
    """A kernel for each thread.

    A batch is divided in one fixed way, and its parts' gradients are added in order. So the numbers
    are the same for any count of threads.
    """

    def __init__(self, make: Callable[[], kernel.Kernel], grads: Tensor, batch: int, threads: int):
        self.size = min(64, 16 * math.ceil(batch / 32))  # halves, in whole vectors of examples
        self.kernels = [make() for _ in range(min(threads, math.ceil(batch / self.size)))]
        self.grads, self.pool = grads, ThreadPoolExecutor(len(self.kernels))

    def together(self, jobs: list[partial[Any]]) -> list[Any]:
        """A call into C++ lets other threads run."""
        others = [self.pool.submit(job) for job in jobs[1:]]
        return [jobs[0](), *(other.result() for other in others)]

    def backward(self, batch: Tensor) -> Tensor:
        parts, total = batch.split(self.size), 0.0
        for start in range(0, len(parts), len(self.kernels)):
            pairs = list(zip(self.kernels, parts[start:], strict=False))
            losses = self.together([partial(one.backward, part) for one, part in pairs])
            for (one, part), loss in zip(pairs, losses, strict=True):
                self.grads.add_(one.grads, alpha=len(part) / len(batch))
                total += loss * len(part) / len(batch)
        return torch.tensor(total)

    def muon(self, *arguments: object) -> None:
        count = len(self.kernels)
        self.together([partial(k.muon, n, count, *arguments) for n, k in enumerate(self.kernels)])


class FastStep:
    """Trains a model in place, on the device that holds it."""

    def __init__(self, model: Transformer, recipe: Recipe, loss: Loss, threads: int = 1) -> None:
        weights, self.grads = flatten(model)
        self.backward: Callable[[Tensor], Tensor]
        matrix_step: Callable[..., None]
        if library := kernel.library_for(model, recipe.mixed_precision):
            make = partial(kernel.Kernel, library, model, loss)
            kernels = Kernels(make, self.grads, recipe.batch, threads)
            self.engine = f"kernel, {library.operands().decode()}"
            self.backward, matrix_step = kernels.backward, kernels.muon
        else:
            dtype = precision(recipe, weights.device)
            self.engine = f"autograd, {str(dtype).removeprefix('torch.')}"
            self.backward = cuda_graphed(partial(autograd, model, dtype, loss))
            orthogonal = cuda_graphed(partial(orthogonalise, dtype=dtype))
            matrix_step = partial(muon, model.config, orthogonal)
        self.optimiser = FlatOptimiser(model.config, weights, recipe, matrix_step)
        self.state, self.restore = self.optimiser.state, self.optimiser.restore

    def __call__(self, batch: Tensor, factor: float) -> Tensor:
        self.grads.zero_()
        loss = self.backward(batch)
        self.optimiser.step(self.grads, factor)
        return loss
