"""Amortised guides for a document's logits and for eta. Equations are Miyamoto et al.'s (2023)."""

import torch
from torch import Tensor, nn

_WORD_UNITS = 800
_CORRECTION_UNITS = 16


class WordEncoder(nn.Module):
    """Eq. 25: the mean and standard deviation of the logits, from word frequencies and eta.

    It has two layers of 800 units. The paper's text says one, but its Table 4 counts two.

    Args:
        num_words: V.
        num_topics: K.
        reads_eta: False for ETM, which has none.
    """

    def __init__(self, num_words: int, num_topics: int, *, reads_eta: bool) -> None:
        super().__init__()
        first = nn.Linear(num_words + reads_eta * num_topics, _WORD_UNITS)
        weights = first.weight.detach().T
        self.word_weights = nn.Parameter(weights[:num_words].contiguous())
        self.eta_weights = nn.Parameter(weights[num_words:].contiguous()) if reads_eta else None
        self.bias = first.bias
        self.layers = nn.Sequential(
            nn.ReLU(),
            nn.Linear(_WORD_UNITS, _WORD_UNITS),
            nn.ReLU(),
            nn.Linear(_WORD_UNITS, 2 * num_topics),
        )

    def forward(self, words: Tensor, lengths: Tensor, eta: Tensor) -> tuple[Tensor, Tensor]:
        """`words` is (3, cells) of document, word and count, in the order of the documents."""
        document, word, count = words
        offsets = torch.searchsorted(document, torch.arange(len(lengths), device=words.device))
        frequency = count / lengths.index_select(0, document)
        hidden = self.bias + nn.functional.embedding_bag(
            word, self.word_weights, offsets, mode="sum", per_sample_weights=frequency
        )
        if self.eta_weights is not None:
            hidden = hidden + eta @ self.eta_weights
        loc, log_variance = self.layers(hidden).chunk(2, -1)
        return loc, (log_variance / 2).exp()


class PeriodEncoder(nn.Module):
    """Eq. 26: eta's mean and log scale are linear in `[h[t]; eta[t - 1]]`.

    h is the state of an LSTM over the periods' word frequencies, (periods, V).
    """

    frequencies: Tensor

    def __init__(
        self, frequencies: Tensor, num_topics: int, units: int = 200, layers: int = 3
    ) -> None:
        super().__init__()
        self.register_buffer("frequencies", frequencies, persistent=False)
        self.reader = nn.Sequential(
            nn.Linear(frequencies.shape[-1], units), nn.LSTM(units, units, layers)
        )
        self.head = nn.Linear(units + num_topics, 2 * num_topics)

    def forward(self) -> tuple[Tensor, Tensor]:
        """The part that h gives, (periods, 2K), and the weights of `eta[t - 1]`, (K, 2K)."""
        states, _ = self.reader(self.frequencies)
        from_state, feedback = self.head.weight.T.split(
            [states.shape[-1], len(self.head.bias) // 2]
        )
        return torch.addmm(self.head.bias, states, from_state), feedback


class Correction(nn.Module):
    """Not in the paper: a small network that improves a rough posterior of the logits.

    All topics share it, and it starts as the identity.
    """

    def __init__(self) -> None:
        super().__init__()
        last = nn.Linear(_CORRECTION_UNITS, 2)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.layers = nn.Sequential(nn.Linear(5, _CORRECTION_UNITS), nn.SiLU(), last)

    def forward(
        self, loc: Tensor, precision: Tensor, information: Tensor, eta: Tensor
    ) -> tuple[Tensor, Tensor]:
        """`information` (documents, K) is what the words add to the prior's `precision` (K,)."""
        log_scale, log_shares = -0.5 * (precision + information).log(), loc.log_softmax(-1)
        features = [(loc - eta) / 2, log_scale, log_shares.exp(), log_shares / 4 + 1]
        shift, stretch = self.layers(torch.stack([*features, information.log1p()], -1)).unbind(-1)
        return loc + shift, (log_scale + stretch).exp()
