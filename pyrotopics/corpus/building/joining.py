"""A corpus with more documents."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from pyrotopics.corpus.building.conforming import Conformed
from pyrotopics.corpus.building.copies import text_hashes
from pyrotopics.corpus.building.records import COPY, NO_WORDS, passage_ids
from pyrotopics.corpus.building.texts import excerpt_of
from pyrotopics.corpus.corpus import Corpus
from pyrotopics.corpus.dtypes import stacked
from pyrotopics.corpus.links import References, as_keys, join_references, parse_references
from pyrotopics.corpus.matrices import widened
from pyrotopics.corpus.metadata import text_keys
from pyrotopics.corpus.text.stems import stems_of
from pyrotopics.corpus.time.timeline import Timeline
from pyrotopics.corpus.time.times import Times
from pyrotopics.corpus.values import as_storable, strings
from pyrotopics.messages import counted, some, warn


def with_own_ids(more: Corpus, old: Corpus) -> Corpus:
    """A file without ids has the numbers of its rows, and those go on from the old documents'."""
    source = more.source
    is_numbered = "files" in source and "id" not in source.get("columns", {})
    if not (is_numbered and all(str(name).partition("#")[0].isdecimal() for name in more.ids)):
        return more
    if source.get("format") == "text files":  # whose names are their ids
        return more
    _check_new(more, old)
    return _numbered_on(more, old)


def extended_timeline(corpus: Corpus, more: Corpus) -> Timeline:
    """The corpus's timeline with room for `more`, or an error if those cannot join it."""
    if (corpus.dates is None) != (more.dates is None):
        has = "have no" if more.dates is None else "have"
        raise ValueError(f"The new documents {has} times, unlike the fitted ones. Read both alike.")
    names = [
        c.metadata["parent"].tolist() if "parent" in c.strings else c.ids for c in (corpus, more)
    ]
    if len(taken := text_keys(names[1]).intersection(text_keys(names[0]))):
        raise ValueError(
            f"The fit has documents with these ids already: {some(list(map(repr, taken)))}. Leave "
            "them out, or give the new documents ids of their own."
        )
    if corpus.dates is None or more.dates is None:
        return corpus.timeline
    if len(early := np.flatnonzero(more.dates.timestamps < corpus.timeline.edges[0])):
        raise ValueError(
            f"Documents can be added only from the first period, {corpus.timeline.labels[0]}, on. "
            f"These are earlier: {some([repr(more.ids[row]) for row in early])}."
        )
    return corpus.timeline.covering(_both_times(corpus.dates, more.dates))


def joined(
    corpus: Corpus, more: Corpus, new: Conformed, words: list[str], timeline: Timeline
) -> Corpus:
    """The corpus followed by the rows of `new`, which is `more` in its terms.

    `words` join the vocabulary, and are the last columns of `new.counts`.
    """
    rules = corpus.preprocessing
    repeated = Counter(rules.repeated) + Counter(new.repeated)
    hashes = None
    if rules.drop_copies:
        own = _new_hashes(more, new, [*corpus.vocabulary, *words], rules.stem)
        hashes = np.append(_old_hashes(corpus), own)
    more, counts = _as_passages(more, new, corpus), new.counts
    if "parent" in more.strings and "parent" not in corpus.strings:
        corpus = _as_own_parents(corpus)
    old = widened(corpus.counts, counts.shape[1])
    ids = [*corpus.ids, *more.ids]
    if type(corpus.ids[0]) is not type(more.ids[0]):
        warn("One part has numbers as ids and the other text, so all ids are now text.")
        ids = list(map(str, ids))
    if lacking := [column for column in corpus.metadata if column not in more.metadata]:
        warn(
            f"The new documents have no {some(lacking, 10)}. Read them as you read the old ones, "
            "or fill the gaps with with_metadata."
        )
    metadata = stacked(corpus.metadata, more.metadata).set_axis(pd.Index(ids, name="id"))
    parts, vectors = (corpus, more), corpus.document_vectors
    has_vectors = vectors is not None and new.vectors is not None
    return replace(
        corpus,
        counts=sparse.vstack([old, counts], format="csr", dtype=np.int32),
        vocabulary=[*corpus.vocabulary, *words],
        ids=ids,
        metadata=metadata,
        dropped=pd.concat([corpus.dropped, more.dropped], ignore_index=True).apply(as_storable),
        timeline=timeline,
        dates=corpus.dates and more.dates and _both_times(corpus.dates, more.dates),
        references=_both_references(corpus, more),
        strings={
            name: pa.concat_arrays([_column(part, name) for part in parts])
            for name in corpus.strings | more.strings
        },
        document_vectors=np.concatenate([vectors, new.vectors]) if has_vectors else None,  # type: ignore[list-item]
        originals=None,
        offsets=_both_offsets(corpus, more),
        text_hashes=hashes,
        preprocessing=replace(rules, repeated=dict(repeated.most_common())),
        source=_both_sources(corpus.source, more.source),
    )


