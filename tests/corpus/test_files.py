"""Files as people save them."""

import gzip
import unicodedata
import zipfile

import pandas as pd
import pyarrow as pa
import pytest

from pyrotopics.corpus import Corpus, read_corpus
from pyrotopics.corpus.readers import files

CLEAN = 'id,year,text,venue\n1,2000,"Café, crème",x\n2,2001,Naïve trees,y\n3,2002,Oaks,z\n'

SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace("Café;", "Café,").encode(),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a BOM": CLEAN.encode("utf-16-le"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "capitals": CLEAN.replace("id,year,text", " ID ,Year,TEXT").encode(),
    "empty rows": ("\n" + CLEAN.replace("\n2", "\n\n,,,\n2") + ",,,\n").encode(),
    "title": ("Summary,,,\nExported in May; 3 rows\n\n" + CLEAN).encode(),
    "separator hint": ("sep=,\n" + CLEAN).encode(),
    "header twice": CLEAN.replace("\n3", "\nid,year,text,venue\n3").encode(),
    "trailing commas": CLEAN.replace("\n", ",\n").replace("venue,", "venue").encode(),
    "spaces": CLEAN.replace(",", ", ").encode(),
    "floats": CLEAN.replace(",200", ".0,200").encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_same_as_the_clean_file(name, write, content):
    assert content(read_corpus(write("a.csv", SAVED[name]))) == content(
        read_corpus(write("clean.csv", CLEAN))
    )


@pytest.mark.parametrize("padding", [0, 300_000])
def test_windows_1252(write, padding):
    path = write("a.csv", "text\n" + "oak " * padding + "\nCafé crème naïve\n", "cp1252")
    with pytest.warns(UserWarning, match=r"Windows-1252.*encoding="):
        assert {"café", "crème", "naïve"} <= set(read_corpus(path).vocabulary)


def test_named_encoding(write):
    path = write("a.csv", "text\nмашинное обучение\n", "cp1251")
    assert read_corpus(path, encoding="cp1251").vocabulary == ["машинное", "обучение"]
    with pytest.raises(ValueError, match=r"a\.csv is not all in the encoding utf-8"):
        read_corpus(path, encoding="utf-8")
    with pytest.raises(ValueError, match="no encoding 'nope'"):
        read_corpus(path, encoding="nope")


def test_a_familiar_word_in_the_data_is_not_a_header(write):
    path = write("a.csv", "Answer,Kind\noak trees,Note\nelm trees,Article\nash,Note\n")
    with pytest.raises(ValueError, match="'Answer', 'Kind'"):
        read_corpus(path)
    assert len(read_corpus(path, text="answer")) == 3


@pytest.mark.parametrize(
    ("lines", "name"),
    [
        (["id,year,text", "a,2000,oak", "b,2001,elm,ash"], "b"),
        (["id,text,year", "a,oak,2000", "b,elm,ash,2001"], "b"),
        (["id,year,text,venue", "a,2000,oak,x", "b,2001,elm, ash,y"], "b"),
        (["year,text,id", "2000,oak,a", "2001,elm ash,more,b"], "row 2"),
        (["author,year,text,id", "X,2000,oak,a", "Y,Z,2001,elm ash,b"], "row 2"),
    ],
)
def test_a_row_with_a_field_too_many(write, content, lines, name):
    with pytest.warns(UserWarning) as caught:
        found = content(read_corpus(write("a.csv", "\n".join(lines))))
    assert "more fields than the header, at line 3" in str(caught[0].message)
    assert found["words"] == {"a": {"oak": 1}, name: {"elm": 1, "ash": 1}}
    assert found["periods"] == {"a": "2000", name: "2001"}


def test_a_short_row(write):
    with pytest.warns(UserWarning, match="fewer fields than the header, at line 3"):
        corpus = read_corpus(write("a.csv", "id,text,year\na,oak,2000\nb,el"))
    assert corpus.dropped["id"].tolist() == ["b"]


