"""The topics on which the reruns agree: spherical k-means on the square roots of all of theirs."""

from functools import partial

import torch
from torch import Tensor

from pyrotopics import ops
from pyrotopics.runtime.threads import Map

_MAX_STEPS = 30  # most starts settle within half of these
_MAX_STARTS = 32  # each from the topics of one rerun


def cluster(roots: Tensor, tokens: Tensor, num_named: int, mapped: Map) -> tuple[Tensor, Tensor]:
    """The means (K, V) and the sizes of the best clusters, from one rerun's topics after another.

    Args:
        roots: the square roots of the word probabilities, (reruns, K, V), which are overwritten.
        tokens: the weight of each topic, (reruns, K).
        num_named: how many of the first topics of every rerun stay together.
        mapped: a `map`, which may use threads.
    """
    num_topics, device = tokens.shape[1], tokens.device
    roots, weights = roots.flatten(0, 1), tokens.flatten()
    overlap = ops.gram(roots.T[None], mapped)[0]
    points = torch.arange(len(weights), device=device)
    starts = points.view(-1, num_topics)[:_MAX_STARTS]
    at_once = max(ops.chunk_cells(num_topics, device) // len(weights), 1)
    found = mapped(partial(_k_means, overlap, weights, num_named), starts.split(at_once))
    objectives, labels = (torch.cat(parts) for parts in zip(*found, strict=True))
    best = labels.index_select(0, objectives.argmax()[None])[0]
    totals = ops.times(_sparse(best, points, weights, (num_topics, len(points))), roots.square_())
    sizes = totals.sum(1)
    return totals / sizes[:, None], sizes / sizes.sum()


def _k_means(
    overlap: Tensor, weights: Tensor, num_named: int, starts: Tensor
) -> tuple[Tensor, Tensor]:
    """For each start, the objective and each topic's cluster.

    The objective adds the lengths of the clusters' weighted sums. `sums` holds the products of
    those with each point, (starts, K, points), and follows the few points that move in a step.
    """
    num_starts, num_topics = starts.shape
    place = torch.arange(len(weights), device=weights.device) % num_topics
    first_free = min(num_named, num_topics - 1)
    similarity = overlap[starts]
    sums = torch.zeros_like(similarity)
    labels = None
    for _ in range(_MAX_STEPS):
        nearest = similarity[:, first_free:].max(1).indices + first_free
        previous, labels = labels, torch.where(place < num_named, place, nearest)
        # If a cluster is empty, each one keeps the topic that it started from.
        has_empty = (_by_cluster(labels, weights.expand_as(labels), num_topics) == 0).any(1)
        labels = torch.where(has_empty[:, None], labels.scatter(1, starts, place[starts]), labels)
        moves = _moves(previous, labels, weights, num_topics)
        if not len(moves.word):
            break
        sums += ops.times(moves, overlap).unflatten(0, (num_starts, num_topics))
        with_own_cluster = sums.gather(1, labels[:, None])[:, 0]
        lengths = _by_cluster(labels, weights * with_own_cluster, num_topics).sqrt()
        torch.div(sums, lengths[..., None], out=similarity)
    assert labels is not None
    return lengths.sum(1), labels


def _by_cluster(labels: Tensor, values: Tensor, num_topics: int) -> Tensor:
    """From (starts, points) to sums by (starts, K)."""
    return values.new_zeros(len(labels), num_topics).scatter_add_(1, labels, values)


def _moves(old: Tensor | None, new: Tensor, weights: Tensor, num_topics: int) -> ops.SparseCounts:
    """The weight that each start's clusters gain or lose by each point, (starts x K, points)."""
    has_moved = torch.ones_like(new, dtype=torch.bool) if old is None else old != new
    start, point = has_moved.nonzero().unbind(1)
    row, change = start * num_topics + new[start, point], weights[point]
    if old is not None:
        row = torch.cat([row, start * num_topics + old[start, point]])
        point, change = point.repeat(2), torch.cat([change, -change])
    return _sparse(row, point, change, (len(new) * num_topics, len(weights)))


def _sparse(row: Tensor, column: Tensor, value: Tensor, shape: tuple[int, int]) -> ops.SparseCounts:
    row, order = row.sort(stable=True)
    return ops.SparseCounts.of_cells(row, column[order], value[order], shape)
