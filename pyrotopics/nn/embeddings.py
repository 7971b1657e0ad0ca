"""rho, the vectors of the words, in the embedded topic models."""

import torch
from torch import Tensor, nn

from pyrotopics.nn.adam import Adam

_PRIOR_SCALE = 0.075  # of each coordinate of a trained vector, over the length of a vector
_FIT_STEPS = 60
_FIT_RATES = (0.45, 0.008)  # of topics and of words


class WordEmbeddings(nn.Module):
    """A vector for each word.

    A trained vector has a normal prior around the one that was given, so a rare word stays among
    its neighbours and a frequent one goes where its own counts lead.

    Args:
        vectors: (V, L).
        trained: whether they move.
        num_missing: how many words had no vector, if the vectors are a user's.

    Attributes:
        length: their root mean square length, which is about how far a word's logit moves when
            every coordinate of a topic moves at random by one.
    """

    def __init__(self, vectors: Tensor, *, trained: bool, num_missing: int | None = None) -> None:
        super().__init__()
        self.vectors = (nn.Parameter if trained else nn.Buffer)(vectors.clone())
        self.given = nn.Buffer(vectors)
        self.length = float(vectors.square().sum(-1).mean().sqrt()) or 1.0  # a lone word's is zero
        self.is_trained, self.num_missing = trained, num_missing

    def log_prior(self) -> Tensor:
        """The log density of the vectors, up to a constant."""
        if not self.is_trained:
            return self.given.new_zeros(())
        squares = nn.functional.mse_loss(self.vectors, self.given, reduction="sum")
        return squares / (-2 * (_PRIOR_SCALE * self.length) ** 2)

    @torch.enable_grad()
    def fit_topics(self, counts: Tensor) -> Tensor:
        """The mode of the topics (K, L), given their word counts (K, V). Trained rho moves too."""
        alpha = counts.new_zeros(len(counts), self.given.shape[-1], requires_grad=True)
        topic_rate, word_rate = _FIT_RATES
        groups = [([alpha], topic_rate / self.length), (self.parameters(), word_rate * self.length)]
        optimizer = Adam(groups, betas=(0.8, 0.99))
        for _ in range(_FIT_STEPS):
            fit = (counts * (alpha @ self.vectors.T).log_softmax(-1)).sum()
            (alpha.square().sum() / 2 - fit - self.log_prior()).backward()
            optimizer.step()
            optimizer.zero_grad()
        return alpha.detach()
