"""What earlier documents would make of the topics that `extend` added after them."""

import numpy as np
import scipy.sparse as sp

from pyrotopics.analysis.new_documents.calibration import with_fitted_prior
from pyrotopics.analysis.new_documents.fold_in import FoldIn
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.building.conforming import Conformed
from pyrotopics.corpus.matrices import sum_by
from pyrotopics.posterior.additions import UnknownWords
from pyrotopics.posterior.posterior import Posterior


def unknown_words(
    new: Conformed, is_kept: np.ndarray, first_row: int, corpus: Corpus
) -> UnknownWords:
    """Those in several of the `new` documents, which `corpus` has from `first_row` on."""
    columns = np.flatnonzero(new.unknown.getnnz(0) > 1)
    return UnknownWords(
        words=[new.unknown_words[column] for column in columns],
        counts=new.unknown[:, columns],
        rows=np.where(is_kept, first_row + is_kept.cumsum() - 1, -1),
        period=new.periods(corpus.timeline).clip(min=0),
    )


def infer_with_added_topics(
    posterior: Posterior, corpus: Corpus, rows: np.ndarray, is_added: np.ndarray
) -> np.ndarray:
    """The shares of these documents, were they free to use the added topics and their words."""
    counts, unknown = corpus.counts[rows], posterior.unknown_words
    if unknown is None:
        return _inferred(FoldIn.of_fitted(posterior, corpus, rows), counts, is_added)
    regained, is_kept = unknown.counts_in(corpus.vocabulary), unknown.rows >= 0
    to_corpus = sum_by(unknown.rows[is_kept], len(corpus), np.ones(is_kept.sum(), np.int32))
    counts = counts + to_corpus[rows] @ regained[is_kept]
    shares = _inferred(FoldIn.of_fitted(posterior, corpus, rows), counts, is_added)

    # A document that had no known word was dropped. The others of its period stand in for it.
    lost = np.flatnonzero(~is_kept & (regained.getnnz(1) > 0))
    if len(lost):
        documents, size = FoldIn(posterior, corpus, unknown.period[lost]), len(corpus.timeline)
        totals = sum_by(documents.period, size) @ _inferred(documents, regained[lost], is_added)
        period, sizes = corpus.period_index[rows], corpus.periods["num_documents"].to_numpy()
        shares += (totals[period] / sizes[period, None]).astype(np.float32)
        shares /= shares.sum(1, keepdims=True)
    return shares


def _inferred(documents: FoldIn, counts: sp.csr_matrix, is_added: np.ndarray) -> np.ndarray:
    is_free = np.tile(is_added, (len(documents.corpus.timeline), 1))
    return with_fitted_prior(documents, counts, is_free).calibrated(counts)[0]
