"""Non-negative matrix factorisation of a sparse matrix, compiled.

It starts from NNDSVD (Boutsidis and Gallopoulos, 2008) and goes on by hierarchical alternating
least squares (Cichocki and Phan, 2009).
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse as sp
from numpy import float32, uint64

from pyrotopics.compiled import compiled, lanes
from pyrotopics.compiled.lanes import WIDTH, load, splat, store

OVERSAMPLING = 12  # further directions in the randomised SVD
POWER_STEPS = 4
_BLOCK_ROWS = 32
_TILE = 64

Product = Callable[[np.ndarray], np.ndarray]  # of a sparse matrix with a dense one


def factorise(
    matrix: sp.csr_matrix, rank: int, steps: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """W (rows, rank) and H (rank, columns), whose product is close to the float32 `matrix`.

    Components past the matrix's own rank are zero.
    """
    transposed = matrix.T.tocsr()
    start = nndsvd(partial(_times, matrix), partial(_times, transposed), matrix.shape[1], rank, rng)
    # The updates take a factor by rows and the products by columns, so each is held both ways.
    factors = [np.ascontiguousarray(part.T) for part in start]
    padded, targets = [lanes.copy(part) for part in start], [part.copy() for part in factors]
    for _ in range(steps):
        for own, other, rows in (0, 1, matrix), (1, 0, transposed):
            _multiply(rows.indptr, rows.indices, rows.data, padded[other], padded[own])
            _transpose(padded[own], targets[own])
            _update_blocks(factors[own], factors[other] @ factors[other].T, targets[own])
            _transpose(factors[own], padded[own])
    return factors[0].T, factors[1]


def _update_blocks(factor: np.ndarray, gram: np.ndarray, target: np.ndarray) -> None:
    """`_update`, with all that a block of rows needs of the others in one matrix product."""
    for first in range(0, len(factor), _BLOCK_ROWS):
        block, others = slice(first, first + _BLOCK_ROWS), gram[first : first + _BLOCK_ROWS].copy()
        if len(factor) > _BLOCK_ROWS:
            others[:, block] = 0
            target[block] -= others @ factor
        _update(factor[block], gram[block, block].copy(), target[block])


def nndsvd(
    times: Product, transposed_times: Product, num_columns: int, rank: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The larger of the positive and the negative parts of each pair of singular vectors."""
    basis = rng.standard_normal((num_columns, rank + OVERSAMPLING), float32)
    for _ in range(POWER_STEPS):
        basis = transposed_times(times(basis))
        values, vectors = np.linalg.eigh((basis.T @ basis).astype(float))
        is_kept = values > 1e-7 * values[-1]
        basis = basis @ (vectors * is_kept / np.sqrt(values.clip(min=1e-30))).astype(float32)
    left = times(basis)
    rotation = np.linalg.eigh(left.T @ left)[1][:, : -rank - 1 : -1]
    left, right = left @ rotation, basis @ rotation

    def size(sign: int) -> np.ndarray:
        return np.square((sign * left).clip(0)).sum(0) * np.square((sign * right).clip(0)).sum(0)

    sign = np.where(size(1) >= size(-1), float32(1), float32(-1))
    return (sign * left).clip(0), (sign * right).clip(0)


def _times(matrix: sp.csr_matrix, dense: np.ndarray) -> np.ndarray:
    product = lanes.zeros((matrix.shape[0], dense.shape[1]), float32)
    _multiply(matrix.indptr, matrix.indices, matrix.data, lanes.copy(dense), product)
    return product[:, : dense.shape[1]]


@compiled
def _multiply(
    offsets: np.ndarray,
    column: np.ndarray,
    value: np.ndarray,
    dense: np.ndarray,
    product: np.ndarray,
) -> None:
    """Two blocks at a time, so that neither sum waits for its own last addition."""
    width = dense.shape[1]
    for row in range(len(product)):
        for first in range(0, width, 2 * WIDTH):
            second, left, right = min(first + WIDTH, width - WIDTH), splat(0), splat(0)
            for cell in range(offsets[row], offsets[row + 1]):
                start, weight = column[uint64(cell)] * width, splat(value[uint64(cell)])
                left = left + weight * load(dense, start + first)
                right = right + weight * load(dense, start + second)
            store(product, row * width + first, left)
            store(product, row * width + second, right)


@compiled
def _transpose(source: np.ndarray, target: np.ndarray) -> None:
    """Copy all that the two have room for, in tiles that stay in the cache."""
    rows, columns = min(len(source), target.shape[1]), min(source.shape[1], len(target))
    for top in range(0, rows, _TILE):
        for left in range(0, columns, _TILE):
            for j in range(uint64(left), uint64(min(left + _TILE, columns))):
                for i in range(uint64(top), uint64(min(top + _TILE, rows))):
                    target[j, i] = source[i, j]


@compiled
def _update(factor: np.ndarray, gram: np.ndarray, target: np.ndarray) -> None:
    """Set each row of `factor` in turn to its non-negative least-squares value."""
    for k in range(len(factor)):
        rest = target[k]
        for j in range(len(factor)):
            weight, other = gram[k, j], factor[j]
            if j != k and weight != 0:
                for i in range(len(rest)):
                    rest[i] -= weight * other[i]
        inverse = float32(1) / max(gram[k, k], float32(1e-12))
        for i in range(len(rest)):
            factor[k, i] = max(rest[i] * inverse, float32(0))
