"""Tensors in a file, tied to their run: a model's weights, or the state of unfinished training."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from taskcg.base.machine import torch_defaults
from taskcg.runs.records import FORMAT, Record
from twinaudit.errors import InputError

Saved = tuple[dict[str, Tensor], dict[str, Any]]  # tensors by name, and plain data about them


def checksum(tensors: dict[str, Tensor], about: dict[str, Any]) -> str:
    sums = hashlib.sha256(json.dumps(about, sort_keys=True).encode())
    for name in sorted(tensors):
        sums.update(tensors[name].flatten().view(torch.uint8).numpy().tobytes())
    return sums.hexdigest()


def saved_bytes(key: str, tensors: dict[str, Tensor], about: dict[str, Any]) -> bytes:
    tensors = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    about = {"format": FORMAT, "key": key, **about}
    metadata = {"taskcg": json.dumps(about), "sha256": checksum(tensors, about)}
    return safetensors.torch.save(tensors, metadata=metadata)


@torch_defaults()
def read_saved(path: Path, key: str) -> Saved:
    """Raises ValueError if the file is damaged. In format 1, key and checksum may be absent."""
    try:
        with safe_open(path, framework="pt") as file:
            metadata = file.metadata()
        tensors, about = safetensors.torch.load(path.read_bytes()), json.loads(metadata["taskcg"])
        if about.get("key", key) != key:
            raise InputError(f"it belongs to the run with the key {about['key']}")
        if not all((x.real < torch.inf).all() for x in tensors.values()):  # a mask may hold -inf
            raise InputError("some of its numbers are not finite")
        if "key" in about and metadata["sha256"] != checksum(tensors, about):
            raise InputError("its contents do not match its checksum")
    except (SafetensorError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{type(error).__name__}: {error}") from None
    return tensors, about


def checkpoint_bytes(model: nn.Module, record: Record) -> bytes:
    return saved_bytes(record.key, model.state_dict(), {"shape": record.shape})


def read_checkpoint(path: Path, record: Record, model: nn.Module) -> nn.Module:
    """The model, with the file's weights in place of its own."""
    weights, about = read_saved(path, record.key)
    sizes = {name: weight.shape for name, weight in model.state_dict().items()}
    if about.get("shape") != record.shape or {n: w.shape for n, w in weights.items()} != sizes:
        raise InputError("it holds a model of another shape")
    model.load_state_dict(weights)
    return model.eval()
