"""DSNTM's own reading of where topics came from: its attention on earlier ones."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import sum_by
from pyrotopics.posterior.attention import Attention, source_periods
from pyrotopics.posterior.posterior import Posterior

WEAK_EVIDENCE = (
    "This fit used no citations, so its attention is weak evidence of lineage: attention that is "
    "learned from words alone predicts real citations badly."
)

_EM_STEPS = 5
_PSEUDO_CITATIONS = 50


def extended_attention(fitted: Attention, shares: np.ndarray, corpus: Corpus) -> Attention:
    """The attention, with that of the new periods of an extended `corpus`, which has `shares`.

    A new period starts from the attention of the last old one, and its own citations then move it
    by EM steps on Eq. 33, which are tempered as the fit was.
    """
    old, size, num_periods = fitted.weights, shares.shape[1], len(corpus.timeline)
    window = num_periods - 1 if old.shape[2] == len(old) - 1 else old.shape[2]
    widths = np.subtract((num_periods, size, window, size), old.shape)
    attention = np.pad(old, [(0, width) for width in widths])
    mass = sum_by(corpus.period_index, num_periods) @ shares
    periods = corpus.period_index[corpus.links]
    for period, source in list(enumerate(source_periods(num_periods, window)))[len(old) :]:
        chance = mass[source] * (source >= 0)[:, None]
        start = attention[len(old) - 1] * (chance > 0) + 0.1 * chance / max(chance.sum(), 1e-30)
        weights = start = _normalised(start)
        for _ in range(_EM_STEPS if fitted.num_citations else 0):
            counts = np.zeros_like(start)
            for lag in np.flatnonzero(chance.any(1)):
                citing, cited = shares[corpus.links[(periods == (period, source[lag])).all(1)].T]
                cited = cited / chance[lag].clip(min=1e-30)
                total = ((citing @ weights[:, lag]) * cited).sum(1, keepdims=True)
                counts[:, lag] += weights[:, lag] * (citing.T @ (cited / total.clip(min=1e-30)))
            tempered = counts.sum((1, 2), keepdims=True) * _normalised(counts**fitted.power)
            weights = _normalised(_PSEUDO_CITATIONS * start + tempered)
        attention[period] = weights
    return replace(fitted, weights=attention)


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum((1, 2), keepdims=True).clip(min=1e-30)


def lineage_table(posterior: Posterior, corpus: Corpus, min_lift: float) -> pd.DataFrame:
    """The attention as edges, a period at a time, since a long series has millions of them."""
    assert posterior.attention is not None
    weights, labels = posterior.attention.weights, pd.array(corpus.timeline.labels, "str")
    mass = sum_by(corpus.period_index, len(labels)) @ posterior.shares.astype(float)
    source, is_filled = source_periods(len(labels), weights.shape[2]).clip(min=-1), mass.any(1)
    exists = (source >= 0) & is_filled[:, None] & is_filled[source]
    outflow = np.zeros(mass.shape)
    np.add.at(
        outflow, source, np.einsum("tklj,tk->tlj", weights, mass) * exists[..., None]
    )  # Eq. 43
    periods, topics = corpus.period_index[corpus.links], posterior.shares.argmax(1)[corpus.links]
    lags, tables = periods[:, 0] - 1 - periods[:, 1], []
    for period, attention in enumerate(weights):
        earlier = exists[period, :, None] * mass[source[period]]
        lift = attention / (earlier / max(earlier.sum(), 1e-30)).clip(min=1e-30)
        citations = np.zeros(attention.shape, np.int64)
        own = (periods[:, 0] == period) & (lags >= 0) & (lags < attention.shape[1])
        np.add.at(citations, (topics[own, 0], lags[own], topics[own, 1]), 1)
        edges = np.array(np.nonzero((lift >= min_lift) & exists[period, :, None]))
        topic, lag, other = where = tuple(
            edges[:, np.lexsort((-edges[1], -lift[tuple(edges)], edges[0]))]
        )
        inflow = attention[where] * mass[period, topic]
        columns = {
            "source_period": labels.take(period - 1 - lag),
            "source_topic": other,
            "period": labels.take(np.full(len(topic), period)),
            "topic": topic,
            "attention": attention[where].astype(float),
            "lift": lift[where],
            "influence": inflow / outflow[period - 1 - lag, other].clip(min=1e-30),  # Eq. 44
            "num_citations": citations[where],
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)
