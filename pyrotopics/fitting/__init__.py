"""`fit`: check the job, run its chains, and put their answers together."""

import os
import time
from dataclasses import replace

import numpy as np
import torch

from pyrotopics import ops
from pyrotopics.corpus import Corpus
from pyrotopics.fitting.chains import Finished, run_chains
from pyrotopics.fitting.progress import Progress
from pyrotopics.inference.job import Job
from pyrotopics.inference.methods import SVI, Method
from pyrotopics.inference.protocol import TopicModel
from pyrotopics.inference.provenance import Provenance, describe_call
from pyrotopics.inference.start import Start
from pyrotopics.messages import warn
from pyrotopics.reruns.consensus import find_consensus
from pyrotopics.result import Fit
from pyrotopics.runtime.checkpoint import Checkpoint
from pyrotopics.runtime.distributed import ProcessGroup
from pyrotopics.runtime.isolation import keep_freed_memory
from pyrotopics.runtime.run import Run
from pyrotopics.storage.checkpoints import open_checkpoints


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
        chains: runs from the same start, whose topics are then aligned. Unless `method` gives a
            length, a sampler's chains go on until they agree, which can take 15 times as long.
            For SVI each is a separate fit.
        threads: CPU threads, by default as many as torch uses, within a container's quota.
            Samplers give one result for any.
        device: "cpu", "cuda", "cuda:1", or "auto" for a GPU if there is one. Under "auto" Gibbs
            takes it from 200,000 tokens on. Metropolis-Hastings runs on the CPU.
        progress: show a progress bar; by default in terminals and notebooks.
        checkpoint: a file that is kept up to date while fitting. After an interruption, the same
            call resumes from it and ends with the result of an unbroken run.
        reruns: how many quick fits on subsamples to make. Their consensus is the start, so that
            another seed finds the same topics, and their spread gives the rerun intervals. The
            default is 80 for a sampler and 128 for SVI, or fewer with many topics. With 0 there
            is neither.

    Under `torchrun`, the processes share the work of SVI, and each gets the whole result.
    """
    started = time.perf_counter()
    job = Job.of(model, corpus, method, seed, chains, threads, device, reruns)
    try:
        job, (posterior, used, program) = _run_or_resume(job, checkpoint, progress)
    except (RuntimeError, MemoryError, FloatingPointError) as error:
        if not job.may_fall_back:
            raise
        warn(f"Fitting on the CPU, since the fit failed on {job.device}: {error}")
        job = Job.of(model, corpus, method, seed, chains, threads, "cpu", reruns)
        job, (posterior, used, program) = _run_or_resume(job, checkpoint, progress)
    if job.corpus is not corpus:
        posterior = posterior.with_documents(job.order.argsort())
    seconds = time.perf_counter() - started
    provenance = Provenance.of(model, used, seed, chains, job.where, seconds, job.num_reruns)
    provenance = replace(
        provenance, call=describe_call(model, method, seed, chains, device, reruns)
    )
    names = {} if posterior.keywords is None else posterior.keywords.labels
    return Fit(corpus, posterior, provenance, names, program=program)


def _run_or_resume(
    job: Job, checkpoint: str | os.PathLike[str] | None, progress: bool | None
) -> tuple[Job, Finished]:
    job, saved = (job, []) if checkpoint is None else open_checkpoints(checkpoint, job)
    return job, _run(job, [*saved] or [None] * job.chains, progress)


def _run(job: Job, checkpoints: list[Checkpoint | None], progress: bool | None) -> Finished:
    """The reruns, the chains from their consensus, and then the documents' deviations."""
    keep_freed_memory(8)
    processes = ProcessGroup.join(job.device) if isinstance(job.method, SVI) else ProcessGroup()
    progress = progress if processes.rank == 0 else False
    common = Run(np.random.SeedSequence(job.seed), job.threads, job.device, processes=processes)
    model, corpus, consensus = job.model, job.corpus, None
    if job.num_reruns:
        with Progress("Reruns", 1, progress) as bar, ops.computing_on(job.device):
            run = replace(common, report=bar.reporter(0), checkpoint=checkpoints[0])
            side = model.side_information(corpus)
            consensus = find_consensus(corpus, model.num_topics, job.num_reruns, run, side)

    each = replace(common, threads=job.threads // job.chains_at_once, device=job.chain_device)
    with Progress(type(model).__name__, job.chains, progress) as bar:
        runs = [
            replace(each, seed=stream, report=bar.reporter(chain), checkpoint=checkpoints[chain])
            for chain, stream in enumerate(common.seed.spawn(job.chains))
        ]
        posterior, used, program = run_chains(job, Start(consensus), runs, common)
    return Finished(replace(posterior, device=str(job.device)), used, program)
