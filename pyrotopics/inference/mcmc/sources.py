"""CUTM's exact sampler: a token has a source y ~ theta*, and a topic z ~ B[y].

With theta* integrated out, alpha takes the counts of y, and B is conjugate to the pairs.
"""

from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from pyrotopics import ops
from pyrotopics.archive import Tree
from pyrotopics.corpus import Corpus
from pyrotopics.distributions.correlated_dirichlet import times_own_matrix
from pyrotopics.inference.mcmc import hyperparameters as hyper
from pyrotopics.inference.mcmc.gibbs import DRAWN_FROM, GibbsKernel
from pyrotopics.ops.reference import MIN_GAMMA

if TYPE_CHECKING:
    from pyrotopics.inference.mcmc.collapsed import CollapsedSweep

_CHEAP_MIXING = 10_000  # entries of B, whose draw then costs less than a small sweep

# Drawn topics take two passes over the tokens, and `phi @ B.T` for every period. So on a CPU they
# only pay where many threads have work, and those products are a small part of it.
_PRODUCTS_FOR_A_TOKEN = 10  # entries of all periods' tables


class SourceGibbsKernel(GibbsKernel):
    """LDA's sampler with the tokens' sources and B.

    Attributes:
        source: that of each token.
    """

    source: Tensor
    _collapsed: "CollapsedSweep"

    def gains_by_drawing(self, corpus: Corpus) -> bool:
        tokens = int(corpus.lengths.sum())
        products = len(corpus.timeline) * self.num_words * self.num_topics
        return tokens > DRAWN_FROM and products <= _PRODUCTS_FOR_A_TOKEN * tokens

    @property
    def labelled(self) -> ops.Tokens:
        return self.tokens._replace(topic=self.source)

    def settle(self, sweeps: int) -> int:
        """Each token begins with its topic as its source. A small Markov B first settles alone.

        B starts the same in all periods. On so few entries the link can grow in a few steps, and
        then holds the periods together for a thousand sweeps, whatever the data say.
        """
        self.source = self.tokens.topic.clone()
        if not (self.priors.markov and self._mixing_is_cheap and sweeps):
            return 0
        strength = self.values["confusability_link"]
        self.values["confusability_link"] = 0.0
        self.sweep(sweeps)
        self._update_mixing()
        self.values["confusability_link"] = strength
        return sweeps

    def sweep(self, times: int = 1) -> None:
        """B moves slowly, since the sources hold it. While it is cheap, it follows each sweep."""
        alpha, mixing = self.on_device("alpha"), self.on_device("confusability")
        for number in range(times):
            if number and self._mixing_is_cheap:
                mixing = self._mixing_between_sweeps(mixing)
            if self.parallel:
                self._sweep_in_two_passes(alpha, mixing + MIN_GAMMA)
            else:
                self._collapsed.sweep_with_sources(
                    self.source, alpha, self.period, mixing + MIN_GAMMA,
                    float(self.values["eta"]), self.rng,
                )  # fmt: skip

    def update_share_prior(self, tuning: bool) -> None:
        super().update_share_prior(tuning)
        self._update_mixing()
        hyper.update_confusability_prior(self.values, self.priors, self.rng)

    def shares(self) -> tuple[Tensor, Tensor]:
        source, total = self._source_shares()
        mixing, period = self.on_device("confusability"), self.period.long()
        mean = times_own_matrix(source, mixing, period)
        second_moment = (source * mixing.square().sum(-1).index_select(0, period)).sum(1)
        return mean, (second_moment - mean.square().sum(1)).clamp(min=0) / (total + 1)

    def state(self) -> Tree:
        return super().state() | {"latent": {"source": ops.to_numpy(self.source).view(np.uint16)}}

    def restore(self, counts: sp.csr_matrix, period: np.ndarray, state: Tree) -> None:
        super().restore(counts, period, state)
        self.source = self._saved_topics(self.latent.pop("source"), len(self.tokens.topic))

    def _sweep_in_two_passes(self, alpha: Tensor, mixing: Tensor) -> None:
        """Under a drawn phi: the sources with the topics summed out, and then each token's topic.

        In the second pass each token is a document by itself, whose prior is its source's row of B.
        """
        phi, key = self._drawn_topics(), ops.new_key(self.rng)
        for matrices, order in zip(mixing.split(self._periods_at_once), self._orders, strict=True):
            by_source = (phi @ matrices.mT).flatten(0, 1)
            sources = ops.Tokens(self.tokens.offsets, self._word_in_period, self.source, order)
            ops.sweep(sources, by_source, alpha, self.period, key, workers=self.workers)
        self._sweep_under(phi, self._single_tokens, mixing.flatten(0, 1), self._mixing_rows(), None)

    def _adopt(self, tokens: ops.Tokens) -> None:
        super()._adopt(tokens)
        size, num_periods = len(tokens.word), self.priors.alpha_shape[0]
        period = self.period.repeat_interleave(tokens.offsets.diff(), output_size=size)
        self._first_mixing_row = period * self.num_topics
        if not self.parallel:
            return
        # The tables of several periods are stacked, and their documents are swept together.
        at_once = max(ops.chunk_cells(self.num_topics, self.device) // self.num_words, 1)
        self._periods_at_once = at_once
        self._word_in_period = tokens.word + period % at_once * self.num_words
        stack = self.period.index_select(0, tokens.order) // at_once
        sizes = np.bincount(self.host_period // at_once, minlength=-(-num_periods // at_once))
        self._orders = tokens.order[stack.argsort(stable=True)].split(sizes.tolist())
        places = torch.arange(size + 1, device=self.device)
        self._single_tokens = ops.Tokens(places, tokens.word, tokens.topic, places[:-1].int())

    def _collapsed_sweep(self) -> "CollapsedSweep":
        from pyrotopics.inference.mcmc.collapsed import CollapsedSweep  # it imports numba

        return CollapsedSweep(self.tokens, self.word_counts, self.workers)

    @property
    def _mixing_is_cheap(self) -> bool:
        return self.values["confusability"].size <= _CHEAP_MIXING

    def _mixing_rows(self) -> Tensor:
        """Each token's row among those of all periods' B."""
        return self._first_mixing_row + self.source

    def _transitions(self) -> Tensor:
        """The tokens by period, source and topic."""
        shape = self.values["confusability"].shape
        rows = self._mixing_rows()
        return ops.pair_counts(rows, self.tokens.topic, (shape[0] * shape[1], shape[2])).view(shape)

    def _update_mixing(self) -> None:
        assert self.priors.mixing is not None
        pairs = ops.to_numpy(self._transitions().long())
        mixing = hyper.draw_confusability(self.values, self.priors.mixing, pairs, self.rng)
        self.values["confusability"] = mixing

    def _mixing_between_sweeps(self, mixing: Tensor) -> Tensor:
        """A linked B is drawn on the host, for which a GPU does not stop between its sweeps."""
        if not self.values["confusability_link"]:
            prior = ops.as_tensor(self.priors.mixing, self.device)
            weights = ops.gamma(prior + self._transitions(), ops.new_key(self.rng))
            return weights / weights.sum(-1, keepdim=True)
        if ops.is_gpu(self.device):
            return mixing
        self._update_mixing()
        return self.on_device("confusability")
