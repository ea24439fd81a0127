"""The base of every validated record of settings."""

from pydantic import BaseModel, ConfigDict, ValidationError


class Settings(BaseModel):
    """Frozen, and strict about names: a misspelled setting is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def explain(error: ValidationError) -> str:
    """Pydantic's complaints in a line each."""
    lines = []
    for problem in error.errors():
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] != "value_error" and problem["loc"]:
            message = f"{problem['loc'][0]} = {problem['input']!r:.80}: {message}"
        lines.append(message)
    return "\n".join(lines)
