"""Gibbs sweeps over the topics of the tokens: the inner loops of every sampler.

A topic's weight for a token is `(table[word] + smoothing) * inverse * document's weight`.

- With the topics integrated out, `table` is the live `word_counts`, `smoothing` is eta, and
  `inverse` is `mass / totals`, which a sweep keeps up to date. `mass` is 1 unless the words are
  swept in groups: see `word_groups`.
- With drawn topics, `table` is fixed, `smoothing` is 0 and `totals` are its column sums. Then
  documents are independent, and threads may sweep them at once, each with its own `word_counts`.

A token often keeps its topic. That case is tried first and writes nothing, which lets the CPU
work on several tokens at once.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, uint64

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


class Tokens(NamedTuple):
    """Document d, of `period[d]`, has the tokens from `offsets[d]` to `offsets[d + 1]`."""

    offsets: np.ndarray
    period: np.ndarray
    word: np.ndarray
    topic: np.ndarray


class Block(NamedTuple):
    """The tokens from `begins[d]` to `ends[d]`, of each document d from `start` to `stop`."""

    start: int
    stop: int
    begins: np.ndarray
    ends: np.ndarray

    @classmethod
    def whole(cls, tokens: Tokens) -> "Block":
        return cls(0, len(tokens.period), tokens.offsets[:-1], tokens.offsets[1:])


class Topics(NamedTuple):
    """What a sweep reads of the topics. Tables are words by topics, padded to whole `Lanes`."""

    table: np.ndarray
    smoothing: float
    totals: np.ndarray
    mass: np.ndarray
    collapsed: bool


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
    collapsed: bool,
    word: int,
    old: int,
    new: int,
) -> None:
    word_counts[word, old] -= 1
    word_counts[word, new] += 1
    totals[old] -= collapsed
    totals[new] += collapsed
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
    for k in range(len(totals) if topics.collapsed else 0):
        topics.totals[k] = totals[k]


@compiled
def sweep(
    tokens: Tokens,
    topics: Topics,
    word_counts: np.ndarray,
    alpha: np.ndarray,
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
    offsets, period, word, topic = tokens
    table, num_topics, width = topics.table, len(topics.totals), topics.table.shape[1]
    smoothing, own = float32(topics.smoothing), float32(topics.collapsed)
    own_in_document, scratch = float32(grows), np.zeros((5, width), float32)
    totals, mass, inverse = _own_copies(topics, scratch)
    counts, factor, partial = scratch[2], scratch[3], scratch[4]

    for document in range(part.start, part.stop):
        prior = alpha[period[document]]
        for k in range(num_topics):
            counts[k] = 0
        for token in range(offsets[document], offsets[document + 1]):
            counts[topic[uint64(token)]] += own_in_document
        for k in range(num_topics):
            factor[k] = (counts[k] + prior[k]) * inverse[k]
            if tilts is not None:
                factor[k] *= tilts[document, k]

        for token in range(part.begins[document], part.ends[document]):
            _fetch_ahead(table, word, token, width)
            w, old = word[uint64(token)], topic[uint64(token)]
            others = splat(0)
            for block in range(0, width, WIDTH):
                weights = (load(table, w * width + block) + splat(smoothing)) * load(factor, block)
                others = others + without(weights, old - block)
                store(partial, block, others)
            cumulative = running_sum(others)
            old_inverse = mass[old] / float32(totals[old] - own)
            old_factor = (counts[old] - own_in_document + prior[old]) * old_inverse
            if tilts is not None:
                old_factor *= tilts[document, old]
            stay = (float32(table[w, old]) - own + smoothing) * old_factor
            target = uniform(key, token) * (stay + lane(cumulative, WIDTH - 1)) - stay
            if target < 0:
                continue
            new = uint64(_search(partial, width, cumulative, target))
            if new >= uint64(num_topics):
                continue

            topic[uint64(token)] = new
            _move(word_counts, totals, mass, inverse, topics.collapsed, w, old, new)
            counts[old] -= own_in_document
            counts[new] += own_in_document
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
    tokens: Tokens,
    source: np.ndarray,
    topics: Topics,
    word_counts: np.ndarray,
    alpha: np.ndarray,
    mixing: np.ndarray,
    into: np.ndarray,
    part: Block,
    key: Any,
) -> None:
    """Redraw each token's source y ~ theta* and topic z ~ B[y] together, as CUTM needs.

    A document keeps `mixed = (alpha + counts of y) @ B`. Then z is drawn with y summed out, and y
    given z. `mixing` is B by period, and `into` its transpose.
    """
    offsets, period, word, topic = tokens
    table, num_topics, width = topics.table, len(topics.totals), topics.table.shape[1]
    smoothing, own = float32(topics.smoothing), float32(topics.collapsed)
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
                likelihood = (load(table, w * width + block) + splat(smoothing)) * load(
                    inverse, block
                )
                rest = load(mixed, block) - load(rows, old_source * width + block)
                others = others + without(likelihood * rest, old - block)
                store(partial, block, others)
            cumulative = running_sum(others)
            old_inverse = mass[old] / float32(totals[old] - own)
            old_likelihood = (float32(table[w, old]) - own + smoothing) * old_inverse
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
                _move(word_counts, totals, mass, inverse, topics.collapsed, w, old, new)
    _keep_totals(topics, totals)
