"""The base of every validated record of settings."""

import difflib
import hashlib
import json
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError


class Settings(BaseModel):
    """Frozen, and strict about names: a misspelled setting is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, /, **given: Any) -> None:
        try:
            super().__init__(**given)
        except ValidationError as error:
            raise ValueError(explain(error)) from None


def explain(error: ValidationError) -> str:
    """Pydantic's complaints in a line each."""
    lines = []
    for problem in error.errors():
        if problem["type"] == "default_factory_not_called":  # it only follows from another
            continue
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] != "value_error" and problem["loc"]:
            message = f"{problem['loc'][0]} = {problem['input']!r:.80}: {message}"
        lines.append(message)
    return "\n".join(lines)


def unknown(kind: str, name: str, known: Iterable[str], nearest: bool = False) -> ValueError:
    known = list(known)
    close = difflib.get_close_matches(name, known, n=1, cutoff=0 if nearest else 0.6)
    hint = f" Did you mean {close[0]}?" if close else ""
    return ValueError(f"unknown {kind} {name!r}.{hint} Choose from {', '.join(known)}.")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
