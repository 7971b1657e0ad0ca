"""Compiled counts over tokens."""

from typing import Any

import numpy as np

from pyrotopics.ops.cpu.compiling import compiled, uniform


@compiled
def add_pairs(counts: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    """Add one to `counts[rows[i], columns[i]]` for each i."""
    for i in range(len(rows)):
        counts[rows[i], columns[i]] += 1


@compiled
def add_labels(counts: np.ndarray, offsets: np.ndarray, labels: np.ndarray) -> None:
    """Add each document's count of each label to its row of `counts`."""
    for document in range(len(counts)):
        for token in range(offsets[document], offsets[document + 1]):
            counts[document, labels[token]] += 1


def document_tables(
    offsets: np.ndarray, period: np.ndarray, labels: np.ndarray, alpha: np.ndarray, key: Any
) -> np.ndarray:
    """Draws of `CRT(n[d, k], alpha[period[d], k])`, summed over each period's documents."""
    tables = np.zeros(alpha.shape, np.int32)
    _seat(offsets, period, labels, alpha, key, np.zeros(alpha.shape[1]), tables)
    return tables


@compiled
def _seat(
    offsets: np.ndarray,
    period: np.ndarray,
    labels: np.ndarray,
    alpha: np.ndarray,
    key: Any,
    seated: np.ndarray,
    tables: np.ndarray,
) -> None:
    for document in range(len(period)):
        t = period[document]
        for k in range(len(seated)):
            seated[k] = 0
        for token in range(offsets[document], offsets[document + 1]):
            k = labels[np.uint64(token)]
            tables[t, k] += uniform(key, token) * (alpha[t, k] + seated[k]) < alpha[t, k]
            seated[k] += 1


@compiled
def restaurant_tables(customers: np.ndarray, concentration: np.ndarray, key: Any) -> np.ndarray:
    """A draw of `CRT(customers[i], concentration[i])` for each i."""
    tables, counter = np.zeros(len(customers), np.int64), 0
    for i in range(len(customers)):
        for seated in range(customers[i]):
            tables[i] += uniform(key, counter) * (concentration[i] + seated) < concentration[i]
            counter += 1
    return tables
