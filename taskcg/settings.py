"""Refusing a wrong setting in a few plain lines."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from twinaudit.errors import InputError as InputError
from twinaudit.errors import unknown


def check_range(name: str, value: object, low: int, high: int, why: str = "") -> None:
    if not (isinstance(value, Integral) and low <= int(value) <= high):
        raise InputError(f"{name} = {value!r}, but {name} must be {low} to {high:,} {why}".strip())


class Settings(BaseModel):
    """Frozen, and strict about names: a misspelled setting is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, /, **given: Any) -> None:
        try:
            super().__init__(**{name: plain_data(value) for name, value in given.items()})
        except ValidationError as error:
            raise InputError(explain(error, type(self).model_fields)) from None


def plain_data(value: Any) -> Any:
    """NumPy's and PyTorch's numbers and arrays as Python's, in a dictionary's values too."""
    if isinstance(value, dict):
        return {name: plain_data(item) for name, item in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value


def explain(error: ValidationError, known: Iterable[str] = ()) -> str:
    """Pydantic's complaints in a line each."""
    lines = []
    for problem in error.errors():
        if problem["type"] == "default_factory_not_called":  # it only follows from another
            continue
        message = problem["msg"].removeprefix("Value error, ")
        name = ".".join(part for part in problem["loc"] if isinstance(part, str))
        if problem["type"] == "missing":
            message = f"{name} is missing"
        elif problem["type"] == "extra_forbidden":
            message = str(unknown("setting", name, known))
        elif problem["type"] != "value_error" and name:
            message = f"{name} = {problem['input']!r:.80}: {message}"
        lines.append(message)
    return "\n".join(lines)
