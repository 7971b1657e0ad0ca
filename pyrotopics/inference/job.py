"""The arguments of `fit`, checked and resolved once."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch

from pyrotopics import ops
from pyrotopics.checks import check_choice, check_count
from pyrotopics.corpus import Corpus
from pyrotopics.inference.methods import METHODS, SVI, Method, Sampling
from pyrotopics.inference.protocol import TopicModel, changed_model
from pyrotopics.inference.resources import check_memory, default_threads
from pyrotopics.messages import warn
from pyrotopics.ops.devices import choose_device
from pyrotopics.reruns.consensus import (
    MAX_RERUNS,
    MIN_RERUNS,
    consensus_gpu_memory,
    consensus_memory,
    default_reruns,
)
from pyrotopics.runtime.distributed import is_launched_with_others

MAX_CHAINS = 64


@dataclass(frozen=True)
class Job:
    """What is to be fitted, and how.

    Attributes:
        model: the model, which has worked out its features and keywords for `corpus`.
        corpus: the documents, by period and then by id, so that their given order plays no part.
        order: the row of each of them in the user's corpus.
        method: the settings that the user or the model chose. The engine fills in the rest.
        reruns: the number that was asked for, if any.
        num_reruns: the number to make.
        chains_at_once: how many chains run side by side.
        may_fall_back: whether the job runs on a GPU that the user did not ask for.
    """

    model: TopicModel
    corpus: Corpus
    order: np.ndarray
    method: Method
    seed: int
    chains: int
    threads: int
    device: torch.device
    reruns: int | None
    num_reruns: int
    chains_at_once: int
    may_fall_back: bool

    @classmethod
    def of(
        cls,
        model: TopicModel,
        corpus: Corpus,
        method: str | Method | None,
        seed: int,
        chains: int,
        threads: int | None,
        device: str | torch.device,
        reruns: int | None,
    ) -> Self:
        """A job that cannot run is refused before any of it is built."""
        check_job(model, corpus)
        check_count("seed", seed, least=0)
        check_count("chains", chains, most=MAX_CHAINS)
        method = choose_method(model, corpus, method)
        threads = default_threads(model, corpus, method) if threads is None else threads
        check_count("threads", threads)
        is_auto, device = device == "auto", choose_device(device, isinstance(method, SVI))
        at_once = 1 if isinstance(method, SVI) else min(chains, threads)
        reruns = model.reruns if reruns is None else reruns
        num_reruns = _choose_reruns(model, corpus, reruns)
        may_fall_back, on_gpu = is_auto and not is_launched_with_others(), 0
        if device.type == "cuda":
            for_reruns = consensus_gpu_memory(corpus, model.num_topics, num_reruns, device)
            on_gpu = max(model.memory(corpus, method), for_reruns)
            if may_fall_back and on_gpu > ops.free_memory(device):
                warn(f"{device} has less than {on_gpu / 1e9:,.1f} GB free. Fitting on the CPU.")
                device = torch.device("cpu")
        for_reruns = consensus_memory(corpus, model.num_topics, num_reruns, threads, device)
        in_memory = chains if isinstance(method, Sampling) and method.is_adaptive else at_once
        check_memory(model, corpus, method, chains, in_memory, device, for_reruns, on_gpu)

        order = np.lexsort((corpus.metadata.index.argsort().argsort(), corpus.period_index))
        corpus = corpus if (np.diff(order) == 1).all() else corpus.take(order)
        how = method, seed, chains, threads, device, reruns, num_reruns, at_once
        return cls(
            model.prepared(corpus), corpus, order, *how, may_fall_back and device.type == "cuda"
        )


def check_job(model: Any, corpus: Any) -> None:
    """Refuse a model and a corpus that do not go together."""
    if not isinstance(model, TopicModel):
        raise TypeError(f"model must be a model such as pt.UTM(num_topics=20), not {model!r}.")
    if not isinstance(corpus, Corpus):
        raise TypeError(
            f"corpus must be a pt.Corpus, not a {type(corpus).__name__}. Make one with "
            "pt.read_corpus, or with pt.Corpus.from_frame, from_texts or from_counts."
        )
    name, static = type(model).__name__, "or use a static model such as LDA"
    if model.over_time and not corpus.timeline.dated:
        raise ValueError(f"{name} needs dated documents. Give the corpus times, {static}.")
    if model.over_time and len(np.unique(corpus.period_index)) < 2:
        label = corpus.timeline.labels[corpus.period_index[0]]
        raise ValueError(
            f"{name} needs at least two periods, but all documents are in {label}. "
            f"Give the corpus a shorter period, {static}."
        )


def choose_method(model: TopicModel, corpus: Corpus, method: str | Method | None) -> Method:
    usable = model.usable_methods(corpus)
    chosen = method if method is not None else model.training or usable[0]
    name = chosen.name if isinstance(chosen, Method) else chosen
    check_choice(f"{type(model).__name__}'s method", name, model.methods)
    if name not in usable:
        raise ValueError(changed_model(name))
    settings = chosen if isinstance(chosen, Method) else METHODS[name]()
    if model.training is not None and type(model.training) is type(settings):
        return settings.completed_by(model.training)
    return settings


def _choose_reruns(model: TopicModel, corpus: Corpus, reruns: int | None) -> int:
    is_random = getattr(model, "warm_start", True) is False
    if reruns is None:
        return 0 if is_random else default_reruns(corpus, model.num_topics)
    if isinstance(reruns, bool) or reruns != 0:
        check_count("reruns, unless it is 0,", reruns, MIN_RERUNS, MAX_RERUNS)
    if reruns and is_random:
        raise ValueError(
            "With warm_start=False, as in the published settings, a fit starts at random and "
            "not from the consensus of reruns. Leave out one or the other."
        )
    return int(reruns)
