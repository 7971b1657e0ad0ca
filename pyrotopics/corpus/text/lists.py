"""Whether lists of strings are tokens, or the pieces of a text, such as its paragraphs."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from pyrotopics.corpus.text.passages import count_words
from pyrotopics.corpus.values import LISTS, as_text

_SAMPLED_LISTS = 1000
_MAX_WORDS_IN_TOKEN = 3  # on average, which keywords such as "part of speech" stay below


def are_pieces_of_text(columns: Sequence[Iterable[Any]]) -> bool | None:
    """Whether the lists in these columns are plainly no tokens. None if there is no list.

    That is so beside a column of text, for sentences, and for a title in a list of one.
    """
    samples = [list(islice(filter(_is_filled, cells), _SAMPLED_LISTS)) for cells in columns]
    lists = [cell for sample in samples for cell in sample if isinstance(cell, LISTS)]
    if not lists:
        return None
    lengths = [count_words(item) for cell in lists for item in cell if isinstance(item, str)]
    if not lengths:
        return False
    has_text_column = any(sample and all(isinstance(c, str) for c in sample) for sample in samples)
    mean_length = sum(lengths) / len(lengths)
    are_single = 2 * sum(len(cell) == 1 for cell in lists) > len(lists)
    return (
        has_text_column or mean_length > _MAX_WORDS_IN_TOKEN or (are_single and _have_spaces(lists))
    )


def _have_spaces(lists: list[Any]) -> bool:
    return 2 * sum(" " in str(cell[0]).strip() for cell in lists) > len(lists)


def _is_filled(cell: Any) -> bool:
    return isinstance(cell, (str, *LISTS)) and len(cell) > 0


def joined(cell: Any) -> Any:
    """A list of strings as one text. Any other cell stays as it is."""
    if not isinstance(cell, LISTS) or any(isinstance(item, (dict, *LISTS)) for item in cell):
        return cell
    return "\n".join(map(as_text, cell))
