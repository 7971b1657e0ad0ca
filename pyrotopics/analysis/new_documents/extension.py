"""A fit that takes in new documents, and leaves what it said of the old ones as it was."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
import xarray as xr

from pyrotopics import ops
from pyrotopics.analysis.lineage.attention import extended_attention
from pyrotopics.analysis.new_documents import padding
from pyrotopics.analysis.new_documents.added_topics import infer_with_added_topics, unknown_words
from pyrotopics.analysis.new_documents.calibration import calibration_of, with_fitted_prior
from pyrotopics.analysis.new_documents.fold_in import FoldIn, sample_by_period
from pyrotopics.analysis.new_documents.new_topics import (
    NewTopics,
    find_new_topics,
    unexplained_words,
)
from pyrotopics.checks import check_count
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.building import joining
from pyrotopics.corpus.building.conforming import Conformed
from pyrotopics.corpus.matrices import sum_by
from pyrotopics.inference.protocol import MAX_TOPICS
from pyrotopics.inference.provenance import Provenance
from pyrotopics.messages import counted, warn
from pyrotopics.posterior.deviations import deviations
from pyrotopics.posterior.posterior import Posterior
from pyrotopics.posterior.reruns import quantised
from pyrotopics.shares.period_shares import PeriodShares

MAX_NEW_TOPICS = 100

_SAMPLED = 150  # old documents of each period, where all of them would cost too much
_SHOWN_WORDS = 30


def extend(
    posterior: Posterior, corpus: Corpus, more: Corpus, new_topics: int, provenance: Provenance
) -> tuple[Posterior, Corpus, dict[str, Any]]:
    """The posterior and the corpus with the documents of `more`, and a record of what was added."""
    if not isinstance(more, Corpus):
        raise TypeError("extend takes a pt.Corpus. Read the new documents as you read the old.")
    size = posterior.num_topics
    check_count("new_topics", new_topics, least=0, most=min(MAX_NEW_TOPICS, MAX_TOPICS - size))
    more = joining.with_own_ids(more, corpus)
    timeline, new = joining.extended_timeline(corpus, more), corpus.conform(more)
    more, new = joining.without_copies(corpus, more, new)
    new = replace(new, vectors=new.vectors_like(corpus) if posterior.uses_vectors else None)
    # A word that was too rare for the vocabulary is likely to be in no more documents than this.
    rare = 2 + 2 * (corpus.preprocessing.min_df or 1) * len(new.source) / len(corpus)
    found = _new_topics(posterior, corpus, new, new_topics, rare)
    words = [new.unknown_words[place] for place in found.words]
    given = joining.with_words(new, found.words)
    more, new = joining.without_empty(more, given)
    both = joining.joined(corpus, more, new, words, timeline)
    is_kept = (given.counts.getnnz(1) > 0) | (len(new.source) == len(given.source))
    unknown = unknown_words(given, is_kept, len(corpus), both)
    num_fitted = len(corpus) - sum(record["documents"] for record in provenance.extensions or [])
    earlier = posterior.unknown_words
    posterior = replace(
        posterior,
        calibration=posterior.calibration or calibration_of(posterior, corpus, num_fitted),
        unknown_words=earlier.followed_by(unknown) if earlier else unknown,
    )

    rows = np.arange(len(corpus), len(both))
    padded = padding.padded(posterior, len(timeline), found)
    padded = replace(padded, features=padded.features and padded.features.extended(both, rows))
    is_added = np.concatenate([np.zeros(size, bool), found.is_theme])
    is_fresh = np.bincount(corpus.period_index, minlength=len(timeline)) == 0
    is_used = padded.shares.any(0) | is_added
    is_free = is_added | np.outer(
        is_fresh & provenance.over_time & _follows_time(posterior), is_used
    )
    documents = with_fitted_prior(FoldIn.of_fitted(padded, both, rows), new.counts, is_free)
    shares, uncertainty = documents.calibrated(new.counts)
    shares *= is_used

    result = replace(
        documents.posterior,
        shares=np.concatenate([padded.shares, shares]),
        uncertainty=np.concatenate([padded.uncertainty, uncertainty]),
    )
    result = replace(result, draws=_with_new_draws(result, both, rows, is_free))
    if posterior.attention is not None:
        result = replace(
            result, attention=extended_attention(posterior.attention, result.shares, both)
        )
    if result.reruns is not None:
        result = _with_new_deviations(result, both, len(corpus), is_added)
    record: dict[str, Any] = {"documents": len(rows), "topics": int(new_topics)}
    record["taken"] = float(shares[:, size:].sum(1).mean())
    return result, both, record | _misfit(result, both, new, len(corpus), rare)


def _follows_time(posterior: Posterior) -> bool:
    """Whether the periods differ in their prior. They do not in LDA, nor under a fixed alpha."""
    location = posterior.prior.state()[posterior.prior.location]
    return posterior.time_range is not None or bool(np.ptp(location, 0).any())


def _new_topics(
    posterior: Posterior, corpus: Corpus, new: Conformed, size: int, rare: float
) -> NewTopics:
    if not size:
        none = np.zeros((1, 0, len(corpus.vocabulary)), np.float32)
        return NewTopics(np.zeros(0, int), none[0], none, np.zeros(0, bool))
    old = corpus.counts[sample_by_period(corpus.period_index, _SAMPLED)]
    device = ops.device_for(posterior.device, new.counts.nnz)
    with ops.computing_on(device):
        found = find_new_topics(
            new.counts, new.unknown, new.source, old, posterior.topics[-1], size, rare, device
        )
    if not found.is_theme.all():
        warn(
            f"The new documents have {counted(found.is_theme.sum(), 'clear new theme')}, not "
            f"{size}. The other new topics stay empty."
        )
    return found


def _with_new_draws(
    posterior: Posterior, corpus: Corpus, rows: np.ndarray, is_free: np.ndarray
) -> xr.Dataset:
    """The draws with the shares of the new documents, and with the prior fitted to them."""
    draws, shares = posterior.draws.copy(), posterior.shares[rows]
    variance = posterior.uncertainty[rows] * (1 - np.einsum("dk,dk->d", shares, shares))
    periods, rng = PeriodShares(corpus.period_index[rows], len(is_free)), np.random.default_rng(0)
    moments, old = periods.moments(shares, variance, shares.mean(0)), draws["share"].values
    new = np.reshape([periods.draw(*moments, rng) for _ in np.ndindex(old.shape[:2])], old.shape)
    part = periods.sizes / np.bincount(corpus.period_index, minlength=len(is_free)).clip(min=1)
    draws["share"] = draws["share"].dims, (old + part[:, None] * (new - old)).astype(np.float32)
    is_fitted = xr.DataArray(is_free & (part > 0)[:, None], dims=("period", "topic"))
    if (name := posterior.prior.location) in draws and is_fitted.any():
        location = xr.DataArray(posterior.prior.state()[name], dims=is_fitted.dims)
        fitted = draws[name].where(~is_fitted, location)
        draws[name] = fitted.transpose(..., "period", "topic")
    return draws


def _with_new_deviations(
    posterior: Posterior, corpus: Corpus, num_old: int, is_added: np.ndarray
) -> Posterior:
    """An old document's deviations gain what its period would give to the added topics.

    So no change is robust only because old documents could not use them.
    """
    reruns, rows = posterior.reruns, np.arange(num_old, len(corpus))
    assert reruns is not None
    old, each = reruns.deviations, reruns.deviations.shape[1]
    block = (rows % (len(reruns.topics) // each)).astype(np.uint8)
    is_used = posterior.shares[rows].any(0)
    new = np.zeros((len(rows), *old.shape[1:]), np.int8)
    matrix = corpus.counts[num_old:]
    device = ops.device_for(posterior.device, matrix.nnz)
    with ops.computing_on(device):
        documents = ops.SparseCounts.of(matrix, device), corpus.period_index[num_old:], block
        matched = ops.send(reruns.topics[:, is_used], device)
        new[..., is_used] = deviations(*documents, posterior.topics[:, is_used], matched, each)
    if is_added.any():
        period = corpus.period_index[:num_old]
        sample = sample_by_period(period, _SAMPLED)
        taken = infer_with_added_topics(posterior, corpus, sample, is_added) * is_added
        gaps = taken - taken.sum(1, keepdims=True) * posterior.shares[sample]
        mean = PeriodShares(period[sample], len(corpus.timeline)).average @ gaps
        shifts = quantised(ops.as_tensor(mean[period], ops.CPU), np.random.default_rng(0))
        old = (old + shifts.numpy()[:, None].astype(np.int16)).clip(-127, 127).astype(np.int8)
    both = np.concatenate([old, new]), np.append(reruns.block, block)
    return replace(posterior, reruns=replace(reruns, deviations=both[0], block=both[1]))


def _misfit(
    posterior: Posterior, corpus: Corpus, new: Conformed, num_old: int, rare: float
) -> dict[str, Any]:
    """The words that the new documents use far more than the topics explain."""
    period = corpus.period_index[num_old:].clip(max=len(posterior.topics) - 1)
    tokens = sum_by(period, len(posterior.topics), corpus.lengths[num_old:].astype(np.float32))
    expected = np.einsum("tk,tkv->v", tokens @ posterior.shares[num_old:], posterior.topics)
    counts, words = (
        sp.hstack([new.counts, new.unknown], "csr"),
        corpus.vocabulary + new.unknown_words,
    )
    expected = np.pad(expected, (0, len(new.unknown_words)))
    columns, part = unexplained_words(counts, expected, rare)
    named = [words[column] for column in columns[:_SHOWN_WORDS]]
    return {"unexplained": part, "words": named}
