"""Files to corpora."""

import os
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from pyrotopics.corpus.building.columns import ColumnName
from pyrotopics.corpus.corpus import Corpus
from pyrotopics.corpus.digests import digest_of_files
from pyrotopics.corpus.readers.counts import counts_format, read_counts, sequence_file
from pyrotopics.corpus.readers.documents import read_records, refuse
from pyrotopics.corpus.readers.files import File, Paths, composed, expand_paths, find_files
from pyrotopics.corpus.readers.formats import find_counts
from pyrotopics.corpus.time.timeline import Period
from pyrotopics.messages import some


def read_corpus(
    path: Paths,
    *,
    text: Hashable | Sequence[Hashable] | None = None,
    time: Any = None,
    id: ColumnName = None,
    references: ColumnName = None,
    period: Period = None,
    day_first: bool | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    quotes: bool = True,
    sheet: str | None = None,
    table: str | os.PathLike[str] | None = None,
    pattern: str | None = None,
    vocabulary: str | os.PathLike[str] | Iterable[str] | None = None,
    **options: Any,
) -> Corpus:
    """A corpus from a file, several files, a glob such as "parts/*.csv", or a folder.

    It reads CSV, TSV, Excel, Parquet, JSON and JSON lines, compressed or not; exports of Scopus,
    Web of Science, PubMed, OpenAlex, Semantic Scholar, Lens, Nexis and Reddit; RIS; text files with
    a document each; and counts as LDA-C, UCI or Matrix Market. Every record ends up either in the
    corpus or in its `dropped`.

    Args:
        text, time, id, references: The columns, if their names are not the usual ones. `text` may
            be a list, and the others False for none. For counts, `time` lists the times.
        period, day_first: As in `Corpus.from_texts`, which also describes the text `options`.
        encoding: For files that are not in UTF-8, UTF-16 or Windows-1252.
        delimiter: For one that is not a comma, semicolon, tab or bar.
        quotes: False if quotation marks in a delimited file are ordinary characters.
        sheet: The name of the spreadsheet's sheet.
        table: For text files, a table with a column of their names, and their dates or metadata.
        pattern: How the files are named, such as "{country}_{session}_{year}". A field called
            `year` or `date`, or named by `time`, is the time, and the others become metadata.
        vocabulary: For counts, the words or a file with one on each line.
    """
    given = expand_paths(path)
    name = some([composed(each.resolve().name) for each in given], 3)
    options |= {"text": text, "id": id, "references": references}
    options |= {"delimiter": delimiter, "sheet": sheet, "table": table, "pattern": pattern}
    with find_files(given, encoding) as files:
        if counts := find_counts(files):
            corpus = _from_counts(counts, vocabulary, time, period, day_first, options)
            return replace(corpus, source=corpus.source | {"name": name})
        refuse({"vocabulary": vocabulary}, "text; it is for files of counts")
        builder, records, source = read_records(
            files, time=time, period=period, day_first=day_first, quotes=quotes, **options
        )
    corpus = Corpus(**builder.finish(records))
    unnamed = [column for column in corpus.metadata if column.startswith("(column")]
    blank = [column for column in unnamed if corpus.metadata[column].isna().all()]
    metadata = corpus.metadata.drop(columns=blank)
    return replace(corpus, metadata=metadata, source=corpus.source | source | {"name": name})


def _from_counts(
    file: File,
    vocabulary: Any,
    time: Any,
    period: Period,
    day_first: bool | None,
    options: dict[str, Any],
) -> Corpus:
    vectors = options.pop("document_vectors", None)
    if options.get("passage_words") == "auto":  # which is no wish that the documents be cut
        del options["passage_words"]
    refuse(options, "a file of counts")
    matrix, words, times = read_counts(file, vocabulary, time)
    if period is None and time is None and sequence_file(file).is_file():
        period = 1
    corpus = Corpus.from_counts(
        matrix, words, times=times, period=period, day_first=day_first, document_vectors=vectors
    )
    source = {
        "records": matrix.shape[0],
        "files": [file.path.name],
        "format": counts_format(file),
        "digest": digest_of_files([file.archive or file.path]),
    }
    return replace(corpus, source=source)
