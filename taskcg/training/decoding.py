"""Greedy decoding by our transformer, with a shortcut that leaves the result unchanged."""

import torch
from torch import Tensor

from taskcg.model import Transformer
from taskcg.tasks.prompts import Prompts


@torch.no_grad()
def writes_exactly(model: Transformer, prompts: Prompts, examples: Tensor) -> Tensor:
    """Whether greedy decoding reproduces each example, found in one pass.

    It does exactly if the likeliest token after every true prefix is the true one.
    """
    right = []
    for part in in_batches(examples, model, on_cpu=16):
        guesses = model(part[:, :-1])[:, prompts.given - 1 :].argmax(-1)  # [B, written]
        right.append((guesses == part[:, prompts.given :]).all(1))
    return torch.cat(right).cpu()


def full_accuracy(model: Transformer, prompts: Prompts, examples: Tensor) -> float:
    return int(writes_exactly(model, prompts, examples).sum()) / len(examples)


def decode(model: Transformer, prompts: Prompts, examples: Tensor) -> Tensor:
    """What the model writes after each example's prompt, [N, written]."""
    written, wrong = examples[:, prompts.given :].clone(), ~writes_exactly(model, prompts, examples)
    if wrong.any():
        parts = in_batches(examples[wrong, : prompts.given], model, on_cpu=128)
        written[wrong] = torch.cat([model.generate(part, prompts.written) for part in parts]).cpu()
    return written


def in_batches(examples: Tensor, model: Transformer, on_cpu: int) -> tuple[Tensor, ...]:
    """A CPU is quickest on batches that fit its cache, and a GPU on large ones."""
    device = model.tokens.weight.device
    return examples.to(device).split(on_cpu if device.type == "cpu" else 1024)
