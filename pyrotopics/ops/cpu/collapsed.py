"""Gibbs sweeps with the topics integrated out.

A topic's weight for a token is `(counts[word] + eta) * inverse * document's weight`. `inverse` is
`mass / totals`, which a sweep keeps up to date. `mass` is 1 unless the words are swept in groups:
see `inference.mcmc.word_groups`.

A token often keeps its topic. That case is tried first and writes nothing, which lets the CPU
work on several tokens at once.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, uint64

from pyrotopics.ops.counts import Tokens
from pyrotopics.ops.cpu.compiling import compiled, inlined, uniform
from pyrotopics.ops.cpu.lanes import (
    WIDTH,
    count_up_to,
    lane,
    load,
    prefetch,
    running_sum,
    splat,
    store,
    without,
)

_LOOK_AHEAD = 4  # tokens


class TokenArrays(NamedTuple):
    """`ops.Tokens` as unsigned arrays, whose values numba need not test for a negative index."""

    offsets: np.ndarray
    word: np.ndarray
    topic: np.ndarray

    @classmethod
    def of(cls, tokens: Tokens) -> "TokenArrays":
        word, topic = tokens.word.numpy().view(np.uint32), tokens.topic.numpy().view(np.uint16)
        return cls(tokens.offsets.numpy(), word, topic)


class Block(NamedTuple):
    """The tokens from `begins[d]` to `ends[d]`, of each document d from `start` to `stop`."""

    start: int
    stop: int
    begins: np.ndarray
    ends: np.ndarray


class Topics(NamedTuple):
    """What a sweep reads and changes. `counts` are words by topics, padded to whole `Lanes`."""

    counts: np.ndarray
    eta: float
    totals: np.ndarray
    mass: np.ndarray


@inlined
def _search(partial: np.ndarray, width: int, cumulative: Any, target: float) -> int:
    """The topic at `target` along the weights, taken lane by lane.

    `partial` holds each lane's running sum over the blocks, and `cumulative` the running sum over
    the lanes. Rounding can give a topic past the last one, about once in ten million draws.
    """
    position = min(count_up_to(cumulative, target), WIDTH - 1)
    rest = target - lane(without(cumulative, -1 if position else 0), max(position - 1, 0))
    topic = position
    for block in range(0, width - WIDTH, WIDTH):
        topic += WIDTH * (partial[uint64(block + position)] <= rest)
    return topic


@inlined
def _fetch_ahead(table: np.ndarray, word: np.ndarray, token: int, width: int) -> None:
    row = word[uint64(min(token + _LOOK_AHEAD, len(word) - 1))] * width
    for block in range(0, width, WIDTH):
        prefetch(table, row + block)


@inlined
def _move(
    word_counts: np.ndarray,
    totals: np.ndarray,
    mass: np.ndarray,
    inverse: np.ndarray,
    word: int,
    old: int,
    new: int,
) -> None:
    word_counts[word, old] -= 1
    word_counts[word, new] += 1
    totals[old] -= 1
    totals[new] += 1
    inverse[old] = mass[old] / float32(totals[old])
    inverse[new] = mass[new] / float32(totals[new])


@inlined
def _add_row(total: np.ndarray, times: float, matrix: np.ndarray, row: int, width: int) -> None:
    for block in range(0, width, WIDTH):
        store(total, block, load(total, block) + splat(times) * load(matrix, row * width + block))


@inlined
def _own_copies(topics: Topics, scratch: np.ndarray) -> tuple[np.ndarray, ...]:
    """The totals, the mass and the inverse, in memory that no other thread writes to."""
    totals, mass, inverse = topics.totals.copy(), scratch[0], scratch[1]
    for k in range(len(totals)):
        mass[k], inverse[k] = topics.mass[k], topics.mass[k] / totals[k]
    return totals, mass, inverse


@inlined
def _keep_totals(topics: Topics, totals: np.ndarray) -> None:
    for k in range(len(totals)):
        topics.totals[k] = totals[k]


@compiled
def sweep(
    tokens: TokenArrays,
    topics: Topics,
    alpha: np.ndarray,
    period: np.ndarray,
    grows: bool,
    part: Block,
    key: Any,
    tilts: np.ndarray | None,
) -> None:
    """Redraw the topic of each token of `part`.

    A document weighs topic k by `alpha[period, k]`, plus its own count of k if `grows`: that is
    theta integrated out. Otherwise `alpha` is theta itself, with a "period" for each document.
    `tilts` are further factors by document and topic; numba compiles them out if they are None.
    """
    offsets, word, topic = tokens
    table, num_topics, width = topics.counts, len(topics.totals), topics.counts.shape[1]
    eta = float32(topics.eta)
    increment, scratch = float32(grows), np.zeros((5, width), float32)
    totals, mass, inverse = _own_copies(topics, scratch)
    counts, factor, partial = scratch[2], scratch[3], scratch[4]

    for document in range(part.start, part.stop):
        prior = alpha[period[document]]
        for k in range(num_topics):
            counts[k] = 0
        for token in range(offsets[document], offsets[document + 1]):
            counts[topic[uint64(token)]] += increment
        for k in range(num_topics):
            factor[k] = (counts[k] + prior[k]) * inverse[k]
            if tilts is not None:
                factor[k] *= tilts[document, k]

        for token in range(part.begins[document], part.ends[document]):
            _fetch_ahead(table, word, token, width)
            w, old = word[uint64(token)], topic[uint64(token)]
            others = splat(0)
            for block in range(0, width, WIDTH):
                weights = (load(table, w * width + block) + splat(eta)) * load(factor, block)
                others = others + without(weights, old - block)
                store(partial, block, others)
            cumulative = running_sum(others)
            old_inverse = mass[old] / float32(totals[old] - 1)
            old_factor = (counts[old] - increment + prior[old]) * old_inverse
            if tilts is not None:
                old_factor *= tilts[document, old]
            stay = (float32(table[w, old]) - float32(1) + eta) * old_factor
            target = uniform(key, token) * (stay + lane(cumulative, WIDTH - 1)) - stay
            if target < 0:
                continue
            new = uint64(_search(partial, width, cumulative, target))
            if new >= uint64(num_topics):
                continue

            topic[uint64(token)] = new
            _move(table, totals, mass, inverse, w, old, new)
            counts[old] -= increment
            counts[new] += increment
            factor[old] = (counts[old] + prior[old]) * inverse[old]
            factor[new] = (counts[new] + prior[new]) * inverse[new]
            if tilts is not None:
                factor[old] *= tilts[document, old]
                factor[new] *= tilts[document, new]
    _keep_totals(topics, totals)


@inlined
def _find_source(weight: np.ndarray, into: np.ndarray, topic: int, first: int, target: Any) -> int:
    """The source y at `target` along `weight[y] * into[topic, y]`, starting with a likely one."""
    source: Any = uint64(first)
    target -= weight[first] * into[topic, first]
    candidate = uint64(0)
    while target >= 0 and candidate < uint64(len(weight)):
        if candidate != first:
            source = candidate
            target -= weight[candidate] * into[topic, candidate]
        candidate += uint64(1)
    return source


@compiled
def sweep_with_sources(
    tokens: TokenArrays,
    source: np.ndarray,
    topics: Topics,
    alpha: np.ndarray,
    period: np.ndarray,
    mixing: np.ndarray,
    into: np.ndarray,
    part: Block,
    key: Any,
) -> None:
    """Redraw each token's source y ~ theta* and topic z ~ B[y] together, as CUTM needs.

    A document keeps `mixed = (alpha + counts of y) @ B`. Then z is drawn with y summed out, and y
    given z. `mixing` is B by period, and `into` its transpose.
    """
    offsets, word, topic = tokens
    table, num_topics, width = topics.counts, len(topics.totals), topics.counts.shape[1]
    eta = float32(topics.eta)
    weight, scratch = np.zeros(num_topics), np.zeros((4, width), float32)
    totals, mass, inverse = _own_copies(topics, scratch)
    mixed, partial = scratch[2], scratch[3]
    prior_mixed = np.zeros((len(alpha), width), float32)
    for t in range(len(alpha)):
        for k in range(num_topics):
            _add_row(prior_mixed[t], alpha[t, k], mixing[t], k, width)

    for document in range(part.start, part.stop):
        t = period[document]
        rows, columns = mixing[t], into[t]
        for k in range(num_topics):
            weight[k], mixed[k] = alpha[t, k], prior_mixed[t, k]
        for token in range(offsets[document], offsets[document + 1]):
            weight[source[uint64(token)]] += 1
        for k in range(num_topics):
            if weight[k] > alpha[t, k]:
                _add_row(mixed, weight[k] - alpha[t, k], rows, k, width)

        for token in range(part.begins[document], part.ends[document]):
            _fetch_ahead(table, word, token, width)
            w, old, old_source = word[uint64(token)], topic[uint64(token)], source[uint64(token)]
            others = splat(0)
            for block in range(0, width, WIDTH):
                likelihood = (load(table, w * width + block) + splat(eta)) * load(inverse, block)
                rest = load(mixed, block) - load(rows, old_source * width + block)
                others = others + without(likelihood * rest, old - block)
                store(partial, block, others)
            cumulative = running_sum(others)
            old_inverse = mass[old] / float32(totals[old] - 1)
            old_likelihood = (float32(table[w, old]) - float32(1) + eta) * old_inverse
            stay = old_likelihood * (mixed[old] - rows[old_source, old])
            position = uniform(key, 2 * token) * (stay + lane(cumulative, WIDTH - 1))
            if position < old_likelihood * float32(weight[old_source] - 1) * rows[old_source, old]:
                continue
            if position < stay:
                new, first, target = uint64(old), uint64(old_source), position / old_likelihood
            else:
                new = first = uint64(_search(partial, width, cumulative, position - stay))
                if new >= uint64(num_topics):
                    continue
                target = uniform(key, 2 * token + 1) * (mixed[new] - rows[old_source, new])

            weight[old_source] -= 1
            new_source = _find_source(weight, columns, new, first, target)
            weight[new_source] += 1
            if new_source != old_source:
                source[uint64(token)] = new_source
                gained, lost = np.int64(new_source) * width, old_source * width
                for block in range(0, width, WIDTH):
                    change = load(rows, gained + block) - load(rows, lost + block)
                    store(mixed, block, load(mixed, block) + change)
            if new != old:
                topic[uint64(token)] = new
                _move(table, totals, mass, inverse, w, old, new)
    _keep_totals(topics, totals)
