"""Figures of a fit, ready for print. Each takes `ax` or `fig`, and returns it.

No function here changes matplotlib's settings, and all of them follow the user's.
"""

from pyrotopics.plot.graphs import lineage
from pyrotopics.plot.judging import comparison, history
from pyrotopics.plot.mixing import confusability, confusability_over_time
from pyrotopics.plot.shares import forecast, prevalence, trends
from pyrotopics.plot.studies import effects, predicted, robustness, shift, topic_quality
from pyrotopics.plot.style import topic_color
from pyrotopics.plot.vocabulary import top_words, words

__all__ = [
    "comparison",
    "confusability",
    "confusability_over_time",
    "effects",
    "forecast",
    "history",
    "lineage",
    "predicted",
    "prevalence",
    "robustness",
    "shift",
    "top_words",
    "topic_color",
    "topic_quality",
    "trends",
    "words",
]
