"""Sheets for people, and what their answers say of the topics."""

import io

import numpy as np
import pandas as pd
import pytest

import pyrotopics as pt
from tests.analysis.handmade import dated, handmade


@pytest.fixture(scope="module")
def planted():
    """Five themes, of which the first rises and the second falls. A text has 70% of one."""
    rng, step = np.random.default_rng(0), np.arange(1500) // 300
    odds = np.column_stack([1 + 2 * step, 9 - 2 * step, *np.full((3, 1500), 3)]) / 19
    theme = rng.multinomial(1, odds).argmax(1)
    shares = 0.7 * np.eye(5)[theme] + 0.3 * rng.dirichlet(np.full(5, 0.5), 1500)
    topics = np.kron(np.eye(5), np.arange(12, 0, -1) / 78) + 1e-9
    words = np.array([f"w{first}{second}" for first in "abcde" for second in "abcdefghijkl"])
    texts = ["= " + " ".join(rng.choice(words, 90, p=p / p.sum())) for p in shares @ topics]
    ids = [f"{number:04}" for number in range(1500)]
    corpus = pt.Corpus.from_texts(texts, times=2000 + step, ids=ids, max_df=1.0)
    codes = pd.Series(np.array(list("ABCDE"))[theme], ids)
    return handmade(corpus, shares, topics[None]), codes, pd.Series(texts, ids)


def through_a_file(sheet, **options):
    return pd.read_csv(io.StringIO(sheet.to_csv()), **options)


def test_precision_and_recall_are_sums_of_shares_over_the_coded_documents():
    corpus = dated([2000] * 5, code=["a", "a", "b", None, " "])
    table = handmade(corpus, [[1, 0], [0.6, 0.4], [0.2, 0.8], [1, 0], [1, 0]]).agreement("code")
    assert table["code"].tolist() == ["a", "b"] and table["num_documents"].tolist() == [3, 3]
    np.testing.assert_allclose(table["precision"], [1.6 / 1.8, 0.8 / 1.2], 1e-6)
    np.testing.assert_allclose(table["recall"], [1.6 / 2, 0.8], 1e-6)


def test_the_codes_own_course_stands_beside_the_topics(planted):
    fit, codes, _ = planted
    table = fit.with_metadata(codes.iloc[::2].reindex(codes.index).rename("code")).agreement("code")
    assert table["code"].tolist() == list("ABCDE")
    assert table["code_course"].tolist() == ["rose", "fell", *["unclear"] * 3]
    assert table["same_course"].tolist() == [True, True, pd.NA, pd.NA, pd.NA]
    assert table["code_lower"][0] < 8 / 19 < table["code_upper"][0]
    # Codes that are shuffled have no course, and no topic measures one.
    shuffled = pd.Series(
        np.random.default_rng(0).permutation(list(codes)), codes.index, name="code"
    )
    table = fit.with_metadata(shuffled).agreement("code")
    assert (table["precision"] < 0.32).all() and table["same_course"].isna().all()


def test_a_sheet_has_whole_texts_and_comes_back_without_them(planted, tmp_path):
    fit, codes, texts = planted
    fit.save(tmp_path / "fit.zip")
    saved = pt.load(tmp_path / "fit.zip")
    sheet = saved.coding_sheet(40, source=texts)
    pd.testing.assert_frame_equal(sheet, fit.coding_sheet(40))
    assert sheet["text"].tolist() == ("'" + texts[sheet["id"]]).tolist()
    with pytest.raises(ValueError, match="Nothing is filled in"):
        saved.with_codes(sheet)
    sheet["code"] = [f" {code}" for code in codes[sheet["id"]][:39]] + [""]
    coded = saved.with_codes(through_a_file(sheet, dtype=str))
    assert coded.corpus.metadata.columns.tolist() == ["code"]
    assert coded.corpus.metadata["code"].dropna().to_dict() == codes[sheet["id"][:39]].to_dict()
    with pytest.raises(ValueError, match="dtype=str"):  # 0007 has become 7
        saved.with_codes(through_a_file(sheet))


def test_a_sheet_across_a_topics_shares_gives_the_figures_of_the_whole_corpus(planted):
    fit, codes, _ = planted
    whole = fit.with_metadata(codes.rename("code")).agreement("code").iloc[2]
    sheet = fit.coding_sheet(400, topic=2)
    sheet["code"] = codes[sheet["id"]].to_numpy()
    assert (sheet["code"] == "C").mean() > 1.5 * (codes == "C").mean()
    weighted = fit.with_codes(sheet).agreement("code").iloc[2]
    plain = fit.with_codes(sheet.drop(columns="coding_weight")).agreement("code").iloc[2]
    assert weighted["precision"] == pytest.approx(whole["precision"], abs=0.03)
    assert plain["precision"] > whole["precision"] + 0.08


@pytest.mark.parametrize("of", ["words", "documents"])
def test_a_filled_sheet_of_intruders_is_scored_without_its_key(planted, of):
    fit = planted[0]
    sheet, key = fit.intrusion_test(seed=4, of=of, n=5)
    sheet["answer"] = key["intruder"].astype(str).str.upper()
    choices = sheet.filter(regex=r"_\d").columns
    first = sheet.loc[0, choices].tolist().index(key["intruder"][0]) if of == "words" else None
    place = key["intruder"][0] - 1 if first is None else first
    sheet.loc[:1, "answer"] = [str((place + 1) % len(choices) + 1), ""]
    scores = fit.intrusion_score(through_a_file(sheet.iloc[::-1], dtype={"id": str}))
    assert scores["item"].tolist() == [5, 4, 3, 1]
    assert scores["correct"].tolist() == [True, True, True, False]
    assert scores["topic"].tolist() == key["topic"][[4, 3, 2, 0]].tolist()
    if of == "documents":
        shares = fit.doc_topics().loc[sheet["id"]].to_numpy()
        assert (shares[range(5), key["topic"]] < np.sort(shares)[:, -3]).all()
        assert scores["log_odds"].tolist()[:3] == [0, 0, 0] and scores["log_odds"].iloc[3] < 0
    with pytest.raises(ValueError, match="none of its choices"):
        fit.intrusion_score(sheet.assign(answer="9"))
    with pytest.raises(ValueError, match="not from this fit"):
        fit.intrusion_score(sheet.assign(answer="1", **dict.fromkeys(choices[:2], "other")))
