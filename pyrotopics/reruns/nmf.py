"""Non-negative matrix factorisation of a sparse matrix: what the CPU and a GPU have in common.

It starts from NNDSVD (Boutsidis and Gallopoulos, 2008) and goes on by hierarchical alternating
least squares (Cichocki and Phan, 2009), with over-relaxation. Components past the matrix's own
rank are zero.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

OVERSAMPLING = 12  # further directions in the randomised SVD
_POWER_STEPS = 3
_OVER_RELAXATION = 1.7  # below 2, each update lowers the error; 12 such steps do the work of 25

Array = Any  # of NumPy or of torch, with or without a first axis of matrices
Product = Callable[[Array], Array]  # of a sparse matrix with a dense one


def step_sizes(steps: int) -> list[float]:
    """Each step as a multiple of the way to the least-squares value, on which the last one ends."""
    return [_OVER_RELAXATION] * (steps - 1) + [1.0]


def random_basis(num_columns: int, rank: int, rng: np.random.Generator) -> np.ndarray:
    """The directions from which `nndsvd` starts."""
    return rng.random((num_columns, rank + OVERSAMPLING), np.float32) - np.float32(0.5)


def nndsvd(
    times: Product, transposed_times: Product, basis: Array, rank: int, xp: ModuleType
) -> tuple[Array, Array]:
    """The larger of the positive and the negative parts of each pair of singular vectors.

    `xp` is the module of the arrays, NumPy or torch.
    """

    def axes(vectors: Array) -> tuple[Array, Array]:
        """The eigenvalues and eigenvectors of the Gram matrix, from the largest down."""
        gram = xp.asarray(vectors.swapaxes(-1, -2) @ vectors, dtype=xp.float64)
        values, rotation = (xp.flip(part, (-1,)) for part in xp.linalg.eigh(gram))
        return values[..., None, :], rotation

    def squares(vectors: Array) -> Array:
        """The squared length of each column's positive part."""
        return xp.einsum("...ik,...ik->...k", *[vectors.clip(min=0)] * 2)[..., None, :]

    for _ in range(_POWER_STEPS):
        basis = transposed_times(times(basis))
        values, rotation = axes(basis)
        scales = (values > 1e-7 * values[..., :1]) / xp.sqrt(values.clip(min=1e-30))
        basis = basis @ xp.asarray(rotation * scales, dtype=xp.float32)
    left = times(basis)
    rotation = xp.asarray(axes(left)[1][..., :rank], dtype=xp.float32)
    left, right = left @ rotation, basis @ rotation
    is_positive = squares(left) * squares(right) >= squares(-left) * squares(-right)
    sign = xp.asarray(2 * is_positive - 1, dtype=xp.float32)
    return (sign * left).clip(min=0), (sign * right).clip(min=0)
