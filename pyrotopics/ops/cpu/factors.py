"""The two loops of NMF: a sparse product, and the update of a factor."""

import numpy as np
from numpy import float32, uint64

from pyrotopics.ops.cpu.compiling import compiled
from pyrotopics.ops.cpu.tables import Table, maximum, row_width, transpose, zero_row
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
    num_rows, size = factor.tensor.shape
    ends, columns = Table(2 * _TILE, size), Table(2 * row_width(size), _TILE)
    _update(factor, num_rows, gram, target, float32(step_size), ends, columns, row_width(size))


@compiled
def _update(
    factor: Table,
    num_rows: int,
    gram: np.ndarray,
    target: Table,
    step_size: float,
    ends: Table,
    columns: Table,
    width: int,
) -> None:
    """Rows do not depend on each other, so a tile of them is transposed and updated at once.

    `columns` has the factor's tile, and from row `width` on the target's. `ends` takes the rows of
    both that fill no whole tile.
    """
    rank = len(gram)
    for top in range(0, num_rows, _TILE):
        values, at, aims, aims_at = factor, top, target, top
        left = num_rows - top if num_rows - top < _TILE else 0
        if left:
            values, at, aims, aims_at = ends, 0, ends, _TILE
        for i in range(left):
            ends[i], ends[_TILE + i] = factor[top + i], target[top + i]
        for i in range(0, _TILE, 8):
            for k in range(0, rank, 8):
                transpose(values, at + i, k, columns, k, i)
                transpose(aims, aims_at + i, k, columns, width + k, i)
        for k in range(rank):
            residual = columns[width + k]
            for j in range(rank):
                residual -= gram[k, j] * columns[j]
            rate = step_size / max(gram[k, k], float32(MIN_CURVATURE))
            columns[k] = maximum(columns[k] + rate * residual, 0)
        for i in range(0, _TILE, 8):
            for k in range(0, rank, 8):
                transpose(columns, k, i, values, at + i, k)
        for i in range(left):
            factor[top + i] = ends[i]
