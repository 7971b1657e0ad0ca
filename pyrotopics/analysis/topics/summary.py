"""A fit at a glance, in a terminal or a notebook."""

import html

import numpy as np
import pandas as pd

from pyrotopics.analysis.estimates.estimator import Estimator
from pyrotopics.analysis.estimates.sample import Sample
from pyrotopics.analysis.estimates.trends import trends_table

_MAX_ROWS = 30


def as_text(sample: Sample) -> str:
    return f"{_heading(sample)}\n{_table(sample).to_string(index=False, max_rows=_MAX_ROWS)}"


def as_html(sample: Sample) -> str:
    table = _table(sample).to_html(index=False, max_rows=_MAX_ROWS, border=0)
    # The classes keep a notebook from reading the text between two dollar signs as maths.
    heading = html.escape(_heading(sample))
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p>{table}</div>'


def _heading(sample: Sample) -> str:
    corpus = sample.corpus
    provenance = sample.provenance
    periods = corpus.timeline.labels
    units = Estimator(sample).units[0]
    when = f" from {periods[0]} to {periods[-1]}" if len(periods) > 1 else ""
    clustered = f", clustered by {units.name!r}" if units.are_clusters else ""
    return (
        f"{provenance.description} by {provenance.method}: {len(corpus):,} documents{when}"
        f"{clustered}, {len(corpus.vocabulary):,} words, fitted in {provenance.seconds:.1f} s"
    )


def _table(sample: Sample) -> pd.DataFrame:
    shares = [f"{share:.1%}" for share in sample.posterior.shares.mean(0, dtype=float)]
    table = pd.DataFrame({"topic": range(len(shares)), "label": sample.labels, "share": shares})
    if len(np.unique(sample.corpus.period_index)) < 2:
        return table
    trends = trends_table(Estimator(sample), None, None, None)
    levels = trends[["early_share", "turn_share", "late_share"]].to_numpy()
    is_robust = trends["course_robust"]
    return table.assign(
        course=trends["course"],
        shares=[" to ".join(f"{share:.1%}" for share in row[np.isfinite(row)]) for row in levels],
        robust=("no: " + trends["course_why_not_robust"]).fillna("").mask(is_robust, "yes"),
    )
