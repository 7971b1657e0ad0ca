"""`Fit`, and how it is edited and handed on."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from pyrotopics.analysis.new_documents.extension import extend
from pyrotopics.analysis.quality import codes, export
from pyrotopics.analysis.topics import summary
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.metadata import with_metadata
from pyrotopics.inference.protocol import Program
from pyrotopics.posterior.combining import new_numbers
from pyrotopics.result.base import Topic
from pyrotopics.result.quality import QualityAnswers
from pyrotopics.result.relations import RelationAnswers
from pyrotopics.result.topics import TopicAnswers
from pyrotopics.result.trends import TrendAnswers
from pyrotopics.storage import fits as storage


class Fit(TopicAnswers, TrendAnswers, RelationAnswers, QualityAnswers):
    """A fitted model, as `fit` and `load` return it.

    Topics are numbered from 0 by falling overall share, in every table, plot and file. Wherever
    a topic is asked for, give its number or its label. Wherever a period is asked for, give its
    label, or a year or date inside it.

    Attributes:
        corpus: the corpus that was fitted.
        num_topics: K.
    """

    def __repr__(self) -> str:
        return summary.as_text(self._sample)

    def _repr_html_(self) -> str:
        return summary.as_html(self._sample)

    def with_labels(self, labels: Mapping[Any, str]) -> "Fit":
        """A copy of this fit with your names for some topics, as in `{3: "parsing"}`."""
        if not isinstance(labels, Mapping):
            raise TypeError("labels must map topic numbers to names, as in {3: 'parsing'}.")
        names = {self._topic(topic): str(name) for topic, name in labels.items()}
        return self._with(names=self._names | names)

    def with_metadata(self, frame: pd.DataFrame, on: Hashable | None = None) -> "Fit":
        """A copy of this fit whose documents also have the columns of `frame`.

        Its rows are matched to the documents by id, or by the metadata column `on`. A column that
        is there already has its missing values filled.
        """
        return self._with(corpus=with_metadata(self.corpus, frame, on))

    def with_codes(self, sheet: pd.DataFrame) -> "Fit":
        """A copy whose metadata has what was filled in on a `coding_sheet`, but not its texts."""
        return self._with(corpus=codes.with_codes(self.corpus, sheet))

    def agreement(
        self, by: Hashable, *, prob: float = 0.9, cluster: Hashable | None = None
    ) -> pd.DataFrame:
        """How well each topic measures one of the codes in the metadata column `by`.

        A topic's `code` is the one that it has most of. `precision` is the part of the topic that
        lies in documents with that code, and `recall` the part of those documents that the topic
        takes. Documents without a code are left out, and `num_documents` counts the others.

        Over time, the topic's `course` and `change` in all documents stand beside `code_course`
        and `code_change`, those of the code's own share of the coded ones. `same_course` is missing
        where the code's course is unclear. `prob` and `cluster` are as in `trends`.
        """
        found = codes.Codes(self.corpus, by)
        table = found.agreement(self._posterior.shares, self.labels)
        if len(np.unique(self.corpus.period_index[found.number >= 0])) < 2:
            return table
        uncoded = self._with(corpus=codes.without_codes(self.corpus, by))
        trends = uncoded.trends(prob=prob, cluster=cluster)
        return found.with_courses(table, trends, uncoded._sample, prob, cluster)

    def combine(self, topics: Mapping[str, Iterable[Topic]]) -> "Fit":
        """A copy in which some topics are one, as in `{"nuclear": [15, 21]}`.

        Intervals come from the summed draws. All topics are numbered anew, by falling share.
        """
        if not isinstance(topics, Mapping) or not all(map(is_list_like, topics.values())):
            raise TypeError("topics must map names to lists, as in {'nuclear': [15, 21]}.")
        parts = {str(name): list(map(self._topic, own)) for name, own in topics.items()}
        numbers = new_numbers(list(parts.values()), self._posterior.shares.sum(0, dtype=float))
        names = {int(numbers[topic]): name for topic, name in self._names.items()}
        names |= {int(numbers[own[0]]): name for name, own in parts.items()}
        topic_map = numbers if self._topic_map is None else numbers[self._topic_map]
        return self._with(names=names, topic_map=topic_map, program=None)

    def extend(self, corpus: Corpus, *, new_topics: int = 0) -> "Fit":
        """A fit that also holds the documents of `corpus`, which may lie in new periods.

        The old topics keep their numbers, words and labels, and the old documents their shares.
        `new_topics` further topics can take new themes and their new words; one for which there
        is no clear theme stays empty. `diagnose()` says whether the new documents fit.
        """
        provenance, topic_map = self._provenance, self._topic_map
        posterior, both, record = extend(self._fitted, self.corpus, corpus, new_topics, provenance)
        provenance = replace(provenance, extensions=[*(provenance.extensions or []), record])
        if topic_map is not None:
            topic_map = np.append(topic_map, self.num_topics + np.arange(new_topics))
        empty = np.flatnonzero(~posterior.shares[:, self._fitted.num_topics :].any(0)).tolist()
        names = dict(enumerate(self.labels)) | {self.num_topics + k: "(empty)" for k in empty}
        return Fit(both, posterior, provenance, names, topic_map)

    @property
    def program(self) -> Program:
        """The trained `Program` of a fit by SVI, on the CPU, for `Predictive` and Pyro's handlers.

        Its `batch` takes rows of `corpus`. Its topics keep the order in which they were trained:
        this fit's topic k is its `topic_order[k]`. Of several chains it is the most typical one.
        """
        if self._program is not None:
            return self._program
        if self._provenance.method != "svi":
            raise ValueError(
                "A sampler trains no guide, so this fit has no program. Its draws are in "
                "to_arviz(). For Predictive, fit with method='svi'."
            )
        raise ValueError(
            "This fit has no program, since that is code and is not saved, and since combine and "
            "extend change what it was trained on. Use the fit that pt.fit returned."
        )

    def to_arviz(
        self,
        *,
        log_likelihood: bool = False,
        posterior_predictive: bool = False,
        documents: int = 200,
        words: Sequence[str] | None = None,
    ) -> Any:
        """The draws, as the installed ArviZ's own posterior object.

        Args:
            log_likelihood: add each document's, with its shares integrated out, for `az.loo`. For
                a sampler it is under topics from which that document has been taken out.
            posterior_predictive: add replicated word counts by period, and checks of each document.
            documents: how many documents, chosen at random, those two cover. With either of
                them, each chain is thinned to at most 100 draws.
            words: the words to export, by default 30 of the topics' top words.
        """
        added = sum(record["documents"] for record in self._provenance.extensions or [])
        options = log_likelihood, posterior_predictive, documents, words
        return export.to_arviz(self._posterior, self.corpus, *options, added)

    def to_pyldavis(self, period: Any = None) -> dict[str, Any]:
        """The arguments of `pyLDAvis.prepare(**arguments)`. Its page shows topic k as k + 1."""
        return export.to_pyldavis(self._posterior, self.corpus, self._period(period))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, from which `pt.load` answers everything with no corpus at hand."""
        storage.write_fit(path, tuple(self._contents().values()))

    def _contents(self) -> dict[str, Any]:
        fitted = {"corpus": self.corpus, "posterior": self._fitted, "provenance": self._provenance}
        return fitted | {"names": self._names, "topic_map": self._topic_map}

    def _with(self, **changes: Any) -> "Fit":
        contents: dict[str, Any] = self._contents() | {"program": self._program}
        return Fit(**contents | changes)


def load(path: str | os.PathLike[str]) -> Fit:
    """Open a fit that `Fit.save` wrote, on any machine. Nothing in the file is executed."""
    return Fit(*storage.read_fit(path))
