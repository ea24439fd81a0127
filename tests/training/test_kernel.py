import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import random_model, tiny

import taskcg
from taskcg.train import Loss
from taskcg.training import kernel
from taskcg.training.fast_step import autograd, flatten, muon, orthogonalise

pytestmark = pytest.mark.skipif(not kernel.expected(), reason="no C++ compiler, or switched off")
AVX512 = "avx2 fma avx512f avx512bw"
AMX = f"{AVX512} avx512bf16 amx-tile amx-bf16"
# The processor's features, and the operands that they give under mixed precision.
X86 = {
    "sse2": "float32",
    "avx2 fma": "int16",
    AVX512: "int16",
    f"{AVX512} avx512vnni": "int16",
    f"{AVX512} avx512bf16": "bfloat16",
    AMX: "bfloat16",
}
ALLOWED = {"float32": 1e-4, "int16": 0.004, "bfloat16": 0.03}
CPUINFO = Path("/proc/cpuinfo")
HERE = set(CPUINFO.read_text().replace("_", "").split()) if CPUINFO.exists() else {"sse2"}
ON_X86 = platform.machine() == "x86_64"
RUNNABLE = [
    features for features in X86 if ON_X86 and set(features.replace("-", "").split()) <= HERE
]
WHOLE = [features for features in RUNNABLE if X86[features] == "int16"]
# vocabulary, context, width, heads, layers, batch: whole and ragged tiles, chunks and lanes
SHAPES = [
    (37, 113, 64, 4, 3, 20),
    (37, 22, 120, 6, 1, 16),
    (5, 1, 8, 2, 1, 1),
    (90, 49, 24, 2, 2, 35),
]


def flags(features):
    return " ".join(f"-m{feature}" for feature in features.split())


def name_of(build):
    return f"{'mixed' if build[0] else 'float32'} {build[1]}"


BUILDS = [(True, flags(features)) for features in RUNNABLE] + [(False, kernel.NATIVE)]


@pytest.fixture(params=BUILDS, ids=name_of)
def library(request):
    return kernel.library(*request.param)


def worst_error(library, positions, sizes, loss=None):
    """The kernel's largest relative error, in the loss or in a parameter's gradient."""
    (*shape, count), loss = sizes, loss or Loss()
    model, generator = random_model(positions, *shape), torch.Generator().manual_seed(0)
    model.initialise(0, embedding_std=0.2, matrix_std=0.1)
    _, grads = flatten(model)
    for name, gain in model.named_parameters():
        if "norm" in name:
            gain.data.uniform_(0.5, 1.5, generator=generator)
    compiled = kernel.Kernel(library, model, loss)
    for _ in range(2):  # nothing may be left over from the first batch
        batch = torch.randint(shape[0], (count, shape[1] + 1), generator=generator)
        for start in loss.inputs:
            letters = torch.rand(count, 26, generator=generator).argsort()
            batch[:, start + 1 : start + 7] = letters[:, :6]
        found = [torch.tensor(compiled.backward(batch))]
    grads.copy_(compiled.grads)
    found += [weight.grad.clone() for weight in model.parameters()]
    grads.zero_()
    expected = [autograd(model, torch.float32, loss, batch), *(w.grad for w in model.parameters())]
    pairs = zip(found, expected, strict=True)
    return torch.stack([(a - b).norm() / (b.norm() + 1e-3) for a, b in pairs]).max()


@pytest.mark.parametrize("positions", taskcg.POSITIONS)
@pytest.mark.parametrize("sizes", SHAPES)
def test_the_gradient_is_autograds(library, positions, sizes):
    assert worst_error(library, positions, sizes) < ALLOWED[library.operands().decode()]


@pytest.mark.parametrize("positions", taskcg.POSITIONS)
@pytest.mark.parametrize("loss", [Loss(first=22), Loss(first=48), Loss(inputs=(8, 15))], ids=str)
def test_so_is_that_of_the_other_losses(library, positions, loss):
    error = worst_error(library, positions, (37, 49, 32, 2, 2, 19), loss)
    assert error < ALLOWED[library.operands().decode()]


@pytest.mark.parametrize("width", [8, 64, 120])
@pytest.mark.parametrize("low_rank", [False, True])
def test_muons_step_is_pytorchs(library, width, low_rank):
    """Equal entries give one singular value, and so the longest rows that there can be."""
    model = random_model("absolute", width=width)
    flatten(model)
    generator = torch.Generator().manual_seed(0)
    start, grads, mean = torch.randn(3, 24 * width**2, generator=generator)
    if low_rank:
        grads, mean = grads + 3, mean + 3
    found, expected = torch.stack([start, grads, mean]), torch.stack([start, grads, mean])
    for thread in range(3):
        kernel.Kernel(library, model, Loss()).muon(thread, 3, *found, 0.9, 0.99, 0.5)
    muon(model.config, lambda x: orthogonalise(x, torch.float32), *expected, 0.9, 0.99, 0.5)
    error = (found[0] - expected[0]).norm() / (0.99 * start - expected[0]).norm()
    assert error < {"float32": 1e-3, "int16": 0.03, "bfloat16": 0.15}[library.operands().decode()]
    torch.testing.assert_close(found[1:], expected[1:])


@pytest.mark.parametrize("features", RUNNABLE)
def test_every_processor_from_avx2_on_multiplies_16_bit_numbers(features):
    assert kernel.library(True, flags(features)).operands().decode() == X86[features]


