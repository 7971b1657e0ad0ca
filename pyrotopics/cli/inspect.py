"""`pyrotopics inspect`: what is read from a file, before any fitting."""

import argparse
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pyrotopics.cli import reading

if TYPE_CHECKING:
    from pyrotopics.corpus import Corpus

BAR_WIDTH = 40
MAX_WORDS_SHOWN = 30
MAX_IDS_SHOWN = 10


def add_parser(subparsers: Any) -> None:
    summary = "show what is read from a file: documents, periods, words, links and drops"
    parser = subparsers.add_parser("inspect", help=summary, description=summary.capitalize() + ".")
    reading.add_arguments(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    corpus = reading.read(arguments)
    print(corpus)
    sections = {
        "Documents per period": _periods(corpus),
        "Commonest words": _words(corpus),
        "Left out as too common (see --max-df)": _wrap(sorted(corpus.preprocessing.common_words)),
        "Dropped": _dropped(corpus),
    }
    for title, lines in sections.items():
        if body := "\n".join(lines):
            print(f"\n{title}\n{textwrap.indent(body, '  ')}")


def _periods(corpus: "Corpus") -> Iterator[str]:
    periods = corpus.periods
    most, width = periods["num_documents"].max(), max(map(len, periods["label"]))
    for period in periods.itertuples():
        bar = "#" * -(-BAR_WIDTH * period.num_documents // most)
        note = " (partial)" if period.partial else ""
        yield f"{period.label:<{width}} {period.num_documents:>9,} {bar}{note}".rstrip()


def _words(corpus: "Corpus") -> list[str]:
    totals = corpus.counts.sum(axis=0).A1
    commonest = (-totals).argsort(kind="stable")[:MAX_WORDS_SHOWN]
    return _wrap([f"{corpus.vocabulary[column]}({totals[column]:,})" for column in commonest])


def _dropped(corpus: "Corpus") -> Iterator[str]:
    from pyrotopics.messages import some

    for reason, ids in corpus.dropped.groupby("reason", sort=False)["id"]:
        yield f"{reason}: {some(ids.tolist(), MAX_IDS_SHOWN)}"


def _wrap(words: list[str]) -> list[str]:
    return textwrap.wrap(", ".join(words), 96, break_on_hyphens=False, break_long_words=False)
