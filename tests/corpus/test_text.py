import time
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from pyrotopics.corpus import Corpus
from pyrotopics.corpus.text import counting, tokens
from pyrotopics.corpus.text.cleaning import clean, excerpt
from pyrotopics.corpus.text.stop_words import LANGUAGES, stop_list
from pyrotopics.corpus.text.vocabulary import suggested_model


def words(text, **options):
    return set(Corpus.from_texts([text], **options).vocabulary)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Café COVID-19 #metoo 机器学习", "café covid-19 #metoo 机器学习"),
        ("café " + unicodedata.normalize("NFD", "Café"), "café"),
        ("हिन्दी Ελλάδα العربية Straße İstanbul", "हिन्दी ελλάδα العربية straße istanbul"),
        ("MÜZİK " + unicodedata.normalize("NFD", "MÜZİK"), "müzik"),
        ("Turing’s l'état O'Brien don’t", "turing état o'brien"),
        ("U.S. C++ R&D 5G 2015 3.14 x", "u.s. c++ r&d 5g"),
        ("war—peace, ﬁne\u00a0print soft\u00adware in/out", "war peace fine print software"),
        ("see https://a.org/path me@host.org 10.1000/xyz", "see"),
        ("the system of computer state", "system computer state"),
        ("world information and research", "world information research"),
        ("half\ud83dcharacter", "half character"),
    ],
)
def test_words(text, expected):
    assert words(text) == set(expected.split())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<p>CO<sub>2</sub> rises</p><p class='x'>fast</p>", "co2 rises fast"),
        ("&lt;i&gt;Homo&lt;/i&gt; caf&eacute; &amp;amp; tea", "homo café tea"),
        ("<script>alert(1)</script>if size<limit and cost>gain", "size limit cost gain"),
        (r"$\mathcal{N}=4$ {\it super} \emph{Yang} $AdS_5 \times S^5$", "super yang ads"),
        (r"Schr\"{o}dinger Poincar{\'e} \cite{smith99} $F_{\mu\nu}$", "schrödinger poincaré"),
        (r"$\beta$-function $D$-branes", "β-function d-branes"),
        ("costs $5 in spring_sale and $10 later", "costs spring_sale later"),
        ("Cells divide. © 2015 Elsevier B.V. All rights reserved.", "cells divide"),
        ("Cells divide. (C) 2005 Wiley Periodicals, Inc.", "cells divide"),
        ("Cells divide.\u00a0(C)\u00a02005\u00a0Wiley", "cells divide"),
        ("Cells divide. Copyright 2009 by ASME.", "cells divide"),
        ("© 2015 Elsevier Ltd. All rights reserved. Cells divide.", "cells divide"),
        ("© 2016, Springer Nature. Cells divide.", "cells divide"),
        ("Law matters. Copyright protects authors.", "law matters copyright protects authors"),
        ("Aa. © 2019 Reuters. Farmers protested loudly.", "aa farmers protested loudly"),
        ("Aa. © 2019 AP. Farmers protested loudly. © 2019 AP.", "aa farmers protested loudly"),
        ("Aa. © 2019 J. Smith et al. This article is distributed under a CC license.", "aa"),
        ("Aa. © Author(s) 2020. No commercial re-use. See rights and permissions.", "aa"),
        ("Tool SPSS© ran tests", "tool spss ran tests"),
    ],
)
def test_markup_and_notices(text, expected):
    assert words(text) == set(expected.split())


def test_cleaning_can_be_turned_off():
    assert words(r"\alpha <span>", clean=False) == {"alpha", "span"}


def test_a_missing_abstract_leaves_the_title():
    frame = pd.DataFrame(
        {"Title": ["Cells", "Genes"], "Abstract": ["[No abstract available]", "DNA"]}
    )
    corpus = Corpus.from_frame(frame)
    assert corpus.vocabulary == ["cells", "dna", "genes"]
    assert corpus.strings["title"].to_pylist() == ["Cells", "Genes"]
    assert "1 with Abstract" in repr(corpus)


def test_excerpt():
    assert excerpt(clean("<p>One\n two</p>")) == "One two"
    opening = excerpt("word " * 500)
    assert 280 < len(opening) <= 300
    assert opening.endswith("word…")


