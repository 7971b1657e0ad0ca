"""The formats that are not read, each with what to do instead."""

import re

from pyrotopics.corpus.readers.files import File

_AS_TABLE = "Export the records as CSV or RIS"
_AS_TEXT = "Export the records as CSV, or save each document as plain text"
_FROM_FACTIVA = (
    "Factiva exports no table, so convert the download to one with a row for each article, as the "
    "R package tm.plugin.factiva does for HTML and XML, and save that as CSV"
)
_FROM_NEXIS = "From Nexis, download the full documents as Word"

# The suffixes of each format, its name and the advice.
_FORMATS = [
    (".bib", "BibTeX", _AS_TABLE),
    (".enw", "EndNote's tagged format", _AS_TABLE),
    (".xml .tei", "XML", f"{_AS_TABLE}. A flat file can be opened with pandas.read_xml"),
    (".html .htm .xhtml .mht .mhtml", "HTML", _AS_TEXT),
    (".pdf", "PDF", f"{_AS_TEXT}. {_FROM_NEXIS}"),
    (".rtf", "RTF", f"{_AS_TEXT}. {_FROM_NEXIS}"),
    (".doc .docx .odt", "a word processor's format", f"{_AS_TEXT}. {_FROM_NEXIS}"),
    (".epub", "EPUB", _AS_TEXT),
    (".sav .zsav .por", "SPSS's format", "Save it as Stata, Excel or CSV"),
    (".sas7bdat .xpt", "SAS's format", "Export it as Stata, Excel or CSV"),
    (".rds .rda .rdata", "R's own format", "Write the table as CSV, with write.csv"),
    (
        ".pkl .pickle",
        "Python's pickle format, which can run code",
        "Save the table as Parquet or CSV",
    ),
    (".db .sqlite .sqlite3 .mdb .accdb .duckdb", "a database's format", "Export a table as CSV"),
    (".numbers", "the format of Apple's Numbers", "Export it as Excel or CSV"),
    (".mbox .eml .msg .pst", "a format for mail", _AS_TEXT),
    (".tar .tgz .7z .rar", "an archive format other than zip", "Unpack it, and give the folder"),
]
_BY_SUFFIX = {suffix: rest for suffixes, *rest in _FORMATS for suffix in suffixes.split()}
SUFFIXES = frozenset(_BY_SUFFIX)

# How a file of such a format begins, whatever its suffix is.
_OPENINGS = {
    r"(?i)\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head)\b": ".html",
    r"\s*<\?xml ": ".xml",
    r"\{\\rtf1": ".rtf",
}
# Exports that hold many records in a text file, with what to choose instead.
_TEXT_EXPORTS = {
    r"\s*1[.:] (?=(?s:.*)\bPMID: \d)(?s:.*?)\n2[.:] ": "PubMed's abstracts. Use the format PubMed",
    r"\s*%0 (?s:.*?)\n%0 ": "EndNote's tagged records. Export them as RIS",
    r"(?:.*\n){0,4}@\w+\{(?s:.*?)\n@\w+\{": "BibTeX records. Export them as RIS or CSV",
    r"\s*_{20}(?s:.*?)\nProQuest [\w ]*ID: ": "ProQuest's records. Export them as RIS or XLS",
    # Each article ends with its number, which has 25 characters and holds its date.
    r"(?:(?s:.*?)\n(?:AN\s+)?Do[ck]ument \w{8}[0-9]{8}\w{9}\b){2}": (
        f"a download from Factiva. {_FROM_FACTIVA}"
    ),
}
_FACTIVA = re.compile(rb"(?i)factiva")


def refuse_format(file: File) -> None:
    """Raise an error if a file that should be a table is in a format that is not read."""
    suffix: str | None = file.suffix
    if suffix not in SUFFIXES:
        suffix = next((s for start, s in _OPENINGS.items() if re.match(start, file.sample)), None)
    if suffix is None:
        return
    name, advice = _BY_SUFFIX[suffix]
    with file.bytes() as stream:
        if name in ("HTML", "RTF", "XML") and _FACTIVA.search(stream.read(1 << 20)):
            name, advice = f"{name} from Factiva", _FROM_FACTIVA
    raise ValueError(f"{file.name} is not read, as it is in {name}. {advice}.")


def refuse_text_export(file: File) -> None:
    """Raise an error if a text file holds many records in a layout that is not read."""
    for start, advice in _TEXT_EXPORTS.items():
        if re.match(start, file.sample):
            raise ValueError(f"{file.name} is not read, as it holds {advice}.")
