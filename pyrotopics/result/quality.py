"""What a fit says of itself: how it was made, and how good it is."""

from dataclasses import asdict
from typing import Any

import pandas as pd
import xarray as xr

from pyrotopics.analysis.diagnosis import Finding, convergence_table, diagnose
from pyrotopics.analysis.quality import metrics
from pyrotopics.analysis.quality import topics as quality
from pyrotopics.corpus import Corpus
from pyrotopics.result.base import FitBase


class QualityAnswers(FitBase):
    def evaluate(self, corpus: Corpus) -> dict[str, float]:
        """Scores on held-out documents, such as the second half of `corpus.split()`.

        `perplexity` is by document completion, and is the one to compare. `docs/choosing.md`
        defines the others.
        """
        return metrics.evaluate(self._fitted, self._posterior, self.corpus, corpus)

    def topic_quality(self) -> pd.DataFrame:
        """topic, label, share, coherence, exclusivity and stability, a row for each topic.

        `coherence` is the NPMI of the ten top words, from -1 to 1. `exclusivity` is the part of
        those words' probability over all topics that this one has, from 0 to 1.
        """
        return quality.topic_quality(self._posterior, self.corpus, self.labels)

    def intrusion_test(self, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A sheet for people to fill in, and its key (Chang et al., 2009).

        Each item has five top words of one topic and one intruder, in random order.
        """
        return quality.intrusion_test(self._posterior, self.corpus, self.labels, seed)

    def diagnose(self) -> list[Finding]:
        """What is wrong, if anything: each has `kind`, `message`, `advice` and `topics`."""
        return diagnose(self._posterior, self.corpus, self._provenance)

    def convergence(self) -> pd.DataFrame:
        """period, topic, r_hat, ess and label, for each share that a sampler drew.

        They are the rank-normalised split R-hat and the bulk effective sample size, as in ArviZ.
        """
        return convergence_table(self._posterior, self.corpus, self._provenance, self.labels)

    def stability(self) -> pd.Series:
        """From 0 to 1: each topic's mean overlap with its match in the reruns.

        In a fit without reruns it is the overlap with the other chains.
        """
        if self._posterior.stability is None:
            raise ValueError("Stability compares reruns or chains, and this fit has neither.")
        stability = xr.DataArray(self._posterior.stability.copy(), dims="topic", name="stability")
        return self._labelled(stability).to_series()

    @property
    def history(self) -> pd.DataFrame:
        """The training trace."""
        return self._posterior.history.copy()

    @property
    def settings(self) -> dict[str, Any]:
        """How the fit was made: the model, the method, the seed, the reruns and the versions."""
        settings = asdict(self._provenance)
        return {name: value for name, value in settings.items() if value is not None}
