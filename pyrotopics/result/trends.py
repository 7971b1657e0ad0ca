"""What a fit says of time and of groups."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pyrotopics.analysis.estimates import effects, prevalence
from pyrotopics.analysis.estimates.lifespans import lifespans_table
from pyrotopics.analysis.estimates.trends import trends_table
from pyrotopics.analysis.forecast import Forecast
from pyrotopics.analysis.new_documents import fold_in
from pyrotopics.result.base import FitBase


class TrendAnswers(FitBase):
    def topic_prior(self) -> xr.DataArray:
        """The model's own mean share by (period, topic), from alpha or eta."""
        mean = fold_in.prior_mean(self._fitted, self.corpus)
        mean = mean if self._topic_map is None else mean @ np.eye(self.num_topics)[self._topic_map]
        return self._labelled(xr.DataArray(mean, dims=("period", "topic")))

    def prevalence(
        self,
        prob: float = 0.9,
        by: Hashable | None = None,
        weight: Hashable = "documents",
        *,
        cluster: Hashable | None = None,
    ) -> pd.DataFrame:
        """Each topic's share of each period. Empty periods are NaN.

        The columns are period, topic, share, lower, upper, num_documents, weight, rerun_lower,
        rerun_upper, label and cluster. The first interval allows for the posterior and for the
        sampling of documents, and the rerun interval also for the topics coming out otherwise.

        Args:
            prob: the probability of the intervals.
            by: a metadata column, to get shares for each of its values. They come first, under
                the same name, or as "group" if the table has a column of that name already.
            weight: "documents" counts every document once, and "tokens" by its length. It can
                also be a metadata column of sampling weights.
            cluster: a metadata column, such as the author, whose values are the independent units.
                By default it is chosen for the question, and the table's `cluster` names it. False
                takes texts as independent.
        """
        return self._ask(prevalence.prevalence_table, (prob, cluster, weight), by)

    def group_shares(
        self,
        by: Hashable,
        *,
        prob: float = 0.9,
        weight: Hashable = "documents",
        cluster: Hashable | None = None,
    ) -> pd.DataFrame:
        """Each topic's share of each `group` of the column `by`, over all periods.

        The arguments and the intervals are those of `prevalence`. `gap` is the share less that in
        all other documents. It has the interval `gap_lower` to `gap_upper`, a verdict and `robust`.
        """
        return self._ask(prevalence.group_shares_table, (prob, cluster, weight), by)

    def trends(
        self,
        start: Any = None,
        end: Any = None,
        prob: float = 0.9,
        *,
        by: Hashable | None = None,
        weight: Hashable = "documents",
        cluster: Hashable | None = None,
    ) -> pd.DataFrame:
        """What rose and what fell from `start` to `end`, a row for each topic.

        `change` is the share's change along a straight line, in which thin periods weigh less.
        `lower` and `upper` are its interval, and `verdict` is "rising", "falling" or "unclear", at
        a false discovery rate of `1 - prob` over the whole table. `rerun_lower` and `rerun_upper`
        also allow for the topics coming out otherwise. A verdict is `robust` if it holds then and
        under the other readings of the data, and if the course does. If not, `why_not_robust` says
        why.

        `course` is what the curve shows: "rose", "fell", "rose and fell", "fell and rose" or
        "unclear". It compares `early_share` with `late_share`, or both with `turn_share`, and
        `course_robust` is its own verdict. `mix_column` names a metadata column whose changing mix
        explains much of a trend. `docs/results.md` has all the columns, and the other arguments
        are those of `prevalence`.
        """
        return self._ask(trends_table, (prob, cluster, weight), start, end, by)

    def difference(
        self,
        by: Hashable,
        first: Any,
        second: Any,
        *,
        of: str = "prevalence",
        prob: float = 0.9,
        weight: Hashable = "documents",
        cluster: Hashable | None = None,
    ) -> pd.DataFrame:
        """The group `first` less the group `second` of the metadata column `by`.

        With `of="prevalence"` there is a row for each period and topic, and with `of="trends"`
        for each topic. `difference` has intervals, a verdict and `robust`, as in `trends`.
        """
        return self._ask(
            prevalence.difference_table, (prob, cluster, weight), by, first, second, of
        )

    def shift(
        self,
        at: Any,
        *,
        window: int | None = None,
        prob: float = 0.9,
        weight: Hashable = "documents",
        cluster: Hashable | None = None,
    ) -> pd.DataFrame:
        """Each topic's share `before` and `after` a date, and the `change`, judged as in `trends`.

        `at` is the first period after the event, and `window` counts the periods on each side; by
        default all. A steady trend also shows as a shift: `effects` can tell the two apart.
        """
        return self._ask(prevalence.shift_table, (prob, cluster, weight), at, window)

    def effects(
        self,
        formula: str,
        *,
        cluster: Hashable | None = None,
        weight: Hashable = "documents",
        weights: Any = None,
        prob: float = 0.9,
    ) -> pd.DataFrame:
        """A regression of each topic's share on the metadata, with a row for each term and topic.

        `effect` is in shares, and has intervals, a verdict and `robust`, as in `trends`.

        Args:
            formula: such as "party * time + C(period)" or "bs(age, df=4)", as in
                `docs/formulas.md`. It may use the metadata, `period` (the label) and `time` (in
                years). A main effect is that at the mean of the numbers with which it interacts.
            cluster, weight: as in `prevalence`.
            weights: the same as `weight`, or a number for each document.
            prob: the probability of the intervals.
        """
        return self._ask(effects.effects_table, (prob, cluster, _either(weight, weights)), formula)

    def predicted(
        self,
        formula: str,
        along: str,
        *,
        by: Hashable | None = None,
        cluster: Hashable | None = None,
        weight: Hashable = "documents",
        weights: Any = None,
        prob: float = 0.9,
    ) -> pd.DataFrame:
        """Each topic's mean `share`, if every document had each value of the column `along`.

        With `by`, another column of the formula, there is a curve for each of its values. The other
        arguments are those of `effects`.
        """
        options = prob, cluster, _either(weight, weights)
        return self._ask(effects.predicted_table, options, formula, along, by)

    def lifespans(
        self,
        prob: float = 0.9,
        *,
        min_share: float | None = None,
        weight: Hashable = "documents",
        cluster: Hashable | None = None,
    ) -> pd.DataFrame:
        """The `first_period` and the `last_period` in which each topic is clearly present.

        That is where the lower end of its interval is above `min_share`: by default 2%, or 0.4 / K
        with over 20 topics. A topic was `born` if at least 50 earlier documents give it less than
        half that share, and it `died` if later ones do. A topic that `extend` added is judged by
        the share that the old documents would give it. The other arguments are as in `prevalence`.
        """
        return self._ask(lifespans_table, (prob, cluster, weight), min_share)

    def forecast(self, steps: int = 1) -> Forecast:
        """The next `steps` periods, with `topic_word()`, `top_words()` and `prevalence()`."""
        return Forecast(self._sample, steps)


def _either(weight: Hashable, weights: Any) -> Any:
    if weights is None:
        return weight
    if not (isinstance(weight, str) and weight == "documents"):
        raise ValueError("Give either weight or weights, not both.")
    return weights
