"""The documents that were early to a topic's later words, and those that are cited most."""

import numpy as np
import pandas as pd

from pyrotopics.analysis.estimates.sample import Sample
from pyrotopics.analysis.topics.words import describe_documents, word_counts
from pyrotopics.checks import check_choice, check_count
from pyrotopics.corpus import Corpus

_WINDOW = 2  # periods with documents, on each side
_SMOOTHING = 30_000  # tokens of the whole corpus that join each side
_PSEUDO_TOKENS = 20  # by which a short document leans toward zero


def ahead(corpus: Corpus) -> np.ndarray:
    """The mean log ratio of a token's frequency after its document's period to that before it."""
    result, whole = np.full(len(corpus), np.nan), word_counts(corpus) + 1e-9
    filled, members = zip(
        *pd.Series(result).groupby(corpus.period_index).indices.items(), strict=True
    )

    def log_frequency(periods: tuple[int, ...]) -> np.ndarray:
        counts = corpus.period_counts[list(periods)].sum(0).A1 + _SMOOTHING * whole / whole.sum()
        return np.log(counts / counts.sum())

    for place, rows in list(enumerate(members))[1:-1]:
        before, after = filled[max(place - _WINDOW, 0) : place], filled[place + 1 :][:_WINDOW]
        ratios = corpus.counts[rows] @ (log_frequency(after) - log_frequency(before))
        result[rows] = ratios / (corpus.lengths[rows] + _PSEUDO_TOKENS)
    return result


def pioneers_table(sample: Sample, topic: int | None, n: int | None, rank: str) -> pd.DataFrame:
    check_choice("rank", rank, ("ahead", "cited"))
    corpus, main_topic = sample.corpus, sample.posterior.shares.argmax(1)
    scores, cited = ahead(corpus), np.bincount(corpus.links[:, 1], minlength=len(corpus))
    rows = np.lexsort((-scores, -cited if rank == "cited" else -scores, main_topic))
    rows = rows if topic is None else rows[main_topic[rows] == topic]
    if n is not None:
        check_count("n", n)
        rows = rows[(cited > 0 if rank == "cited" else np.isfinite(scores))[rows]]
        best = pd.DataFrame({"topic": main_topic[rows], "text": sample.texts.codes[rows]}, rows)
        rows = best.drop_duplicates().groupby("topic").head(n).index.to_numpy()
    columns = {"topic": main_topic[rows], "ahead": scores[rows], "num_citations": cited[rows]}
    table = describe_documents(corpus, rows).assign(
        **columns, label=sample.labels[main_topic[rows]]
    )
    return table[["id", "period", "title", *columns, "label", "doi", "excerpt"]]