def with_words(new: Conformed, places: np.ndarray) -> Conformed:
    """With these of the unknown words as further known ones."""
    others = np.setdiff1d(np.arange(len(new.unknown_words)), places)
    return replace(
        new,
        counts=sparse.hstack([new.counts, new.unknown[:, places]], "csr", np.int32),
        unknown=new.unknown[:, others],
        unknown_words=[new.unknown_words[place] for place in others],
    )


def without_copies(corpus: Corpus, more: Corpus, new: Conformed) -> tuple[Corpus, Conformed]:
    """If the corpus has no copies of a text, without the new texts that would be such."""
    if not corpus.preprocessing.drop_copies:
        return more, new
    hashes = _new_hashes(more, new, corpus.vocabulary, corpus.preprocessing.stem)
    rows = pd.DataFrame({"hash": hashes})
    rows["text"], rows["time"] = more.text_index[new.source], new.dates and new.dates.timestamps
    first = rows.sort_values("time", kind="stable").groupby("hash")["text"].transform("first")
    is_copy = rows["hash"].isin(_old_hashes(corpus)) | (rows["text"] != first.sort_index())
    is_copy &= rows["hash"] != 0  # a text without words
    if is_copy.all():
        raise ValueError("Every new document is a copy of a text that the fit has already.")
    return _only(more, new, np.flatnonzero(~is_copy), COPY, "with the words of an earlier text")


def _old_hashes(corpus: Corpus) -> np.ndarray:
    """For each row, the hash of its text. A fit saved without them has only its known words."""
    if corpus.text_hashes is not None:
        return corpus.text_hashes
    stems = stems_of(corpus.vocabulary, corpus.preprocessing.stem)
    return text_hashes([corpus.counts], stems, corpus.text_index)[corpus.text_index]


def _new_hashes(
    more: Corpus, new: Conformed, vocabulary: list[str], stem: str | None
) -> np.ndarray:
    counts, texts = sparse.hstack([new.counts, new.unknown], "csr"), more.text_index[new.source]
    return text_hashes([counts], stems_of([*vocabulary, *new.unknown_words], stem), texts)[texts]


def without_empty(more: Corpus, new: Conformed) -> tuple[Corpus, Conformed]:
    """Without the rows that have no word that the fit knows, unless they have vectors."""
    rows = np.flatnonzero((new.counts.getnnz(1) > 0) | (new.vectors is not None))
    if not len(rows):
        raise ValueError("No new document has a word of the fit's vocabulary.")
    return _only(more, new, rows, NO_WORDS, "with no word that the fit knows")


def _only(
    more: Corpus, new: Conformed, rows: np.ndarray, reason: str, description: str
) -> tuple[Corpus, Conformed]:
    """These rows of `new`. The documents that have none of them are dropped for the `reason`."""
    if len(rows) == len(new.source):
        return more, new
    kept, source = np.unique(new.source[rows], return_inverse=True)
    lost = [more.ids[row] for row in np.setdiff1d(np.arange(len(more)), kept)]
    if lost:
        warn(f"Dropped {counted(len(lost), 'document')} {description}: {some([*map(repr, lost)])}.")
    dropped = pd.concat([more.dropped, pd.DataFrame({"id": lost, "reason": reason})])
    more = replace(more.take(kept), dropped=dropped, source=more.source)
    return more, replace(
        new,
        counts=new.counts[rows],
        unknown=new.unknown[rows],
        ids=more.ids,
        source=source,
        texts=new.texts and [new.texts[row] for row in rows],
        offsets=None if new.offsets is None else new.offsets[rows],
        dates=new.dates and new.dates.take(rows),
        metadata=None if new.metadata is None else new.metadata.take(rows),
        vectors=None if new.vectors is None else new.vectors[rows],
    )


