"""Running the chains of a job, side by side where they can."""

from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Executor, ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import Any

from threadpoolctl import threadpool_limits

from pyrotopics.inference.job import Job
from pyrotopics.inference.methods import SVI, Method, Sampling
from pyrotopics.inference.start import Start
from pyrotopics.inference.svi.trainer import run_svi
from pyrotopics.posterior.alignment import combine_chains
from pyrotopics.posterior.posterior import Posterior
from pyrotopics.runtime import isolation
from pyrotopics.runtime.run import Run


def run_chains(job: Job, start: Start, runs: list[Run]) -> tuple[Posterior, Method]:
    """The posterior of all chains, and the settings that were used."""
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(job.chains_at_once) as pool:
        try:
            engine = _train if isinstance(job.method, SVI) else _sample
            chains, used = engine(job, start, runs, pool)
        finally:
            runs[0].cancelled.set()
            pool.shutdown(cancel_futures=True)
    return combine_chains(chains, job.corpus), used


def _train(job: Job, start: Start, runs: list[Run], pool: Executor) -> tuple[Any, Method]:
    def train(run: Run) -> tuple[Posterior, Method]:
        assert isinstance(job.method, SVI)
        with isolation.training(run.threads, run.device):
            return run_svi(job.model, job.corpus, job.method, run, start)

    chains, used = zip(*_map(pool, train, runs), strict=True)
    return chains, used[0]


def _sample(job: Job, start: Start, runs: list[Run], pool: Executor) -> tuple[Any, Method]:
    from pyrotopics.inference.mcmc.sampler import run_sampler  # numba is slow to import

    def map_chains(advance: Callable[[int], Posterior], numbers: Iterable[int]) -> list[Posterior]:
        def on_one_thread(number: int) -> Posterior:
            with threadpool_limits(1, "openmp"):
                return advance(number)

        return _map(pool, on_one_thread, numbers)

    assert isinstance(job.method, Sampling)
    with threadpool_limits(1, "openmp"):
        return run_sampler(job.model, job.corpus, job.method, runs, start.topics, map_chains)


def _map(pool: Executor, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Like `map`, but the first error is raised at once."""
    futures = [pool.submit(copy_context().run, function, item) for item in items]
    for future in wait(futures, return_when=FIRST_EXCEPTION).done:
        future.result()
    return [future.result() for future in futures]
