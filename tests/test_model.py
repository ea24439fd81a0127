import math

import pytest
import torch
from helpers import random_model, tiny

from taskcg import POSITIONS
from taskcg.model import Cache, Transformer


def tokens(*shape):
    return torch.randint(11, shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("positions", POSITIONS)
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
    cache = Cache(1, model.shape, x.device) if len(pieces) > 1 else None
    found = torch.cat([attention(piece, cache) for piece in x.split(pieces, 1)], 1)
    torch.testing.assert_close(found[0], attention.out(mixed.flatten(1)))


@pytest.mark.parametrize("positions", POSITIONS)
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
