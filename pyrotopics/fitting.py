"""`fit`: check the job, run its chains, and put their answers together."""

import hashlib
import os
import sys
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from pyrotopics.checks import check_choice, check_count
from pyrotopics.corpus import Corpus
from pyrotopics.inference.methods import METHODS, SVI, Method
from pyrotopics.inference.protocol import TopicModel
from pyrotopics.inference.provenance import Provenance, describe
from pyrotopics.inference.resources import check_memory, choose_device, default_threads
from pyrotopics.inference.svi.trainer import run_svi
from pyrotopics.posterior.alignment import combine_chains
from pyrotopics.posterior.deviations import with_reruns
from pyrotopics.posterior.posterior import Posterior
from pyrotopics.reruns.consensus import (
    MAX_RERUNS,
    MIN_RERUNS,
    Consensus,
    consensus_memory,
    default_reruns,
    find_consensus,
)
from pyrotopics.result import Fit
from pyrotopics.runtime import isolation
from pyrotopics.runtime.checkpoint import VERSION, Checkpoint
from pyrotopics.runtime.distributed import ProcessGroup
from pyrotopics.runtime.run import Run
from pyrotopics.storage.first_guides import resumable

MAX_CHAINS = 64


def fit(
    model: TopicModel,
    corpus: Corpus,
    *,
    method: str | Method | None = None,
    seed: int = 0,
    chains: int = 1,
    threads: int | None = None,
    device: str | torch.device = "auto",
    progress: bool | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    reruns: int | None = None,
) -> Fit:
    """Fit `model` to `corpus`. Neither is changed, nor is any global random state.

    Args:
        method: "gibbs", "mh", "svi", or a settings object. By default the model's best.
        seed: the same seed gives the same result on the CPU, whatever the order of the documents.
        chains: runs from the same start, whose topics are then aligned. For SVI each is a
            separate fit.
        threads: CPU threads, by default as many as torch uses. Samplers give one result for any.
        device: where SVI runs: "cpu", "cuda", "cuda:1", or "auto" for a GPU if there is one.
        progress: show a progress bar; by default in terminals and notebooks.
        checkpoint: a file that is kept up to date while fitting. After an interruption, the same
            call resumes from it and ends with the result of an unbroken run.
        reruns: how many quick fits on subsamples to make. Their consensus is the start, so that
            another seed finds the same topics, and their spread gives the rerun intervals. The
            default is 96, or fewer with over 33 topics. With 0 there is neither.

    Under `torchrun`, the processes share the work of SVI, and each gets the whole result.
    """
    started = time.perf_counter()
    check_job(model, corpus)
    check_count("seed", seed, least=0)
    check_count("chains", chains, most=MAX_CHAINS)
    method = choose_method(model, method)
    threads = default_threads(model, corpus, method) if threads is None else threads
    check_count("threads", threads)
    place = choose_device(device, method)
    at_once = 1 if isinstance(method, SVI) else min(chains, threads)
    num_reruns = choose_reruns(model, corpus, reruns)
    for_reruns = consensus_memory(corpus, model.num_topics, num_reruns, threads)
    check_memory(model, corpus, method, chains, at_once, place, for_reruns)

    order = np.lexsort((corpus.metadata.index.argsort().argsort(), corpus.period_index))
    is_sorted = bool((np.diff(order) == 1).all())
    ordered = corpus if is_sorted else corpus.take(order)
    checkpoints = _checkpoints(checkpoint, chains, model, ordered, method, seed, reruns)
    began = _how_it_began(checkpoints, num_reruns)
    num_reruns, is_old = began["reruns"], began["format"] == 1 and isinstance(method, SVI)
    processes = ProcessGroup.join(place) if isinstance(method, SVI) else ProcessGroup()
    root = np.random.SeedSequence(seed)
    common, progress = (
        Run(root, threads, place, processes=processes),
        progress if processes.rank == 0 else False,
    )

    consensus, hints = None, model.hints(ordered)
    if num_reruns:
        with _Progress("Reruns", 1, progress) as bar, threadpool_limits(1):
            run = replace(common, report=bar.reporter(0), checkpoint=checkpoints[0])
            consensus = find_consensus(ordered, model.num_topics, num_reruns, run, hints)
    common = replace(common, threads=threads // at_once)
    with _Progress(type(model).__name__, chains, progress) as bar:
        runs = [
            replace(common, seed=stream, report=bar.reporter(chain), checkpoint=checkpoints[chain])
            for chain, stream in enumerate(root.spawn(chains))
        ]
        built = resumable(model, ordered, list(filter(None, checkpoints))) if is_old else model
        finished = _run_chains(built, ordered, method, runs, at_once, consensus)

    used, posterior = finished[0][1], combine_chains([chain for chain, _ in finished], ordered)
    del finished
    if consensus is not None:
        with threadpool_limits(1):
            posterior = with_reruns(posterior, ordered, consensus, threads, place)
    if not is_sorted:
        posterior = posterior.with_documents(order.argsort())
    seconds = time.perf_counter() - started
    provenance = Provenance.of(model, used, seed, chains, place, seconds, num_reruns)
    return Fit(corpus, posterior, provenance, posterior.keywords and posterior.keywords.labels)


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


def choose_method(model: TopicModel, method: str | Method | None) -> Method:
    chosen = method if method is not None else model.training or model.methods[0]
    name = chosen.name if isinstance(chosen, Method) else chosen
    check_choice(f"{type(model).__name__}'s method", name, model.methods)
    settings = chosen if isinstance(chosen, Method) else METHODS[name]()
    if model.training is not None and type(model.training) is type(settings):
        return settings.completed_by(model.training)
    return settings


def choose_reruns(model: TopicModel, corpus: Corpus, reruns: int | None) -> int:
    reruns = model.reruns if reruns is None else reruns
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


def _how_it_began(checkpoints: list[Checkpoint | None], num_reruns: int) -> dict[str, int]:
    """A fit goes on with the guides and the reruns that it began with."""
    parts = [checkpoint.parts for checkpoint in checkpoints if checkpoint]
    began = next(
        (part["began"] for part in parts if part), {"format": VERSION, "reruns": num_reruns}
    )
    for part in parts:
        part["began"] = began
    return began


def _checkpoints(
    path: Any,
    chains: int,
    model: TopicModel,
    corpus: Corpus,
    method: Method,
    seed: int,
    reruns: int | None,
) -> list[Checkpoint | None]:
    """The first chain saves to `path`, and the others beside it."""
    if path is None:
        return [None] * chains
    path = Path(path).expanduser()
    if not path.parent.is_dir() or path.is_dir():
        raise ValueError(f"checkpoint must be a file in a folder that exists, not {path}.")
    counts, words = corpus.counts, np.frombuffer("\n".join(corpus.vocabulary).encode(), np.uint8)
    arrays = [words, counts.indptr, counts.indices, counts.data, corpus.period_index, corpus.links]
    job = {
        "input of vectors, covariates or dates": _digest(model.inputs(corpus)),
        "corpus": f"{_digest(arrays)} in {len(corpus.timeline)} periods",
        "model": describe(model, fingerprint=True),
        "method": repr(method),
        "seed": str(seed),
        "reruns": str(model.reruns if reruns is None else reruns),
    }
    names = [path.name, *(f"{path.name}.chain{chain}" for chain in range(1, chains))]
    return [Checkpoint(path.with_name(name), job) for name in names]


def _digest(arrays: list[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _run_chains(
    model: TopicModel,
    corpus: Corpus,
    method: Any,
    runs: list[Run],
    at_once: int,
    consensus: Consensus | None,
) -> list[tuple[Posterior, Method]]:
    def run_chain(run: Run) -> tuple[Posterior, Method]:
        if isinstance(method, SVI):
            with isolation.training(run.threads, run.device):
                return run_svi(model, corpus, method, run, consensus)
        from pyrotopics.inference.mcmc.sampler import run_sampler  # numba is slow to import

        with threadpool_limits(1, "openmp"):
            return run_sampler(model, corpus, method, run, consensus)

    with threadpool_limits(1, "blas"), ThreadPoolExecutor(at_once) as pool:
        try:
            futures = [pool.submit(copy_context().run, run_chain, run) for run in runs]
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
            return [future.result() for future in futures]
        finally:
            runs[0].cancelled.set()
            pool.shutdown(cancel_futures=True)


class _Progress(tqdm):
    """One bar for all chains, with the time that is left."""

    def __init__(self, name: str, chains: int, show: bool | None) -> None:
        check_choice("progress", show, (None, True, False))
        if show is None:
            show = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed} done, {remaining} left"
        super().__init__(
            desc=name, total=1000, disable=not show, bar_format=layout, mininterval=0.5
        )
        self._fractions = [0.0] * chains

    def reporter(self, chain: int) -> Any:
        def report(fraction: float) -> None:
            with self.get_lock():
                self._fractions[chain] = max(fraction, self._fractions[chain])
                self.update(int(1000 * np.mean(self._fractions)) - self.n)

        return report
