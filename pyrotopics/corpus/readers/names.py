"""Times and metadata in the names of files."""

import re
from collections.abc import Sequence
from string import Formatter

from pyrotopics.corpus.building.columns import normalize_name
from pyrotopics.corpus.readers.files import File, composed
from pyrotopics.messages import option, some, warn

Fields = dict[str, str]

_EXAMPLE = 'such as "{country}_{session}_{year}"'
_DATE_PARTS = {"year": r"[12]\d{3}", "month": r"\d\d?|[^\W\d_]+", "day": r"\d\d?"}

_YEAR, _MONTH, _DAY = r"(1\d{3}|20\d\d)", r"(0[1-9]|1[0-2])", r"([0-2]\d|3[01])"
_DATES_IN_NAMES = [
    re.compile(rf"(?<!\d){pattern}(?!\d)")
    for pattern in (
        rf"{_YEAR}[-_./]?{_MONTH}[-_./]?{_DAY}",
        rf"(\d\d?)[-_.](\d\d?)[-_.]{_YEAR}",
        rf"{_YEAR}[-_/]{_MONTH}",
        _YEAR,
    )
]


def match_names(pattern: str, files: Sequence[File], time: object) -> dict[File, Fields]:
    """The fields in the name of each file that fits a pattern such as "{country}_{year}".

    Fields for the year, month and day are joined as `date`, unless `time` names another column.
    """
    lazy, greedy = _compile(pattern, "+?"), _compile(pattern, "+")
    found, ambiguous = {}, []
    for file in files:
        path = file.plain_path.absolute()
        path = path if pattern.lower().endswith(file.suffix) else path.with_suffix("")
        name = composed("/".join(path.parts[-pattern.count("/") - 1 :]))
        if not (match := lazy.fullmatch(name)):
            continue
        # Where a name holds more separators than the pattern, prefer the split with more numbers.
        first, second = match.groupdict(), (greedy.fullmatch(name) or match).groupdict()
        if first != second and _count_numbers(first) == _count_numbers(second):
            ambiguous.append(file)
        fields = max(first, second, key=_count_numbers)
        found[file] = _join_date(fields) if time is None else fields
    if not found:
        raise ValueError(
            f"No name fits the pattern {pattern!r}: {some([file.name for file in files], 3)}. "
            "Write it as the names are, with {field} for each part to keep and * for any other."
        )
    if ambiguous:
        warn(
            f"The pattern {pattern!r} can split {some([file.name for file in ambiguous], 3)} in "
            f"several ways. The first is read as {found[ambiguous[0]]}. If that is wrong, rename "
            f"the files, or describe them with {option('table', ...)}"
        )
    return found


def _compile(pattern: str, repeat: str) -> re.Pattern[str]:
    if not isinstance(pattern, str):
        raise TypeError(f"`pattern` must be a string {_EXAMPLE}, not a {type(pattern).__name__}.")
    regex = ""
    try:
        for literal, name, kind, _ in Formatter().parse(composed(pattern)):
            regex += re.escape(literal).replace(r"\*", f"(?:[^/]{repeat})?")
            is_word = not name or name.isidentifier()  # it becomes part of a regular expression
            if kind not in (None, "", "d") or name == "text" or not is_word:
                raise ValueError(f"{{{name}{':' if kind else ''}{kind}}} cannot be a field")
            if name is not None:
                part = _DATE_PARTS.get(normalize_name(name), r"\d+" if kind else f"[^/]{repeat}")
                regex += f"(?P<{name}>{part})" if name else f"(?:{part})"
        return re.compile(regex, re.IGNORECASE)
    except (ValueError, re.error) as error:
        raise ValueError(
            f"{option('pattern')} must have a different word in each pair of braces, {_EXAMPLE}: "
            f"got {pattern!r} ({getattr(error, 'msg', error)})."
        ) from None


def _count_numbers(fields: Fields) -> int:
    return sum(map(str.isdecimal, fields.values()))


def _join_date(fields: Fields) -> Fields:
    names = {normalize_name(name): name for name in fields}
    if not {"year", "month"} <= names.keys() or "date" in names:
        return fields
    parts = [names[part] for part in _DATE_PARTS if part in names]
    date = "-".join(fields[name] for name in parts)
    return {name: value for name, value in fields.items() if name not in parts} | {"date": date}


def find_dates(names: list[str]) -> dict[str, str]:
    """The dates in the names, by the fullest pattern that fits as many of them as any does."""
    candidates = [
        {name: found for name in names if (found := _find(pattern, name))}
        for pattern in _DATES_IN_NAMES
    ]
    best = max(candidates, key=len)
    if best is candidates[-1]:
        _check_years(best, names)
    return {name: min(found) for name, found in best.items()}


def _find(pattern: re.Pattern[str], name: str) -> set[str]:
    return {"-".join(match.groups()) for match in pattern.finditer(name)}


def _check_years(years: dict[str, set[str]], names: list[str]) -> None:
    """Refuse four-digit numbers that may be serial numbers rather than years."""
    fix = (
        f"Say where the year stands as in {option('pattern', '{number}_{year}')}, or "
        f"pass {option('table', ...)} with a column of file names and one of dates, or "
        f"{option('time', False)} for no times."
    )
    undated = {re.sub(r"\d+", "0", name): name for name in names if name not in years}
    for name, found in years.items():
        if len(found) > 1:
            raise ValueError(
                f"The name {name!r} holds more than one year ({some(sorted(found))}). {fix}"
            )
        if other := undated.get(re.sub(r"\d+", "0", name)):
            raise ValueError(
                f"The number in {name!r} may not be a year, since that in {other!r} is not. {fix}"
            )