def test_counts_equal_a_plain_count_across_batches(monkeypatch, content):
    monkeypatch.setattr(counting, "BATCH_CHARACTERS", 200)
    monkeypatch.setattr(tokens, "_MAX_CACHED_PIECES", 10)
    random = np.random.default_rng(0)
    pool = [f"w{number}é" for number in range(60)]
    documents = [random.choice(pool, random.integers(1, 40)).tolist() for _ in range(40)]
    texts = [" the ".join(f"{word.upper()}," for word in document) for document in documents]
    corpus = Corpus.from_texts(texts)
    assert content(corpus)["words"] == dict(enumerate(map(Counter, documents)))
    assert corpus.counts.has_canonical_format
    assert corpus.counts.dtype == np.int32
    assert corpus.lengths.tolist() == list(map(len, documents))
    for options in ({}, {"max_words": 20}):
        forward, back = (Corpus.from_texts(t, **options) for t in (texts, texts[::-1]))
        assert forward.vocabulary == back.vocabulary == sorted(back.vocabulary)


def test_stop_words():
    assert words("der Hund and the cat", stop_words="de") == {"hund", "and", "the", "cat"}
    assert words("der Hund and the cat", stop_words="en+de") == {"hund", "cat"}
    assert words("the Cat sat", stop_words=["CAT"]) == {"the", "sat"}
    assert words("the cat", stop_words=None) == {"the", "cat"}
    with pytest.raises(ValueError, match=r"no stop list.*de, el"):
        words("cat", stop_words="klingon")


def test_another_language_is_noticed():
    text = "Der Hund und die Katze sind nicht mit dem Mann auf das Dach, aber sie ist bei ihm."
    with pytest.warns(UserWarning, match="stop_words='de'"):
        words(text)


def test_document_frequency_options():
    texts = ["aa bb cc dd", "aa bb cc", "aa bb", "aa"]

    def kept(**options):
        return "".join(Corpus.from_texts(texts, **options).vocabulary)

    assert kept(min_df=2) == kept(min_df=0.5) == kept(max_words=3) == "aabbcc"
    assert kept(max_df=3) == kept(max_df=0.75) == "bbccdd"
    with pytest.raises(ValueError, match="min_df"):
        kept(min_df=5)
    with pytest.raises(ValueError, match="max_df"):
        kept(max_df=1.5)
    with pytest.raises(TypeError, match="Did you mean `min_df`"):
        kept(mindf=2)


def test_default_filters_remove_only_the_rare_and_the_ubiquitous():
    random = np.random.default_rng(0)
    pool = [f"w{number}" for number in range(200)]
    texts = [" ".join([*random.choice(pool, 30), "paper", f"typo{row}"]) for row in range(400)]
    assert Corpus.from_texts(texts).vocabulary == sorted(pool)
    assert Corpus.from_texts(["war peace"] * 100).vocabulary == ["peace", "war"]


def test_token_lists_are_left_as_they_are():
    corpus = Corpus.from_texts([["The", "a", "New York", "<b>", "7"], np.array(["the"]), None])
    assert corpus.vocabulary == ["7", "<b>", "New York", "The", "a", "the"]
    assert Corpus.from_texts([["The", "cat"]], stop_words="en").vocabulary == ["cat"]
    frame = pd.DataFrame({"title": ["Pets"], "tokens": [["Cat"]]})
    assert Corpus.from_frame(frame).vocabulary == ["Cat"]
    with pytest.raises(TypeError, match="mixes strings and token lists"):
        Corpus.from_texts([["cat"], "dog"])
    with pytest.raises(TypeError, match="from_counts"):
        Corpus.from_texts([[(0, 2)]])
    with pytest.raises(TypeError, match="one entry for each document"):
        Corpus.from_texts("one string")


def test_text_without_spaces_needs_a_tokenizer():
    texts = ["机器学习是人工智能的一个分支。", "深度学习改变了自然语言处理。"]
    with pytest.raises(ValueError, match=r"pip install jieba.*tokenizer='zh'"):
        Corpus.from_texts(texts)
    with pytest.warns(UserWarning, match="needs a tokenizer"):
        Corpus.from_texts([*texts, *["plain english words"] * 5])
    corpus = Corpus.from_texts(texts, tokenizer=list, stop_words=["的"])
    assert "机" in corpus.vocabulary
    assert not {"的", "。"} & set(corpus.vocabulary)


