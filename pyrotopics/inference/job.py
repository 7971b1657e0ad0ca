"""The arguments of `fit`, checked and resolved once."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch

from pyrotopics import ops
from pyrotopics.checks import check_choice, check_count
from pyrotopics.corpus import Corpus
from pyrotopics.inference.methods import METHODS, SVI, Gibbs, Method
from pyrotopics.inference.protocol import TopicModel, changed_model
from pyrotopics.inference.resources import (
    available_memory,
    check_room,
    default_threads,
    gpu_memory,
    host_memory,
)
from pyrotopics.messages import option, warn
from pyrotopics.ops import devices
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
        device: where the reruns and the deviations are computed.
        chain_device: where the chains run. A sampler needs more of a GPU than the reruns do.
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
    chain_device: torch.device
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
        reruns = model.reruns if reruns is None else reruns
        num_reruns = _choose_reruns(model, corpus, method, reruns)
        may_fall_back = device == "auto" and not is_launched_with_others()
        device, chain_device = _choose_devices(device, method, corpus, num_reruns)
        if ops.is_gpu(device):
            needed = consensus_gpu_memory(corpus, model.num_topics, num_reruns, device)
            if ops.is_gpu(chain_device):
                needed = max(needed, gpu_memory(model, corpus, method, chains))
            if may_fall_back and needed > ops.free_memory(device):
                warn(f"{device} has less than {needed / 1e9:,.1f} GB free. Fitting on the CPU.")
                device = chain_device = ops.CPU
            else:
                check_room(model, corpus, chains, needed, ops.free_memory(device), device)
        take_turns = isinstance(method, SVI) or ops.is_gpu(chain_device)
        at_once = 1 if take_turns else min(chains, threads)
        for_reruns = consensus_memory(corpus, model.num_topics, num_reruns, threads, device)
        needed = host_memory(model, corpus, method, chains, at_once, chain_device, for_reruns)
        check_room(model, corpus, chains, needed, available_memory(), ops.CPU)

        order = _canonical_order(corpus)
        corpus = corpus if (np.diff(order) == 1).all() else corpus.take(order)
        return cls(
            model=model.prepared(corpus),
            corpus=corpus,
            order=order,
            method=method,
            seed=seed,
            chains=chains,
            threads=threads,
            device=device,
            chain_device=chain_device,
            reruns=reruns,
            num_reruns=num_reruns,
            chains_at_once=at_once,
            may_fall_back=may_fall_back and ops.is_gpu(device),
        )

    @property
    def where(self) -> str:
        """The device, as the fit's settings name it."""
        if self.chain_device == self.device:
            return str(self.device)
        return f"{self.chain_device} (reruns on {self.device})"


def _canonical_order(corpus: Corpus) -> np.ndarray:
    """The documents by period, and then by id."""
    by_id = corpus.metadata.index.argsort()
    return by_id[np.argsort(corpus.period_index[by_id], kind="stable")]


def _choose_devices(
    asked: str | torch.device, method: Method, corpus: Corpus, num_reruns: int
) -> tuple[torch.device, torch.device]:
    """Those of the reruns and of the chains."""
    is_svi = isinstance(method, SVI)
    can_use_gpu = is_svi or (isinstance(method, Gibbs) and method.parallel is not False)
    if not can_use_gpu and str(asked).startswith("cuda"):
        name = "Gibbs(parallel=False)" if isinstance(method, Gibbs) else repr(method.name)
        raise ValueError(f"{name} runs on the CPU. For a GPU, pass {option('method', 'gibbs')}.")
    is_worth_it = is_svi or corpus.lengths.sum() >= devices.GPU_FROM_TOKENS
    device = devices.choose_device(asked, can_use_gpu and bool(is_worth_it))
    if ops.has_kernels(device):
        return device, device
    cause = f"Our kernels cannot run on {device}, since {devices.missing_for_kernels(device)}."
    if is_svi:
        warn(f"{cause} It uses plain torch, which is slower.")
        return device, device
    warn(f"{cause} The sampler runs on the CPU.")
    return device if num_reruns else ops.CPU, ops.CPU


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


def _choose_reruns(model: TopicModel, corpus: Corpus, method: Method, reruns: int | None) -> int:
    is_random = getattr(model, "warm_start", True) is False
    if reruns is None:
        return 0 if is_random else default_reruns(corpus, model.num_topics, isinstance(method, SVI))
    if isinstance(reruns, bool) or reruns != 0:
        check_count("reruns, unless it is 0,", reruns, MIN_RERUNS, MAX_RERUNS)
    if reruns and is_random:
        raise ValueError(
            "With warm_start=False, as in the published settings, a fit starts at random and "
            "not from the consensus of reruns. Leave out one or the other."
        )
    return int(reruns)
