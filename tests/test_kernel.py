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
TARGETS = [kernel.NATIVE]
if platform.machine() == "x86_64":  # the narrower vectors of other processors
    TARGETS += ["-march=x86-64"]
    TARGETS += ["-mavx2 -mfma"] * (torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512"))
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
