"""A corpus in words: what was read, dropped and linked."""

import html

import numpy as np

from pyrotopics.corpus.data import CorpusData
from pyrotopics.corpus.links import as_keys
from pyrotopics.corpus.text.passages import DEFAULT_PASSAGE_WORDS
from pyrotopics.messages import counted, option, shorten, some


def headline(corpus: CorpusData) -> str:
    return (
        f"Corpus of {counted(len(corpus), 'document')}, "
        f"{counted(len(corpus.vocabulary), 'word')}, {counted(corpus.lengths.sum(), 'token')}"
    )


def facts(corpus: CorpusData) -> dict[str, str]:
    """A line on each aspect that the corpus has."""
    columns = corpus.source.get("columns", {})
    lines = {
        "read": _read(corpus),
        "columns": ", ".join(f"{role}: {name}" for role, name in columns.items()),
        "periods": _periods(corpus),
        "links": _links(corpus),
        "dropped": _dropped(corpus),
        "removed": _removed(corpus),
        "repeated": _repeated(corpus),
        "passages": _passages(corpus),
        "metadata": some(list(corpus.metadata.columns), 8),
    }
    return {name: line for name, line in lines.items() if line}


def as_text(corpus: CorpusData) -> str:
    lines = (f"  {name:<9}{line}" for name, line in facts(corpus).items())
    return "\n".join([headline(corpus), *lines])


def as_html(corpus: CorpusData) -> str:
    cell = '<{0} style="text-align: left">{1}</{0}>'.format
    rows = "".join(
        f"<tr>{cell('th', name)}{cell('td', html.escape(line))}</tr>"
        for name, line in facts(corpus).items()
    )
    return f"<div><strong>{headline(corpus)}</strong><table>{rows}</table></div>"


def _read(corpus: CorpusData) -> str:
    source = corpus.source
    if "chosen_from" in source:
        return f"chosen from a corpus of {counted(source['chosen_from'], 'document')}"
    if "records" not in source:
        return ""
    line = counted(source["records"], "record")
    if source.get("files"):
        line += f" from {some(source['files'], 3)}"
    if source.get("layout", "table") != "table":
        line += f" ({source['layout']})"
    for name, number in source.get("filled", {}).items():
        line += f", {number:,} with {name}"
    return line + (", cut into passages" if "parent" in corpus.strings else "")


def _removed(corpus: CorpusData) -> str:
    left_out = corpus.source.get("left_out", {})
    return ", ".join(f"{kind}: {number:,}" for kind, number in left_out.items())


def _repeated(corpus: CorpusData) -> str:
    repeated = list(corpus.preprocessing.repeated.items())
    quoted = [f"“{shorten(text, 70)}” ({counted(count, 'text')})" for text, count in repeated[:3]]
    if not quoted:
        return ""
    others = f", and {len(repeated) - 3:,} more" if len(repeated) > 3 else ""
    keep = option("clean", False)
    return f"left out {', '.join(quoted)}{others}; {keep} keeps such paragraphs"


def _passages(corpus: CorpusData) -> str:
    if "long_texts" not in corpus.source:
        return ""
    line = f"the texts are few and long, with {corpus.source['long_texts']:,} words at the median"
    if size := corpus.preprocessing.passage_words:
        whole = option("passage_words", None)
        return f"{line}, so each is cut into passages of about {size}; {whole} keeps them whole"
    cut = option("passage_words", DEFAULT_PASSAGE_WORDS)
    return f"none, but {line}; with {cut}, topics are subjects rather than eras"


def _periods(corpus: CorpusData) -> str:
    if not corpus.timeline.dated:
        dates = corpus.metadata.select_dtypes(["datetime", "datetimetz"]).columns
        hint = f"; {option('time', dates[0])} would take that column's" if len(dates) else ""
        return f"one, as there are no times{hint}"
    labels = corpus.timeline.labels
    span = labels[0] if len(labels) == 1 else f"{labels[0]} to {labels[-1]}"
    empty = (corpus.periods["num_documents"] == 0).sum()
    return f"{len(labels):,} ({span})" + (f", {empty:,} of them empty" if empty else "")


def link_counts(corpus: CorpusData) -> dict[str, int]:
    """What became of the references. Each is counted under one heading."""
    citing, cited = corpus.references_to(corpus)
    assert corpus.references is not None
    to_dropped = corpus.references.match([as_keys(corpus.dropped["id"].tolist())])[1] >= 0
    steps = np.diff(corpus.period_index[corpus.links], axis=1)
    return {
        "to an earlier period": int((steps < 0).sum()),
        "within a period": int((steps == 0).sum()),
        "forward in time": int((steps > 0).sum()),
        "unmatched": int(((cited < 0) & ~to_dropped).sum()),
        "to a dropped record": int(((cited < 0) & to_dropped).sum()),
        "to the document itself": int((cited == citing).sum()),
        "repeated": int(((cited >= 0) & (cited != citing)).sum()) - len(steps),
    }


def _links(corpus: CorpusData) -> str:
    if corpus.references is None:
        return ""
    parts = [f"{n:,} {kind}" if n else "" for kind, n in link_counts(corpus).items()]
    matched, rest = (", ".join(filter(None, half)) for half in (parts[:3], parts[3:]))
    line = f"{len(corpus.links):,} matched" + (f" ({matched})" if matched else "")
    return line + (f"; other references: {rest}" if rest else "")


def _dropped(corpus: CorpusData) -> str:
    reasons = corpus.dropped["reason"].value_counts()
    listed = ", ".join(f"{reason}: {number:,}" for reason, number in reasons.items())
    return f"{reasons.sum():,} ({listed})" if listed else "none"
