"""Which topics draw on which.

Over all links from a document i to a document j, `share[k, l]` is the mean of `theta[j, l]`,
weighted by `theta[i, k]`. `chance` is the same with the mean shares of j's period for `theta[j]`.
"""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from pyrotopics.analysis.estimates.estimate import satterthwaite
from pyrotopics.analysis.estimates.estimator import Estimator, Statistic, Variance, sandwich
from pyrotopics.analysis.estimates.pairs import PairsOverTime, products_by_group
from pyrotopics.analysis.estimates.units import Units
from pyrotopics.analysis.lineage.links import Links
from pyrotopics.corpus.matrices import group_means
from pyrotopics.posterior.pooling import topic_tokens

_MIN_WEIGHT = 3  # links from a topic, for its flows to be estimated
_MAX_LINKS = 500_000  # past which the citing documents are sampled
_MIN_LINKS = {"pooled": 5, "periods": 3}  # between documents of the two topics, for an edge


class Flows(Statistic):
    """The excess of `share` over `chance`, with a row for each citing topic."""

    def __init__(self, links: Links, over: PairsOverTime) -> None:
        self.period, self.shares = links.sample.corpus.period_index, links.sample.shares
        self.rows, self.over = np.arange(len(self.period)), over
        rows = np.flatnonzero(over.group >= 0)
        count = int((over.group[links.pairs[:, 0]] >= 0).sum()) or 1
        rows = over.estimator.sampled(rows, max(len(rows) * _MAX_LINKS // count, 1))
        self.citing, self.cited = links.pairs[np.isin(links.pairs[:, 0], rows, kind="table")].T
        cells = np.ones(len(self.cited), np.float32), (self.citing, self.cited)
        self.matrix, self.members = (
            sp.csr_matrix(cells, 2 * self.rows.shape),
            over.members(self.rows),
        )
        totals = products_by_group(self.shares, self.matrix.sum(1).A, self.members)[..., 0]
        self.sizes = np.where(totals >= _MIN_WEIGHT, totals, 0)
        self.weights = over.weights(self.sizes)

    def value(self, shares: np.ndarray, topics: np.ndarray) -> np.ndarray:
        return self.over.weighted(self.weights, self.means(shares, shares - self.usual(shares)))

    def means(self, shares: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The mean of the cited documents' `values` for each citing topic, (groups, K, K)."""
        cited = self.matrix @ np.c_[values, np.ones(len(shares), values.dtype)]
        sums = products_by_group(shares, cited, self.members)
        return sums[..., :-1] / sums[..., -1:].clip(min=1)

    def usual(self, shares: np.ndarray) -> np.ndarray:
        """The mean shares of each document's period."""
        return group_means(self.period, shares).astype(shares.dtype)[self.period]

    def sampling_variance(self, units: Units) -> Variance:
        centred = self.shares - self.usual(self.shares)
        excess = self.means(self.shares, centred).astype(np.float32)
        parts = [self._two_way(units, groups, centred, excess) for groups in self.over.parts]
        variance, dof = np.concatenate(parts, axis=1)
        return variance, dof

    def _two_way(
        self, units: Units, groups: np.ndarray, centred: np.ndarray, excess: np.ndarray
    ) -> np.ndarray:
        """Both ends of a link are sampled, so the variance sums over both (Cameron et al., 2011).

        A document also moves its period's mean, which matters only if all periods cite it.
        """
        is_inside = np.isin(self.over.group[self.citing], groups)
        citing, cited = self.citing[is_inside], self.cited[is_inside]
        rows, group = self.rows[: 0 if self.over.of == "periods" else None], self.over.group[citing]
        by_citing, by_cited = units.sums(citing), units.sums(np.append(cited, rows))
        result, sizes = (
            np.full((2, *excess.shape[1:]), np.nan),
            np.bincount(self.period).clip(min=1),
        )
        for topic in np.flatnonzero(self.weights[groups].any(0)):
            weight = (self.weights[:, topic] / self.sizes[:, topic].clip(min=1))[group]
            weight = (weight * self.shares[citing, topic]).astype(np.float32)
            scores = weight[:, None] * (centred[cited] - excess[group, topic])
            usual = (np.bincount(self.period[cited], weight, len(sizes)) / sizes).astype(np.float32)
            of_means = -usual[self.period[rows], None] * centred[rows]
            first = sandwich(by_citing @ scores, units)
            second = sandwich(by_cited @ np.vstack([scores, of_means]), units)
            twice = np.min([np.einsum("lk,lk->k", scores, scores), first[0], second[0]], axis=0)
            result[:, topic] = first[0] + second[0] - twice, satterthwaite(first, second)
        return result


def flows_table(estimator: Estimator, links: Links, start: Any, end: Any, of: str) -> pd.DataFrame:
    flows = Flows(links, over := PairsOverTime(estimator, start, end, of))
    share = flows.means(flows.shares, flows.shares).clip(0, 1)
    chance = flows.means(flows.shares, flows.usual(flows.shares)).clip(0, 1)
    levels = {"share": share, "chance": chance, "excess": share - chance}
    is_shown = np.ones(share.shape[1:], bool)
    table = over.table(estimator.estimate(flows), levels, flows.sizes, "source", is_shown)
    group = over.group[links.pairs[:, 0]]
    cells = np.ravel_multi_index((group[group >= 0], *links.topics[group >= 0].T), share.shape)
    table["num_citations"] = np.bincount(cells % len(table), minlength=len(table))
    table["links"], table["attention"] = links.kind, _attention(estimator, over)
    estimator.notes += [links.note] if links.note else []
    if of == "periods":
        return _with_edges(table, flows_table(estimator, links, start, end, "pooled"))
    is_edge = _is_edge(table, table["verdict"] == "higher", "pooled")
    return table if of == "trends" else table.assign(is_edge=is_edge)


def _with_edges(table: pd.DataFrame, pooled: pd.DataFrame) -> pd.DataFrame:
    """An edge of the pooled periods is one in each period in which its interval is above zero."""
    pooled = pooled.iloc[table.index % len(pooled)].reset_index(drop=True)
    is_clear = (table["verdict"] == "higher") | (pooled["is_edge"] & (table["lower"] > 0))
    is_robust = table["robust"] | (pooled["robust"] & (table["rerun_lower"] > 0))
    is_edge = _is_edge(table, is_clear, "periods")
    return table.assign(is_edge=is_edge, edge_robust=is_edge & is_robust)


def _is_edge(table: pd.DataFrame, is_clear: pd.Series, of: str) -> pd.Series:
    return is_clear & (table["num_citations"] >= _MIN_LINKS[of])


def _attention(estimator: Estimator, over: PairsOverTime) -> np.ndarray | float:
    """The model's own attention on each source topic, with its earlier periods summed."""
    posterior = estimator.sample.posterior
    if (attention := posterior.attention) is None:
        return np.nan
    weights = attention.weights.sum(2)[over.periods]
    if over.of == "periods":
        return np.where(weights.any(-1, keepdims=True), weights, np.nan).ravel()
    sums = np.einsum("tk,tkl->kl", topic_tokens(posterior, estimator.corpus)[over.periods], weights)
    return (sums / np.where(sums.any(1), sums.sum(1), np.nan)[:, None]).ravel()


def junctions_table(estimator: Estimator, links: Links, shared: str) -> pd.DataFrame:
    """The edges that have their period and their `shared` end in common with another."""
    if (key := (estimator.prob, estimator.cluster)) not in links.edges:
        links.edges[key] = flows_table(estimator, links, None, None, "periods").query("is_edge")
    edges = links.edges[key]
    estimator.notes += [links.note] if links.note else []
    edges = edges[edges.duplicated(["period", shared], keep=False)]
    edges = edges.assign(lift=edges["share"] / edges["chance"], robust=edges["edge_robust"])
    period = pd.Index(estimator.corpus.timeline.labels).get_indexer(edges["period"])
    order = np.lexsort((-edges["excess"], ~edges["robust"], edges[shared], period))
    columns = ["period", "topic", "source_topic", "attention", "lift", "num_citations", "label"]
    columns += ["source_label", "excess", "lower", "upper", "rerun_lower", "rerun_upper", "robust"]
    return edges.iloc[order][[*columns, "links", "cluster"]].reset_index(drop=True)
