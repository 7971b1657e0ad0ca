"""Choosing among models: on held-out documents, and on held-out periods."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import xlogy

from pyrotopics.analysis.forecast import future_topics
from pyrotopics.analysis.new_documents.fold_in import FoldIn, without_features
from pyrotopics.analysis.quality import metrics
from pyrotopics.analysis.topics.emerging import MIN_RATIO
from pyrotopics.checks import check_count
from pyrotopics.comparison import halves
from pyrotopics.corpus import Corpus
from pyrotopics.fitting import fit
from pyrotopics.inference.job import check_job, choose_method
from pyrotopics.inference.protocol import TopicModel
from pyrotopics.inference.provenance import describe
from pyrotopics.models.lda import LDA
from pyrotopics.ops.devices import choose_device
from pyrotopics.posterior.parameters import FUTURE_STEPS
from pyrotopics.result import Fit

BASELINE = "same as the last period"


def compare(
    models: Iterable[TopicModel] | Mapping[str, TopicModel],
    corpus: Corpus,
    *,
    test: float = 0.2,
    seed: int = 0,
    repeats: int = 1,
    **options: Any,
) -> pd.DataFrame:
    """Fit each model on one split of `corpus`, and score it on the rest. A row a model.

    Static LDA is added for each number of topics, and `vs_lda` is a model's perplexity less that
    LDA's: below zero, the model predicts better. Each `_se` column is a standard error: over the
    held-out documents for perplexities, and over topics for `npmi` and `diversity`.

    `replicated` is how many of that number of topics are found in both of two disjoint halves of
    the texts, by quick fits of LDA, as the mean of three splits. `supported` marks the one number
    that stands out, or else all at which most topics replicate, and `attrs["notes"]` says which.

    Args:
        models: a list, or a mapping from your names to models.
        test: the share of documents to hold out.
        seed: fixes the split and the fits.
        repeats: fits of each model, with seeds from `seed` up. With more than one, the standard
            errors also allow for the seed, and the time gets one.
        options: passed to `fit`, such as `threads` or `method`. An added LDA takes its default in
            place of a method that it lacks.
    """
    check_count("repeats", repeats)
    named, added = _with_baselines(models)
    settings = {name: _checked(m, corpus, options, name in added) for name, m in named.items()}
    train, held_out = corpus.split(test, seed=seed)
    scores = {
        name: [
            _Score(fit(model, train, seed=seed + r, **settings[name]), held_out)
            for r in range(repeats)
        ]
        for name, model in named.items()
    }
    baselines = {m.num_topics: scores[n] for n, m in named.items() if m == LDA(m.num_topics)}
    table = pd.DataFrame(
        {"model": name, "num_topics": m.num_topics, **_row(scores[name], baselines[m.num_topics])}
        for name, m in named.items()
    )

    quick: dict[str, Any] = {
        name: options[name] for name in ("threads", "device") if name in options
    }
    quick["progress"] = False
    found = {
        size: _mean_and_error(halves.replicated(corpus, size, seed, **quick)) for size in baselines
    }
    table[["replicated", "replicated_se"]] = [found[size] for size in table["num_topics"]]
    sizes, note = halves.supported(table)
    table["supported"] = table["num_topics"].isin(sizes)
    table.attrs["notes"] = [note]
    return table


def _with_baselines(models: Any) -> tuple[dict[str, TopicModel], list[str]]:
    """All models by name, and the names of those that were added."""
    given = [models] if isinstance(models, TopicModel) else models
    listed = list(given.values() if isinstance(given, Mapping) else given)
    if not listed or not all(isinstance(model, TopicModel) for model in listed):
        raise TypeError("models must be a list of models, such as [pt.UTM(10), pt.UTM(20)].")
    names = list(map(str, given) if isinstance(given, Mapping) else map(describe, listed))
    num_given = len(listed)
    for baseline in (LDA(size) for size in sorted({model.num_topics for model in listed})):
        if baseline not in listed:
            listed.append(baseline)
            names.append(describe(baseline))
    unique = [f"{name} #{i + 1}" if name in names[:i] else name for i, name in enumerate(names)]
    return dict(zip(unique, listed, strict=True)), unique[num_given:]


def _checked(
    model: TopicModel, corpus: Corpus, options: dict[str, Any], is_added: bool
) -> dict[str, Any]:
    """The options for this model's fit. A wrong method or device is refused before any starts."""
    check_job(model, corpus)
    method, device = options.get("method"), options.get("device", "auto")
    if is_added and getattr(method, "name", method) not in model.methods:
        method = None
    method = choose_method(model, corpus, method)
    choose_device(device, wants_gpu=False)
    return options | {"method": method, "device": device}


class _Score:
    """What `compare` keeps of one fit."""

    def __init__(self, result: Fit, held_out: Corpus) -> None:
        fitted = result._posterior, result.corpus
        new = result.corpus.conform(held_out)
        self.prediction = metrics.complete(FoldIn.for_scoring(*fitted, new), new.counts)
        self.npmi = metrics.npmi_by_topic(*fitted, held_out.counts)
        self.diversity = metrics.diversity_by_topic(*fitted)
        self.seconds = result.settings["seconds"]


def _row(scores: list[_Score], baselines: list[_Score]) -> dict[str, float]:
    mine, theirs = ([score.prediction for score in side] for side in (scores, baselines))
    figures = {
        "perplexity": [(p.perplexity, p.perplexity * p.relative_error) for p in mine],
        "vs_lda": list(map(_paired, mine, theirs)),
        "npmi": [_mean_and_error(score.npmi) for score in scores],
        "diversity": [_mean_and_error(score.diversity) for score in scores],
        "seconds": [(score.seconds, 0 if len(scores) > 1 else np.nan) for score in scores],
    }
    row = {}
    for name, pairs in figures.items():
        values, errors = np.array(pairs).T
        row[name], between_seeds = _mean_and_error(values)
        row[f"{name}_se"] = float(np.hypot(errors.mean(), between_seeds))
    return row


