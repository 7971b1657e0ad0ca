"""The exact Gibbs sampler of LDA and UTM, from which those of CUTM and ToT derive."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from pyrotopics import ops
from pyrotopics.corpus import Corpus
from pyrotopics.inference.mcmc import hyperparameters as hyper
from pyrotopics.inference.mcmc import regression
from pyrotopics.inference.mcmc.base import Kernel
from pyrotopics.shares.dirichlet import with_features
from pyrotopics.shares.hyperpriors import MANY_TOPICS, Priors

if TYPE_CHECKING:
    from pyrotopics.inference.mcmc.collapsed import CollapsedSweep
    from pyrotopics.inference.mcmc.interleaved import InterleavedSweep

_SETTLING_UPDATES = 30  # coefficients that start at zero take about twenty to arrive
_TOPIC_TOTAL = 1e12  # of a drawn topic, which keeps a sweep's products clear of subnormal floats

# On a CPU, drawn topics take about 1.7 sweeps to mix as far as one collapsed sweep does. They make
# up for it where a collapsed sweep is slow: past what `InterleavedSweep` takes, up to
# `MANY_TOPICS`. But their draw, and their mixing, are slow unless each word has tokens in a topic.
INTERLEAVED_TOPICS = 32
_TOKENS_FOR_A_PAIR = 4
DRAWN_FROM = 5_000_000  # tokens; from here on they also have work for many more threads
_INTERLEAVED_TOKENS = 2**23  # each takes 16 bytes, and float32 counts them and any seeds exactly


class GibbsKernel(Kernel):
    """Draws each token's topic with theta integrated out, then alpha and eta.

    Args:
        parallel: draw phi before each sweep instead of integrating it out. Documents are then
            independent, so the lanes of a CPU, its threads or a GPU sweep many at once.
    """

    _collapsed: "CollapsedSweep | InterleavedSweep"

    def __init__(
        self, priors: Priors, num_words: int, extras: dict[str, np.ndarray], parallel: bool = False
    ) -> None:
        super().__init__(priors, num_words, extras)
        self.parallel = parallel

    def gains_by_drawing(self, corpus: Corpus) -> bool:
        """Whether `parallel` gives a CPU more effective draws a second."""
        tokens = int(corpus.lengths.sum())
        is_dense = tokens >= _TOKENS_FOR_A_PAIR * self.num_words * self.num_topics
        return tokens > DRAWN_FROM or (
            is_dense and INTERLEAVED_TOPICS < self.num_topics <= MANY_TOPICS
        )

    @property
    def labelled(self) -> ops.Tokens:
        """The tokens with their draws from the documents' Dirichlet shares."""
        return self.tokens

    def sweep(self, times: int = 1) -> None:
        (alpha, row), tilts = self._concentrations(), self.topic_weights()
        for _ in range(times):
            if self.parallel:
                self._sweep_under(self._drawn_topics(), self.tokens, alpha, row, tilts)
            else:
                self._collapsed.sweep(alpha, row, tilts, float(self.values["eta"]), self.rng)

    def settle(self, sweeps: int) -> int:
        """Coefficients first catch up with the start, which a sweep without them would blur."""
        for _ in range(_SETTLING_UPDATES if self.priors.num_features else 0):
            self.update_share_prior(tuning=True)
        return 0

    def topic_weights(self) -> Tensor | None:
        """Further factors on each topic in each document, (documents, K), if there are any."""
        return None

    def update_share_prior(self, tuning: bool) -> None:
        if self.priors.alpha is not None and not self.priors.num_features:
            return
        alpha, row = self._concentrations()
        tables = ops.table_counts(self.labelled, alpha, row, ops.new_key(self.rng))
        rates = hyper.beta_rates(alpha.sum(1).index_select(0, row), self.lengths, self.rng)[:, None]
        if self.priors.num_features:
            tables = tables.float()
            rates = rates * self._update_coefficients(tables, rates)
            tables = self.by_period(tables).round()
        if self.priors.alpha is None:
            self._update_alpha(ops.to_numpy(tables.long()), ops.to_numpy(self.by_period(rates)))

    def _update_alpha(self, tables: np.ndarray, rates: np.ndarray) -> None:
        """Where alpha has a floor, the rest is drawn from the tables that are owed to it."""
        values, least = self.values, self.priors.min_alpha
        if least:
            tables = self.rng.binomial(tables, (1 - least / values["alpha"]).clip(min=0))
        values["alpha"] = hyper.draw_alpha(values, tables, rates, self.rng)
        hyper.update_alpha_prior(values, self.priors, self.rng)
        values["alpha"] += least

    def _update_coefficients(self, tables: Tensor, rates: Tensor) -> Tensor:
        """From each document's tables and rate. Returns the new factors on its concentrations."""
        values, features = self.values, self.observed["features"]
        exposure = rates * self.on_device("alpha").index_select(0, self.period)
        values["coefficients"] = regression.draw_coefficients(
            values["coefficients"], values["feature_scale"], features, tables, exposure, self.rng
        )
        values["feature_scale"] = regression.draw_scale(
            values["feature_scale"], values["coefficients"], self.rng
        )
        return regression.log_ratios(features, self.on_device("coefficients")).exp_()

    def _concentrations(self) -> tuple[Tensor, Tensor]:
        """The priors of the shares, and the row of each document among them."""
        alpha = self.on_device("alpha")
        if "coefficients" not in self.values:
            return alpha, self.period
        alpha = alpha.index_select(0, self.period)
        alpha = with_features(alpha, self.observed["features"], self.on_device("coefficients"))
        return alpha, torch.arange(len(alpha), dtype=torch.int32, device=self.device)

    def shares(self) -> tuple[Tensor, Tensor]:
        mean, total = self._source_shares()
        return mean, (1 - mean.square().sum(1)) / (total + 1)

    def draw_sources(self) -> np.ndarray:
        mean, total = self._source_shares()
        return hyper.dirichlet_draw(ops.to_numpy(mean * total[:, None].double()), self.rng)

    def _source_shares(self) -> tuple[Tensor, Tensor]:
        """The mean and total concentration of each document's Dirichlet."""
        alpha, row = self._concentrations()
        concentration = alpha.index_select(0, row)
        concentration += ops.topic_counts(self.labelled, self.num_topics)
        total = alpha.sum(1).index_select(0, row) + self.lengths
        return concentration.div_(total[:, None]), total

    def _adopt(self, tokens: ops.Tokens) -> None:
        super()._adopt(tokens)
        if not self.parallel:
            self._collapsed = self._collapsed_sweep()

    def _collapsed_sweep(self) -> "CollapsedSweep | InterleavedSweep":
        from pyrotopics.inference.mcmc.collapsed import CollapsedSweep  # they import numba
        from pyrotopics.inference.mcmc.interleaved import InterleavedSweep

        if self.num_topics <= INTERLEAVED_TOPICS and len(self.tokens.word) <= _INTERLEAVED_TOKENS:
            return InterleavedSweep(self.tokens, self.word_counts, self.num_topics, self.workers)
        return CollapsedSweep(self.tokens, self.word_counts, self.workers)

    def _drawn_topics(self) -> Tensor:
        """phi given the counts, (V, K), up to a factor that all topics have in common."""
        shapes = self.topic_counts().float().add_(float(self.values["eta"]))
        weights = ops.gamma(shapes, ops.new_key(self.rng), self.workers)
        return weights.mul_(_TOPIC_TOTAL / weights.sum(0))

    def _sweep_under(
        self, phi: Tensor, tokens: ops.Tokens, alpha: Tensor, row: Tensor, tilts: Tensor | None
    ) -> None:
        """`ops.sweep`, whose counts are those of the tokens alone."""
        key = ops.new_key(self.rng)
        self._add_seeds(-1)
        ops.sweep(tokens, phi, alpha, row, key, tilts, self.word_counts, self.workers)
        self._add_seeds(1)
