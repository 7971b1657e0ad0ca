"""Whether a fit's trends are found again with another K, seed or model."""

from collections.abc import Hashable, Iterable, Mapping

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from pyrotopics.posterior.alignment import overlap
from pyrotopics.posterior.pooling import pooled_topics
from pyrotopics.result import Fit

_COLUMNS = ["change", "lower", "upper", "verdict", "rerun_lower", "rerun_upper", "robust"]


def robustness(
    fits: Iterable[Fit] | Mapping[str, Fit], *, prob: float = 0.9, cluster: Hashable | None = None
) -> pd.DataFrame:
    """Each trend of the first fit, beside that of the most alike topic in every other fit.

    There is a row for each topic and `fit`, the first included. `matched_topic` and
    `matched_label` name the match, and `overlap` says from 0 to 1 how alike its words are. Then
    follow the match's columns of `Fit.trends`, and whether it has the `same_verdict`. Matches are
    one to one, except where a fit has too few topics for that.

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
        partner, overlaps = _match(listed[0], fit)
        trends = fit.trends(prob=prob, cluster=cluster).iloc[partner].reset_index(drop=True)
        own = {"topic": np.arange(len(partner)), "label": listed[0].labels, "fit": name}
        matched = {"matched_topic": partner, "matched_label": trends["label"], "overlap": overlaps}
        table = pd.DataFrame(own | matched).join(trends[[*_COLUMNS, "course", "start", "end"]])
        tables.append(table)
        table["same_verdict"] = table["verdict"] == tables[0]["verdict"]
    return pd.concat(tables).sort_values("topic", kind="stable", ignore_index=True)


def _name(fit: Fit) -> str:
    settings = fit.settings
    return f"{settings['model']}({fit.num_topics}), seed {settings['seed']}"


def _match(first: Fit, other: Fit) -> tuple[np.ndarray, np.ndarray]:
    """For each topic of `first`, its partner in `other` and their overlap."""
    places = pd.Index(other.corpus.vocabulary).get_indexer(first.corpus.vocabulary)
    if (places < 0).all():
        raise ValueError("Two of these fits have no word in common.")
    own, theirs = (pooled_topics(fit._posterior, fit.corpus) for fit in (first, other))
    overlaps = overlap(own[:, places >= 0], theirs[:, places[places >= 0]])
    partner = overlaps.argmax(1)
    rows, columns = linear_sum_assignment(overlaps, maximize=True)
    partner[rows] = columns
    return partner, overlaps[np.arange(len(own)), partner].clip(max=1).astype(float)
