"""The operations for float32 tensors on a GPU: Triton's kernels, and the reference for the rest.

Each kernel is checked before its first use, in the very form that is about to run.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from pyrotopics.ops import reference
from pyrotopics.ops.counts import SparseCounts, Tokens
from pyrotopics.ops.cuda import checks, kernels
from pyrotopics.ops.workers import Workers

add_rows = reference.add_rows
gamma = reference.gamma
gram = reference.gram
logit_steps = reference.logit_steps
pair_counts = reference.pair_counts
products = reference.products
times = reference.times
weighted_grams = reference.weighted_grams
table_width = kernels.width


def _cell_weights(
    counts: SparseCounts, table: Tensor, alpha: Tensor, guess: Tensor, steps: int, step_size: float
) -> tuple[Tensor, Tensor]:
    if not len(counts.word):  # Triton takes no empty tensor
        return table.new_zeros(0, table.shape[1]), torch.zeros_like(guess)
    checks.check_cvb0(table.device, table.shape[1])
    alpha_row = torch.arange(len(counts), dtype=torch.int32, device=table.device) % len(alpha)
    arrays = counts.offsets, counts.word, counts.count.float(), table, alpha, alpha_row, guess
    offsets, word, count, table, alpha, alpha_row, guess = map(_aligned, arrays)
    return kernels.cvb0(
        offsets, word, count, table, alpha, alpha_row, guess, steps, float(step_size)
    )


cvb0 = partial(reference.cvb0, cell_weights=_cell_weights)


def hals(factor: Tensor, gram: Tensor, target: Tensor, step_size: float) -> Tensor:
    checks.check_hals(factor.device, factor.shape[-1])
    return kernels.hals(_aligned(factor), _aligned(gram), target, float(step_size))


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
    offsets, word, topic, order = tokens
    if not len(word) or not len(order):
        return
    form = kernels.shares_warps(len(order)), counts is not None, tilts is not None
    checks.check_sweep(table.device, table.shape[1], *form)
    kernels.sweep(
        _aligned(order), offsets, word, topic, alpha, alpha_row, table, int(key), counts, tilts
    )


def topic_counts(tokens: Tokens, num_topics: int) -> Tensor:
    size, width = len(tokens.order), kernels.width(num_topics)
    totals = tokens.order.new_zeros(size, width, dtype=torch.float32)
    _count(tokens, totals[:1], torch.zeros_like(tokens.order), 0, totals, None)
    return totals[:, :num_topics]


def table_counts(tokens: Tokens, alpha: Tensor, alpha_row: Tensor, key: Any) -> Tensor:
    tables = torch.zeros_like(alpha, dtype=torch.int32)
    _count(tokens, alpha, alpha_row, int(key), None, tables)
    return tables


def _count(
    tokens: Tokens,
    alpha: Tensor,
    alpha_row: Tensor,
    key: int,
    totals: Tensor | None,
    tables: Tensor | None,
) -> None:
    if len(tokens.topic):
        is_many = kernels.shares_warps(len(tokens.order))
        checks.check_count(alpha.device, alpha.shape[1], is_many, tables is not None)
        kernels.count(
            tokens.order, tokens.offsets, tokens.topic, alpha, alpha_row, key, totals, tables
        )


def _aligned(values: Tensor) -> Tensor:
    """Contiguous, and at the start of its memory. Triton compiles anew for an unaligned slice."""
    if values.storage_offset():
        return values.clone(memory_format=torch.contiguous_format)
    return values.contiguous()
