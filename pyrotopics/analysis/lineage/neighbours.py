"""Each document's nearest earlier documents, by the cosine of their tf-idf."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from pyrotopics import ops
from pyrotopics.reruns.quick_fit import tf_idf

NUM_NEIGHBOURS = 5  # about as many as a paper cites within a corpus

_QUERIES = 64  # that are searched for at once. Their row for a word fills four vector registers
_CELLS_FOR_A_WORD = 32  # in a chunk of candidates, so that laying out the queries costs little
_MIN_CHUNK_CELLS = 2**18
_RUN = 32  # candidates of which only the best is ranked at first


def nearest(
    counts: sp.csr_matrix,
    order: np.ndarray,
    rows: np.ndarray,
    ranges: np.ndarray,
    device: torch.device,
) -> np.ndarray:
    """Links (L, 2) from these rows of the counts to their nearest candidates.

    Args:
        order: the rows that are candidates for any of them.
        ranges: for each of `rows`, where its candidates start and stop in `order`, (rows, 2).
    """
    chunk_cells = max(_CELLS_FOR_A_WORD * counts.shape[1], _MIN_CHUNK_CELLS)
    chunks = np.array_split(order, min(1 + counts.nnz // chunk_cells, len(order)))
    num_users = np.sum([counts[chunk].getnnz(0) for chunk in chunks], 0)
    frequency = (1 + num_users) / (1 + len(order))
    by_range = np.argsort(ranges[:, 1], kind="stable")
    rows = rows[by_range]
    ranges = ranges[by_range]
    with ops.computing_on(device):
        queries = ops.SparseCounts.of(tf_idf(counts[rows], frequency), device)
        bounds = ops.send(ranges, device)
        cosines = torch.zeros(len(rows), NUM_NEIGHBOURS, device=device)
        places = torch.zeros(len(rows), NUM_NEIGHBOURS, dtype=torch.long, device=device)
        table = torch.zeros(counts.shape[1], _QUERIES, device=device)
        first = 0
        for chunk in chunks:
            candidates = ops.SparseCounts.of(_padded(tf_idf(counts[chunk], frequency)), device)
            place = torch.arange(first, first + len(candidates), device=device)[:, None]
            for start in range(0, len(rows), _QUERIES):
                block = slice(start, min(start + _QUERIES, len(rows)))
                if ranges[block, 1].max() <= first or ranges[block, 0].min() >= first + len(chunk):
                    continue
                words = queries.run(block)
                table[words.word, words.document] = words.count
                found = ops.times(candidates, table)[:, : len(words)]
                table[words.word, words.document] = 0
                if ranges[block, 1].min() < first + len(chunk) or ranges[block, 0].max() > first:
                    found = found * ((place >= bounds[block, 0]) & (place < bounds[block, 1]))
                best, where = _largest(found)
                cosines[block], kept = torch.cat([cosines[block], best], 1).topk(NUM_NEIGHBOURS)
                places[block] = torch.cat([places[block], first + where], 1).gather(1, kept)
            first += len(chunk)
        is_link = ops.to_numpy(cosines).ravel() > 0
        cited = order[ops.to_numpy(places).ravel()[is_link]]
    return np.column_stack([rows.repeat(NUM_NEIGHBOURS)[is_link], cited])


def _padded(matrix: sp.csr_matrix) -> sp.csr_matrix:
    """With empty rows that fill the last run, and enough runs for all neighbours."""
    num_runs = max(-(-matrix.shape[0] // _RUN), NUM_NEIGHBOURS)
    matrix.resize(num_runs * _RUN, matrix.shape[1])
    return matrix


def _largest(cosines: Tensor) -> tuple[Tensor, Tensor]:
    """The largest values of each column and their rows, (columns, neighbours).

    They lie in the runs of rows with the largest maxima, so only those are ranked.
    """
    runs = cosines.unflatten(0, (-1, _RUN)).amax(1).T.topk(NUM_NEIGHBOURS).indices
    rows = (runs[..., None] * _RUN + torch.arange(_RUN, device=cosines.device)).flatten(1)
    values, kept = cosines.T.gather(1, rows).topk(NUM_NEIGHBOURS)
    return values, rows.gather(1, kept)
