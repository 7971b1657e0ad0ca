"""Texts that occur more than once, such as retweets, form letters and syndicated articles."""

import numpy as np
import pandas as pd
from scipy import sparse

from pyrotopics.corpus.building.records import COPY, Records
from pyrotopics.messages import warn

# The warning needs copies of texts with this many tokens, as short ones can be equal by chance,
# and then either this share of the corpus or this many copies of one text.
MIN_TOKENS, MIN_SHARE, MIN_COPIES = 4, 0.01, 10


def handle_copies(
    records: Records, blocks: list[sparse.csr_matrix], parents: np.ndarray | None, drop: bool
) -> None:
    """Drop all but the earliest of the texts that have the same counts, or else warn of them.

    `blocks` has a row for each record, or for each passage of the record in `parents`.
    """
    if not blocks:
        return
    # A row's hash is its product with random integers, so a record's is the sum of its passages'.
    weights = np.random.default_rng(0).integers(
        2**64, size=(blocks[0].shape[1], 2), dtype=np.uint64
    )
    weights[:, 1] = 1
    sums = np.concatenate([block.astype(np.uint64) @ weights for block in blocks])
    if parents is not None:
        sums = np.add.reduceat(sums, np.flatnonzero(np.diff(parents, prepend=-1)))
    hashes, lengths = sums.T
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
            "each, pass drop_copies=True."
        )
