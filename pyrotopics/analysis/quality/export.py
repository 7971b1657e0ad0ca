"""A fit as ArviZ and pyLDAvis take it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
import xarray as xr

from pyrotopics.analysis.new_documents.fold_in import FoldIn
from pyrotopics.analysis.quality.leave_one_out import left_out_log_likelihood
from pyrotopics.analysis.quality.predictive import CHECKS, Checks, replicate
from pyrotopics.analysis.topics.words import top_columns, word_counts
from pyrotopics.checks import check_count
from pyrotopics.corpus import Corpus
from pyrotopics.messages import warn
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
    num_added: int,
) -> Any:
    """See `Fit.to_arviz`. The last `num_added` documents were added by `extend`."""
    import arviz  # takes seconds

    check_count("documents", documents, most=MAX_DOCUMENTS)
    columns = _choose_words(posterior, corpus, words)
    rows = np.sort(
        np.random.default_rng(0).permutation(corpus.metadata.index.argsort())[:documents]
    )
    kept, groups = posterior, {}
    if log_likelihood or posterior_predictive:
        kept, extras = _thinned(posterior), FoldIn.of_fitted(posterior, corpus, rows).extras
        chosen = Documents(corpus.counts[rows], corpus.period_index[rows], extras)
    if log_likelihood:
        scores = _log_likelihood(posterior, kept, chosen, rows, len(corpus) - num_added)
        groups["log_likelihood"] = xr.Dataset({"words": _by_draw(kept, ("document",), scores)})
    if posterior_predictive:
        groups |= _predictive(kept, corpus, chosen, columns)
    groups["posterior"] = kept.draws.isel(word=columns, missing_dims="ignore")
    if kept.topic_counts is not None:
        phi = [topics[0] for topics in _topic_draws(kept, columns)]
        groups["posterior"]["phi"] = _by_draw(kept, ("topic", "word"), phi)
    if kept.stats:
        groups["sample_stats"] = kept.stats.rename(log_likelihood="token_log_likelihood")
    groups["constant_data"] = _constants(posterior, corpus, columns)

    coords = {
        "word": [corpus.vocabulary[c] for c in columns],
        "document": [corpus.ids[r] for r in rows],
    }
    for name, group in groups.items():
        own = {dim: values for dim, values in coords.items() if dim in group.dims}
        is_counted = name in ("posterior_predictive", "observed_data")  # ArviZ then draws bars
        groups[name] = labelled(
            (group if is_counted else group.astype(float)).assign_coords(own), corpus
        )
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


def _draws(posterior: Posterior) -> list[xr.Dataset]:
    shape = posterior.draws.sizes["chain"], posterior.draws.sizes["draw"]
    return [posterior.draws.isel(chain=chain, draw=draw) for chain, draw in np.ndindex(shape)]


def _topic_draws(posterior: Posterior, columns: np.ndarray) -> Iterator[np.ndarray]:
    """Each draw's probabilities of these words, (1 or periods, K, words).

    A variational fit has only its mean topics.
    """
    draws, rng, size = _draws(posterior), np.random.default_rng(0), posterior.num_topics
    if (counts := posterior.topic_counts) is None:
        yield from [posterior.topics[..., columns]] * len(draws)
        return
    totals, others, counts = counts.sum(1).A, counts.shape[1] - len(columns), counts[:, columns]
    for start, values in zip(range(0, len(totals), size), draws, strict=True):
        eta = np.asarray(values.get("eta", posterior.hyperparameters.eta), float)
        own = counts[start : start + size].toarray()
        rest = totals[start : start + size] - own.sum(1, keepdims=True) + others * eta
        weights = rng.standard_gamma(np.hstack([own + eta, rest]))
        yield (weights / weights.sum(1, keepdims=True))[None, :, :-1]


def _log_likelihood(
    posterior: Posterior, thinned: Posterior, documents: Documents, rows: np.ndarray, fitted: int
) -> np.ndarray:
    priors = [posterior.prior.given(values) for values in _draws(thinned)]
    if posterior.topic_counts is not None:
        return left_out_log_likelihood(posterior, priors, documents, rows, fitted)
    warn(
        "The topics of a variational fit have seen these documents, so az.loo flatters it. "
        "Compare it with other models by pt.compare, which holds documents out."
    )
    topics = torch.tensor(posterior.topics).clamp(min=torch.finfo(torch.float32).tiny)
    return np.stack([map_documents(prior.log_likelihood, topics, documents) for prior in priors])


def _predictive(
    posterior: Posterior, corpus: Corpus, documents: Documents, columns: np.ndarray
) -> dict[str, xr.Dataset]:
    batch = documents.batch(np.arange(len(documents)), torch.device("cpu"))
    checks, replicas = Checks(corpus, batch, columns), []
    topics = _topic_draws(posterior, np.arange(len(corpus.vocabulary)))
    with own_random_state():
        torch.default_generator.manual_seed(0)
        for values, drawn in zip(_draws(posterior), topics, strict=True):
            replicas.append(checks.of(replicate(posterior.prior.given(values), drawn, batch)))
    replicated = {
        name: _by_draw(posterior, dims, [replica[name] for replica in replicas])
        for name, dims in CHECKS.items()
    }
    observed = {name: (CHECKS[name], value) for name, value in checks.of(batch.words).items()}
    return {"posterior_predictive": xr.Dataset(replicated), "observed_data": xr.Dataset(observed)}


def _by_draw(posterior: Posterior, dims: tuple[str, ...], values: Any) -> xr.Variable:
    shape = posterior.draws.sizes["chain"], posterior.draws.sizes["draw"], *values[0].shape
    return xr.Variable(("chain", "draw", *dims), np.reshape(values, shape))


def _constants(posterior: Posterior, corpus: Corpus, columns: np.ndarray) -> xr.Dataset:
    known = {
        "topic_variance": posterior.hyperparameters.topic_variance,
        "trend_variance": posterior.hyperparameters.trend_variance,
        "words_without_vector": posterior.embeddings and posterior.embeddings.num_missing,
        "mean_topic_word": (("topic", "word"), pooled_topics(posterior, corpus)[:, columns]),
    }
    return xr.Dataset({name: value for name, value in known.items() if value is not None})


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
