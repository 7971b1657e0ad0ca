"""News articles as Nexis delivers them: many to a text file or a Word document."""

import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

from pyrotopics.corpus.readers.files import File
from pyrotopics.corpus.readers.structured import Record
from pyrotopics.corpus.time.months import find_date
from pyrotopics.messages import warn

# "1 of 500 DOCUMENTS" or "Dokument 1 von 500" starts an article in a text file.
_START = re.compile(
    r"^ *(?:FOCUS - )?(?:\d+ \w+ \d+ DO[CK]UMENT\w*|Do[ck]ument\w* \d+ \w+ \d+) *$", re.MULTILINE
)
_END = re.compile(r"^\s*(?:End of Document|Ende des Dokuments|Fin du document)\s*$", re.MULTILINE)

# The names of fields are listed, because a transcript's "SPEAKER:" looks the same.
_BEFORE_BODY = (
    "byline|section|length|dateline|highlight|source|autor|rubrik|länge|auteur|rubrique|longueur"
    "|origine-depeche|encart|sectie|lengte|sección|longitud"
)
_AFTER_BODY = (
    "load-date|language|graphic|publication-type|journal-code|document-type|url|update|sprache"
    "|grafik|date-chargement|langue|graphique|taal|idioma|fecha-carga"
)
_FIELD = re.compile(rf"\s*({_BEFORE_BODY}|({_AFTER_BODY})):\s(.*)", re.IGNORECASE | re.DOTALL)
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"


def is_nexis(file: File) -> bool:
    if file.suffix == ".docx":
        return bool(_END.search(_word_text(file)))
    is_marked = _START.search(file.sample) or _END.search(file.sample)
    labels = rf"^(?:(?i:{_BEFORE_BODY}|{_AFTER_BODY}):\s|Body$)"
    return bool(is_marked and re.search(labels, file.sample, re.MULTILINE))


def read_nexis(file: File) -> Iterator[Record]:
    text = _word_text(file) if file.suffix == ".docx" else "".join(file.lines())
    if _END.search(text):
        *articles, rest = _END.split(text)
        if rest.strip():
            warn(f"{file.name} does not end with 'End of Document', so it may have been cut short.")
            articles.append(rest)
        yield from (_read_article(article, "\n", title_first=True) for article in articles)
    else:
        articles = _START.split(text)[1:]
        yield from (_read_article(article, r"\n\s*\n", title_first=False) for article in articles)


def _word_text(file: File) -> str:
    """The paragraphs of a Word document, one a line."""
    try:
        with file.bytes() as stream, zipfile.ZipFile(stream) as archive:
            root = ElementTree.fromstring(archive.read("word/document.xml"))
    except (KeyError, ElementTree.ParseError) as error:
        raise file.damaged(error) from error
    spaces = {f"{_WORD}p": "\n", f"{_WORD}br": " ", f"{_WORD}tab": " "}
    return "".join(
        node.text or "" if node.tag == f"{_WORD}t" else spaces.get(node.tag, "")
        for node in root.iter()
    )


def _read_article(text: str, separator: str, title_first: bool) -> Record:
    """An article has a heading, fields such as "LENGTH: 355 words", the body, and more fields.

    The heading is the source, the date and the title, or in newer downloads has the title first.
    """
    paragraphs = [part.strip() for part in re.split(separator, text) if part.strip()]
    labelled = (n for n, part in enumerate(paragraphs) if _FIELD.match(part) or part == "Body")
    dated = [n for n, part in enumerate(paragraphs[: next(labelled, None)]) if find_date(part)]
    if title_first:  # the first article may follow a cover page
        date = dated[-1] if dated else 2
        title, start = date - 2, paragraphs.index("Body") + 1 if "Body" in paragraphs else date + 1
    else:
        date = dated[0] if dated else 1
        title, start = date + 1, date + 2
    heading = {n: part for n, part in enumerate(paragraphs[:start]) if not _FIELD.match(part)}
    record = {
        "title": heading.get(title, ""),
        "date": find_date(heading.get(date, "")) or heading.get(date, ""),
        "publication": heading.get(date - 1, ""),
    }
    body: list[str] = []
    is_over = False
    for number, part in enumerate(paragraphs):
        field = _FIELD.match(part)
        # Once the body has begun, only a field that belongs after it can end it.
        if field and (not body or is_over or (field[2] and (title_first or field[1].isupper()))):
            record.setdefault(field[1].lower(), " ".join(field[3].split()))
            is_over |= bool(field[2]) and number >= start
        elif part in ("Classification", "Graphic"):
            is_over = True
        elif number >= start and not is_over:
            body.append(part)
    return record | {"text": "\n\n".join(body)}
