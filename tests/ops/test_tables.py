"""Compiled loops over whole rows give what NumPy gives."""

import numba
import numpy as np
import pytest

from pyrotopics.ops.cpu.tables import (
    Table,
    draw_column,
    maximum,
    one_hot,
    total,
    transpose,
    zero_row,
)


@numba.njit
def arithmetic(first, second, result):
    sums = zero_row(first)
    for row in range(3):
        sums += maximum(2 * first[row] - second[row], 0) * first[2 - row] / (second[row] + 1)
    result[0] = sums
    result[1, 2] = total(sums) - first[1, 1]


@pytest.mark.parametrize("width", [3, 20, 48, 150])
def test_rows_of_any_width_compute_as_arrays_do(width):
    first, second = np.random.default_rng(0).random((2, 3, width), np.float32)
    result, expected = Table(2, width), np.zeros((2, width))
    arithmetic(Table.of(first), Table.of(second), result)
    expected[0] = ((2 * first - second).clip(0) * first[::-1] / (second + 1)).sum(0)
    expected[1, 2] = expected[0].sum() - first[1, 1]
    np.testing.assert_allclose(result.values, expected, rtol=1e-5)
    assert not result.padded[:, width:].any()


@numba.njit
def tally(weights, size, counts):
    for number in range(size):
        counts[0] += one_hot(counts, draw_column(weights[0], (number + 0.5) / size))


@pytest.mark.parametrize("width", [3, 20, 32, 70])
def test_evenly_spaced_numbers_draw_each_column_in_proportion_to_its_weight(width):
    weights = np.random.default_rng(0).integers(0, 9, (1, width))
    counts = Table(1, width)
    tally(Table.of(weights), weights.sum(), counts)
    np.testing.assert_array_equal(counts.values, weights)


def test_a_square_is_transposed_and_nothing_else_is_written():
    source, target = np.arange(16 * 24).reshape(16, 24), Table(24, 16)
    numba.njit(lambda *tables: transpose(tables[0], 8, 16, tables[1], 0, 8))(
        Table.of(source), target
    )
    expected = np.zeros((24, 16))
    expected[:8, 8:] = source[8:, 16:].T
    np.testing.assert_array_equal(target.values, expected)
