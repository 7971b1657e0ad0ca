"""Documents that a fit has not seen."""
