"""How a fit was made, as a paragraph for a paper and as a table."""

from typing import TYPE_CHECKING, Any

from pyrotopics.corpus import summary
from pyrotopics.messages import counted
from pyrotopics.posterior.posterior import MIN_DRAWS
from pyrotopics.reporting import estimation, sources, used
from pyrotopics.reporting.sources import in_brackets, listed
from pyrotopics.shares.vector_clusters import VECTOR_TOKENS
from pyrotopics.study import Study

if TYPE_CHECKING:
    from pyrotopics.reporting.check import Check
    from pyrotopics.result import Fit

_SAMPLERS = {"gibbs": "Gibbs sampling", "mh": "Metropolis-Hastings sampling"}
_EXACT_DRAWS = "We then drew alpha and the confusability by Gibbs sampling, from those topics on."
_WANDERING = "The slow wandering of the topics in one chain is left to the rerun intervals."
_CHAINS = "The estimates average the most typical run and any others that found the same topics."


def paragraph(study: Study, check: "Check | None" = None) -> str:
    result, settings = study.result, study.result.settings
    sentences = [
        sources.describe(result.corpus),
        _model(result),
        _collapsing(settings),
        _convergence(result),
        _keywords(result),
        _features(result),
        _start(settings),
        _CHAINS if settings["chains"] > 1 else "",
        _learned(result),
        _attention(result),
        _extensions(result),
        _combined(result),
        *estimation.sentences(study),
        check.method if check else "",
        _software(settings),
    ]
    return " ".join(filter(None, sentences))


def facts(result: "Fit") -> dict[str, str]:
    """What was read, and every setting with the value that was used."""
    settings, run = result.settings, ("seed", "chains", "reruns", "device")
    read = {name.capitalize(): line for name, line in summary.facts(result.corpus).items()}
    method = dict(settings["method_settings"])
    if method.get("epochs", 0) is None:
        method["epochs"] = f"{_epochs(result)} (by a stopping rule)"
    source = result.corpus.source
    repeated = {
        "Commands": "; ".join(source.get("commands", [])),
        "Call": settings.get("call", ""),
        "SHA-256 of the input": source.get("digest", ""),
    }
    return read | {
        "Model": f"{settings['model']}: {_assignments(used.model_settings(result))}",
        "Method": f"{settings['method']}: {_assignments(method)}",
        "Run": _assignments({name: settings[name] for name in run if name in settings})
        + f", {settings['seconds']:.0f} seconds",
        **{name: line for name, line in repeated.items() if line},
    }


