"""Sweeps with the topics integrated out. Each token waits for the last, so they run on the CPU."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from pyrotopics import ops
from pyrotopics.inference.mcmc.word_groups import WordGroups
from pyrotopics.ops.cpu import collapsed
from pyrotopics.ops.cpu.collapsed import Block, TokenArrays, Topics
from pyrotopics.ops.workers import ALONE


class CollapsedSweep:
    """Redraws the topics of `tokens`, and keeps `word_counts` up to date.

    Args:
        word_counts: as `ops.word_counts` makes them, with any pseudo-counts added.
        workers: they share the blocks of `WordGroups`, of which there are few.
    """

    def __init__(
        self, tokens: ops.Tokens, word_counts: Tensor, workers: ops.Workers = ALONE
    ) -> None:
        self.tokens = TokenArrays.of(tokens)
        self.word_counts = word_counts.numpy()
        self.workers = workers
        self.groups = WordGroups.of(self.tokens, len(word_counts))

    def sweep(
        self,
        alpha: Tensor,
        row: Tensor,
        tilts: Tensor | None,
        eta: float,
        rng: np.random.Generator,
        is_theta: bool = False,
    ) -> None:
        """The first three arguments are those of `ops.sweep`.

        Args:
            is_theta: whether `alpha` holds the shares themselves, and not their Dirichlet prior.
        """
        key, priors = ops.new_key(rng), alpha.contiguous().numpy()
        factors = None if tilts is None else tilts.contiguous().numpy()

        def sweep_block(topics: Topics, block: Block) -> None:
            collapsed.sweep(
                self.tokens, topics, priors, row.numpy(), not is_theta, block, key, factors
            )

        self._in_blocks(sweep_block, alpha.shape[1], eta, rng)

    def sweep_with_sources(
        self,
        source: Tensor,
        alpha: Tensor,
        period: Tensor,
        mixing: Tensor,
        eta: float,
        rng: np.random.Generator,
    ) -> None:
        """Redraw each token's `source` along with its topic, where B is `mixing`."""
        key, num_topics = ops.new_key(rng), alpha.shape[1]
        rows = np.zeros((*mixing.shape[:2], self.word_counts.shape[1]), np.float32)
        rows[..., :num_topics] = mixing.numpy()
        arrays = alpha.numpy(), period.numpy(), rows, mixing.mT.contiguous().numpy()

        def sweep_block(topics: Topics, block: Block) -> None:
            sources = source.numpy().view(np.uint16)
            collapsed.sweep_with_sources(self.tokens, sources, topics, *arrays, block, key)

        self._in_blocks(sweep_block, num_topics, eta, rng)

    def _in_blocks(
        self,
        sweep_block: Callable[[Topics, Block], None],
        num_topics: int,
        eta: float,
        rng: np.random.Generator,
    ) -> None:
        topics = self.groups.topics(self.word_counts, num_topics, eta, rng)
        for blocks in self.groups.diagonals():
            self.workers.call(sweep_block, topics, blocks)
