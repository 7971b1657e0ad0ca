"""How a fit was made, as a paragraph for a paper and as a table."""

from collections.abc import Hashable, Iterable
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import pyrotopics as pt
from pyrotopics.corpus import Corpus, summary
from pyrotopics.corpus.values import counted
from pyrotopics.plot import edges, selection

if TYPE_CHECKING:
    from pyrotopics.result import Fit

_MODELS = {
    "LDA": "latent Dirichlet allocation (LDA; Blei, Ng and Jordan, 2003)",
    "UTM": "the Unmarkovized Time Model (UTM; Haley, Hall and Rodgers)",
    "CUTM": "the Correlated Unmarkovized Time Model (CUTM; Haley, Hall and Rodgers)",
    "ToT": "Topics over Time (ToT; Wang and McCallum, 2006)",
    "DTM": "the dynamic topic model (DTM; Blei and Lafferty, 2006)",
    "ETM": "the embedded topic model (ETM; Dieng, Ruiz and Blei, 2020)",
    "DETM": "the dynamic embedded topic model (D-ETM; Dieng, Ruiz and Blei, 2019)",
    "DSNTM": "the dynamic structured neural topic model (DSNTM; Miyamoto et al., 2023)",
}
_SAMPLERS = {"gibbs": "Gibbs sampling", "mh": "Metropolis-Hastings sampling"}
_CHAINS = "The estimates average the most typical run and any others that found the same topics."


def paragraph(result: "Fit", prob: float, cluster: Hashable | None) -> str:
    sentences = [
        _documents(result.corpus),
        _dropped(result.corpus),
        _words(result.corpus),
        _model(result),
        _start(result.settings),
        _CHAINS * (result.settings["chains"] > 1),
        _citations(result),
        _intervals(prob, cluster, result.settings) if selection.has_trends(result.corpus) else "",
        _software(result.settings),
    ]
    return " ".join(filter(None, sentences))


def facts(result: "Fit") -> dict[str, str]:
    """Every setting, and what was read."""
    settings = result.settings
    read = {name.capitalize(): line for name, line in summary.facts(result.corpus).items()}
    return read | {
        "Model": f"{settings['model']}: {_assignments(settings['settings'])}",
        "Method": f"{settings['method']}: {_assignments(settings['method_settings'])}",
        "Run": _assignments(
            {
                name: settings[name]
                for name in ("seed", "chains", "reruns", "device")
                if name in settings
            }
        )
        + f", {settings['seconds']:.0f} seconds",
    }


