"""Quick fits of subsamples: NMF on tf-idf, and then a few EM steps of LDA."""

from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from pyrotopics import ops
from pyrotopics.corpus.matrices import best_matching
from pyrotopics.reruns import nmf
from pyrotopics.shares.vector_clusters import k_means, memberships

ALPHA, ETA = 0.1, 0.05  # the priors of a quick fit, near what the samplers learn on abstracts

# On abstracts, fewer steps of NMF make the consensus less stable. Twice the work in EM leaves it as
# stable, and lowers the perplexity of the final fit by a thousandth.
_NMF_STEPS = 12
_EM_STEPS = 4
_NAMED_EM_STEPS = 15  # topics with keywords start further from where they end
_LOCAL_STEPS = 1  # of CVB0, in each step of EM
_FOLD_IN_STEPS = 5
_VECTOR_CONCENTRATION = 5.0  # tokens that a document's vector counts for
_NOISE = 0.01  # of a topic's first words, so that none is impossible and no two topics are equal
_TINY = 1e-9  # the size of a component that NMF left empty
_MIN_PROBABILITY = 1e-12  # keeps products clear of slow subnormal floats

Values = TypeVar("Values", np.ndarray, Tensor)


@dataclass(frozen=True)
class SideInformation:
    """What a model knows of its topics besides the words of the documents.

    Attributes:
        seeds: the pseudo-counts of keywords for the first topics, (K, V).
        coordinates: the documents' smoothed vectors, (documents, any).
    """

    seeds: sp.csr_matrix | None = None
    coordinates: np.ndarray | None = None

    @property
    def num_named(self) -> int:
        return 0 if self.seeds is None else int((self.seeds.getnnz(1) > 0).sum())


class Subsample(NamedTuple):
    """What one rerun sees, and its random stream.

    Attributes:
        rows: its documents.
        kept: the chance that each of their tokens is seen.
        fraction: the part of the corpus's tokens that this leaves.
    """

    rows: np.ndarray
    kept: float
    fraction: float
    rng: np.random.Generator


def as_probabilities(tokens: Values) -> Values:
    """Word probabilities from the tokens by topic and word, under the quick fits' prior."""
    smoothed = tokens + ETA
    return smoothed / smoothed.sum(-1)[..., None]


def as_tokens(root_counts: Tensor) -> Tensor:
    """A rerun is kept as the square roots of its tokens."""
    return root_counts.float().square()


def as_topics(root_counts: np.ndarray) -> np.ndarray:
    """One rerun's word probabilities, (K, V)."""
    return as_probabilities(as_tokens(ops.send(root_counts, ops.CPU))).numpy()


def fold_in(counts: ops.SparseCounts, topics: Tensor) -> Tensor:
    """The documents' shares under fixed topics (K, V) and the quick fits' prior, (documents, K)."""
    alpha = topics.new_full((1, len(topics)), ALPHA)
    table, guess = topics.clamp(min=_MIN_PROBABILITY).T, alpha.expand(len(counts), -1)
    tokens = ops.document_tokens(counts, table, alpha, guess, _FOLD_IN_STEPS) + alpha
    return tokens.div_(tokens.sum(1, keepdim=True))


def tf_idf(counts: sp.csr_matrix, frequency: np.ndarray | None = None) -> sp.csr_matrix:
    """Sublinear tf-idf, with rows of length one.

    Args:
        frequency: the part of the documents that have each word, if not that in `counts`.
    """
    if frequency is None:
        frequency = (1 + counts.getnnz(0)) / (1 + counts.shape[0])
    return _tf_idf(ops.SparseCounts.of(counts), ops.as_tensor(frequency, ops.CPU)).to_scipy().copy()


def _tf_idf(counts: ops.SparseCounts, frequency: Tensor) -> ops.SparseCounts:
    idf = 1 - frequency.log()
    values = counts.count.float().log().add_(1).mul_(idf.index_select(0, counts.word))
    lengths = ops.document_sums(counts.with_counts(values), values[:, None])[:, 0].sqrt()
    return counts.with_counts(values.div_(lengths.index_select(0, counts.document)))


