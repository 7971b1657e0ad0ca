"""Compiled loops over whole rows give what NumPy gives."""

import numba
import numpy as np
import pytest

from pyrotopics.compiled.tables import Table, maximum, total, zero_row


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
