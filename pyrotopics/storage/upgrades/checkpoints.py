"""The steps that upgrade a checkpoint's job, and that fit its state to today's program."""

import ast
from dataclasses import fields, replace
from typing import Any

import torch

from pyrotopics.archive import Tree
from pyrotopics.inference.job import Job
from pyrotopics.inference.protocol import Program
from pyrotopics.inference.provenance import describe
from pyrotopics.models.dirichlet import RegressionModel
from pyrotopics.models.utm import UTM
from pyrotopics.runtime.isolation import own_random_state
from pyrotopics.shares.features import features_of

_FIRST_ALPHA_SCALE = 0.1
# The defaults of the releases' models, but for those that were None.
_DEFAULTS = {
    "alpha_scale": _FIRST_ALPHA_SCALE,
    "markov": False,
    "diagonal": 100.0,
    "off_diagonal": 5.0,
    "separation": 0.6,
    "warm_start": True,
    "published": False,
    "train_embeddings": True,
    "attention": True,
}


def go_on_without_reruns(checkpoint: Tree, job: Job) -> None:
    checkpoint["job"]["reruns"] = "0" if job.reruns == 0 else "None"
    checkpoint["began"] = {"reruns": 0}


def name_the_reruns(checkpoint: Tree, job: Job) -> None:
    checkpoint["num_reruns"] = checkpoint.pop("began")["reruns"]


def has_default_scale(checkpoint: Tree) -> bool:
    """Whether its call gave neither `alpha` nor `alpha_scale`."""
    settings = _parsed(checkpoint["job"]["model"])[1]
    return not settings.keys() & {"alpha", "alpha_scale"}


def with_fixed_scale(job: Job) -> Job:
    """Before format 4, UTM and CUTM did not learn `alpha_scale` by default."""
    if not isinstance(job.model, UTM) or job.model.alpha_scale is not None:
        return job
    model = replace(job.model, alpha_scale=_FIRST_ALPHA_SCALE)
    return replace(job, model=model.prepared(job.corpus))


def restate_settings(checkpoint: Tree, job: Job) -> None:
    """The same call is the same job, although fields were added and defaults have changed."""
    saved = checkpoint["job"]
    today = {"model": describe(job.model, fingerprint=True), "method": repr(job.method)}
    for name, settings in {"model": job.model, "method": job.method}.items():
        if saved[name] != today[name] and _is_same_call(saved[name], today[name], settings):
            saved[name] = today[name]


def _is_same_call(old: str, new: str, settings: Any) -> bool:
    """A description such as "UTM(20, markov=True)" may leave out what was the default then."""
    (head, before), (new_head, now) = _parsed(old), _parsed(new)
    defaults = {item.name: repr(item.default) for item in fields(settings)}
    return head == new_head and all(
        now.get(name, defaults.get(name)) == before[name]
        if name in before
        else now[name] in (defaults.get(name), repr(_DEFAULTS.get(name)))
        for name in before | now
    )


def _parsed(description: str) -> tuple[list[str], dict[Any, str]]:
    """The class with its number of topics, and the text of each setting. Nothing is evaluated."""
    call: Any = ast.parse(description, mode="eval").body
    settings = {keyword.arg: ast.unparse(keyword.value) for keyword in call.keywords}
    return [ast.unparse(node) for node in (call.func, *call.args)], settings


def stay_in_the_first_stage(checkpoint: Tree, job: Job) -> None:
    """A sampler's chain had only one."""
    if "kernel" in checkpoint.get("state", {}):
        checkpoint["state"]["later_stages"] = []


def add_new_parameters(state: Tree, job: Job) -> None:
    """What today's program has, and the old one had not, begins where it does in a new fit."""
    new = {name: value.numpy() for name, value in built(job).state_dict().items()}
    state["program"] = new | state["program"]


def built(job: Job) -> Program:
    with own_random_state():
        torch.default_generator.manual_seed(0)
        return job.model.build(job.corpus)


def without_leading_vectors(job: Job) -> Job:
    """Before format 4, the coefficients of document vectors were always learned."""
    model = job.model
    if not isinstance(model, RegressionModel) or job.corpus.document_vectors is None:
        return job
    features = features_of(job.corpus, model.covariates, model.num_topics)
    return replace(job, model=model.with_features(job.corpus, features))
