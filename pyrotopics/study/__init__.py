"""What is asked of a fit, and its answers. The presenters above this layer only format them."""

from pyrotopics.study.answers import ESTIMATES, Study, filled_periods, is_cited
from pyrotopics.study.questions import Questions, has_trends

__all__ = ["ESTIMATES", "Questions", "Study", "filled_periods", "has_trends", "is_cited"]
