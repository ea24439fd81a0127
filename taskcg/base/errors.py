"""Mistakes in what a user gave. `InputError` is twinaudit's, so one `except` serves both."""

from numbers import Integral

from twinaudit.errors import InputError as InputError
from twinaudit.errors import unknown as unknown


def check_range(name: str, value: object, low: int, high: int, why: str = "") -> None:
    if not (isinstance(value, Integral) and low <= int(value) <= high):
        raise InputError(f"{name} = {value!r}, but {name} must be {low} to {high:,} {why}".strip())
