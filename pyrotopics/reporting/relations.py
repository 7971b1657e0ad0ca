"""What the report says of how topics relate: lineage and confusability, where a fit has them."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyrotopics.analysis.confusability import UNDERSTATED
from pyrotopics.analysis.lineage import WEAK_EVIDENCE
from pyrotopics.plot import edges as edge_tables
from pyrotopics.plot import mixing, selection, style
from pyrotopics.plot.edges import EARLIER, LATER
from pyrotopics.reporting.topics import title_of

if TYPE_CHECKING:
    from pyrotopics.result import Fit

# These bound the size of the file, whatever the numbers of topics, periods and citations.
_MAX_EDGES = 15_000
_MAX_CITATIONS = 6000

_NEIGHBOURS = 4
_CITATIONS_AN_EDGE = 3
_LONGEST_TITLE = 110
_NODE_WORDS = 6
_HIGHLIGHTS = 10
_MAX_CHANGES = 30


def lineage(result: "Fit") -> dict[str, Any] | None:
    """The strongest edges between different topics, and the graph that `lineage.js` walks.

    In the graph a node is `period * K + topic`, counting the periods with documents. An edge is
    [source node, node, attention, lift, influence, number of citations, examples], and an example
    is [citing, cited], as places in `titles`.
    """
    if not selection.has_lineage(result):
        return None
    is_weak = edge_tables.is_weak(result)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", WEAK_EVIDENCE)  # the report prints it
        notable = edge_tables.notable_edges(result, is_weak)
    highlights = edge_tables.crossings(notable, _MAX_EDGES)
    highlights = highlights.drop_duplicates(["source_topic", "topic"]).head(_HIGHLIGHTS)
    sides = [side(notable, _NEIGHBOURS) for side in (edge_tables.sources, edge_tables.descendants)]
    kept = pd.concat([highlights, pd.concat(sides).sort_values("attention", ascending=False)])
    kept = kept[~kept.index.duplicated()].head(_MAX_EDGES).reset_index(drop=True)

    periods = selection.filled_periods(result)
    examples, titles = _examples(result, kept)
    first_node = {period: place * result.num_topics for place, period in enumerate(periods)}
    edges = [
        [
            first_node[edge.source_period] + edge.source_topic,
            first_node[edge.period] + edge.topic,
            *(round(value, 3) for value in (edge.attention, edge.lift, edge.influence)),
            edge.num_citations,
            examples.get(edge.Index, []),
        ]
        for edge in kept.itertuples()
    ]
    graph = {"periods": periods, "words": _node_words(result, periods), "edges": edges}
    return {
        "is_weak": is_weak,
        "highlights": list(highlights.itertuples()),
        "graph": graph | {"titles": titles, "numTopics": result.num_topics},
    }


def _node_words(result: "Fit", periods: list[str]) -> list[str]:
    table = pd.concat([result.top_words(_NODE_WORDS, period) for period in periods])
    words = table["word"].where(~table["unseen"], "(" + table["word"] + ")").to_numpy()
    starts = np.flatnonzero(table["rank"] == 1)
    return [style.shorten(", ".join(part), 120) for part in np.split(words, starts[1:])]


def _examples(result: "Fit", edges: pd.DataFrame) -> tuple[dict[int, list[Any]], list[str]]:
    """The first rows of `Fit.edge_citations`, for all edges at once, and their titles."""
    corpus, shares = result.corpus, result.doc_topics().to_numpy()
    period, topic = np.array(corpus.timeline.labels, object)[corpus.period_index], shares.argmax(1)
    citing, cited = corpus.links.T
    ends = period[citing], topic[citing], period[cited], topic[cited]
    links = pd.DataFrame(dict(zip([*LATER, *EARLIER], ends, strict=True)))
    links = links.assign(citing=citing, cited=cited, weight=shares.max(1)[corpus.links].prod(1))
    links = links.merge(edges[[*LATER, *EARLIER]].reset_index(names="edge"))

    links["place"] = links.groupby("edge")["weight"].rank("first", ascending=False)
    links = links[links["place"] <= _CITATIONS_AN_EDGE].sort_values(["place", "edge"])
    links = links.head(_MAX_CITATIONS)
    rows, places = np.unique(links[["citing", "cited"]].to_numpy(int), return_inverse=True)
    examples: dict[int, list[Any]] = {}
    for edge, pair in zip(links["edge"], places.reshape(-1, 2).tolist(), strict=True):
        examples.setdefault(edge, []).append(pair)
    texts = zip(corpus.texts("title", rows), corpus.texts("excerpt", rows), strict=True)
    titles = [title or excerpt for title, excerpt in texts]
    ids = [corpus.ids[row] for row in rows]
    return examples, [title_of(*pair, _LONGEST_TITLE) for pair in zip(titles, ids, strict=True)]


def confusability(result: "Fit", prob: float) -> dict[str, Any] | None:
    """The clear changes (None if they cannot be judged), and the mean over the periods."""
    if not selection.answers(result.confusability):
        return None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", UNDERSTATED)  # the report prints it
        changes = mixing.clear_changes(result, prob)
    matrix = mixing.mean_confusability(result)
    return {
        "changes": None if changes is None else list(changes.head(_MAX_CHANGES).itertuples()),
        "num_changes": 0 if changes is None else len(changes),
        "mapped": mixing.most_confused(matrix),
        "matrix": matrix,
        "most": mixing.darkest(matrix),
    }