def test_a_stray_quote_swallows_no_row_unseen(write):
    path = write("a.tsv", 'year\ttext\n2000\t"oak\n2001\telm\n')
    with pytest.raises(ValueError, match=r"line 2.*quotes=False"):
        read_corpus(path)
    assert len(read_corpus(path, quotes=False)) == 2
    with pytest.warns(UserWarning, match="line 2.*further rows"):
        read_corpus(write("b.csv", 'id,year,text\n1,2000,"oak\n2,2001,elm of 5"\n'))


def test_named_delimiter_and_long_field(write):
    path = write("a.csv", "year~text\n2000~" + "oak, " * 50_000)
    assert read_corpus(path, delimiter="~").lengths.tolist() == [50_000]


def test_two_text_columns_of_one_name(write):
    with pytest.raises(ValueError, match="More than one column is called 'text'"):
        read_corpus(write("a.csv", "text,Text\noak,elm\n"))


def test_parts(write, tmp_path):
    first = write("parts/1.csv", "id,year,text\na,2000,oak\nb,2001,elm\n")
    second = write("parts/2.csv.gz", gzip.compress(b"Text;Year;ID\nelm;2001;b\nash;2002;c\n"))
    write("parts/.DS_Store", b"\0\1")
    for path in ([first, second], tmp_path / "parts", str(tmp_path / "parts" / "*.csv*")):
        corpus = read_corpus(path)
        assert corpus.ids == ["a", "b", "c"]
        assert corpus.dropped.to_numpy().tolist() == [["b", "repeats an earlier record"]]


def test_without_ids_only_another_file_can_repeat_a_row(write):
    first = write("1.csv", "user,text\nann,thanks\nann,thanks\n")
    second = write("2.csv", "user,text\nann,thanks\nbob,thanks\n")
    assert read_corpus([first, second]).dropped["id"].tolist() == [2]


def test_zstandard(tmp_path):
    with pa.output_stream(tmp_path / "a.csv.zst") as stream:
        stream.write(CLEAN.encode())
    assert read_corpus(tmp_path / "a.csv.zst").ids == [1, 2, 3]


def test_sheets(tmp_path):
    path = tmp_path / "a.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About this file": ["notes"]}).to_excel(book, sheet_name="Cover", index=False)
        for name in ("oak", "elm"):
            frame = pd.DataFrame({"text": [name], "year": [2000]})
            frame.to_excel(book, sheet_name=name, index=False, startrow=2, startcol=1)
    with pytest.warns(UserWarning, match="Only the sheet 'oak'.*not elm"):
        assert read_corpus(path).vocabulary == ["oak"]
    assert list(read_corpus(path, sheet="elm").metadata) == []
    with pytest.raises(ValueError, match="no sheet 'ash'"):
        read_corpus(path, sheet="ash")


@pytest.mark.parametrize("ids", [pd.RangeIndex(5, 7), pd.Index(["x", "y"])])
def test_a_parquet_index(tmp_path, ids):
    pd.DataFrame({"text": ["oak", "elm"]}, ids.rename("id")).to_parquet(tmp_path / "a.parquet")
    assert read_corpus(tmp_path / "a.parquet").ids == list(ids)


@pytest.mark.parametrize(
    "text",
    [
        '{"text": "oak", "meta": {"when": 2000}}\n\n{"meta": {"when": 2001}, "text": "elm"}\n',
        '{"n":2, "rows": [{"text": "oak", "meta.when": 2000}, {"text": "elm", "meta.when": 2001}]}',
        '{"columns": ["text", "meta.when"], "data": [["oak", 2000], ["elm", 2001]]}',
        '{"text": ["oak", "elm"], "meta.when": [2000, 2001]}',
        '{"a": {"text": "oak", "meta.when": 2000}, "b": {"text": "elm", "meta.when": 2001}}',
    ],
)
def test_json_layouts(write, text):
    corpus = read_corpus(write("a.json", text), time="meta.when")
    assert (corpus.strings["excerpt"].to_pylist(), corpus.times.tolist()) == (
        ["oak", "elm"],
        [2000, 2001],
    )


