"""A fit at a glance, in a terminal or a notebook."""

import html

import numpy as np
import pandas as pd

from pyrotopics.analysis.estimates.contrasts import Estimator
from pyrotopics.analysis.estimates.trends import in_words, span, trends_table
from pyrotopics.corpus import Corpus
from pyrotopics.inference.provenance import Provenance
from pyrotopics.posterior.posterior import Posterior

_MAX_ROWS = 30


def as_text(posterior: Posterior, corpus: Corpus, provenance: Provenance, labels: list[str]) -> str:
    table = _table(posterior, corpus, labels).to_string(index=False, max_rows=_MAX_ROWS)
    return f"{_heading(corpus, provenance)}\n{table}"


def as_html(posterior: Posterior, corpus: Corpus, provenance: Provenance, labels: list[str]) -> str:
    table = _table(posterior, corpus, labels).to_html(index=False, max_rows=_MAX_ROWS, border=0)
    # The classes keep a notebook from reading the text between two dollar signs as maths.
    heading = html.escape(_heading(corpus, provenance))
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p>{table}</div>'


def _heading(corpus: Corpus, provenance: Provenance) -> str:
    periods = corpus.timeline.labels
    when = f" from {periods[0]} to {periods[-1]}" if len(periods) > 1 else ""
    return (
        f"{provenance.description} by {provenance.method}: {len(corpus):,} documents{when}, "
        f"{len(corpus.vocabulary):,} words, fitted in {provenance.seconds:.1f} s"
    )


def _table(posterior: Posterior, corpus: Corpus, labels: list[str]) -> pd.DataFrame:
    shares = [f"{share:.1%}" for share in posterior.shares.mean(0, dtype=float)]
    table = pd.DataFrame({"topic": range(len(labels)), "label": labels, "share": shares})
    if len(np.unique(corpus.period_index)) < 2:
        return table
    estimator = Estimator(posterior, corpus, warns=False)
    trends = trends_table(estimator, span(corpus, None, None), None, labels)
    bounds = ["rerun_lower", "rerun_upper"] if posterior.reruns else ["lower", "upper"]
    table["points of change (90%)"] = [
        f"{change:+.1f} ({lower:+.1f} to {upper:+.1f})"
        for change, lower, upper in 100 * trends[["change", *bounds]].values
    ]
    return table.assign(trend=[in_words(row) for row in trends.itertuples()])