def _paired(one: metrics.Prediction, other: metrics.Prediction) -> tuple[float, float]:
    """The difference of two perplexities on the same documents, and its standard error."""
    gaps = replace(one, log_prob=one.log_prob - other.log_prob)
    return one.perplexity - other.perplexity, one.perplexity * gaps.relative_error


def _mean_and_error(values: np.ndarray) -> tuple[float, float]:
    error = values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else 0
    return float(values.mean()), float(error)


def backtest(
    model: TopicModel, corpus: Corpus, *, cutoffs: int = 3, **options: Any
) -> pd.DataFrame:
    """Forecast each of the last periods from a fit on those before it.

    There is a row for each cut-off and forecaster: the model, and "same as the last period".
    Only DSNTM forecasts anything else, so for other models the two rows are equal.

    `perplexity` is by completion of the period's documents. `vs_last` is that less the perplexity
    of the last period's words, and `vs_last_se` is its standard error, paired by document.
    `divergence` is the measure of Miyamoto et al.: the mean KL divergence from each forecast topic
    to the nearest topic of a fit that has seen the period. `past_divergence` is their yardstick for
    it: the same measure between the two fits, in the periods that both have seen.

    `share_error` is the mean absolute error of the forecast shares, and `shares_inside` the part of
    them whose 90% interval held. Of the `num_emerging` robust words of `emerging` at the cut-off,
    `num_stayed` were still half as common again as they had been.

    Args:
        cutoffs: how many of the last periods to forecast. This takes one fit more than that.
        options: passed to `fit`.
    """
    check_job(model, corpus)
    filled = np.unique(corpus.period_index)
    check_count("cutoffs, a number of periods,", cutoffs, most=max(len(filled), 3))
    if len(filled) < 3:
        raise ValueError(
            f"A backtest needs documents in three periods, not {len(filled)}. Use a shorter period."
        )
    ends = filled[1:][-cutoffs - 1 :]
    rows, before = [], fit(model, corpus.until(ends[0] + 1), **options)
    for period in ends[1:]:
        after = fit(model, corpus.until(period + 1), **options)
        rows += _forecast_rows(before, after)
        before = after
    return pd.DataFrame(rows)


def _forecast_rows(before: Fit, after: Fit) -> list[dict[str, Any]]:
    last, period = len(before.corpus.timeline) - 1, len(after.corpus.timeline) - 1
    counts = after.corpus.counts[after.corpus.period_index == period]
    forecasts = {
        before.settings["model"]: future_topics(before._posterior, period - last)[-1],
        BASELINE: before._posterior.topics[-1],
    }
    old, new = before._posterior.topics, after._posterior.topics
    seen = np.unique(before.corpus.period_index) if len(old) > 1 else [0]
    past = float(np.mean([_divergence(old[t], new[t]) for t in seen]))
    rows, scores = [], {name: _completed(before, own, counts) for name, own in forecasts.items()}
    outcomes = _share_errors(before, after, period) | _emerging_words(before, counts)
    for name, topics in forecasts.items():
        score = scores[name]
        gap, gap_error = _paired(score, scores[BASELINE])
        rows.append(
            {
                "cutoff": after.corpus.timeline.labels[last],
                "period": after.corpus.timeline.labels[period],
                "forecaster": name,
                "perplexity": score.perplexity,
                "perplexity_se": score.perplexity * score.relative_error,
                "divergence": _divergence(topics, new[-1]),
                "past_divergence": past,
                "num_documents": counts.shape[0],
                "vs_last": gap,
                "vs_last_se": gap_error,
                **outcomes,
            }
        )
    return rows


def _completed(result: Fit, topics: np.ndarray, counts: sp.csr_matrix) -> metrics.Prediction:
    """Document completion under these topics and the last period's prior."""
    posterior = without_features(
        replace(result._posterior, topics=topics[None].copy()), result.corpus
    )
    period = np.full(counts.shape[0], len(result.corpus.timeline) - 1)
    return metrics.complete(FoldIn(posterior, result.corpus, period), counts)


def _share_errors(before: Fit, after: Fit, period: int) -> dict[str, float]:
    """The forecast shares against those that the period has of the earlier fit's topics."""
    new = after.corpus.take(np.flatnonzero(after.corpus.period_index == period))
    found = before.extend(new).prevalence()["share"].to_numpy()[-before.num_topics :]
    steps = min(period + 1 - len(before.corpus.timeline), FUTURE_STEPS)
    coming = before.forecast(steps).prevalence().tail(before.num_topics)
    is_inside = (coming["lower"] <= found) & (found <= coming["upper"])
    return {
        "share_error": (coming["share"] - found).abs().mean(),
        "shares_inside": is_inside.mean(),
    }


def _emerging_words(before: Fit, counts: sp.csr_matrix) -> dict[str, int]:
    words = before.emerging(n=None).query("robust")
    columns = pd.Index(before.corpus.vocabulary).get_indexer(words["word"])
    stayed = counts[:, columns].getnnz(0) / counts.shape[0] > MIN_RATIO * words["before"]
    return {"num_emerging": len(words), "num_stayed": int(stayed.sum())}


def _divergence(topics: np.ndarray, truth: np.ndarray) -> float:
    """The mean KL divergence from each of `topics` to its nearest in `truth`."""
    log_truth = np.log(truth.clip(min=np.finfo(np.float32).tiny))
    return float((xlogy(topics, topics).sum(1, keepdims=True) - topics @ log_truth.T).min(1).mean())
