"""Running the chains of a job, side by side where they can."""

from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Executor, ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import Any, NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from pyrotopics import ops
from pyrotopics.analysis.quality import monte_carlo
from pyrotopics.inference.job import Job
from pyrotopics.inference.mcmc.sampler import Judge, run_sampler
from pyrotopics.inference.methods import SVI, Method, Sampling
from pyrotopics.inference.protocol import Program
from pyrotopics.inference.start import Start
from pyrotopics.posterior.alignment import combine_chains, match
from pyrotopics.posterior.deviations import with_reruns
from pyrotopics.posterior.pooling import pooled_topics
from pyrotopics.posterior.posterior import Posterior
from pyrotopics.runtime import isolation
from pyrotopics.runtime.run import Run
from pyrotopics.runtime.threads import release_idle_workers, single_threaded


class Finished(NamedTuple):
    """The posterior of all chains, the settings that were used, and after SVI the program."""

    posterior: Posterior
    method: Method
    program: Program | None


def run_chains(job: Job, start: Start, runs: list[Run], common: Run) -> Finished:
    """`common` is the run of the reruns, whose deviations the posterior gets."""

    def completed(posterior: Posterior) -> Posterior:
        if start.consensus is None or posterior.reruns is not None:
            return posterior
        with ops.computing_on(common.device):
            return with_reruns(posterior, job.corpus, start.consensus, common)

    def judge(posterior: Posterior) -> tuple[Posterior, bool]:
        posterior = completed(posterior)
        return posterior, monte_carlo.is_precise(posterior, job.corpus)

    can_judge = start.consensus is not None and monte_carlo.has_trends(job.corpus)
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(job.chains_at_once) as pool:
        try:
            if isinstance(job.method, SVI):
                chains, used, programs = _train(job, start, runs, pool)
            else:
                chains, used = _sample(job, start, runs, pool, judge if can_judge else None)
                programs = []
        finally:
            runs[0].cancelled.set()
            pool.shutdown(cancel_futures=True)
    posterior = completed(combine_chains(chains, job.corpus))
    if not programs:
        return Finished(posterior, used, None)
    topics = pooled_topics(posterior, job.corpus)
    matches = [match(topics, pooled_topics(chain, job.corpus)) for chain in chains]
    nearest = int(np.argmax([overlaps.sum() for _, overlaps in matches]))
    programs[nearest].hand_over(job.order, matches[nearest][0])
    return Finished(posterior, used, programs[nearest])


def _train(job: Job, start: Start, runs: list[Run], pool: Executor) -> tuple[Any, Method, Any]:
    from pyrotopics.inference.svi.trainer import run_svi

    def train(run: Run) -> tuple[Posterior, Method, Program]:
        assert isinstance(job.method, SVI)
        with isolation.training(run.threads, run.device):
            return run_svi(job.model, job.corpus, job.method, run, start)

    if runs[0].threads > 1:
        release_idle_workers()
    chains, used, programs = zip(*_map(pool, train, runs), strict=True)
    return chains, used[0], programs


def _sample(
    job: Job, start: Start, runs: list[Run], pool: Executor, judge: Judge | None
) -> tuple[Any, Method]:
    def map_chains(advance: Callable[[int], Posterior], numbers: Iterable[int]) -> list[Posterior]:
        def on_one_thread(number: int) -> Posterior:
            torch.set_num_threads(1)  # for this thread of the pool, which ends with the fit
            return advance(number)

        if job.chains_at_once == 1:  # another thread could not use the memory that this one freed
            return list(map(advance, numbers))
        return _map(pool, on_one_thread, numbers)

    assert isinstance(job.method, Sampling)
    with single_threaded(), ops.computing_on(job.chain_device):
        return run_sampler(job.model, job.corpus, job.method, runs, start.topics, map_chains, judge)


def _map(pool: Executor, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Like `map`, but the first error is raised at once."""
    futures = [pool.submit(copy_context().run, function, item) for item in items]
    for future in wait(futures, return_when=FIRST_EXCEPTION).done:
        future.result()
    return [future.result() for future in futures]
