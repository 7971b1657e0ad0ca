"""A fit's trends in the order and the words in which people are shown them."""

import pandas as pd

from pyrotopics.analysis.estimates.trends import in_words
from pyrotopics.messages import counted
from pyrotopics.reporting.charts import percent, points
from pyrotopics.study import Study

SURE = "These findings held when the topics were found again on other samples of the documents."
LESS_SURE = "These show in this fit, but may not if it is run again with other documents."
UNCHECKED = "This fit made no reruns, so it is not known whether its findings would come back."
ADDED = "This topic was added with later documents, so the earlier ones could not use it."

_NOTABLE_GAP = 0.25  # of the larger of two changes or shares
_MIN_GAP = 0.002
_THIN_BELOW = 20  # documents


def findings(study: Study) -> pd.DataFrame:
    """`trends` with the surest and largest first, and with further columns.

    `finding` is the course in words. `section` is "rose", "fell", "turned", "less sure" or "".
    `low` and `high` are the rerun interval, or the plain one in a fit without reruns. `path` tells
    the curve's course in figures. Where `change` disagrees with the curve, `ends` has the
    difference between the curve's ends, and `remark` says why.
    """
    trends, prevalence, added = study.trends, study.prevalence, study.result.details.added_topics
    has_reruns = trends["rerun_lower"].notna().any()
    curves = prevalence.dropna(subset="share").groupby("topic")
    is_turn = trends["course"].str.contains(" and ")
    section = trends["course"].where(~is_turn, "turned").replace("unclear", "")
    is_sure = trends["course_robust"] | (not has_reruns)
    section = section.where(is_sure | (section == ""), "less sure")
    ends = list(map(disagreeing_ends, trends.itertuples()))
    table = with_widest(trends).assign(
        finding=list(map(in_words, trends.itertuples())),
        section=section,
        is_turn=is_turn,
        peak_share=curves["share"].max().to_numpy(),
        path=[_path(row, curves.get_group(row.topic)) for row in trends.itertuples()],
        ends=ends,
        remark=[_remark(own, topic in added) for topic, own in enumerate(ends)],
    )
    rank = section.map({"less sure": 1, "": 2}).fillna(0)
    size = trends["change"].abs().where(~is_turn, curves["share"].agg(lambda s: s.max() - s.min()))
    return table.loc[
        pd.DataFrame({"rank": rank, "size": -size}).sort_values(["rank", "size"]).index
    ]


def with_widest(table: pd.DataFrame) -> pd.DataFrame:
    """Add `low` and `high`: the rerun interval, or the plain one in a fit without reruns."""
    return table.assign(
        low=table["rerun_lower"].fillna(table["lower"]),
        high=table["rerun_upper"].fillna(table["upper"]),
    )


def disagreeing_ends(trend: pd.Series) -> str:
    """The curve's last share less its first, in points, if that is far from the line's change."""
    ends = trend.last_share - trend.first_share
    return points(ends) if _is_far(ends, trend.change) else ""


def _is_far(first: float, second: float) -> bool:
    return abs(first - second) >= max(_MIN_GAP, _NOTABLE_GAP * max(abs(first), abs(second)))


def _path(trend: pd.Series, curve: pd.DataFrame) -> str:
    """The ends, with the turn and with a peak that stands far above both."""
    shares, stops = curve["share"].to_numpy(), set()
    if " and " in trend.course:
        inner = shares[1:-1]
        stops.add(1 + (inner.argmax() if trend.course == "rose and fell" else inner.argmin()))
    if _is_far(shares.max(), max(shares[0], shares[-1])):
        stops.add(shares.argmax())
    steps = [
        f"{percent(row.share)} in {row.period}"
        + f" (only {counted(row.num_documents, 'document')})" * (row.num_documents < _THIN_BELOW)
        for row in curve.iloc[sorted(stops)].itertuples()
    ]
    return f"from {percent(shares[0])} to " + ", then to ".join([*steps, percent(shares[-1])])


def _remark(ends: str, is_added: bool) -> str:
    line = (
        "The change is that of a straight line through all periods, in which thin ones weigh "
        f"less. The curve's own ends differ by {ends} points."
    )
    return " ".join([ADDED] * is_added + [line] * bool(ends))