def test_a_folder_with_dates_in_the_names(write, tmp_path):
    write("texts/2019-03-05 speech.txt", "Oak,\ntext, year")
    write("texts/old/20180102.txt", "Elm", "utf-16")
    write("texts/undated.txt", "Ash")
    write("texts/scan.pdf", b"%PDF")
    with pytest.warns(UserWarning, match=r"scan\.pdf"):
        corpus = read_corpus(tmp_path / "texts", period="year")
    assert corpus.ids == ["2019-03-05 speech", "old/20180102"]
    assert corpus.times.astype("datetime64[D]").astype(str).tolist() == ["2019-03-05", "2018-01-02"]
    assert corpus.dropped["id"].tolist() == ["undated"]


@pytest.mark.parametrize("where", ["texts/about.csv", "about.csv"])
def test_a_folder_with_a_table(write, tmp_path, content, where):
    for name in ("oak", "elm", "ash"):
        write(f"texts/{name}.txt", f"{name} tree")
    table = write(where, "File,Year,Kind\nelm.txt,2001,x\noak,2000,y\nyew.txt,2002,z\n")
    corpus = read_corpus(tmp_path / "texts", table=None if "/" in where else table)
    assert content(corpus)["periods"] == {"elm": "2001", "oak": "2000"}
    assert content(corpus)["dropped"] == {"ash": "no time", "yew": "no text"}
    assert corpus.metadata["Kind"].tolist() == ["x", "y"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "text,year\n", "no records"),
        ("a.json", "[]", "no records"),
        ("a.json", '["oak"]', "where a record should be"),
        ("a.jsonl", '{"text": "oak"}\n{"text": "el', "JSON at line 2"),
        ("a.xlsx", "text\noak\n", "not what its suffix says"),
        ("a.parquet", "text\noak\n", "not what its suffix says"),
        ("a.csv.gz", "text\noak\n", "not what its suffix says"),
        ("a.pdf", b"%PDF-1.4\0\1\2\xff", "Export the records as CSV"),
        ("a.txt", "%0 Book\n%T Oak\n\n%0 Book\n%T Elm\n", "EndNote.*as RIS"),
        ("a.txt", "@book{a,\n title={Oak}}\n@book{b,\n title={Elm}}\n", "BibTeX.*as RIS"),
        ("a.txt", "1. Trees. 2020.\n\nOak\n\nPMID: 1\n\n2. Trees. 2021.\n", "the format PubMed"),
        ("a.json", '{"text": ["oak"], "year": [1, 2]}', "is damaged"),
        ("a.json", '{"columns": ["text"], "data": [1]}', "is damaged"),
        ("a.png", b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a text file"),
    ],
)
def test_unusable_files(write, name, text, message):
    with pytest.raises(ValueError, match=message) as caught:
        read_corpus(write(name, text))
    assert name in str(caught.value)


def test_wrong_arguments(write, tmp_path):
    with pytest.raises(FileNotFoundError):
        read_corpus(tmp_path / "missing.csv")
    with pytest.raises(ValueError, match="no files"):
        read_corpus(tmp_path)
    with pytest.raises(TypeError, match="from_frame"):
        read_corpus(pd.DataFrame({"text": ["oak"]}))
    for option in ("sheet", "table", "vocabulary"):
        with pytest.raises(ValueError, match=f"`{option}` does not apply"):
            read_corpus(write("a.csv", CLEAN), **{option: "x"})


def test_a_character_that_straddles_a_block_is_still_utf_8(write, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK", 64)
    path = write("a.csv", "text\n" + "oak " * 13 + "   café\nnaïve\n")
    assert path.read_bytes()[63:65] == "é".encode()
    assert read_corpus(path).vocabulary == ["café", "naïve", "oak"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('text,when\n"We note of each tree its name, time, date, title, size",2000\n', {}),
        ("Answer,Kind,Unit\noak,Article,Year\n", {"text": "answer"}),
    ],
)
def test_familiar_words_in_a_record_do_not_displace_the_header(write, text, options):
    assert len(read_corpus(write("a.csv", text), **options)) == 1


