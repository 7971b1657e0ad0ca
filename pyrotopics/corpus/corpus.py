"""Documents as counts of words, placed in periods."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from pyrotopics.corpus import state, summary
from pyrotopics.corpus.building import TextBuilder
from pyrotopics.corpus.columns import Choice, Choices, find_columns
from pyrotopics.corpus.conforming import Conformed, conform_corpus, conform_texts
from pyrotopics.corpus.ids import check_order, ids_or_index
from pyrotopics.corpus.links import References, as_keys, distinct_pairs
from pyrotopics.corpus.matrices import as_counts, as_vocabulary, row_sums
from pyrotopics.corpus.preprocessing import Preprocessing, TextOptions
from pyrotopics.corpus.records import Records, assemble
from pyrotopics.corpus.tables import TableBuilder, frame_ids, needs_dates, with_index_columns
from pyrotopics.corpus.timeline import Period, Timeline
from pyrotopics.corpus.times import Times
from pyrotopics.corpus.tokens import Tokenizer
from pyrotopics.corpus.values import as_list, is_whole


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Corpus:
    """Documents as counts of words, with their times, citations and metadata.

    Make one with `read_corpus`, `from_frame`, `from_texts` or `from_counts`. It never changes and
    shares nothing with its input; treat the arrays, lists and tables that it holds as read-only.

    Public are `len()`, `counts`, `vocabulary`, `ids`, `times`, `metadata`, `periods`, `citations`,
    `dropped`, `select` and `split`. Every other member is internal to the library, and may change.
    """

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
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    source: dict[str, Any] = field(default_factory=dict)
    """Notes on what was read, for the summary."""

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str | Sequence[str] | None],
        *,
        times: Iterable[Any] | None = None,
        ids: Iterable[Any] | None = None,
        references: Iterable[Any] | None = None,
        period: Period = None,
        day_first: bool | None = None,
        **options: Any,
    ) -> "Corpus":
        """A corpus from strings, or from token lists, which only options that are given change.

        Args:
            texts: One string or one list of tokens for each document.
            times: A year, date or date string for each document, in any order.
            ids: By default the index of a Series, or else 0, 1, 2...
            references: For each document, the ids or DOIs that it cites.
            period: A number of years, "year", "quarter", "month", "week", "day" or a list of
                edges. By default, the finest step that gives at most 24 periods.
            day_first: Whether 03/04/2020 is in April. Needed only if no date settles it.

        Text options:
            stop_words: A language code ("de", "en+fr"), a list or None. English by default.
            extra_stop_words: A list of words to leave out as well.
            min_df, max_df: The fewest and most documents that a word may be in: an int is a
                number, a float a share. The defaults follow the size of the corpus.
            max_words: Keep at most this many words, the most widespread. 50,000 by default.
            phrases: True to find pairs such as "machine translation", or a list of phrases.
            tokenizer: A function from a text to its tokens, in place of the built-in one.
            passage_words: Cut documents into passages of about this many words.
            clean: False leaves HTML, LaTeX and copyright lines in the text.
        """
        builder = TextBuilder(TextOptions.from_keywords(options))
        ids = ids_or_index(texts, ids, times=times, references=references)
        cells = as_list(texts, "texts")
        records = Records.from_arguments(len(cells), ids, times, references, period, day_first)
        builder.add([cells])
        return cls(**builder.finish(records))

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        *,
        text: Hashable | Sequence[Hashable] | None = None,
        time: Choice = None,
        id: Choice = None,
        references: Choice = None,
        period: Period = None,
        day_first: bool | None = None,
        **options: Any,
    ) -> "Corpus":
        """A corpus from a table with a row for each document. Other columns become `metadata`.

        `text` names one column or several; `time`, `id` and `references` name one each, or are
        False for none. Columns with usual names are found without being named. Without an id
        column, the index gives the ids. The other arguments are those of `from_texts`.
        """
        if not isinstance(frame, pd.DataFrame):
            raise TypeError(
                f"`frame` must be a pandas DataFrame, not a {type(frame).__name__}. "
                "For a file use read_corpus, and for a list of texts Corpus.from_texts."
            )
        builder = TableBuilder(TextOptions.from_keywords(options))
        choices = Choices(text, time, id, references, needs_dates(period, day_first))
        frame = with_index_columns(frame, choices)
        columns = find_columns(list(frame.columns), choices)
        builder.add(frame, columns)
        records = builder.records(frame_ids(frame, columns, choices), period, day_first)
        return cls(**builder.finish(records))

    @classmethod
    def from_counts(
        cls,
        counts: Any,
        vocabulary: Any,
        *,
        times: Iterable[Any] | None = None,
        ids: Iterable[Any] | None = None,
        references: Iterable[Any] | None = None,
        period: Period = None,
        day_first: bool | None = None,
    ) -> "Corpus":
        """A corpus from counts. Every word is kept; documents without any are dropped.

        `counts` is a sparse or dense matrix of documents by words, or a gensim corpus.
        `vocabulary` lists the words by column, or is a gensim Dictionary or scikit-learn's
        `vocabulary_`. A DataFrame's index gives the ids. The other arguments are those of
        `from_texts`.
        """
        words = as_vocabulary(vocabulary)
        matrix = as_counts(counts, words)
        ids = ids_or_index(counts, ids, times=times, references=references)
        records = Records.from_arguments(matrix.shape[0], ids, times, references, period, day_first)
        return cls(vocabulary=words, **assemble(records, matrix))

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return summary.as_text(self)

    def _repr_html_(self) -> str:
        return summary.as_html(self)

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

    def select(self, keep: Any) -> "Corpus":
        """The documents for which `keep` is true, as in `corpus.select(corpus.times >= 1945)`.

        `keep` has an entry for each document, in their order. The vocabulary stays, and so do the
        periods from the first to the last with a document.
        """
        check_order(self.metadata.index, keep=keep)
        flags = pd.array(as_list(keep, "keep"))
        if flags.dtype != "boolean" or len(flags) != len(self):
            raise ValueError(
                f"`keep` must be True or False for each of the {len(self):,} documents. "
                "To select by id, pass corpus.metadata.index.isin(ids)."
            )
        if not flags.any():
            raise ValueError("`keep` is true for no document. Select at least one.")
        chosen = self.take(np.flatnonzero(flags.fillna(False)))
        first, last = chosen.period_index.min(), chosen.period_index.max()
        return replace(chosen, timeline=self.timeline.until(last + 1).since(first))

    def split(
        self, test: float | None = None, *, seed: int = 0, after: Any = None
    ) -> tuple["Corpus", "Corpus"]:
        """A training and a test corpus, both with this vocabulary.

        Args:
            test: The share of documents to hold out at random, 0.2 by default. Passages of one
                document stay together.
            seed: Fixes the random choice.
            after: Hold out what is later than this year, date or period instead. The training
                corpus's periods then end there.
        """
        if after is None:
            held_out = self._draw(0.2 if test is None else test, seed)
            return self.take(np.flatnonzero(~held_out)), self.take(np.flatnonzero(held_out))
        if test is not None:
            raise ValueError("Give either `test` or `after`, not both.")
        if self.dates is None:
            raise ValueError("`after` needs a corpus with times. Give it times, or use `test`.")
        end = self.timeline.end_of(after)
        held_out = self.dates.moments >= end
        if held_out.all() or not held_out.any():
            raise ValueError(
                f"{'Every' if held_out.all() else 'No'} document is after {after!r}. Choose a "
                f"time between {self.timeline.labels[0]} and {self.timeline.labels[-1]}."
            )
        train = self.take(np.flatnonzero(~held_out))
        timeline = self.timeline.until(train.period_index.max() + 1, end)
        return replace(train, timeline=timeline), self.take(np.flatnonzero(held_out))

    def _draw(self, share: float, seed: int) -> np.ndarray:
        """Which documents to hold out. The choice goes by id, not by the order of the rows."""
        names = self.metadata["parent"] if "parent" in self.strings else self.metadata.index
        groups, distinct = pd.factorize(names, sort=True)
        if not is_whole(seed) or seed < 0:
            raise ValueError(f"`seed` must be a whole number, 0 or more: got {seed!r}.")
        if not isinstance(share, float | np.floating) or not 0 < share < 1:
            raise ValueError(
                f"`test` must be a share between 0 and 1, such as 0.2: got {share!r}. "
                "To split by time, write after=..."
            )
        if len(distinct) < 2:
            raise ValueError("One document cannot be split. Give the corpus more.")
        size = np.clip(round(share * len(distinct)), 1, len(distinct) - 1)
        return np.random.default_rng(seed).permutation(len(distinct))[groups] < size

    # What follows is internal.

    @cached_property
    def period_index(self) -> np.ndarray:
        """The number of each document's period."""
        if self.dates is None:
            return np.zeros(len(self), np.int64)
        return self.timeline.locate(self.dates.moments)

    @cached_property
    def lengths(self) -> np.ndarray:
        """Tokens in each document."""
        return row_sums(self.counts)

    @cached_property
    def period_counts(self) -> sparse.csr_matrix:
        """Periods by words."""
        cells = np.ones(len(self), np.int32), (self.period_index, np.arange(len(self)))
        return sparse.csr_matrix(cells, (len(self.timeline), len(self))) @ self.counts

    def texts(self, name: str, rows: np.ndarray) -> list[str]:
        """The "title" or "excerpt" of these rows, or "" where it is not known."""
        if name not in self.strings:
            return [""] * len(rows)
        return [self.strings[name][row].as_py() for row in rows]

    @cached_property
    def links(self) -> np.ndarray:
        """(L, 2): citing and cited row, sorted, distinct and without self links."""
        return self.links_to(self)

    def links_to(self, other: "Corpus") -> np.ndarray:
        """(L, 2): citing row here and cited row in `other`, sorted and distinct."""
        citing, cited = self.references_to(other)
        keep = (cited >= 0) & (cited != citing if other is self else True)
        return distinct_pairs(citing[keep], cited[keep])

    def references_to(self, other: "Corpus") -> tuple[np.ndarray, np.ndarray]:
        """For every reference, the citing row here, and the cited row in `other` or -1."""
        if self.references is None:
            return np.zeros(0, np.int32), np.zeros(0, np.int32)
        aliases = [other.strings[name] for name in ("parent", "doi") if name in other.strings]
        names = aliases if "parent" in other.strings else [as_keys(other.ids), *aliases]
        return self.references.match(names)

    def take(self, rows: Any) -> "Corpus":
        """These rows in this order, on the same vocabulary and timeline."""
        rows = np.arange(len(self))[rows if len(rows) else slice(0)]
        return replace(
            self,
            counts=self.counts[rows],
            ids=[self.ids[row] for row in rows.tolist()],
            metadata=self.metadata.take(rows),
            dropped=self.dropped.iloc[:0],
            dates=None if self.dates is None else self.dates.take(rows),
            references=self.references and self.references.take(rows),
            strings={name: column.take(rows) for name, column in self.strings.items()},
            source={"chosen_from": self.source.get("chosen_from", len(self))},
        )

    def until(self, period_number: int) -> "Corpus":
        """The periods before this one, with the timeline cut there."""
        if not is_whole(period_number) or not 1 <= period_number <= len(self.timeline):
            raise ValueError(f"Cut at period 1 to {len(self.timeline)}, not {period_number!r}.")
        earlier = self.take(np.flatnonzero(self.period_index < period_number))
        return replace(earlier, timeline=self.timeline.until(period_number))

    def conform(
        self,
        documents: Any,
        times: Any = None,
        ids: Any = None,
        tokenizer: Tokenizer | None = None,
        day_first: bool | None = None,
    ) -> Conformed:
        """A corpus, texts or token lists on this vocabulary and timeline, treated as ours were."""
        if not isinstance(documents, Corpus):
            return conform_texts(self, documents, times, ids, tokenizer, day_first)
        if any(given is not None for given in (times, ids, tokenizer, day_first)):
            raise ValueError(
                "`times`, `ids`, `tokenizer` and `day_first` go with texts; a corpus has its own."
            )
        return conform_corpus(self, documents)

    def state(self) -> dict[str, Any]:
        """Nested dicts of JSON values, numeric arrays and tables that Parquet can hold."""
        return state.to_state(self)

    @classmethod
    def from_state(cls, saved: dict[str, Any]) -> "Corpus":
        return cls(**state.from_state(saved))
