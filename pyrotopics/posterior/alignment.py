"""Several chains as one posterior, with one numbering of the topics."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import xarray as xr

from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import best_matching
from pyrotopics.posterior.pooling import pooled_topics
from pyrotopics.posterior.posterior import Posterior

# Chains are averaged only if each of their topics overlaps its match by this much.
ALIKE = 0.95


def overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Bhattacharyya coefficients between two sets of topics: 1 if equal, 0 with no word shared."""
    return np.sqrt(first) @ np.sqrt(second).T


def match(reference: np.ndarray, topics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each reference topic, its partner in the best one-to-one matching, and their overlap."""
    overlaps = overlap(reference, topics)
    rows, partners = best_matching(overlaps)
    return partners, overlaps[rows, partners].clip(max=1)


def combine_chains(chains: Sequence[Posterior], corpus: Corpus) -> Posterior:
    """Align the chains with the most typical one, and number the topics by falling share.

    All chains keep their draws. The estimates average the chains that found the same topics.
    """
    posterior = chains[0] if len(chains) == 1 else _combine(chains, corpus)
    return posterior.renumbered(np.argsort(-posterior.shares.sum(0, dtype=float), kind="stable"))


def _combine(chains: Sequence[Posterior], corpus: Corpus) -> Posterior:
    topics = [pooled_topics(chain, corpus) for chain in chains]
    matches = [[match(reference, other) for other in topics] for reference in topics]
    typical = int(np.argmax([sum(overlaps.sum() for _, overlaps in row) for row in matches]))
    partners, overlaps = (np.stack(part) for part in zip(*matches[typical], strict=True))
    aligned = [chain.renumbered(order) for chain, order in zip(chains, partners, strict=True)]

    is_averaged = overlaps.min(1) >= ALIKE
    alike = [chain for chain, keep in zip(aligned, is_averaged, strict=True) if keep]
    parts: dict[str, Any] = {
        name: part.averaged([chain.parts[name] for chain in alike])
        for name, part in aligned[typical].parts.items()
    }
    return replace(
        _stack_draws(aligned),
        topics=_mean([chain.topics for chain in alike]),
        shares=_mean([chain.shares for chain in alike]),
        uncertainty=_mean([chain.uncertainty for chain in alike]),
        stability=np.delete(overlaps, typical, 0).mean(0),
        is_averaged=is_averaged,
        extras=aligned[typical].extras,
        **parts,
    )


def _mean(arrays: list[Any]) -> Any:
    return sum(arrays) / len(arrays)


def _stack_draws(chains: Sequence[Posterior]) -> Posterior:
    """The first chain with the draws of all, of which each gives the same number."""
    size = min(chain.draws.sizes["draw"] for chain in chains)
    first = {"draw": slice(size)}
    counts = [c.topic_counts[: size * c.num_topics] for c in chains if c.topic_counts is not None]
    histories = [chain.history.assign(chain=number) for number, chain in enumerate(chains)]
    stats = [chain.stats.isel(first) for chain in chains if chain.stats]
    return replace(
        chains[0],
        draws=xr.concat([chain.draws.isel(first) for chain in chains], "chain"),
        stats=xr.concat(stats, "chain") if stats else xr.Dataset(),
        history=pd.concat(histories, ignore_index=True),
        topic_counts=sp.vstack(counts, format="csr") if counts else None,
    )


def averaged_draws(posterior: Posterior, name: str) -> np.ndarray:
    """The draws of one variable from the chains behind the estimates, along one first axis."""
    draws = posterior.draws[name].values
    if posterior.is_averaged is not None:
        draws = draws[posterior.is_averaged]
    return draws.reshape(-1, *draws.shape[2:])