def _as_passages(more: Corpus, new: Conformed, corpus: Corpus) -> Corpus:
    """`more` with a row for each row of `new`, and with parents if the corpus has them."""
    if "parent" in more.strings or "parent" not in corpus.strings:
        return more
    if not corpus.preprocessing.passage_words or new.texts is None:
        return _as_own_parents(more)
    cut, ids = _as_own_parents(more).take(new.source), passage_ids(more.ids, new.source)
    is_first = np.diff(new.source, prepend=-1) > 0
    return replace(
        cut,
        ids=ids,
        metadata=cut.metadata.set_axis(pd.Index(ids, name="id")),
        references=more.references and more.references.take(new.source, is_first),
        strings=cut.strings | {"excerpt": strings(list(map(excerpt_of, new.texts)))},
        offsets=new.offsets,
        dropped=more.dropped,
        source=more.source,
    )


def _as_own_parents(corpus: Corpus) -> Corpus:
    metadata, keys = corpus.metadata.assign(parent=corpus.ids), as_keys(corpus.ids)
    return replace(corpus, metadata=metadata, strings=corpus.strings | {"parent": keys})


def _both_times(first: Times, second: Times) -> Times:
    return Times(
        *(
            np.concatenate(pair)
            for pair in zip(vars(first).values(), vars(second).values(), strict=True)
        )
    )


def _both_offsets(first: Corpus, second: Corpus) -> np.ndarray | None:
    if first.offsets is None or second.offsets is None:
        return None
    return np.concatenate([first.offsets, second.offsets])


def _both_references(first: Corpus, second: Corpus) -> References | None:
    if first.references is None and second.references is None:
        return None
    return join_references(
        [c.references or parse_references([[]] * len(c)) for c in (first, second)]
    )


def _both_sources(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    of_first_alone = ("records", "filled", "digest")
    source = {name: value for name, value in first.items() if name not in of_first_alone}
    if "digest" in first and "digest" in second:
        source["digest"] = f"{first['digest']}, {second['digest']}"
    if "left_out" in second:
        source["left_out"] = dict(Counter(first.get("left_out")) + Counter(second["left_out"]))
    if "records" in first and "records" in second:
        source["records"] = first["records"] + second["records"]
    if "name" in first and "name" in second:
        source["name"] = f"{first['name']}, {second['name']}"
        source["files"] = [*first.get("files", []), *second.get("files", [])]
    return source


def _column(corpus: Corpus, name: str) -> pa.Array:
    values = corpus.strings[name] if name in corpus.strings else strings([""] * len(corpus))
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def _check_new(more: Corpus, old: Corpus) -> None:
    """Without ids, only their openings and times can show that documents were added before."""
    if (
        old.preprocessing.drop_copies
        or "excerpt" not in old.strings
        or "excerpt" not in more.strings
    ):
        return
    ours, theirs = (
        pd.MultiIndex.from_arrays(
            [own.strings["excerpt"].to_pylist(), *([own.dates.timestamps] if own.dates else [])]
        )
        for own in (old, more)
    )
    if known := int(theirs.isin(ours).sum()) if ours.nlevels == theirs.nlevels else 0:
        message = f"The fit already has the text and time of {counted(known, 'new document')}"
        if 2 * known > len(more):
            raise ValueError(f"{message}. Leave them out, or give the documents a column of ids.")
        warn(f"{message}. They now count twice.")


def _numbered_on(more: Corpus, old: Corpus) -> Corpus:
    """Documents that have only the numbers of their rows as ids get the numbers after the fit's."""
    names = (str(name).partition("#")[0] for name in (*old.ids, *old.dropped["id"]))
    start = 1 + max((int(name) for name in names if name.isdecimal()), default=-1)

    def moved(name: Any) -> Any:
        number, mark, passage = str(name).partition("#")
        return f"{int(number) + start}#{passage}" if mark else int(number) + start

    ids, strings = list(map(moved, more.ids)), dict(more.strings)
    metadata = more.metadata.set_axis(pd.Index(ids, name="id"))
    if "parent" in strings:
        metadata = metadata.assign(parent=metadata["parent"].map(moved))
        strings["parent"] = as_keys(metadata["parent"].tolist())
    dropped = more.dropped.assign(id=more.dropped["id"].map(moved))
    return replace(more, ids=ids, metadata=metadata, strings=strings, dropped=dropped)
