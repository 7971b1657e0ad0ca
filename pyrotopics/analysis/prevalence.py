"""Each topic's share of each period, and how sure that is.

The interval is that of a Bayesian bootstrap over a period's documents, on top of the posterior,
with three pseudo-documents from the whole corpus so that a thin period is not overconfident. The
bootstrap's mean and variance have closed forms, so nothing is simulated: the interval comes from
the Beta distribution with those moments.
"""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from pyrotopics.analysis.alignment import averaged_draws
from pyrotopics.analysis.words import sum_by
from pyrotopics.checks import check_choice, check_positive
from pyrotopics.corpus import Corpus
from pyrotopics.inference.posterior import Posterior

MAX_GROUPS = 5000
MISSING = "(missing)"

_PSEUDO_DOCUMENTS = 3
_CHUNK_ROWS = 50_000


@dataclass(frozen=True)
class Shares:
    """The estimated shares of one group of documents. Arrays are (periods, K), NaN if empty.

    Attributes:
        sizes: documents in each period, (periods,).
        share: their mean.
        centre: that mean with the pseudo-documents.
        variance: the part of its variance that is independent between periods and groups.
        deviations: draws of the rest, which comes from the topics: (draws, periods, K).
    """

    sizes: np.ndarray
    share: np.ndarray
    centre: np.ndarray
    variance: np.ndarray
    deviations: np.ndarray

    @property
    def total_variance(self) -> np.ndarray:
        return self.variance + self.deviations.var(0)

    @property
    def error(self) -> np.ndarray:
        """The mean squared error of `share`, apart from the deviations.

        `variance` is that of `centre`. A thin period's own mean lies far from it.
        """
        return self.variance + (self.share - self.centre) ** 2

    def interval(self, prob: float) -> tuple[np.ndarray, np.ndarray]:
        """Around both means, since the pseudo-documents pull an unusual period to the usual."""
        means = np.stack([self.centre, self.share])
        lower, upper = beta_interval(means, self.total_variance, prob)
        return np.minimum(lower.min(0), self.share), np.maximum(upper.max(0), self.share)


def beta_interval(mean: np.ndarray, variance: np.ndarray, prob: float) -> tuple[np.ndarray, ...]:
    """The central interval of the Beta distribution with these moments."""
    check_positive("prob", prob, below=1)
    mean = mean.clip(1e-12, 1 - 1e-12)
    precision = (mean * (1 - mean) / variance.clip(min=1e-30) - 1).clip(0.1, 1e10)
    tails = (1 - prob) / 2, (1 + prob) / 2
    return tuple(betaincinv(mean * precision, (1 - mean) * precision, tail) for tail in tails)


