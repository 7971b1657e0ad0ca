"""The collapsed sweep for few topics, in an order that lets the CPU work on several tokens at once.

A token has to wait for an earlier one only if they share a document, a word or the topics' totals.
So the sweep takes its tokens in turn from several runs of documents, and each group of
`WordGroups` is dealt into subgroups that have totals of their own, by the same argument. Any order
gives an exact sweep, since the tokens are still drawn one after another.

Every step reads and writes whole rows of counts, with no branch that the CPU could mispredict.
That takes half the time of `sweeps.sweep` while a row fits in two registers, and longer past that.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, uint64

from pyrotopics.corpus.matrices import sum_by
from pyrotopics.inference.mcmc.sweeps import Block, Tokens
from pyrotopics.inference.mcmc.word_groups import WordGroups, draw_mass
from pyrotopics.ops import new_key
from pyrotopics.ops.cpu import counting
from pyrotopics.ops.cpu.compiling import compiled, uniform
from pyrotopics.ops.cpu.tables import Table, draw_column, one_hot, prefetch

MAX_TOPICS = 32
MAX_TOKENS = 2**23  # each takes 16 bytes, and float32 counts them and any pseudo-counts exactly

_RUNS = 4
_LOOK_AHEAD = 12  # tokens
_MAX_SUBGROUPS = 16  # of one group
_GROUP_STRIDE = 256  # subgroups; threads that write to one page of memory slow each other down
_WORDS_IN_A_SUBGROUP = 50  # at least, so that drawing its mass does not slow the mixing


class Counts(NamedTuple):
    """Tokens by topic."""

    by_word: Table
    by_document: Table
    by_subgroup: Table


class InterleavedSweep:
    """Sweeps over `tokens`, whose topics nothing else may change meanwhile.

    Args:
        word_counts: their counts by word and topic, with any pseudo-counts, (V, K).
    """

    def __init__(self, tokens: Tokens, groups: WordGroups, word_counts: np.ndarray) -> None:
        self.tokens, lengths = tokens, np.diff(tokens.offsets)
        document = np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths)
        self._subgroup = _subgroups(groups)
        self._sizes = np.bincount(self._subgroup)

        def visits(block: Block) -> np.ndarray:
            word = tokens.word[order := _order(block)]
            return np.stack([order, word, document[order], self._subgroup[word]], 1)

        self._visits = [list(map(visits, blocks)) for blocks in groups.diagonals()]
        by_document = Table(len(lengths), word_counts.shape[1])
        counting.add_labels(by_document.padded, tokens.offsets, tokens.topic)
        by_subgroup = sum_by(self._subgroup, len(self._sizes)) @ word_counts
        self.counts = Counts(Table.of(word_counts), by_document, Table.of(by_subgroup))

    @staticmethod
    def suits(tokens: Tokens, num_topics: int) -> bool:
        return num_topics <= MAX_TOPICS and len(tokens.word) <= MAX_TOKENS

    def __call__(
        self,
        alpha: np.ndarray,
        row: np.ndarray,
        tilts: np.ndarray | None,
        eta: float,
        rng: np.random.Generator,
        mapped: Callable[..., Any] = lambda *arguments: list(map(*arguments)),
    ) -> None:
        """Redraw each token's topic. The first three arguments are as in `sweeps.sweep`.

        Args:
            row: each document's row of `alpha`.
            mapped: calls a function on each item of a list, perhaps in threads.
        """
        smoothing, totals, used = self._sizes * eta, self.counts.by_subgroup.values, self._sizes > 0
        mass = Table(*totals.shape)
        mass.values[used] = draw_mass(totals[used] + smoothing[used, None], rng)
        sweep = partial(
            _sweep,
            *(self.tokens.topic, *self.counts),
            *(Table.of(alpha), row, None if tilts is None else Table.of(tilts)),
            *(float32(eta), smoothing.astype(float32), mass, totals.shape[1], new_key(rng)),
        )
        for blocks in self._visits:
            mapped(sweep, blocks)


def _subgroups(groups: WordGroups) -> np.ndarray:
    """The subgroup of each word."""
    sizes = np.diff(groups.words)
    parts = np.clip(sizes // _WORDS_IN_A_SUBGROUP, 1, _MAX_SUBGROUPS)
    dealt = np.arange(sizes.sum()) % np.repeat(parts, sizes)
    return (_GROUP_STRIDE * np.repeat(np.arange(len(sizes)), sizes) + dealt).astype(np.uint32)


def _order(block: Block) -> np.ndarray:
    """The block's tokens, taken in turn from each of `_RUNS` equal parts."""
    begins, ends = block.begins[block.start : block.stop], block.ends[block.start : block.stop]
    sizes = ends - begins
    tokens = np.repeat(ends - sizes.cumsum(), sizes) + np.arange(sizes.sum())
    runs, rest = np.split(tokens.astype(np.uint32), [len(tokens) // _RUNS * _RUNS])
    return np.concatenate([runs.reshape(_RUNS, -1).T.ravel(), rest])


@compiled
def _sweep(
    topic: np.ndarray,
    by_word: Table,
    by_document: Table,
    by_subgroup: Table,
    alpha: Table,
    row: np.ndarray,
    tilts: Table | None,
    eta: float,
    smoothing: np.ndarray,
    mass: Table,
    num_topics: int,
    key: Any,
    visits: np.ndarray,
) -> None:
    """A row of `visits` has a token's number, word, document and subgroup."""
    for i in range(len(visits)):
        prefetch(by_word, visits[uint64(min(i + _LOOK_AHEAD, len(visits) - 1)), 1])
        token, w, d, g = visits[i, 0], visits[i, 1], visits[i, 2], visits[i, 3]
        own = one_hot(by_word, topic[token])
        of_word, of_document, totals = by_word[w] - own, by_document[d] - own, by_subgroup[g] - own
        weights = (of_word + eta) * (of_document + alpha[row[d]]) * mass[g]
        if tilts is not None:
            weights *= tilts[d]
        new = draw_column(weights / (totals + smoothing[g]), uniform(key, token))
        if new < num_topics:
            topic[token], own = new, one_hot(by_word, new)
            by_word[w], by_document[d] = of_word + own, of_document + own
            by_subgroup[g] = totals + own
