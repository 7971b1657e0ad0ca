"""Estimates with intervals and verdicts."""
