"""Texts that occur more than once, such as retweets, form letters and syndicated articles."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from pyrotopics.corpus.building.records import COPY, Records
from pyrotopics.messages import option, warn

# The warning needs copies of texts with this many tokens, as short ones can be equal by chance,
# and then either this share of the corpus or this many copies of one text.
MIN_TOKENS, MIN_SHARE, MIN_COPIES = 4, 0.01, 10


def text_hashes(
    blocks: Sequence[sparse.csr_matrix],
    words: Sequence[str],
    parents: np.ndarray | None,
    without: Collection[str] = (),
) -> np.ndarray:
    """For each text, a number that only the texts with the same counts of words share.

    `blocks` has a row for each text, or for each passage of the text in `parents`. The hash is the
    sum of the hashes of the tokens, so it depends on neither the vocabulary nor the passages.
    """
    spellings = np.array([word.encode(errors="replace") for word in words], object)
    weights = pd.util.hash_array(spellings, categorize=False)
    weights[[word in without for word in words] if without else []] = 0
    return _sums(blocks, weights, parents)


def _sums(
    blocks: Sequence[sparse.csr_matrix], weights: np.ndarray, parents: np.ndarray | None
) -> np.ndarray:
    sums = np.concatenate([block.astype(np.uint64) @ weights for block in blocks])
    if parents is None:
        return sums
    totals = np.zeros(parents.max() + 1, np.uint64)
    np.add.at(totals, parents, sums)
    return totals


def handle_copies(
    records: Records,
    blocks: list[sparse.csr_matrix],
    words: Sequence[str],
    parents: np.ndarray | None,
    drop: bool,
) -> None:
    """Drop all but the earliest of the texts that have the same counts, or else warn of them."""
    if not blocks:
        return
    hashes = text_hashes(blocks, words, parents)
    lengths = _sums(blocks, np.ones(len(words), np.uint64), parents)
    rows = np.flatnonzero(records.kept & (lengths > 0))
    if records.times is not None:
        rows = rows[np.argsort(records.times.timestamps[rows], kind="stable")]
    if drop:
        records.drop(rows[pd.Index(hashes[rows]).duplicated()], COPY)
        return
    long = rows[lengths[rows] >= MIN_TOKENS]
    _, first, sizes = np.unique(hashes[long], return_index=True, return_counts=True)
    copies = sizes[sizes > 1].sum()
    if copies and (copies >= MIN_SHARE * len(rows) or sizes.max() >= MIN_COPIES):
        warn(
            f"{copies:,} of {len(rows):,} texts are the same as another one; that of "
            f"{records.ids[long[first[sizes.argmax()]]]!r} occurs {sizes.max():,} times. Copies "
            "can make a topic or a trend of their own. To drop them and keep the earliest of "
            f"each, pass {option('drop_copies', True)}."
        )
