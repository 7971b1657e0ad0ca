"""Four Triton kernels, each with the function that launches it.

All arrays are contiguous. `offsets` is int64, as in CSR. A table of the sampler has W columns, the
next power of two from K and at least 16, with zeros past K. Loops use `while`, since Triton 3.6's
interpreter cannot take `range` of a loaded value under NumPy 2.4.
"""

# Triton reads a kernel's annotations itself, so the kernels have none of their own.
# mypy: disable-error-code=no-untyped-def

import torch
import triton
import triton.language as tl
from torch import Tensor

_MANY_DOCUMENTS = 20_000  # enough to fill a large GPU even if several share a warp
_INT64 = 2**62  # set in every key, or Triton would compile once more for one that fits an int32


def width(num_topics: int) -> int:
    """W, the columns of a table of the sampler."""
    return max(triton.next_power_of_2(num_topics), 16)


@triton.jit(do_not_specialize=["steps"])
def _cvb0(
    offsets, word, count, table, alpha, alpha_row, guess, weights, totals, steps, step_size, K,
    CELLS: tl.constexpr, W: tl.constexpr,
):  # fmt: skip
    document, k = tl.program_id(0).to(tl.int64), tl.arange(0, W)
    first, last = tl.load(offsets + document), tl.load(offsets + document + 1)
    prior = tl.load(alpha + tl.load(alpha_row + document).to(tl.int64) * K + k, k < K, 0.0)[None, :]
    tokens = tl.load(guess + document * K + k, k < K, 0.0)
    step = 0
    while step <= steps:
        sums = tl.zeros((CELLS, W), tl.float32)
        at = first
        while at < last:
            cell = at + tl.arange(0, CELLS)
            mask = (cell < last)[:, None] & (k < K)[None, :]
            row = tl.load(word + cell, cell < last, 0).to(tl.int64)
            likelihood = tl.load(table + row[:, None] * K + k[None, :], mask, 0.0)
            place = weights + cell[:, None] * K + k[None, :]
            # Triton 3.9's interpreter cannot take `mask & (step > 0)`.
            old = tl.load(place, tl.where(step > 0, mask, False), 0.0)
            new = likelihood * (
                tl.maximum(tokens[None, :] - old, 0.0) + tl.where(step > 0, prior, 0.0)
            )
            new = new / tl.maximum(tl.sum(new, 1), 1e-37)[:, None]
            new = old + tl.where(step > 0, step_size, 1.0) * (new - old)
            tl.store(place, new, mask)
            sums += new * tl.load(count + cell, cell < last, 0.0)[:, None]
            at += CELLS
        tokens = tl.sum(sums, 0)
        tl.debug_barrier()  # the next step reads the weights that this one stored
        step += 1
    tl.store(totals + document * K + k, tokens, k < K)


