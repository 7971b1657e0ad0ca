"""The few edges of `Fit.lineage` that are worth showing."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pyrotopics.analysis.lineage.attention import PARENT_LIFT

if TYPE_CHECKING:
    from pyrotopics.result import Fit

LATER, EARLIER = ["period", "topic"], ["source_period", "source_topic"]

# Lift alone would favour sources in thin periods, which get much of it from hardly any attention.
_MIN_PART = 0.1  # of the strongest attention into the same topic and period


def is_weak(result: "Fit") -> bool:
    """Whether the attention was learned without citations."""
    return not result.details.num_citations_used


def notable_edges(result: "Fit", weak: bool) -> pd.DataFrame:
    """Edges with more attention than chance gives and, unless `weak`, a real citation."""
    edges = result.lineage(min_lift=PARENT_LIFT)
    strongest = edges.groupby(LATER)["attention"].transform("max")
    is_notable = edges["attention"] >= _MIN_PART * strongest
    return edges[is_notable & (weak | (edges["num_citations"] > 0))]


def sources(edges: pd.DataFrame, most: int) -> pd.DataFrame:
    """Into each topic and period, by falling lift: the main edge from each source topic."""
    main = _largest(edges, "attention").drop_duplicates([*LATER, "source_topic"])
    return _largest(main, "lift").groupby(LATER).head(most)


def descendants(edges: pd.DataFrame, most: int) -> pd.DataFrame:
    """Out of each topic and period, by falling influence: the main edge to each later topic."""
    main = _largest(edges, "influence").drop_duplicates([*EARLIER, "topic"])
    return main.groupby(EARLIER).head(most)


def crossings(edges: pd.DataFrame, most: int) -> pd.DataFrame:
    """The strongest edges between different topics: by attention, and the citations behind it."""
    main = sources(edges[edges["source_topic"] != edges["topic"]], 2)
    strength = main["attention"] * np.log(2 + main["num_citations"])
    return main.loc[strength.nlargest(most).index]


def _largest(edges: pd.DataFrame, column: str) -> pd.DataFrame:
    return edges.sort_values(column, ascending=False, kind="stable")
