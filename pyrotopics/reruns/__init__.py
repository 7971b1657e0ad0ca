"""Quick fits on subsamples, and their consensus."""
