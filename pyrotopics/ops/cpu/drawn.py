"""The sweep under given topics, for sixteen documents at a time: one in each lane.

A token must wait for the one before it in its document, and its draw is a long chain of dependent
steps. With a document in each lane that chain serves sixteen tokens, and it has no branch.

Scratch arrays are flat, with the lanes side by side. The place of topic k in a lane's counts,
`k * WIDTH + lane`, is called a slot. A lane whose document has ended has a slot past the topics.
"""

from typing import Any

import numpy as np
from numpy import float32, int32, int64, uint32, uint64

from pyrotopics.ops.cpu.compiling import compiled, inlined, uniform
from pyrotopics.ops.cpu.lanes import (
    WIDTH,
    aligned_zeros,
    gather_columns,
    is_at_most,
    load,
    prefetch,
    splat,
    store,
)

_POSITIONS = 64  # tokens of each document that are laid side by side at once, in the fastest cache
_FETCHED_COLUMNS = 128  # of the next tokens' rows; the CPU sees the rest of a longer row coming


def sweep(
    order: np.ndarray,
    offsets: np.ndarray,
    word: np.ndarray,
    topic: np.ndarray,
    alpha: np.ndarray,
    alpha_row: np.ndarray,
    tilts: np.ndarray | None,
    phi: np.ndarray,
    num_topics: int,
    key: Any,
    part: int,
    num_parts: int,
) -> None:
    """`ops.sweep` for every `num_parts`-th group of sixteen documents, from number `part` on."""
    if tilts is None:  # an empty array has the same type, so the loop is compiled only once
        tilts = np.empty((0, 0), np.float32)
    by_topic = aligned_zeros((5, (phi.shape[1] + 1) * WIDTH), np.float32)
    by_lane = np.zeros((2, WIDTH), np.int64)
    rows = np.zeros((_POSITIONS + 1) * WIDTH, np.int64)
    slots = np.zeros(_POSITIONS * WIDTH, np.uint32)
    _sweep(
        order, offsets, word, topic, alpha, alpha_row, tilts, phi, num_topics, key,
        part, num_parts, *by_topic, *by_lane, rows, slots,
    )  # fmt: skip


@inlined
def _gather(target: np.ndarray, table: np.ndarray, rows: np.ndarray, at: int, size: int) -> None:
    """The first `size` columns of the rows that begin at `rows[at : at + WIDTH]`, one a lane."""
    for column in range(0, size, 8):
        gather_columns(target, table, rows, at, column)


@compiled
def _sweep(
    order: np.ndarray,
    offsets: np.ndarray,
    word: np.ndarray,
    topic: np.ndarray,
    alpha: np.ndarray,
    alpha_row: np.ndarray,
    tilts: np.ndarray,
    phi: np.ndarray,
    num_topics: int,
    key: Any,
    part: int,
    num_parts: int,
    prior: np.ndarray,
    tilt: np.ndarray,
    counts: np.ndarray,
    running: np.ndarray,
    drawn: np.ndarray,
    firsts: np.ndarray,
    lengths: np.ndarray,
    rows: np.ndarray,
    slots: np.ndarray,
) -> None:
    """The arguments from `prior` on are scratch."""
    width, num_slots = phi.shape[1], num_topics * WIDTH
    for group in range(part * WIDTH, len(order), num_parts * WIDTH):
        for at in range(0, num_slots, WIDTH):
            store(counts, at, splat(0))
        for lane in range(WIDTH):
            document = order[min(group + lane, len(order) - 1)]
            firsts[lane] = offsets[document]
            lengths[lane] = offsets[document + 1] - firsts[lane] if group + lane < len(order) else 0
            rows[lane] = int64(alpha_row[document]) * width
            rows[WIDTH + lane] = int64(document) * width
            for token in range(uint64(firsts[lane]), uint64(firsts[lane] + lengths[lane])):
                counts[uint64(topic[token] * WIDTH + lane)] += float32(1)
        _gather(prior, alpha, rows, 0, num_topics)
        if len(tilts):
            _gather(tilt, tilts, rows, WIDTH, num_topics)

        for done in range(0, lengths[0], _POSITIONS):  # the first document is the longest
            size = min(_POSITIONS, lengths[0] - done)
            for lane in range(WIDTH):
                left = min(max(lengths[lane] - done, 0), size)
                first = firsts[lane] + done
                for i in range(left):
                    rows[uint64(i * WIDTH + lane)] = int64(word[uint64(first + i)]) * width
                    slots[uint64(i * WIDTH + lane)] = topic[uint64(first + i)] * WIDTH + lane
                for i in range(left, size):
                    rows[uint64(i * WIDTH + lane)] = 0
                    slots[uint64(i * WIDTH + lane)] = num_slots + lane

            for i in range(size):
                here = i * WIDTH
                for column in range(0, min(num_topics, _FETCHED_COLUMNS), WIDTH):
                    for lane in range(WIDTH):
                        prefetch(phi, rows[uint64(here + WIDTH + lane)] + column)
                for lane in range(WIDTH):
                    counts[slots[uint64(here + lane)]] -= float32(1)
                for lane in range(WIDTH):
                    drawn[lane] = uniform(key, firsts[lane] + done + i)
                _gather(running, phi, rows, here, num_topics)

                total = splat(0)
                for at in range(0, num_slots, WIDTH):
                    weight = load(running, at) * (load(counts, at) + load(prior, at))
                    if len(tilts):
                        weight = weight * load(tilt, at)
                    total = total + weight
                    store(running, at, total)
                target, passed = total * load(drawn, 0), splat(0)
                for at in range(0, num_slots, WIDTH):
                    passed = passed + is_at_most(load(running, at), target)
                store(drawn, 0, passed * splat(WIDTH))

                for lane in range(WIDTH):
                    old, new = slots[uint64(here + lane)], uint32(int32(drawn[lane]) + lane)
                    # A draw passes all topics by rounding, or if none has any weight.
                    slot = new if max(old, new) < uint32(num_slots) else old
                    slots[uint64(here + lane)] = slot
                    counts[slot] += float32(1)

            for lane in range(WIDTH):
                first = firsts[lane] + done
                for i in range(min(lengths[lane] - done, size)):
                    topic[uint64(first + i)] = slots[uint64(i * WIDTH + lane)] // uint32(WIDTH)
