"""A user's model, which has one of the library's names and both of its optional estimates."""

from dataclasses import dataclass

import numpy as np
import pyro
import torch
import xarray as xr
from pyro.distributions import Delta, Dirichlet, Normal
from torch import nn

import pyrotopics as pt


@dataclass(frozen=True)
class LDA(pt.TopicModel):
    attention: bool = True
    warm_start: bool = True  # it means nothing here

    def build(self, corpus):
        return OwnProgram(corpus, self.num_topics, self.attention)


class OwnProgram(pt.Program):
    """Each topic attends to the next one in the period before. Confusability has no draws."""

    def __init__(self, corpus, num_topics, attention):
        super().__init__(corpus, num_topics)
        self.logits = nn.Parameter(torch.randn(num_topics, self.num_words))
        self.gamma = nn.Parameter(torch.zeros(len(corpus), num_topics))
        self.attention = attention
        self.site_dims = {"logits": ("topic", "word")}

    def model(self, batch):
        self.register()
        pyro.sample("logits", Normal(torch.zeros_like(self.logits), 10).to_event(2))
        with batch.plate():
            theta = pyro.sample("theta", self.share_prior().distribution(batch.period))
            words = pt.distributions.BagOfWords(theta, self.topics(), batch.lengths)
            pyro.sample("words", words, obs=batch.words)

    def guide(self, batch):
        self.register()
        pyro.sample("logits", Delta(self.logits, event_dim=2))
        with batch.plate():
            pyro.sample("theta", Dirichlet(self.gamma[batch.indices].exp()))

    def topics(self):
        return self.logits.softmax(-1)

    def share_prior(self):
        periods, topics = self.num_periods, self.num_topics
        mixing = 0.9 * torch.eye(topics) + 0.1 / topics
        return pt.DirichletShares(torch.ones(periods, topics), mixing.repeat(periods, 1, 1))

    def estimates(self):
        if not self.attention:
            return xr.Dataset()
        before, following = np.eye(self.num_periods, k=-1), np.roll(np.eye(self.num_topics), 1, 1)
        axes = ("period", "topic", "source_period", "source_topic")
        return xr.Dataset({"attention": (axes, np.einsum("ts,kj->tksj", before, following))})