def test_missing_values_as_r_writes_them(write):
    rows = ["title,abstract,doi,references,score", "oak,NA,NA,NA,NA", "elm,ash,NA,NA,2"]
    corpus = read_corpus(write("a.csv", "\n".join(rows)))
    assert corpus.vocabulary == ["ash", "elm", "oak"]
    assert corpus.citations.empty
    assert corpus.metadata["score"].sum() == 2


def test_a_part_without_abstracts(write):
    parts = [write("1.csv", "title\nelm\n"), write("2.csv", "title,abstract\noak,ash\n")]
    with pytest.warns(UserWarning, match=r"title \+ abstract.*missing in 1\.csv"):
        assert len(read_corpus(parts)) == 2


def test_a_partitioned_table(tmp_path):
    frame = pd.DataFrame({"text": "oak", "year": [2000, 2001], "venue": "a/b c"})
    frame.to_parquet(tmp_path, partition_cols=["year", "venue"])
    corpus = read_corpus(tmp_path)
    assert corpus.times.tolist() == [2000, 2001]
    assert corpus.metadata["venue"].tolist() == ["a/b c"] * 2


def test_folders_date_their_files_however_they_are_named(write, tmp_path):
    paths = [write(f"{year}/a.txt", "oak") for year in (2000, 2001)]
    patterns = [str(tmp_path / pattern) for pattern in ("*/*.txt", "**/*.txt", "**", "*")]
    for path in (tmp_path, paths, [path.parent for path in paths], *patterns):
        corpus = read_corpus(path)
        assert (corpus.ids, corpus.times.tolist()) == (["2000/a", "2001/a"], [2000, 2001])


def test_months_in_names(write):
    paths = [write(name, "oak") for name in ("2020_03.txt", "2020_04.txt")]
    assert read_corpus(paths).periods["label"].tolist() == ["2020-03", "2020-04"]


def test_numbered_files_are_not_dated(write):
    paths = [write(f"doc{number}.txt", "oak") for number in (999, 1000, 1001)]
    with pytest.raises(ValueError, match=r"'doc1000' may not be a year.*time=False"):
        read_corpus(paths)
    assert len(read_corpus(paths, time=False)) == 3


def test_a_table_gives_times_and_ids_but_not_the_text(write, tmp_path):
    write("1999_2000.txt", "oak")
    write("b.txt", "elm")
    write("about.csv", "file,year,text,ID\n1999_2000,2005,note,x\nb,2006,note,y\n")
    corpus = read_corpus(tmp_path)
    assert (corpus.ids, corpus.times.tolist()) == (["x", "y"], [2005, 2006])
    assert corpus.strings["excerpt"].to_pylist() == ["oak", "elm"]
    assert corpus.metadata["text in table"].tolist() == ["note", "note"]


def test_one_text_in_passages(write):
    corpus = read_corpus(write("book.txt", "Oak trees, elms.\nAsh trees, yews."), passage_words=3)
    assert corpus.ids == ["book#1", "book#2"]


def test_zstandard_with_the_longest_window(write):
    options = {files.zstd.CompressionParameter.window_log: 31}
    packer = files.zstd.ZstdCompressor(options=options)
    packed = packer.compress(b'{"text": "oak"}\n{"text": "elm"}\n') + packer.flush()
    assert read_corpus(write("RS_2019-01.zst", packed)).vocabulary == ["elm", "oak"]
    with pytest.raises(ValueError, match="cut short"):
        read_corpus(write("RS_2019-01.zst", packed[:-3]))


@pytest.mark.parametrize("suffix", ["gzip", "gz", "snappy", "zst"])
def test_parquet_named_after_its_codec(tmp_path, suffix):
    pd.DataFrame({"text": ["oak"]}).to_parquet(tmp_path / f"a.parquet.{suffix}", compression="gzip")
    assert read_corpus(tmp_path).vocabulary == ["oak"]


