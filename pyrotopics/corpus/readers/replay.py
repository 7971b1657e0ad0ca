"""The arguments of `read_corpus` that read a further file as a corpus's own files were read."""

from typing import Any

from pyrotopics.corpus.data import CorpusData
from pyrotopics.corpus.time.timeline import NAMED_STEPS
from pyrotopics.corpus.time.times import YEAR


def reading_options(corpus: CorpusData) -> dict[str, Any]:
    """The columns that were named or found, and the rules for text.

    The usual columns of a database's export are found anew, since the next file may come from
    another database. So are the encoding and the delimiter, which belong to one file.
    """
    source, options = corpus.source, dict[str, Any]()
    if source.get("layout") == "table" and source.get("format") != "text files":
        columns = source.get("columns", {})
        options = {role: columns[role] for role in ("time", "id", "references") if role in columns}
        options |= {"text": columns["text"].split(" + ")} if "text" in columns else {}
    given = source.get("options", {}) | {"pattern": source.get("pattern")}
    for name in ("text", "time", "id", "references", "day_first", "pattern"):
        if given.get(name) is not None:
            options[name] = given[name]
    if not corpus.timeline.dated:
        options["time"] = False
    elif corpus.timeline.step[0] != YEAR:  # so that a column of dates is preferred to the year
        steps = {step: name for name, step in NAMED_STEPS.items()}
        options["period"] = steps.get(corpus.timeline.step, "month")
    return options | {"recipe": corpus.preprocessing}
