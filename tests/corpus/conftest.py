import gzip
import warnings

import pytest


def write_delimited(separator, **options):
    def write(frame, path):
        frame = frame.copy()
        if "references" in frame:
            frame["references"] = ["; ".join(map(str, cell)) for cell in frame["references"]]
        if separator is None:
            frame.to_excel(path, index=False)
        else:
            frame.to_csv(path, sep=separator, index=False, **options)

    return write


def write_json(**options):
    return lambda frame, path: frame.to_json(path, date_format="iso", **options)


def write_gzipped_parquet(frame, path):
    path.write_bytes(gzip.compress(frame.to_parquet()))


WRITERS = {
    "table.csv": write_delimited(","),
    "table.csv.gz": write_delimited(","),
    "table.csv.zip": write_delimited(";"),
    "table.tsv.xz": write_delimited("\t"),
    "table.txt": write_delimited("\t", encoding="utf-16"),
    "table.xlsx": write_delimited(None),
    "table.parquet": lambda frame, path: frame.to_parquet(path),
    "table.parquet.gz": write_gzipped_parquet,
    "table.feather": lambda frame, path: frame.reset_index(drop=True).to_feather(path),
    "records.json": write_json(orient="records", indent=1),
    "columns.json": write_json(),
    "table.jsonl.bz2": write_json(orient="records", lines=True),
}


@pytest.fixture(params=WRITERS)
def save(request, tmp_path):
    """Writes a frame, once in each table format, and gives the path."""

    def write(frame):
        path = tmp_path / request.param
        WRITERS[request.param](frame, path)
        return path

    return write


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes under a name, and gives the path."""

    def write(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture
def content():
    """Everything about a corpus that a model sees, keyed by id."""

    def content(corpus):
        words = [
            {corpus.vocabulary[j]: int(n) for j, n in zip(row.indices, row.data, strict=True)}
            for row in corpus.counts
        ]
        labels = [corpus.timeline.labels[period] for period in corpus.period_index]
        return {
            "words": dict(zip(corpus.ids, words, strict=True)),
            "periods": dict(zip(corpus.ids, labels, strict=True)),
            "vocabulary": corpus.vocabulary,
            "citations": set(corpus.citations.itertuples(index=False, name=None)),
            "dropped": dict(corpus.dropped.itertuples(index=False, name=None)),
        }

    return content


@pytest.fixture(autouse=True)
def no_unexpected_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", "Dropped |.* texts are the same")  # see test_drops.py
        yield
