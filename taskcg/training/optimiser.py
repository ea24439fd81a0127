"""AdamW and Muon on one flat tensor of weights.

`torch.optim` has both, and the tests compare against it. Its loop over tensors takes longer than a
small model's whole backward pass, and it rounds differently from the stored runs.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from taskcg.model import Shape, Transformer
from taskcg.runs.recipes import Recipe

# The flat tensor holds like with like, so that each group is one slice of it.
ORDER = ("qkv", "out", "up", "down", "tokens", "positions", "relative", "norm")


def flatten(model: Transformer) -> tuple[Tensor, Tensor]:
    """Move the model's weights and gradients into two flat tensors, in the order of ORDER."""
    named = list(model.named_parameters())
    parameters = [weight for kind in ORDER for name, weight in named if kind in name]
    weights = torch.cat([weight.detach().flatten() for weight in parameters])
    grads, sizes = torch.zeros_like(weights), [weight.numel() for weight in parameters]
    for weight, values, slopes in zip(
        parameters, weights.split(sizes), grads.split(sizes), strict=True
    ):
        weight.data, weight.grad = values.view_as(weight), slopes.view_as(weight)
    return weights, grads


def orthogonalise(x: Tensor, dtype: torch.dtype) -> Tensor:
    """Push the singular values of wide matrices [N, rows, columns] towards 1 (Newton-Schulz)."""
    x = (x / torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True).clamp(min=1e-7)).to(dtype)
    for _ in range(5):
        gram = x @ x.mT  # each singular value s becomes 3.4445 s - 4.775 s³ + 2.0315 s⁵
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x.float()


def muon(
    shape: Shape,
    orthogonal: Callable[[Tensor], Tensor],
    weights: Tensor,
    grads: Tensor,
    mean: Tensor,
    momentum: float,
    keep: float,
    rate: float,
) -> None:
    """Muon's step on the attention and MLP matrices, which are flat and in the order of ORDER."""
    width, third = shape.width, 4 * shape.layers * shape.width**2
    mean.lerp_(grads, 1 - momentum)
    square, up, down = grads.lerp(mean, momentum).split(third)  # Nesterov's look ahead
    square = orthogonal(square.reshape(-1, width, width))  # q, k, v and out, each alone
    wide = torch.cat([up.reshape(-1, 4 * width, width).mT, down.reshape(-1, width, 4 * width)])
    up, down = orthogonal(wide).chunk(2)
    weights *= keep
    # An update grows by the square root of outputs / inputs where that is above 1.
    updates = [(square, 1), (up.mT, 2), (down, 1)]
    for part, (update, scale) in zip(weights.split(third), updates, strict=True):
        part.sub_(update.flatten(), alpha=rate * scale)


def rate_factor(recipe: Recipe, step: int) -> float:
    """The share of the peak learning rate at a step, counted from 1. It ends at 2%."""
    if step <= recipe.warmup:
        return step / recipe.warmup
    if recipe.schedule == "cosine":
        progress = (step - recipe.warmup) / (recipe.steps - recipe.warmup)
        return 0.02 + 0.49 * (1 + math.cos(math.pi * progress))
    return min(1.0, max(0.02, (1 - step / recipe.steps) / recipe.falling))


class Optimiser:
    """Muon takes the attention and MLP matrices if the recipe says so, and AdamW the rest."""

    def __init__(
        self, shape: Shape, weights: Tensor, recipe: Recipe, muon: Callable[..., None]
    ) -> None:
        self.weights, self.recipe, self.muon = weights, recipe, muon
        self.muon_end = 12 * shape.layers * shape.width**2 if recipe.optimiser == "muon" else 0
        self.norms = (2 * shape.layers + 1) * shape.width  # the gains come last, and don't decay
        self.mean = torch.zeros_like(weights)
        self.square = torch.zeros_like(weights[self.muon_end :])
        self.steps = 0
        self.memory = {"weights": weights, "mean": self.mean, "square": self.square}

    def restore(self, memory: dict[str, Tensor], steps: int) -> None:
        self.steps = steps
        for name, tensor in memory.items():
            self.memory[name].copy_(tensor)

    def step(self, grads: Tensor) -> None:
        """Clip the gradient to length 1, and update the weights."""
        self.steps += 1
        factor, end = rate_factor(self.recipe, self.steps), self.muon_end
        grads /= torch.linalg.vector_norm(grads).add(1e-6).clamp(min=1)
        self.adamw(self.weights[end:], grads[end:], factor * self.recipe.adamw_rate)
        if end:
            rate = factor * self.recipe.muon_rate
            parts = (flat[:end] for flat in (self.weights, grads, self.mean))
            self.muon(*parts, self.recipe.momentum, 1 - rate * self.recipe.weight_decay, rate)

    def adamw(self, weights: Tensor, grads: Tensor, rate: float) -> None:
        mean = self.mean[self.muon_end :].lerp_(grads, 1 - 0.9)
        self.square.mul_(0.95).addcmul_(grads, grads, value=1 - 0.95)
        # Both averages start at zero, and dividing by 1 - beta^steps undoes that.
        spread = (self.square / (1 - 0.95**self.steps)).sqrt_().add_(1e-8)
        weights[: -self.norms] *= 1 - rate * self.recipe.weight_decay
        weights.addcdiv_(mean, spread, value=-rate / (1 - 0.9**self.steps))
