"""CUDA graphs. A GPU does a small model's operations faster than Python can start them."""

from collections.abc import Callable

import torch
from torch import Tensor


def replayed(function: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """The same function, whose work on a GPU is recorded once for each shape and then replayed.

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
            graph, given, stream = torch.cuda.CUDAGraph(), x.clone(), torch.cuda.Stream(x.device)
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                recordings[x.shape] = graph, given, function(given)  # recorded, and not yet done
        graph, given, result = recordings[x.shape]
        given.copy_(x)
        graph.replay()
        return result.clone()  # the next replay writes over it

    return call
