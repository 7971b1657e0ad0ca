"""The links from documents to those that they draw on: citations, or likeness in words."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pyrotopics.analysis.estimates.periods import period_labels
from pyrotopics.analysis.estimates.sample import Sample
from pyrotopics.analysis.topics.words import describe_documents
from pyrotopics.checks import check_choice
from pyrotopics.corpus import Corpus
from pyrotopics.reruns.quick_fit import tf_idf

_MIN_CITATIONS, _MIN_FOR_A_TOPIC = 100, 5  # from which citations are the default
_NEIGHBOURS = 5
_MAX_PRODUCTS, _MIN_SEARCHED = 4e9, 2000  # past the first, only a sample gets its neighbours
_BLOCK_SIZE = 2**22  # similarities that are held at once
_CELLS_FOR_A_WORD = 16  # in a chunk of the documents that are searched


def kind_of_links(sample: Sample, kind: str | None) -> str:
    """What `links=` stands for in this fit."""
    check_choice("links", kind, (None, "citations", "words"))
    count = len(sample.corpus.links)
    if kind == "citations" and not count:
        raise ValueError(
            "No document of the corpus cites another. Give it references, or use links='words'."
        )
    is_enough = count >= max(_MIN_CITATIONS, _MIN_FOR_A_TOPIC * sample.num_topics)
    return kind or ("citations" if is_enough or sample.fitted.uses_citations else "words")


@dataclass(frozen=True)
class Links:
    """Pairs of documents.

    Attributes:
        sample: with the shares that the words alone give, which the links cannot have shaped.
        kind: "citations" or "words".
        pairs: the citing and the cited row of each link, (L, 2).
        note: how the citing documents were sampled, if they were.
        edges: those that `merges` or `branches` found, by their options, for the other to use.
    """

    sample: Sample
    kind: str
    pairs: np.ndarray
    note: str | None = None
    edges: dict[Any, pd.DataFrame] = field(default_factory=dict)

    @classmethod
    def of(cls, sample: Sample, kind: str) -> Self:
        corpus = sample.corpus
        if kind == "citations":
            return cls(sample.from_words, kind, corpus.links)
        rows = later = np.flatnonzero(corpus.period_index > corpus.period_index.min())
        size, note = max(int(_MAX_PRODUCTS / corpus.counts.nnz), _MIN_SEARCHED), None
        if len(later) > size:
            rows = np.sort(np.random.default_rng(0).choice(later, size, replace=False))
            note = f"Links by words start from a random {size:,} of {len(later):,} documents."
        return cls(sample.from_words, kind, nearest_earlier(corpus, rows), note)

    @cached_property
    def periods(self) -> np.ndarray:
        """The period at each end, (L, 2)."""
        return self.sample.corpus.period_index[self.pairs]

    @cached_property
    def topics(self) -> np.ndarray:
        """The main topic at each end, (L, 2)."""
        return self.sample.posterior.shares.argmax(1)[self.pairs]

    def table(self) -> pd.DataFrame:
        """All links, by their pair of topics."""
        corpus, order = self.sample.corpus, self._typical_first(np.arange(len(self.pairs)))
        periods, topics = period_labels(corpus, self.periods[order]), self.topics[order]
        citing, cited = (corpus.metadata.index.take(rows) for rows in self.pairs[order].T)
        source = {"source_period": periods[:, 1], "source_topic": topics[:, 1]}
        target = {"period": periods[:, 0], "topic": topics[:, 0]}
        return pd.DataFrame(source | target | {"citing": citing, "cited": cited})

    def behind(self, topics: tuple[int, int], periods: tuple[int | None, ...]) -> pd.DataFrame:
        """Both documents of each link with these topics and periods at its citing and cited end."""
        is_behind = (self.topics == topics).all(1)
        for end, period in enumerate(periods):
            is_behind &= period is None or self.periods[:, end] == period
        pairs = self.pairs[self._typical_first(np.flatnonzero(is_behind))]
        sides = [
            describe_documents(self.sample.corpus, rows).add_prefix(f"{side}_")
            for side, rows in zip(("citing", "cited"), pairs.T, strict=True)
        ]
        table = pd.concat(sides, axis=1).rename(
            columns={"citing_id": "citing", "cited_id": "cited"}
        )
        return table.assign(**{name: table.pop(name) for name in ("citing_doi", "cited_doi")})

    def _typical_first(self, links: np.ndarray) -> np.ndarray:
        weight = self.sample.posterior.shares.max(1)[self.pairs[links]].prod(1)
        return links[np.lexsort((-weight, *self.topics[links].T[::-1]))]


def nearest_earlier(corpus: Corpus, rows: np.ndarray) -> np.ndarray:
    """Links from these documents to those of earlier periods that are nearest by tf-idf cosine."""
    counts, period = corpus.counts, corpus.period_index
    num_chunks = 1 + counts.nnz // max(_CELLS_FOR_A_WORD * counts.shape[1], _BLOCK_SIZE // 32)
    chunks = np.array_split(np.argsort(period, kind="stable"), min(num_chunks, len(corpus)))
    frequency = np.add(1, sum(counts[chunk].getnnz(0) for chunk in chunks)) / (1 + len(corpus))
    queries = tf_idf(counts[rows], frequency)
    cosines, nearest = (
        np.zeros((len(rows), _NEIGHBOURS), "f4"),
        np.zeros((len(rows), _NEIGHBOURS), int),
    )
    for chunk in chunks:
        vectors, later = (
            tf_idf(counts[chunk], frequency),
            np.flatnonzero(period[rows] > period[chunk[0]]),
        )
        size = max(_BLOCK_SIZE // max(vectors.shape), 32)
        for block in (later[start : start + size] for start in range(0, len(later), size)):
            found = (vectors @ queries[block].T.toarray(order="C")).T
            found = np.hstack([cosines[block], found * (period[chunk] < period[rows[block], None])])
            places, cosines[block] = _largest(np.ascontiguousarray(found))
            before = np.take_along_axis(nearest[block], places.clip(max=_NEIGHBOURS - 1), 1)
            nearest[block] = np.where(
                places < _NEIGHBOURS, before, chunk[(places - _NEIGHBOURS).clip(0)]
            )
    return np.c_[rows.repeat(_NEIGHBOURS), nearest.ravel()][cosines.ravel() > 0]


def _largest(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places and the sizes of each row's largest values, which are overwritten."""
    rows, places, sizes = np.arange(len(values)), [], []
    for _ in range(_NEIGHBOURS):
        places.append(values.argmax(1))
        sizes.append(values[rows, places[-1]])
        values[rows, places[-1]] = 0
    return np.transpose(places), np.transpose(sizes)