@pytest.mark.parametrize("start", ["BMW", "BMJ", "ID3", "MZ", "OTTO", "dex", "PAR1"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-be"])
def test_text_that_starts_like_a_binary_format(write, start, encoding, recwarn):
    path = write("a.txt", f"{start}\nsells café tables", encoding)
    assert {start.lower(), "café"} < set(read_corpus(path, passage_words=9).vocabulary)
    assert len(recwarn) == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ('"On "Old Oaks""', 'On "Old Oaks"'),
        ('"The "oak", and the elm"', 'The "oak", and the elm'),
        (r'"On \"Oaks\" alone"', 'On "Oaks" alone'),
        ('"Logs of 5""', 'Logs of 5"'),
    ],
)
@pytest.mark.parametrize("row", ['{},"elm, ash",,2001', '"x","elm, ash",,2001,{}'])
def test_quotes_that_are_not_doubled(write, field, expected, row):
    header = '"venue","text","note","year"' + ',"last"' * row.endswith("{}")
    lines = [header, row.format('"y"'), row.format(field), row.format('"z"'), row.format('"z"')]
    with pytest.warns(UserWarning, match="not doubled inside a field, at line 3[.]"):
        corpus = read_corpus(write("a.csv", "\n".join(lines)))
    assert corpus.metadata["last" if row.endswith("{}") else "venue"].tolist() == [
        "y",
        expected,
        "z",
        "z",
    ]
    assert corpus.lengths.tolist() == [2] * 4


def test_a_field_that_only_starts_with_a_quotation(write):
    with pytest.warns(UserWarning, match="not doubled"):
        assert read_corpus(write("a.tsv", 'text\tyear\n"Oak" trees\t2000\n')).lengths == [2]


def test_a_quoted_file_is_not_advised_to_ignore_quotes(write):
    with pytest.raises(ValueError, match=r"line 2.*inside a field\.$"):
        read_corpus(write("a.csv", '"text","year"\n"oak,2000\n"elm","2001"\n'))


@pytest.mark.parametrize(
    "last", ["Total,,,7", "Total,4001,2,7", ",,Grand total,7", "Source: us,,,"]
)
def test_a_row_under_the_table_changes_no_type(write, last):
    corpus = read_corpus(write("a.csv", f"id,year,text,score\n1,2000,oak,3\n2,2001,elm,4\n{last}"))
    assert (corpus.ids, corpus.metadata["score"].tolist()) == ([1, 2], [3, 4])
    assert len(Corpus.from_state(corpus.state()).dropped) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "cp850", None])
def test_an_accented_name_finds_its_row(write, tmp_path, encoding):
    name = unicodedata.normalize("NFC" if encoding == "cp850" else "NFD", "São Tomé.txt")
    path = write(f"texts/{name}", "oak").parent
    if encoding:  # zipfile would declare the encoding, so the name is put in afterwards
        stand_in = "x" * len(name.encode(encoding))
        with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
            archive.writestr(stand_in, "oak")
        path.write_bytes(path.read_bytes().replace(stand_in.encode(), name.encode(encoding)))
    table = write("about.csv", "file,year\nC:\\texts\\São Tomé.txt,2001\n")
    corpus = read_corpus(path, table=table, passage_words=5)
    assert (corpus.ids, corpus.times.tolist()) == (["São Tomé#1"], [2001])


def test_a_carriage_return_in_a_spreadsheet(tmp_path):
    pd.DataFrame({"text": ["oak_x000D_\nelm"]}).to_excel(tmp_path / "a.xlsx", index=False)
    assert read_corpus(tmp_path / "a.xlsx").vocabulary == ["elm", "oak"]


def test_metadata_has_one_spelling(write):
    text = "text,party,score\noak,Grün,1.5E+00\nelm,Gru\u0308n ,2\n"
    metadata = read_corpus(write("a.csv", text)).metadata
    assert metadata.to_dict("list") == {"party": ["Grün", "Grün"], "score": [1.5, 2]}
    with pytest.warns(UserWarning, match="'score' is kept as text.*'1,5'"):
        read_corpus(write("a.csv", 'text,score\noak,"1,5"\nelm,2\n'))
