"""A fit's trends in the order and the words in which people are shown them."""

import pandas as pd

from pyrotopics.analysis.trends import in_words
from pyrotopics.reporting.charts import percent, points

SURE = "These findings held when the topics were found again on other samples of the documents."
LESS_SURE = "These show in this fit, but may not if it is run again with other documents."
UNCHECKED = "This fit made no reruns, so it is not known whether its findings would come back."

_NOTABLE_GAP = 0.25  # of the larger, between the line's change and that of the curve's ends


def findings(trends: pd.DataFrame, prevalence: pd.DataFrame) -> pd.DataFrame:
    """`trends` with the surest and largest first, and with further columns.

    `finding` is the course in words. `section` is "rose", "fell", "turned", "less sure" or "".
    `low` and `high` are the rerun interval, or the plain one in a fit without reruns. `path` tells
    the curve's course in figures, and `remark` says why `change` differs from it, if it does.
    """
    has_reruns = trends["rerun_lower"].notna().any()
    curves = prevalence.dropna(subset="share").groupby("topic")
    is_turn = trends["course"].str.contains(" and ")
    section = trends["course"].where(~is_turn, "turned").replace("unclear", "")
    is_sure = trends["course_robust"] | (not has_reruns)
    section = section.where(is_sure | (section == ""), "less sure")
    table = trends.assign(
        finding=list(map(in_words, trends.itertuples())),
        section=section,
        is_turn=is_turn,
        low=trends["rerun_lower"].fillna(trends["lower"]),
        high=trends["rerun_upper"].fillna(trends["upper"]),
        peak_share=curves["share"].max().to_numpy(),
        path=[_path(row, curves.get_group(row.topic)) for row in trends.itertuples()],
        remark=list(map(_remark, trends.itertuples())),
    )
    rank = section.map({"less sure": 1, "": 2}).fillna(0)
    size = trends["change"].abs().where(~is_turn, curves["share"].agg(lambda s: s.max() - s.min()))
    return table.loc[
        pd.DataFrame({"rank": rank, "size": -size}).sort_values(["rank", "size"]).index
    ]


def _path(trend: pd.Series, curve: pd.DataFrame) -> str:
    first, last = percent(trend.first_share), percent(trend.last_share)
    if " and " not in trend.course:
        return f"from {first} to {last}"
    inner = curve["share"].iloc[1:-1]
    turn = curve.loc[inner.idxmax() if trend.course == "rose and fell" else inner.idxmin()]
    return f"from {first} to {percent(turn['share'])} in {turn['period']}, then to {last}"


def _remark(trend: pd.Series) -> str:
    ends = trend.last_share - trend.first_share
    gap = abs(trend.change - ends)
    if gap < 0.005 or gap < _NOTABLE_GAP * max(abs(ends), abs(trend.change)):
        return ""
    return f"The change is that of a straight line. The curve's own ends differ by {points(ends)}."
