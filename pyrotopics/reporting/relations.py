"""What the report says of how topics relate: lineage and confusability, where a fit has them."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyrotopics.analysis.lineage.attention import PARENT_LIFT, Lineage
from pyrotopics.analysis.lineage.edges import Edges
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.links import canonical
from pyrotopics.corpus.time.times import years_of
from pyrotopics.corpus.values import strings
from pyrotopics.messages import shorten
from pyrotopics.plot import edges as edge_tables
from pyrotopics.plot import mixing, selection
from pyrotopics.reporting.topics import title_of
from pyrotopics.study import Study

if TYPE_CHECKING:
    from pyrotopics.result import Fit

# These bound the size of the file. Every topic keeps its strongest edge each way in every period.
_MAX_EDGES = 24_000
_MAX_CITATIONS = 100_000
_MAX_DOCUMENTS = 15_000

_NEIGHBOURS = 3
_LONGEST_TITLE = 160
_NODE_WORDS = 6
_HIGHLIGHTS = 10
_MAX_CHANGES = 30


def lineage(result: "Fit") -> dict[str, Any] | None:
    """The strongest edges between different topics, and the graph that `lineage.js` walks.

    In the graph a node is `period * K + topic`, counting the periods with documents. An edge is
    [source node, node, attention, lift, influence, number of citations, citations]. Its citations
    are a flat list of citing and cited places in `documents`, each of which is [title, year, DOI].
    For each period, `earlier` and `later` count the periods with documents within the window.
    """
    if result.details.window is None:
        return None
    edges = Edges(Lineage(result._posterior, result.corpus))
    periods, size = selection.filled_periods(result), result.num_topics
    most = int(np.clip(_MAX_EDGES // (4 * len(periods) * size), 1, _NEIGHBOURS))
    kept = edges.table(
        np.union1d(*(edges.strongest(by, most) for by in ("attention", "influence")))
    )
    is_weak = edge_tables.is_weak(result)
    notable = kept[(kept["lift"] >= PARENT_LIFT) & (is_weak | (kept["num_citations"] > 0))]
    crossings = edge_tables.crossings(notable, len(notable))
    highlights = crossings.drop_duplicates(["source_topic", "topic"]).head(_HIGHLIGHTS)

    citations, rows = _citations(edges, kept.index.to_numpy())
    first_node = {period: place * size for place, period in enumerate(periods)}
    lags, is_filled = edges.lineage.is_earlier, edges.lineage.mass.any(1)
    graph = {
        "periods": periods,
        "earlier": lags.sum(1)[is_filled].tolist(),
        "later": np.bincount(edges.lineage.source[lags], None, len(lags))[is_filled].tolist(),
        "window": edges.window,
        "minLift": PARENT_LIFT,
        "hasCitations": len(result.corpus.links) > 0,
        "numTopics": size,
        "words": _node_words(result, periods),
        "documents": _documents(result.corpus, rows),
        "edges": [
            [
                first_node[edge.source_period] + edge.source_topic,
                first_node[edge.period] + edge.topic,
                *(round(edge.attention, 4), round(edge.lift, 2), round(edge.influence, 4)),
                edge.num_citations,
                citations.get(edge.Index, []),
            ]
            for edge in kept.itertuples()
        ],
    }
    return {
        "is_weak": is_weak,
        "is_windowed": edges.window < len(lags) - 1,
        "highlights": list(highlights.itertuples()),
        "graph": graph,
    }


def _node_words(result: "Fit", periods: list[str]) -> list[str]:
    table = pd.concat([result.top_words(_NODE_WORDS, period) for period in periods])
    words = table["word"].where(~table["unseen"], "(" + table["word"] + ")").to_numpy()
    starts = np.flatnonzero(table["rank"] == 1)
    return [shorten(", ".join(part), 120) for part in np.split(words, starts[1:])]


def _citations(edges: Edges, keys: np.ndarray) -> tuple[dict[int, list[int]], np.ndarray]:
    """The citations behind these edges, as places among the rows that are returned with them.

    Where they are too many for the page, every edge keeps its most typical ones.
    """
    is_kept = np.isin(edges.link_keys, keys)
    links, keys = edges.links[is_kept], edges.link_keys[is_kept]
    order = np.argsort(np.arange(len(keys)) - np.searchsorted(keys, keys), kind="stable")
    order = order[:_MAX_CITATIONS]
    num_documents = np.cumsum(~pd.Index(links[order].ravel()).duplicated())[1::2]
    order = order[num_documents <= _MAX_DOCUMENTS]
    rows, places = np.unique(links[order], return_inverse=True)
    citations: dict[int, list[int]] = {}
    for key, pair in zip(keys[order].tolist(), places.reshape(-1, 2).tolist(), strict=True):
        citations.setdefault(key, []).extend(pair)
    return citations, rows


def _documents(corpus: Corpus, rows: np.ndarray) -> list[tuple[str, int, str]]:
    if corpus.dates is None or not len(rows):
        return []
    ids = [corpus.ids[row] for row in rows]
    texts = zip(corpus.texts("title", rows), corpus.texts("excerpt", rows), ids, strict=True)
    titles = [title_of(title or excerpt, name, _LONGEST_TITLE) for title, excerpt, name in texts]
    names = [doi or str(name) for doi, name in zip(corpus.texts("doi", rows), ids, strict=True)]
    keys = canonical(strings(names)).to_pylist()
    dois = [key if key.startswith("10.") and "/" in key else "" for key in keys]
    years = [int(years_of(moment)) for moment in corpus.dates.timestamps[rows]]
    return list(zip(titles, years, dois, strict=True))


def confusability(study: Study) -> dict[str, Any] | None:
    """The clear changes (None if they cannot be judged), and the mean over the periods."""
    if not (result := study.result).details.has_confusability:
        return None
    changes = study.confusability_changes
    matrix = mixing.mean_confusability(result)
    return {
        "changes": None if changes is None else list(changes.head(_MAX_CHANGES).itertuples()),
        "num_changes": 0 if changes is None else len(changes),
        "is_understated": result.details.confusability_is_understated,
        "mapped": mixing.most_confused(matrix),
        "matrix": matrix,
        "most": mixing.darkest(matrix),
    }
