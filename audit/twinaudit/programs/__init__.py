"""The audit of benchmarks of programs, in any language and with any model's predictions."""
