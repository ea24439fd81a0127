"""The paper's transformer (A.4): nanoGPT with no biases, no dropout and tied embeddings.

Shapes in comments: B examples, T tokens, S tokens seen so far, H heads, D width, d head size.
"""

import math
from contextlib import ExitStack
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from twinaudit.errors import InputError

SCHEMES = (  # how a model knows the order of tokens
    "absolute",  # a learned vector for each place, added to the token's
    "relative",  # in each attention layer, a learned key for each distance
    "rotary",  # queries and keys turn by an angle that grows with their place
    "none",  # the causal mask alone tells places apart
)
POSITIONS = ("absolute", "relative")  # the paper's


@dataclass(frozen=True)
class ModelConfig:
    """Everything that decides which weights a model has."""

    vocabulary: int
    context: int
    positions: str
    width: int
    heads: int
    layers: int


class KVCache:
    """One layer's keys and values so far, so that decoding reads each token once."""

    def __init__(self, examples: int, config: ModelConfig, device: torch.device) -> None:
        size = (examples, config.heads, config.context + 1, config.width // config.heads)
        self.keys, self.values = torch.empty(2, *size, device=device)
        self.length = 0

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        start, self.length = self.length, self.length + keys.shape[2]
        self.keys[:, :, start : self.length] = keys
        self.values[:, :, start : self.length] = values
        return self.keys[:, :, : self.length], self.values[:, :, : self.length]


def relative_scores(queries: Tensor, table: Tensor, seen: int) -> Tensor:
    """Each query's product with the table's row for its distance to each of `seen` keys.

    The queries are the last T of those tokens. Entries for later keys are meaningless.
    """
    tokens = queries.shape[-2]
    scores = (
        queries @ first_rows(table, seen).flip(0).T
    )  # [B, H, T, S], the farthest distance first
    # The skew trick: rows one longer than they are read shift each row by one place.
    return F.pad(scores, (1, 0)).flatten(-2)[..., tokens:].unflatten(-1, (tokens, seen))


def rotated(x: Tensor, start: int) -> Tensor:
    """Rotary positions, for x [B, H, T, d] at the places from `start`.

    Numbers i and i + d/2 turn together, so a query's product with a key depends on their distance.
    """
    places, half = torch.arange(start, start + x.shape[-2], device=x.device), x.shape[-1] // 2
    angles = places[:, None] * 10_000 ** (-torch.arange(half, device=x.device) / half)  # [T, d/2]
    cos, sin, (a, b) = angles.cos().to(x.dtype), angles.sin().to(x.dtype), x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


def first_rows(table: Tensor, count: int) -> Tensor:
    """The first rows of a table of positions. An example's last token has none, and gets zeros."""
    return table[:count] if count <= len(table) else F.pad(table, (0, 0, 0, 1))


class Attention(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads, self.rotary = config.heads, config.positions == "rotary"
        self.qkv = nn.Linear(config.width, 3 * config.width, bias=False)
        self.softmax = nn.Softmax(-1)  # a module, so that a hook can read the weights
        self.out = nn.Linear(config.width, config.width, bias=False)
        table = torch.zeros(config.context, config.width // config.heads)  # [distance, d]
        self.relative = nn.Parameter(table) if config.positions == "relative" else None

    def forward(self, x: Tensor, cache: KVCache | None) -> Tensor:
        # [B, T, D] becomes three of [B, H, T, d].
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if self.rotary:
            q, k = (rotated(part, cache.length if cache else 0) for part in (q, k))
        if cache is not None:
            k, v = cache.extend(k, v)  # [B, H, S, d]
        tokens, seen = q.shape[2], k.shape[2]
        q = q / math.sqrt(q.shape[-1])  # [B, H, T, d]
        scores = q @ k.mT  # [B, H, T, S]
        if self.relative is not None:
            scores = scores + relative_scores(q, self.relative, seen)
        # The queries are the last T of the S tokens, so the mask starts right of the diagonal.
        future = q.new_full((tokens, seen), -math.inf).triu(seen - tokens + 1)
        mixed = self.softmax(scores + future) @ v  # [B, H, T, d]
        return self.out(mixed.transpose(1, 2).flatten(2))  # [B, T, D]


class Block(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(config.width, bias=False)
        self.attention = Attention(config)
        self.mlp_norm = nn.LayerNorm(config.width, bias=False)
        self.up = nn.Linear(config.width, 4 * config.width, bias=False)
        self.down = nn.Linear(4 * config.width, config.width, bias=False)

    def forward(self, x: Tensor, cache: KVCache | None) -> Tensor:
        x = x + self.attention(self.attention_norm(x), cache)
        return x + self.down(F.gelu(self.up(self.mlp_norm(x))))


class Transformer(nn.Module):
    """Maps tokens [B, T] to the logits of each next token, [B, T, vocabulary]."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.tokens = nn.Embedding(config.vocabulary, config.width)
        table = torch.zeros(config.context, config.width)
        self.positions = nn.Parameter(table) if config.positions == "absolute" else None
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.norm = nn.LayerNorm(config.width, bias=False)

    def hidden(self, tokens: Tensor, caches: list[KVCache] | None = None) -> Tensor:
        """The final norm's output, [B, T, D]."""
        if tokens.dim() == 1:  # one example, as `Prompts.example` gives it
            return self.hidden(tokens[None], caches)[0]
        start = caches[0].length if caches else 0
        if (end := start + tokens.shape[1]) > self.config.context + 1:
            raise InputError(f"this model reads up to {self.config.context + 1} tokens, not {end}")
        x = self.tokens(tokens)
        if self.positions is not None:
            x = x + first_rows(self.positions, end)[start:]
        for layer, block in enumerate(self.blocks):
            x = block(x, caches[layer] if caches else None)
        return self.norm(x)

    def forward(self, tokens: Tensor, caches: list[KVCache] | None = None) -> Tensor:
        return self.hidden(tokens, caches) @ self.tokens.weight.T  # tied: no output matrix

    @torch.no_grad()
    def attention(self, example: Tensor) -> Tensor:
        """Where each token of one example [T] attends: [layers, H, T, T]. Rows sum to 1."""
        found: list[Tensor] = []

        def keep(module: nn.Module, scores: object, weights: Tensor) -> None:
            found.append(weights[0])

        with ExitStack() as hooks:
            for softmax in (module for module in self.modules() if isinstance(module, nn.Softmax)):
                hooks.enter_context(softmax.register_forward_hook(keep))
            self.hidden(example)
        return torch.stack(found)

    @torch.no_grad()
    def generate(self, prompts: Tensor, length: int) -> Tensor:
        """The `length` tokens that greedy decoding writes after each prompt."""
        caches = [KVCache(len(prompts), self.config, prompts.device) for _ in self.blocks]
        written = [prompts]
        for _ in range(length):
            written.append(self(written[-1], caches)[:, -1:].argmax(-1))
        return torch.cat(written[1:], dim=1)

    @torch.no_grad()
    def initialise(self, seed: int, embedding_std: float, matrix_std: float) -> None:
        """Draw the weights from the seed alone, whatever the device and the global state."""
        generator = torch.Generator().manual_seed(seed)
        for name, weight in self.named_parameters():
            if weight.dim() < 2:  # a gain, or a bias, starts as its layer made it
                continue
            if name in ("tokens.weight", "positions"):
                std = embedding_std
            elif name.endswith("relative"):
                std = 1.0
            elif name.endswith(("out.weight", "down.weight")):
                std = matrix_std / math.sqrt(2 * self.config.layers)  # each layer adds twice
            else:
                std = matrix_std
            weight.copy_(std * torch.randn(weight.shape, generator=generator))
