"""What the report says of how topics relate: lineage, and confusability where a fit has it."""

from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.analysis.topics.words import describe_documents
from pyrotopics.corpus import Corpus
from pyrotopics.plot import matrices, mixing, selection
from pyrotopics.reporting.topics import title_of
from pyrotopics.study import Study

# These bound the size of the file.
_MAX_CITATIONS = 50_000
_MAX_DOCUMENTS = 10_000

_LONGEST_TITLE = 160
_MAX_CHANGES = 30
_PAIR = ["topic", "source_topic"]


def lineage(study: Study) -> dict[str, Any] | None:
    """The edges between different topics, and the citations that `citations.js` lists."""
    if study.flows is None:
        return None
    edges = selection.edges(study.flows)
    found = {
        "edges": list(edges.itertuples()),
        "is_cited": study.is_cited,
        "verb": "Draws on" if study.is_cited else "Resembles earlier",
        "noun": "citation" if study.is_cited else "link",
        "has_attention": study.result.details.num_citations_used > 0,
    }
    if study.citations is not None:
        found["citations"] = _citations(study.result.corpus, study.citations.merge(edges[_PAIR]))
    return found


def _citations(corpus: Corpus, links: pd.DataFrame) -> dict[str, Any]:
    """`documents` as [title, period, DOI], and each edge's [citing, cited] places among them.

    Where they are too many for the page, every edge keeps its most typical citations.
    """
    links = links.iloc[np.argsort(links.groupby(_PAIR).cumcount(), kind="stable")[:_MAX_CITATIONS]]
    places, ids = pd.factorize(links[["citing", "cited"]].to_numpy().ravel())
    pairs, edges = places.reshape(-1, 2).tolist(), dict[str, list[list[int]]]()
    for topic, source, pair in zip(links["topic"], links["source_topic"], pairs, strict=True):
        if max(pair) < _MAX_DOCUMENTS:
            edges.setdefault(f"{topic} {source}", []).append(pair)
    rows = corpus.metadata.index.get_indexer(ids[:_MAX_DOCUMENTS])
    documents = [
        (title_of(row.title or row.excerpt, row.id, _LONGEST_TITLE), row.period, row.doi)
        for row in describe_documents(corpus, rows).itertuples()
    ]
    return {"documents": documents, "edges": edges}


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
        "mapped": matrices.largest_topics(matrix),
        "matrix": matrix,
        "most": matrices.darkest(matrix),
    }
