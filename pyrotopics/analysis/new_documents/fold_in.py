"""The shares of documents that a fit has not seen."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import softmax
from torch import Tensor

from pyrotopics import ops
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.building.conforming import Conformed
from pyrotopics.corpus.matrices import row_sums, sum_by
from pyrotopics.corpus.time.times import Times
from pyrotopics.messages import some, warn
from pyrotopics.parts import Variable
from pyrotopics.posterior.pooling import pooled_topics
from pyrotopics.posterior.posterior import Posterior
from pyrotopics.reruns.consensus import period_means
from pyrotopics.shares import features
from pyrotopics.shares.batch import Batch, Documents
from pyrotopics.shares.dirichlet import DirichletShares
from pyrotopics.shares.prior import SharePrior, map_documents, shares_and_uncertainty

BatchFunction = Callable[[SharePrior, Batch, Tensor], Tensor]


@dataclass(frozen=True)
class FoldIn:
    """A fit, and all but the words of some documents whose shares it is to infer.

    Attributes:
        period: of each document. One of period -1 has no date, and gets the average of the periods.
        extras: their "features" or "time", if the fit's prior has any.
    """

    posterior: Posterior
    corpus: Corpus
    period: np.ndarray
    extras: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, posterior: Posterior, corpus: Corpus, new: Conformed) -> "FoldIn":
        period, extras = new.periods(corpus.timeline), {}
        if posterior.time_range is not None and new.dates is not None:
            extras["time"] = _times(new.dates, period, posterior.time_range, corpus)
        if posterior.features is not None:
            extras["features"] = posterior.features.of(new, corpus)
        return cls(posterior, corpus, period, extras)

    @classmethod
    def of_fitted(cls, posterior: Posterior, corpus: Corpus, rows: np.ndarray) -> "FoldIn":
        period, extras = corpus.period_index[rows], {}
        if posterior.time_range is not None and corpus.dates is not None:
            extras["time"] = _times(corpus.dates.take(rows), period, posterior.time_range, corpus)
        if posterior.features is not None:
            extras["features"] = posterior.features.of_fitted(corpus, rows)
        return cls(posterior, corpus, period, extras)

    @classmethod
    def for_scoring(cls, posterior: Posterior, corpus: Corpus, new: Conformed) -> "FoldIn":
        """Without document vectors, which have seen the very words that are to be predicted."""
        return cls.of(
            without_features(posterior, corpus) if posterior.uses_vectors else posterior,
            corpus,
            new,
        )

    def take(self, rows: np.ndarray) -> "FoldIn":
        extras = {name: values[rows] for name, values in self.extras.items()}
        return replace(self, period=self.period[rows], extras=extras)

    def map_batches(self, function: BatchFunction, counts: sp.csr_matrix) -> np.ndarray:
        """`function(prior, batch, topics)` for the documents, if these are their words."""
        prior, topics, period = self.posterior.prior, self.posterior.topics, self.period
        if (period < 0).any():
            prior, topics = _with_average_period(self.posterior, self.corpus)
            period = np.where(period < 0, len(self.corpus.timeline), period)
        device = ops.device_for(self.posterior.device, counts.nnz)
        with ops.computing_on(device):
            documents, prior = Documents(counts, period, self.extras), prior.to(device)
            documents.counts = documents.counts.to(device)
            return map_documents(
                lambda batch, table: function(prior, batch, table),
                ops.send(topics, device),
                documents,
            )

    def shares(self, counts: sp.csr_matrix) -> np.ndarray:
        return self.map_batches(lambda prior, batch, topics: prior.infer(batch, topics)[0], counts)

    def infer(self, counts: sp.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
        """The shares, and each document's uncertainty."""
        summary = self.map_batches(shares_and_uncertainty, counts)
        return summary[:, :-1], summary[:, -1]

    def calibrated(self, counts: sp.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
        """The same, by the rule of the documents that `extend` has added to the fit, if any."""
        (shares, uncertainty), calibration = self.infer(counts), self.posterior.calibration
        return shares if calibration is None else calibration.applied(shares), uncertainty


def sample_by_period(period: np.ndarray, size: int) -> np.ndarray:
    """The rows of at most `size` documents of each period, in order."""
    rows = np.random.default_rng(0).permutation(len(period))
    rows = rows[np.argsort(period[rows], kind="stable")]
    place = np.arange(len(rows)) - np.searchsorted(period[rows], period[rows])
    return np.sort(rows[place < size])


def shares_from_words(posterior: Posterior, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """The fitted documents' shares and uncertainty, without what their citations say of them."""
    if not posterior.uses_citations:
        return posterior.shares, posterior.uncertainty
    shares, uncertainty = FoldIn(posterior, corpus, corpus.period_index).infer(corpus.counts)
    shares *= posterior.shares > 0  # a document has no share of a topic that was added after it
    return shares / shares.sum(1, keepdims=True), uncertainty


def without_features(posterior: Posterior, corpus: Corpus) -> Posterior:
    """If the fit has features, a plain Dirichlet with the moments of each period's shares."""
    if posterior.features is None:
        return posterior
    prior = DirichletShares.from_state({"alpha": matched_concentration(posterior, corpus)})
    return replace(posterior, prior=prior, features=None)


def matched_concentration(posterior: Posterior, corpus: Corpus) -> np.ndarray:
    """The alpha (periods, K) of a plain Dirichlet that has the moments of the fit's shares."""
    shares, period = posterior.shares, corpus.period_index
    mean = period_means(shares, period, len(corpus.timeline))
    squares = np.einsum("dk,dk->d", shares, shares)
    usual = np.square(mean).sum(1)[period]
    spread = (squares + posterior.uncertainty * (1 - squares) - usual).sum() / (1 - usual).sum()
    return (mean * (1 / np.clip(spread, 1e-3, 0.99) - 1)).clip(min=1e-6)


def prior_mean(posterior: Posterior, corpus: Corpus) -> np.ndarray:
    """The model's own mean share of each topic in each period, (periods, K)."""
    prior = without_features(posterior, corpus).prior
    mean, ends = prior.mean().double().numpy(), posterior.time_range
    if ends is not None:  # by Bayes' rule, at the middle of each period
        from scipy.stats import beta  # it is slow to import

        edges = corpus.timeline.edges.astype(np.int64)
        time = (((edges[1:] + edges[:-1]) / 2 - ends[0]) / (ends[1] - ends[0])).clip(0.005, 0.995)
        log_density = beta.logpdf(time[:, None], *prior.state()["psi"].T)
        mean = softmax(
            np.log(mean) + np.where(_is_beyond(ends, corpus)[:, None], 0, log_density), 1
        )
    return mean


def _times(dates: Times, period: np.ndarray, time_range: np.ndarray, corpus: Corpus) -> np.ndarray:
    is_added = (period >= 0) & _is_beyond(time_range, corpus)[period]
    return np.where(is_added, np.float32(np.nan), features.scaled_times(dates, time_range))


def _is_beyond(time_range: np.ndarray, corpus: Corpus) -> np.ndarray:
    """Whether each period was added after ToT's time ends. There its own prior speaks for time."""
    return corpus.timeline.edges[:-1].astype(np.int64) >= time_range[1]


def _with_average_period(posterior: Posterior, corpus: Corpus) -> tuple[SharePrior, np.ndarray]:
    sizes, topics = corpus.periods["num_documents"].to_numpy(), posterior.topics

    def extended(variable: Variable, values: np.ndarray) -> np.ndarray:
        if "period" not in variable.dims:
            return values
        return np.concatenate([values, np.average(values, 0, sizes, keepdims=True)])

    if len(topics) > 1:
        topics = np.concatenate([topics, pooled_topics(posterior, corpus)[None]])
    return posterior.prior.mapped(extended), topics


def shares_table(shares: np.ndarray, ids: pd.Index) -> pd.DataFrame:
    values = shares.astype(float)
    values /= values.sum(1, keepdims=True)
    topics = pd.RangeIndex(shares.shape[1], name="topic")
    return pd.DataFrame(values, index=ids.rename("id"), columns=topics, copy=False)


def transform(
    posterior: Posterior, corpus: Corpus, new: Conformed, topic_map: np.ndarray | None
) -> pd.DataFrame:
    """A row for each document: the mean of its passages, weighted by their tokens.

    `topic_map` gives the column that each topic is added to, in a fit whose topics were combined.
    """
    shares, size = FoldIn.of(posterior, corpus, new).calibrated(new.counts)[0], len(new.ids)
    shares *= posterior.shares.any(0)  # a topic that `extend` left empty stays so
    if topic_map is not None:
        shares = shares @ np.eye(topic_map.max() + 1)[topic_map]
    tokens = row_sums(new.counts)
    table = shares_table(sum_by(new.source, size, tokens + 1e-6) @ shares, pd.Index(new.ids))
    is_empty = (np.bincount(new.source, tokens, size) == 0) & (not posterior.uses_vectors)
    table.loc[is_empty] = np.nan
    unknown, empty = int(new.unknown_tokens.sum()), table.index[is_empty].tolist()
    table.attrs = {"unknown_tokens": unknown, "without_known_words": empty}

    notes = []
    if unknown:
        total = unknown + int(tokens.sum())
        notes.append(f"{unknown:,} of {total:,} tokens are unknown words, which were left out.")
    if empty:
        notes.append(
            f"Documents with no known word have NaN shares: {some(list(map(repr, empty)))}."
        )
    if notes:
        warn(" ".join(notes))
    return table
