"""Other choices that the user could as well have made, and the fits that follow from them."""

from collections.abc import Generator
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits

import pyrotopics as pt
from pyrotopics.checks import check_count
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.building.stemming import with_stems
from pyrotopics.corpus.text.stems import has_stemmer
from pyrotopics.fitting import fit
from pyrotopics.fitting.progress import Progress
from pyrotopics.inference.methods import METHODS, Method
from pyrotopics.inference.protocol import MAX_TOPICS, TopicModel
from pyrotopics.messages import counted
from pyrotopics.reruns.consensus import default_reruns
from pyrotopics.result import Fit
from pyrotopics.runtime.threads import threaded_map

ORIGINAL = "this fit"

_BUILT_IN = ("LDA", "UTM", "CUTM", "ToT", "DTM", "ETM", "DETM", "DSNTM")
_TOPIC_FACTORS = (0.75, 1.5, 2)
_NUM_VOCABULARIES = 3
_COMMON_PART = 0.1  # of the tokens: about what a longer list of stop words would take
_RANDOM_PART = 0.8  # of the words
_MIN_STEMMED_PART = 0.05  # of the words. If stems merge fewer, they are not of that language.
_MAX_SIDE_BY_SIDE = 5_000_000  # tokens. In a larger corpus one chain uses every thread.


class Choice(NamedTuple):
    """One way to fit, which differs from the user's in one thing."""

    name: str
    model: TopicModel
    corpus: Corpus
    seed: int


def refits(
    result: Fit,
    *,
    model: TopicModel | None = None,
    threads: int | None = None,
    device: str | torch.device = "auto",
    progress: bool | None = None,
) -> dict[str, Fit]:
    """`result`, and then the fits that `robustness` would make to check it, by their names.

    Each changes one thing: the seed; the number of topics, to about 3/4, 3/2 and 2 times as many;
    or the vocabulary, to one without the rarer half of the words, one without the commonest words,
    and one of stems. Where such a vocabulary cannot be made, a random part of the words takes its
    place. All have one chain. They need only the counts, so a saved fit will do.

    Args:
        model: the one that was fitted. It is needed only if it is your own, or has your embeddings.
        threads, device, progress: as in `fit`.
    """
    return dict(each_refit(result, model=model, threads=threads, device=device, progress=progress))


def each_refit(
    result: Fit,
    *,
    model: TopicModel | None = None,
    threads: int | None = None,
    device: str | torch.device = "auto",
    progress: bool | None = None,
) -> Generator[tuple[str, Fit], None, None]:
    """`refits` one by one, so that those of a large corpus need not all be held."""
    if not isinstance(result, Fit):
        raise TypeError(f"result must be what pt.fit or pt.load returns, not {result!r}.")
    if not isinstance(model, TopicModel | None):
        raise TypeError(f"model must be a model such as pt.UTM(num_topics=20), not {model!r}.")
    if threads is not None:
        check_count("threads", threads)
    choices = _choices(result, model or _model_of(result))
    yield ORIGINAL, result

    method, reruns = _method_of(result), _reruns_of(result)
    at_once = 1
    if _runs_on_one_core(result, device):
        cores = threads or torch.get_num_threads()
        at_once = min(cores, len(choices))
        threads = cores // at_once

    def refit(choice: Choice) -> Fit:
        return fit(
            choice.model,
            choice.corpus,
            method=method,
            seed=choice.seed,
            threads=threads,
            device=device,
            progress=False,
            reruns=reruns,
        )

    # Each fit limits the threads of BLAS while it runs. Side by side, they would restore one
    # another's limits, and so this one restores the user's.
    with (
        Progress(counted(len(choices), "other fit"), 1, progress) as bar,
        threadpool_limits(1 if at_once > 1 else None),
        threaded_map(at_once) as mapped,
    ):
        for done, (choice, other) in enumerate(zip(choices, mapped(refit, choices), strict=True)):
            bar.reporter(0)((done + 1) / len(choices))
            yield choice.name, other


def is_built_in(settings: dict[str, Any]) -> bool:
    """A model of one's own may bear the name of one of ours, but hardly our settings."""
    if settings["model"] not in _BUILT_IN:
        return False
    names = {item.name for item in fields(getattr(pt, settings["model"]))}
    given = settings["settings"]
    return set(given) <= names and ("eta" in given or "separation" in given)


def _model_of(result: Fit) -> TopicModel:
    settings = result.settings
    if not is_built_in(settings) or settings["settings"].get("embeddings") is not None:
        raise ValueError(
            f"A fit does not hold all that is needed to fit {settings['description']} again. In "
            "Python, pass that model too, as in pt.robustness(result, model=model)."
        )
    return getattr(pt, settings["model"])(**settings["settings"])


