"""Distributions for topic models, usable in any Pyro program."""

from pyrotopics.distributions.bag_of_words import BagOfWords
from pyrotopics.distributions.correlated_dirichlet import CorrelatedDirichlet
from pyrotopics.distributions.source_reparam import SourceReparam

__all__ = ["BagOfWords", "CorrelatedDirichlet", "SourceReparam"]
