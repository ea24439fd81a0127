"""Which tasks train, and which test."""

from taskcg.splits import custom, designed, paper, twin_free  # noqa: F401 (each adds its kinds)
