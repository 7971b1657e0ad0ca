"""The files of a job's checkpoints, which only the same job may use."""

import hashlib
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from pyrotopics import archive
from pyrotopics.inference.job import Job
from pyrotopics.inference.methods import Sampling
from pyrotopics.inference.provenance import describe
from pyrotopics.runtime.checkpoint import Checkpoint
from pyrotopics.storage.upgrades import BEGAN_WITH, FORMAT_VERSION, resumed_job, upgraded_checkpoint


def open_checkpoints(path: str | os.PathLike[str], job: Job) -> tuple[Job, list[Checkpoint]]:
    """The job as it began, and each chain's checkpoint. The first is `path`, with others beside."""
    path = Path(path).expanduser()
    if not path.parent.is_dir() or path.is_dir():
        raise ValueError(f"checkpoint must be a file in a folder that exists, not {path}.")
    paths = [path, *(path.with_name(f"{path.name}.chain{n}") for n in range(1, job.chains))]
    files = {
        p: archive.read(p, kind="checkpoint", version=FORMAT_VERSION) for p in paths if p.exists()
    }
    job = resumed_job(job, *next(iter(files.values()))) if files else job
    identity = _identity(job)
    saved = [_checked(own, *files[own], job, identity) if own in files else {} for own in paths]
    # A fit goes on with the reruns that it began with, whatever the default is by now.
    num_reruns = next((parts["num_reruns"] for parts in saved if parts), job.num_reruns)
    began = {"job": identity, "num_reruns": num_reruns}
    began |= {name: any(parts.get(name) for parts in saved) for name in BEGAN_WITH}
    return replace(job, num_reruns=num_reruns), [
        Checkpoint(
            parts | began,
            partial(archive.write, own, kind="checkpoint", version=FORMAT_VERSION),
        )
        for own, parts in zip(paths, saved, strict=True)
    ]


def _identity(job: Job) -> dict[str, str]:
    """What must be equal for a chain to resume, under names that an error can show."""
    corpus, counts = job.corpus, job.corpus.counts
    words = np.frombuffer("\n".join(corpus.vocabulary).encode(), np.uint8)
    arrays = [words, counts.indptr, counts.indices, counts.data, corpus.period_index, corpus.links]
    return {
        "input of vectors, covariates or dates": _digest(job.model.inputs(corpus)),
        "corpus": f"{_digest(arrays)} in {len(corpus.timeline)} periods",
        "model": describe(job.model, fingerprint=True),
        "method": repr(job.method),
        "number of chains": _chains(job),
        "seed": str(job.seed),
        "reruns": str(job.reruns),
    }


def _chains(job: Job) -> str:
    """As much of their number as matters: it sets a sampler's start, and an adaptive length."""
    if not isinstance(job.method, Sampling):
        return "any"
    return str(job.chains) if job.method.is_adaptive or job.chains == 1 else "several"


def _digest(arrays: list[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _checked(
    path: Path, parts: archive.Tree, version: int, job: Job, identity: dict[str, str]
) -> archive.Tree:
    def check(saved: dict[str, str]) -> None:
        if changed := [name for name in saved if saved[name] != identity.get(name)]:
            raise ValueError(
                f"The checkpoint {path} is from a fit with another {' and '.join(changed)}. "
                "Repeat that fit to resume it, or name another file to start afresh."
            )

    parts = upgraded_checkpoint(parts, version, job, check)
    with archive.reading(path, "checkpoint"):
        _check_shapes(parts, job)
    return parts


def _check_shapes(parts: archive.Tree, job: Job) -> None:
    """Compiled loops and the fused optimiser trust the shapes of their arrays."""
    shape, state = (job.model.num_topics, len(job.corpus.vocabulary)), parts.get("state", {})
    if "consensus" in parts and parts["consensus"]["reruns"].shape[1:] != shape:
        raise ValueError("its reruns have the wrong shape")
    for name, moments in state.get("moments", {}).items():
        if any(
            moments[key].shape != state["program"][name].shape for key in moments if key != "step"
        ):
            raise ValueError(f"the optimiser's moments of {name} have the wrong shape")