@pytest.mark.skipif(AMX not in RUNNABLE, reason="no AMX")
def test_whole_numbers_stand_in_where_the_system_withholds_amx():
    """Linux does that if a signal stack is too small to save the unit's registers on."""
    script = f"""
import ctypes
from taskcg.training import kernel
stack = ctypes.create_string_buffer(8192)
where = (ctypes.c_size_t * 3)(ctypes.addressof(stack), 0, len(stack))
assert ctypes.CDLL(None).sigaltstack(where, None) == 0
print(kernel.library(True, {flags(AMX)!r}).operands().decode())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "int16\n"


@pytest.mark.skipif(not ON_X86, reason="not an x86 processor")
@pytest.mark.parametrize(
    ("compiler", "features"),
    [("g++", features) for features in X86 if features not in RUNNABLE]
    + [("clang++", features) for features in ("sse2", f"{AVX512} avx512vnni", AMX)],
)
def test_every_target_compiles(compiler, features, tmp_path):
    """The other tests build those that this processor runs. Assembling checks inline assembly."""
    if not shutil.which(compiler):
        pytest.skip(f"no {compiler}")
    command = [compiler, "-O0", "-std=c++17", "-DMIXED", *flags(features).split(), "-c"]
    built = subprocess.run([*command, kernel.SOURCE, "-o", tmp_path / "k.o"], capture_output=True)
    assert (built.returncode, built.stderr) == (0, b"")


@pytest.mark.skipif(not shutil.which("clang++") or not WHOLE, reason="no clang++, or no AVX2")
def test_clangs_build_for_avx2_gives_the_same_gradient(monkeypatch):
    monkeypatch.setenv("CXX", "clang++")
    library = kernel.library.__wrapped__(True, flags(WHOLE[0]))
    assert worst_error(library, "relative", SHAPES[0]) < ALLOWED["int16"]


@pytest.mark.parametrize("features", WHOLE)
@pytest.mark.parametrize("size", [1e-25, 0.05, 30, float("nan")])
def test_whole_number_products_neither_overflow_nor_hide_a_nan(features, size):
    """Equal entries make a product as large as its operands' lengths allow."""
    model, batch = random_model("absolute", 11, 9, 64, 4, 1), torch.arange(80).view(8, 10) % 11
    flatten(model)
    block = model.blocks[0]
    block.up.weight.data[:] = block.up.weight.data[0].clone()
    block.down.weight.data[:] = size * torch.tensor([1, -1]).repeat(32)[:, None]
    expected = autograd(model, torch.float32, Loss(), batch)
    found = kernel.Kernel(kernel.library(True, flags(features)), model, Loss()).backward(batch)
    assert float(found) == pytest.approx(float(expected), rel=2e-3, nan_ok=True)


@pytest.mark.parametrize(
    "batch", [torch.zeros(2, 9), torch.full((2, 10), 11), torch.full((2, 10), -1)]
)
def test_a_batch_that_would_read_out_of_bounds_is_refused(batch):
    model = random_model("absolute")
    flatten(model)
    with pytest.raises(ValueError, match="does not fit"):
        kernel.Kernel(kernel.library(False, kernel.NATIVE), model, Loss()).backward(batch)


def test_training_gives_the_same_curve_without_a_compiler(monkeypatch):
    run = tiny(changes={"width": 32, "layers": 2, "optimiser": "adamw", "adamw_rate": 0.004})
    _, compiled = taskcg.fit(run, "cpu")
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setattr(kernel, "library", kernel.library.__wrapped__)
    with pytest.warns(UserWarning, match="did not build.*no-such-compiler"):
        _, plain = taskcg.fit(run, "cpu")
    assert (compiled.engine, plain.engine) == ("kernel, float32", "autograd, float32")
    assert [p.loss for p in compiled.curve] == pytest.approx(
        [p.loss for p in plain.curve], abs=1e-3
    )


def test_the_kernel_is_compiled_again_only_for_another_source_or_processor(tmp_path, monkeypatch):
    source = tmp_path / "small.cpp"
    monkeypatch.setattr(kernel, "SOURCE", source)
    monkeypatch.setattr(kernel.platformdirs, "user_cache_path", lambda name: tmp_path / name)
    commands, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda c, **k: commands.append(c) or run(c, **k))

    def answer(number, feature=0):
        """The header stands for a machine that gives the same command another meaning."""
        source.write_text(f'extern "C" int answer() {{ return {number} + FEATURE; }}')
        (header := tmp_path / "machine.inc").write_text(f"#define FEATURE {feature}")
        found = kernel.build([*kernel.compiler(), *kernel.FLAGS, "-include", str(header)]).answer()
        return found, sum("-o" in command for command in commands)

    assert [answer(1), answer(1), answer(2), answer(2, 5)] == [(1, 1), (1, 1), (2, 2), (7, 3)]
    for kept in (tmp_path / "taskcg").iterdir():
        kept.unlink()
    (tmp_path / "taskcg").rmdir()
    (tmp_path / "taskcg").touch()  # now nothing can be kept there
    assert answer(3) == (3, 4)


def test_on_windows_the_compilers_path_keeps_its_backslashes_and_links_statically(monkeypatch):
    def build(command):
        raise OSError(" ".join(command))

    monkeypatch.setattr(kernel, "WINDOWS", True)
    monkeypatch.setattr(kernel, "build", build)
    monkeypatch.setenv("CXX", r'"C:\my tools\g++.exe" -m64')
    assert kernel.compiler() == [r"C:\my tools\g++.exe", "-m64"]
    with pytest.warns(UserWarning, match="-static"):
        kernel.library.__wrapped__(False)
