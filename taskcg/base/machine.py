"""Which device trains, and what a record says about the machine and the code."""

import platform
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import torch


def check_device_name(name: str | None) -> None:
    if name is not None and not re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(name)):
        raise ValueError(f"unknown device {name!r}; choose from auto, cpu, cuda, cuda:0, cuda:1, …")


def pick_device(name: str | None = None) -> torch.device:
    """The named device. By default, CUDA if there is a GPU and else the CPU."""
    check_device_name(name)
    gpus = torch.cuda.device_count()
    if name is None or name == "auto":
        return torch.device("cuda" if gpus else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= gpus:
        valid = ", ".join(["auto", "cpu", *(f"cuda:{index}" for index in range(gpus))])
        raise ValueError(f"device = {name!r}, but PyTorch finds {gpus} GPUs; choose from {valid}")
    return device


@contextmanager
def one_thread() -> Iterator[None]:
    """Small tensors gain little from more, and on a busy machine threads wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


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
