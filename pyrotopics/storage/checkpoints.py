"""The files of a job's checkpoints, which only the same job may use."""

import hashlib
import os
from functools import partial
from pathlib import Path

import numpy as np

from pyrotopics import archive
from pyrotopics.inference.job import Job
from pyrotopics.inference.methods import Sampling
from pyrotopics.inference.provenance import describe
from pyrotopics.runtime.checkpoint import Checkpoint
from pyrotopics.storage.upgrades import FORMAT_VERSION, upgraded_checkpoint


def open_checkpoints(path: str | os.PathLike[str], job: Job) -> list[Checkpoint]:
    """One for each chain. The first saves to `path`, and the others beside it."""
    path = Path(path).expanduser()
    if not path.parent.is_dir() or path.is_dir():
        raise ValueError(f"checkpoint must be a file in a folder that exists, not {path}.")
    paths = [path, *(path.with_name(f"{path.name}.chain{n}") for n in range(1, job.chains))]
    identity = _identity(job)
    saved = [_read(own, job, identity) if own.exists() else {} for own in paths]
    # A fit goes on with the reruns that it began with, whatever the default is by now.
    num_reruns = next((parts["num_reruns"] for parts in saved if parts), job.num_reruns)
    return [
        Checkpoint(
            parts | {"job": identity, "num_reruns": num_reruns},
            partial(archive.write, own, kind="checkpoint", version=FORMAT_VERSION),
        )
        for own, parts in zip(paths, saved, strict=True)
    ]


def _identity(job: Job) -> dict[str, str]:
    """What must be equal for a chain to resume, under names that an error can show."""
    corpus, counts = job.corpus, job.corpus.counts
    words = np.frombuffer("\n".join(corpus.vocabulary).encode(), np.uint8)
    arrays = [words, counts.indptr, counts.indices, counts.data, corpus.period_index, corpus.links]
    is_adaptive = isinstance(job.method, Sampling) and job.method.is_adaptive
    return {
        "input of vectors, covariates or dates": _digest(job.model.inputs(corpus)),
        "corpus": f"{_digest(arrays)} in {len(corpus.timeline)} periods",
        "model": describe(job.model, fingerprint=True),
        "method": repr(job.method),
        "number of chains": str(job.chains) if is_adaptive else "any",  # it sets their length
        "seed": str(job.seed),
        "reruns": str(job.reruns),
    }


def _digest(arrays: list[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _read(path: Path, job: Job, identity: dict[str, str]) -> archive.Tree:
    def check(saved: dict[str, str]) -> None:
        if changed := [name for name in saved if saved[name] != identity.get(name)]:
            raise ValueError(
                f"The checkpoint {path} is from a fit with another {' and '.join(changed)}. "
                "Repeat that fit to resume it, or name another file to start afresh."
            )

    parts, version = archive.read(path, kind="checkpoint", version=FORMAT_VERSION)
    return upgraded_checkpoint(parts, version, job, check)
