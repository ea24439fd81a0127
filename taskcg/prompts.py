"""Examples as tokens (A.5).

direct:  <START> task <SEP> input [<SEP> second input] <SEP> answer <END>
steps:   the same, with a block and a <SEP> for every slot before the answer
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import torch
from numpy.random import RandomState
from torch import Tensor

from taskcg.batched import ALPHABET, INPUT_LENGTH, PAD, draw_inputs, tensor_of
from taskcg.modules import Benchmark
from twinaudit.errors import InputError, unknown

Style = Literal["direct", "steps"]
STYLES: tuple[Style, ...] = get_args(Style)
START, SEP, END, FIRST_MODULE = PAD + 1, PAD + 2, PAD + 3, PAD + 4


@dataclass(frozen=True)
class Prompts:
    """The layout of one model's examples, all of which have the same length.

    >>> prompts = Prompts(benchmark("diverse"), "direct", slots=2)
    >>> prompts.decode(prompts.example(("filter", "mode"), "dcfoji", "sewlrz"))
    '<START> filter mode <SEP> dcfoji <SEP> sewlrz <SEP> i___________ <END>'
    """

    bench: Benchmark
    style: Style
    slots: int

    def __post_init__(self) -> None:
        if self.style not in STYLES:
            raise unknown("style", self.style, STYLES)

    @property
    def vocabulary(self) -> tuple[str, ...]:
        return (*ALPHABET, "_", "<START>", "<SEP>", "<END>", *self.bench.names)

    @property
    def given(self) -> int:
        """How many tokens a model is given: the task, the inputs and the <SEP> after them."""
        return self.slots + 2 + self.bench.inputs * (INPUT_LENGTH + 1)

    @property
    def written(self) -> int:
        """How many tokens a model writes."""
        return (self.slots if self.style == "steps" else 1) * (self.bench.block + 1)

    @property
    def length(self) -> int:
        return self.given + self.written

    def encode(self, tasks: Tensor, inputs: Tensor) -> Tensor:
        """Module numbers [N, slots] and letters [N, inputs, 6] give examples [N, length]."""
        blocks = self.bench.blocks(tasks, inputs)
        start, sep, end = (tasks.new_full((len(tasks), 1), token) for token in (START, SEP, END))
        parts = [start, tasks + FIRST_MODULE]
        written = blocks if self.style == "steps" else blocks[:, -1:]
        for part in (*inputs.unbind(1), *written.unbind(1)):
            parts += [sep, part]
        return torch.cat([*parts, end], 1)

    def draw(self, tasks: Tensor, rng: RandomState) -> Tensor:
        """An example of each task, on random inputs."""
        return self.encode(tasks, draw_inputs(rng, len(tasks), self.bench.inputs).to(tasks.device))

    def example(self, task: Sequence[str], *inputs: str) -> Tensor:
        """One example, from names and strings."""
        numbers = self.bench.numbers([task])
        if len(task) != self.slots:
            advice = "pad it with id" if len(task) < self.slots else "this model cannot read more"
            raise InputError(f"the task fills {len(task)} slots, not {self.slots}; {advice}")
        if len(inputs) != self.bench.inputs:
            raise InputError(f"{self.bench.name} takes {self.bench.inputs} input(s), not {inputs}")
        for number, text in enumerate(inputs, start=1):
            if len(text) != INPUT_LENGTH or set(text) - set(ALPHABET):
                raise InputError(f"input {number} is {text!r}, but it needs 6 letters from a-z")
        return self.encode(numbers, tensor_of(list(inputs))[None])[0]

    def decode(self, tokens: Tensor) -> str:
        """Tokens as text, with `_` for padding."""
        vocabulary = self.vocabulary
        words = (vocabulary[t] if t <= PAD else f" {vocabulary[t]} " for t in tokens.tolist())
        return " ".join("".join(words).split())

    def tasks_of(self, examples: Tensor) -> Tensor:
        return examples[:, 1 : 1 + self.slots] - FIRST_MODULE

    def inputs_of(self, examples: Tensor) -> Tensor:
        """The inputs without their separators: [N, inputs, 6]."""
        inputs = examples[:, self.slots + 2 : self.given]
        return inputs.unflatten(1, (self.bench.inputs, -1))[..., :-1]

    def blocks_of(self, examples: Tensor) -> Tensor:
        """What follows the prompt, without its separators: [N, blocks, block]."""
        return examples[:, self.given :].unflatten(1, (-1, self.bench.block + 1))[..., :-1]
