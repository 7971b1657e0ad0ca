"""Dates that name their month, in any of the languages that have a stop list."""

from collections import defaultdict
from functools import cache

import regex

from pyrotopics.corpus.text.stop_words import LANGUAGES

_DAY, _YEAR = r"(?P<day>[0-9]{1,2})(?![0-9])", r"(?P<year>[12][0-9]{3})(?![0-9])"
_MONTH = r"(?P<month>\p{L}[\p{L}\p{M}]{2,}+)\.?"
_DATE = regex.compile(
    rf"\b(?:(?:{_DAY}(?:\.|\p{{L}}{{1,2}})?[ -](?:de )?)?"  # "2.", "1er", "2 de"
    rf"{_MONTH},?[ -](?:del? )?(?:{_DAY},? )?{_YEAR}"
    rf"|{_YEAR}\.? {_MONTH}(?: {_DAY})?)"
)
_SEASONS = {"spring", "summer", "autumn", "fall", "winter"}


def find_date(text: str) -> str:
    """The first date in a text, or "": "Montag, 2. März 2015" gives "2015-3-2".

    A season gives just its year.
    """
    for match in _DATE.finditer(" ".join(text.lower().split()), overlapped=True):
        if match["month"] in _SEASONS:
            return match["year"]
        if month := _months().get(match["month"]):
            return "-".join(filter(None, (match["year"], str(month), match["day"])))
    return ""


@cache
def _months() -> dict[str, int]:
    """The number of each name of a month, but for names on which two languages disagree."""
    from babel import Locale, localedata

    numbers = defaultdict(set)
    for code in filter(localedata.exists, [*LANGUAGES, "de_AT"]):
        for widths in Locale.parse(code).months.values():
            for number, name in (*widths["wide"].items(), *widths["abbreviated"].items()):
                numbers[name.lower().removeprefix("de ").rstrip(".")].add(number)
    return {name: min(found) for name, found in numbers.items() if len(found) == 1}
