"""Whether a fit's trends are found again with another K, seed or model."""

from collections.abc import Hashable, Iterable, Mapping

import numpy as np
import pandas as pd

from pyrotopics.corpus.matrices import best_matching
from pyrotopics.posterior.alignment import overlap
from pyrotopics.posterior.pooling import pooled_topics
from pyrotopics.result import Fit

_COLUMNS = ["change", "lower", "upper", "verdict", "rerun_lower", "rerun_upper", "robust"]
# On real abstracts, different themes stay below 0.33. A theme and its mix with another pass 0.55.
_RELATED_FROM = 0.4


def robustness(
    fits: Iterable[Fit] | Mapping[str, Fit], *, prob: float = 0.9, cluster: Hashable | None = None
) -> pd.DataFrame:
    """Each trend of the first fit, beside that of the most alike topic in every other fit.

    There is a row for each topic and `fit`, the first included. `matched_topic` and
    `matched_label` name the match, and `overlap` says from 0 to 1 how alike its words are. Then
    follow the match's columns of `Fit.trends`, and whether it has the `same_verdict`. That is
    missing if the two topics are unrelated. Matches are one to one, except where a fit has too few
    topics for that.

    Args:
        fits: a list, or a mapping from your names to fits. Their vocabularies may differ.
        prob, cluster: as in `Fit.trends`.
    """
    listed = list(
        fits.values() if isinstance(fits, Mapping) else [fits] if isinstance(fits, Fit) else fits
    )
    if len(listed) < 2 or not all(isinstance(fit, Fit) for fit in listed):
        raise TypeError("fits must be two or more fits, of which the first is the one to check.")
    names = list(map(str, fits)) if isinstance(fits, Mapping) else list(map(_name, listed))
    names = [f"{name} #{i + 1}" if name in names[:i] else name for i, name in enumerate(names)]
    tables = []
    for name, fit in zip(names, listed, strict=True):
        partner, overlaps, is_related = _match(listed[0], fit)
        trends = fit.trends(prob=prob, cluster=cluster).iloc[partner].reset_index(drop=True)
        own = {"topic": np.arange(len(partner)), "label": listed[0].labels, "fit": name}
        matched = {"matched_topic": partner, "matched_label": trends["label"], "overlap": overlaps}
        table = pd.DataFrame(own | matched).join(
            trends[[*_COLUMNS, "course", "start", "end", "cluster"]]
        )
        tables.append(table)
        is_same = table["verdict"] == tables[0]["verdict"]
        table["same_verdict"] = is_same.astype("boolean").where(is_related)
    return pd.concat(tables).sort_values("topic", kind="stable", ignore_index=True)


def _name(fit: Fit) -> str:
    settings = fit.settings
    return f"{settings['model']}({fit.num_topics}), seed {settings['seed']}"


def _match(first: Fit, other: Fit) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each topic of `first`, its partner in `other`, their overlap, and if they are related.

    Any two topics overlap in the words that all topics use. So relatedness is the cosine of their
    square roots once the direction of the average topic is taken out of both.
    """
    places = pd.Index(other.corpus.vocabulary).get_indexer(first.corpus.vocabulary)
    if (places < 0).all():
        raise ValueError("Two of these fits have no word in common.")
    own, theirs = (pooled_topics(fit._posterior, fit.corpus) for fit in (first, other))
    theirs = np.where(places >= 0, theirs[:, places], 0)
    overlaps = overlap(own, theirs).clip(max=1).astype(float)
    partner = overlaps.argmax(1)
    rows, columns = best_matching(overlaps)
    partner[rows] = columns
    overlaps = overlaps[np.arange(len(own)), partner]
    one, another = (overlap(topics, own.mean(0)) for topics in (own, theirs[partner]))
    spread = np.sqrt(((1 - one**2) * (1 - another**2)).clip(min=0))
    return partner, overlaps, overlaps - one * another >= _RELATED_FROM * spread - 1e-5
