"""Which columns of a table hold the text, the time, the id and the references."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pyrotopics.messages import option, some


@dataclass(frozen=True)
class Layout:
    """The names that one kind of table gives to each column, the likeliest first."""

    name: str
    signatures: tuple[str, ...]
    """Sets of columns, each of which is enough to recognise the layout. "-text" must be absent."""
    title: str = "title"
    body: str = "abstract"
    year: str = ""
    date: str = ""
    other_dates: str = ""
    """Columns that only serve to fill in an empty year."""
    id: str = ""
    references: str = ""
    doi: str = "doi"
    paths: tuple[str, ...] = ()
    """The nested fields that the names above stand for."""

    def fits(self, names: set[str]) -> bool:
        return any(
            all((name.lstrip("-") in names) != name.startswith("-") for name in signature.split())
            for signature in self.signatures
        )


# Names are compared in lower case, without spaces or punctuation. The first layout that fits wins.
EXPORTS = (
    Layout(
        "Scopus",
        ("eid title", "eid abstract", "sourcetitle citedby title"),
        id="eid",
    ),
    Layout("PubMed", ("pmid ti", "pmid ab"), title="ti", body="ab", id="pmid"),
    Layout("PubMed", ("pmid title journalbook",), id="pmid"),
    Layout(
        "RIS",
        ("ty ti", "ty ab"),
        title="ti",
        body="ab",
        year="year py",
        doi="doi do",
        references="cr",
    ),
    Layout(
        "Web of Science",
        ("pt ti", "ut ti", "ut ab", "ti ab py"),
        title="ti",
        body="ab",
        year="py",
        other_dates="ey ea pd",
        id="ut",
        references="cr",
        doi="di",
    ),
    Layout(
        "Web of Science",
        ("utuniquewosid", "utuniqueid"),
        title="articletitle",
        year="publicationyear",
        other_dates="earlyaccessdate",
        id="utuniquewosid utuniqueid",
        references="citedreferences",
    ),
    Layout(
        "OpenAlex",
        (
            "displayname publicationyear",
            "abstractinvertedindex",
            "referencedworks",
            "workid title year -text",
        ),
        title="title displayname",
        year="publicationyear",
        date="publicationdate",
        id="id workid",
        references="referencedworks",
    ),
    Layout("Lens", ("lensid",), year="publicationyear", date="datepublished", id="lensid"),
    Layout("S2ORC", ("paperid outboundcitations",), id="paperid", references="outboundcitations"),
    Layout(
        "arXiv",
        ("versions categories abstract", "versions updatedate abstract"),
        date="versions0created",
        paths=("versions.0.created",),
    ),
    Layout(
        "Crossref",  # and the Citation Style Language. `created` is when the DOI was registered.
        ("issueddateparts", "issued doi title -year -date -text"),
        year="issueddateparts00",
        date="issueddateparts issued",
        other_dates="publisheddateparts",
        id="id doi",
        references="reference",
        paths=("issued.date-parts.0.0",),
    ),
    Layout(
        "survey",  # from Qualtrics or SurveyMonkey
        ("responseid startdate", "responseid recordeddate", "respondentid collectorid startdate"),
        date="date startdate recordeddate",
    ),
    Layout(
        "Reddit",
        ("selftext -text", "createdutc body -text"),
        body="selftext body",
        date="createdutc",
        id="id",
    ),
)
TABLE = Layout(
    "table",
    signatures=(),
    title="title articletitle documenttitle headline",
    body="text abstract abstracts abstractnote fulltext body content contents speech transcript "
    "tokens summary description document article paragraph message comment review tweet",
    year="year publicationyear pubyear yearpublished",
    date="date publicationdate pubdate datepublished published publishedat created createdat "
    "datetime timestamp time createdutc",
    id="id docid documentid paperid articleid uid",
    references="references referenceids refs cites citedreferences",
    doi="doi externalidsdoi",
)

ColumnName = Hashable | None
"""A column's name; None to look for the usual names, or False to use no column."""


@dataclass(frozen=True)
class ColumnOptions:
    """The columns that the user named."""

    text: Hashable | Sequence[Hashable] | None = None
    time: ColumnName = None
    id: ColumnName = None
    references: ColumnName = None
    needs_dates: bool = False
    """Whether periods may be shorter than a year, so that a date column is preferred."""
    needs_text: bool = True
    """False for a table that only describes documents."""

    def without(self, names: Iterable[Any]) -> "ColumnOptions":
        """The options for a file that gets the columns `names` from elsewhere."""
        known = set(map(normalize_name, names))
        time, id = (None if normalize_name(x) in known else x for x in (self.time, self.id))
        return replace(self, time=time, id=id)

    def named_texts(self) -> list[Any]:
        if self.text is None:
            return []
        return list(self.text) if isinstance(self.text, list | tuple) else [self.text]


