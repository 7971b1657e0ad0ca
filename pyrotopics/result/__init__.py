"""`Fit`: what a fitted model answers. The work is done in `analysis`."""

from pyrotopics.result.fit import Fit, load

__all__ = ["Fit", "load"]
