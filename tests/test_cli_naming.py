"""Files of keywords and of labels, as people type and save them."""

import pandas as pd
import pytest

from pyrotopics.cli.naming import read_keywords, read_labels

KEYWORDS = {"trade": ["tariff", "export"], "café": ["espresso", "latte"]}


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        (path := tmp_path / "mine.txt").write_bytes(text.encode(encoding))
        return str(path)

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_any_usual_encoding(file, encoding):
    text = "Topic;Keywords\r\ntrade;tariff, export\r\n;\r\ncafé;espresso, latte\r\n"
    assert read_keywords(file(text, encoding)) == KEYWORDS


@pytest.mark.parametrize(
    "text",
    [
        "# My topics\n\ntrade: tariff, export\n\ncafé : espresso; latte",
        "trade: tariff export\ncafé: espresso latte\n",
        "trade,tariff,export,,\n,,,,\ncafé,espresso,latte,,\n",
        "trade\ttariff\texport\ncafé\tespresso, latte\n",
        'sep=,\nNAME,Seed words,Note\ntrade,"tariff, export",mine\ncafé,"espresso,latte",\n',
        "word,topic\ntariff,trade\nespresso,café\nexport,trade\nlatte,café\n",
        "topic,keywords\ntrade,tariff,export\ncafé,espresso,latte\n",
        "Topic,Keyword 1,Keyword 2\ntrade,tariff,export\ncafé,espresso,latte\n",
        '{"trade": ["tariff", "export"], "café": "espresso, latte"}',
    ],
)
def test_keywords_in_any_usual_shape(file, text):
    assert read_keywords(file(text)) == KEYWORDS


def test_a_phrase_among_other_keywords_stays_whole(file):
    assert read_keywords(file("air: global warming, smog")) == {"air": ["global warming", "smog"]}


@pytest.mark.parametrize(
    "text",
    [
        "0,parsing\n2,war, peace\n",
        '\ufeffTOPIC;Label\n0;parsing\n;\n1;\n2.0;"war, peace"\n',
        "Topic 0: parsing\ntopic 2: war, peace",
        "label\ttopic\tshare\nparsing\t0\t0.5\nwar, peace\t2\t0.1\n",
        'topic,label,New label\n0,old,parsing\n1,old,\n2,old,"war, peace"\n',
        '{"0": "parsing", "2": "war, peace"}',
    ],
)
def test_labels_in_any_usual_shape(file, text):
    assert read_labels(file(text), 3, []) == {0: "parsing", 2: "war, peace"}


def test_spreadsheets(tmp_path):
    path = tmp_path / "mine.xlsx"
    pd.DataFrame({"Topic": [1], "Label": ["sea"]}).to_excel(path, index=False, startrow=2)
    assert read_labels(str(path), 3, []) == {1: "sea"}
    pd.DataFrame(KEYWORDS).T.to_excel(path, header=False)
    assert read_keywords(str(path)) == KEYWORDS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("topic,label\n", "is empty"),
        ("0,a\n3,b", "Line 2 .* they are 0 to 2"),
        ("0,a\n\n0,b", "Line 3 .* a second label"),
        ("parsing\nwar", "Line 1 .* needs a topic and then its label"),
        ("Thema;Titel\n0;a", "No topic has the label 'Thema'.* header"),
        ('0,"a\n1,b', "Check its quotes"),
    ],
)
def test_bad_labels_are_named(file, text, message):
    with pytest.raises(ValueError, match=message):
        read_labels(file(text), 3, ["x", "y", "z"])


@pytest.mark.parametrize("text", ["tariff\nexport", "trade: tariff\nwar:", "a,b\nx,y\n,z"])
def test_keywords_without_a_name_or_words_are_refused(file, text):
    with pytest.raises(ValueError, match=r"Line \d of .* needs a topic's name and then its words"):
        read_keywords(file(text))


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("trade: tariff, export\n\nhealth hospital, nurse\nwar: army, navy", 3),
        ("trade tariff, export\nhealth: hospital, nurse", 1),
        ("trade: tariff; export\nhealth; hospital; nurse", 2),
        ("9/11: attack, terror,\n  towers, pentagon", 2),
    ],
)
def test_a_line_of_keywords_that_lacks_its_colon_is_named(file, text, line):
    with pytest.raises(ValueError, match=f"Line {line} of .* needs a topic's name"):
        read_keywords(file(text))


@pytest.mark.parametrize(
    "text",
    ['"War: Iraq",army,navy\nsea,ship*,sail', "topic,words\nWar: Iraq,army,navy\nsea,ship*,sail"],
)
def test_a_name_in_a_table_of_keywords_can_have_a_colon(file, text):
    assert read_keywords(file(text)) == {"War: Iraq": ["army", "navy"], "sea": ["ship*", "sail"]}