def _assignments(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


def _and(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def _documents(corpus: Corpus) -> str:
    labels = corpus.periods["label"].tolist()
    what = counted(len(corpus), "document")
    if "parent" in corpus.strings:
        parents = counted(corpus.metadata["parent"].nunique(), "document")
        what = f"{counted(len(corpus), 'passage')} of {parents}"
    if not corpus.timeline.dated:
        return f"We analysed {what}, without dates."
    if len(labels) == 1:
        return f"We analysed {what} from {labels[0]}."
    return f"We analysed {what} in {len(labels):,} periods, from {labels[0]} to {labels[-1]}."


def _dropped(corpus: Corpus) -> str:
    if "chosen_from" in corpus.source:
        return f"They were chosen from a corpus of {corpus.source['chosen_from']:,}."
    reasons = corpus.dropped["reason"].value_counts()
    if reasons.empty:
        return "No record was dropped."
    listed = "; ".join(f"{reason}: {number:,}" for reason, number in reasons.items())
    return f"We left out {counted(reasons.sum(), 'record')} ({listed})."


def _words(corpus: Corpus) -> str:
    frequency = corpus.counts.getnnz(axis=0)
    frequency = frequency[frequency > 0]  # a part of a corpus keeps all of its vocabulary
    rarest = int(frequency.min())
    size = f"{counted(len(frequency), 'word')} and {counted(corpus.counts.sum(), 'token')}"
    size += f", and every word is in at least {rarest:,} documents" * (rarest > 1)
    if "excerpt" not in corpus.strings:  # counts, which were taken as they came
        return f"The corpus has {size}."
    preprocessing = corpus.preprocessing
    numbers = {
        "stop word": len(preprocessing.stop_words),
        "very common word": len(preprocessing.common_words),
    }
    removed = [counted(number, noun) for noun, number in numbers.items() if number]
    without = f"Without {_and(removed)}, the" if removed else "The"
    phrases = f" We counted {counted(len(preprocessing.phrases), 'phrase')} as single words."
    return f"{without} modelled text has {size}." + phrases * bool(preprocessing.phrases)


def _is_built_in(settings: dict[str, Any]) -> bool:
    """A model of one's own may bear the name of one of ours, but hardly our settings."""
    if settings["model"] not in _MODELS:
        return False
    names, given = (
        {item.name for item in fields(getattr(pt, settings["model"]))},
        settings["settings"],
    )
    return set(given) <= names and ("eta" in given or "separation" in given)


def _model(result: "Fit") -> str:
    settings = result.settings
    if _is_built_in(settings):
        name = _MODELS[settings["model"]]
        options = settings["description"].removesuffix(")").partition(", ")[2]
    else:  # no reader can look up its defaults
        name = f"a model of our own, {settings['model']},"
        options = _assignments({k: v for k, v in settings["settings"].items() if k != "num_topics"})
    topics = counted(result.num_topics, "topic") + f" ({options})" * bool(options)
    method = _svi(result) if settings["method"] == "svi" else _sampler(settings)
    return f"We fitted {name} with {topics} by {method}, with seed {settings['seed']}."


def _start(settings: dict[str, Any]) -> str:
    if not settings.get("reruns"):
        return ""
    reruns = f"{settings['reruns']} quick fits of LDA on subsamples of at most half of the texts"
    if _is_built_in(settings):
        return f"The fit started from the consensus of {reruns}."
    return f"We also made {reruns}."


def _svi(result: "Fit") -> str:
    settings = result.settings
    chosen, chains = settings["method_settings"], settings["chains"]
    if chosen["epochs"] is None:
        epochs = counted(round(result.history["epoch"].max()), "epoch")
        length = f"{'up to ' * (chains > 1)}{epochs}, as set by a stopping rule"
    else:
        length = counted(chosen["epochs"], "epoch")
    is_started = _is_built_in(settings) and settings["settings"].get("warm_start", False)
    is_started = is_started and not settings.get("reruns")
    return (
        f"stochastic variational inference ({length}, in batches of {chosen['batch_size']}, with "
        f"Adam and a base learning rate of at most {chosen['learning_rate']:g}"
        + ", started from a short Gibbs run" * is_started
        + f"; {chains} separate runs" * (chains > 1)
        + ")"
    )


def _sampler(settings: dict[str, Any]) -> str:
    chosen = settings["method_settings"]
    return (
        f"{_SAMPLERS[settings['method']]} ({counted(settings['chains'], 'chain')} of "
        f"{counted(chosen['warmup'], 'warm-up sweep')} and {counted(chosen['draws'], 'draw')}, "
        f"{counted(chosen['thin'], 'sweep')} apart)"
    )


def _citations(result: "Fit") -> str:
    if not selection.has_lineage(result):
        return ""
    if edges.is_weak(result):
        return "Attention between topics was learned without citations."
    estimates = result._posterior.estimates
    window = estimates.sizes.get("lag", len(result.corpus.timeline))
    within = f" within {counted(window, 'period')}" * (window < len(result.corpus.timeline) - 1)
    return (
        "Attention between topics was learned from citations, of which the corpus has "
        f"{int(estimates['num_citations_used']):,} to an earlier period{within}."
    )


def _intervals(prob: float, cluster: Hashable | None, settings: dict[str, Any]) -> str:
    sampling = "a Bayesian bootstrap over documents"
    if cluster is not None:
        sampling = f"a variance that is clustered by {cluster} (CR2, with t quantiles)"
    rate = 100 * (1 - prob)
    text = (
        "A topic's share of a period is its mean share of that period's documents. Its "
        f"{100 * prob:g}% interval joins the posterior with {sampling}, and does not cover the "
        "choice of model or of the number of topics. A change is the rise of a weighted straight "
        "line through the shares, held between 0 and 100%; topics are called rising or falling at "
        f"a false discovery rate of {rate:.3g}% (Benjamini-Hochberg). A topic is said to have "
        "turned if such a line clearly rises in one window of periods and falls in another."
    )
    return text + bool(settings.get("reruns")) * (
        " The intervals shown also hold the variance of the same estimate under the topics of "
        "the quick fits, and a change is called robust if it stays clear with that variance, at a "
        f"false discovery rate of {rate / 2:.3g}%."
    )


def _software(settings: dict[str, Any]) -> str:
    own, *others = (f"{name} {version}" for name, version in settings["versions"].items())
    return f"We used {own}, with {_and(others)}."