def test_given_phrases(content):
    texts = [
        "Part of speech in machine translation",
        "a machine. Translation by machine",
        "translation",
    ]
    corpus = Corpus.from_texts(texts, phrases=["Machine Translation", "part of speech"])
    assert list(content(corpus)["words"].values()) == [
        {"part_of_speech": 1, "machine_translation": 1},
        {"machine": 2, "translation": 1},
        {"translation": 1},
    ]
    with pytest.raises(ValueError, match="two or more words"):
        Corpus.from_texts(texts, phrases=["machine"])


@pytest.mark.parametrize("batch", [1, 700, 10**6])
def test_found_phrases_of_two_and_of_three_words(batch, monkeypatch):
    monkeypatch.setattr("pyrotopics.corpus.text.counting.BATCH_CHARACTERS", batch)
    random = np.random.default_rng(0)
    pool = [f"w{number}" for number in range(50)]
    endings = ["machine translation", "statistical machine translation"] * 15
    texts = [" ".join([*random.choice(pool, 40), ending]) for ending in endings]
    found = set(Corpus.from_texts(texts, phrases=True).vocabulary)
    assert found == {*pool, "machine_translation", "statistical_machine_translation"}


def test_passages():
    sentence = "Alpha beta gamma delta epsilon zeta eta theta iota."
    frame = pd.DataFrame(
        {
            "id": [7, 8, 9],
            "year": [2000, 2001, 2001],
            "text": [" ".join([sentence] * 5), " ".join([sentence] * 7), None],
            "references": [[], [7], []],
            "venue": list("xyz"),
        }
    )
    corpus = Corpus.from_frame(frame, passage_words=20)
    assert corpus.ids == ["7#1", "7#2", "8#1", "8#2", "8#3"]
    assert corpus.metadata["parent"].tolist() == [7, 7, 8, 8, 8]
    assert corpus.metadata["venue"].tolist() == list("xxyyy")
    assert corpus.times.tolist() == [2000, 2000, 2001, 2001, 2001]
    assert corpus.lengths.sum() == 12 * 9
    assert all(opening.endswith("iota.") for opening in corpus.strings["excerpt"].to_pylist())
    assert corpus.citations.to_numpy().tolist() == [["8#1", "7#1"]]
    assert corpus.dropped["id"].tolist() == [9]
    assert [half.metadata["parent"].nunique() for half in corpus.split(0.5)] == [1, 1]


def test_passages_of_text_without_spaces():
    corpus = Corpus.from_texts(["机器学习改变世界。" * 10], tokenizer=list, passage_words=8)
    assert corpus.lengths.tolist() == [16] * 5


def test_limits(monkeypatch):
    monkeypatch.setattr(counting, "MAX_CHARACTERS", 100)
    monkeypatch.setattr(tokens, "MAX_WORD_TYPES", 3)
    with pytest.raises(ValueError, match="limit is 100"):
        words("a" * 101)
    with pytest.raises(ValueError, match="over 3 different words"):
        words("aa bb cc dd")


def test_extra_stop_words():
    corpus = Corpus.from_texts(["The oak and the Elm"], extra_stop_words=["ELM"])
    assert corpus.vocabulary == ["oak"]
    assert corpus.conform(["elm ash"]).unknown_tokens.tolist() == [1]
    assert Corpus.from_texts([["the", "elm"]], extra_stop_words=["elm"]).vocabulary == ["the"]
    with pytest.raises(TypeError, match="must be a list"):
        Corpus.from_texts(["oak"], extra_stop_words="elm")


@pytest.mark.parametrize(
    ("text", "cited"),
    [
        ("\\" + "cite" * 50_000, ""),
        ("a." * 50_000 + "aa", ""),
        ("", "[" + " " * 200_000 + "x y"),
    ],
    ids=["command", "initials", "list"],
)
def test_a_long_run_takes_no_tail_counts_its_length(text, cited):
    start = time.process_time()
    Corpus.from_texts([f"oak {text}"], references=[cited])
    assert time.process_time() - start < 5


