"""Whether findings depend on choices: each claim in other fits, and the topics at other K."""

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from pyrotopics import sensitivity, wording
from pyrotopics.analysis.topics.words import topic_with_label
from pyrotopics.checks import check_count
from pyrotopics.messages import shorten
from pyrotopics.plot import selection, style
from pyrotopics.plot.selection import Topics
from pyrotopics.sensitivity.claims import tally
from pyrotopics.sensitivity.matching import JointShares

if TYPE_CHECKING:
    from pyrotopics.result import Fit

MAX_TREE_TOPICS = 400  # at one level, which is then five feet tall

_MAX_CLAIMS = 30
_ROW_FILL = 0.68  # of a row's height, that its intervals span
_MIN_FLOW = 0.25  # of the smaller of two topics. Less is mostly the words that they share.
_NAME_PART = 0.72  # of the way from one level of the tree to the next; the lines have the rest
_LETTERS_AN_INCH = 18  # in the font of a note


def robustness(
    fits: "pd.DataFrame | Fit | sensitivity.Fits", topics: Topics = None, *, ax: Axes | None = None
) -> Axes:
    """Each claim's interval under every choice: a row for each claim, and a column for each fit.

    Args:
        fits: the table of `pt.robustness`, with courses or with effects; or what that takes.
        topics: by default those with a clear claim, and of over 30 claims the strongest.
    """
    table = fits if isinstance(fits, pd.DataFrame) else sensitivity.robustness(fits)
    columns = set(table.columns) if len(table) else set()
    if not {"fit", "topic", "label", "similarity"} <= columns:
        raise ValueError("robustness draws the table that pt.robustness returns.")
    if not columns & {"term", "course"}:
        raise ValueError("These documents have no trends to draw. Pass effects= to pt.robustness.")
    claims, choice = shown_claims(table, topics)
    names = pd.Index(table["fit"].unique())
    ax = style.axes_or_new(ax, *claims_size(len(claims), len(names)))
    is_narrow = style.is_narrow(ax)
    font, letters = ("x-small", 27) if is_narrow else ("small", 44)

    keys = ["topic", "term"] if "term" in table else ["topic"]
    by_claim = table.groupby(keys)
    ticks: dict[float, str] = {}
    for row, claim in enumerate(claims.itertuples()):
        rows = by_claim.get_group(tuple(getattr(claim, key) for key in keys))
        ticks |= _draw_claim(ax, row, rows, names.get_indexer(rows["fit"]))
        if row % 2 == 0:
            ax.axhspan(row - 0.5, row + 0.5, color="#f4f4f4", linewidth=0, zorder=0)

    style.frame(ax)
    ax.set(xlim=(-0.6, len(names) - 0.4), ylim=(len(claims) - 0.5, -0.5))
    labels = [_claim_name(claim, letters) for claim in claims.itertuples()]
    ax.set_yticks(range(len(claims)), labels, **style.literal(size=font))
    heads = style.literal(size=font, rotation=90 if is_narrow else 35)
    heads |= {} if is_narrow else {"ha": "left", "rotation_mode": "anchor"}
    ax.tick_params(labeltop=True, labelbottom=False)
    ax.set_xticks(range(len(names)), [shorten(name, 30) for name in names], **heads)
    scale = style.literal(size="x-small", va="center", color=style.MUTED)
    for height, text in ticks.items():
        ax.text(1.01, height, text, transform=ax.get_yaxis_transform(), **scale)
    note = style.wrapped([*_how_to_read(table), choice], style.room(ax) - 0.4)
    ax.set_xlabel(note, loc="right", **style.literal(size="x-small", color=style.MUTED, ma="left"))
    return ax


def claims_size(num_claims: int, num_fits: int) -> tuple[float, float]:
    return max(3.8 + 0.45 * num_fits, 6.0), 1.9 + 0.42 * num_claims


