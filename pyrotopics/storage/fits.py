"""The saved fit. `docs/format.md` describes the file."""

import os
from dataclasses import asdict
from typing import Any

import numpy as np
import scipy.sparse as sp
import xarray as xr

from pyrotopics import archive
from pyrotopics.corpus import Corpus
from pyrotopics.inference.provenance import Provenance
from pyrotopics.posterior.posterior import Posterior, Reruns

FORMAT_VERSION = 2

_DATASETS = ("estimates", "draws", "stats")

# The last are the labels, and where topics were combined the topic that each is now a part of.
Contents = tuple[Corpus, Posterior, Provenance, dict[int, str], np.ndarray | None]


def write_fit(path: str | os.PathLike[str], contents: Contents) -> None:
    corpus, posterior, provenance, names, groups = contents
    fields = vars(posterior) | {name: _from_dataset(getattr(posterior, name)) for name in _DATASETS}
    if (counts := posterior.topic_counts) is not None:
        parts = {"data": counts.data, "indices": counts.indices, "indptr": counts.indptr}
        fields["topic_counts"] = parts | {"shape": list(counts.shape)}
    fields["reruns"] = posterior.reruns and vars(posterior.reruns)
    tree = {
        "corpus": corpus.state(),
        "posterior": fields,
        "provenance": asdict(provenance),
        "labels": {str(topic): name for topic, name in names.items()},
        "groups": groups,
    }
    archive.write(path, tree, kind="fit", version=FORMAT_VERSION)


def read_fit(path: str | os.PathLike[str]) -> Contents:
    tree = archive.read(path, kind="fit", version=FORMAT_VERSION)
    fields = tree["posterior"] | {name: _to_dataset(tree["posterior"][name]) for name in _DATASETS}
    if (counts := fields["topic_counts"]) is not None:
        parts = counts["data"], counts["indices"], counts["indptr"]
        fields["topic_counts"] = sp.csr_matrix(parts, shape=tuple(counts["shape"]))
    if fields.get("reruns"):  # format 1 has none
        fields["reruns"] = Reruns(**fields["reruns"])
    names = {int(topic): name for topic, name in tree["labels"].items()}
    return (
        Corpus.from_state(tree["corpus"]),
        Posterior(**fields),
        Provenance(**tree["provenance"]),
        names,
        tree.get("groups"),
    )


def _from_dataset(dataset: xr.Dataset) -> dict[Any, Any]:
    return {name: {"dims": list(a.dims), "values": a.values} for name, a in dataset.items()}


def _to_dataset(tree: archive.Tree) -> xr.Dataset:
    return xr.Dataset({name: (array["dims"], array["values"]) for name, array in tree.items()})
