"""What our transformer needs on a GPU, to train quickly and to repeat exactly."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor


def one_hot_embedding(tokens: Tensor, table: Tensor) -> Tensor:
    """The tokens' rows, as a product. On a GPU, a plain look-up's gradient varies between runs."""
    chosen = tokens[..., None] == torch.arange(len(table), device=tokens.device)
    with torch.autocast(tokens.device.type, enabled=False):
        return chosen.to(table.dtype) @ table


@cache
def recording_stream(device: torch.device) -> torch.cuda.Stream:
    """One for each card, since cuBLAS keeps a workspace for every stream that it has met."""
    return torch.cuda.Stream(device)


def cuda_graphed(function: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """The same function, whose work on a GPU is recorded once for each shape and then replayed.

    A GPU does a small model's operations faster than Python can start them.
    Any other tensor that it reads or writes must stay where it is in memory.
    """
    met: set[torch.Size] = set()
    recordings: dict[torch.Size, tuple[torch.cuda.CUDAGraph, Tensor, Tensor]] = {}

    def call(x: Tensor) -> Tensor:
        # The first call is a plain one, since CUDA's libraries cannot start up in a recording.
        if not x.is_cuda or x.shape not in met:
            met.add(x.shape)
            return function(x)
        if x.shape not in recordings:
            graph, given, stream = torch.cuda.CUDAGraph(), x.clone(), recording_stream(x.device)
            with (
                torch.cuda.device(x.device),  # or recording would open a context on card 0
                torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"),
            ):
                recordings[x.shape] = graph, given, function(given)  # recorded, and not yet done
        graph, given, result = recordings[x.shape]
        given.copy_(x)
        graph.replay()
        return result.clone()  # the next replay writes over it

    return call
