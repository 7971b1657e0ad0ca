"""`Fit`: what a fitted model answers. The work is done in `analysis`."""

import os
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from pandas.api.types import is_list_like

from pyrotopics.analysis.details import Details, details
from pyrotopics.analysis.diagnosis import Finding, convergence_table, diagnose
from pyrotopics.analysis.estimates import effects, prevalence
from pyrotopics.analysis.estimates.estimator import Estimator
from pyrotopics.analysis.estimates.lifespans import lifespans_table
from pyrotopics.analysis.estimates.sample import Sample
from pyrotopics.analysis.estimates.trends import trends_table
from pyrotopics.analysis.forecast import Forecast
from pyrotopics.analysis.lineage.attention import WEAK_EVIDENCE, Lineage
from pyrotopics.analysis.lineage.edges import Edges
from pyrotopics.analysis.lineage.flows import flows_table, junctions_table
from pyrotopics.analysis.lineage.links import Links, kind_of_links
from pyrotopics.analysis.lineage.pioneers import pioneers_table
from pyrotopics.analysis.new_documents import fold_in
from pyrotopics.analysis.new_documents.extension import extend
from pyrotopics.analysis.quality import export, metrics
from pyrotopics.analysis.quality import topics as quality
from pyrotopics.analysis.topics import confusability, summary, usage, words
from pyrotopics.analysis.topics.correlations import correlations_table
from pyrotopics.analysis.topics.emerging import emerging_table
from pyrotopics.analysis.topics.word_rates import word_changes_table, word_differences_table
from pyrotopics.checks import check_count
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.metadata import with_metadata
from pyrotopics.inference.protocol import Program
from pyrotopics.inference.provenance import Provenance
from pyrotopics.messages import EstimateWarning, warn
from pyrotopics.posterior.alignment import averaged_draws
from pyrotopics.posterior.attention import Attention
from pyrotopics.posterior.combining import combined, new_numbers
from pyrotopics.posterior.posterior import Posterior
from pyrotopics.storage import fits as storage

Topic = int | str


