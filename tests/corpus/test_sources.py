"""Surveys, parliaments, posts and numbers as their programs write them, and what is not read."""

import io
import sys
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pyrotopics.cli import main
from pyrotopics.corpus import Corpus, read_corpus
from pyrotopics.reporting.sources import describe

NAMES = ["StartDate", "EndDate", "ResponseId", "age", "Q1"]
LABELS = ["Start Date", "End Date", "Response ID", "Age in 2019?", "Why,\nin 2 words?"]
IDS = [f'{{"ImportId":"{name}","timeZone":"Etc/GMT+5"}}' for name in NAMES]
ANSWERS = [
    ["2019-05-01 09:00:00", "2019-05-01 09:10:00", "R_1", "20", "oak"],
    ["2020-05-01 09:00:00", "2020-05-01 09:10:00", "R_2", "30", "elm"],
]
SURVEYS = {
    "qualtrics.csv": [NAMES, LABELS, IDS],
    "qualtrics.tsv": [NAMES, LABELS, [""] * 5, IDS],
    "qualtrics.xlsx": [NAMES, LABELS],
    "german.xlsx": [NAMES, ["Startdatum", "Enddatum", "Antwort-ID", "Alter", "Warum?"]],
    "legacy.csv": [["V1", "V8", "V9", "age", "Q1"], ["StartDate", "EndDate", "ResponseID", "", ""]],
    "tidied.csv": [NAMES],
    "monkey.csv": [
        ["Start Date", "Collector ID", "Respondent ID", "age", "Q1"],
        ["", "", "", "Response", "Open-Ended Response"],
    ],
}


@pytest.mark.parametrize("name", SURVEYS)
def test_a_survey_s_further_headers_are_no_answers(name, tmp_path):
    table, path = pd.DataFrame(SURVEYS[name] + ANSWERS), tmp_path / name
    if name.endswith("xlsx"):
        table.to_excel(path, header=False, index=False)
    else:
        options = {"sep": "\t", "encoding": "utf-16"} if name.endswith("tsv") else {}
        table.to_csv(path, header=False, index=False, **options)
    corpus = read_corpus(path, text="Q1", period=1)
    assert (corpus.vocabulary, corpus.timeline.labels) == (["elm", "oak"], ["2019", "2020"])
    assert corpus.metadata["age"].tolist() == [20, 30] and corpus.dropped.empty
    assert len(read_corpus(path, text="Q1", time=False)) == 2


def test_a_corpus_without_times_names_a_column_of_dates(write):
    assert "time='filed'" in repr(read_corpus(write("a.csv", "text,filed\noak,2020-05-13\n")))


def stata(**options):
    frame = pd.DataFrame(
        {
            "year": np.int16([2015, 2016, 2016]),
            "text": ["café oak", "elm " * 600, ""],
            "party": [2, 1, 1],
            "age": [30, 99, 40],
        }
    )
    frame.to_stata(file := io.BytesIO(), write_index=False, version=118, **options)
    return file.getvalue()


def test_stata_with_its_labels(write, content):
    labels = {"party": {1: "Red", 2: "Blue"}, "age": {99: "Refused"}}
    corpus = read_corpus(write("a.dta", stata(value_labels=labels)))
    assert content(corpus)["words"] == {0: {"café": 1, "oak": 1}, 1: {"elm": 600}}
    assert corpus.metadata["party"].cat.categories.tolist() == ["Red", "Blue"]
    assert corpus.metadata["age"].tolist() == ["30", "Refused"]
    with pytest.warns(UserWarning, match="one label to several values"):
        corpus = read_corpus(write("b.dta", stata(value_labels={"party": {1: "Red", 2: "Red"}})))
    assert corpus.metadata["party"].tolist() == [2, 1]


@pytest.mark.parametrize("size", [0, 1, 90, 700, 2000, 4000])
def test_a_stata_file_that_is_cut_short_is_refused(write, size):
    with pytest.raises(ValueError, match=r"a\.dta is damaged"):
        read_corpus(write("a.dta", stata()[:size]))


@pytest.fixture
def parliament(write, tmp_path):
    write("p/00README.txt", "About this corpus")
    for year in (2016, 2017):
        name = f"p/{year}/ParlaMint-ZZ_{year}-01-02"
        write(f"{name}.txt", f'sitting{year}.u1\t"Oak [[Applause]]\nsitting{year}.u2\tElm\n')
        header = "ID\tTitle\tDate\tBody\tSpeaker_party\n"
        rows = [
            f"sitting{year}.u{n}\tMinutes\t{year}-01-02\tLower house\tP{n}\n" for n in (3, 2, 1)
        ]
        write(f"{name}-meta.tsv", header + "".join(rows))
        write(f"{name}-meta-en.tsv", header + "".join(rows).replace("\tP", "\tEnglish "))
    return tmp_path / "p"