def _assignments(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


def _model(result: "Fit") -> str:
    settings = result.settings
    if used.is_built_in(settings):
        name = used.MODELS[settings["model"]]
    else:
        name = f"a model of our own, {settings['model']},"
    options = _assignments(used.chosen_settings(settings))
    topics = counted(settings["settings"]["num_topics"], "topic") + in_brackets(options)
    method = _svi(result) if settings["method"] == "svi" else _sampler(settings)
    return f"We fitted {name} with {topics} by {method}, with seed {settings['seed']}."


def _collapsing(settings: dict[str, Any]) -> str:
    if settings["method"] != "gibbs":
        return ""
    if settings["method_settings"].get("parallel"):
        return "The sampler was partially collapsed, and drew the topics' words."
    return "The sampler was collapsed."


def _convergence(result: "Fit") -> str:
    settings = result.settings
    if settings["method"] == "svi":
        details = result.details
        is_exact = details.has_confusability and not details.confusability_is_understated
        return _EXACT_DRAWS if is_exact else ""
    if settings["method_settings"]["draws"] < MIN_DRAWS:
        return ""
    table = result.convergence()
    r_hat, ess = table["r_hat"], table["ess"]
    sentence = (
        f"The topics' shares by period had a median split R-hat of {r_hat.median():.2f} (at most "
        f"{r_hat.max():.2f}) and a median bulk effective sample size of {ess.median():.0f} (at "
        f"least {ess.min():.0f})."
    )
    errors = table.groupby("topic")["relative_error"].first().dropna()
    if len(errors):
        sentence += (
            f" The Monte Carlo error of a topic's change was {errors.median():.0%} of the "
            f"half-width of its rerun interval at the median, and at most {errors.max():.0%}."
        )
    is_alone = settings["chains"] == 1 and settings.get("reruns")
    return f"{sentence} {_WANDERING}" if is_alone else sentence


def _keywords(result: "Fit") -> str:
    if not (keywords := result.details.keywords):
        return ""
    named = "; ".join(f"“{name}”: {', '.join(words)}" for name, words in keywords.items())
    return (
        f"We named {counted(len(keywords), 'topic')} in advance by keywords, which got "
        f"pseudo-counts in the prior of that topic's words ({named})."
    )


def _features(result: "Fit") -> str:
    details, corpus, features = result.details, result.corpus, []
    if details.covariates:
        features.append(f"the covariates “{details.covariates}”")
    if details.uses_vectors:
        model = corpus.preprocessing.vector_model
        origin = f"from the sentence-transformers model {model}" if model else "that we supplied"
        if details.vectors_lead:
            return (
                f"Each topic was tied to one cluster of document vectors {origin}. In place of a "
                f"learned alpha, the prior of a {sources.unit(corpus)}'s shares was its membership "
                f"in those clusters, with the weight of {VECTOR_TOKENS:g} tokens."
            )
        features.append(f"its membership in clusters of document vectors {origin}")
    prior = f"The prior of each {sources.unit(corpus)}'s shares depended on"
    return f"{prior} {' and on '.join(features)} (Mimno and McCallum, 2008)." if features else ""


def _learned(result: "Fit") -> str:
    values = [used.MEANINGS[name].format(value) for name, value in used.learned(result).items()]
    sentences = [f"The fit estimated {listed(values)}."] if values else []
    if (power := result.details.time_weight) is not None:
        sentences.append(
            "Each token's time had a Beta density for its topic, raised to the power "
            f"{power:.3g}; the periods played no part in the fit."
        )
    if used.is_built_in(result.settings) and result.settings["settings"].get("separation"):
        sentences.append(
            f"A penalty of weight {result.settings['settings']['separation']:g}, which the "
            "published model lacks, kept the topics' frequent words apart."
        )
    if weight := result.details.anchoring:
        sentences.append(
            f"A penalty of weight {weight:g}, which the published model lacks, kept words from "
            "passing between topics over time."
        )
    return " ".join(sentences)


def _start(settings: dict[str, Any]) -> str:
    if not settings.get("reruns"):
        return ""
    reruns = f"{settings['reruns']} quick fits of LDA on subsamples of at most half of the texts"
    if used.is_built_in(settings):
        return f"The fit started from the consensus of {reruns}."
    return f"We also made {reruns}."


def _epochs(result: "Fit") -> int:
    return round(result.history["epoch"].max())


def _svi(result: "Fit") -> str:
    settings = result.settings
    chosen, chains = settings["method_settings"], settings["chains"]
    if chosen["epochs"] is None:
        epochs = counted(_epochs(result), "epoch")
        length = f"{'up to ' if chains > 1 else ''}{epochs}, as set by a stopping rule"
    else:
        length = counted(chosen["epochs"], "epoch")
    is_started = used.is_built_in(settings) and settings["settings"].get("warm_start", False)
    is_started = is_started and not settings.get("reruns")
    return (
        f"stochastic variational inference ({length}, in batches of {chosen['batch_size']}, with "
        f"Adam and a base learning rate of at most {chosen['learning_rate']:g}"
        + (", started from a short Gibbs run" if is_started else "")
        + (f"; {chains} separate runs" if chains > 1 else "")
        + ")"
    )


def _sampler(settings: dict[str, Any]) -> str:
    chosen = settings["method_settings"]
    return (
        f"{_SAMPLERS[settings['method']]} ({counted(settings['chains'], 'chain')} of "
        f"{counted(chosen['warmup'], 'warm-up sweep')} and {counted(chosen['draws'], 'draw')}, "
        f"{counted(chosen['thin'], 'sweep')} apart)"
    )


def _attention(result: "Fit") -> str:
    settings, window, used_links = (
        result.settings,
        result.details.window,
        result.details.num_citations_used,
    )
    if window is None:
        return ""
    is_windowed = window < len(result.corpus.timeline) - 1
    text = "Attention between topics was learned without citations."
    if used_links:
        number = counted(used_links, "citation")
        text = f"Attention between topics was learned from citations: {number} to earlier periods."
    if is_windowed:
        text += f" A topic attended only to the {counted(window, 'period')} before it"
        text += ", and citations of older ones were left out." if used_links else "."
    if used.is_built_in(settings) and settings.get("reruns"):
        text += (
            " Unlike in the published model, the attention of all periods was computed at once, "
            "and not from the layer's own output for earlier periods."
        )
    if (power := result.details.attention_power) < 1:
        text += (
            " A reward on its entropy, which the published model lacks, kept the attention from "
            f"saturating (tempering with the power {power:.2f})."
        )
    return text


def _extensions(result: "Fit") -> str:
    if not (records := result.settings.get("extensions")):
        return ""
    unit, added = sources.unit(result.corpus), sum(record["topics"] for record in records)
    new = sum(record["documents"] for record in records)
    text = (
        f"That fit used the first {counted(len(result.corpus) - new, unit)}, which also fixed the "
        f"vocabulary. We added the other {new:,} in {counted(len(records), 'later step')}, and "
        "inferred their shares while the topics' words and the earlier shares stayed fixed."
    )
    if added:
        empty = result.details.num_empty_topics
        text += f" We allowed {counted(added, 'new topic')}, with new words, for their new themes"
        text += f"; {empty} stayed empty." if empty else "."
    if result.details.window is not None:
        text += " The attention of a new period started from that of the last fitted one"
        is_adjusted = result.details.num_citations_used > 0
        text += ", and was adjusted to its citations by EM." if is_adjusted else "."
    return text


def _combined(result: "Fit") -> str:
    if max(sizes := result.details.num_parts) < 2:
        return ""
    parts = [f"{n} topics into “{result.labels[k]}”" for k, n in enumerate(sizes) if n > 1]
    return f"We then combined {listed(parts)} by summing their shares, which left {len(sizes)}."


def _software(settings: dict[str, Any]) -> str:
    own, *others = (f"{name} {version}" for name, version in settings["versions"].items())
    return f"We used {own}, with {listed(others)}, on {used.device(settings)}."