class Prevalence:
    """Estimates of shares for any group of a fit's documents."""

    def __init__(self, posterior: Posterior, corpus: Corpus, weight: str = "documents") -> None:
        check_choice("weight", weight, ("documents", "tokens"))
        self.posterior, self.corpus = posterior, corpus
        self.weights = corpus.lengths.astype(float) if weight == "tokens" else np.ones(len(corpus))
        draws = averaged_draws(posterior, "share")
        self._deviations = draws - draws.mean(0)
        self._whole = self._sums(np.arange(len(corpus)))
        total = {name: value.sum(0) for name, value in self._whole.items()}
        self._pooled_mean = total["share"] / total["weight"]
        squares = total["square"] + total["noise"] - 2 * self._pooled_mean * total["cross"]
        self._pooled_variance = (squares / total["weight_square"] + self._pooled_mean**2).clip(0)

    def of(self, rows: np.ndarray | None = None) -> Shares:
        """The shares of these documents, by default of all."""
        sums = self._whole if rows is None else self._sums(rows)
        period = self.corpus.period_index if rows is None else self.corpus.period_index[rows]
        with np.errstate(divide="ignore", invalid="ignore"):
            share, noise = self._mean_and_noise(sums)
            whole_share, whole_noise = self._mean_and_noise(self._whole)
            # The draws are for whole periods. They hold the documents' own noise, of which a
            # group has more, and what all documents have in common, which scales with the share.
            scale = np.nan_to_num(share * (1 - share) / (whole_share * (1 - whole_share))).clip(
                0, 1
            )
            centre, variance = self._bootstrap(sums, share)
        return Shares(
            sizes=np.bincount(period, minlength=len(self.corpus.timeline)),
            share=share,
            centre=centre,
            variance=variance + (noise - scale * whole_noise).clip(min=0),
            deviations=np.sqrt(scale) * self._deviations,
        )

    @staticmethod
    def _mean_and_noise(sums: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        return sums["share"] / sums["weight"], sums["noise"] / sums["weight"] ** 2

    def _bootstrap(self, sums: dict[str, np.ndarray], share: np.ndarray) -> tuple[np.ndarray, ...]:
        size, extra = sums["units"], _PSEUDO_DOCUMENTS
        centre = (size * share + extra * self._pooled_mean) / (size + extra)
        squares = sums["square"] + sums["noise"] - 2 * centre * sums["cross"]
        squares = (squares + centre**2 * sums["weight_square"]).clip(0) * (
            size / sums["weight"]
        ) ** 2
        squares += extra * (self._pooled_variance + (self._pooled_mean - centre) ** 2)
        resampling = squares / ((size + extra) * (size + extra + 1))
        return centre, resampling + extra * self._pooled_variance / (size + extra) ** 2

    def _sums(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Sums by period over the sampled units: documents, or the parents of passages."""
        units = self._units(rows)
        order = np.argsort(units, kind="stable")
        firsts = np.flatnonzero(np.diff(units[order], prepend=-1))
        chunks = np.split(order, firsts[_CHUNK_ROWS::_CHUNK_ROWS])
        parts = [self._chunk_sums(rows[chunk], units[chunk] - units[chunk[0]]) for chunk in chunks]
        return {name: np.sum([part[name] for part in parts], axis=0) for name in parts[0]}

    def _units(self, rows: np.ndarray) -> np.ndarray:
        if "parent" not in self.corpus.strings:
            return np.arange(len(rows))
        return pd.factorize(self.corpus.metadata["parent"].iloc[rows])[0]

    def _chunk_sums(self, rows: np.ndarray, unit: np.ndarray) -> dict[str, np.ndarray]:
        theta = self.posterior.shares[rows].astype(float)
        theta /= theta.sum(1, keepdims=True)
        by_unit = sum_by(unit, unit.max() + 1, self.weights[rows])
        weight, share = np.asarray(by_unit.sum(1)), by_unit @ theta
        noise = by_unit.power(2) @ (self.posterior.uncertainty[rows, None] * theta * (1 - theta))
        period = np.empty(len(weight), np.int64)
        period[unit] = self.corpus.period_index[rows]
        terms = {
            "units": np.ones_like(weight),
            "weight": weight,
            "weight_square": weight**2,
            "share": share,
            "cross": weight * share,
            "square": share**2,
            "noise": noise,
        }
        by_period = sum_by(period, len(self.corpus.timeline))
        return {name: by_period @ term for name, term in terms.items()}


def group_rows(corpus: Corpus, by: Hashable) -> dict[Hashable, np.ndarray]:
    """The documents with each value of a metadata column. Those without one form a group too."""
    if not isinstance(by, Hashable) or by not in corpus.metadata:
        columns = ", ".join(map(repr, corpus.metadata.columns)) or "none"
        raise ValueError(
            f"by={by!r} is not a column of the corpus's metadata, which has {columns}."
        )
    try:
        codes, values = pd.factorize(corpus.metadata[by], sort=True)
    except TypeError as error:
        raise ValueError(f"by={by!r} needs one value for each document, not a list.") from error
    if len(values) > MAX_GROUPS:
        raise ValueError(
            f"by={by!r} has {len(values):,} different values; the limit is {MAX_GROUPS:,} groups."
        )
    names = [*values.tolist(), MISSING]
    rows = pd.Series(codes).groupby(codes % len(names)).indices
    return {names[code]: found for code, found in rows.items()}


def by_period_and_topic(labels: list[str], **columns: np.ndarray) -> pd.DataFrame:
    """A long table from arrays that broadcast to (periods, K)."""
    arrays = np.broadcast_arrays(*columns.values())
    period, topic = np.indices(arrays[0].shape)
    keys = {"period": np.array(labels, object)[period.ravel()], "topic": topic.ravel()}
    return pd.DataFrame(keys | {name: a.ravel() for name, a in zip(columns, arrays, strict=True)})


def with_groups(tables: dict[Hashable, pd.DataFrame]) -> pd.DataFrame:
    """The groups' tables as one, with a first column "group"."""
    table = pd.concat(tables.values(), ignore_index=True)
    names = [name for name, part in tables.items() for _ in range(len(part))]
    table.insert(0, "group", names)
    return table


def name_groups(table: pd.DataFrame, by: Hashable | None) -> pd.DataFrame:
    """A finished table in which "group" is called `by`, unless another column has that name."""
    return table if by in table else table.rename(columns={"group": by})


def prevalence_table(
    posterior: Posterior, corpus: Corpus, prob: float, by: Hashable | None, weight: str
) -> pd.DataFrame:
    prevalence, labels = Prevalence(posterior, corpus, weight), corpus.timeline.labels

    def table(rows: np.ndarray | None) -> pd.DataFrame:
        shares = prevalence.of(rows)
        lower, upper = shares.interval(prob)
        columns = {"share": shares.share, "lower": lower, "upper": upper}
        frame = by_period_and_topic(labels, **columns, num_documents=shares.sizes[:, None])
        return frame.assign(weight=weight)

    if by is None:
        return table(None)
    joined = with_groups({name: table(rows) for name, rows in group_rows(corpus, by).items()})
    period = pd.Index(labels).get_indexer(joined["period"])
    return name_groups(joined.iloc[np.argsort(period, kind="stable")].reset_index(drop=True), by)