def test_speeches_on_lines_are_joined_to_their_rows(parliament, content):
    with pytest.warns(UserWarning, match="00README"):
        corpus = read_corpus(parliament, period=1)
    assert corpus.ids == [f"sitting{year}.u{n}" for year in (2016, 2017) for n in (1, 2)]
    assert corpus.vocabulary == ["elm", "oak"]
    assert corpus.metadata["Speaker_party"].tolist() == ["P1", "P2"] * 2
    assert corpus.periods["num_documents"].tolist() == [2, 2]
    assert content(corpus)["dropped"] == {"sitting2016.u3": "no text", "sitting2017.u3": "no text"}


@pytest.mark.parametrize("part", ["20*/*.txt", "2016/*.txt", "20*/*-meta.tsv"])
def test_half_of_such_a_corpus_is_refused(parliament, part):
    with pytest.raises(ValueError, match=r"Give the folder.*joined by id"):
        read_corpus(parliament / part)


def test_one_table_may_describe_all_lines(parliament, write):
    rows = [f"{1990 + n},sitting{year}.u{n}" for year in (2017, 2016) for n in (1, 2)]
    table = write("all.csv", "\n".join(["year,speech", *rows]))
    assert read_corpus(parliament / "20*/*.txt", table=table).times.tolist() == [1991, 1992] * 2


def test_numbered_paragraphs_are_one_document(write):
    paths = [write(f"{year}.txt", "1.\tOak\n2.\tElm\n") for year in (1970, 1971)]
    assert read_corpus(paths).ids == ["1970", "1971"]


ARTICLE = "Oaks\n120 words\n3 March 2010\n\nThey grew.\n\nDocument COUR000020100303e63300001\n\n"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.html", '<html><title>Factiva</title>"a"b,', "HTML from Factiva.*CSV"),
        ("a.rtf", r"{\rtf1 Factiva, Inc.}", "RTF from Factiva.*CSV"),
        ("a.txt", ARTICLE * 2, "Factiva.*CSV"),
        ("a.csv", "\n<!DOCTYPE html>\n<p>Sign in</p>", "in HTML.*CSV"),
        ("a.dat", '<?xml version="1.0"?><a/>', "in XML.*CSV"),
        ("a.sav", b"$FL2\0\0\xff", "SPSS.*Stata"),
        ("a.RData", b"\x1f\x8b\0\xff", "R's own.*write.csv"),
        ("a.tar.gz", b"\x1f\x8b\0\xff", "archive.*Unpack"),
    ],
)
def test_a_format_that_is_not_read_is_named(write, name, text, message):
    for path in (write(f"one/{name}", text), [write(f"two/{n}{name}", text) for n in (1, 2)]):
        if isinstance(path, list) and name == "a.dat":
            continue  # which is no format of its own, and is skipped among other files
        with pytest.raises(ValueError, match=message):
            read_corpus(path)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("RT @oak_1: @Elm,@ash2 .@yew's (@fir) pine", ["pine"]),
        ("rt@oak: pine＠elm ＠ash @a@trees.social @b.bsky.social.", ["elm", "pine"]),
        ("Thanks u/oak-1 and /u/elm in r/trees", ["thanks", "trees"]),
        ("RT-PCR slowed RT, tod@s, P@10 @ home", ["home", "rt", "rt-pcr", "slowed", "tod"]),
        ("@张三: pine @Müller. Elm", ["elm", "pine"]),
    ],
)
def test_mentions_are_no_words(text, words):
    assert Corpus.from_texts([text]).vocabulary == words


def test_mentions_are_counted_and_an_old_fit_keeps_them():
    texts = ["RT @oak: @elm pine https://a.example/@b", "@oak ash"]
    corpus = Corpus.from_texts(texts, tokenizer=str.split)
    assert corpus.vocabulary == ["ash", "pine"]
    assert "mentions: 3, web addresses: 1, marks of retweets: 1" in repr(corpus)
    assert "mentions, web addresses and marks of retweets" in describe(corpus)
    kept = Corpus.from_texts(texts, clean=False)
    for rules, tokens in [(3, 6), (4, 2)]:
        saved = replace(kept, preprocessing=replace(kept.preprocessing, clean=True, rules=rules))
        assert saved.conform(texts).counts.sum() == tokens


