"""Running the chains of a job, side by side where they can."""

from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextvars import copy_context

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
            futures = [pool.submit(copy_context().run, _run_chain, job, start, run) for run in runs]
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
        finally:
            runs[0].cancelled.set()
            pool.shutdown(cancel_futures=True)
    chains, used = zip(*(future.result() for future in futures), strict=True)
    return combine_chains(chains, job.corpus), used[0]


def _run_chain(job: Job, start: Start, run: Run) -> tuple[Posterior, Method]:
    if isinstance(job.method, SVI):
        with isolation.training(run.threads, run.device):
            return run_svi(job.model, job.corpus, job.method, run, start)
    from pyrotopics.inference.mcmc.sampler import run_sampler  # numba is slow to import

    assert isinstance(job.method, Sampling)
    with threadpool_limits(1, "openmp"):
        return run_sampler(job.model, job.corpus, job.method, run, start)
