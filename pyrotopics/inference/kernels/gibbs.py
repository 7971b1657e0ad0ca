"""The exact Gibbs sampler of LDA, UTM and CUTM."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from pyrotopics.inference.kernels import counting, lanes
from pyrotopics.inference.kernels import hyperparameters as hyper
from pyrotopics.inference.kernels.base import Kernel
from pyrotopics.inference.kernels.compiled import new_key
from pyrotopics.inference.kernels.sweeps import Tokens, Topics, sweep, sweep_with_sources
from pyrotopics.inference.kernels.topic_draws import LEAST_WEIGHT, draw_weights
from pyrotopics.inference.priors import Priors

_WORD_BLOCKS = 64  # sums over words go by block, so that no number of threads changes them
_CHEAP_MIXING = 10_000  # entries of B
_WORKER_MEMORY = 2**30  # bytes for the threads' own count tables


class GibbsKernel(Kernel):
    """Draws each token's topic with theta integrated out, then alpha and eta.

    Args:
        parallel: draw phi before each sweep instead of integrating it out. Documents are then
            independent, and `threads` of them are swept at once with the same result.
    """

    def __init__(self, priors: Priors, num_words: int, parallel: bool = False) -> None:
        super().__init__(priors, num_words)
        self.parallel = parallel
        self._pool: ThreadPoolExecutor | None = None

    @property
    def labels(self) -> np.ndarray:
        """The draws from each document's Dirichlet shares, one a token."""
        return self.tokens.topic

    def sweep(self) -> None:
        num_documents = len(self.lengths)
        if not self.parallel:
            self._sweeper(self._collapsed_topics())(self.word_counts, 0, num_documents)
            return
        sweeper = self._sweeper(self._drawn_topics())
        tables = [self.word_counts, *self._changes]
        cuts = np.linspace(0, self.tokens.offsets[-1], len(tables) + 1)
        bounds = [*np.searchsorted(self.tokens.offsets, cuts[:-1]).tolist(), num_documents]
        self._map(sweeper, tables, bounds, bounds[1:])
        words = np.linspace(0, self.num_words, len(tables) + 1, dtype=int).tolist()
        self._map(self._gather_changes, words, words[1:])

    def update_share_prior(self, tuning: bool) -> None:
        if self.priors.alpha is not None:
            return
        offsets, period, alpha = self.tokens.offsets, self.tokens.period, self.values["alpha"]
        tables = counting.document_tables(offsets, period, self.labels, alpha, new_key(self.rng))
        rates = hyper.beta_rates(alpha.sum(1)[period], self.lengths, self.rng)
        rates = np.bincount(period, rates, len(alpha))
        self.values["alpha"] = hyper.draw_alpha(self.values, tables, rates, self.rng)
        hyper.update_alpha_prior(self.values, self.priors, self.rng)

    def shares(self) -> tuple[np.ndarray, np.ndarray]:
        mean, total = self._source_shares()
        return mean, (1 - np.einsum("dk,dk->d", mean, mean)) / (total + 1)

    def draw_shares(self) -> np.ndarray:
        mean, total = self._source_shares()
        return hyper.dirichlet_draw(mean * total[:, None].astype(float), self.rng)

    def cleanup(self) -> None:
        if self._pool is not None:
            self._pool.shutdown()
            self._pool = None

    def _source_shares(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and total concentration of each document's Dirichlet."""
        alpha, period = self.values["alpha"], self.tokens.period
        concentration = alpha.astype(np.float32).take(period, axis=0)
        counting.add_labels(concentration, self.tokens.offsets, self.labels)
        total = (alpha.sum(1)[period] + self.lengths).astype(np.float32)
        concentration /= total[:, None]
        return concentration, total

    def _sweeper(self, topics: Topics) -> Callable[[np.ndarray, int, int], None]:
        """One sweep, as a function of the table to update and the range of documents."""
        alpha, key = self.values["alpha"].astype(np.float32), new_key(self.rng)
        return lambda counts, start, stop: sweep(
            self.tokens, topics, counts, alpha, True, start, stop, key
        )

    def _adopt(self, tokens: Tokens) -> None:
        super()._adopt(tokens)
        if not self.parallel:
            return
        shape = self.num_words, self.num_topics
        workers = max(min(self.threads, _WORKER_MEMORY // self.word_counts.nbytes), 1)
        self._changes = [lanes.zeros(shape, np.int32) for _ in range(workers - 1)]
        self._phi = lanes.zeros(shape, np.float32)

    def _drawn_topics(self) -> Topics:
        """phi given the counts, as Gamma draws and their sums."""
        eta, key = float(self.values["eta"]), new_key(self.rng)
        totals = np.zeros((_WORD_BLOCKS, self.num_topics))
        self._map(
            lambda blocks: draw_weights(self.word_counts, eta, self._phi, totals, blocks, key),
            np.array_split(np.arange(_WORD_BLOCKS), self.threads),
        )
        return Topics(self._phi, 0.0, totals.sum(0), False)

    def _gather_changes(self, start: int, stop: int) -> None:
        for changes in self._changes:
            self.word_counts[start:stop] += changes[start:stop]
            changes[start:stop] = 0

    def _map(self, function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        """Like `map`, with the first call in this thread and the others in a pool."""
        first, *others = zip(*arguments, strict=False)
        if others:
            self._pool = self._pool or ThreadPoolExecutor(self.threads - 1)
        futures = [self._pool.submit(function, *call) for call in others if self._pool]
        return [function(*first), *(future.result() for future in futures)]


class SourceGibbsKernel(GibbsKernel):
    """CUTM's exact sampler: a token has a source y ~ theta* and a topic z ~ B[y].

    With theta* integrated out, alpha takes the counts of y, and B is conjugate to the pairs.
    """

    @property
    def labels(self) -> np.ndarray:
        return self.latent["source"]

    def initial_latent(self) -> dict[str, np.ndarray]:
        return {"source": self.tokens.topic.copy()}

    def settle(self, sweeps: int) -> int:
        """A small Markov B first settles without its link.

        B starts the same in all periods. On so few entries the link can grow in a few steps, and
        then holds the periods together for a thousand sweeps, whatever the data say.
        """
        link = "confusability_link"
        if not (self.priors.markov and self._mixing_is_cheap):
            return 0
        strength, self.values[link] = self.values[link], 0.0
        for _ in range(sweeps):
            self.sweep()
        self.values[link] = strength
        return sweeps

    def sweep(self) -> None:
        """B moves slowly, since the sources hold it. While it is cheap, it follows each sweep."""
        super().sweep()
        if self._mixing_is_cheap:
            self._update_mixing()

    def update_share_prior(self, tuning: bool) -> None:
        super().update_share_prior(tuning)
        if not self._mixing_is_cheap:
            self._update_mixing()
        hyper.update_confusability_prior(self.values, self.priors, self.rng)

    @property
    def _mixing_is_cheap(self) -> bool:
        return self.values["confusability"].size <= _CHEAP_MIXING

    def _update_mixing(self) -> None:
        assert self.priors.mixing is not None
        offsets, period, _, topic = self.tokens
        pairs = np.zeros(self.values["confusability"].shape, np.int64)
        counting.add_transitions(pairs, offsets, period, self.labels, topic)
        mixing = hyper.draw_confusability(self.values, self.priors.mixing, pairs, self.rng)
        self.values["confusability"] = mixing

    def shares(self) -> tuple[np.ndarray, np.ndarray]:
        source, total = self._source_shares()
        mixing = self.values["confusability"]
        mean = self._mixed(source, mixing)
        second_moment = self._mixed(source, (mixing**2).sum(-1, keepdims=True))[:, 0]
        return mean, (second_moment - np.einsum("dk,dk->d", mean, mean)).clip(0) / (total + 1)

    def draw_shares(self) -> np.ndarray:
        return self._mixed(super().draw_shares(), self.values["confusability"])

    def _sweeper(self, topics: Topics) -> Callable[[np.ndarray, int, int], None]:
        alpha, key = self.values["alpha"].astype(np.float32), new_key(self.rng)
        mixing = lanes.zeros(self.values["confusability"].shape, np.float32)
        mixing[..., : self.num_topics] = self.values["confusability"] + LEAST_WEIGHT
        into = np.ascontiguousarray(mixing[..., : self.num_topics].swapaxes(1, 2))
        return lambda counts, start, stop: sweep_with_sources(
            self.tokens, self.labels, topics, counts, alpha, mixing, into, start, stop, key
        )
