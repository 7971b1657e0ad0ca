"""Every upgrade of an old format. Nothing outside `storage` knows a version.

A step changes, in place, the tree of a file that is older than the format under which the step is
listed. Steps run in the order of their lists.
"""

from collections.abc import Callable
from typing import Any

from pyrotopics.archive import Tree
from pyrotopics.inference.job import Job
from pyrotopics.storage.upgrades import checkpoints, covariates, fits

FORMAT_VERSION = 4
# What `resumed_job` notes in an old checkpoint, and a fit passes on to those that it writes.
BEGAN_WITH = ("has_first_design", "has_first_rules", "has_fixed_scale", "learns_from_vectors")

Steps = dict[int, list[Callable[..., None]]]


def _carry_over_first_guides(state: Tree, job: Job) -> None:
    from pyrotopics.storage.upgrades import first_guides  # which imports the neural models

    first_guides.name_the_moments(state, job)
    first_guides.rename(state, job)
    first_guides.fold_in_trend_network(state, job)


# These take a saved fit.
_FITS: Steps = {
    2: [fits.add_what_format_1_lacks, fits.keep_first_labels],
    3: [
        fits.keep_labels_with_phrases,
        fits.split_estimates,
        covariates.store_the_design,
        fits.remember_dropped_copies,
    ],
    4: [covariates.keep_first_rules],
}
# These take a checkpoint and today's `Job`, and restate the checkpoint's "job" in today's terms.
_JOBS: Steps = {
    2: [checkpoints.go_on_without_reruns],
    3: [checkpoints.name_the_reruns, checkpoints.stay_in_the_first_stage],
    4: [checkpoints.restate_settings],
}
# These take the state of SVI and today's `Job`, once that is known to be the checkpoint's.
_TRAINING: Steps = {
    2: [_carry_over_first_guides],
    3: [],
    4: [],
}


def upgraded_fit(fit: Tree, version: int) -> Tree:
    """A saved fit of this version, in today's format."""
    _apply(_FITS, version, fit)
    return fit


def resumed_job(job: Job, checkpoint: Tree, version: int) -> Job:
    """The job as this checkpoint began it, with the design and the defaults of that time."""
    if version < 3:
        checkpoint["has_first_design"] = True
    if version < 4:
        checkpoint["has_first_rules"] = True
        checkpoint["has_fixed_scale"] = checkpoints.has_default_scale(checkpoint)
        checkpoint["learns_from_vectors"] = True
    if checkpoint.get("has_fixed_scale"):
        job = checkpoints.with_fixed_scale(job)
    if checkpoint.get("learns_from_vectors"):
        job = checkpoints.without_leading_vectors(job)
    if checkpoint.get("has_first_design"):
        return covariates.with_design_of_format(job, 2)
    if checkpoint.get("has_first_rules"):
        return covariates.with_design_of_format(job, 3)
    return job


def upgraded_checkpoint(
    checkpoint: Tree, version: int, job: Job, check: Callable[[dict[str, str]], None]
) -> Tree:
    """A checkpoint of this version, in today's format, if its job passes the `check`."""
    _apply(_JOBS, version, checkpoint, job)
    check(checkpoint["job"])
    state = checkpoint.get("state", {})
    if "moments" in state and version < FORMAT_VERSION:
        _apply(_TRAINING, version, state, job)
        checkpoints.add_new_parameters(state, job)
        if version == 1:
            from pyrotopics.storage.upgrades import first_guides

            first_guides.follow_recurrent_attention(state, job)
    return checkpoint


def _apply(steps: Steps, version: int, *arguments: Any) -> None:
    for later in range(version + 1, FORMAT_VERSION + 1):
        for step in steps[later]:
            step(*arguments)