@dataclass(frozen=True)
class Columns:
    """The column of a table that has each role, or None."""

    layout: Layout
    text: list[Any] = field(default_factory=list)
    title: Any = None
    time: Any = None
    other_dates: list[Any] = field(default_factory=list)
    """If `time` is a year, the columns that fill it in where it is empty."""
    id: Any = None
    references: Any = None
    doi: Any = None
    text_is_guessed: bool = False

    def used(self) -> list[Any]:
        """The columns that do not become metadata."""
        return [*self.text, self.time, self.id, self.references, *self.layout.paths]

    def describe(self) -> dict[str, str]:
        roles = {"time": self.time, "id": self.id, "references": self.references, "doi": self.doi}
        named = {role: str(name) for role, name in roles.items() if name is not None}
        return {"text": " + ".join(map(str, self.text)), **named}


def normalize_name(name: Any) -> str:
    return re.sub(r"[\W_]+", "", str(name).casefold())


def recognise(names: Iterable[Any]) -> Layout:
    """The database that exports these columns, or TABLE."""
    simple = set(map(normalize_name, names))
    return next((layout for layout in EXPORTS if layout.fits(simple)), TABLE)


def count_known_names(cells: Sequence[Any], choices: ColumnOptions) -> int:
    """How many of a row's cells are names that a header might have."""
    layouts = (recognise(cells), TABLE)
    usual = (f"{x.title} {x.body} {x.year} {x.date} {x.id} {x.references}" for x in layouts)
    named = [*choices.named_texts(), choices.time, choices.id, choices.references]
    known = {
        *" ".join(usual).split(),
        *(normalize_name(name) for name in named if isinstance(name, str)),
    }
    return len(known.intersection(normalize_name(cell) for cell in cells if len(cell) < 200))


def find_columns(
    names: Sequence[Any], choices: ColumnOptions, source: str = "the table"
) -> Columns:
    """The columns that the user named, and for the rest those with the usual names."""
    try:
        return _find_columns(names, choices) if choices.needs_text else Columns(TABLE)
    except LookupError as error:
        listed = some([repr(name) for name in names], 30)
        raise ValueError(f"{error} The columns of {source} are {listed}.") from None


def _find_columns(names: Sequence[Any], choices: ColumnOptions) -> Columns:
    layout = recognise(names)
    title = _usual(names, layout.title, TABLE.title)
    text = [_named(names, name, "text") for name in choices.named_texts()]
    if not text and _describes_parlamint(names):
        raise LookupError(
            "This table describes ParlaMint's speeches, and has none of their text. Give the "
            "folder that holds it and the .txt files, which are then joined by id."
        )
    body = None if text else _usual(names, layout.body, TABLE.body)
    usual = [body] if normalize_name(body) == "tokens" else [title, body]
    text = text or [name for name in usual if name is not None]
    if not text:
        raise LookupError(
            "No column has a usual name for text, such as 'text' or 'abstract'. Name it with "
            f"{option('text', ...)}, or add a header if there is none."
        )
    times = [layout.year, TABLE.year, layout.date, TABLE.date]
    time = _pick(names, choices.time, "time", times[2:] + times if choices.needs_dates else times)
    is_year = normalize_name(time) in " ".join(times[:2]).split()
    other_dates = f"{layout.date} {layout.other_dates} {TABLE.date}" if is_year else ""
    dates = dict.fromkeys(other_dates.split())
    # In tagged records, ID holds keywords or a number that is only distinct within its file.
    ids = [name for name in names if name != "ID" or layout.title != "ti" or choices.id]
    return Columns(
        layout,
        text,
        title,
        time,
        [name for date in dates for name in names if normalize_name(name) == date],
        _pick(ids, choices.id, "id", [layout.id, TABLE.id]),
        _pick(names, choices.references, "references", [layout.references, TABLE.references]),
        _usual(names, layout.doi),
        text_is_guessed=layout is TABLE and choices.text is None,
    )


def _describes_parlamint(names: Sequence[Any]) -> bool:
    """Its `Body` is the house of parliament, and its `Title` that of the sitting."""
    simple = set(map(normalize_name, names))
    return {"id", "title", "body", "speakerparty"} <= simple and "text" not in simple


def _pick(names: Sequence[Any], choice: ColumnName, role: str, usual: list[str]) -> Any:
    if choice is False:
        return None
    return _usual(names, *usual) if choice is None else _named(names, choice, role)


def _usual(names: Sequence[Any], *lists: str) -> Any:
    simple = set(map(normalize_name, names))
    wanted = next((name for name in " ".join(lists).split() if name in simple), None)
    return None if wanted is None else _named(names, wanted, "")


def _named(names: Sequence[Any], wanted: Any, role: str) -> Any:
    if not isinstance(wanted, Hashable):
        raise TypeError(f"`{role}` must be the name of a column, not a {type(wanted).__name__}.")
    found = [name for name in names if role and name == wanted]
    found = found or [name for name in names if normalize_name(name) == normalize_name(wanted)]
    if len(found) > 1:
        raise LookupError(f"More than one column is called {wanted!r}. Rename the others.")
    if not found:
        is_path = "." in str(wanted) or "[" in str(wanted)
        hint = " A nested field is named like 'versions.0.created'." if is_path else ""
        raise LookupError(f"There is no column {wanted!r} for {option(role)}.{hint}")
    return found[0]
