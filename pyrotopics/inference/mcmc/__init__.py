"""Markov chain kernels for the models with Dirichlet shares, and how they are run."""
