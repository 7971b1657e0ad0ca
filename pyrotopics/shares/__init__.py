"""The priors of a document's shares, their features, and inference for one document."""
