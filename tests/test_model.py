import cmath
import math
from itertools import product

import pytest
import torch
from helpers import random_model, tiny

from taskcg.model import SCHEMES, KVCache, Transformer
from taskcg.training.fast_step import one_hot_embedding


def tokens(*shape):
    return torch.randint(11, shape, generator=torch.Generator().manual_seed(0))


def test_a_gpus_way_to_look_up_tokens_is_exact_even_in_mixed_precision():
    embedding, batch = random_model("none").tokens, tokens(5, 9)
    with torch.autocast("cpu", dtype=torch.bfloat16):
        ours, true = one_hot_embedding(batch, embedding.weight), embedding(batch)
    assert torch.equal(ours, true)
    grads = [torch.autograd.grad(x.sin().sum(), embedding.weight) for x in (ours, true)]
    torch.testing.assert_close(*grads)


@pytest.mark.parametrize("positions", SCHEMES)
@pytest.mark.parametrize("place", [0, 4, 8])
def test_a_token_affects_what_follows_and_nothing_before(positions, place):
    model, before = random_model(positions), tokens(3, 9)
    after = before.clone()
    after[:, place] = (after[:, place] + 1) % 11
    changed = (model(before) != model(after)).any(-1)
    assert not changed[:, :place].any() and changed[:, place:].all()


@pytest.mark.parametrize("pieces", [[9], [5], [4, 1, 3, 1]])
@torch.no_grad()
def test_relative_attention_against_a_double_loop(pieces):
    model = random_model("relative")
    attention, length = model.blocks[0].attention, sum(pieces)
    x = torch.randn(1, length, 16, generator=torch.Generator().manual_seed(0))
    q, k, v = (part.view(length, 2, 8) for part in attention.qkv(x)[0].chunk(3, -1))
    mixed = torch.zeros(length, 2, 8)
    for head in range(2):
        for i in range(length):
            scores = [q[i, head] @ (k[j, head] + attention.relative[i - j]) for j in range(i + 1)]
            mixed[i, head] = (torch.stack(scores) / math.sqrt(8)).softmax(0) @ v[: i + 1, head]
    cache = KVCache(1, model.config, x.device) if len(pieces) > 1 else None
    found = torch.cat([attention(piece, cache) for piece in x.split(pieces, 1)], 1)
    torch.testing.assert_close(found[0], attention.out(mixed.flatten(1)))


@pytest.mark.parametrize("positions", SCHEMES)
def test_cached_decoding_matches_rereading_everything_for_each_token(positions):
    model, text = random_model(positions, context=20), tokens(50, 4)
    written = model.generate(text, 17)
    for _ in range(17):
        text = torch.cat([text, model(text)[:, -1:].argmax(-1)], 1)
    assert written.equal(text[:, 4:]) and len(written.unique(dim=0)) > 10


@pytest.mark.parametrize(
    ("positions", "table"), [("absolute", 24 * 120), ("relative", 3 * 24 * 20)]
)
def test_the_papers_model_has_no_biases_and_tied_embeddings(positions, table):
    model = Transformer(tiny(profile="paper", positions=positions).shape)
    expected = 37 * 120 + table + 3 * (12 * 120 * 120 + 2 * 120) + 120
    assert sum(weight.numel() for weight in model.parameters()) == expected


@pytest.mark.parametrize("positions", ["rotary", "none"])
@pytest.mark.parametrize("pieces", [[9], [4, 1, 3, 1]])
@torch.no_grad()
def test_rotary_and_no_positions_against_a_plain_loop(positions, pieces):
    model = random_model(positions)
    attention = model.blocks[0].attention
    x = torch.randn(1, 9, 16, generator=torch.Generator().manual_seed(0))
    q, k, v = (part.view(9, 2, 8) for part in attention.qkv(x)[0].chunk(3, -1))

    def score(query, key, distance):
        """Each pair of numbers is a complex one, turned by the distance at its own rate."""
        total = 0
        for i in range(4):
            turn = cmath.exp(1j * distance * 10_000 ** (-i / 4)) if positions == "rotary" else 1
            total += (complex(*query[i::4]) * complex(*key[i::4]).conjugate() * turn).real
        return total / math.sqrt(8)

    mixed = torch.zeros(9, 2, 8)
    for head, i in product(range(2), range(9)):
        scores = [score(q[i, head], k[j, head], i - j) for j in range(i + 1)]
        mixed[i, head] = torch.tensor(scores).softmax(0) @ v[: i + 1, head]
    cache = KVCache(1, model.config, x.device) if len(pieces) > 1 else None
    found = torch.cat([attention(piece, cache) for piece in x.split(pieces, 1)], 1)
    torch.testing.assert_close(found[0], attention.out(mixed.flatten(1)))
    assert all("positions" not in n and "relative" not in n for n, _ in model.named_parameters())


@pytest.mark.parametrize("positions", SCHEMES)
@torch.no_grad()
def test_a_model_reads_a_whole_example_and_shows_where_it_attends(positions):
    model, example = random_model(positions), tokens(10)
    torch.testing.assert_close(model(example)[:-1], model(example[None, :-1])[0])
    weights = model.attention(example)
    assert weights.shape == (2, 2, 10, 10) and not weights.triu(1).any()
    torch.testing.assert_close(weights.sum(-1), torch.ones(2, 2, 10))
    with pytest.raises(ValueError, match="reads up to 10 tokens, not 11"):
        model(tokens(1, 11))
