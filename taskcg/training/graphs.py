"""A step of training, recorded once as a CUDA graph and then replayed.

A step is hundreds of small operations, and Python takes far longer to hand each one to a GPU than
the GPU takes over it. A graph hands them all over at once.
"""

import threading
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

RECORDING = threading.Lock()  # a process can record only one graph at a time


@cache
def own_stream(device: torch.device, thread: int) -> torch.cuda.Stream:
    """Kept, because each new stream takes memory that PyTorch never gives back."""
    return torch.cuda.Stream(device)


class Replayer:
    """Calls one function on a GPU, with a graph for each shape of its first input.

    A replay runs no Python, so whatever changes from call to call must be among the inputs.
    """

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.graphs: dict[torch.Size, tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]] = {}

    def __call__(self, function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        if inputs[0].shape not in self.graphs:
            return self.record(function, [tensor.to(self.device, copy=True) for tensor in inputs])
        graph, places, result = self.graphs[inputs[0].shape]
        for place, tensor in zip(places, inputs, strict=True):
            place.copy_(tensor, non_blocking=True)
        graph.replay()
        return result.clone()

    def record(self, function: Callable[..., Tensor], places: list[Tensor]) -> Tensor:
        """Recording computes nothing, and needs a real call before it. That is this step."""
        graph, stream = torch.cuda.CUDAGraph(), own_stream(self.device, threading.get_ident())
        stream.wait_stream(torch.cuda.current_stream(self.device))
        with RECORDING, torch.cuda.stream(stream):
            first = function(*places)
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                self.graphs[places[0].shape] = graph, places, function(*places)
        return first
