"""What a fit says of itself: how it was made, and how good it is."""

import warnings
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pyrotopics.analysis.diagnosis import Finding, convergence_table, diagnose
from pyrotopics.analysis.estimates.trends import trends_table
from pyrotopics.analysis.quality import codes, metrics, monte_carlo
from pyrotopics.analysis.quality import topics as quality
from pyrotopics.analysis.quality.intrusion import Intrusion
from pyrotopics.checks import check_choice, check_count
from pyrotopics.corpus import Corpus
from pyrotopics.messages import EstimateWarning
from pyrotopics.result.base import FitBase, Topic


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

    def intrusion_test(
        self, seed: int = 0, *, of: str = "words", n: int = 50, source: Any = None
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A sheet on which people mark an intruder, and its key (Chang et al., 2009).

        Args:
            of: with "words", an item has five top words of one topic and one of another. With
                "documents", it has a text, three of its topics and one that it lacks.
            n: the number of documents. Those that clearly have three topics come first.
            source: as in `Corpus.whole_texts`. A saved fit without it shows the texts' openings.
        """
        check_count("seed", seed, least=0)
        check_choice("of", of, ("words", "documents"))
        rng = np.random.default_rng(seed)
        test = Intrusion(self._posterior, self.corpus, self.labels)
        return test.of_words(rng) if of == "words" else test.of_documents(rng, n, source)

    def intrusion_score(self, sheet: pd.DataFrame) -> pd.DataFrame:
        """A row for each answer on a filled sheet of `intrusion_test`, or on several joined.

        An `answer` is the intruder itself or its place, from 1. The mean of `correct` is the model
        precision of Chang et al., to be set against `chance`. For documents, `topic` is the
        intruder, and the mean of `log_odds` is their topic log odds, which is 0 at best.
        """
        return Intrusion(self._posterior, self.corpus, self.labels).score(sheet)

    def coding_sheet(
        self, n: int = 200, topic: Topic | None = None, *, seed: int = 0, source: Any = None
    ) -> pd.DataFrame:
        """id, whole text and an empty `code` of `n` documents, in random order, for people to code.

        Args:
            topic: draw equally from five ranges of its share, and not at random. The further
                column `coding_weight` then lets `agreement` undo that. Hide it from the coders.
            source: as in `Corpus.whole_texts`. A saved fit needs it.
        """
        share = None if topic is None else self._posterior.shares[:, self._topic(topic)]
        return codes.coding_sheet(self.corpus, share, n, seed, source)

    def diagnose(self) -> list[Finding]:
        """What is wrong, if anything: each has `kind`, `message`, `advice` and `topics`."""
        is_combined = np.array(self.details.num_parts) > 1
        return diagnose(self._posterior, self.corpus, self._provenance, is_combined)

    def convergence(self) -> pd.DataFrame:
        """period, topic, r_hat, ess and label, for each share that a sampler drew.

        They are the rank-normalised split R-hat and the bulk effective sample size, as in ArviZ.
        `change_error` is the Monte Carlo error of the topic's `change` in `trends()`, and
        `relative_error` is that over half the width of its 90% rerun interval. Both are the same in
        all periods of a topic. The first needs two periods, and the second also reruns.
        """
        table = convergence_table(self._posterior, self.corpus, self._provenance, self.labels)
        if not monte_carlo.has_trends(self.corpus):
            return table.assign(change_error=float("nan"), relative_error=float("nan"))
        with warnings.catch_warnings(action="ignore", category=EstimateWarning):
            trends = self._ask(trends_table, (0.9, None, "documents"), None, None, None)
        return monte_carlo.with_errors(table, trends, self._posterior, self.corpus)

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
