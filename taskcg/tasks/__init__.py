"""Modules, prompts, and when two tasks are the same."""
