"""Records with a tag before each field: Web of Science's plain text, PubMed's format and RIS."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pyrotopics.corpus.readers.files import File
from pyrotopics.corpus.readers.structured import Record
from pyrotopics.corpus.time.months import find_date
from pyrotopics.messages import warn


@dataclass(frozen=True)
class Dialect:
    signature: str
    """What the start of such a file matches."""
    line: str
    """A line with a tag and its value. Any other line continues a field."""
    first_tag: str
    last_tag: str = "ER"


WEB_OF_SCIENCE = Dialect(
    r"\A\s*(?:FN \w.*(?:Science|Knowledge|Export)|PT [A-Z] *$)", r"([A-Z][A-Z0-9])(?:\s(.*))?", "PT"
)
PUBMED = Dialect(r"\A\s*PMID- ", r"(?=.{4}-)([A-Z]+) *-(.*)", "PMID", last_tag="")
# A word processor may have put in no-break spaces and dashes.
RIS = Dialect(
    r"\A(?:.*\n){0,12}TY\s\s?[-–]\s.*\n+[A-Z][A-Z0-9]\s\s?[-–]",
    r"([A-Z][A-Z0-9])\s\s?[-–](\s.*)?",
    "TY",
)

_ONE_ITEM_A_LINE = {"AU", "AF", "BA", "BE", "BF", "CA", "GP", "C1", "CR"}
_RIS_SYNONYMS = {"T1": "TI", "N2": "AB", "Y1": "PY"}


def find_dialect(file: File) -> Dialect | None:
    dialects = (WEB_OF_SCIENCE, PUBMED, RIS)
    return next((d for d in dialects if re.match(d.signature, file.sample, re.MULTILINE)), None)


def read_tagged(file: File) -> Iterator[Record]:
    dialect = find_dialect(file)
    assert dialect is not None
    for fields in _read_fields(file, dialect):
        record = {tag: "; ".join(items) for tag, items in fields.items()}
        if dialect is PUBMED:
            record = _complete_pubmed(record)
        yield _complete_ris(record) if dialect is RIS else record


def _read_fields(file: File, dialect: Dialect) -> Iterator[dict[str, list[str]]]:
    """The items under each tag of each record."""
    fields: dict[str, list[str]] = {}
    tag, tagged = "", re.compile(dialect.line)
    for number, line in enumerate(file.lines(), 1):
        if not (match := tagged.fullmatch(line.rstrip())):
            if fields and line.strip() and dialect is WEB_OF_SCIENCE and tag in _ONE_ITEM_A_LINE:
                fields[tag].append(line.strip())
            elif fields and line.strip():
                fields[tag][-1] += " " + line.strip()
            continue
        if match[1] in fields and (match[1] == dialect.first_tag or dialect is WEB_OF_SCIENCE):
            if dialect.last_tag:
                raise ValueError(
                    f"Line {number} of {file.name}, {line.strip()[:40]!r}, repeats a tag of its "
                    "record. A line or an ER before it may be lost: export the file again."
                )
            yield fields
            fields = {}
        tag = match[1]
        if tag == dialect.last_tag:
            yield from [fields] if fields else []
            fields = {}
        elif fields or tag not in ("FN", "VR", "EF"):
            fields.setdefault(tag, []).append((match[2] or "").strip())
    yield from [fields] if fields else []
    if (end := "EF" if dialect is WEB_OF_SCIENCE else dialect.last_tag) and tag != end:
        warn(f"{file.name} does not end with the tag {end}, so it may have been cut short.")


def _complete_pubmed(record: Record) -> Record:
    """Add the year, the date and the DOI, which stand inside other fields."""
    doi = re.search(r"(\S+) \[doi\]", f"{record.get('LID')} {record.get('AID')}")
    published = record.get("DP") or record.get("DEP", "")
    title = record.get("TI") or record.get("BTI", "")
    dates = {"year": published[:4], "date": find_date(published) or published[:4]}
    dates = dates if published else {}
    return record | {"TI": title, "AB": record.get("AB", ""), "doi": doi and doi[1]} | dates


def _complete_ris(record: Record) -> Record:
    """Use one tag for each field, and add the year and the date of "2018/03/05/" or "2018///"."""
    for old, new in _RIS_SYNONYMS.items():
        record[new] = record.get(new) or record.pop(old, "")
    dates = [record.pop("PY"), record.get("DA", "")]
    years = re.findall(r"\b[12]\d{3}\b", " ".join(dates))
    found = (re.match(r"\d{4}(?:[-/]\d\d?){1,2}", date) for date in dates)
    date = next((match[0] for match in found if match), "") or find_date(" ".join(dates[::-1]))
    year = years[0] if years else dates[0]
    return record | {"year": year, "date": date or year} if year else record