def shown_claims(table: pd.DataFrame, topics: Topics = None) -> tuple[pd.DataFrame, str]:
    """The rows of `tally` to draw, the strongest first, and a sentence if we left any out."""
    claims = selection.strongest(as_effects(tally(table)), "effect")
    if topics is not None:
        labels = table.groupby("topic")["label"].first()
        labels = labels.reindex(range(labels.index.max() + 1), fill_value="").tolist()
        chosen = selection.listed("topics", topics)
        chosen = [topic_with_label(t, labels) if isinstance(t, str) else t for t in chosen]
        for topic in chosen:
            check_count("topic", topic, least=0, most=len(labels) - 1)
        return claims[claims["topic"].isin(chosen)], ""
    clear = claims[claims["verdict"] != wording.UNCLEAR]
    claims = clear if len(clear) else claims
    if len(claims) <= _MAX_CLAIMS:
        return claims, ""
    return claims.head(_MAX_CLAIMS), f"These are the {_MAX_CLAIMS} strongest of {len(claims):,}."


def as_effects(claims: pd.DataFrame) -> pd.DataFrame:
    """Courses under the names that the columns of effects have."""
    if "term" in claims:
        return claims
    course = {"verdict": "course", "robust": "course_robust", "effect": "course_change"}
    course["why_not_robust"] = "course_why_not_robust"
    return claims.assign(**{name: claims[column] for name, column in course.items()})


def _claim_name(claim: Any, letters: int) -> str:
    count = f"holds in {claim.num_same} of {claim.num_fits}"
    finding = f"{claim.verdict}: {count}"
    if hasattr(claim, "term"):
        finding = f"{shorten(claim.term, letters - len(count) - 2)}: {count}"
    return f"{style.topic_name(claim.topic, claim.label, letters)}\n{finding}"


def _moves(rows: pd.DataFrame) -> np.ndarray:
    """The estimate, lower and upper end of each fit's first and second move: (2, 3, fits)."""
    if "term" not in rows:
        columns = ["course_change", "course_lower", "course_upper"]
        columns += ["reversal", "reversal_lower", "reversal_upper"]
        return rows[columns].to_numpy(float).T.reshape(2, 3, -1)
    ends = [rows[f"rerun_{end}"].fillna(rows[end]) for end in ("lower", "upper")]
    effect = np.array([rows["effect"], *ends], float)
    return np.stack([effect, effect * np.nan])


def _draw_claim(ax: Axes, row: int, rows: pd.DataFrame, places: np.ndarray) -> dict[float, str]:
    """One claim in each fit, on a scale of its own. Returns that scale's ticks."""
    moves = _moves(rows)
    low, high = np.nanmin(moves, initial=0), np.nanmax(moves, initial=0)

    def height(value: Any) -> Any:
        return row - _ROW_FILL * (value - (low + high) / 2) / max(high - low, 1e-12)

    ax.axhline(height(0), color=style.MUTED, linewidth=0.6, zorder=1)
    color = style.topic_color(rows["topic"].iloc[0])
    same = rows["same_verdict" if "term" in rows else "same_course"].astype("boolean")
    is_same, has_turned = same.fillna(False).to_numpy(bool), np.isfinite(moves[1, 0])
    for side, (value, lower, upper) in zip((-1, 1), moves, strict=True):
        x = places + 0.16 * side * has_turned
        ax.vlines(x, height(lower), height(upper), color=color, linewidth=1.2)
        for where, face in ((is_same, color), (~is_same, "white")):
            ax.plot(x[where], height(value[where]), "o", color=color, mfc=face, markersize=4)
    unmatched = places[same.isna().to_numpy()]
    ax.plot(unmatched, np.full(len(unmatched), height(0)), "x", color=style.INK, markersize=4)

    ticks = {height(0): "0"}
    for end in (low, high):
        if abs(end) > 0.3 * (high - low):
            ticks[height(end)] = wording.amount(end, end, end).value
    return ticks


def _how_to_read(table: pd.DataFrame) -> list[str]:
    if "term" in table:
        what, same = "Effects on a topic's share, in percentage points.", "verdict"
    else:
        what = "Changes from early to late periods, in percentage points; a turn has two."
        same = "course"
    return [
        what,
        f"A full point has the first fit's {same}, and a hollow one another.",
        "A cross is a fit with no counterpart of the topic.",
        "Each row has its own scale.",
    ]


