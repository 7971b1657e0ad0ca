"""Each kernel against the reference, so that a fault of a GPU or of Triton cannot pass as a result.

A check runs once in a process for each compiled form, on a small case whose answer the host knows.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numpy as np
import torch
from torch import Tensor
from triton.errors import TritonError

from pyrotopics.ops import reference
from pyrotopics.ops.counts import SparseCounts
from pyrotopics.ops.cuda import kernels
from pyrotopics.ops.devices import CPU, as_tensor, send, to_numpy

_TOLERANCE = 2e-3  # of a result's norm; rounding alone gives under a tenth of that
_LIMIT = 6.0  # standard errors, which chance passes once in 500 million times
_FEW_COPIES, _MANY_COPIES = 2000, 20_001  # of a document: on each side of `kernels.shares_warps`


def _check(function: Callable[..., bool]) -> Any:
    """Run it once for each set of arguments, and raise an error unless it holds."""
    name = function.__name__.removeprefix("check_")

    @cache
    @wraps(function)
    def checked(device: torch.device, *form: Any) -> None:
        try:
            holds = function(device, *form)
        except TritonError as error:
            raise RuntimeError(f"Triton could not build the {name} kernel: {error}") from error
        if not holds:
            raise RuntimeError(f"The {name} kernel gives a wrong result on {device}")

    return checked


@_check
def check_cvb0(device: torch.device, num_topics: int) -> bool:
    rng, lengths = np.random.default_rng(0), [0, 1, 40, 7]
    document = send(np.arange(len(lengths)).repeat(lengths), CPU)
    word = send(rng.integers(50, size=sum(lengths)), CPU)
    counts = SparseCounts.of_cells(document, word, (1 + word % 3).float(), (len(lengths), 50))
    table = as_tensor(rng.random((50, num_topics)) ** 4, CPU)
    alpha, guess = (as_tensor(rng.random((len(lengths), num_topics)), CPU) for _ in range(2))
    expected = reference.cell_weights(counts, table, alpha, guess, 3, 0.8)

    rows = torch.arange(len(lengths), dtype=torch.int32)
    arrays = counts.offsets, counts.word, counts.count, table, alpha, rows, guess
    offsets, word, count, table, alpha, rows, guess = (part.to(device) for part in arrays)
    found = kernels.cvb0(offsets, word, count, table, alpha, rows, guess, 3, 0.8)
    return all(map(_is_close, found, expected))


@_check
def check_hals(device: torch.device, num_topics: int) -> bool:
    rng = np.random.default_rng(0)
    other = rng.random((2, 60, num_topics)) ** 4
    factor = rng.random((2, 45, num_topics))
    target = num_topics * rng.random((2, 45, 60)) ** 4 @ other
    gram = other.swapaxes(1, 2) @ other
    found = kernels.hals(
        as_tensor(factor, device), as_tensor(gram, device), as_tensor(target, device), 1.7
    )
    expected = reference.hals(send(factor, CPU), send(gram, CPU), send(target, CPU), 1.7)
    return _is_close(found, expected)


@_check
def check_sweep(
    device: torch.device, width: int, is_many: bool, has_counts: bool, has_tilts: bool
) -> bool:
    """Copies of a document of two tokens, which start in the first of three possible topics."""
    copies, used = _MANY_COPIES if is_many else _FEW_COPIES, np.array([0, width // 2, width - 1])
    phi = np.array([[0.2, 0.9, 0.5], [0.7, 0.3, 0.6]])
    alpha = np.array([0.3, 0.9, 0.5])
    tilt = np.array([1, 0.6, 1.5]) if has_tilts else np.ones(3)
    first = phi[0] * tilt * (alpha + np.eye(3)[0])
    second = phi[1] * tilt * (alpha + np.eye(3))
    chance = (first / first.sum())[:, None] * second / second.sum(1, keepdims=True)

    def spread(values: np.ndarray) -> Tensor:
        table = np.zeros((len(values), width), np.float32)
        table[:, used] = values
        return send(table, device)

    order, offsets, topic = _copies(np.zeros(2), copies, device)
    word = send(np.tile(np.arange(2, dtype=np.int32), copies), device)
    counts = spread(np.array([[copies, 0, 0]] * 2)).int() if has_counts else None
    tilts = spread(tilt[None]).repeat(copies, 1) if has_tilts else None
    prior, row = spread(alpha[None]), torch.zeros_like(order)
    kernels.sweep(order, offsets, word, topic, prior, row, spread(phi), 1, counts, tilts)

    pairs = to_numpy(topic).reshape(copies, 2)
    is_topic = (pairs[..., None] == used).astype(int)
    found = is_topic[:, 0].T @ is_topic[:, 1]
    if counts is not None:
        expected = reference.pair_counts(word.cpu(), topic.cpu(), (2, width))
        if not counts.cpu().equal(expected):
            return False
    return found.sum() == copies and _is_within_chance(found, copies * chance)


@_check
def check_count(device: torch.device, width: int, is_many: bool, has_tables: bool) -> bool:
    """Copies of a document with one token in the first topic, and three in the last."""
    copies, alpha = _MANY_COPIES if is_many else _FEW_COPIES, 0.5
    order, offsets, topic = _copies(np.array([width - 1, 0, width - 1, width - 1]), copies, device)
    prior, row = as_tensor(np.full((1, width), alpha), device), torch.zeros_like(order)
    expected = np.zeros(width)
    if has_tables:
        tables = torch.zeros_like(prior, dtype=torch.int32)
        kernels.count(order, offsets, topic, prior, row, 1, None, tables)
        expected[[0, -1]] = 1, sum(alpha / (alpha + seated) for seated in range(3))
        return _is_within_chance(to_numpy(tables[0]), copies * expected)
    totals = prior.new_zeros(copies, width)
    kernels.count(order, offsets, topic, prior, row, 1, totals, None)
    expected[[0, -1]] = 1, 3
    return bool((totals == as_tensor(expected, device)).all())


def _copies(topics: np.ndarray, copies: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """The order, offsets and topics of so many copies of one document."""
    return (
        send(np.arange(copies, dtype=np.int32), device),
        send(np.arange(copies + 1, dtype=np.int64) * len(topics), device),
        send(np.tile(topics.astype(np.int16), copies), device),
    )


def _is_close(found: Tensor, expected: Tensor) -> bool:
    return bool((found.cpu() - expected).norm() <= _TOLERANCE * expected.norm())


def _is_within_chance(found: np.ndarray, expected: np.ndarray) -> bool:
    """A sum of independent trials varies less than a Poisson count of the same mean."""
    return bool((np.abs(found - expected) <= _LIMIT * np.sqrt(expected)).all())
