"""Paragraphs and whole texts that occur many times, in a corpus and in what is added to it."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pyrotopics.corpus import Corpus, read_corpus
from pyrotopics.corpus.building import held, joining
from pyrotopics.corpus.readers.replay import reading_options
from pyrotopics.corpus.text import counting
from pyrotopics.storage.upgrades.fits import remember_dropped_copies

FOOTER = "Liked this article? Our readers pay for every report. Subscribe to the morning letter."
OTHER = "Opinions expressed here belong to their writers and never to the owners."


def stories(size, seed=0, length=25):
    words = np.random.default_rng(seed).integers(200, size=(size, length))
    return [" ".join(f"w{number}" for number in row) + "." for row in words]


def with_footer(texts, form="{}\n\n" + FOOTER, first=30):
    return texts[:first] + [form.format(text) for text in texts[first:]]


def same(first, second):
    return first.vocabulary == second.vocabulary and (first.counts != second.counts).nnz == 0


@pytest.mark.parametrize(
    "form",
    [
        "{}\n\n" + FOOTER,
        "{} " + FOOTER,
        FOOTER + "\r\n{}",
        "<p>{}</p><p>" + FOOTER + "</p>",
        "{}\n" + FOOTER.replace(" pay ", "\npay "),
        "<div>{}</div><footer>" + FOOTER.rstrip(".") + "</footer>",
        "{} | " + FOOTER,
        "{}。本文版权归作者所有。未经许可不得转载或者摘编。",
    ],
)
@pytest.mark.parametrize("options", [{}, {"passage_words": 10}])
def test_a_repeated_paragraph_is_left_out_and_counted(form, options):
    corpus = Corpus.from_texts(with_footer(stories(60), form), **options)
    assert set(corpus.vocabulary) == set(Corpus.from_texts(stories(60)).vocabulary)
    assert corpus.lengths.sum() == 60 * 25
    assert list(corpus.preprocessing.repeated.values()) == [30]


def test_a_paragraph_is_found_where_scraping_lost_the_space_before_it():
    texts = [text.replace(".", " today.") for text in stories(60)]
    corpus = Corpus.from_texts(with_footer(texts, "{}" + FOOTER))
    assert same(corpus, Corpus.from_texts(texts))


def test_the_summary_quotes_the_paragraph_and_clean_false_keeps_it():
    texts = with_footer(stories(60))
    corpus = Corpus.from_texts(texts)
    assert "“Liked this article? Our readers" in repr(corpus)
    assert "(30 texts)" in repr(corpus)
    assert corpus.texts("excerpt", [59]) == stories(60)[59:]
    assert "subscribe" in Corpus.from_texts(texts, clean=False).vocabulary


def test_a_paragraph_is_found_across_batches_that_are_compressed(monkeypatch):
    monkeypatch.setattr(counting, "BATCH_CHARACTERS", 500)
    monkeypatch.setattr(held, "MAX_KEPT_CHARACTERS", 1000)
    corpus = Corpus.from_texts(with_footer(stories(60)))
    assert same(corpus, Corpus.from_texts(stories(60)))
    assert corpus.originals is None


def test_a_text_that_is_nothing_but_the_paragraph_stays():
    corpus = Corpus.from_texts([*with_footer(stories(60)), FOOTER])
    assert corpus.counts[:, corpus.vocabulary.index("subscribe")].nonzero()[0].tolist() == [60]


@pytest.mark.parametrize(
    "texts",
    [
        with_footer(stories(60), first=56),
        with_footer(stories(60), "{} Thank you very much, subscribe."),
        stories(50) + [f"{FOOTER} {OTHER} Signed, w{number}." for number in range(30)],
        with_footer(stories(12), first=10) * 5,
        stories(50) + [f"{stories(1, 1)[0]} {FOOTER}"] * 20,
    ],
    ids=["in four texts", "short", "signed form letters", "every text five times", "copies"],
)
def test_what_is_no_boilerplate_is_kept(texts):
    assert same(Corpus.from_texts(texts), Corpus.from_texts(texts, clean=False))


def test_the_fifth_text_makes_a_paragraph_repeated_even_among_copies():
    corpus = Corpus.from_texts(with_footer(stories(60), first=55) * 5)
    assert list(corpus.preprocessing.repeated.values()) == [25]


def test_new_texts_lose_the_saved_paragraph():
    saved = Corpus.from_state(Corpus.from_texts(with_footer(stories(60))).state())
    texts = ["w1 w2. " + FOOTER]
    for new in (saved.conform(texts), saved.conform(Corpus.from_texts(texts))):
        assert (new.counts.sum(), new.unknown.sum()) == (2, 0)


def test_a_paragraph_that_comes_with_new_texts_joins_the_rules():
    old = Corpus.from_texts(with_footer(stories(60)))
    texts = with_footer(with_footer(stories(9, 1), "{} " + OTHER, 0), first=8)
    more = Corpus.from_texts(texts, ids=range(60, 69))
    new = old.conform(more)
    assert "opinions" not in new.unknown_words
    both = joining.joined(old, more, new, [], old.timeline)
    assert list(both.preprocessing.repeated.values()) == [31, 9]


def test_a_corpus_of_an_earlier_release_keeps_paragraphs_in_new_texts():
    old = Corpus.from_texts(with_footer(stories(60)), clean=False)
    old = replace(old, preprocessing=replace(old.preprocessing, clean=True, rules=2))
    texts = with_footer(stories(9, 1), first=0)
    counts = old.conform(Corpus.from_texts(texts)).counts
    assert counts[:, old.vocabulary.index("subscribe")].sum() == 9
    with pytest.warns(UserWarning, match="clean=False"):
        old.conform(Corpus.from_texts(texts, passage_words=10))


def added(old, texts, **options):
    more = Corpus.from_texts(texts, ids=range(100, 100 + len(texts)), **options)
    more, new = joining.without_copies(old, more, old.conform(more))
    return joining.joined(old, more, new, [], old.timeline)


@pytest.mark.parametrize("options", [{}, {"passage_words": 3}])
def test_a_corpus_without_copies_takes_in_none(options):
    texts = ["oak elm ash fir rare oak elm", "oak elm ash fir fir ash oak", "oak elm"]
    first = Corpus.from_texts(texts, times=[2000] * 3, min_df=2, drop_copies=True, **options)
    old = Corpus.from_state(first.state())
    new = ["The OAK, elm ash fir rare oak elm", "oak elm ash fir other oak elm", "ash", "ash"]
    both = added(old, new, times=[2000, 2000, "2000-06-01", 2000], period=1)
    copies = both.dropped.query("reason == 'copy of an earlier text'")["id"].tolist()
    assert copies == [100, 102]
    with pytest.raises(ValueError, match="Every new document is a copy"):
        added(Corpus.from_state(both.state()), new, times=[2000] * 4)


def test_a_corpus_of_an_earlier_release_that_dropped_copies_takes_in_none():
    state = Corpus.from_texts(["oak elm", "oak elm", "ash"], drop_copies=True).state()
    del state["text_hashes"], state["preprocessing"]["drop_copies"]
    remember_dropped_copies({"corpus": state})
    assert added(Corpus.from_state(state), ["elm oak", "oak ash"]).ids == [0, 2, 101]


def test_copies_are_kept_unless_the_corpus_dropped_its_own():
    assert len(added(Corpus.from_texts(["oak elm"]), ["oak elm"] * 2)) == 3


def test_a_further_file_is_read_by_the_saved_recipe(write):
    def table(texts, day):
        frame = pd.DataFrame({"a + b": texts, "text": "unused", "when": day, "id": 1})
        return write("table.csv", frame.to_csv(index=False))

    options = {"text": "a + b", "time": "when", "id": False, "day_first": True, "period": "month"}
    path = table(with_footer(stories(60)), "03/04/2020")
    old = read_corpus(path, stop_words=["w1"], phrases=["w2 w3"], **options)
    with warnings.catch_warnings(action="error"):
        path = table([f"the w1 w2 w3. {FOOTER}", "oak"], "03/05/2020")
        more = read_corpus(path, **reading_options(Corpus.from_state(old.state())))
    assert more.vocabulary == ["oak", "the", "w2_w3"]
    assert (more.ids, more.timeline.labels) == ([0, 1], ["2020-05"])


LONG_NOTICE = (
    "This message and its attachments are confidential and meant only for the person named. "
    "If you have received it in error, please tell the sender at once and then destroy it. "
    "The views in it are those of its author, and need not be those of the company or its staff."
)


@pytest.mark.parametrize("style", [str, str.title])
@pytest.mark.parametrize("layout", ["{own}. {notice}", "{notice}\n{own}"])
def test_a_long_notice_leaves_short_texts(style, layout):
    rng = np.random.default_rng(0)
    trees = ["oak", "elm", "ash", "fir", "yew", "pine", "birch", "maple"]
    owns = [style(" ".join(rng.choice(trees, 6))) for _ in range(40)]
    texts = [layout.format(own=own, notice=LONG_NOTICE) for own in owns[:15]] + owns[15:]
    corpus = Corpus.from_texts(texts)
    assert corpus.vocabulary == sorted(trees)
    assert list(corpus.preprocessing.repeated.values()) == [15]


def test_a_few_wordy_signatures_do_not_empty_a_form_letter():
    signatures = [
        f"Sincerely, Jo Roe, {n} Main Street, Leeds, jo{n}@mail.example" for n in range(20)
    ]
    signatures += [f"from a mother of {n} who lives by the river" for n in range(6)]
    corpus = Corpus.from_texts([f"{LONG_NOTICE}\n{signature}" for signature in signatures])
    assert not corpus.preprocessing.repeated
