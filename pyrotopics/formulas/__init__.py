"""From a formula over a corpus's metadata to a design matrix.

The notation and the names of the terms are those of formulaic, whose splines and contrasts are
called here. Its parser and its evaluator are not, because both pass text to `eval`, and a formula
may come from a saved fit.
"""

from pyrotopics.formulas.columns import corpus_variables, variables
from pyrotopics.formulas.design import Design, check

__all__ = ["Design", "check", "corpus_variables", "variables"]