def _method_of(result: Fit) -> Method:
    """The settings that were used, but for the length that several chains needed to agree."""
    settings = result.settings
    kind = METHODS[settings["method"]]
    if settings["chains"] > 1 and settings["method"] != "svi":
        return kind()
    used = settings["method_settings"]
    return kind(**{item.name: used[item.name] for item in fields(kind) if item.name in used})


def _reruns_of(result: Fit) -> int | None:
    """The user's own number, or None for the default, which depends on the number of topics."""
    settings = result.settings
    is_svi = settings["method"] == "svi"
    default = default_reruns(result.corpus, settings["settings"]["num_topics"], is_svi)
    return None if settings.get("reruns") == default else settings.get("reruns")


def _runs_on_one_core(result: Fit, device: str | torch.device) -> bool:
    is_on_cpu = str(device) == "cpu" or not torch.cuda.is_available()
    is_small = result.corpus.lengths.sum() <= _MAX_SIDE_BY_SIDE
    return bool(is_on_cpu and is_small and result.settings["method"] != "svi")


def _choices(result: Fit, model: TopicModel) -> list[Choice]:
    corpus, seed = result.corpus, result.settings["seed"]
    keywords = result.details.keywords
    size = sum(result.details.num_parts)  # with those that `extend` added, before any `combine`
    model = replace(model, num_topics=size)
    choices = [Choice(f"seed {seed + 1}", model, corpus, seed + 1)]

    least = max(len(getattr(model, "keywords", None) or ()), 2)
    sizes = {min(max(round(factor * size), least), MAX_TOPICS) for factor in _TOPIC_FACTORS}
    for other_size in sorted(sizes - {size}):
        resized = replace(model, num_topics=other_size)
        choices.append(Choice(f"{other_size} topics", resized, corpus, seed))

    kept_words = [word for words in keywords.values() for word in words]
    for name, other in _vocabularies(corpus, kept_words).items():
        own = model
        if keywords and getattr(model, "keywords", None):
            forms = other.preprocessing.forms
            shown = {topic: [forms.get(w, w) for w in words] for topic, words in keywords.items()}
            own = replace(model, keywords=shown)  # type: ignore[call-arg]
        choices.append(Choice(name, own, other, seed))
    return choices


def _vocabularies(corpus: Corpus, kept_words: list[str]) -> dict[str, Corpus]:
    """The corpus under other vocabularies, by their names. None of them loses `kept_words`."""
    frequency = corpus.counts.getnnz(0)
    is_kept = np.isin(corpus.vocabulary, kept_words)
    found = {}

    def add(name: str, keep: np.ndarray) -> None:
        keep = keep | is_kept
        if not keep.all() and np.count_nonzero(frequency[keep]) > 1:
            found[name] = _with_words(corpus, keep)

    least = int(np.median(frequency[frequency > 0])) + 1
    add(f"words in {least:,}+ documents", frequency >= least)

    order = np.argsort(-frequency, kind="stable")
    order = order[~is_kept[order]]
    tokens = corpus.period_counts.sum(0).A1[order].cumsum()
    common = order[: np.searchsorted(tokens, _COMMON_PART * corpus.lengths.sum()) + 1]
    is_common = np.isin(np.arange(len(frequency)), common)
    add(f"{counted(len(common), 'common word')} removed", ~is_common)

    if (stemmed := _stemmed(corpus)) is not None:
        found["stems"] = stemmed
    for number in range(_NUM_VOCABULARIES - len(found)):
        ranks = np.random.default_rng(number).permutation(len(frequency))
        name = f"a random {_RANDOM_PART:.0%} of the words" + (f" #{number + 1}" if number else "")
        add(name, ranks < int(_RANDOM_PART * len(ranks)))
    return found


def _stemmed(corpus: Corpus) -> Corpus | None:
    """In the language of the stop words. Without any, English is tried."""
    language = (corpus.preprocessing.stop_language or "en").split("+")[0]
    if corpus.preprocessing.stem or not has_stemmer(language):
        return None
    stemmed = with_stems(corpus, language)
    merged = 1 - len(stemmed.vocabulary) / len(corpus.vocabulary)
    return stemmed if merged >= _MIN_STEMMED_PART else None


def _with_words(corpus: Corpus, keep: np.ndarray) -> Corpus:
    """Only these words, and the documents that are left with any, or with a vector."""
    vocabulary = [word for word, is_kept in zip(corpus.vocabulary, keep, strict=True) if is_kept]
    narrowed = replace(corpus, counts=corpus.counts[:, keep], vocabulary=vocabulary)
    if narrowed.lengths.all() or corpus.document_vectors is not None:
        return narrowed
    return narrowed.take(np.flatnonzero(narrowed.lengths))
