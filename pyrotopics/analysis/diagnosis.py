"""What is wrong with a fit, in plain words."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyrotopics.analysis.lineage.attention import WEAK_EVIDENCE
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.text.passages import DEFAULT_PASSAGE_WORDS
from pyrotopics.corpus.text.vocabulary import suggested_model
from pyrotopics.inference.methods import METHODS
from pyrotopics.inference.provenance import Provenance
from pyrotopics.inference.svi.schedule import MAX_STEPS
from pyrotopics.messages import method_option, option
from pyrotopics.posterior.alignment import overlap
from pyrotopics.posterior.convergence import HIGH_R_HAT, TOLERATED, Convergence, still_climbing
from pyrotopics.posterior.pooling import pooled_topics
from pyrotopics.posterior.posterior import MIN_DRAWS, Posterior, stalled_proposals
from pyrotopics.reruns.consensus import MAX_DEFAULT_TOPICS, MIN_DEFAULT_TEXTS

_STILL_FALLING = 0.01  # of the loss, over the last third of training
_UNSTABLE_BELOW = {"reruns": 0.7, "chains": 0.8}  # a rerun sees fewer words, and overlaps less
_DUPLICATE_FROM = 0.8
_DEAD_BELOW = 0.2  # of an equal share
_THIN_BELOW = 20
_SHORT_BELOW = 15  # tokens
_MAX_TAKEN = 0.35  # of added documents, by added topics
_MAX_UNEXPLAINED = 0.02  # of the tokens of added documents
_ONE_START = (
    "The chains share one start, so R-hat judges only the sampler. Whether a finding comes back "
    "is judged by the reruns: see stability() and the column `robust`."
)


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong with a fit.

    Attributes:
        kind: "not converged", "stalled proposal", "unstable topics", "duplicate topics",
            "dead topics", "thin periods", "partial periods", "weak lineage", "no reruns",
            "unsupported keywords", "short texts", "long texts", "new themes" or
            "large new topics".
        message: what is wrong.
        advice: what to do.
        topics: the topics concerned.
    """

    kind: str
    message: str
    advice: str
    topics: tuple[int, ...] = ()

    def __repr__(self) -> str:
        return f"{self.kind.capitalize()}: {self.message} {self.advice}"


def diagnose(
    posterior: Posterior, corpus: Corpus, provenance: Provenance, is_combined: np.ndarray
) -> list[Finding]:
    """`is_combined` marks the topics that the user made from several."""
    is_svi = provenance.method == "svi"
    fit = posterior, corpus, provenance
    convergence = _training(posterior, provenance) if is_svi else _mixing(*fit)
    findings = [*convergence, *_stalled(posterior), *_unstable(posterior)]
    findings += [*_wasted_topics(posterior, corpus, is_combined), *_periods(corpus)]
    findings += [*_keywords(posterior), *_short_texts(posterior, corpus), *_misfit(provenance)]
    findings = [*_long_texts(corpus), *findings]  # first, since it explains several others
    if posterior.reruns is None:
        findings.append(_no_reruns(corpus, provenance))
    if posterior.attention is not None and not posterior.uses_citations:
        advice = "Give the corpus its references, and fit again."
        findings.append(Finding("weak lineage", WEAK_EVIDENCE, advice))
    return findings


def _mixing(posterior: Posterior, corpus: Corpus, provenance: Provenance) -> Iterator[Finding]:
    sizes, longer = posterior.draws.sizes, _longer(provenance)
    if sizes["draw"] < MIN_DRAWS:
        yield Finding("not converged", f"{sizes['draw']} draws are too few to judge.", longer)
    elif sizes["chain"] > 1:
        yield from _disagreement(posterior, corpus, longer)
    elif climbing := still_climbing(posterior):
        message = f"After warm-up, {' and '.join(climbing)} still moved clearly in one direction."
        yield Finding("not converged", message, longer)
    elif (moved := _moved_shares(posterior, corpus)) > TOLERATED:
        yield Finding(
            "not converged",
            f"The chain is still moving: {moved:.0%} of the topics' shares by period differ "
            "between its halves by more than twice their standard error.",
            longer,
        )


