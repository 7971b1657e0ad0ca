"""The collapsed sweep for few topics, in an order that lets the CPU work on several tokens at once.

A token has to wait for an earlier one only if they share a document, a word or the topics' totals.
So the sweep takes its tokens in turn from several runs of documents, and each group of
`WordGroups` is dealt into subgroups that have totals of their own, by the same argument. Any order
gives an exact sweep, since the tokens are still drawn one after another.

That takes half the time of `CollapsedSweep` while a row fits in two registers, and then longer.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import float32
from torch import Tensor

from pyrotopics import ops
from pyrotopics.corpus.matrices import sum_by
from pyrotopics.inference.mcmc.word_groups import WordGroups, draw_mass
from pyrotopics.ops.cpu import interleaved
from pyrotopics.ops.cpu.collapsed import Block, TokenArrays
from pyrotopics.ops.cpu.tables import Table

_RUNS = 4  # more would wait in vain for a place in the CPU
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

    The arguments are those of `CollapsedSweep`, with the number of topics.
    """

    def __init__(
        self, tokens: ops.Tokens, word_counts: Tensor, num_topics: int, workers: ops.Workers
    ) -> None:
        self.tokens, self.workers = TokenArrays.of(tokens), workers
        self.word_counts = word_counts.numpy()[:, :num_topics]
        groups, lengths = WordGroups.of(self.tokens, len(word_counts)), np.diff(self.tokens.offsets)
        document = np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths)
        self._subgroup = _subgroups(groups)
        self._sizes = np.bincount(self._subgroup)

        def visits(block: Block) -> np.ndarray:
            word = self.tokens.word[order := _order(block)]
            return np.stack([order, word, document[order], self._subgroup[word]], 1)

        self._visits = [list(map(visits, blocks)) for blocks in groups.diagonals()]
        by_document = ops.topic_counts(tokens, num_topics).numpy()
        by_subgroup = sum_by(self._subgroup, len(self._sizes)) @ self.word_counts
        self.counts = Counts(*map(Table.of, (self.word_counts, by_document, by_subgroup)))

    def sweep(
        self, alpha: Tensor, row: Tensor, tilts: Tensor | None, eta: float, rng: np.random.Generator
    ) -> None:
        """The first three arguments are those of `ops.sweep`."""
        smoothing, totals, used = self._sizes * eta, self.counts.by_subgroup.values, self._sizes > 0
        mass = Table(*totals.shape)
        mass.values[used] = draw_mass(totals[used] + smoothing[used, None], rng)
        sweep = partial(
            interleaved.sweep,
            *(self.tokens.topic, *self.counts),
            *(
                Table.of(alpha.numpy()),
                row.numpy(),
                None if tilts is None else Table.of(tilts.numpy()),
            ),
            *(float32(eta), smoothing.astype(float32), mass, totals.shape[1], ops.new_key(rng)),
        )
        for blocks in self._visits:
            self.workers.call(sweep, blocks)
        self.word_counts[:] = self.counts.by_word.values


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
