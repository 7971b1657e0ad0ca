"""Blocks of tokens that threads can sweep at once, exactly, with the topics integrated out.

The vocabulary is cut into P groups, and the documents into P runs. Blocks on one diagonal of that
grid share no word and no document (Yan, Xu and Qi, 2009), but they would share the topics' totals.
So a topic is written as `phi[k, w] = mass[k, g] * psi[k, g, w]` for a word of group g, where both
factors are Dirichlet and independent. `mass` is drawn before each sweep and psi is integrated out,
which leaves each group with totals of its own. A mass is known to within a small part of itself,
so the chain mixes as the plain collapsed one does.

P depends on the corpus alone, so the number of threads changes no result.
"""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from pyrotopics.corpus.matrices import row_sums
from pyrotopics.inference.mcmc.hyperparameters import dirichlet_draw
from pyrotopics.ops.cpu.collapsed import Block, TokenArrays, Topics
from pyrotopics.ops.reference import MIN_GAMMA

_MAX_GROUPS = 8
_TOKENS_IN_A_BLOCK = 20_000  # at least, so that it outweighs the call of a thread
_TOKENS_IN_A_VISIT = 25  # on average, since each visit of a document counts its topics again


class WordGroups(NamedTuple):
    """The grid of blocks.

    Attributes:
        words: where each group of words begins, and the last one ends, (P + 1,).
        documents: the same for the runs of documents.
        cuts: the same for each document's tokens of each group, (P + 1, documents).
    """

    words: np.ndarray
    documents: np.ndarray
    cuts: np.ndarray

    @classmethod
    def of(cls, tokens: TokenArrays, num_words: int) -> Self:
        """Groups and runs of about equally many tokens."""
        offsets, word = tokens.offsets, tokens.word
        bounds = np.linspace(0, len(word), num_groups(tokens), endpoint=False)[1:]
        before = np.bincount(word, minlength=num_words).cumsum()
        words = np.unique([0, *np.searchsorted(before, bounds, "right"), num_words])
        bounds = np.linspace(0, len(word), len(words) - 1, endpoint=False)
        documents = np.append(np.searchsorted(offsets, bounds), len(offsets) - 1)
        shape = len(offsets) - 1, num_words
        earlier = (row_sums(sp.csr_matrix((word < w, word, offsets), shape)) for w in words[1:-1])
        cuts = np.stack([offsets[:-1], *(offsets[:-1] + size for size in earlier), offsets[1:]])
        return cls(words, documents, cuts)

    def diagonals(self) -> list[list[Block]]:
        """All blocks, in P rounds, each of which has one block for each group in order."""
        size = len(self.words) - 1

        def block(group: int, run: int) -> Block:
            return Block(*self.documents[run : run + 2].tolist(), *self.cuts[group : group + 2])

        return [[block(g, (g + shift) % size) for g in range(size)] for shift in range(size)]

    def topics(
        self, word_counts: np.ndarray, num_topics: int, eta: float, rng: np.random.Generator
    ) -> list[Topics]:
        """What a sweep reads in each group, after a draw of the masses."""
        parts = np.split(word_counts, self.words[1:-1])
        totals = np.stack([np.einsum("wk->k", p)[:num_topics] + len(p) * eta for p in parts])
        masses = draw_mass(totals, rng) if len(parts) > 1 else np.ones(totals.shape)
        return [Topics(word_counts, eta, *group) for group in zip(totals, masses, strict=True)]


def draw_mass(totals: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each topic's mass in each group, from its smoothed tokens there. Both are (groups, K)."""
    return dirichlet_draw(totals.T, rng).T.clip(min=MIN_GAMMA).copy()


def num_groups(tokens: TokenArrays) -> int:
    """One, unless the corpus is large enough and each document's words come in order."""
    size, word = len(tokens.word), tokens.word
    by_blocks, by_visits = np.sqrt(size / _TOKENS_IN_A_BLOCK), size / (len(tokens.offsets) - 1)
    most = min(by_blocks, max(by_visits / _TOKENS_IN_A_VISIT, 2), _MAX_GROUPS)
    if most < 2 or not np.isin(np.flatnonzero(word[1:] < word[:-1]) + 1, tokens.offsets).all():
        return 1
    return 2 ** int(np.log2(most))
