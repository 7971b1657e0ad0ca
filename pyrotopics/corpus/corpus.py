"""The `Corpus` class: the ways to build one, and to select and split its documents."""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.corpus.building.columns import ColumnName
from pyrotopics.corpus.building.conforming import Conformed, conform_corpus, conform_texts
from pyrotopics.corpus.building.records import Records, assemble
from pyrotopics.corpus.building.tables import TableBuilder
from pyrotopics.corpus.building.texts import TextBuilder
from pyrotopics.corpus.data import CorpusData
from pyrotopics.corpus.digests import digest_of_documents
from pyrotopics.corpus.ids import as_metadata, check_order, ids_or_index
from pyrotopics.corpus.matrices import as_counts, as_vocabulary
from pyrotopics.corpus.state import from_state, to_state
from pyrotopics.corpus.summary import as_html, as_text
from pyrotopics.corpus.text.preprocessing import TextOptions
from pyrotopics.corpus.time.timeline import Period
from pyrotopics.corpus.values import as_list, is_whole
from pyrotopics.corpus.vectors import as_vectors


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Corpus(CorpusData):
    """Documents as counts of words, with their times, citations and metadata.

    Make one with `read_corpus`, `from_frame`, `from_texts` or `from_counts`. It never changes and
    shares nothing with its input; treat the arrays, lists and tables that it holds as read-only.

    Public are `len()`, `counts`, `vocabulary`, `ids`, `times`, `metadata`, `periods`, `citations`,
    `dropped`, `passages`, `document_vectors`, `select`, `split` and `whole_texts`. Every other
    member is internal to the library, and may change.
    """

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str | Sequence[str] | None],
        *,
        times: Iterable[Any] | None = None,
        ids: Iterable[Any] | None = None,
        references: Iterable[Any] | None = None,
        metadata: pd.DataFrame | Mapping[Any, Any] | None = None,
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
            metadata: A DataFrame, or a mapping of columns, with a row for each document.
            period: A number of years, "year", "quarter", "month", "week", "day" or a list of
                edges. By default, the finest step that gives at most 24 periods.
            day_first: Whether 03/04/2020 is in April. Needed only if no date settles it.

        Text options:
            stop_words: A language code ("de", "en+fr"), a list or None. English by default.
            extra_stop_words: A list of words to leave out as well.
            min_df, max_df: The fewest and most documents that a word may be in: an int is a
                number, a float a share. The defaults follow the size of the corpus.
            max_words: Keep at most this many words, the most widespread. 50,000 by default.
            phrases: True to find phrases such as "machine translation", or a list of phrases.
            stem: A language, such as "en". Words with one Snowball stem then count as the
                commonest of them. Unless `stop_words` is given, it also names the stop list.
            tokenizer: A function from a text to its tokens, in place of the built-in one, or
                "ja", "ko" or "zh" for one that knows that language.
            passage_words: Cut documents into passages of about this many words. "auto" cuts
                them only if they are few and long, as the command line does.
            clean: False leaves in markup, copyright lines, mentions and repeated paragraphs.
            drop_copies: True keeps only the earliest of the texts that have the same words.
            document_vectors: An array with a row for each document, or the name of a
                sentence-transformers model. LDA and UTM use them, which helps with short texts.
        """
        builder = TextBuilder(TextOptions.from_keywords(options))
        ids = ids_or_index(texts, ids, times=times, references=references)
        cells = as_list(texts, "texts")
        records = Records.from_arguments(len(cells), ids, times, references, period, day_first)
        records.metadata = as_metadata(metadata, texts, records.ids)
        builder.add([cells])
        return cls(**builder.finish(records))

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        *,
        text: Hashable | Sequence[Hashable] | None = None,
        time: ColumnName = None,
        id: ColumnName = None,
        references: ColumnName = None,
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
        columns = {"text": text, "time": time, "id": id, "references": references}
        builder, records = TableBuilder.of_frame(
            frame, **columns, period=period, day_first=day_first, **options
        )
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
        metadata: pd.DataFrame | Mapping[Any, Any] | None = None,
        period: Period = None,
        day_first: bool | None = None,
        document_vectors: Any = None,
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
        records.metadata = as_metadata(metadata, counts, records.ids)
        vectors = as_vectors(document_vectors, matrix.shape[0])
        content = (json.dumps(words).encode(), matrix.indptr, matrix.indices, matrix.data)
        source = {"digest": digest_of_documents(content, records.ids, records.times)}
        return cls(vocabulary=words, source=source, **assemble(records, matrix, vectors=vectors))

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)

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
            held_out = self._random_test_mask(0.2 if test is None else test, seed)
            return self.take(np.flatnonzero(~held_out)), self.take(np.flatnonzero(held_out))
        if test is not None:
            raise ValueError("Give either `test` or `after`, not both.")
        if self.dates is None:
            raise ValueError("`after` needs a corpus with times. Give it times, or use `test`.")
        end = self.timeline.end_of(after)
        held_out = self.dates.timestamps >= end
        if held_out.all() or not held_out.any():
            raise ValueError(
                f"{'Every' if held_out.all() else 'No'} document is after {after!r}. Choose a "
                f"time between {self.timeline.labels[0]} and {self.timeline.labels[-1]}."
            )
        train = self.take(np.flatnonzero(~held_out))
        timeline = self.timeline.until(train.period_index.max() + 1, end)
        return replace(train, timeline=timeline), self.take(np.flatnonzero(held_out))

    def whole_texts(self, source: Any = None, ids: Any = None, **options: Any) -> pd.Series:
        """The whole text of each document or passage, by id, without its markup.

        A text that does not fit the excerpt which the corpus has of it is refused.

        Args:
            source: What the corpus was made from: the files, the DataFrame, the list or Series of
                texts, or a mapping of ids to texts. It is needed once a corpus has been saved or
                extended, or if it is very large.
            ids: The documents that are wanted, in this order. By default, all.
            options: Arguments of `read_corpus` that the files need, such as `sheet` or `table`.
                The columns are remembered.
        """
        from pyrotopics.corpus.readers.whole_texts import whole_texts  # which imports this module

        return whole_texts(self, source, ids, options)

    def _random_test_mask(self, share: float, seed: int) -> np.ndarray:
        """Which documents to hold out. The draw depends on the ids, and not on the row order."""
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

    def until(self, period_number: int) -> "Corpus":
        """The periods before this one, with the timeline cut there."""
        if not is_whole(period_number) or not 1 <= period_number <= len(self.timeline):
            raise ValueError(f"Cut at period 1 to {len(self.timeline)}, not {period_number!r}.")
        earlier = self.take(np.flatnonzero(self.period_index < period_number))
        return replace(earlier, timeline=self.timeline.until(period_number))

    def conform(self, documents: Any, *arguments: Any, **options: Any) -> Conformed:
        """A corpus, texts or token lists on this vocabulary, treated as ours were.

        The other arguments are those of `conform_texts`.
        """
        if not isinstance(documents, Corpus):
            return conform_texts(self, documents, *arguments, **options)
        if any(given is not None for given in (*arguments, *options.values())):
            raise ValueError(
                "`times`, `ids` and the other arguments go with texts; a corpus has its own."
            )
        return conform_corpus(self, documents)

    def state(self) -> dict[str, Any]:
        """Nested dicts of JSON values, numeric arrays and tables that Parquet can hold."""
        return to_state(self)

    @classmethod
    def from_state(cls, saved: dict[str, Any]) -> "Corpus":
        return cls(**from_state(saved))
