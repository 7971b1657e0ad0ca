"""Reading added documents by the rule of the fitted ones, so that nothing shifts at the join.

A sampler's means, or shares that have seen citations, differ a little from what `FoldIn` gives for
the same words, and always in the same direction. So some fitted documents are folded in as if they
were new, and a multinomial regression learns the way from those shares to the fitted ones. It has
an intercept for each topic, so both then have the same mean. A new period's prior is fitted so that
it stands to its documents' shares as the fitted prior stands to theirs.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
import torch
from scipy.special import log_softmax

from pyrotopics.analysis.new_documents.fold_in import FoldIn, sample_by_period
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import group_means, sum_by
from pyrotopics.posterior.additions import Calibration
from pyrotopics.posterior.posterior import Posterior

_MAX_DOCUMENTS, _MAX_SHARES = 20_000, 2_000_000  # from which the calibration is learned
_MAX_PRIOR_RATIO = 1.5
_SAMPLED = 500  # documents of each period, on which the steps of its prior are taken
_MAX_STEPS = 30
_TOLERANCE = 2e-4  # of a step of a mean share
_START_SHARE = 0.005
_POOLED_DOCUMENTS = 5  # that the start of a thin period counts for
_THIN = 25  # documents, with each so many of which that weight falls by e


def calibration_of(posterior: Posterior, corpus: Corpus, num_fitted: int) -> Calibration:
    """From the first `num_fitted` documents, which are those that the model was fitted to."""
    size = min(_MAX_DOCUMENTS, _MAX_SHARES // posterior.num_topics)
    rows = np.sort(np.random.default_rng(0).permutation(num_fitted)[:size])
    documents, counts = FoldIn.of_fitted(posterior, corpus, rows), corpus.counts[rows]
    fitted = posterior.shares[:num_fitted]
    topics = slice(np.flatnonzero(fitted.any(0))[-1] + 1)  # without any that were added
    target = fitted[rows, topics].astype(float)
    logs = np.log(documents.shares(counts)[:, topics].clip(min=1e-30), dtype=float)

    def cross_entropy(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        predicted = log_softmax(parameters[0] * logs + parameters[1:], 1)
        errors = (np.exp(predicted) * target.sum(1, keepdims=True) - target) / len(rows)
        return -np.vdot(target, predicted) / len(rows), np.append(
            np.vdot(errors, logs), errors.sum(0)
        )

    from scipy.optimize import minimize  # it is slow to import

    start = np.append(1.0, np.zeros(logs.shape[1]))
    best = minimize(cross_entropy, start, jac=True, method="L-BFGS-B", tol=1e-9).x
    means = group_means(corpus.period_index[:num_fitted], fitted)[documents.period].mean(0)
    ratio = _prior_means(documents, counts).mean(0)[topics] / means[topics].clip(min=1e-30)
    ratio = ratio.clip(1 / _MAX_PRIOR_RATIO, _MAX_PRIOR_RATIO)
    return Calibration(float(best[0]), np.exp(best[1:]), ratio)


def with_fitted_prior(documents: FoldIn, counts: sp.csr_matrix, is_free: np.ndarray) -> FoldIn:
    """With the prior moved until its mean agrees with the documents' shares, by period.

    Only the entries that are `is_free` move, (periods, K). A thin period stays near its start.
    """
    is_free = is_free & np.isin(np.arange(len(is_free)), documents.period)[:, None]
    whole = np.flatnonzero(is_free.any(1)[documents.period])
    if not len(whole):
        return documents
    rows = whole[sample_by_period(documents.period[whole], _SAMPLED)]
    sample, few = documents.take(rows), counts[rows]
    mean = _normalised(sum_by(sample.period, len(is_free)) @ _prior_means(sample, few))
    start = np.maximum(mean, _START_SHARE)  # a topic that has next to no share could never gain one
    sample = _balanced(_tilted(sample, np.where(is_free, start / mean, 1)), few, is_free, start, 1)
    if len(rows) < len(whole):  # one pass over all documents says how the sample differs from them
        every = replace(documents, posterior=sample.posterior).take(whole)
        error = _step(every, counts[whole], start)[0] / _step(sample, few, start)[0]
        sample = _balanced(sample, few, is_free, start, error)
    return replace(documents, posterior=sample.posterior)


def _balanced(
    documents: FoldIn,
    counts: sp.csr_matrix,
    is_free: np.ndarray,
    start: np.ndarray,
    correction: np.ndarray | float,
) -> FoldIn:
    """Steps of EM, for each period until its mean has settled."""
    for _ in range(_MAX_STEPS):
        rows = np.flatnonzero(np.asarray(is_free.any(1))[documents.period])
        if not len(rows):
            break
        ratio, mean = _step(documents.take(rows), counts[rows], start)
        ratio = np.where(is_free, ratio * correction, 1)
        documents = _tilted(documents, ratio)
        is_free = is_free & (np.abs(_normalised(mean * ratio) - mean) > _TOLERANCE).any(1)[:, None]
    return documents


def _step(documents: FoldIn, counts: sp.csr_matrix, start: np.ndarray) -> tuple[np.ndarray, ...]:
    """The mean that the documents ask of the prior over the one that it has, and the latter."""
    by_period, calibration = sum_by(documents.period, len(start)), documents.posterior.calibration
    found = by_period @ documents.calibrated(counts)[0]
    if calibration is not None:
        found[:, : len(calibration.prior_ratio)] *= calibration.prior_ratio
    mean = _normalised(by_period @ _prior_means(documents, counts))
    pooled = _POOLED_DOCUMENTS * np.exp(-by_period.getnnz(1) / _THIN)
    return _normalised(found + pooled[:, None] * start) / mean, mean


def _prior_means(documents: FoldIn, counts: sp.csr_matrix) -> np.ndarray:
    """The documents' shares if they had no words."""
    return documents.shares(sp.csr_matrix(counts.shape, dtype=counts.dtype))


def _tilted(documents: FoldIn, ratio: np.ndarray) -> FoldIn:
    prior = documents.posterior.prior.tilted(torch.tensor(ratio).float())
    return replace(documents, posterior=replace(documents.posterior, prior=prior))


def _normalised(totals: np.ndarray) -> np.ndarray:
    totals = totals.astype(float) + 1e-30
    return totals / totals.sum(1, keepdims=True)
