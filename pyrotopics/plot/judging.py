"""Whether to trust a fit: its training trace, and how it compares with others."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.ticker import MaxNLocator

from pyrotopics.checks import check_choice
from pyrotopics.comparison.halves import supported
from pyrotopics.messages import shorten
from pyrotopics.plot import selection, style

if TYPE_CHECKING:
    from pyrotopics.result import Fit

_TRACE_NAMES = {
    "log_likelihood": "log-likelihood per token",
    "loss": "loss per token",
    "alpha_total": "sum of alpha",
}
_SCORE_NAMES = {
    "perplexity": "perplexity\n(lower is better)",
    "vs_lda": "perplexity less LDA's\n(lower is better)",
    "npmi": "coherence, NPMI\n(higher is better)",
    "diversity": "diversity\n(higher is better)",
    "replicated": "topics found\nin both halves",
    "seconds": "seconds\nto fit",
}


def history(result: "Fit", column: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The training trace, a line for each chain. It should have levelled off.

    Args:
        column: one of `Fit.history`. By default the log-likelihood of a sampler, or SVI's loss.
    """
    selection.check_fit(result)
    table = result.history
    if table.empty:
        raise ValueError("This fit took no training step, so it has no trace. Raise epochs.")
    step, default = ("sweep", "log_likelihood") if "sweep" in table else ("epoch", "loss")
    column = default if column is None else column
    check_choice("column", column, list(table.columns.drop([step, "chain"], errors="ignore")))

    ax = style.axes_or_new(ax, 6.4, 3.4)
    chains = [part for _, part in table.groupby("chain")] if "chain" in table else [table]
    for number, chain in enumerate(chains):
        look: dict[str, Any] = {"color": style.topic_color(number), "linewidth": 1.2}
        look |= {"linestyle": style.DASHES[number % 4], "marker": "." if len(chain) < 20 else ""}
        ax.plot(chain[step], chain[column], label=f"chain {number}" if chains[1:] else "", **look)
    if "warmup" in table and table["warmup"].any():
        end = table.loc[table["warmup"], step].max()
        ax.axvspan(0, end, color="#f1f1f1", zorder=0, label="warm-up")
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False, fontsize="small", ncols=1 + len(chains) // 8)
    style.frame(ax, "bottom", grid="y")
    ax.set_xlim(left=0)
    ax.set_xlabel(step, size="small")
    ax.set_ylabel(_TRACE_NAMES.get(column, column.replace("_", " ")), size="small")
    ax.set_title(result.settings["description"], **style.literal(loc="left", size=None))
    return ax


def comparison(table: pd.DataFrame, *, fig: FigureBase | None = None) -> Any:
    """The table of `pt.compare`, a panel for each score; or that of `pt.backtest`."""
    columns = set(table.columns) if isinstance(table, pd.DataFrame) and len(table) else set()
    if {"forecaster", "period", "perplexity"} <= columns:
        return _backtest(table, fig)
    scores = [name for name in _SCORE_NAMES if name in columns]
    if "model" not in columns or not scores:
        raise ValueError("comparison draws the table that pt.compare or pt.backtest returns.")
    figure = style.figure_or_new(fig, 1.6 + 1.7 * len(scores), 1.3 + 0.3 * len(table))
    axes = figure.subplots(1, len(scores), sharey=True, squeeze=False)[0]
    for ax, score in zip(axes, scores, strict=True):
        _draw_scores(ax, table, score, np.arange(len(table)))
        ax.set_title(_SCORE_NAMES[score], size="small")
        if score == "replicated":
            ax.barh(np.arange(len(table)), table["num_topics"], 0.6, color=style.FAINT)
        if score in ("vs_lda", "seconds"):
            ax.axvline(0, color=style.MUTED, linewidth=0.8)
    _name_rows(axes[0], table["model"])
    notes = ["Scores on held-out documents. Lines span one standard error each way."]
    if "replicated" in scores:
        notes += ["A grey bar counts all of a model's topics.", supported(table)[1]]
    style.add_note(figure, notes)
    return figure


def _backtest(table: pd.DataFrame, fig: FigureBase | None) -> Any:
    periods = pd.Index(table["period"].unique())
    titles = {"perplexity": "perplexity", "divergence": "divergence from the later fit"}
    scores = [name for name in titles if name in table]
    figure = style.figure_or_new(fig, 7, 1.6 + 0.45 * len(periods))
    axes = figure.subplots(1, len(scores), sharey=True, squeeze=False)[0]
    forecasters = dict(iter(table.groupby("forecaster", sort=False)))
    for ax, score in zip(axes, scores, strict=True):
        handles = [
            _draw_scores(ax, rows, score, periods.get_indexer(rows["period"]) + 0.3 * i - 0.15, i)
            for i, rows in enumerate(forecasters.values())
        ]
        ax.set_title(titles[score], size="small")
        if score == "divergence":  # it has no error to judge a gap by
            ax.axvline(0, color=style.MUTED, linewidth=0.8)
            ax.autoscale()
    _name_rows(axes[0], periods)
    style.add_legend(figure, handles, forecasters, loc="outside upper center", ncols=2)
    style.add_note(figure, ["Lower is better. Bars span one standard error each way."])
    return figure


def _draw_scores(ax: Axes, table: pd.DataFrame, score: str, heights: Any, kind: int = 0) -> Any:
    errors = table[f"{score}_se"].fillna(0) if f"{score}_se" in table else None
    look: dict[str, Any] = {"color": style.INK, "mfc": "white" if kind else style.INK, "ms": 5}
    bars = ax.errorbar(table[score], heights, xerr=errors, fmt=style.MARKERS[kind], lw=1.2, **look)
    style.frame(ax, "bottom", grid="y")
    ax.xaxis.set_major_locator(MaxNLocator(3))
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.margins(x=0.12)
    return bars[0]


def _name_rows(ax: Axes, names: Any) -> None:
    ax.set_yticks(range(len(names)), [shorten(name, 40) for name in names], **style.literal())
    ax.set_ylim(len(names) - 0.5, -0.5)
