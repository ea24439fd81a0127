"""An optional stand-in for autograd that is several times faster on a CPU.

At this model size PyTorch spends most of its time between operations. The C++ beside this file
computes the same gradient in one call. It is compiled once for each machine; without a compiler,
or with ``TASKCG_KERNEL=0``, training uses autograd.
"""

import ctypes
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
import warnings
import weakref
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import platformdirs
import torch
from torch import Tensor

from taskcg.base.errors import InputError
from taskcg.base.settings import digest
from taskcg.model import Transformer
from taskcg.tasks.letters import ALPHABET, INPUT_LENGTH
from taskcg.training.losses import Loss
from twinaudit.files.writing import atomic_write

SOURCE = Path(__file__).with_name("transformer.cpp")
NATIVE = "-mcpu=native" if platform.machine() in ("arm64", "aarch64") else "-march=native"
WINDOWS = os.name == "nt"
FLAGS = ["-O3", "-std=c++17", "-shared", "-fPIC", "-fno-math-errno", "-ffp-contract=fast"]
SCHEMES = ("absolute", "relative")  # autograd trains the others
BLOCK = (
    "attention_norm.weight",
    "attention.qkv.weight",
    "attention.relative",
    "attention.out.weight",
    "mlp_norm.weight",
    "up.weight",
    "down.weight",
)


def compiler() -> list[str]:
    words = shlex.split(os.environ.get("CXX") or "c++", posix=not WINDOWS)  # keeps backslashes
    return [word.strip('"') for word in words]


def switched_on() -> bool:
    return os.environ.get("TASKCG_KERNEL") != "0"


def expected() -> bool:
    """Whether training will probably use the kernel, without the wait for compiling it."""
    return switched_on() and shutil.which(compiler()[0]) is not None


def build(command: list[str]) -> ctypes.CDLL:
    """Load the compiled kernel from the user's cache, or else compile it and keep it there.

    Machines may share a home folder, so its name also depends on the compiler's own macros. They
    give its version, and the features of the processor that it compiles for.
    """
    run = partial(subprocess.run, check=True, capture_output=True, text=True, input="")
    macros = run([*command, "-dM", "-E", "-x", "c++", "-"]).stdout
    sources = [path.read_text("utf-8") for path in (SOURCE, *sorted(SOURCE.parent.glob("*.h")))]
    name = f"kernel-{digest([command, sorted(macros.splitlines()), sources])}.so"
    kept = platformdirs.user_cache_path("taskcg") / name
    with suppress(OSError):
        return ctypes.CDLL(str(kept))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        run([*command, str(SOURCE), "-o", str(built := Path(folder) / name)])
        with suppress(OSError):  # a home folder may be read-only
            atomic_write(kept, built.read_bytes())
        return ctypes.CDLL(str(built))


@cache
def library(mixed: bool, target: str = NATIVE) -> ctypes.CDLL | None:
    """The kernel for this processor. If it does not build, warn and return None."""
    # MinGW would link a C++ library that Python cannot find.
    extra = ["-DMIXED"] * mixed + ["-static"] * WINDOWS
    try:
        loaded = build([*compiler(), *FLAGS, *target.split(), *extra])
    except (OSError, subprocess.CalledProcessError) as error:
        cause = str(getattr(error, "stderr", None) or error)[:300]
        warnings.warn(
            f"Training with autograd, which is slower: the C++ kernel did not build ({cause}). "
            "Install g++ or clang, or set TASKCG_KERNEL=0 to silence this.",
            stacklevel=2,
        )
        return None
    loaded.allowed.restype = ctypes.c_bool
    if not loaded.allowed():  # the system withholds AMX, and without it whole numbers are quicker
        return library(mixed, f"{target} -mno-avx512bf16")
    loaded.create.restype = ctypes.c_void_p
    loaded.operands.restype = ctypes.c_char_p
    loaded.destroy.argtypes = [ctypes.c_void_p]
    loaded.backward.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int]
    loaded.backward.restype = ctypes.c_double
    loaded.muon.argtypes = [ctypes.c_void_p] * 4 + [ctypes.c_float] * 3
    return loaded


def library_for(model: Transformer, mixed: bool) -> ctypes.CDLL | None:
    """The kernel, if it is switched on and can train this model."""
    on_cpu = model.tokens.weight.device.type == "cpu"
    fills_tiles = model.shape.width // model.shape.heads % 4 == model.shape.width % 8 == 0
    able = on_cpu and fills_tiles and model.shape.positions in SCHEMES
    return library(mixed) if switched_on() and able else None


class Kernel:
    """One model's gradient and its Muon step.

    The weights and their ``.grad`` tensors must stay where they are in memory from now on.
    """

    def __init__(self, loaded: ctypes.CDLL, model: Transformer, loss: Loss) -> None:
        shape, parameters = model.shape, dict(model.named_parameters())
        names = ["tokens.weight", "positions", "norm.weight"]
        names += [f"blocks.{layer}.{name}" for layer in range(shape.layers) for name in BLOCK]
        self.tensors: list[Tensor | None] = []  # kept alive, since the kernel points into them
        for name in names:
            weight = parameters.get(name)
            self.tensors += [None, None] if weight is None else [weight.data, weight.grad]
        pointers = [None if tensor is None else tensor.data_ptr() for tensor in self.tensors]
        sizes = (shape.vocabulary, shape.context, shape.width, shape.heads, shape.layers)
        drawn = [-1] * shape.context
        for start in loss.inputs:
            drawn[start : start + INPUT_LENGTH] = range(INPUT_LENGTH)
        self.loaded, self.shape, self.operands = loaded, shape, loaded.operands().decode()
        self.handle = loaded.create(
            (ctypes.c_int * 7)(*sizes, loss.first, len(ALPHABET)),
            (ctypes.c_void_p * len(pointers))(*pointers),
            (ctypes.c_int * len(drawn))(*drawn),
        )
        if not self.handle:
            raise MemoryError(f"there is no memory to train {shape}")
        weakref.finalize(self, loaded.destroy, self.handle)

    def backward(self, batch: Tensor) -> Tensor:
        """Fill the model's zeroed gradients for a batch [B, T + 1], and return its loss."""
        batch, shape = batch.long().contiguous(), self.shape
        low, high = batch.aminmax()
        if batch.shape[1:] != (shape.context + 1,) or low < 0 or high >= shape.vocabulary:
            raise InputError(f"a batch of shape {tuple(batch.shape)} does not fit {shape}")
        return torch.tensor(self.loaded.backward(self.handle, batch.data_ptr(), len(batch)))

    def muon(
        self,
        weights: Tensor,
        grads: Tensor,
        mean: Tensor,
        momentum: float,
        keep: float,
        rate: float,
    ) -> None:
        """Does what `optimiser.muon` does, for the flat tensors of this model."""
        flat = (tensor.data_ptr() for tensor in (weights, grads, mean))
        self.loaded.muon(self.handle, *flat, momentum, keep, rate)
