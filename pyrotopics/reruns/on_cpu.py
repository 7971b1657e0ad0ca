"""The two steps of a rerun in compiled loops, which leave the GIL to other threads."""

from functools import partial

import numpy as np
import scipy.sparse as sp
from numpy import float32, uint64

from pyrotopics.compiled import cells, compiled
from pyrotopics.compiled.tables import Table, maximum, transpose, zero_row
from pyrotopics.reruns import nmf

_TILE = 64  # rows of a factor that are updated together
_MIN_PROBABILITY = 1e-12  # keeps products clear of slow subnormal floats


def e_step(
    counts: sp.csr_matrix,
    topics: np.ndarray,
    alpha: np.ndarray,
    start: np.ndarray,
    steps: int,
    eta: float = 0.0,
) -> tuple[np.ndarray, np.ndarray]:
    """The expected tokens by document and topic, (documents, K), and by topic and word, (K, V).

    Args:
        counts: documents by words.
        topics: phi, (K, V) or (K, 1, V).
        alpha: the prior of the shares, (1, K) or (documents, K).
        start: a first guess at the tokens by document and topic.
        steps: how often each document's responsibilities are computed.
        eta: if this is given, `topics` are tokens, which it smooths into phi.
    """
    topics = topics.reshape(len(topics), -1)
    likelihood, by_document = Table.of(topics.T), Table.of(start + alpha.astype(float32))
    if eta:
        _normalise(likelihood, topics.shape[1], float32(eta))
    else:
        np.maximum(likelihood.padded, float32(_MIN_PROBABILITY), out=likelihood.padded)
    by_word, words = Table(*topics.T.shape), _cells(counts)
    cells.cvb0(words, likelihood, Table.of(alpha), by_document, by_word, words.count, steps - 1, 1)
    return by_document.values, by_word.values.T


def factorise(
    matrices: list[sp.csr_matrix], rank: int, steps: int, rngs: list[np.random.Generator]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each matrix, W (rows, rank) and H (rank, columns), whose product is close to it."""
    pairs = zip(matrices, rngs, strict=True)
    return [_factorise(matrix, rank, steps, rng) for matrix, rng in pairs]


def _factorise(
    matrix: sp.csr_matrix, rank: int, steps: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    sides = _cells(matrix), _cells(matrix.T.tocsr())
    basis = nmf.random_basis(matrix.shape[1], rank, rng)
    start = nmf.nndsvd(partial(_times, sides[0]), partial(_times, sides[1]), basis, rank, np)
    factors, targets = ([_in_tiles(part) for part in start] for _ in range(2))
    tiles = [Table(factors[0].padded.shape[1], _TILE) for _ in range(2)]
    for step_size in nmf.step_sizes(steps):
        for own, other in (0, 1), (1, 0):
            _multiply(*sides[own], factors[other], targets[own])
            padded = factors[other].padded  # `@` would keep the GIL, as its result is small
            gram = np.dot(padded.T, padded)[:rank, :rank].copy()
            _update(factors[own], matrix.shape[own], gram, targets[own], float32(step_size), *tiles)
    return factors[0].values[: matrix.shape[0]], factors[1].values[: matrix.shape[1]].T


def _in_tiles(values: np.ndarray) -> Table:
    """A copy, with rows of zeros that fill its last tile."""
    table = Table(len(values) + -len(values) % _TILE, values.shape[1])
    table.values[: len(values)] = values
    return table


def _cells(matrix: sp.csr_matrix) -> cells.Words:
    values, columns = np.asarray(matrix.data, float32), np.asarray(matrix.indices, np.int32)
    return cells.Words(matrix.indptr.astype(np.int64), values, columns)


def _times(matrix: cells.Words, dense: np.ndarray) -> np.ndarray:
    product = Table(len(matrix.offsets) - 1, dense.shape[1])
    _multiply(*matrix, Table.of(dense), product)
    return product.values


@compiled
def _normalise(table: Table, num_rows: int, eta: float) -> None:
    """Add `eta` to every value, and make each column sum to one."""
    sums = zero_row(table)
    for row in range(num_rows):
        sums += table[row]
    scale = 1 / (sums + num_rows * eta)
    for row in range(num_rows):
        table[row] = maximum((table[row] + eta) * scale, _MIN_PROBABILITY)


@compiled
def _multiply(
    offsets: np.ndarray, value: np.ndarray, column: np.ndarray, dense: Table, product: Table
) -> None:
    for row in range(len(offsets) - 1):
        sums = zero_row(dense)
        for cell in range(uint64(offsets[row]), uint64(offsets[row + 1])):
            sums += value[cell] * dense[column[cell]]
        product[row] = sums


@compiled
def _update(
    factor: Table,
    num_rows: int,
    gram: np.ndarray,
    target: Table,
    step_size: float,
    columns: Table,
    target_columns: Table,
) -> None:
    """Step each column of `factor` in turn toward its non-negative least-squares value.

    Rows do not depend on each other, so a tile of them is transposed into the last two tables.
    """
    rank = len(gram)
    for top in range(0, num_rows, _TILE):
        for i in range(0, _TILE, 8):
            for k in range(0, rank, 8):
                transpose(factor, top + i, k, columns, k, i)
                transpose(target, top + i, k, target_columns, k, i)
        for k in range(rank):
            residual = target_columns[k]
            for j in range(rank):
                residual -= gram[k, j] * columns[j]
            rate = step_size / max(gram[k, k], float32(1e-12))
            columns[k] = maximum(columns[k] + rate * residual, 0)
        for i in range(0, _TILE, 8):
            for k in range(0, rank, 8):
                transpose(columns, k, i, factor, top + i, k)