def quick_fits(
    corpus: ops.SparseCounts,
    samples: list[Subsample],
    num_topics: int,
    hints: SideInformation,
    device: torch.device,
) -> Tensor:
    """The expected tokens by topic and word in each subsample, (subsamples, K, V).

    The subsamples are fitted as one corpus, in which each has words of its own. Each dense tensor
    has a first axis for them.
    """
    counts = _blocks(corpus, samples, device)
    if hints.coordinates is None:
        shares, parts = _factors(counts, samples, num_topics)
        alpha = parts.new_full((1, num_topics), ALPHA)
    else:
        shares, parts = _vector_clusters(counts, samples, num_topics, hints.coordinates)
        alpha = ALPHA / 10 + _VECTOR_CONCENTRATION * shares.flatten(0, 1)
    seeds, steps = None, _EM_STEPS
    if hints.seeds is not None and hints.num_named:
        keywords = ops.as_tensor(hints.seeds.T.toarray(), device)
        seeds = keywords * ops.as_tensor([[[sample.fraction]] for sample in samples], device)
        parts, alpha = _named_first(counts, parts, alpha, keywords[:, : hints.num_named] > 0)
        shares, steps = torch.zeros_like(shares), _NAMED_EM_STEPS

    num_words = parts.shape[1]
    noise = torch.stack([ops.uniform(parts.shape[1:], sample.rng, device) for sample in samples])
    table = _normalised(parts, 1) + noise.add_(0.5).mul_(_NOISE / num_words)
    lengths = ops.times(counts, table.new_ones(counts.num_words, 1))
    by_document = _normalised(shares, 2).flatten(0, 1) * lengths
    for _ in range(steps):
        by_document, by_word = ops.expected_tokens(
            counts, table.flatten(0, 1), alpha, by_document + alpha, _LOCAL_STEPS
        )
        tokens = by_word.unflatten(0, (len(samples), num_words))
        if seeds is not None:
            tokens += seeds
        table = tokens + ETA
        table /= table.sum(1, keepdim=True)
    return tokens.mT


def _blocks(
    corpus: ops.SparseCounts, samples: list[Subsample], device: torch.device
) -> ops.SparseCounts:
    """The subsamples, thinned, and filled up with empty documents to the size of the largest."""
    rows = np.full((len(samples), max(len(sample.rows) for sample in samples)), -1)
    for padded, sample in zip(rows, samples, strict=True):
        padded[: len(sample.rows)] = sample.rows
    counts = corpus.take(rows.ravel()).to(device)
    counts = counts.with_counts(counts.count.float())
    if any(sample.kept < 1 for sample in samples):
        sizes = np.diff(counts.host_offsets[:: rows.shape[1]]).tolist()
        for count, sample in zip(counts.count.split(sizes), samples, strict=True):
            if sample.kept < 1:
                count.copy_(ops.binomial(count, sample.kept, sample.rng))
        counts = counts.without_zeros()
    return counts.as_blocks(len(samples))


def _factors(
    counts: ops.SparseCounts, samples: list[Subsample], num_topics: int
) -> tuple[Tensor, Tensor]:
    """The weight of each topic in each document, and that of each word in each topic."""
    sizes = ops.as_tensor([[len(sample.rows)] for sample in samples], counts.device)
    documents = counts.transposed.offsets.diff().view(len(samples), -1)
    weighted = _tf_idf(counts, ((1 + documents) / (1 + sizes)).flatten())
    left, right = nmf.factorise(weighted, num_topics, _NMF_STEPS, [s.rng for s in samples])
    return left * right.sum(1, keepdim=True), right


def _vector_clusters(
    counts: ops.SparseCounts, samples: list[Subsample], num_topics: int, coordinates: np.ndarray
) -> tuple[Tensor, Tensor]:
    """The same from clusters of the documents' vectors."""
    found = np.zeros((len(samples), len(counts) // len(samples), num_topics), np.float32)
    for padded, sample in zip(found, samples, strict=True):
        points = coordinates[sample.rows]
        padded[: len(points)] = memberships(points, k_means(points, num_topics, 1, sample.rng))
    shares = ops.send(found, counts.device)
    return shares, nmf.times(counts.transposed, shares)


def _named_first(
    counts: ops.SparseCounts, parts: Tensor, alpha: Tensor, is_keyword: Tensor
) -> tuple[Tensor, Tensor]:
    """`parts` and `alpha`, with the topic that is most like each set of keywords in its place.

    That topic then begins as the words of the documents that have one of its keywords.
    """
    num_samples, _, num_topics = parts.shape
    keywords = is_keyword.float().expand(num_samples, -1, -1)
    orders = []
    for likeness in ops.to_numpy(keywords.mT @ _normalised(parts, 1)):
        named = best_matching(likeness)[1]
        orders.append([np.concatenate([named, np.setdiff1d(np.arange(num_topics), named)])])
    order = ops.send(np.array(orders, np.int64), parts.device)
    parts = parts.take_along_dim(order, 2)
    if len(alpha) > 1:
        alpha = alpha.unflatten(0, (num_samples, -1)).take_along_dim(order, 2).flatten(0, 1)
    has_keyword = nmf.times(counts, keywords).clamp(max=1)
    parts[..., : keywords.shape[2]] = nmf.times(counts.transposed, has_keyword)
    return parts, alpha


def _normalised(weights: Tensor, axis: int) -> Tensor:
    return weights / weights.sum(axis, keepdim=True).clamp(min=_TINY)
