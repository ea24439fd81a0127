"""What training minimises: the cross-entropy of next tokens, in three forms.

all       The paper's. Every token after the first is predicted, the prompt's too.
expected  The same on average, without the noise of the prompt's random letters: the target for
          such a letter is its true distribution, even over the letters that its input lacks so far.
written   Only the tokens that the model writes when it is scored.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from taskcg.tasks.letters import ALPHABET, INPUT_LENGTH
from taskcg.tasks.prompts import Prompts


@dataclass(frozen=True)
class Loss:
    """Places count a model's outputs: place t predicts token t + 1."""

    first: int = 0  # the first place that is scored
    inputs: tuple[int, ...] = ()  # for each input scored by its distribution, its first place

    @classmethod
    def named(cls, name: str, prompts: Prompts) -> Self:
        if name == "written":
            return cls(first=prompts.given - 1)
        if name == "expected":
            return cls(inputs=tuple(range(prompts.slots + 1, prompts.given - 1, INPUT_LENGTH + 1)))
        return cls()

    def __call__(self, logits: Tensor, examples: Tensor) -> Tensor:
        """The mean over scored places, from logits [B, T, vocabulary] and examples [B, T + 1]."""
        logs, targets = logits.float().log_softmax(-1), examples[:, 1:]
        true = logs.gather(-1, targets[..., None])[..., 0]  # [B, T]
        total = true[:, self.first :].sum()
        choices = len(ALPHABET) - torch.arange(INPUT_LENGTH, device=logs.device)
        for start in self.inputs:
            span = slice(start, start + INPUT_LENGTH)
            letters = logs[:, span, : len(ALPHABET)]  # [B, 6 places, 26]
            own = letters.gather(-1, targets[:, None, span].expand(-1, INPUT_LENGTH, -1))
            free = letters.sum(-1) - own.tril(-1).sum(-1)  # less the letters at earlier places
            total = total + (free / choices - true[:, span]).sum()
        return -total / true[:, self.first :].numel()
