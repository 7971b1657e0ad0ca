"""The exact Gibbs sampler of LDA, UTM and CUTM."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, repeat
from typing import Any

import numpy as np

from pyrotopics.inference.mcmc import hyperparameters as hyper
from pyrotopics.inference.mcmc import regression
from pyrotopics.inference.mcmc.base import Kernel
from pyrotopics.inference.mcmc.interleaved import InterleavedSweep
from pyrotopics.inference.mcmc.sweeps import Block, Tokens, Topics, sweep, sweep_with_sources
from pyrotopics.inference.mcmc.topic_draws import MIN_WEIGHT, draw_weights
from pyrotopics.inference.mcmc.word_groups import WordGroups
from pyrotopics.ops import new_key
from pyrotopics.ops.cpu import counting, lanes
from pyrotopics.shares.hyperpriors import Priors

_SETTLING_UPDATES = 30
_WORD_BLOCKS = 64  # sums over words go by block, so that no number of threads changes them
_CHEAP_MIXING = 10_000  # entries of B
_WORKER_MEMORY = 2**30  # bytes for the threads' own count tables

Sweeper = Callable[[Topics, np.ndarray, Block], None]


class GibbsKernel(Kernel):
    """Draws each token's topic with theta integrated out, then alpha and eta.

    Args:
        parallel: draw phi before each sweep instead of integrating it out. Documents are then
            independent, and `threads` of them are swept at once with the same result. Otherwise
            threads share the blocks of `WordGroups`, of which there are few.
    """

    can_interleave = True

    def __init__(
        self, priors: Priors, num_words: int, extras: dict[str, np.ndarray], parallel: bool = False
    ) -> None:
        super().__init__(priors, num_words, extras)
        self.parallel = parallel
        self._interleaved: InterleavedSweep | None = None
        self._pool: ThreadPoolExecutor | None = None

    @property
    def labels(self) -> np.ndarray:
        """The draws from each document's Dirichlet shares, one a token."""
        return self.tokens.topic

    def sweep(self) -> None:
        if self._interleaved is not None:
            eta, tilts = float(self.values["eta"]), self.topic_weights()
            self._interleaved(*self._concentrations(), tilts, eta, self.rng, self._map)
            self.word_counts[:, : self.num_topics] = self._interleaved.counts.by_word.values
            return
        sweeper = self._sweeper()
        if not self.parallel:
            topics = self._topics_by_group()
            for blocks in self._groups.diagonals():
                self._map(sweeper, topics, repeat(self.word_counts), blocks)
            return
        tables, whole = [self.word_counts, *self._changes], Block.whole(self.tokens)
        cuts = np.linspace(0, self.tokens.offsets[-1], len(tables) + 1)
        bounds = [*np.searchsorted(self.tokens.offsets, cuts[:-1]).tolist(), whole.stop]
        blocks = [whole._replace(start=start, stop=stop) for start, stop in pairwise(bounds)]
        self._map(sweeper, repeat(self._drawn_topics()), tables, blocks)
        words = np.linspace(0, self.num_words, len(tables) + 1, dtype=int).tolist()
        self._map(self._gather_changes, words, words[1:])

    def settle(self, sweeps: int) -> int:
        """Coefficients first catch up with the start, which a sweep without them would blur."""
        for _ in range(_SETTLING_UPDATES if self.priors.num_features else 0):
            self.update_share_prior(tuning=True)
        return 0

    def topic_weights(self) -> np.ndarray | None:
        """Further factors on each topic in each document, (documents, K), if there are any."""
        return None

    def update_share_prior(self, tuning: bool) -> None:
        if self.priors.alpha is not None and not self.priors.num_features:
            return
        period, (alpha, row) = self.tokens.period, self._concentrations()
        key = new_key(self.rng)
        tables = counting.document_tables(self.tokens.offsets, row, self.labels, alpha, key)
        rates = hyper.beta_rates(alpha.sum(1, dtype=float)[row], self.lengths, self.rng)[:, None]
        if self.priors.num_features:
            tables, rates = self._update_coefficients(tables, rates.astype(np.float32))
        else:
            rates = np.bincount(period, rates[:, 0], len(alpha))[:, None]
        if self.priors.alpha is None:
            self._update_alpha(tables.astype(np.int64), rates)

    def _update_alpha(self, tables: np.ndarray, rates: np.ndarray) -> None:
        """Where alpha has a floor, the rest is drawn from the tables that are owed to it."""
        values, least = self.values, self.priors.min_alpha
        if least:
            tables = self.rng.binomial(tables, (1 - least / values["alpha"]).clip(min=0))
        values["alpha"] = hyper.draw_alpha(values, tables, rates, self.rng)
        hyper.update_alpha_prior(values, self.priors, self.rng)
        values["alpha"] += least

    def _update_coefficients(self, tables: np.ndarray, rates: np.ndarray) -> tuple[np.ndarray, ...]:
        """From each document's tables and rate. Returns those of alpha, by period and topic."""
        values, features = self.values, self.extras["features"]
        exposure = rates * values["alpha"].astype(np.float32)[self.tokens.period]
        scale, tables = values["feature_scale"], tables.astype(np.float32)
        values["coefficients"] = drawn = regression.draw_coefficients(
            values["coefficients"], scale, features, tables, exposure, self.rng
        )
        values["feature_scale"] = regression.draw_scale(scale, drawn, self.rng)
        rates = rates * np.exp(regression.log_ratios(features, drawn))
        return self._by_period(tables), self._by_period(rates)

    def _concentrations(self) -> tuple[np.ndarray, np.ndarray]:
        """The priors of the shares, and the row of each document among them."""
        alpha, period = self.values["alpha"], self.tokens.period
        if "coefficients" not in self.values:
            return alpha, period
        logs = regression.log_ratios(self.extras["features"], self.values["coefficients"])
        return alpha.astype(np.float32)[period] * np.exp(logs, out=logs), np.arange(len(period))

    def shares(self) -> tuple[np.ndarray, np.ndarray]:
        mean, total = self._source_shares()
        return mean, (1 - np.einsum("dk,dk->d", mean, mean)) / (total + 1)

    def draw_sources(self) -> np.ndarray:
        mean, total = self._source_shares()
        return hyper.dirichlet_draw(mean * total[:, None].astype(float), self.rng)

    def cleanup(self) -> None:
        if self._pool is not None:
            self._pool.shutdown()
            self._pool = None

    def _source_shares(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and total concentration of each document's Dirichlet."""
        alpha, row = self._concentrations()
        concentration = alpha.astype(np.float32, copy=False).take(row, axis=0)
        counting.add_labels(concentration, self.tokens.offsets, self.labels)
        total = (alpha.sum(1)[row] + self.lengths).astype(np.float32)
        concentration /= total[:, None]
        return concentration, total

    def _sweeper(self) -> Sweeper:
        """One sweep, as a function of the topics, the table to update and the tokens."""
        (alpha, row), tilts, key = self._concentrations(), self.topic_weights(), new_key(self.rng)
        tokens, alpha = self.tokens._replace(period=row), alpha.astype(np.float32, copy=False)
        return lambda topics, counts, block: sweep(
            tokens, topics, counts, alpha, True, block, key, tilts
        )

    def _adopt(self, tokens: Tokens) -> None:
        super()._adopt(tokens)
        if not self.parallel:
            self._groups = WordGroups.of(tokens, self.num_words)
            if self.can_interleave and InterleavedSweep.suits(tokens, self.num_topics):
                self._interleaved = InterleavedSweep(tokens, self._groups, self.topic_counts().T)
            return
        shape = self.num_words, self.num_topics
        workers = max(min(self.threads, _WORKER_MEMORY // self.word_counts.nbytes), 1)
        self._changes = [lanes.zeros(shape, np.int32) for _ in range(workers - 1)]
        self._phi = lanes.zeros(shape, np.float32)

    def _topics_by_group(self) -> list[Topics]:
        if len(self._groups.words) == 2:
            return [self._collapsed_topics()]
        eta = float(self.values["eta"])
        return self._groups.topics(self.word_counts, self.num_topics, eta, self.rng)

    def _drawn_topics(self) -> Topics:
        """phi given the counts, as Gamma draws and their sums."""
        eta, key = float(self.values["eta"]), new_key(self.rng)
        totals = np.zeros((_WORD_BLOCKS, self.num_topics))
        self._map(
            lambda blocks: draw_weights(self.word_counts, eta, self._phi, totals, blocks, key),
            np.array_split(np.arange(_WORD_BLOCKS), self.threads),
        )
        return Topics(self._phi, 0.0, totals.sum(0), np.ones(self.num_topics), False)

    def _gather_changes(self, start: int, stop: int) -> None:
        for changes in self._changes:
            self.word_counts[start:stop] += changes[start:stop]
            changes[start:stop] = 0

    def _map(self, function: Callable[..., Any], *arguments: Iterable[Any]) -> None:
        """Make the calls of `map`, shared among this thread and those of a pool."""

        def work(first: int) -> None:
            for call in calls[first :: self.threads]:
                function(*call)

        calls = list(zip(*arguments, strict=False))
        others = range(1, min(self.threads, len(calls)))
        if others:
            self._pool = self._pool or ThreadPoolExecutor(self.threads - 1)
        futures = [self._pool.submit(work, first) for first in others if self._pool]
        work(0)
        for future in futures:
            future.result()


class SourceGibbsKernel(GibbsKernel):
    """CUTM's exact sampler: a token has a source y ~ theta* and a topic z ~ B[y].

    With theta* integrated out, alpha takes the counts of y, and B is conjugate to the pairs.
    """

    can_interleave = False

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

    def _sweeper(self) -> Sweeper:
        alpha, key = self.values["alpha"].astype(np.float32), new_key(self.rng)
        mixing = lanes.zeros(self.values["confusability"].shape, np.float32)
        mixing[..., : self.num_topics] = self.values["confusability"] + MIN_WEIGHT
        into = np.ascontiguousarray(mixing[..., : self.num_topics].swapaxes(1, 2))
        return lambda topics, counts, block: sweep_with_sources(
            self.tokens, self.labels, topics, counts, alpha, mixing, into, block, key
        )
