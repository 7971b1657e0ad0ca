"""Counts as other tools store them: LDA-C, UCI bag of words and Matrix Market."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy
from scipy import sparse

from pyrotopics.corpus.limits import MAX_DOCUMENTS
from pyrotopics.corpus.matrices import as_vocabulary
from pyrotopics.corpus.readers.files import File
from pyrotopics.corpus.text.vocabulary import check_size
from pyrotopics.corpus.values import as_list, is_whole
from pyrotopics.messages import option, warn

_LDA_C_LINE = re.compile(r"\d+(?:\s+\d+:[^\s:]+)*")
_BANNER = b"%%MatrixMarket matrix coordinate real general\n"


def counts_format(file: File) -> str | None:
    """The name of the file's format, or None if it does not hold counts."""
    if file.first_line.startswith("%%MatrixMarket"):
        return "Matrix Market"
    return "UCI bag of words" if _is_uci(file) else "LDA-C" if _is_lda_c(file) else None


def _is_uci(file: File) -> bool:
    widths = [len(line.split()) for line in file.head[:4] if line.lstrip()[:1].isdigit()]
    return widths == [1, 1, 1, 3]


def _is_lda_c(file: File) -> bool:
    first = next((line.strip() for line in file.head if line.strip() not in ("", "0")), "")
    return bool(re.match(r"\d+(?:\s+\d+:[\d.]+){1,2}(?:\s+\d+:|$)", first))


def sequence_file(file: File) -> Path:
    """Where Blei's dynamic topic model expects the size of each period."""
    return file.path.with_name(file.plain_path.name.removesuffix("-mult.dat") + "-seq.dat")


def read_counts(file: File, vocabulary: Any, time: Any) -> tuple[sparse.csr_matrix, list[str], Any]:
    """The matrix, the word of each column, and the time of each row."""
    try:
        matrix = _read_lda_c(file) if _is_lda_c(file) else _read_coordinates(file)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"The counts in {file.name} cannot be read: {error}") from error
    words = _words(file, vocabulary, matrix.shape[1])
    if len(words) < matrix.shape[1]:
        raise ValueError(
            f"{file.name} has {matrix.shape[1]:,} words, but its vocabulary lists {len(words):,}. "
            f"Name the right file with {option('vocabulary', ...)}"
        )
    matrix.resize(matrix.shape[0], len(words))
    return matrix, words, _times(file, time, matrix.shape[0])


def _read_lda_c(file: File) -> sparse.csr_matrix:
    """Each line is a document: how many words it has, then word:count for each."""
    rows = list(_lda_c_rows(file))
    offsets = np.cumsum([0, *map(len, rows)])
    columns, values = np.concatenate(rows).T
    width = int(columns.max(initial=-1)) + 1
    check_size(width)
    return sparse.csr_matrix((values, columns.astype(np.int32), offsets), (len(rows), width))


def _lda_c_rows(file: File) -> Iterator[np.ndarray]:
    for number, line in enumerate(file.lines(), 1):
        if not (cells := line.replace(":", " ").split()):
            continue
        if not _LDA_C_LINE.fullmatch(line.strip()) or len(cells) != 2 * int(cells[0]) + 1:
            raise ValueError(
                f"line {number} should be a number N and then N pairs like 12:3. "
                "Check that the file is complete."
            )
        yield np.array(cells[1:], float).reshape(-1, 2)


def _read_coordinates(file: File) -> sparse.csr_matrix:
    """UCI is Matrix Market without the banner, and with the sizes on three lines."""
    lines = (line.strip() for line in file.lines() if line.strip())
    content = io.BytesIO()
    if _is_uci(file):
        content.write(_BANNER + f"{next(lines)} {next(lines)} {next(lines)}\n".encode())
    content.writelines(f"{line}\n".encode() for line in lines)
    size = content.tell()
    content.seek(0)
    num_documents, num_words, num_cells, *_ = scipy.io.mminfo(content)
    check_size(num_words)
    if num_documents > MAX_DOCUMENTS or num_cells > size:
        raise ValueError(
            f"its header promises {num_documents:,} documents and {num_cells:,} counts. The limit "
            f"is {MAX_DOCUMENTS:,} documents, and the file must hold every count."
        )
    content.seek(0)
    return sparse.csr_matrix(scipy.io.mmread(content, spmatrix=False))


def _words(file: File, vocabulary: Any, width: int) -> list[str]:
    if vocabulary is not None and not isinstance(vocabulary, str | os.PathLike):
        return as_vocabulary(vocabulary)
    found = (
        Path(vocabulary) if vocabulary else next(filter(Path.is_file, vocabulary_files(file)), None)
    )
    if found is None:
        warn(
            f"No vocabulary lies beside {file.name}, so the words are called w0, w1 and so on. "
            f"Name a file with one word a line with {option('vocabulary', ...)}"
        )
        return [f"w{column}" for column in range(width)]
    text = "".join(File(found, found.name, file.given_encoding).lines())
    return _parse_vocabulary([line.strip() for line in text.rstrip().split("\n")])


def _parse_vocabulary(lines: list[str]) -> list[str]:
    """The words on lines that may also hold each word's number or frequency.

    gensim's `save_as_text` writes the number of documents, and then number, word and frequency.
    """
    has_header = lines[0].isdecimal() and len(lines) > 1 and lines[1].count("\t") == 2
    numbered = [re.fullmatch(r"(\d+)\s(.+?)(?:\t\d+)?", line) for line in lines[has_header:]]
    counted = [re.fullmatch(r"(.+)[\t ](\d+)", line) for line in lines]
    if all(numbered):
        words = {int(match[1]): match[2] for match in filter(None, numbered)}
        first = min(*words, 1)
        return as_vocabulary({number - first: word for number, word in words.items()})
    if all(counted):
        words = {int(match[2]): match[1] for match in filter(None, counted)}
        is_index = words.keys() == set(range(len(lines)))
        return as_vocabulary(words) if is_index else [match[1] for match in filter(None, counted)]
    return lines


def vocabulary_files(file: File) -> list[Path]:
    """The names that the tools give to the vocabulary of this file."""
    name, stem = file.plain_path.name, file.plain_path.stem.removesuffix("-mult")
    names = [f"{name}.vocab", f"{stem}.vocab", f"{stem}-vocab.dat", f"{stem}-vocab.txt"]
    names += [name.replace("docword", "vocab")] if "docword" in name else []
    return [file.path.with_name(each) for each in [*names, "vocab.txt"]]


def _times(file: File, time: Any, num_documents: int) -> Any:
    """`time` lists the documents' times. With a -seq.dat it lists the periods', or is the first."""
    path = sequence_file(file)
    if time is False or not path.is_file():
        return None if time is False else time
    cells = "".join(File(path, path.name).lines()).split()
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    sizes = numbers[1:]
    if len(numbers) < len(cells) or numbers[:1] != [len(sizes)] or sum(sizes) != num_documents:
        raise ValueError(
            f"{path.name} must give the number of periods and then the documents in each. It lists "
            f"{len(sizes)} periods of {sum(sizes):,} documents, and {file.name} has "
            f"{num_documents:,}. Check that both are complete."
        )
    if time is None or is_whole(time) or (isinstance(time, str) and time.isdecimal()):
        time = np.arange(len(sizes)) + (1 if time is None else int(time))
    times = as_list(time, "time")
    return np.repeat(np.array(times, object), sizes) if len(times) == len(sizes) else times