def test_the_values_that_were_used_are_kept_and_saved():
    def used(texts, **options):
        kept = Corpus.from_state(Corpus.from_texts(texts, **options).state()).preprocessing
        return kept.stop_language, kept.min_df, kept.max_df, kept.max_words, kept.passage_words

    texts = [" ".join(f"w{(4 * row + place) % 400}" for place in range(100)) for row in range(101)]
    assert used(texts) == ("en", 2, 50, 50_000, None)
    given = {"min_df": 0.05, "max_df": 0.9, "max_words": 700, "passage_words": 50}
    assert used(texts, stop_words="English+de", **given) == ("en+de", 11, 181, 700, 50)
    assert used([["oak"]]) == (None, 1, None, None, None)


@pytest.mark.parametrize("joint", ["-\n", "- \r\n   ", "\u00ad\n", "‐\n", "¬\n"])
def test_a_word_that_is_broken_at_the_end_of_a_line(joint):
    assert words(f"Govern{joint}ment how{joint}ever ПРАВИ{joint}ЛО") == {"government", "правило"}


def test_a_hyphen_stays_where_the_word_has_one(content):
    texts = ["long-\nterm Anglo-\nSaxon covid-\n19 pre-\nand co-\noperate", "long-term cooperate"]
    corpus = Corpus.from_texts(texts)
    assert corpus.vocabulary == ["anglo-saxon", "cooperate", "covid-19", "long-term", "pre"]
    assert (corpus.conform(texts).counts != corpus.counts).nnz == 0
    assert corpus.conform(texts[:1]).unknown_tokens.tolist() == [0]


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("tr", "IŞIK Işık ışık İZMİR I\u0307zmir AMA YILDIZ", "ışık izmir"),
        ("en+tr", "It IS ışık", "ışık"),
        ("ro", "Ştiinţă știință", "știință"),
        ("ar", "كِتَاب كتـاب كتاب", "كتاب"),
        ("fa", "كشتي کشتی", "کشتی"),
    ],
)
def test_the_spelling_rules_of_a_language(language, text, expected):
    corpus = Corpus.from_texts([text], stop_words=language, extra_stop_words=["YILDIZ"])
    assert corpus.vocabulary == sorted(expected.split())
    assert (Corpus.from_state(corpus.state()).conform(text).counts != corpus.counts).nnz == 0


def test_a_corpus_of_format_1_cuts_new_text_as_it_did():
    state = Corpus.from_texts(["govern ment government işik removed"], stop_words="tr").state()
    kept = ("stop_words", "common_words", "phrases", "clean", "custom_tokenizer")
    rules = {name: state["preprocessing"][name] for name in kept} | {"rules": 1}
    old = Corpus.from_state(state | {"preprocessing": rules})
    for corpus in (old, Corpus.from_state(old.state())):
        counts = corpus.conform(["govern-\nment IŞIK", "[removed]"]).counts
        assert [old.vocabulary[j] for j in counts.indices] == ["govern", "işik", "ment", "removed"]


@pytest.mark.parametrize(
    ("language", "fillers", "subjects"),
    [
        ("de", "mehr gibt schon immer müssen deshalb", "recht macht menschen zeit arbeit"),
        ("fr", "aussi très faut beaucoup toujours", "état travail droit personne été"),
        ("es", "también además puede muy según", "trabajo estado poder acuerdo gobierno"),
        ("it", "ancora sempre molto però quindi", "lavoro governo stato paese vita"),
        ("pt", "ainda sempre pode porque está", "estado trabalho sistema povo poder"),
        ("nl", "echter moeten vooral eigenlijk", "werk recht staat tijd"),
        ("sv", "också måste kanske mycket", "höger vänster beslut rätt"),
        ("nb", "veldig fortsatt ifølge", "folk land kroner kamp"),
        ("ru", "это также который очень", "человек жизнь работа страна время"),
        ("zh", "我们 没有 可以 因为 这个 已经", "人民 安全 保险 社会主义 问题"),
    ],
)
def test_stop_lists_hold_fillers_and_no_subjects(language, fillers, subjects):
    assert words(f"{fillers} {subjects}", stop_words=language) == set(subjects.split())


