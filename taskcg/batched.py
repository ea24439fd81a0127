"""The modules of `modules.py` again, on many strings at once.

A batch of strings is a tensor [N, length] of letters 0-25, with PAD after each string's end.
Each function mirrors the plain one of the same name, and is tested against it.
"""

import string

import numpy as np
import torch
from numpy.random import RandomState
from torch import Tensor
from torch.nn import functional as F

ALPHABET = string.ascii_lowercase
PAD = len(ALPHABET)
INPUT_LENGTH = 6
MOST_LETTERS = 1000  # in any string


def draw_inputs(rng: RandomState, count: int, inputs: int) -> Tensor:
    """[count, inputs, 6]: strings of six distinct letters, by six rounds of a shuffle."""
    rows = np.arange(count * inputs)
    decks = np.tile(np.arange(PAD, dtype=np.uint8), (len(rows), 1))
    for place in range(INPUT_LENGTH):
        other = rng.randint(place, PAD, len(rows), dtype=np.int64)
        decks[rows, place], decks[rows, other] = decks[rows, other], decks[rows, place]
    return torch.from_numpy(decks[:, :INPUT_LENGTH]).long().view(count, inputs, INPUT_LENGTH)


def tensor_of(texts: list[str]) -> Tensor:
    codes = np.array(texts, bytes)[:, None].view(np.uint8)  # NumPy pads with zero bytes
    return torch.from_numpy(np.where(codes, codes - ord("a"), PAD)).long()


def texts_of(strings: Tensor) -> list[str]:
    codes = torch.where(strings == PAD, 0, strings + ord("a")).int().contiguous().cpu().numpy()
    return codes.view(f"U{strings.shape[1]}")[:, 0].tolist()


def spell(tokens: Tensor) -> str:
    return "".join(ALPHABET[token] for token in tokens.tolist() if token < PAD)


def resize(strings: Tensor, length: int) -> Tensor:
    """Pad or cut to `length`."""
    return F.pad(strings, (0, length - strings.shape[-1]), value=PAD)


def trim(strings: Tensor) -> Tensor:
    """Drop the columns that are padding in every string, but keep one."""
    used = strings.sum(0) < PAD * len(strings)  # no letter is as high as PAD
    return strings[:, : max(1, int(used.sum()))]


def keep(strings: Tensor, wanted: Tensor) -> Tensor:
    """The wanted letters, moved to the front."""
    places = wanted.cumsum(1) * wanted  # the others all land in a spare first column
    kept = strings.new_full((len(strings), strings.shape[1] + 1), PAD)
    return kept.scatter_(1, places, strings)[:, 1:]


def translate(table: str, strings: Tensor) -> Tensor:
    """Replace a by table[0], b by table[1], and so on."""
    return strings.new_tensor([*map(ALPHABET.index, table), PAD]).take(strings)


def sort(strings: Tensor) -> Tensor:
    return strings.sort(1).values


def concatenate(strings: Tensor, second: Tensor) -> Tensor:
    joined = torch.cat([strings, second], 1)
    return keep(joined, joined != PAD)


def filter(strings: Tensor) -> Tensor:
    vowels = torch.tensor([letter in "aeiou" for letter in ALPHABET + " "], device=strings.device)
    return keep(strings, vowels.take(strings))


def shift(strings: Tensor) -> Tensor:
    return translate(ALPHABET[1:] + "a", strings)


def union(strings: Tensor, second: Tensor) -> Tensor:
    joined = torch.cat([strings, second], 1)
    places = torch.arange(joined.shape[1], device=joined.device).expand_as(joined)
    # [N, 27]: the first place of each letter, by taking the least of the places that hold it.
    first = joined.new_full((len(joined), PAD + 1), joined.shape[1])
    first.scatter_reduce_(1, joined, places, "amin")
    return keep(joined, (first.gather(1, joined) == places) & (joined != PAD))


def mode(strings: Tensor) -> Tensor:
    counts = strings.new_zeros(len(strings), PAD + 1)  # [N, 27]: how often each letter occurs
    counts.scatter_add_(1, strings, torch.ones_like(strings))
    most, letter = counts[:, :PAD].max(1, keepdim=True)  # the first of equal counts
    return torch.where(most > 0, letter, PAD)