def cvb0(
    offsets: Tensor,
    word: Tensor,
    count: Tensor,
    table: Tensor,
    alpha: Tensor,
    alpha_row: Tensor,
    guess: Tensor,
    steps: int,
    step_size: float,
) -> tuple[Tensor, Tensor]:
    """Each cell's topic probabilities (cells, K), and each document's tokens by topic.

    A cell's `word` is its row of `table`, so the tables of many reruns or periods can be stacked.
    """
    size, num_topics = guess.shape
    weights, totals = table.new_empty(len(word), num_topics), torch.empty_like(guess)
    w = width(num_topics)
    _cvb0[(size,)](
        offsets, word, count, table, alpha, alpha_row, guess, weights, totals, steps, step_size,
        num_topics, max(512 // w, 1), w, num_warps=max(w // 512, 1),
    )  # fmt: skip
    return weights, totals


@triton.jit(do_not_specialize=["num_rows", "first"])
def _hals(
    factor, residual, gram, num_rows, K, first, step_size, ROWS: tl.constexpr, W: tl.constexpr
):
    fit, k = tl.program_id(1).to(tl.int64), tl.arange(0, W)
    row, columns = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.minimum(K - first, W)
    mask = (row < num_rows)[:, None] & (k < columns)[None, :]
    row = (fit * num_rows + row)[:, None]
    values = tl.load(factor + row * K + first + k[None, :], mask, 0.0)
    left = tl.load(residual + row * columns + k[None, :], mask, 0.0)
    j = 0
    while j < columns:
        line = gram + (fit * K + first + j) * K + first
        rate = step_size / tl.maximum(tl.load(line + j), 1e-12)
        move = tl.where(k[None, :] == j, tl.maximum(rate * left, -values), 0.0)
        values += move
        left -= tl.sum(move, 1)[:, None] * tl.load(line + k, k < columns, 0.0)[None, :]
        j += 1
    tl.store(factor + row * K + first + k[None, :], values, mask)


def hals(factor: Tensor, gram: Tensor, target: Tensor, step_size: float) -> Tensor:
    """Step each column of `factor` (fits, rows, K) in turn, in place, 32 columns to a launch."""
    num_fits, num_rows, num_topics = factor.shape
    for first in range(0, num_topics, 32):
        part = slice(first, first + 32)
        residual = torch.baddbmm(target[..., part], factor, gram[..., part], alpha=-1).contiguous()
        grid = triton.cdiv(num_rows, 32), num_fits
        _hals[grid](
            factor, residual, gram, num_rows, num_topics, first, step_size, 32, 32, num_warps=1
        )
    return factor


@triton.jit(do_not_specialize=["size", "key"])
def _sweep(
    order, offsets, word, topic, alpha, alpha_row, tilts, phi, counts, size, key,
    DOCUMENTS: tl.constexpr, W: tl.constexpr,
):  # fmt: skip
    slot, k = tl.program_id(0) * DOCUMENTS + tl.arange(0, DOCUMENTS), tl.arange(0, W)[None, :]
    document = tl.load(order + slot, slot < size, 0).to(tl.int64)
    first = tl.load(offsets + document)
    length = tl.where(slot < size, tl.load(offsets + document + 1) - first, 0).to(tl.int32)
    prior = tl.load(alpha + tl.load(alpha_row + document).to(tl.int64)[:, None] * W + k)
    if tilts is not None:
        tilt = tl.load(tilts + document[:, None] * W + k)
    tokens, longest = tl.zeros((DOCUMENTS, W), tl.float32), tl.max(length)
    i = 0
    while i < longest:
        tokens += tl.where(k == tl.load(topic + first + i, i < length, -1)[:, None], 1.0, 0.0)
        i += 1

    row = tl.load(word + first, length > 0, 0).to(tl.int64)
    old = tl.load(topic + first, length > 0, -1).to(tl.int32)
    likelihood = tl.load(phi + row[:, None] * W + k)
    i = 0
    while i < longest:
        # The next token's loads are under way while this one is drawn.
        next_row = tl.load(word + first + i + 1, i + 1 < length, 0).to(tl.int64)
        next_old = tl.load(topic + first + i + 1, i + 1 < length, -1).to(tl.int32)
        next_likelihood = tl.load(phi + next_row[:, None] * W + k)
        tokens -= tl.where(k == old[:, None], 1.0, 0.0)
        weights = likelihood * (tokens + prior)
        if tilts is not None:
            weights *= tilt
        running = tl.cumsum(weights, 1)
        target = tl.rand(key, first + i) * tl.max(running, 1)
        new = tl.min(tl.where((running >= target[:, None]) & (weights > 0), k, W), 1)
        new = tl.where((i < length) & (new < W), new, old)
        tokens += tl.where(k == new[:, None], 1.0, 0.0)
        tl.store(topic + first + i, new.to(tl.int16), new != old)
        if counts is not None:
            tl.atomic_add(counts + row * W + new, 1, new != old, sem="relaxed")
            tl.atomic_add(counts + row * W + old, -1, new != old, sem="relaxed")
        row, old, likelihood = next_row, next_old, next_likelihood
        i += 1


def sweep(
    order: Tensor,
    offsets: Tensor,
    word: Tensor,
    topic: Tensor,
    alpha: Tensor,
    alpha_row: Tensor,
    phi: Tensor,
    key: int,
    counts: Tensor | None = None,
    tilts: Tensor | None = None,
) -> None:
    """Draw every token's `topic` (int16) given `phi`, with theta integrated out.

    `order` has the documents from the longest down. `counts` (int32, as `phi`) follows the draws.
    A token's random number depends only on `key` and its place, and the sums are of integers, so
    the result repeats bit for bit.
    """
    documents, options = _launch(len(order), phi.shape[1])
    _sweep[(triton.cdiv(len(order), documents),)](
        order, offsets, word, topic, alpha, alpha_row, tilts, phi, counts, len(order),
        key % _INT64 | _INT64, documents, phi.shape[1], **options,
    )  # fmt: skip


@triton.jit(do_not_specialize=["size", "key"])
def _count(
    order, offsets, topic, alpha, alpha_row, totals, tables, size, key,
    DOCUMENTS: tl.constexpr, W: tl.constexpr,
):  # fmt: skip
    slot, k = tl.program_id(0) * DOCUMENTS + tl.arange(0, DOCUMENTS), tl.arange(0, W)[None, :]
    document = tl.load(order + slot, slot < size, 0).to(tl.int64)
    first = tl.load(offsets + document)
    length = tl.where(slot < size, tl.load(offsets + document + 1) - first, 0).to(tl.int32)
    place = tl.load(alpha_row + document).to(tl.int64)[:, None] * W + k
    prior, longest = tl.load(alpha + place), tl.max(length)
    tokens, opened = tl.zeros((DOCUMENTS, W), tl.float32), tl.zeros((DOCUMENTS, W), tl.int32)
    i = 0
    while i < longest:
        is_topic = k == tl.load(topic + first + i, i < length, -1)[:, None]
        if tables is not None:
            opens = (tokens == 0) | (tl.rand(key, first + i)[:, None] * (prior + tokens) < prior)
            opened += tl.where(is_topic & opens, 1, 0)
        tokens += tl.where(is_topic, 1.0, 0.0)
        i += 1
    if totals is not None:
        tl.store(totals + document[:, None] * W + k, tokens, (slot < size)[:, None])
    if tables is not None:
        tl.atomic_add(tables + place, opened, opened > 0, sem="relaxed")


def count(
    order: Tensor,
    offsets: Tensor,
    topic: Tensor,
    alpha: Tensor,
    alpha_row: Tensor,
    key: int,
    totals: Tensor | None = None,
    tables: Tensor | None = None,
) -> None:
    """Fill `totals` with each document's tokens by topic, and add its table counts to `tables`.

    `tables` (int32) has the shape of `alpha`, whose draw is conjugate to them.
    """
    documents, options = _launch(len(order), alpha.shape[1])
    _count[(triton.cdiv(len(order), documents),)](
        order, offsets, topic, alpha, alpha_row, totals, tables, len(order),
        key % _INT64 | _INT64, documents, alpha.shape[1], **options,
    )  # fmt: skip


def _launch(num_documents: int, w: int) -> tuple[int, dict[str, int]]:
    """Several documents share a warp only where there are enough of them to fill the GPU."""
    return (max(256 // w, 1) if shares_warps(num_documents) else 1), {
        "num_warps": max(w // 1024, 1)
    }


def shares_warps(num_documents: int) -> bool:
    """Whether so many documents get the other of the sampler's two compiled forms."""
    return num_documents > _MANY_DOCUMENTS
