"""Non-negative matrix factorisation of many sparse matrices at once.

It starts from NNDSVD (Boutsidis and Gallopoulos, 2008) and goes on by hierarchical alternating
least squares (Cichocki and Phan, 2009), with over-relaxation. Components past a matrix's own rank
are zero. The matrices are the blocks of one, as `SparseCounts.as_blocks` makes it, and each dense
tensor has a first axis for them.
"""

import numpy as np
import torch
from torch import Tensor

from pyrotopics import ops

OVERSAMPLING = 12  # further directions in the randomised SVD; Halko et al. (2011) advise about ten
_POWER_STEPS = 3  # the singular values of text fall slowly
_OVER_RELAXATION = 1.7  # below 2, each update lowers the error; 12 such steps do the work of 25
_ROUNDING = 1e-7  # of the largest eigenvalue, below which one of a float32 matrix is noise


def factorise(
    blocks: ops.SparseCounts, rank: int, steps: int, rngs: list[np.random.Generator]
) -> tuple[Tensor, Tensor]:
    """W (blocks, rows, rank) and H.T (blocks, columns, rank), with `W @ H` close to each block."""
    shape = blocks.num_words // len(rngs), rank + OVERSAMPLING
    basis = torch.stack([ops.uniform(shape, rng, blocks.device) for rng in rngs]).sub_(0.5)
    left, right = _nndsvd(blocks, basis, rank)
    # The last step ends on the least-squares value.
    for step_size in [_OVER_RELAXATION] * (steps - 1) + [1.0]:
        left = ops.hals(left, ops.gram(right), times(blocks, right), step_size)
        right = ops.hals(right, ops.gram(left), times(blocks.transposed, left), step_size)
    return left, right


def times(blocks: ops.SparseCounts, dense: Tensor) -> Tensor:
    """Each block times its own matrix of `dense`."""
    return ops.times(blocks, dense.flatten(0, 1)).unflatten(0, (len(dense), -1))


def _nndsvd(blocks: ops.SparseCounts, basis: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    """The larger of the positive and the negative parts of each pair of singular vectors."""
    for _ in range(_POWER_STEPS):
        basis = times(blocks.transposed, times(blocks, basis))
        values, rotation = _principal_axes(basis)
        scales = torch.where(values > _ROUNDING * values[..., :1], values.rsqrt(), 0)
        basis = basis @ (rotation * scales).float()
    left = times(blocks, basis)
    rotation = _principal_axes(left)[1][..., :rank].float()
    left = left @ rotation
    right = basis @ rotation
    positive = _squares(left.clamp(min=0)) * _squares(right.clamp(min=0))
    negative = _squares(left.clamp(max=0)) * _squares(right.clamp(max=0))
    sign = 2 * (positive >= negative).float() - 1
    return left.mul_(sign).relu_(), right.mul_(sign).relu_()


def _principal_axes(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues, as a row, and the eigenvectors of the Gram matrix, from the largest down."""
    values, rotation = torch.linalg.eigh(ops.gram(vectors).double())
    return values.flip(-1).unsqueeze(-2), rotation.flip(-1)


def _squares(vectors: Tensor) -> Tensor:
    """The squared length of each column. `vectors` is overwritten."""
    return vectors.square_().sum(-2, keepdim=True)
