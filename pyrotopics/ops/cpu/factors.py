"""The two loops of NMF: a sparse product, and the update of a factor."""

import numpy as np
from numpy import float32, uint64

from pyrotopics.ops.cpu.compiling import compiled
from pyrotopics.ops.cpu.tables import Table, maximum, transpose, zero_row
from pyrotopics.ops.reference import MIN_CURVATURE

_TILE = 64  # rows of a factor that are updated together, a column of them in four registers


@compiled
def multiply(
    offsets: np.ndarray, value: np.ndarray, column: np.ndarray, dense: Table, product: Table
) -> None:
    """Fill `product` with that of a CSR matrix and `dense`."""
    for row in range(len(offsets) - 1):
        sums = zero_row(dense)
        for cell in range(uint64(offsets[row]), uint64(offsets[row + 1])):
            sums += value[cell] * dense[column[cell]]
        product[row] = sums


def update(factor: Table, gram: np.ndarray, target: Table, step_size: float) -> None:
    """`ops.hals` for one matrix, in place."""
    num_rows, width = factor.padded.shape
    scratch = Table(width, _TILE), Table(width, _TILE)
    whole = num_rows - num_rows % _TILE
    _update(factor, whole, gram, target, float32(step_size), *scratch)

    last, last_target = Table(_TILE, len(gram)), Table(_TILE, len(gram))
    last.values[: num_rows - whole] = factor.values[whole:]
    last_target.values[: num_rows - whole] = target.values[whole:]
    _update(last, _TILE, gram, last_target, float32(step_size), *scratch)
    factor.values[whole:] = last.values[: num_rows - whole]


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
            rate = step_size / max(gram[k, k], float32(MIN_CURVATURE))
            columns[k] = maximum(columns[k] + rate * residual, 0)
        for i in range(0, _TILE, 8):
            for k in range(0, rank, 8):
                transpose(columns, k, i, factor, top + i, k)
