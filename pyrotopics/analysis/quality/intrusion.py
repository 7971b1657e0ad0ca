"""The intrusion tasks of Chang et al. (2009), on words and on documents, and their scores."""

from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.analysis.quality.sheets import as_text, cells, check_sheet
from pyrotopics.analysis.topics.words import top_columns
from pyrotopics.checks import check_count
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.metadata import text_keys
from pyrotopics.posterior.pooling import pooled_topics
from pyrotopics.posterior.posterior import Posterior

_TOP_WORDS = 10
_CANDIDATES = 5  # of which an intruding word is one, at random
# These three are the paper's.
_SHOWN_WORDS = 5
_SHOWN_TOPICS = 3
_WORDS_OF_A_TOPIC = 8
_MIN_SHARE = 0.05  # of a document's own topics. Of a smaller one, a reader can see nothing.


class Intrusion:
    """Makes the sheets, and scores them by what they show, so that no key or seed is needed."""

    def __init__(self, posterior: Posterior, corpus: Corpus, labels: list[str]) -> None:
        self.corpus, self.labels, self.shares = corpus, labels, posterior.shares
        self.topics = pooled_topics(posterior, corpus)
        self.top = top_columns(self.topics, _TOP_WORDS)
        self.words = np.array(corpus.vocabulary, object)
        self.names = [", ".join(words) for words in self.words[self.top[:, :_WORDS_OF_A_TOPIC]]]

    def of_words(self, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
        items, answers = [], []
        for topic in rng.permutation(len(self.topics)):
            others = np.setdiff1d(self.top, self.top[topic])
            if not len(others):
                raise ValueError(
                    "The topics have the same top words, so no word can be an intruder."
                )
            # A top word of another topic, among the half that is least likely in this one.
            unlikely = others[np.argsort(self.topics[topic, others], kind="stable")]
            intruder = rng.choice(unlikely[: max(len(others) // 2, min(_CANDIDATES, len(others)))])
            items.append(self.words[rng.permutation([*self.top[topic, :_SHOWN_WORDS], intruder])])
            answers.append((topic, self.labels[topic], self.words[intruder]))
        sheet = pd.DataFrame(items).rename(columns=lambda place: f"word_{place + 1}")
        return _numbered(sheet, pd.DataFrame(answers, columns=["topic", "label", "intruder"]))

    def of_documents(
        self, rng: np.random.Generator, n: int, source: Any
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        check_count("n", n)
        used = np.flatnonzero(self.shares.any(0))
        if len(used) < 3:
            raise ValueError("The test on documents needs three topics or more.")
        shown = min(_SHOWN_TOPICS, len(used) - 1)
        least_shown = np.partition(self.shares, -shown, axis=1)[:, -shown]
        rows = rng.permutation(len(self.corpus))
        rows = rows[np.argsort(-least_shown[rows].clip(max=_MIN_SHARE), kind="stable")[:n]]

        items, answers = [], []
        for row in rows:
            order = used[np.argsort(-self.shares[row, used], kind="stable")]
            intruder = rng.choice(order[max(shown, len(order) // 2) :])
            topics = rng.permutation([*order[:shown], intruder]).tolist()
            items.append([self.names[topic] for topic in topics])
            answers.append((intruder, self.labels[intruder], topics.index(intruder) + 1))
        sheet = pd.DataFrame(items).rename(columns=lambda place: f"topic_{place + 1}")
        sheet.insert(0, "id", self.corpus.metadata.index[rows])
        sheet.insert(1, "text", self._texts(rows, source))
        return _numbered(sheet, pd.DataFrame(answers, columns=["topic", "label", "intruder"]))

    def score(self, sheet: Any) -> pd.DataFrame:
        """A row for each answer."""
        check_sheet(sheet, ["item", "answer"], "intrusion_test")
        is_of_words = "word_1" in sheet
        check_sheet(sheet, [] if is_of_words else ["id", "topic_1"], "intrusion_test")
        choices = sheet.filter(regex=r"^word_\d$" if is_of_words else r"^topic_\d$")
        choices = choices.sort_index(axis=1)
        shown = np.array([cells(column) for _, column in choices.items()], object).T.tolist()
        answers = cells(sheet["answer"])
        if not any(answers):
            raise ValueError("The sheet has no answers. Write them in its column 'answer'.")
        rows = None if is_of_words else text_keys(self.corpus.ids).get_indexer(cells(sheet["id"]))

        scores = []
        for line, (item, answer) in enumerate(zip(sheet["item"], answers, strict=True)):
            if not answer:
                continue
            place = _chosen(answer, shown[line], item)
            if rows is None:
                found = self._score_words(shown[line], place)
            else:
                found = self._score_topics(shown[line], place, rows[line])
            if found is None:
                raise ValueError(
                    f"Item {item} is not from this fit. If it is, a cell has changed: read the "
                    "sheet with dtype=str and keep_default_na=False."
                )
            scores.append({"item": item, **found, "chance": 1 / len(shown[line])})
        table = pd.DataFrame(scores)
        table.insert(2, "label", [self.labels[topic] for topic in table["topic"]])
        return table

    def _score_words(self, shown: list[str], place: int) -> dict[str, Any] | None:
        for topic, top in enumerate(self.words[self.top]):
            others = set(shown) - set(top[:_SHOWN_WORDS])
            if len(others) == 1 and len(set(shown)) == len(shown) and not others & {*top, ""}:
                intruder, answer = others.pop(), shown[place]
                found = {"topic": topic, "intruder": intruder, "answer": answer}
                return found | {"correct": answer == intruder}
        return None

    def _score_topics(self, shown: list[str], place: int, row: int) -> dict[str, Any] | None:
        if row < 0 or not set(shown) <= set(self.names):
            return None
        topics = [self.names.index(name) for name in shown]
        logs = np.log(self.shares[row, topics].astype(float).clip(min=1e-12))
        intruder = int(logs.argmin())
        found = {"topic": topics[intruder], "intruder": intruder + 1, "answer": place + 1}
        return found | {"correct": place == intruder, "log_odds": logs[intruder] - logs[place]}

    def _texts(self, rows: np.ndarray, source: Any) -> list[str]:
        """Whole texts if they are at hand, and otherwise their openings, as in the paper."""
        corpus = self.corpus
        if source is None and corpus.originals is None and "excerpt" in corpus.strings:
            parts = zip(corpus.texts("title", rows), corpus.texts("excerpt", rows), strict=True)
            return [". ".join(filter(None, part)) for part in parts]
        return corpus.whole_texts(source, corpus.metadata.index[rows]).tolist()


def _numbered(sheet: pd.DataFrame, key: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    sheet = sheet.map(as_text).assign(answer="")
    for table in (sheet, key):
        table.insert(0, "item", np.arange(len(table)) + 1)
    return sheet, key


def _chosen(answer: str, shown: list[str], item: Any) -> int:
    """The place of an answer, which is one of the choices, its heading or its number from 1."""
    choices = [choice.casefold() for choice in shown]
    if answer.casefold() in choices:
        return choices.index(answer.casefold())
    number = answer.casefold().removeprefix("word_").removeprefix("topic_")
    if number not in map(str, range(1, len(shown) + 1)):
        raise ValueError(
            f"The answer {answer!r} to item {item} is none of its choices, and no number from 1 to "
            f"{len(shown)}."
        )
    return int(number) - 1
