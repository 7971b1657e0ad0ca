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
from pyrotopics.parts import Part
from pyrotopics.posterior.additions import Calibration, UnknownWords
from pyrotopics.posterior.attention import Attention
from pyrotopics.posterior.keywords import Keywords
from pyrotopics.posterior.parameters import Embeddings, Hyperparameters
from pyrotopics.posterior.posterior import FAMILIES, Posterior, family_of
from pyrotopics.posterior.reruns import Reruns
from pyrotopics.shares.features import Features
from pyrotopics.storage.upgrades import FORMAT_VERSION, upgraded_fit

_DATASETS = ("draws", "stats", "extras")
_PARTS: dict[str, type[Part]] = {
    "hyperparameters": Hyperparameters,
    "embeddings": Embeddings,
    "features": Features,
    "keywords": Keywords,
    "attention": Attention,
    "reruns": Reruns,
    "calibration": Calibration,
    "unknown_words": UnknownWords,
}

# The last are the labels, and where topics were combined the topic that each is now a part of.
Contents = tuple[Corpus, Posterior, Provenance, dict[int, str], np.ndarray | None]


def write_fit(path: str | os.PathLike[str], contents: Contents) -> None:
    corpus, posterior, provenance, names, topic_map = contents
    fields = vars(posterior) | {name: _from_dataset(getattr(posterior, name)) for name in _DATASETS}
    if (counts := posterior.topic_counts) is not None:
        parts = {"data": counts.data, "indices": counts.indices, "indptr": counts.indptr}
        fields["topic_counts"] = parts | {"shape": list(counts.shape)}
    fields |= {name: part.state() for name, part in posterior.parts.items()}
    fields["family"] = family_of(posterior.prior)
    tree = {
        "corpus": corpus.state(),
        "posterior": fields,
        "provenance": asdict(provenance),
        "labels": {str(topic): name for topic, name in names.items()},
        "groups": topic_map,
    }
    archive.write(path, tree, kind="fit", version=FORMAT_VERSION)


def read_fit(path: str | os.PathLike[str]) -> Contents:
    tree, version = archive.read(path, kind="fit", version=FORMAT_VERSION)
    with archive.reading(path, "fit"):
        contents = _contents(upgraded_fit(tree, version))
        _check_shapes(contents)
    return contents


def _contents(tree: archive.Tree) -> Contents:
    fields = tree["posterior"] | {name: _to_dataset(tree["posterior"][name]) for name in _DATASETS}
    if (counts := fields["topic_counts"]) is not None:
        parts = counts["data"], counts["indices"], counts["indptr"]
        fields["topic_counts"] = sp.csr_matrix(parts, shape=tuple(counts["shape"]))
    kinds = _PARTS | {"prior": FAMILIES[fields.pop("family")]}
    fields |= {
        name: kind.from_state(fields[name]) for name, kind in kinds.items() if fields.get(name)
    }
    names = {int(topic): name for topic, name in tree["labels"].items()}
    return (
        Corpus.from_state(tree["corpus"]),
        Posterior(**fields),
        Provenance(**tree["provenance"]),
        names,
        tree["groups"],
    )


def _check_shapes(contents: Contents) -> None:
    """Compiled loops do not check their indices, so the arrays must agree with each other."""
    corpus, posterior, _, _, groups = contents
    size = posterior.num_topics
    lengths = {"document": [len(corpus)], "word": [len(corpus.vocabulary)]}
    lengths |= {"period": [1, len(corpus.timeline)], "topic": [size], "source_topic": [size]}
    arrays: list[tuple[str, Any, Any]] = [
        ("topics", posterior.topics, ("period", "topic", "word")),
        ("shares", posterior.shares, ("document", "topic")),
        ("uncertainty", posterior.uncertainty, ("document",)),
    ]
    sites = [name for name in posterior.prior.variables if name in posterior.draws]
    arrays += [(name, posterior.draws[name].values, posterior.draws[name].dims) for name in sites]
    for part in posterior.parts.values():
        state = part.state()
        arrays += [(name, state.get(name), rule.dims) for name, rule in part.variables.items()]
    for name, values, dims in arrays:
        for dim, length in zip(dims, values.shape, strict=True) if values is not None else ():
            if length not in lengths.get(dim, [length]):
                raise ValueError(f"the {name} have the wrong number of {dim}s")
    if posterior.topic_counts is not None:
        posterior.topic_counts.check_format(full_check=True)
    if groups is not None and not (len(groups) == size > groups.max() >= groups.min() >= 0):
        raise ValueError("its topics are combined into some that do not exist")


def _from_dataset(dataset: xr.Dataset) -> dict[Any, Any]:
    return {name: {"dims": list(a.dims), "values": a.values} for name, a in dataset.items()}


def _to_dataset(tree: archive.Tree) -> xr.Dataset:
    return xr.Dataset({name: (array["dims"], array["values"]) for name, array in tree.items()})
