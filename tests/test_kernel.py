import platform

import pytest
import torch
from helpers import random_model, tiny

import taskcg
from taskcg import kernel
from taskcg.optimiser import flatten
from taskcg.train import autograd

needs_compiler = pytest.mark.skipif(
    not kernel.expected(), reason="no C++ compiler, or switched off"
)
AVX2, TARGETS = "-mavx2 -mfma", [kernel.NATIVE]
if platform.machine() == "x86_64":  # the narrower vectors of other processors
    TARGETS += ["-march=x86-64"]
    TARGETS += [AVX2] * (torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512"))
# vocabulary, context, width, heads, layers, batch: whole and ragged tiles, chunks and lanes
SHAPES = [
    (37, 113, 64, 4, 3, 20),
    (37, 22, 120, 6, 1, 16),
    (5, 1, 4, 1, 1, 1),
    (90, 49, 12, 3, 2, 35),
]


def errors(library, positions, sizes):
    """The kernel's relative error in the loss and in each parameter's gradient."""
    *shape, count = sizes
    model, generator = random_model(positions, *shape), torch.Generator().manual_seed(0)
    model.initialise(0, embedding_std=0.2, matrix_std=0.1)
    _, grads = flatten([model])
    for name, gain in model.named_parameters():
        if "norm" in name:
            gain.data.uniform_(0.5, 1.5, generator=generator)
    backward = kernel.bind(library, model)
    for _ in range(2):  # nothing may be left over from the first batch
        batch = torch.randint(shape[0], (count, shape[1] + 1), generator=generator)
        grads.zero_()
        found = [backward(batch), *(weight.grad.clone() for weight in model.parameters())]
    grads.zero_()
    expected = [autograd(model, torch.float32)(batch), *(w.grad for w in model.parameters())]
    return torch.stack(
        [(a - b).norm() / (b.norm() + 1e-3) for a, b in zip(found, expected, strict=True)]
    )


@needs_compiler
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("positions", taskcg.POSITIONS)
@pytest.mark.parametrize("sizes", SHAPES)
def test_the_gradient_is_autograds(target, positions, sizes):
    assert errors(kernel.library(False, target), positions, sizes).max() < 1e-4


@needs_compiler
@pytest.mark.parametrize("positions", taskcg.POSITIONS)
@pytest.mark.parametrize("sizes", SHAPES)
def test_mixed_precision_is_within_bfloat16s_rounding(positions, sizes):
    assert errors(kernel.library(True), positions, sizes).max() < 0.03


@needs_compiler
@pytest.mark.skipif(AVX2 not in TARGETS, reason="no AVX2")
@pytest.mark.parametrize("positions", taskcg.POSITIONS)
@pytest.mark.parametrize("sizes", SHAPES)
def test_whole_number_products_are_closer_than_bfloat16s(positions, sizes):
    library = kernel.library(True, AVX2)
    assert library.operands() == b"int16"
    assert errors(library, positions, sizes).max() < 0.004


@needs_compiler
@pytest.mark.skipif(AVX2 not in TARGETS, reason="no AVX2")
@pytest.mark.parametrize("size", [1e-25, 0.05, 30, float("nan")])
def test_whole_number_products_neither_overflow_nor_hide_a_nan(size):
    """Equal entries make a product as large as its operands' lengths allow."""
    model, batch = random_model("absolute", 11, 9, 64, 4, 1), torch.arange(80).view(8, 10) % 11
    flatten([model])
    block = model.blocks[0]
    block.up.weight.data[:] = block.up.weight.data[0].clone()
    block.down.weight.data[:] = size * torch.tensor([1, -1]).repeat(32)[:, None]
    expected = autograd(model, torch.float32)(batch)
    found = kernel.bind(kernel.library(True, AVX2), model)(batch)
    assert float(found) == pytest.approx(float(expected), rel=2e-3, nan_ok=True)


@needs_compiler
@pytest.mark.parametrize(
    "batch", [torch.zeros(2, 9), torch.full((2, 10), 11), torch.full((2, 10), -1)]
)
def test_a_batch_that_would_read_out_of_bounds_is_refused(batch):
    model = random_model("absolute")
    flatten([model])
    with pytest.raises(ValueError, match="does not fit"):
        kernel.bind(kernel.library(False), model)(batch)


@needs_compiler
def test_training_gives_the_same_curve_without_a_compiler(monkeypatch):
    run = tiny(profile="fast", changes={"steps": 30, "mixed_precision": False, "retries": 0})
    _, compiled = taskcg.fit(run, "cpu")
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setattr(kernel, "library", kernel.library.__wrapped__)
    with pytest.warns(UserWarning, match="did not build.*no-such-compiler"):
        _, plain = taskcg.fit(run, "cpu")
    assert (compiled.engine, plain.engine) == ("kernel, float32", "autograd, float32")
    assert [p.loss for p in compiled.curve] == pytest.approx(
        [p.loss for p in plain.curve], abs=1e-3
    )
