"""The operations for float32 tensors on the CPU, compiled by numba. `ops` documents them.

The loops check no index and release the GIL. This module hands them the tensors' own memory where
its layout allows, and a copy otherwise.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pyrotopics.ops import reference
from pyrotopics.ops.counts import SparseCounts, Tokens
from pyrotopics.ops.cpu import cells, counting, drawn, factors, gammas, lanes
from pyrotopics.ops.cpu.tables import Table
from pyrotopics.ops.reference import Also, Evidence, LogitPrior
from pyrotopics.ops.workers import Workers

table_width = lanes.padded

_MAX_UNROLLED = 128  # columns of a product; past them torch's loop is as fast, and compiles nothing
_GRAM_BLOCK = 256  # columns; the same for any number of threads, so that none changes a sum
_MIN_THREAD_WORK = 20_000  # tokens or draws, which outweigh the call of a thread


def times(counts: SparseCounts, table: Tensor) -> Tensor:
    if table.shape[1] > _MAX_UNROLLED:
        return reference.times(counts, table)
    product = Table(len(counts), table.shape[1], is_zero=False)
    factors.multiply(*_cells(counts), Table.view_of(table), product)
    return product.tensor


def products(shares: Tensor, document: Tensor, table: Tensor, row: Tensor) -> Tensor:
    is_inside = _is_inside(document, len(shares)) and _is_inside(row, len(table))
    if not is_inside or shares.shape[1:] != table.shape[1:]:  # torch names the fault
        return reference.products(shares, document, table, row)
    return torch.from_numpy(cells.products(*map(_array, (shares, document, table, row))))


def add_rows(target: Tensor, to: Tensor, source: Tensor, rows: Tensor, weights: Tensor) -> None:
    if target.shape[1:] != source.shape[1:]:
        reference.add_rows(target, to, source, rows, weights)
    else:
        cells.add_rows(*map(_array, (target, to, source, rows, weights)))


def gram(values: Tensor, mapped: Callable[..., Any]) -> Tensor:
    """One half of each is computed."""
    matrices, size = values.detach().numpy(), values.shape[-1]
    if size <= _GRAM_BLOCK:  # `@` would keep the GIL, as its result is small
        return torch.from_numpy(np.stack([_small_gram(values[n]) for n in range(len(matrices))]))
    result = np.empty((len(matrices), size, size), np.float32)

    def fill(number: int, first: int) -> None:
        matrix, block = matrices[number], slice(first, first + _GRAM_BLOCK)
        product = matrix[:, block].T @ matrix[:, first:]
        result[number, block, first:] = product
        result[number, first:, block] = product.T

    for number in range(len(matrices)):
        list(mapped(partial(fill, number), range(0, size, _GRAM_BLOCK)))
    return torch.from_numpy(result)


def _small_gram(matrix: Tensor) -> np.ndarray:
    """With the padding, without which NumPy would copy the rows together first."""
    padded, size = Table.view_of(matrix).padded, matrix.shape[1]
    with np.errstate(all="ignore"):
        return np.dot(padded.T, padded)[:size, :size]


def weighted_grams(features: Tensor, weights: Tensor) -> Tensor:
    """Most weights are zero, and their rows are skipped."""
    grams = []
    for column in weights.numpy().T:
        rows = np.flatnonzero(column)
        weighted = features.numpy()[rows] * np.sqrt(column[rows, None], dtype=float)
        grams.append(weighted.T @ weighted)
    return torch.from_numpy(np.stack(grams))


def hals(factor: Tensor, gram: Tensor, target: Tensor, step_size: float) -> Tensor:
    updated = []
    for number, products in enumerate(_array(gram)):
        table = Table.view_of(factor[number])
        factors.update(table, products, Table.view_of(target[number]), step_size)
        updated.append(table.tensor)
    return updated[0][None] if len(updated) == 1 else torch.stack(updated)


def cvb0(
    counts: SparseCounts,
    table: Tensor,
    alpha: Tensor,
    guess: Tensor,
    steps: int,
    step_size: float,
    also: Also,
) -> tuple[Tensor, Tensor | None]:
    words, by_document = _cells(counts), Table.of(guess)
    if also == "cells":
        sums = Table(len(words.row), table.shape[1])
        places = np.arange(len(words.row), dtype=np.int32)
        multiples = np.ones(len(words.row), np.float32)
    elif also == "words":
        sums, places, multiples = Table(*table.shape), words.row, words.count
    else:
        sums, places, multiples = Table(0, table.shape[1]), words.row[:0], words.count[:0]
    tables = Table.of(table), Table.of(alpha), by_document, sums
    cells.cvb0(words, *tables, places, multiples, steps, step_size)
    return by_document.tensor, sums.tensor if also else None


def logit_steps(
    evidence: list[Evidence], prior: LogitPrior, log_shares: Tensor, lengths: Tensor, steps: int
) -> tuple[Tensor, Tensor]:
    document = np.concatenate([part.document.numpy() for part in evidence])
    count = np.concatenate([part.repeats.numpy() for part in evidence], dtype=np.float32)
    order = np.argsort(document, kind="stable")
    offsets = np.searchsorted(document[order], np.arange(len(log_shares) + 1))
    words = cells.Words(offsets, count[order], order.astype(np.int32))
    likelihood = Table.of(*(part.likelihood for part in evidence))
    logs, by_document = Table.of(log_shares), Table.of(log_shares.softmax(-1))
    tables = [likelihood, Table.of(prior.contrast), Table.of(prior.pull_at_mean), logs, by_document]
    cells.logit_steps(words, tables, torch.stack([prior.diagonal, prior.stiffness]).numpy(), steps)
    return logs.tensor, by_document.tensor


def sweep(
    tokens: Tokens,
    table: Tensor,
    alpha: Tensor,
    alpha_row: Tensor,
    key: Any,
    tilts: Tensor | None,
    counts: Tensor | None,
    num_topics: int,
    workers: Workers,
) -> None:
    """The tokens are then counted afresh, which is quicker than following each of them."""
    offsets, word, topic, order = (part.numpy() for part in tokens)
    weights = None if tilts is None else tilts.numpy()
    num_parts = _num_parts(len(word), workers)

    def sweep_part(part: int) -> None:
        drawn.sweep(
            order, offsets, word, topic, alpha.numpy(), alpha_row.numpy(), weights, table.numpy(),
            num_topics, np.uint64(key), part, num_parts,
        )  # fmt: skip

    workers.call(sweep_part, range(num_parts))
    if counts is not None:
        _recount(counts.numpy(), word, topic, workers)


def _recount(counts: np.ndarray, word: np.ndarray, topic: np.ndarray, workers: Workers) -> None:
    """Each further thread needs a table of its own, which pays for twice as many tokens."""
    num_parts = min(_num_parts(len(word), workers), 1 + len(word) // (2 * counts.size))
    tables = [counts, *np.empty((num_parts - 1, *counts.shape), np.int32)]

    def count(table: np.ndarray, run: slice) -> None:
        table.fill(0)
        counting.add_pairs(table, word[run], topic[run])

    workers.call(count, tables, _runs(len(word), num_parts))
    for table in tables[1:]:
        counts += table


def pair_counts(rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> Tensor:
    counts = lanes.aligned_zeros(shape, np.int32)
    counting.add_pairs(counts, rows.numpy(), columns.numpy())
    return torch.from_numpy(counts)


def topic_counts(tokens: Tokens, num_topics: int) -> Tensor:
    counts = np.zeros((len(tokens.offsets) - 1, num_topics), np.float32)
    counting.add_labels(counts, tokens.offsets.numpy(), tokens.topic.numpy())
    return torch.from_numpy(counts)


def table_counts(tokens: Tokens, alpha: Tensor, alpha_row: Tensor, key: Any) -> Tensor:
    arrays = tokens.offsets.numpy(), alpha_row.numpy(), tokens.topic.numpy(), alpha.numpy()
    return torch.from_numpy(counting.document_tables(*arrays, np.uint64(key)))


def gamma(shapes: Tensor, key: Any, workers: Workers) -> Tensor:
    flat = _array(shapes).ravel()
    draws = np.empty_like(flat)

    def draw(run: slice) -> None:
        gammas.draw_gammas(flat, np.uint64(key), run.start, run.stop, draws)

    workers.call(draw, _runs(len(flat), _num_parts(len(flat), workers)))
    return torch.from_numpy(draws).view(shapes.shape)


def _num_parts(work: int, workers: Workers) -> int:
    return max(min(workers.threads, work // _MIN_THREAD_WORK), 1)


def _runs(size: int, number: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise(size * part // number for part in range(number + 1))]


def _cells(counts: SparseCounts) -> cells.Words:
    return cells.Words(_array(counts.offsets), _array(counts.count.float()), _array(counts.word))


def _array(values: Tensor) -> np.ndarray:
    return values.detach().contiguous().numpy()


def _is_inside(index: Tensor, size: int) -> bool:
    return not len(index) or (index.numpy().min() >= 0 and index.numpy().max() < size)
