"""The seam under the numbers: one type for sparse counts, and the operations on it.

Everything above this package is written once, on tensors, and does not know where they are. An
operation runs where its tensors lie: by numba on the CPU (`cpu/`), by Triton on a GPU (`cuda/`),
and in plain torch wherever those cannot (`reference.py`).

A `table` has a row for each word and a column for each topic, (V, K). A result may be a strided
view. The operations of the samplers are in `sampling.py`.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from pyrotopics.ops.counts import SparseCounts, Tokens
from pyrotopics.ops.devices import (
    CPU,
    as_tensor,
    backend,
    chunk_cells,
    computing_on,
    device_for,
    free_memory,
    has_kernels,
    is_gpu,
    reference_only,
    send,
    to_numpy,
)
from pyrotopics.ops.groups import GroupSums
from pyrotopics.ops.reference import Evidence, LogitPrior, document_sums
from pyrotopics.ops.sampling import (
    binomial,
    draw_shares,
    gamma,
    new_key,
    pair_counts,
    restaurant_tables,
    sweep,
    table_counts,
    tokens_under,
    topic_counts,
    uniform,
    word_counts,
)
from pyrotopics.ops.workers import Workers

__all__ = [
    "CPU", "Evidence", "GroupSums", "LogitPrior", "SparseCounts", "Tokens", "Workers",
    "as_tensor", "binomial", "cell_products", "chunk_cells", "computing_on", "device_for",
    "document_sums", "document_tokens", "draw_shares", "expected_tokens", "free_memory", "gamma",
    "gram", "hals", "has_kernels", "is_gpu", "logit_steps", "new_key", "pair_counts", "products",
    "reference_only", "responsibilities", "restaurant_tables", "send", "sweep", "table_counts",
    "times", "to_numpy",
    "tokens_under", "topic_counts", "transposed_times", "uniform", "weighted_grams",
    "word_counts", "word_tokens",
]  # fmt: skip

_MIN_FACTOR = 1e-15  # the product of two is still a normal float32


def times(counts: SparseCounts, table: Tensor) -> Tensor:
    """`counts @ table`, (documents, any)."""
    _check_rows(table, counts.num_words)
    return backend(table).times(counts, table)


def transposed_times(counts: SparseCounts, dense: Tensor) -> Tensor:
    """`counts.T @ dense`, (V, any). The counts keep their transpose for the next call."""
    return times(counts.transposed, dense)


def products(counts: SparseCounts, shares: Tensor, table: Tensor) -> Tensor:
    """`shares @ table.T` at each cell, (cells,)."""
    return cell_products(shares, counts.document, table, counts.word.long())


def cell_products(shares: Tensor, document: Tensor, table: Tensor, row: Tensor) -> Tensor:
    """`(shares[document] * table[row]).sum(-1)`. Its gradient keeps no table of cells by topics."""
    dtype = torch.promote_types(shares.dtype, table.dtype)
    return _CellProducts.apply(shares.to(dtype), document, table.to(dtype), row)


class _CellProducts(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, shares: Tensor, document: Tensor, table: Tensor, row: Tensor) -> Tensor:
        ctx.save_for_backward(shares, document, table, row)
        return backend(shares, table).products(shares, document, table, row)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor, None]:
        shares, document, table, row = ctx.saved_tensors
        to_shares, to_table = shares.new_zeros(shares.shape), table.new_zeros(table.shape)
        add_rows = backend(shares, table, gradient).add_rows
        add_rows(to_shares, document, table, row, gradient)
        add_rows(to_table, row, shares, document, gradient)
        return to_shares, None, to_table, None


def responsibilities(
    counts: SparseCounts,
    table: Tensor,
    alpha: Tensor,
    guess: Tensor,
    steps: int,
    step_size: float = 1.0,
) -> tuple[Tensor, Tensor]:
    """Each document's expected tokens (documents, K), and each cell's topic probabilities.

    This is CVB0 (Asuncion et al., 2009) under fixed topics. A token's probabilities are in
    proportion to `table[word] * (alpha + its document's other tokens)`. A step updates all cells.

    Args:
        alpha: the Dirichlet prior of the shares, (1, K) or (documents, K).
        guess: the shares from which the probabilities start, up to a factor, (documents, K).
        steps: how many updates follow that start.
        step_size: the part of an update that a step takes.
    """
    return _cvb0(counts, table, alpha, guess, steps, step_size, "cells")


def expected_tokens(
    counts: SparseCounts, table: Tensor, alpha: Tensor, guess: Tensor, steps: int
) -> tuple[Tensor, Tensor]:
    """The tokens of `responsibilities` by document, (documents, K), and by word, (V, K)."""
    return _cvb0(counts, table, alpha, guess, steps, 1.0, "words")


def document_tokens(
    counts: SparseCounts, table: Tensor, alpha: Tensor, guess: Tensor, steps: int
) -> Tensor:
    """Those by document alone."""
    return _cvb0(counts, table, alpha, guess, steps, 1.0, None)[0]


def word_tokens(counts: SparseCounts, shares: Tensor, table: Tensor) -> Tensor:
    """The tokens by word and topic, if each is divided in proportion to `share * probability`."""
    shares, table = shares.clamp(min=_MIN_FACTOR), table.clamp(min=_MIN_FACTOR)
    return expected_tokens(counts, table, table[:1], shares, 0)[1]  # no step, so no alpha is read


def _cvb0(counts: SparseCounts, table: Tensor, alpha: Tensor, guess: Tensor, *rest: Any) -> Any:
    _check_rows(table, counts.num_words)
    _check_rows(guess, len(counts))
    if len(alpha) != 1:
        _check_rows(alpha, len(counts))
    if not table.shape[1] == alpha.shape[1] == guess.shape[1]:
        raise ValueError(
            "The topics, the prior and the shares must have the same number of topics."
        )
    return backend(table, alpha, guess).cvb0(counts, table, alpha, guess, *rest)


def logit_steps(
    evidence: list[Evidence], prior: LogitPrior, log_shares: Tensor, lengths: Tensor, steps: int
) -> tuple[Tensor, Tensor]:
    """The log of the mean shares after `steps`, and the variance of the counts: (documents, K).

    A step computes each token's responsibilities, with its own effect on the posterior left out.
    It then moves the logits toward the point at which the expected counts balance the prior.

    Args:
        lengths: each document's number of observations, (documents, 1).
    """
    module = backend(log_shares, *(part.likelihood for part in evidence))
    return module.logit_steps(evidence, prior, log_shares, lengths, steps)


def hals(factor: Tensor, gram: Tensor, target: Tensor, step_size: float) -> Tensor:
    """`factor` with each column stepped in turn toward its non-negative least-squares value.

    This is NMF's update of W in `X = W @ H` (Cichocki and Phan, 2009), for many matrices at once.

    Args:
        factor: W, (matrices, rows, K), which may be overwritten.
        gram: `H @ H.T`, (matrices, K, K).
        target: `X @ H.T`, as `factor`.
        step_size: the multiple of the way that a column goes.
    """
    return backend(factor, gram, target).hals(factor, gram, target, step_size)


def gram(values: Tensor, mapped: Callable[..., Any] = map) -> Tensor:
    """`values.mT @ values`, for (matrices, rows, columns). `mapped` may use threads."""
    return backend(values).gram(values, mapped)


def weighted_grams(features: Tensor, weights: Tensor) -> Tensor:
    """`features.T @ diag(w) @ features` for each column w of `weights`, as float64 (K, P, P)."""
    return backend(features, weights).weighted_grams(features, weights)


def _check_rows(values: Tensor, number: int) -> None:
    """Compiled loops check no index."""
    if values.dim() != 2 or len(values) != number:
        raise ValueError(
            f"Expected a matrix of {number} rows, not the shape {tuple(values.shape)}."
        )
