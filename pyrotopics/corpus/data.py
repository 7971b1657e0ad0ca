"""The arrays and tables of a corpus, which the summary, saving and `Corpus` all build on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from pyrotopics.corpus.links import References, as_keys, bare_doi, distinct_pairs
from pyrotopics.corpus.matrices import row_sums, sum_by
from pyrotopics.corpus.text.preprocessing import Preprocessing
from pyrotopics.corpus.time.timeline import Timeline
from pyrotopics.corpus.time.times import Times

_KEPT = (
    *("name", "files", "digest", "format", "layout", "pattern", "texts", "options", "columns"),
    "chosen_from",
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CorpusData:
    """The fields of a `Corpus`, and what is computed from them."""

    counts: sparse.csr_matrix
    """Documents by words, int32."""
    vocabulary: list[str]
    ids: list[Any]
    """All integers or all strings, in the order of the input."""
    metadata: pd.DataFrame
    """The other columns of the input, indexed by id."""
    dropped: pd.DataFrame
    """id and reason of each input record that is not among the documents."""
    timeline: Timeline
    dates: Times | None
    references: References | None
    strings: dict[str, pa.Array]
    """title, excerpt, doi and parent of each document, as far as they are known."""
    document_vectors: np.ndarray | None = None
    """A row of float32 for each document, or None."""
    originals: np.ndarray | None = None
    """The cleaned text or the tokens of each document, unless they are large. Never saved."""
    offsets: np.ndarray | None = None
    """(N, 2): where each passage starts and ends in its cleaned text, or in its list of tokens."""
    text_hashes: np.ndarray | None = None
    """If copies were dropped, the hash of each document's text, by which later copies are known."""
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    source: dict[str, Any] = field(default_factory=dict)
    """What was read. Any key may be missing, and the first nine survive `take`.

    name: the files or folders that were given, without their paths, as one short string.
    files: the name of each file that was read, without folders.
    digest: the SHA-256 of those files' bytes, one after another. Without files, it is that of the
        cleaned texts or the counts, with the ids and times. `extend` adds one after a comma.
    format: such as "CSV", "Scopus CSV" or "text files".
    layout: the database whose columns were recognised, or "table".
    pattern: the `pattern` for the names of the files.
    texts: what the texts are, such as "speeches".
    options: the columns and the `day_first` that were given to `read_corpus`.
    columns: the column for each of text, time, id, references and doi.
    passages: how the texts were cut, if not by `passage_words`, such as "at paragraphs".
    left_out: how many mentions, marks of retweets and web addresses were no words.
    long_texts: the median number of words, if the texts were few and long.
    records, filled: how many records were read, and how many had the last column of text.
    chosen_from: in a part of a corpus, the size of the whole.
    """

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def times(self) -> np.ndarray | None:
        """Each document's time: integers if all are years, else datetime64. None without times."""
        return None if self.dates is None else self.dates.values()

    @property
    def periods(self) -> pd.DataFrame:
        """label, start, end, num_documents and partial. A period stops just before its `end`."""
        sizes = np.bincount(self.period_index, minlength=len(self.timeline))
        return self.timeline.table().assign(num_documents=sizes, partial=self.timeline.partial)

    @property
    def citations(self) -> pd.DataFrame:
        """citing and cited: the ids of each pair of documents that a reference links."""
        citing, cited = (self.metadata.index.take(rows) for rows in self.links.T)
        return pd.DataFrame({"citing": citing, "cited": cited})

    @property
    def passages(self) -> pd.DataFrame | None:
        """parent, start and end of each passage, by id. None unless `passage_words` cut the texts.

        A passage is `text[start:end]`, where the text is its parent's after cleaning. That is your
        own string if it came from one column, and had no markup or copyright line.
        """
        if self.offsets is None:
            return None
        return self.metadata[["parent"]].assign(start=self.offsets[:, 0], end=self.offsets[:, 1])

    @cached_property
    def period_index(self) -> np.ndarray:
        """The number of each document's period."""
        if self.dates is None:
            return np.zeros(len(self), np.int64)
        return self.timeline.locate(self.dates.timestamps)

    @cached_property
    def text_index(self) -> np.ndarray:
        """The number of the text that each document is, or that it was cut from."""
        if "parent" not in self.strings:
            return np.arange(len(self))
        return pd.factorize(self.metadata["parent"])[0]

    @cached_property
    def lengths(self) -> np.ndarray:
        """Tokens in each document."""
        return row_sums(self.counts)

    @cached_property
    def period_counts(self) -> sparse.csr_matrix:
        """Periods by words."""
        return (
            sum_by(self.period_index, len(self.timeline), np.ones(len(self), np.int32))
            @ self.counts
        )

    def texts(self, name: str, rows: np.ndarray) -> list[str]:
        """The "title", "excerpt" or bare "doi" of these rows, or "" where it is not known."""
        if name not in self.strings:
            return [""] * len(rows)
        values = [self.strings[name][row].as_py() for row in rows]
        return list(map(bare_doi, values)) if name == "doi" else values

    @cached_property
    def links(self) -> np.ndarray:
        """(L, 2): citing and cited row, sorted, distinct and without self links."""
        return self.links_to(self)

    def links_to(self, other: "CorpusData") -> np.ndarray:
        """(L, 2): citing row here and cited row in `other`, sorted and distinct."""
        citing, cited = self.references_to(other)
        keep = (cited >= 0) & (cited != citing if other is self else True)
        return distinct_pairs(citing[keep], cited[keep])

    def references_to(self, other: "CorpusData") -> tuple[np.ndarray, np.ndarray]:
        """For every reference, the citing row here, and the cited row in `other` or -1."""
        if self.references is None:
            return np.zeros(0, np.int32), np.zeros(0, np.int32)
        aliases = [other.strings[name] for name in ("parent", "doi") if name in other.strings]
        names = aliases if "parent" in other.strings else [as_keys(other.ids), *aliases]
        return self.references.match(names)

    def take(self, rows: Any) -> Self:
        """These rows in this order, on the same vocabulary and timeline."""
        rows = np.arange(len(self))[rows if len(rows) else slice(0)]
        vectors = self.document_vectors
        return replace(
            self,
            counts=self.counts[rows],
            ids=[self.ids[row] for row in rows.tolist()],
            metadata=self.metadata.take(rows),
            dropped=self.dropped.iloc[:0],
            dates=None if self.dates is None else self.dates.take(rows),
            references=self.references and self.references.take(rows),
            document_vectors=None if vectors is None else vectors[rows],
            originals=None if self.originals is None else self.originals[rows],
            offsets=None if self.offsets is None else self.offsets[rows],
            text_hashes=None if self.text_hashes is None else self.text_hashes[rows],
            strings={name: column.take(rows) for name, column in self.strings.items()},
            source={"chosen_from": len(self)}
            | {k: self.source[k] for k in _KEPT if k in self.source},
        )
