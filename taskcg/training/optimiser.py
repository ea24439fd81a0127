"""AdamW and Muon on one flat tensor of weights.

The plain step takes both from `torch.optim`, and the tests compare the two. Its loop over tensors
takes longer than a small model's whole backward pass.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from taskcg.model import ModelConfig, Transformer
from taskcg.train import Recipe

# The flat tensor holds like with like, so that each group is one slice of it.
ORDER = ("qkv", "out", "up", "down", "tokens", "positions", "relative", "norm")


def flatten(model: Transformer) -> tuple[Tensor, Tensor]:
    """Move the model's weights and gradients into two flat tensors, in the order of ORDER."""
    named = list(model.named_parameters())
    parameters = [weight for kind in ORDER for name, weight in named if kind in name]
    weights = torch.cat([weight.detach().flatten() for weight in parameters])
    grads, sizes = torch.zeros_like(weights), [weight.numel() for weight in parameters]
    for weight, values, grad in zip(
        parameters, weights.split(sizes), grads.split(sizes), strict=True
    ):
        weight.data, weight.grad = values.view_as(weight), grad.view_as(weight)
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
    config: ModelConfig,
    orthogonal: Callable[[Tensor], Tensor],
    weights: Tensor,
    grads: Tensor,
    exp_avg: Tensor,
    momentum: float,
    keep: float,
    rate: float,
) -> None:
    """Muon's step on the attention and MLP matrices, which are flat and in the order of ORDER."""
    width, third = config.width, 4 * config.layers * config.width**2
    exp_avg.lerp_(grads, 1 - momentum)
    square, up, down = grads.lerp(exp_avg, momentum).split(third)  # Nesterov's look ahead
    square = orthogonal(square.reshape(-1, width, width))  # q, k, v and out, each alone
    wide = torch.cat([up.reshape(-1, 4 * width, width).mT, down.reshape(-1, width, 4 * width)])
    up, down = orthogonal(wide).chunk(2)
    weights *= keep
    # An update grows by the square root of outputs / inputs where that is above 1.
    updates = [(square, 1), (up.mT, 2), (down, 1)]
    for part, (update, scale) in zip(weights.split(third), updates, strict=True):
        part.sub_(update.flatten(), alpha=rate * scale)


class FlatOptimiser:
    """Muon takes the attention and MLP matrices if the recipe says so, and AdamW the rest."""

    def __init__(
        self, config: ModelConfig, weights: Tensor, recipe: Recipe, muon: Callable[..., None]
    ) -> None:
        self.weights, self.recipe, self.muon = weights, recipe, muon
        self.muon_end = 12 * config.layers * config.width**2 if recipe.optimiser == "muon" else 0
        self.norms = (2 * config.layers + 1) * config.width  # the gains come last, and don't decay
        self.exp_avg = torch.zeros_like(weights)
        self.exp_avg_sq = torch.zeros_like(weights[self.muon_end :])
        self.steps = 0

    def state(self) -> dict[str, Tensor]:
        """By the names that stored states have."""
        return {"weights": self.weights, "mean": self.exp_avg, "square": self.exp_avg_sq}

    def restore(self, state: dict[str, Tensor], steps: int) -> None:
        self.steps = steps
        for name, tensor in self.state().items():
            tensor.copy_(state[name])

    def step(self, grads: Tensor, factor: float) -> None:
        """Clip the gradient to length 1, and update the weights at that share of the peak rate."""
        self.steps, end = self.steps + 1, self.muon_end
        grads /= torch.linalg.vector_norm(grads).add(1e-6).clamp(min=1)
        self.adamw(self.weights[end:], grads[end:], factor * self.recipe.adamw_rate)
        if end:
            rate = factor * self.recipe.muon_rate
            parts = (flat[:end] for flat in (self.weights, grads, self.exp_avg))
            self.muon(*parts, self.recipe.momentum, 1 - rate * self.recipe.weight_decay, rate)

    def adamw(self, weights: Tensor, grads: Tensor, rate: float) -> None:
        exp_avg = self.exp_avg[self.muon_end :].lerp_(grads, 1 - 0.9)
        self.exp_avg_sq.mul_(0.95).addcmul_(grads, grads, value=1 - 0.95)
        # Both averages start at zero, and dividing by 1 - beta^steps undoes that.
        denominator = (self.exp_avg_sq / (1 - 0.95**self.steps)).sqrt_().add_(1e-8)
        weights[: -self.norms] *= 1 - rate * self.recipe.weight_decay
        weights.addcdiv_(exp_avg, denominator, value=-rate / (1 - 0.9**self.steps))