def _longer(provenance: Provenance) -> str:
    """Advice to sample for at least three times as long, after as long a warm-up as the chain."""
    used, kind = provenance.method_settings, METHODS[provenance.method].__name__
    warmup = max(-(-(used["warmup"] + used["draws"] * used["thin"]) // 500) * 500, 1000)
    thin = -(-3 * warmup // 200)
    return f"Run longer, as in {method_option(kind, warmup=warmup, draws=200, thin=thin)}."


def _disagreement(posterior: Posterior, corpus: Corpus, longer: str) -> Iterator[Finding]:
    found = Convergence.of(posterior, corpus.period_index)
    if not found.chains_agree:
        topics = found.disputed_topics
        yield Finding(
            "not converged",
            f"The chains disagree on {_named('topic', topics)}: R-hat is above {HIGH_R_HAT} for "
            f"{(found.r_hat > HIGH_R_HAT).mean():.0%} of all shares by period, and at worst "
            f"{found.r_hat.max():.2f}. The median effective sample size is "
            f"{np.median(found.ess):.0f}.",
            f"{_ONE_START} {longer}"
            if posterior.reruns
            else f"{longer} If that does not help, the chains found different topics: report "
            "only those that stability() rates highly.",
            tuple(topics),
        )


def _moved_shares(posterior: Posterior, corpus: Corpus) -> float:
    """The part of the shares by period that differ between the halves of a lone chain."""
    filled = np.unique(corpus.period_index)
    draws = posterior.draws["share"].values[0][:, filled]
    first, second = (half.mean(0) for half in np.array_split(draws, 2))
    sizes = np.bincount(corpus.period_index)[filled, None]
    sd = np.sqrt(posterior.shares.var(0) / sizes + draws.var(0))
    return float((np.abs(first - second) > 2 * sd).mean())


def convergence_table(
    posterior: Posterior, corpus: Corpus, provenance: Provenance, labels: list[str]
) -> pd.DataFrame:
    if provenance.method == "svi":
        raise ValueError("R-hat judges a sampler, and this fit is by SVI. See its `history`.")
    if (size := posterior.draws.sizes["draw"]) < MIN_DRAWS:
        raise ValueError(f"Judging a chain takes {MIN_DRAWS} draws; this fit has {size}.")
    found = Convergence.of(posterior, corpus.period_index)
    row, topic = np.indices(found.r_hat.shape).reshape(2, -1)
    periods = np.array(corpus.timeline.labels, object)[np.unique(corpus.period_index)]
    table = {"period": periods[row], "topic": topic, "r_hat": found.r_hat.ravel()}
    return pd.DataFrame(table | {"ess": found.ess.ravel(), "label": [labels[k] for k in topic]})


def _training(posterior: Posterior, provenance: Provenance) -> Iterator[Finding]:
    history = posterior.history
    advice = "Raise epochs, or leave it out, so that training stops by itself."
    if provenance.method_settings["epochs"] is None:
        if history["step"].max() < MAX_STEPS:
            return  # the loss had levelled off, and fell later only with the learning rate
        advice = (
            f"Train longer, as in {method_option('SVI', epochs=round(2 * history['epoch'].max()))}."
        )
    chains = [part for _, part in history.groupby("chain")] if "chain" in history else [history]
    for loss in (chain["loss"].to_numpy() for chain in chains):
        if len(loss) < 3 or loss[-(len(loss) // 3) - 1] - loss[-1] > _STILL_FALLING * abs(loss[-1]):
            yield Finding("not converged", "Training ended before the loss levelled off.", advice)
            return


def _stalled(posterior: Posterior) -> Iterator[Finding]:
    for name, rate in stalled_proposals(posterior.stats).items():
        yield Finding(
            "stalled proposal",
            f"Only {rate:.1%} of the proposals for {name} were accepted, so the chain may mix "
            "too slowly.",
            f"Use {option('method', 'gibbs')}, which has the same posterior.",
        )


def _unstable(posterior: Posterior) -> Iterator[Finding]:
    if posterior.stability is None:
        return
    others = "reruns" if posterior.reruns else "chains"
    is_unstable = posterior.stability < _UNSTABLE_BELOW[others]
    if topics := np.flatnonzero(is_unstable).tolist():
        yield Finding(
            "unstable topics",
            f"The {others} often found no close match for {_named('topic', topics)}.",
            "Build a claim on them only where it is robust; fewer topics are usually more stable.",
            tuple(topics),
        )


def _no_reruns(corpus: Corpus, provenance: Provenance) -> Finding:
    if provenance.reruns is None:
        why, advice = "was saved by a release that made no reruns", "Fit again."
    elif corpus.text_index.max() + 1 < MIN_DEFAULT_TEXTS:
        why, advice = "has too few texts for reruns on subsamples", "Use more texts."
    else:
        why = (
            f"was made without reruns ({option('reruns', 0)}, warm_start=False, the published "
            "settings or over "
        )
        why += f"{MAX_DEFAULT_TOPICS:,} topics)"
        advice = "Fit with reruns before you publish a trend."
    message = f"This fit {why}, so it has no rerun intervals, and no finding is marked as robust."
    return Finding("no reruns", message, advice)


def _wasted_topics(
    posterior: Posterior, corpus: Corpus, is_combined: np.ndarray
) -> Iterator[Finding]:
    num_topics = posterior.num_topics
    leading = np.bincount(posterior.shares.argmax(1), minlength=num_topics) / len(corpus)
    is_small = posterior.shares.mean(0, dtype=float) < _DEAD_BELOW / num_topics
    is_dead = is_small & (leading < _DEAD_BELOW / 4 / num_topics)
    topics = pooled_topics(posterior, corpus)
    overlaps = overlap(topics, topics)
    # Where most topics share few words, a split theme stands out at a lower overlap.
    least = min(_DUPLICATE_FROM, (1 + np.median(overlaps[np.triu_indices(num_topics, 1)])) / 2)
    is_judged = ~is_dead & ~is_combined  # mixtures of many topics all resemble the whole corpus
    is_alike = np.triu(overlaps >= least, 1) & np.outer(is_judged, is_judged)
    distinct = (~is_dead & ~is_alike.any(0)).sum()
    fewer = f"Fit again with about {distinct} topics." if distinct > 1 else "Use more documents."
    fewer = next((finding.advice for finding in _long_texts(corpus)), fewer)

    if pairs := np.argwhere(is_alike).tolist():
        named = _named("topics", [f"{a} and {b}" for a, b in pairs], plural="")
        message = f"{named.capitalize()} share most of their words, and split one trend."
        yield Finding("duplicate topics", message, fewer, tuple(np.unique(pairs).tolist()))
    if dead := np.flatnonzero(is_dead & posterior.shares.any(0)).tolist():  # not those left empty
        message = f"Hardly any document uses {_named('topic', dead)}."
        yield Finding("dead topics", message, fewer, tuple(dead))


def _keywords(posterior: Posterior) -> Iterator[Finding]:
    if posterior.keywords is None:
        return
    if topics := np.flatnonzero(~posterior.keywords.is_supported).tolist():
        yield Finding(
            "unsupported keywords",
            f"The keywords of {_named('topic', topics)} do not occur in like documents, so they "
            "name no theme of this corpus. Such a topic holds little but its keywords.",
            "Choose other keywords, or leave that topic out.",
            tuple(topics),
        )


def _short_texts(posterior: Posterior, corpus: Corpus) -> Iterator[Finding]:
    if (length := np.median(corpus.lengths)) < _SHORT_BELOW and not posterior.uses_vectors:
        language = corpus.preprocessing.stop_language
        model = suggested_model(corpus.vocabulary, corpus.counts.getnnz(0), language)
        yield Finding(
            "short texts",
            f"The median text has {length:.0f} tokens, which say little of its topics.",
            f"Read the corpus with {option('document_vectors', model)}, or with an array of your "
            "own, and fit LDA or UTM.",
        )


def _long_texts(corpus: Corpus) -> Iterator[Finding]:
    if "long_texts" in corpus.source and "parent" not in corpus.strings:
        yield Finding(
            "long texts",
            f"The texts are few, and have {corpus.source['long_texts']:,} words at the median. "
            "Each holds many subjects, so the topics may be eras or authors, with false trends.",
            f"Cut them with {option('passage_words', DEFAULT_PASSAGE_WORDS)}, and fit again.",
        )


def _misfit(provenance: Provenance) -> Iterator[Finding]:
    for record in provenance.extensions or []:
        if record["taken"] > _MAX_TAKEN:
            yield Finding(
                "large new topics",
                f"The topics that were added take {record['taken']:.0%} of the new documents. They "
                "may hold old themes in new words, and then old topics only seem to fall.",
                "Compare with an extension without new topics, or fit all documents again.",
            )
        if record["unexplained"] > _MAX_UNEXPLAINED:
            yield Finding(
                "new themes",
                f"The {record['documents']:,} documents that were added fit the topics badly: "
                f"{record['unexplained']:.0%} of their tokens are words that are new or far more "
                f"common than before, such as {', '.join(record['words'][:15])}.",
                f"Extend with {option('new_topics', record['topics'] + 3)}, or fit all documents "
                "again.",
            )


def _periods(corpus: Corpus) -> Iterator[Finding]:
    periods = corpus.periods
    thin = periods[periods["num_documents"] < _THIN_BELOW]
    if len(thin) and len(periods) > 1:
        named = _named(
            "period", (f"{row.label} ({row.num_documents})" for row in thin.itertuples())
        )
        yield Finding(
            "thin periods",
            f"There are fewer than {_THIN_BELOW} documents in {named}, so shares there are unsure.",
            "Use longer periods, or pass start= and end= to trends().",
        )
    if partial := periods.loc[periods["partial"], "label"].tolist():
        yield Finding(
            "partial periods",
            f"The documents cover only a part of {_named('period', partial)}.",
            "Shares allow for that, but do not compare numbers of documents.",
        )


def _named(noun: str, items: Iterable[object], plural: str = "s") -> str:
    names = [str(item) for item in items]
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return f"{noun}{plural if len(names) > 1 else ''} {', '.join(names[:20])}{more}"