POLITE = "year,text\n1960,わが国の農業を御説明申し上げてまいりました。\n"
POLITE += "1961,我が国の鉄道を支援いたします。\n"


def test_the_advice_for_japanese_can_be_typed(write, capsys):
    path = str(write("a.csv", POLITE))
    assert main(["inspect", path]) == 1
    assert "`pip install fugashi unidic-lite`, and pass --tokenizer ja." in capsys.readouterr().err
    pytest.importorskip("fugashi")
    assert main(["inspect", path, "--tokenizer", "ja"]) == 0
    corpus = Corpus.from_state(read_corpus(path, tokenizer="ja").state())
    assert corpus.vocabulary == ["国", "支援", "説明", "農業", "鉄道"]
    assert corpus.conform("鉄道と農業").counts.sum() == 2


@pytest.mark.parametrize(
    ("code", "package", "text", "words"),
    [
        ("ko", "kiwipiepy", "학교에서 학생이 COVID 3개", ["covid", "학교", "학생"]),
        ("zh", "jieba", "机器学习的分支http://t.cn/abc深度 2020", ["分支", "学习", "机器", "深度"]),
    ],
)
def test_a_tokenizer_by_its_language(code, package, text, words, monkeypatch):
    with (
        monkeypatch.context() as patched,
        pytest.raises(ImportError, match=f"pip install {package}"),
    ):
        patched.setitem(sys.modules, package, None)
        Corpus.from_texts([text], tokenizer=code)
    warnings.simplefilter("ignore")  # those of the package's own imports
    pytest.importorskip(package)
    assert Corpus.from_texts([text], tokenizer=code).vocabulary == words


def test_polite_forms_are_stop_words():
    tokens = ["わが", "我が", "御", "農業", "まいり", "いたし", "申し上げ", "存じ", "ござい"]
    assert Corpus.from_texts([tokens], stop_words="ja").vocabulary == ["農業"]


@pytest.mark.parametrize(
    ("delimiter", "cells", "numbers"),
    [
        (";", ["3076,93", "-2,5", "7"], [3076.93, -2.5, 7]),
        (";", ["1,5", "2", "n/a"], [1.5, 2, np.nan]),
        (";", ["1.234,5", "12", "1 000"], [1234.5, 12, 1000]),
        (";", ["1.5", "２"], [1.5, 2]),
        ("\t", ["0,125", "1,250"], [0.125, 1.25]),
        ("\t", ["1,234.5", "1,000", "1'000"], [1234.5, 1000, 1000]),
        ("\t", ["1,234,567", "12"], [1234567, 12]),
        ("\t", ["1,5", "2"], None),  # which may be the answers 1 and 5
        (";", ["1,234", "12"], None),
        (";", ["1,5", "1.5"], None),
    ],
)
def test_numbers_with_separators(write, delimiter, cells, numbers):
    path = write(
        "a.csv",
        "\n".join(f"{a}{delimiter}{b}" for a, b in [("text", "x")] + [("oak", c) for c in cells]),
    )
    if numbers is None:
        with pytest.warns(UserWarning, match="several ways"):
            assert read_corpus(path).metadata["x"].tolist() == cells
    else:
        np.testing.assert_array_equal(read_corpus(path).metadata["x"], numbers)


def test_quoted_numbers_and_padded_names_in_any_format(save):
    amounts = [f"{3076.93 + n:.2f}" for n in range(12)]
    frame = pd.DataFrame({"text": "oak", "x": amounts, "party": [" Red ", "Red", "Blue\u00a0"] * 4})
    for corpus in (
        read_corpus(save(frame)),
        Corpus.from_frame(frame.astype({"party": "category"})),
    ):
        assert corpus.metadata["x"].tolist() == list(map(float, amounts))
        assert corpus.metadata["party"].tolist() == ["Red", "Red", "Blue"] * 4


def test_two_spellings_of_a_group_are_named(write):
    with pytest.warns(UserWarning, match=r"'party' has both 'Red' and 'RED\.'"):
        read_corpus(write("a.csv", "text,party\noak,Red\nelm,Blue\nash,RED.\n"))


def test_ris_from_a_word_processor(write):
    text = "TY  – JOUR\nTI\u00a0\u00a0-\u00a0Oak\nAB  – Elm\nER  - \n"
    assert read_corpus(write("a.ris", text)).vocabulary == ["elm", "oak"]
