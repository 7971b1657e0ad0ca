"""Whether a fit's findings hold with another seed, number of topics, vocabulary or model."""

from collections.abc import Hashable, Iterable, Mapping
from contextlib import closing
from typing import Any

import pandas as pd

from pyrotopics.result import Fit
from pyrotopics.sensitivity.choices import ORIGINAL, each_refit, refits
from pyrotopics.sensitivity.claims import Claims

__all__ = ["beside", "named_fits", "refits", "robustness"]

Fits = Iterable[Fit] | Mapping[str, Fit]

_NOT_FITS = "fits must be two or more fits, such as those of pt.refits(result)."


def robustness(
    fits: Fit | Fits,
    *,
    effects: str | None = None,
    prob: float = 0.9,
    weight: Hashable = "documents",
    cluster: Hashable | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Each finding of a fit, beside that of its counterpart in other fits.

    There is a row for each topic and `fit`, the first included. `matched_topics` are the topics
    that together stand for this one, and `similarity` is the correlation of the two shares over the
    documents. Then follow the columns of `Fit.trends` for their sum, and whether it has the
    `same_verdict` on its straight line and the `same_course`.

    A topic has no counterpart if the similarity is below 0.7, or if it has merged with others of
    about its size or more. `matched_topics` is then empty, and the estimates are missing.
    `matched_topic` and `matched_label` always name the nearest single topic, and `overlap` says
    from 0 to 1 how alike its words are. `attrs["fits"]` records how each fit was made.

    Args:
        fits: one fit, for which `refits` makes the others. Or a list, or a mapping from your names
            to fits, of which the first is checked. They may differ in anything; where their
            passages differ, whole texts are compared.
        effects: a formula. There is then a row for each `term` too, with the columns of
            `Fit.effects` in place of those of the straight line, and `same_verdict` is about it.
        prob, weight, cluster: as in `Fit.trends`.
        options: with one fit, those of `refits`, such as `threads`.
    """
    asked = {"prob": prob, "weight": weight, "cluster": cluster}
    if isinstance(fits, Fit):
        with closing(each_refit(fits, **options)) as named:
            claims = Claims.of(named, effects, **asked)
    elif options:
        raise TypeError(f"{next(iter(options))}= is for making other fits, so pass only one fit.")
    else:
        claims = Claims.of(named_fits(fits).items(), effects, **asked)
    return claims.courses if claims.effects is None else claims.effects


def named_fits(fits: Fits) -> dict[str, Fit]:
    """Two or more fits, each under a name of its own."""
    named = _named(fits) if isinstance(fits, Iterable) else {}
    if len(named) < 2:
        raise TypeError(_NOT_FITS)
    return named


def _named(fits: Fits) -> dict[str, Fit]:
    listed = list(fits.values() if isinstance(fits, Mapping) else fits)
    if not all(isinstance(fit, Fit) for fit in listed):
        raise TypeError(_NOT_FITS)
    names = list(map(str, fits)) if isinstance(fits, Mapping) else list(map(_name, listed))
    names = [f"{name} #{i + 1}" if name in names[:i] else name for i, name in enumerate(names)]
    return dict(zip(names, listed, strict=True))


def beside(result: Fit, others: Fits) -> dict[str, Fit]:
    """`result` first, and then the others. A copy of it among them, as with labels, is left out."""
    named = _named([others] if isinstance(others, Fit) else others)
    named = {name: fit for name, fit in named.items() if fit._fitted is not result._fitted}
    named.pop(ORIGINAL, None)  # of `refits`, where `result` has since been loaded again
    return named_fits({ORIGINAL: result} | named)


def _name(fit: Fit) -> str:
    settings = fit.settings
    return f"{settings['model']}({fit.num_topics}), seed {settings['seed']}"
