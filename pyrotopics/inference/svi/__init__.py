"""Stochastic variational inference for any `Program`."""
