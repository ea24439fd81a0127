"""Verdicts on the paper's claims, from stored runs."""
