"""Figures of a fit, ready for print. Each takes `ax` or `fig`, and returns it.

No function here changes matplotlib's settings, and all of them follow the user's.
"""

from pyrotopics.plot.checks import robustness, topic_tree
from pyrotopics.plot.graphs import lineage
from pyrotopics.plot.judging import comparison, history
from pyrotopics.plot.mixing import confusability, confusability_over_time
from pyrotopics.plot.relations import attention, correlations, flows
from pyrotopics.plot.shares import forecast, prevalence, trends
from pyrotopics.plot.studies import effects, predicted, shift, topic_quality
from pyrotopics.plot.style import topic_color
from pyrotopics.plot.vocabulary import top_words, words
from pyrotopics.plot.word_tests import emerging, word_changes, word_differences

__all__ = [
    "attention",
    "comparison",
    "confusability",
    "confusability_over_time",
    "correlations",
    "effects",
    "emerging",
    "flows",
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
    "topic_tree",
    "trends",
    "word_changes",
    "word_differences",
    "words",
]