def test_every_language_has_its_list():
    assert min(len(stop_list(code)) for code in LANGUAGES) >= 75


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("fr", "Lorsqu’Airbus, puisqu'on l'a jusqu'à d'aujourd'hui l'usine", "airbus usine"),
        ("fr", "quelqu'un qu'à c'est-à-dire chef-d'œuvre McDonald's", "chef œuvre mcdonald"),
        ("it", "quest'anno dell'acqua anch'io coll'arte c'è", "anno acqua arte"),
        ("ca", "l'aigua d'un s'ha", "aigua"),
        ("en+fr", "don't O'Brien lorsqu'Airbus jusqu'à", "o'brien airbus"),
    ],
)
def test_elision(language, text, expected):
    assert words(text, stop_words=language) == set(expected.split())


def test_a_corpus_of_an_earlier_release_keeps_its_stop_words_and_apostrophes():
    state = Corpus.from_texts(["usine"], stop_words="fr").state()
    state["preprocessing"] |= {"rules": 2, "stop_words": ["état"]}
    new = Corpus.from_state(state).conform("lorsqu'airbus état très")
    assert new.unknown_words == ["lorsqu'airbus", "très"]


@pytest.mark.parametrize("options", [{}, {"stop_words": "ko"}])
def test_korean_is_named_with_a_tokenizer_and_a_model(options):
    with pytest.warns(UserWarning, match="Korean.*kiwi.*multilingual"):
        words("학교에서 학생이 책을 읽었다", **options)
    assert "학교에서" in words("학교에서 학생이", tokenizer=str.split, **options)


@pytest.mark.parametrize(
    ("text", "language", "is_english"),
    [("oak elm", "en", True), ("학교 책", "en", False), ("hund katze", "de", False)],
)
def test_the_model_that_is_suggested_knows_the_language(text, language, is_english):
    assert ("multilingual" not in suggested_model(text.split(), np.ones(2), language)) == is_english


def test_three_words_are_one_phrase_only_if_they_mostly_go_together():
    random = np.random.default_rng(0)
    pool = [f"w{number}" for number in range(200)]
    endings = ["large language models"] * 30 + ["language models"] * 10
    endings += ["new york", "york minster"] * 20 + ["new york minster"] * 6
    texts = [" ".join([*random.choice(pool, 40), ending]) for ending in endings]
    corpus = Corpus.from_texts(texts, phrases=True)
    phrases = {"large_language_models", "language_models", "new_york", "york_minster"}
    assert set(corpus.vocabulary) - set(pool) == {*phrases, "minster"}
    assert (Corpus.from_state(corpus.state()).conform(texts).counts != corpus.counts).nnz == 0


def test_few_long_texts_are_named_or_cut():
    long = [f"w{number} " + "Oak and elm grow here. " * 120 for number in range(3)]
    options = {"clean": False}
    whole = Corpus.from_texts(long, **options)
    assert whole.ids == [0, 1, 2]
    assert "601 words at the median; with passage_words=150" in repr(whole)
    cut = Corpus.from_texts(long, passage_words="auto", **options)
    assert cut.ids == Corpus.from_texts(long, passage_words=150, **options).ids
    assert "each is cut into passages of about 150" in repr(cut)
    for texts in ([text[:2000] for text in long], long * 101):
        corpus = Corpus.from_texts(texts, passage_words="auto", **options)
        assert len(corpus) == len(texts)
        assert "passage" not in repr(corpus)
    linked = Corpus.from_texts(long, references=[[], [0], [1]], passage_words="auto", **options)
    assert linked.ids == [0, 1, 2]


def test_the_doi_of_each_document_is_kept():
    cells = ["https://doi.org/10.1000/Ab1", None, "n/a"]
    for corpus in (
        Corpus.from_texts(["oak"] * 3, metadata={"DOI": cells}),
        Corpus.from_frame(pd.DataFrame({"text": "oak", "doi": cells})),
    ):
        assert Corpus.from_state(corpus.state()).texts("doi", range(3)) == ["10.1000/Ab1", "", ""]
