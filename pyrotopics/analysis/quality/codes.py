"""Whether topics measure what people find in the documents: sheets to code, and their agreement."""

import warnings
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyrotopics.analysis.estimates.groups import column_codes
from pyrotopics.analysis.estimates.sample import Sample
from pyrotopics.analysis.estimates.trends import trends_of
from pyrotopics.analysis.quality.sheets import as_text, cells, check_sheet
from pyrotopics.checks import check_count
from pyrotopics.corpus import Corpus
from pyrotopics.corpus.matrices import sum_by
from pyrotopics.corpus.metadata import text_keys, with_metadata
from pyrotopics.messages import some

WEIGHT = "coding_weight"
MAX_CODES = 1000

_STRATA = 5  # equal ranges of a topic's share


def coding_sheet(
    corpus: Corpus, share: np.ndarray | None, n: int, seed: int, source: Any
) -> pd.DataFrame:
    """`n` documents in random order: drawn at random, or evenly across this `share` of each."""
    check_count("n", n, least=1 if share is None else _STRATA)
    check_count("seed", seed, least=0)
    rng = np.random.default_rng(seed)
    stratum = np.zeros(len(corpus), int)
    if share is not None:
        stratum = np.digitize(share, np.linspace(share.min(), share.max(), _STRATA + 1)[1:-1])

    # The strata take turns, so that the others make up for one that has too few documents.
    shuffled = rng.permutation(len(corpus))
    turn = pd.Series(stratum[shuffled]).groupby(stratum[shuffled]).cumcount()
    rows = rng.permutation(shuffled[np.argsort(turn.to_numpy(), kind="stable")[:n]])

    ids = corpus.metadata.index[rows]
    try:
        texts = corpus.whole_texts(source, ids)
    except ValueError as error:
        error.add_note("coding_sheet takes the file, the table or the texts as source=.")
        raise
    sheet = pd.DataFrame({"id": ids.map(as_text), "text": list(map(as_text, texts)), "code": ""})
    if share is not None:
        drawn = stratum[rows]
        sheet[WEIGHT] = np.bincount(stratum)[drawn] / np.bincount(drawn)[drawn]
    return sheet


def with_codes(corpus: Corpus, sheet: Any) -> Corpus:
    """The corpus with the filled columns of a coding sheet, but without its texts."""
    check_sheet(sheet, ["id"], "coding_sheet")
    ids = pd.Index(cells(sheet["id"]), name="id")
    is_known = ids.isin(text_keys(corpus.ids)) | (ids == "")
    if not is_known.all():
        raise ValueError(
            f"The fit has no document with the id {some([repr(i) for i in ids[~is_known]])}. If a "
            "spreadsheet or pandas has changed the ids, read them as text, with dtype=str."
        )
    names = [name for name in sheet if name not in ("id", "text")]
    names = [name for name in names if not str(name).startswith("Unnamed: ")]  # pandas' index
    columns = {name: [cell or None for cell in cells(sheet[name])] for name in names}
    filled = pd.DataFrame(columns, ids).dropna(axis=1, how="all")
    if filled.columns.drop(WEIGHT, errors="ignore").empty:
        raise ValueError(
            "Nothing is filled in on this sheet. Write the codes in its column 'code'."
        )
    if WEIGHT in filled:
        filled[WEIGHT] = filled[WEIGHT].str.replace(",", ".").astype(float)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The table has no row")  # as a sheet is only a sample
        return with_metadata(corpus, filled, None)


def without_codes(corpus: Corpus, by: Hashable) -> Corpus:
    """So that no estimate takes the codes for clusters, or for a changing mix."""
    return replace(corpus, metadata=corpus.metadata.drop(columns=[by, WEIGHT], errors="ignore"))


class Codes:
    """The codes in a metadata column.

    Attributes:
        names: the codes.
        number: each document's place among them, or -1.
        weights: how many documents each stands for. It is zero without a code.
    """

    def __init__(self, corpus: Corpus, by: Hashable) -> None:
        number, self.names = column_codes(corpus, by, "by")
        blanks = [place for place, name in enumerate(self.names) if not str(name).strip()]
        self.number = np.where(np.isin(number, blanks), -1, number)
        if not 2 <= (size := len(self.names) - len(blanks)) <= MAX_CODES:
            raise ValueError(
                f"Agreement needs 2 to {MAX_CODES:,} different codes, and {by!r} has {size:,}."
            )
        is_coded = self.number >= 0
        weights = np.full(len(corpus), np.nan)
        if WEIGHT in corpus.metadata and not is_coded.all():
            weights = corpus.metadata[WEIGHT].to_numpy(float, na_value=np.nan)
        is_random = is_coded & np.isnan(weights)
        self.weights = np.where(is_random, len(corpus) / max(is_random.sum(), 1), weights)
        self.weights[~is_coded] = 0

    def agreement(self, shares: np.ndarray, labels: list[str]) -> pd.DataFrame:
        """Each topic's main code, with a document counted in a topic by its share of it."""
        by_code = sum_by(self.number.clip(min=0), len(self.names), self.weights)
        joint = by_code @ shares
        main, both = joint.argmax(0), joint.max(0)
        is_used = both > 0  # a topic that `extend` left empty has no code
        return pd.DataFrame(
            {
                "topic": np.arange(len(labels)),
                "label": labels,
                "code": pd.Series(self.names[main]).where(is_used),
                "precision": both / np.where(is_used, joint.sum(0), np.nan),
                "recall": both / np.where(is_used, joint.sum(1)[main], np.nan),
                "num_documents": np.count_nonzero(self.weights),
            }
        )

    def with_courses(
        self,
        table: pd.DataFrame,
        trends: pd.DataFrame,
        sample: Sample,
        prob: float,
        cluster: Hashable,
    ) -> pd.DataFrame:
        """The table of `agreement`, with the topics' `trends` and those of their codes."""
        codes = pd.Index(table["code"].dropna().unique())
        values = (self.number[:, None] == self.names.get_indexer(codes)).astype(np.float32)
        values[self.number < 0] = np.nan
        found = trends_of(sample, values, list(map(str, codes)), prob, cluster, self.weights)
        found = found.reindex(codes.get_indexer(table["code"])).reset_index(drop=True)
        table = table.join(trends[["course", "course_robust", "change"]])
        table = table.join(found[["course", "change", "lower", "upper"]].add_prefix("code_"))
        is_same = (table["course"] == table["code_course"]).astype("boolean")
        is_clear = table["code_course"].fillna("unclear") != "unclear"
        return table.assign(same_course=is_same.where(is_clear))
