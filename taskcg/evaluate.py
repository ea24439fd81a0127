"""Scoring (2.2): greedy decoding by any network, and exact match with the truth."""

import torch
from torch import Tensor, nn

from taskcg.prompts import Prompts


@torch.no_grad()
def next_tokens(model: nn.Module, prompts: Prompts, examples: Tensor) -> Tensor:
    """The likeliest token at each place after the prompt, given all before it: [N, written]."""
    device = next(model.parameters()).device
    size = 16 if device.type == "cpu" else 1024  # a CPU is quickest on what fits its cache
    logits = (model(part[:, :-1]) for part in examples.to(device).split(size))
    return torch.cat([part[:, prompts.given - 1 :].argmax(-1) for part in logits]).cpu()


def writes_exactly(model: nn.Module, prompts: Prompts, examples: Tensor) -> Tensor:
    """Whether greedy decoding would reproduce each example, found in one pass.

    It does exactly if the likeliest token after every true prefix is the true one.
    """
    return (next_tokens(model, prompts, examples) == examples[:, prompts.given :]).all(1)


def full_accuracy(model: nn.Module, prompts: Prompts, examples: Tensor) -> float:
    return int(writes_exactly(model, prompts, examples).sum()) / len(examples)


def decode(model: nn.Module, prompts: Prompts, examples: Tensor) -> Tensor:
    """What greedy decoding writes after each example's prompt, [N, written].

    We start from the truth, and put the model's own guesses in its place until none changes. Each
    pass settles one more token at least, since a guess depends only on the tokens before it.
    """
    tokens, rows = examples.clone(), torch.arange(len(examples))
    for _ in range(prompts.written):
        guesses = next_tokens(model, prompts, tokens[rows])
        changed = (guesses != tokens[rows, prompts.given :]).any(1)
        tokens[rows, prompts.given :] = guesses
        if not len(rows := rows[changed]):
            break
    return tokens[:, prompts.given :]


def marks(prompts: Prompts, truth: Tensor, output: Tensor) -> tuple[Tensor, Tensor]:
    """Of examples [N, length], which are right in `full`, and which in their `final` answer."""
    answers, true_answers = (prompts.blocks_of(tokens)[:, -1] for tokens in (output, truth))
    return (output == truth).all(1), (answers == true_answers).all(1)