class Fit:
    """A fitted model, as `fit` and `load` return it.

    Topics are numbered from 0 by falling overall share, in every table, plot and file. Wherever
    a topic is asked for, give its number or its label. Wherever a period is asked for, give its
    label, or a year or date inside it.

    Attributes:
        corpus: the corpus that was fitted.
        num_topics: K.
    """

    def __init__(
        self,
        corpus: Corpus,
        posterior: Posterior,
        provenance: Provenance,
        names: dict[int, str] | None = None,
        topic_map: np.ndarray | None = None,
        program: Program | None = None,
    ) -> None:
        # New documents are inferred under the topics as they were fitted, and then combined.
        self._fitted, self._topic_map = posterior, topic_map
        self._posterior = posterior if topic_map is None else combined(posterior, corpus, topic_map)
        self.corpus, self.num_topics = corpus, self._posterior.num_topics
        self._provenance, self._names = provenance, names or {}
        self._program = program
        self._known_links: dict[str, Links] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_program": None}  # as in a saved fit

    def __repr__(self) -> str:
        return summary.as_text(self._sample)

    def _repr_html_(self) -> str:
        return summary.as_html(self._sample)

    # Topics and documents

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

    @property
    def labels(self) -> list[str]:
        """A short name for each topic: yours, or its three most relevant words."""
        return [self._names.get(topic, label) for topic, label in enumerate(self._default_labels)]

    def with_labels(self, labels: Mapping[Any, str]) -> "Fit":
        """A copy of this fit with your names for some topics, as in `{3: "parsing"}`."""
        if not isinstance(labels, Mapping):
            raise TypeError("labels must map topic numbers to names, as in {3: 'parsing'}.")
        names = {self._topic(topic): str(name) for topic, name in labels.items()}
        return self._with(names=self._names | names)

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
        cluster: Hashable | None = None,
    ) -> pd.DataFrame:
        """The `n` words of each topic that rose most clearly, and the `n` that fell.

        `before` and `after` are a word's part of the topic's tokens in the first and the last third
        of the periods from `start` to `end`, and the two counts are those tokens. `change` has
        intervals, a verdict and `robust`, as in `trends`. `n=None` gives every word that was
        tested, the unclear ones too.
        """
        return self._ask(word_changes_table, (prob, cluster), self._any_topic(topic), start, end, n)

    def word_differences(
        self,
        by: Hashable,
        first: Any,
        second: Any,
        *,
        topic: Topic | None = None,
        n: int | None = 10,
        prob: float = 0.9,
        cluster: Hashable | None = None,
    ) -> pd.DataFrame:
        """The words by which two groups of the column `by` differ within each topic.

        `difference` is `first_rate` less `second_rate`. All else is as in `word_changes`.
        """
        arguments = by, first, second, self._any_topic(topic), n
        return self._ask(word_differences_table, (prob, cluster), *arguments)

    def emerging(
        self,
        window: int = 1,
        n: int | None = 20,
        *,
        prob: float = 0.9,
        cluster: Hashable | None = None,
    ) -> pd.DataFrame:
        """The `n` words that most clearly gained ground in the last `window` periods.

        `after` is the part of those periods' documents that use a word, and `before` that in three
        times as many earlier periods. A word is "rising" if it clearly grew by more than half.
        `topic` is its main topic now. `n=None` gives every word that was tested.
        """
        return self._ask(emerging_table, (prob, cluster), window, n)

    def top_documents(self, topic: Topic, period: Any = None, n: int = 10) -> pd.DataFrame:
        """id, period, share, title, excerpt and doi of the documents with most of this topic."""
        return words.top_documents(
            self._posterior, self.corpus, self._topic(topic), self._period(period), n
        )

    # Editing the fit

    def with_metadata(self, frame: pd.DataFrame, on: Hashable | None = None) -> "Fit":
        """A copy of this fit whose documents also have the columns of `frame`.

        Its rows are matched to the documents by id, or by the metadata column `on`. A column that
        is there already has its missing values filled.
        """
        return self._with(corpus=with_metadata(self.corpus, frame, on))

    def combine(self, topics: Mapping[str, Iterable[Topic]]) -> "Fit":
        """A copy in which some topics are one, as in `{"nuclear": [15, 21]}`.

        Intervals come from the summed draws. All topics are numbered anew, by falling share.
        """
        if not isinstance(topics, Mapping) or not all(map(is_list_like, topics.values())):
            raise TypeError("topics must map names to lists, as in {'nuclear': [15, 21]}.")
        parts = {str(name): list(map(self._topic, own)) for name, own in topics.items()}
        numbers = new_numbers(list(parts.values()), self._posterior.shares.sum(0, dtype=float))
        names = {int(numbers[topic]): name for topic, name in self._names.items()}
        names |= {int(numbers[own[0]]): name for name, own in parts.items()}
        topic_map = numbers if self._topic_map is None else numbers[self._topic_map]
        return self._with(names=names, topic_map=topic_map, program=None)

    def extend(self, corpus: Corpus, *, new_topics: int = 0) -> "Fit":
        """A fit that also holds the documents of `corpus`, which may lie in new periods.

        The old topics keep their numbers, words and labels, and the old documents their shares.
        `new_topics` further topics can take new themes and their new words; one for which there
        is no clear theme stays empty. `diagnose()` says whether the new documents fit.
        """
        provenance, topic_map = self._provenance, self._topic_map
        posterior, both, record = extend(self._fitted, self.corpus, corpus, new_topics, provenance)
        provenance = replace(provenance, extensions=[*(provenance.extensions or []), record])
        if topic_map is not None:
            topic_map = np.append(topic_map, self.num_topics + np.arange(new_topics))
        empty = np.flatnonzero(~posterior.shares[:, self._fitted.num_topics :].any(0)).tolist()
        names = dict(enumerate(self.labels)) | {self.num_topics + k: "(empty)" for k in empty}
        return Fit(both, posterior, provenance, names, topic_map)

    # Change over time

    def topic_prior(self) -> xr.DataArray:
        """The model's own mean share by (period, topic), from alpha or eta."""
        mean = fold_in.prior_mean(self._fitted, self.corpus)
        mean = mean if self._topic_map is None else mean @ np.eye(self.num_topics)[self._topic_map]
        return self._labelled(xr.DataArray(mean, dims=("period", "topic")))

    def prevalence(
        self,
        prob: float = 0.9,
        by: Hashable | None = None,
        weight: str = "documents",
        *,
        cluster: Hashable | None = None,
    ) -> pd.DataFrame:
        """Each topic's share of each period. Empty periods are NaN.

        The columns are period, topic, share, lower, upper, num_documents, weight, rerun_lower,
        rerun_upper and label. The first interval allows for the posterior and for the sampling of
        documents, and the rerun interval also for the topics coming out otherwise.

        Args:
            prob: the probability of the intervals.
            by: a metadata column, to get shares for each of its values. They come first, under
                the same name, or as "group" if the table has a column of that name already.
            weight: "documents" counts every document once, and "tokens" by its length.
            cluster: a metadata column, such as the author, whose values are the independent units.
        """
        return self._ask(prevalence.prevalence_table, (prob, cluster, weight), by)

    def group_shares(
        self, by: Hashable, *, prob: float = 0.9, cluster: Hashable | None = None
    ) -> pd.DataFrame:
        """Each topic's share of each `group` of the column `by`, over all periods.

        The arguments and the intervals are those of `prevalence`.
        """
        return self._ask(prevalence.group_shares_table, (prob, cluster), by)

    def trends(
        self,
        start: Any = None,
        end: Any = None,
        prob: float = 0.9,
        *,
        by: Hashable | None = None,
        weight: str = "documents",
        cluster: Hashable | None = None,
    ) -> pd.DataFrame:
        """What rose and what fell from `start` to `end`, a row for each topic.

        `change` is the share's change along a straight line, in which thin periods weigh less.
        `lower` and `upper` are its interval, and `verdict` is "rising", "falling" or "unclear", at
        a false discovery rate of `1 - prob` over the whole table. `rerun_lower` and `rerun_upper`
        also allow for the topics coming out otherwise, and a verdict that still holds is `robust`.

        `first_share`, `last_share` and `peak` are read from the curve itself. `course` is "rose",
        "fell", "rose and fell", "fell and rose" or "unclear", and `course_robust` says whether it
        holds for other topics. The other columns are topic, prob_rise, start, end, num_documents,
        label and weight, and the other arguments are those of `prevalence`.
        """
        return self._ask(trends_table, (prob, cluster, weight), start, end, by)

    def difference(
        self,
        by: Hashable,
        first: Any,
        second: Any,
        *,
        of: str = "prevalence",
        prob: float = 0.9,
        weight: str = "documents",
        cluster: Hashable | None = None,
    ) -> pd.DataFrame:
        """The group `first` less the group `second` of the metadata column `by`.

        With `of="prevalence"` there is a row for each period and topic, and with `of="trends"`
        for each topic. `difference` has intervals, a verdict and `robust`, as in `trends`.
        """
        return self._ask(
            prevalence.difference_table, (prob, cluster, weight), by, first, second, of
        )

    def shift(
        self,
        at: Any,
        *,
        window: int | None = None,
        prob: float = 0.9,
        weight: str = "documents",
        cluster: Hashable | None = None,
    ) -> pd.DataFrame:
        """Each topic's share `before` and `after` a date, and the `change`, judged as in `trends`.

        `at` is the first period after the event, and `window` counts the periods on each side; by
        default all. A steady trend also shows as a shift: `effects` can tell the two apart.
        """
        return self._ask(prevalence.shift_table, (prob, cluster, weight), at, window)

    def effects(
        self,
        formula: str,
        *,
        cluster: Hashable | None = None,
        weights: Any = None,
        prob: float = 0.9,
    ) -> pd.DataFrame:
        """A regression of each topic's share on the metadata, with a row for each term and topic.

        `effect` is in shares, and has intervals, a verdict and `robust`, as in `trends`.

        Args:
            formula: such as "party * time + C(period)" or "bs(age, df=4)", as formulaic reads it.
                It may use the metadata, `period` (the label) and `time` (in years). A formula is
                Python code, so do not take one from a source that you do not trust.
            cluster: a metadata column whose values are the independent units.
            weights: a metadata column, a number for each document, or "tokens".
            prob: the probability of the intervals.
        """
        return self._ask(effects.effects_table, (prob, cluster), formula, weights)

    def predicted(
        self,
        formula: str,
        along: str,
        *,
        by: Hashable | None = None,
        cluster: Hashable | None = None,
        weights: Any = None,
        prob: float = 0.9,
    ) -> pd.DataFrame:
        """Each topic's mean `share`, if every document had each value of the column `along`.

        With `by`, another column of the formula, there is a curve for each of its values. The other
        arguments are those of `effects`.
        """
        return self._ask(effects.predicted_table, (prob, cluster), formula, along, by, weights)

    def lifespans(
        self, prob: float = 0.9, *, min_share: float | None = None, cluster: Hashable | None = None
    ) -> pd.DataFrame:
        """The `first_period` and the `last_period` in which each topic is clearly present.

        That is where the lower end of its interval is above `min_share`: by default 2%, or 0.4 / K
        with over 20 topics. A topic was `born` if at least 50 earlier documents give it less than
        half that share, and it `died` if later ones do. A topic that `extend` added is judged by
        the share that the old documents would give it. `cluster` is as in `prevalence`.
        """
        return self._ask(lifespans_table, (prob, cluster), min_share)

    def forecast(self, steps: int = 1) -> Forecast:
        """The next `steps` periods, with `topic_word()`, `top_words()` and `prevalence()`."""
        return Forecast(self._sample, steps)

    # CUTM

    def confusability(self, prob: float | None = None) -> Any:
        """B by (period, source_topic, topic). With `prob`, a Dataset of mean, lower and upper."""
        mean = self._confusability()
        if prob is None:
            return mean
        lower, upper = confusability.interval(
            averaged_draws(self._posterior, "confusability"), prob
        )
        return xr.Dataset({"mean": mean, "lower": (mean.dims, lower), "upper": (mean.dims, upper)})

    def confusability_changes(self, prob: float = 0.9) -> pd.DataFrame:
        """The entries of B that clearly differ, in some period, from their mean over the periods.

        Columns are period, source_topic, topic, confusability, change, lower and upper. The chance
        of listing any entry that does not change is at most about `1 - prob`.
        """
        self._confusability()
        if self.details.confusability_is_understated:
            warnings.warn(confusability.UNDERSTATED, stacklevel=2)
        return confusability.changes(self._posterior, self.corpus, prob)

    # Which topics go together, and which draw on which

    def correlations(
        self,
        start: Any = None,
        end: Any = None,
        *,
        of: str = "pooled",
        prob: float = 0.9,
        cluster: Hashable | None = None,
    ) -> pd.DataFrame:
        """How far each `topic` and `other_topic` go together in the documents of one period.

        Shares sum to one, so independent topics have a negative `correlation`, which is `chance`.
        The `excess` over it has intervals, a verdict and `robust`, as in `trends`.

        Args:
            of: "pooled" for all periods from `start` to `end` together, "periods" for a row for
                each of them, or "trends" for the `change` of the excess along a line.
        """
        return self._ask(correlations_table, (prob, cluster), start, end, of)

    def flows(
        self,
        start: Any = None,
        end: Any = None,
        *,
        links: str | None = None,
        of: str = "pooled",
        prob: float = 0.9,
        cluster: Hashable | None = None,
    ) -> pd.DataFrame:
        """How far each `topic` draws on each `source_topic`, itself included.

        `share` is the source's part of the documents that the topic cites, and `chance` its part of
        all documents of their periods. The `excess` has intervals, a verdict and `robust`, as in
        `trends`. `num_citations` counts the links between documents whose main topics these are,
        and `is_edge` marks a clear flow with enough of them. `attention` is DSNTM's own reading.

        Args:
            start, end: the periods of the citing documents.
            links: "citations", or "words" to link each document to the five earlier ones most like
                it. That shows likeness, and is no proof of influence. By default citations, if the
                corpus has enough.
            of: as in `correlations`.
        """
        return self._ask(flows_table, (prob, cluster), self._links(links), start, end, of)

    def merges(
        self, *, links: str | None = None, prob: float = 0.9, cluster: Hashable | None = None
    ) -> pd.DataFrame:
        """The edges of `flows` into each topic that has several parents in one period.

        `lift` is the flow's share over chance. The arguments are those of `flows`.
        """
        return self._ask(junctions_table, (prob, cluster), self._links(links), "topic")

    def branches(
        self, *, links: str | None = None, prob: float = 0.9, cluster: Hashable | None = None
    ) -> pd.DataFrame:
        """The edges out of each source topic that is a parent of several topics in one period."""
        return self._ask(junctions_table, (prob, cluster), self._links(links), "source_topic")

    def edge_citations(
        self,
        source_period: Any,
        source_topic: Topic,
        period: Any,
        topic: Topic,
        *,
        links: str | None = None,
    ) -> pd.DataFrame:
        """The citing and cited documents behind a flow, the most typical first.

        A period of None takes all. With `links="words"` they are the links by likeness.
        """
        kind = "citations" if links is None and self._posterior.uses_citations else links
        topics = self._topic(topic), self._topic(source_topic)
        return self._links(kind).behind(topics, (self._period(period), self._period(source_period)))

    def flow_links(self, links: str | None = None) -> pd.DataFrame:
        """Every link behind `flows`: the period, the main topic and the id at each end."""
        return self._links(links).table()

    def pioneers(
        self, topic: Topic | None = None, n: int | None = 10, rank: str = "ahead"
    ) -> pd.DataFrame:
        """The `n` documents of each main topic that are furthest "ahead", or most "cited".

        `ahead` is high for a document whose words became commoner after it than they were before.
        It is missing in the first and the last period. `n=None` gives all documents.
        """
        return pioneers_table(self._sample, self._any_topic(topic), n, rank)

    # DSNTM

    def attention(self) -> xr.DataArray:
        """Attention by (period, topic, source_period, source_topic), on earlier periods only."""
        return self._labelled(self._attention().by_period())

    def lineage(self, min_lift: float = 0.0) -> pd.DataFrame:
        """An edge from each earlier topic to each later one, by falling lift within the later.

        `lift` is the attention over the source's share of all earlier documents. `influence` is
        the part of all that flows from the source which goes here. `num_citations` counts real
        citations between documents whose main topics these are.
        """
        return pd.concat(Edges(self._lineage()).by_period(min_lift), ignore_index=True)

    # Judging the fit

    def evaluate(self, corpus: Corpus) -> dict[str, float]:
        """Scores on held-out documents, such as the second half of `corpus.split()`.

        `perplexity` is by document completion, and is the one to compare. `docs/choosing.md`
        defines the others.
        """
        return metrics.evaluate(self._fitted, self._posterior, self.corpus, corpus)

    def topic_quality(self) -> pd.DataFrame:
        """topic, label, share, coherence, exclusivity and stability, a row for each topic.

        `coherence` is the NPMI of the ten top words, from -1 to 1. `exclusivity` is the part of
        those words' probability over all topics that this one has, from 0 to 1.
        """
        return quality.topic_quality(self._posterior, self.corpus, self.labels)

    def intrusion_test(self, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A sheet for people to fill in, and its key (Chang et al., 2009).

        Each item has five top words of one topic and one intruder, in random order.
        """
        return quality.intrusion_test(self._posterior, self.corpus, self.labels, seed)

    def diagnose(self) -> list[Finding]:
        """What is wrong, if anything: each has `kind`, `message`, `advice` and `topics`."""
        return diagnose(self._posterior, self.corpus, self._provenance)

    def convergence(self) -> pd.DataFrame:
        """period, topic, r_hat, ess and label, for each share that a sampler drew.

        They are the rank-normalised split R-hat and the bulk effective sample size, as in ArviZ.
        """
        return convergence_table(self._posterior, self.corpus, self._provenance, self.labels)

    def stability(self) -> pd.Series:
        """From 0 to 1: each topic's mean overlap with its match in the reruns.

        In a fit without reruns it is the overlap with the other chains.
        """
        if self._posterior.stability is None:
            raise ValueError("Stability compares reruns or chains, and this fit has neither.")
        stability = xr.DataArray(self._posterior.stability.copy(), dims="topic", name="stability")
        return self._labelled(stability).to_series()

    @property
    def history(self) -> pd.DataFrame:
        """The training trace."""
        return self._posterior.history.copy()

    @property
    def settings(self) -> dict[str, Any]:
        """How the fit was made: the model, the method, the seed, the reruns and the versions."""
        settings = asdict(self._provenance)
        return {name: value for name, value in settings.items() if value is not None}

    @cached_property
    def details(self) -> Details:
        """What the fit used and learned beside its `settings`, as the report's methods give it."""
        return details(self._fitted, self.corpus, self._provenance, self._topic_map, self._names)

    # Handing it on

    @property
    def program(self) -> Program:
        """The trained `Program` of a fit by SVI, on the CPU, for `Predictive` and Pyro's handlers.

        Its `batch` takes rows of `corpus`. Its topics keep the order in which they were trained:
        this fit's topic k is its `topic_order[k]`. Of several chains it is the most typical one.
        """
        if self._program is not None:
            return self._program
        if self._provenance.method != "svi":
            raise ValueError(
                "A sampler trains no guide, so this fit has no program. Its draws are in "
                "to_arviz(). For Predictive, fit with method='svi'."
            )
        raise ValueError(
            "This fit has no program, since that is code and is not saved, and since combine and "
            "extend change what it was trained on. Use the fit that pt.fit returned."
        )

    def to_arviz(
        self,
        *,
        log_likelihood: bool = False,
        posterior_predictive: bool = False,
        documents: int = 200,
        words: Sequence[str] | None = None,
    ) -> Any:
        """The draws, as the installed ArviZ's own posterior object.

        Args:
            log_likelihood: add each document's, with its shares integrated out, for `az.loo`. For
                a sampler it is under topics from which that document has been taken out.
            posterior_predictive: add replicated word counts by period, and checks of each document.
            documents: how many documents, chosen at random, those two cover. With either of
                them, each chain is thinned to at most 100 draws.
            words: the words to export, by default 30 of the topics' top words.
        """
        added = sum(record["documents"] for record in self._provenance.extensions or [])
        options = log_likelihood, posterior_predictive, documents, words
        return export.to_arviz(self._posterior, self.corpus, *options, added)

    def to_pyldavis(self, period: Any = None) -> dict[str, Any]:
        """The arguments of `pyLDAvis.prepare(**arguments)`. Its page shows topic k as k + 1."""
        return export.to_pyldavis(self._posterior, self.corpus, self._period(period))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, from which `pt.load` answers everything with no corpus at hand."""
        storage.write_fit(path, tuple(self._contents().values()))

    @cached_property
    def _default_labels(self) -> list[str]:
        return words.default_labels(self._posterior, self.corpus)

    def _contents(self) -> dict[str, Any]:
        fitted = {"corpus": self.corpus, "posterior": self._fitted, "provenance": self._provenance}
        return fitted | {"names": self._names, "topic_map": self._topic_map}

    def _with(self, **changes: Any) -> "Fit":
        return Fit(**self._contents() | {"program": self._program} | changes)

    @cached_property
    def _sample(self) -> Sample:
        fitted = self._fitted, self._provenance, self._topic_map
        return Sample(self.corpus, self._posterior, *fitted, np.array(self.labels, object))

    def _ask(
        self, question: Callable[..., pd.DataFrame], options: tuple[Any, ...], *arguments: Any
    ) -> pd.DataFrame:
        """The table of an estimator with these `options`, whose notes it keeps and warns of."""
        estimator = Estimator(self._sample, *options)
        table = question(estimator, *arguments)
        table.attrs["notes"] = list(dict.fromkeys(estimator.notes))
        for note in table.attrs["notes"]:
            warn(note, EstimateWarning)
        return table

    def _topic(self, topic: Topic) -> int:
        if isinstance(topic, str):
            return words.topic_with_label(topic, self.labels)
        check_count("topic", topic, least=0, most=self.num_topics - 1)
        return int(topic)

    def _any_topic(self, topic: Topic | None) -> int | None:
        return None if topic is None else self._topic(topic)

    def _links(self, kind: str | None) -> Links:
        if (kind := kind_of_links(self._sample, kind)) not in self._known_links:
            self._known_links[kind] = Links.of(self._sample, kind)
        return self._known_links[kind]

    def _period(self, period: Any) -> int | None:
        return None if period is None else self.corpus.timeline.find(period)

    def _labelled(self, array: xr.DataArray) -> xr.DataArray:
        return export.labelled(array, self.corpus)

    def _confusability(self) -> xr.DataArray:
        if self._posterior.confusability is None:
            raise self._lacks("confusability", "CUTM")
        mean, dims = (
            self._posterior.confusability.astype(float),
            ("period", "source_topic", "topic"),
        )
        return self._labelled(xr.DataArray(mean, dims=dims, name="confusability"))

    def _attention(self) -> Attention:
        if self._posterior.attention is None:
            raise self._lacks("attention", "DSNTM with attention")
        return self._posterior.attention

    def _lacks(self, what: str, needs: str) -> ValueError:
        return ValueError(f"{self._provenance.description} has no {what}. Fit {needs} for that.")

    def _lineage(self) -> Lineage:
        self._attention()
        if not self._posterior.uses_citations:
            warnings.warn(WEAK_EVIDENCE, stacklevel=3)
        return Lineage(self._posterior, self.corpus)


def load(path: str | os.PathLike[str]) -> Fit:
    """Open a fit that `Fit.save` wrote, on any machine. Nothing in the file is executed."""
    return Fit(*storage.read_fit(path))
