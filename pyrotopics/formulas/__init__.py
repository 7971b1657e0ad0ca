"""From a formula over a corpus's metadata to a design matrix.

The notation and the names of the terms are those of formulaic, whose parser, splines and
contrasts are called here. Its evaluator is not, because it passes text to `eval`, and a formula may
come from a saved fit.
"""

from pyrotopics.formulas.columns import corpus_variables, variables
from pyrotopics.formulas.design import Design, check

__all__ = ["Design", "check", "corpus_variables", "variables"]
