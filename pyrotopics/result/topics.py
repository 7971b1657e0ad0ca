"""What a fit says of its topics, their words and their documents."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pyrotopics.analysis.new_documents import fold_in
from pyrotopics.analysis.topics import usage, words
from pyrotopics.analysis.topics.emerging import emerging_table
from pyrotopics.analysis.topics.word_rates import word_changes_table, word_differences_table
from pyrotopics.result.base import FitBase, Topic


class TopicAnswers(FitBase):
    def topic_word(self) -> xr.DataArray:
        """Word probabilities by (period, topic, word), read-only. Static topics repeat."""
        topics = self._posterior.topics
        values = np.broadcast_to(topics, (len(self.corpus.timeline), *topics.shape[1:]))
        return self._labelled(xr.DataArray(values, dims=("period", "topic", "word")))

    def doc_topics(self) -> pd.DataFrame:
        """Each document's mean shares, ids by topics."""
        return fold_in.shares_table(self._posterior.shares, self.corpus.metadata.index)

    def transform(
        self,
        documents: Any,
        times: Any = None,
        *,
        ids: Any = None,
        tokenizer: Any = None,
        day_first: bool | None = None,
        metadata: Any = None,
        document_vectors: Any = None,
    ) -> pd.DataFrame:
        """The shares of new documents: a corpus, or texts, which are treated as the fitted ones.

        A time outside the fit's periods takes the nearest, and no time their average. Unknown
        words are counted in a warning, and a document with no known word gets NaN. After loading
        a fit that was made with a `tokenizer`, pass it again. `day_first`, `metadata` and
        `document_vectors` are as in a corpus. If the fitted texts were cut into passages, so are
        these, and each gets the mean of its passages, weighted by their tokens.
        """
        options = tokenizer, day_first, metadata, document_vectors
        new = self.corpus.conform(documents, times, ids, *options)
        return fold_in.transform(self._fitted, self.corpus, new, self._topic_map)

    def top_words(self, n: int = 10, period: Any = None, rank: str = "probability") -> pd.DataFrame:
        """topic, rank, word, probability and score of each topic's `n` best words.

        `rank` is "probability", "frex", "relevance", "lift" or "mutual_information". With a
        `period`, words that first appear later are left out, and `unseen` marks those that no
        document of that period uses.
        """
        return words.top_words(self._posterior, self.corpus, n, self._period(period), rank)

    def words_by_period(self, n: int = 10, periods: Iterable[Any] | None = None) -> pd.DataFrame:
        """Each topic's `n` top words in each period, with the `num_documents` that use it there.

        If the model's topics do not change, these are the words that a period drew most from the
        topic. A topic has no rows in a period in which no document uses it.
        """
        labels = self.corpus.timeline.labels if periods is None else periods
        numbers = list(map(self.corpus.timeline.find, labels))
        return usage.words_by_period(self._posterior, self.corpus, n, numbers)

    def word_history(self, words: str | Iterable[str], topic: Topic | None = None) -> pd.DataFrame:
        """Each word's `rate` in each period: its part of all tokens, or of those of one `topic`.

        `num_tokens` is the word's count in the period. `num_documents` counts the period's
        documents, or those that use the topic, and without any the rate is NaN.
        """
        chosen = [words] if isinstance(words, str) else list(words)
        return usage.word_history(self._posterior, self.corpus, chosen, self._any_topic(topic))

    def word_changes(
        self,
        topic: Topic | None = None,
        start: Any = None,
        end: Any = None,
        n: int | None = 10,
        *,
        prob: float = 0.9,
        weight: Hashable = "documents",
        cluster: Hashable | None = None,
    ) -> pd.DataFrame:
        """The `n` words of each topic that rose most clearly, and the `n` that fell.

        `before` and `after` are a word's part of the topic's tokens in the first and the last third
        of the periods from `start` to `end`, and the two counts are those tokens. For a topic that
        is absent from one of them, they are the thirds of its own time. `change` has intervals, a
        verdict and `robust`, as in `trends`. `n=None` gives every word that was tested, the unclear
        ones too, and `attrs["num_tested"]` counts them by topic.
        """
        return self._ask(
            word_changes_table, (prob, cluster, weight), self._any_topic(topic), start, end, n
        )

    def word_differences(
        self,
        by: Hashable,
        first: Any,
        second: Any,
        *,
        topic: Topic | None = None,
        n: int | None = 10,
        prob: float = 0.9,
        weight: Hashable = "documents",
        cluster: Hashable | None = None,
    ) -> pd.DataFrame:
        """The words by which two groups of the column `by` differ within each topic.

        `difference` is `first_rate` less `second_rate`. All else is as in `word_changes`.
        """
        arguments = by, first, second, self._any_topic(topic), n
        return self._ask(word_differences_table, (prob, cluster, weight), *arguments)

    def emerging(
        self,
        window: int | None = None,
        n: int | None = 20,
        *,
        prob: float = 0.9,
        weight: Hashable = "documents",
        cluster: Hashable | None = None,
    ) -> pd.DataFrame:
        """The `n` words that most clearly gained ground in the last `window` periods.

        `after` is the part of those periods' documents that use a word, and `before` that in three
        times as many earlier periods. A word is "rising" if it clearly grew by more than half.
        `topic` is its main topic now. `n=None` gives every word that was tested. By default the
        window is one period, or the fewest that hold enough texts for a test.
        """
        return self._ask(emerging_table, (prob, cluster, weight), window, n)

    def top_documents(self, topic: Topic, period: Any = None, n: int = 10) -> pd.DataFrame:
        """id, period, share, title, excerpt and doi of the documents with most of this topic."""
        return words.top_documents(
            self._posterior, self.corpus, self._topic(topic), self._period(period), n
        )
