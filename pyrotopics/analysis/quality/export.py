"""A fit as ArviZ and pyLDAvis take it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
import xarray as xr

from pyrotopics.analysis.new_documents.fold_in import FoldIn
from pyrotopics.analysis.topics.words import top_columns, word_counts
from pyrotopics.checks import check_count
from pyrotopics.corpus import Corpus
from pyrotopics.distributions import BagOfWords
from pyrotopics.posterior.pooling import pooled_topics
from pyrotopics.posterior.posterior import Posterior
from pyrotopics.runtime.isolation import own_random_state
from pyrotopics.shares.batch import Documents
from pyrotopics.shares.prior import map_documents

MAX_WORDS = 1000
MAX_DOCUMENTS = 10_000

_DEFAULT_WORDS = 30
_MAX_DRAWS_WITH_DOCUMENTS = 100  # in each chain


def labelled(dataset: Any, corpus: Corpus) -> Any:
    """A Dataset or DataArray with coordinates on its axes: labels, words, or else numbers."""
    periods, words = corpus.timeline.labels, corpus.vocabulary
    names = {"period": periods, "source_period": periods, "word": words}
    return dataset.assign_coords(
        {
            dim: np.array(names[dim], object) if dim in names else np.arange(size)
            for dim, size in dataset.sizes.items()
            if dim not in dataset.coords
        }
    )


def to_arviz(
    posterior: Posterior,
    corpus: Corpus,
    log_likelihood: bool,
    posterior_predictive: bool,
    documents: int,
    words: Sequence[str] | None,
) -> Any:
    import arviz  # takes seconds

    check_count("documents", documents, most=MAX_DOCUMENTS)
    columns = _choose_words(posterior, corpus, words)
    rows = np.zeros(0, np.int64)
    if log_likelihood or posterior_predictive:
        posterior = _thinned(posterior)
        by_id = corpus.metadata.index.argsort()
        rows = np.sort(np.random.default_rng(0).permutation(by_id)[:documents])

    groups = _Replicates(posterior, corpus, columns, rows).groups(
        log_likelihood, posterior_predictive
    )
    draws = posterior.draws.isel(word=columns, missing_dims="ignore")
    groups["posterior"] = draws.assign(groups.get("posterior", xr.Dataset()).data_vars)
    if posterior.stats:
        groups["sample_stats"] = posterior.stats.rename(log_likelihood="token_log_likelihood")
    mean_topics = pooled_topics(posterior, corpus)[:, columns]
    known = {
        "topic_variance": posterior.hyperparameters.topic_variance,
        "trend_variance": posterior.hyperparameters.trend_variance,
        "words_without_vector": posterior.embeddings and posterior.embeddings.num_missing,
    }
    scalars = xr.Dataset({name: value for name, value in known.items() if value is not None})
    groups["constant_data"] = scalars.assign(mean_topic_word=(("topic", "word"), mean_topics))

    coords = {
        "word": [corpus.vocabulary[c] for c in columns],
        "document": [corpus.ids[r] for r in rows],
    }
    for name, group in groups.items():
        own = {dim: values for dim, values in coords.items() if dim in group.dims}
        groups[name] = labelled(group.astype(float).assign_coords(own), corpus)
    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(**groups)  # type: ignore[arg-type]
    return xr.DataTree.from_dict(groups)


def _choose_words(posterior: Posterior, corpus: Corpus, words: Sequence[str] | None) -> np.ndarray:
    if words is None:
        best = top_columns(pooled_topics(posterior, corpus), 3)
        return pd.unique(best.T.ravel())[:_DEFAULT_WORDS]
    wanted = list(dict.fromkeys([words] if isinstance(words, str) else words))
    check_count("The number of words", len(wanted), most=MAX_WORDS)
    columns = pd.Index(corpus.vocabulary).get_indexer(wanted)
    if (columns < 0).any():
        raise ValueError(f"{wanted[columns.argmin()]!r} is not in the fit's vocabulary.")
    return columns


def _thinned(posterior: Posterior) -> Posterior:
    chains, draws = posterior.draws.sizes["chain"], posterior.draws.sizes["draw"]
    kept = {"draw": slice(None, None, -(-draws // _MAX_DRAWS_WITH_DOCUMENTS))}
    counts = posterior.topic_counts
    if counts is not None:
        counts = counts[
            np.arange(counts.shape[0]).reshape(chains, draws, -1)[:, kept["draw"]].ravel()
        ]
    stats = posterior.stats.isel(kept, missing_dims="ignore")
    return replace(posterior, draws=posterior.draws.isel(kept), stats=stats, topic_counts=counts)


class _Replicates:
    """What each draw says of some words and documents. All other words act as one last word."""

    def __init__(
        self, posterior: Posterior, corpus: Corpus, columns: np.ndarray, rows: np.ndarray
    ) -> None:
        self.posterior, self.shown = posterior, len(columns)
        counts = corpus.counts[rows]
        self.columns = np.concatenate([columns, np.setdiff1d(counts.indices, columns)])
        extras = FoldIn.of_fitted(posterior, corpus, rows).extras if len(rows) else {}
        self.documents = Documents(counts[:, self.columns], corpus.period_index[rows], extras)
        self.others = len(corpus.vocabulary) - len(self.columns)

    def groups(self, log_likelihood: bool, predictive: bool) -> dict[str, xr.Dataset]:
        phi, scores, replicas = [], [], []
        with own_random_state():
            torch.default_generator.manual_seed(0)
            for values, topics in self._draws():
                phi.append(topics[0, :, : self.shown].numpy().copy())
                if log_likelihood:
                    score = self.posterior.prior.given(values).log_likelihood
                    scores.append(map_documents(score, topics, self.documents))
                if predictive:
                    replicas.append(self._totals(self._replicate(values, topics)))

        groups = {}
        if self.posterior.topic_counts is not None:
            groups["posterior"] = self._by_draw("phi", ("topic", "word"), phi)
        if log_likelihood:
            groups["log_likelihood"] = self._by_draw("words", ("document",), scores)
        if predictive:
            dims, observed = ("period", "word"), self._totals(self._batch().words)
            groups["posterior_predictive"] = self._by_draw("word_counts", dims, replicas)
            groups["observed_data"] = xr.Dataset({"word_counts": (dims, observed)})
        return groups

    def _draws(self) -> Iterator[tuple[xr.Dataset, torch.Tensor]]:
        """Each draw's global variables and topics. A variational fit has only its mean topics."""
        posterior, rng = self.posterior, np.random.default_rng(0)
        draws, counts, size = posterior.draws, posterior.topic_counts, posterior.num_topics
        topics = self._with_rest(posterior.topics[..., self.columns], np.ones(1))
        if counts is not None:
            totals, counts = np.asarray(counts.sum(1)), counts[:, self.columns]
        for number, (chain, draw) in enumerate(
            np.ndindex(draws.sizes["chain"], draws.sizes["draw"])
        ):
            values = draws.isel(chain=chain, draw=draw)
            if counts is not None:
                rows = slice(number * size, (number + 1) * size)
                eta = float(values.get("eta", posterior.hyperparameters.eta))
                shape = self._with_rest(counts[rows].toarray(), totals[rows]) + eta
                shape[:, -1] += eta * (self.others - 1)
                weights = rng.standard_gamma(shape.clip(min=0))
                topics = (weights / weights.sum(1, keepdims=True))[None]
            yield values, torch.tensor(topics).float().clamp(min=torch.finfo(torch.float32).tiny)

    @staticmethod
    def _with_rest(parts: np.ndarray, total: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [parts, (total - parts.sum(-1, keepdims=True)).clip(0)], -1, dtype=float
        )

    def _batch(self) -> Any:
        return self.documents.batch(np.arange(len(self.documents)), torch.device("cpu"))

    def _replicate(self, values: xr.Dataset, topics: torch.Tensor) -> torch.Tensor:
        batch = self._batch()
        features = [batch.extras["features"]] if "features" in batch.extras else []
        shares = self.posterior.prior.given(values).sample(batch.period, *features)
        return BagOfWords(shares, topics, batch.lengths, batch.period).sample()

    def _totals(self, words: torch.Tensor) -> np.ndarray:
        """The counts of the shown words by period."""
        document, word, count = words[:, words[1] < self.shown].numpy()
        totals = np.zeros((self.posterior.draws.sizes["period"], self.shown), np.int64)
        np.add.at(totals, (self.documents.period[document], word), count)
        return totals

    def _by_draw(self, name: str, dims: tuple[str, ...], values: list[np.ndarray]) -> xr.Dataset:
        array = np.stack(values).reshape(self.posterior.draws.sizes["chain"], -1, *values[0].shape)
        return xr.Dataset({name: (("chain", "draw", *dims), array)})


def to_pyldavis(posterior: Posterior, corpus: Corpus, period: int | None) -> dict[str, Any]:
    is_chosen = np.ones(len(corpus), bool) if period is None else corpus.period_index == period
    if not is_chosen.any():
        raise ValueError("That period has no documents.")
    changing = period is not None and len(posterior.topics) > 1
    topics = posterior.topics[period] if changing else pooled_topics(posterior, corpus)
    topics, shares = topics.astype(float), posterior.shares[is_chosen].astype(float)
    return {
        "topic_term_dists": topics / topics.sum(1, keepdims=True),
        "doc_topic_dists": shares / shares.sum(1, keepdims=True),
        "doc_lengths": corpus.lengths[is_chosen],
        "vocab": list(corpus.vocabulary),
        "term_frequency": word_counts(corpus, period),
        "sort_topics": False,
        "start_index": 1,  # its page goes by this numbering, whatever it is told
    }
