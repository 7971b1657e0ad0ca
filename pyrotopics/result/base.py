"""What every part of `Fit` reads: the posterior, the labels and the estimator."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pyrotopics.analysis.details import Details, details
from pyrotopics.analysis.estimates.estimator import Estimator
from pyrotopics.analysis.estimates.sample import Sample
from pyrotopics.analysis.lineage.links import Links, kind_of_links
from pyrotopics.analysis.quality import export
from pyrotopics.analysis.topics import words
from pyrotopics.checks import check_count
from pyrotopics.corpus import Corpus
from pyrotopics.inference.protocol import Program
from pyrotopics.inference.provenance import Provenance
from pyrotopics.messages import EstimateWarning, warn
from pyrotopics.posterior.combining import combined
from pyrotopics.posterior.posterior import Posterior

Topic = int | str


class FitBase:
    """The state of a fit, and how the arguments that name topics and periods are read."""

    def __init__(
        self,
        corpus: Corpus,
        posterior: Posterior,
        provenance: Provenance,
        names: dict[int, str] | None = None,
        topic_map: np.ndarray | None = None,
        program: Program | None = None,
    ) -> None:
        # New documents are inferred under the topics as they were fitted, and then combined.
        self._fitted, self._topic_map = posterior, topic_map
        self._posterior = posterior if topic_map is None else combined(posterior, corpus, topic_map)
        self.corpus, self.num_topics = corpus, self._posterior.num_topics
        self._provenance, self._names = provenance, names or {}
        self._program = program
        self._known_links: dict[tuple[str, bool], Links] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_program": None}  # as in a saved fit

    @property
    def labels(self) -> list[str]:
        """A short name for each topic: yours, or its three most relevant words."""
        return [self._names.get(topic, label) for topic, label in enumerate(self._default_labels)]

    @cached_property
    def details(self) -> Details:
        """What the fit used and learned beside its `settings`, as the report's methods give it."""
        return details(self._fitted, self.corpus, self._provenance, self._topic_map, self._names)

    @cached_property
    def _default_labels(self) -> list[str]:
        return words.default_labels(self._posterior, self.corpus)

    @cached_property
    def _sample(self) -> Sample:
        fitted = self._fitted, self._provenance, self._topic_map
        return Sample(self.corpus, self._posterior, *fitted, np.array(self.labels, object))

    def _ask(
        self, question: Callable[..., pd.DataFrame], options: tuple[Any, ...], *arguments: Any
    ) -> pd.DataFrame:
        """The table of an estimator with these `options`, whose notes it keeps and warns of."""
        estimator = Estimator(self._sample, *options)
        table = question(estimator, *arguments)
        table.attrs["notes"] = list(dict.fromkeys(estimator.notes))
        for note in table.attrs["notes"]:
            warn(note, EstimateWarning)
        return table

    def _topic(self, topic: Topic) -> int:
        if isinstance(topic, str):
            return words.topic_with_label(topic, self.labels)
        check_count("topic", topic, least=0, most=self.num_topics - 1)
        return int(topic)

    def _any_topic(self, topic: Topic | None) -> int | None:
        return None if topic is None else self._topic(topic)

    def _links(self, kind: str | None, is_for_trends: bool = False) -> Links:
        key = kind_of_links(self._sample, kind), is_for_trends
        if key not in self._known_links:
            self._known_links[key] = Links.of(self._sample, *key)
        return self._known_links[key]

    def _period(self, period: Any) -> int | None:
        return None if period is None else self.corpus.timeline.find(period)

    def _labelled(self, array: xr.DataArray) -> xr.DataArray:
        return export.labelled(array, self.corpus)

    def _lacks(self, what: str, needs: str) -> ValueError:
        return ValueError(f"{self._provenance.description} has no {what}. Fit {needs} for that.")
