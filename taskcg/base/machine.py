"""Which device trains, and what a record says about the machine and the code."""

import platform
import random
import re
import subprocess
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
import torch

from twinaudit.errors import InputError
from twinaudit.terminal import say


def check_device_name(name: str | None) -> None:
    if name is not None and not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(name)):
        raise InputError(f"unknown device {name!r}; choose from auto, cpu, cuda, cuda:0, cuda:1, …")


@cache
def usable_gpus() -> list[int]:
    """The cards that this PyTorch has code for. Asking opens no context on any of them."""
    # The count alone includes a card whose driver is too old.
    cards = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))

    def has_code(card: int) -> bool:
        """Compiled code serves later cards of its generation, and `compute` all later cards."""
        ours = torch.cuda.get_device_capability(card)
        return any(
            (int(major), int(minor)) <= ours and (kind == "compute" or int(major) == ours[0])
            for kind, major, minor in built
        )

    usable = [card for card in cards if not built or has_code(card)]  # ROCm's names differ
    for card in sorted(set(cards) - set(usable)):
        say(f"This PyTorch has no code for {torch.cuda.get_device_name(card)}, so it is not used.")
    return usable


def pick_device(name: str | None = None) -> torch.device:
    """The named device. By default, a GPU if there is one that works, and else the CPU."""
    check_device_name(name)
    gpus = [] if name == "cpu" else [f"cuda:{card}" for card in usable_gpus()]
    if name in (None, "auto", "cpu") or (name == "cuda" and gpus):
        return torch.device(gpus[0] if gpus else "cpu")
    if name not in gpus:
        valid = ", ".join(["auto", "cpu", *gpus])
        raise InputError(
            f"device = {name!r}, but PyTorch can use {len(gpus)} GPUs; choose from {valid}"
        )
    return torch.device(name)


@contextmanager
def torch_defaults() -> Iterator[None]:
    """PyTorch's own defaults, whatever an earlier cell set, and one thread.

    Small tensors gain little from more threads, and results would depend on their number. The
    global random numbers are left as they were.
    """
    settings: list[tuple[Callable[[], Any], Callable[[Any], Any], Any]] = [
        (torch.get_num_threads, torch.set_num_threads, 1),
        (torch.get_default_dtype, torch.set_default_dtype, torch.float32),
        (torch.get_float32_matmul_precision, torch.set_float32_matmul_precision, "highest"),
        (torch.is_anomaly_enabled, torch.set_anomaly_enabled, False),
    ]
    with ExitStack() as stack:
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.callback(random.setstate, random.getstate())
        for get, put, default in settings:
            with suppress(RuntimeError):  # the precision cannot be read if it was set per backend
                if (theirs := get()) != default:
                    stack.callback(put, theirs)
                    put(default)
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        for device in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device):
                stack.enter_context(torch.autocast(device, enabled=False))
        yield


def seed_globally(purpose: str, device: torch.device | None = None) -> None:
    """Seed the random numbers that a user's network may draw, as dropout does."""
    seed = zlib.crc32(purpose.encode())
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if device and device.type == "cuda":
        torch.cuda.manual_seed_all(seed)


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return f"cuda ({torch.cuda.get_device_name(device)})"
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return f"cpu ({found[1]})"
    return f"cpu ({platform.processor() or platform.machine()})"


@cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in ("taskcg", "torch", "numpy"):
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found


@cache
def commit() -> str | None:
    """The checkout's commit, with "-dirty" if the package differs from it. None if installed."""
    package = Path(__file__).parents[1]

    def git(*words: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(package), *words]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

    if (package.parent / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            head = git("rev-parse", "--short=12", "HEAD")
            return f"{head}-dirty" if git("status", "--porcelain", ".") else head
    return None
