"""The gradients of many models of one shape at once, for a GPU that would idle on one."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.func import functional_call, vmap

from taskcg.model import Transformer
from taskcg.training.losses import Loss
from taskcg.training.optimiser import layout, views

Backward = Callable[[Tensor], Tensor]  # batches [members, B, T] to losses [members]


def stacked(
    model: Transformer, weights: Tensor, grads: Tensor, dtype: torch.dtype, loss: Loss
) -> Backward:
    """Run `model` with each row of `weights` on its own batch, and write the rows of `grads`."""
    shapes = layout(model)

    def loss_of(row: Tensor, batch: Tensor) -> Tensor:
        logits = functional_call(model, views(row.to(dtype), shapes), (batch[:, :-1],))
        return loss(logits, batch)

    def backward(batches: Tensor) -> Tensor:
        rows = weights.detach().requires_grad_()
        losses: Tensor = vmap(loss_of)(rows, batches)
        grads.copy_(torch.autograd.grad(losses.sum(), rows)[0])
        return losses.detach()

    return replayed(backward) if weights.is_cuda else backward


def replayed(backward: Backward) -> Backward:
    """Record `backward` as a CUDA graph for each batch shape, to spare launching its kernels."""
    graphs: dict[torch.Size, tuple[torch.cuda.CUDAGraph, Tensor, Tensor]] = {}
    pool = torch.cuda.graph_pool_handle()  # graphs never run at once, so they share their memory

    def record(batches: Tensor) -> tuple[torch.cuda.CUDAGraph, Tensor, Tensor]:
        side = torch.cuda.Stream()  # the default one belongs to the first device that recorded
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):  # cuBLAS must set itself up outside the recording
                backward(batches)
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool, stream=side, capture_error_mode="thread_local"):
            losses = backward(batches)
        return graph, batches, losses

    def replay(batches: Tensor) -> Tensor:
        with torch.cuda.device(batches.device):
            if batches.shape not in graphs:
                graphs[batches.shape] = record(batches.clone())
            graph, slot, losses = graphs[batches.shape]
            slot.copy_(batches)
            graph.replay()
            return losses.clone()

    return replay
