"""Every upgrade of an old format. Nothing outside this folder knows a version.

A step changes, in place, the tree of a file that is older than the format under which the step is
listed. Steps run in the order of their lists.
"""

from collections.abc import Callable

import numpy as np

from pyrotopics.archive import Tree
from pyrotopics.posterior.attention import Attention
from pyrotopics.posterior.posterior import FAMILIES

FORMAT_VERSION = 3

Step = Callable[[Tree], None]


def upgraded_fit(tree: Tree, version: int) -> Tree:
    """A saved fit of this version, in today's format."""
    steps: dict[int, list[Step]] = {
        2: [_without_reruns],
        3: [_typed_parts],
    }
    for later in range(version + 1, FORMAT_VERSION + 1):
        for step in steps[later]:
            step(tree)
    return tree


def _without_reruns(fit: Tree) -> None:
    fit["posterior"]["reruns"] = fit["groups"] = None


def _typed_parts(fit: Tree) -> None:
    """Format 2 kept all that now has a part of its own in one table of estimates."""
    posterior, num_periods = fit["posterior"], len(fit["corpus"]["timeline"]["labels"])
    estimates = posterior.pop("estimates")

    def take(name: str) -> np.ndarray | None:
        return estimates.pop(name)["values"] if name in estimates else None

    def scalar(name: str) -> float | None:
        return None if (values := take(name)) is None else values.item()

    family = FAMILIES[posterior["family"]]
    prior = posterior["prior"] = {n: take(n) for n in family.variables if n in estimates}
    prior[family.location] = np.broadcast_to(
        prior[family.location], (num_periods, posterior["shares"].shape[1])
    )
    scalars = ["eta", "topic_variance", "trend_variance", "anchoring"]
    scalars = [name for name in scalars if name in estimates and not estimates[name]["dims"]]
    posterior["hyperparameters"] = {"eta": None} | {name: scalar(name) for name in scalars}
    posterior |= dict.fromkeys(["embeddings", "features", "keywords", "attention"])
    if "word_embeddings" in estimates:
        posterior["embeddings"] = {
            "words": take("word_embeddings"),
            "num_missing": scalar("words_without_vector"),
            "future_topics": take("future_topic_embeddings"),
        }
    if "feature_mean" in estimates:
        names = [str(name) for name in estimates if name.startswith("vector_")]
        posterior["features"] = {
            "formula": scalar("covariates"),
            "num_fitted": scalar("num_fitted"),
            "clusters": {name.removeprefix("vector_"): take(name) for name in names} or None,
            "mean": take("feature_mean"),
            "sd": take("feature_sd"),
        }
    if "keyword_label" in estimates:
        posterior["keywords"] = {
            "names": take("keyword_label"),
            "is_supported": take("keyword_support"),
            "counts": take("keyword_counts"),
        }
    citations = int(scalar("num_citations_used") or 0)
    if attention := estimates.pop("attention", None):
        kind = Attention if "lag" in attention["dims"] else Attention.from_periods
        posterior["attention"] = kind(attention["values"], citations).state()
    posterior |= {"stability": take("stability"), "is_averaged": take("averaged")}
    posterior |= {"time_range": take("time_range"), "extras": estimates}