def topic_tree(fits: "sensitivity.Fits", *, ax: Axes | None = None) -> Axes:
    """How topics split and merge from one number of topics to the next.

    A line is as wide as the share of the corpus that passes along it. Each topic's main source has
    a solid line, and any other source a dashed one.

    Args:
        fits: a list or a mapping, such as `pt.refits(result)`. Of several with the same number of
            topics, the first is drawn.
    """
    levels = tree_levels(fits)
    if len(levels) < 2:
        raise ValueError("A tree needs fits with two or more different numbers of topics.")
    most = levels[-1].num_topics
    if most > MAX_TREE_TOPICS:
        raise ValueError(f"A tree has room for {MAX_TREE_TOPICS} topics in a fit, not {most:,}.")
    joint = [JointShares.of(*pair) for pair in pairwise(levels)]
    flows = [pair.flows() for pair in joint]
    heights = _heights(flows)
    ax = style.axes_or_new(ax, *tree_size(levels))
    for level, flow in enumerate(flows):
        _draw_flows(ax, level, flow, heights[level], heights[level + 1], most)

    inches = style.room(ax) * _NAME_PART / len(levels)
    size = min(6.9, 0.85 * style.size_in_points(ax)[1] / most)
    look = style.literal(size=size, va="center", textcoords="offset points", in_layout=False)
    look["bbox"] = {"color": "white", "pad": 0.5}
    for level, fit in enumerate(levels):
        for topic, label in enumerate(fit.labels):
            name = style.topic_name(topic, label, int(_LETTERS_AN_INCH * inches))
            ax.annotate(name, (level, heights[level][topic]), (4, 0), **look)
        ax.plot(
            np.full(fit.num_topics, level), heights[level], "o", color=style.INK, markersize=2.5
        )
        if level < len(flows):
            ax.hlines(heights[level], level, level + _NAME_PART, style.FAINT, zorder=1)

    style.frame(ax)
    ax.set(xlim=(-0.03, len(flows) + _NAME_PART + 0.1), ylim=(1, 0), yticks=[])
    ax.tick_params(labeltop=True, labelbottom=False)
    heads = [f"{fit.num_topics} topics" for fit in levels]
    ax.set_xticks(range(len(levels)), heads, ha="left", weight="bold")
    note = "A line is as wide as the share that passes along it. A dashed one is a second source."
    style.add_note(ax, [note])
    return ax


def tree_levels(fits: "sensitivity.Fits") -> list["Fit"]:
    """The first fit with each number of topics, from the fewest to the most."""
    by_size: dict[int, Fit] = {}
    for fit in sensitivity.named_fits(fits).values():
        by_size.setdefault(fit.num_topics, fit)
    return [by_size[size] for size in sorted(by_size)]


def tree_size(levels: list["Fit"]) -> tuple[float, float]:
    return max(2.4 * len(levels), 6.0), 1.0 + 0.16 * levels[-1].num_topics


def _heights(flows: list[np.ndarray]) -> list[np.ndarray]:
    """Each level's topics from 0 to 1, in the order of their main sources."""
    # Topics that feed the same ones lie side by side: the order of the Laplacian's second vector.
    shared = flows[0] @ flows[0].T
    order = np.linalg.eigh(np.diag(shared.sum(1)) - shared)[1][:, 1].argsort()
    heights = [(order.argsort() + 0.5) / len(order)]
    for flow in flows:
        centres = heights[-1] @ flow / flow.sum(0).clip(min=1e-12)
        order = np.lexsort((centres, heights[-1][flow.argmax(0)]))
        heights.append((order.argsort() + 0.5) / len(order))
    return heights


def _draw_flows(
    ax: Axes, level: int, flow: np.ndarray, left: np.ndarray, right: np.ndarray, most: int
) -> None:
    smaller = np.minimum(flow.sum(1, keepdims=True), flow.sum(0, keepdims=True))
    is_main = (flow == flow.max(0)) & (flow > 0)
    sources, targets = np.nonzero(is_main | (flow > _MIN_FLOW * smaller))
    steps = np.linspace(0, 1, 12)
    eased = steps**2 * (3 - 2 * steps)
    x = level + _NAME_PART + (1 - _NAME_PART) * steps
    curves = [
        np.column_stack([x, left[source] + (right[target] - left[source]) * eased])
        for source, target in zip(sources, targets, strict=True)
    ]
    widths = (0.3 + most * flow[sources, targets]).clip(max=5)
    dashes = ["-" if main else "--" for main in is_main[sources, targets]]
    ax.add_collection(LineCollection(curves, lw=widths, ls=dashes, color=style.MUTED, alpha=0.8))
