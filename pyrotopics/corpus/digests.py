"""The SHA-256 of a corpus's input, by which a reader can tell that they have the same data."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from pyrotopics.corpus.time.times import Times

_BLOCK = 1 << 20


def digest_of_files(paths: Iterable[Path]) -> str:
    """That of the files' bytes, one after another. For one file, `sha256sum` prints the same."""
    digest = hashlib.sha256()
    for path in dict.fromkeys(paths):
        with path.open("rb") as file:
            while block := file.read(_BLOCK):
                digest.update(block)
    return digest.hexdigest()


def digest_of_documents(content: Iterable[Any], ids: list[Any], times: Times | None) -> str:
    """That of documents from no file: the buffers of their `content`, their ids and their times."""
    digest = hashlib.sha256()
    for buffer in content:
        digest.update(buffer)
    digest.update(json.dumps(ids, default=str).encode())
    if times is not None:
        digest.update(times.timestamps.astype(np.int64).data)
    return digest.hexdigest()
