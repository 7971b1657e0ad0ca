"""A cache of compiled code that can only ever cost time.

numba's own numbers its files without a lock, watches only a function's own source file, and raises
an error on a file that it cannot read or write. Here a file is named by all that its code depends
on, is replaced in one step, and carries a checksum.
"""

import hashlib
import pickle
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_NAME_DIGITS = 20  # hexadecimal: 80 bits do not collide, and leave room within Windows' path limit


class CodeCache(FunctionCache):
    """In the folder that numba chooses. It raises a RuntimeError if no folder is writable."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Files(Path(self.cache_path), self._impl.filename_base)

    def save_overload(self, signature: Any, data: Any) -> None:
        with suppress(OSError):  # the folder is read-only or full by now
            super().save_overload(signature, data)


class _Files:
    """One file for each signature of one function, with no index that processes could race for."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder
        self.function = name.split("-")[0]  # without its line, which an edit can change
        self.python = name.rsplit(".", 1)[1]

    def load(self, key: Any) -> Any:
        """The code that was saved under `key`, or None."""
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != _checksum(key, code):
            return None
        return pickle.loads(code)

    def save(self, key: Any, data: Any) -> None:
        code, path = dumps(data), self._path(key)
        unfinished = path.with_suffix(f".{uuid.uuid4().hex[:8]}")
        try:
            unfinished.write_bytes(_checksum(key, code) + code)
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)
        self._remove(keep=source_stamp())

    def flush(self) -> None:
        with suppress(OSError):
            self._remove(keep=None)

    def _remove(self, keep: str | None) -> None:
        """Delete this function's files, except those with the stamp `keep`."""
        for path in self.folder.glob(f"{self.function}.{self.python}.*.code"):
            if keep is None or keep not in path.name:
                path.unlink()

    def _path(self, key: Any) -> Path:
        signature = _checksum(key, b"").hex()[:_NAME_DIGITS]
        return self.folder / f"{self.function}.{self.python}.{source_stamp()}.{signature}.code"


def _checksum(key: Any, code: bytes) -> bytes:
    return hashlib.sha256(repr(key).encode() + code).digest()


@cache
def source_stamp(folder: Path = Path(__file__).parent) -> str:
    """A digest of the compilers' versions and of every file that compiled code can call into."""
    digest = hashlib.sha256(f"{numba.__version__} {llvmlite.__version__}".encode())
    for path in sorted(folder.glob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:_NAME_DIGITS]
