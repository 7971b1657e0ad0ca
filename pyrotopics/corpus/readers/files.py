"""Paths to open files: folders, patterns, compression and encodings."""

import bz2
import errno
import glob
import gzip
import io
import lzma
import os
import sys
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import chardet
import pyarrow as pa

from pyrotopics.corpus.limits import MAX_CHARACTERS
from pyrotopics.messages import option, some

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

PARQUET = {".parquet", ".pq"}

# These can be told apart with certainty. Other code pages cannot, so the user must name them.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]

# The largest window is that of `zstd --long=31`, with which the dumps of Reddit are packed.
_open_zstd = partial(zstd.open, options={zstd.DecompressionParameter.window_log_max: 31})
_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".gzip": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstd,
    ".zstd": _open_zstd,
}
_CODECS = {*_OPENERS, ".snappy", ".br", ".brotli", ".lz4"}
_CORRUPTION_ERRORS = (
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    zipfile.BadZipFile,
    pa.ArrowException,
)
_SYSTEM_FILES = (".", "~$", "__MACOSX", "_SUCCESS", "Thumbs.db", "desktop.ini")
_BLOCK = 1 << 20
_LINES_IN_HEAD = 50


@dataclass(frozen=True)
class File:
    """A file that may be compressed."""

    path: Path
    name: str
    """For messages and ids: the path from the folder that was given."""
    given_encoding: str | None = None
    archive: Path | None = None
    """The zip file that it was unpacked from."""

    @property
    def plain_path(self) -> Path:
        """The path without the suffix of its compression."""
        return self.path.with_suffix("") if self.path.suffix.lower() in _CODECS else self.path

    @property
    def suffix(self) -> str:
        return self.plain_path.suffix.lower()

    @contextmanager
    def bytes(self) -> Iterator[IO[Any]]:
        """The decompressed content. Errors in reading it become errors that name the file."""
        opener = _OPENERS.get(self.path.suffix.lower())
        if opener and self.suffix in PARQUET:  # "a.parquet.gzip" may name the codec used inside
            with self.path.open("rb") as raw:
                opener = None if raw.read(4) == b"PAR1" else opener
        with opener(self.path) if opener else self.path.open("rb") as stream:
            try:
                yield stream
            except (*_CORRUPTION_ERRORS, OSError) as error:
                raise self.damaged(error) from error

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        with self.bytes() as stream, io.TextIOWrapper(stream, self.encoding) as text:
            try:
                yield text
            except UnicodeError as error:
                raise ValueError(
                    f"{self.name} is not all in the encoding {self.encoding}, or is cut short "
                    f"({error}). Save it as UTF-8, or name its encoding with "
                    f"{option('encoding', ...)}"
                ) from None

    def lines(self) -> Iterator[str]:
        with self.text() as text:
            while line := text.readline(2 * MAX_CHARACTERS):
                if len(line) == 2 * MAX_CHARACTERS:
                    raise ValueError(
                        f"{self.name} has a line of over {2 * MAX_CHARACTERS:,} characters, which "
                        "is the limit. Give each document a line or row of its own."
                    )
                yield line.lstrip("\ufeff")

    @cached_property
    def encoding(self) -> str:
        if self.given_encoding:
            return self.given_encoding
        with self.bytes() as stream:
            # Each block ends with a line, and so not in the middle of a character.
            blocks = iter(lambda: stream.read(_BLOCK) + stream.readline(_BLOCK), b"")
            head = next(blocks, b"")
            sample = next((b for b in blocks if not b.isascii()), head) if head.isascii() else head
        # chardet takes "BMW" or "ID3" for the signature of a binary format, but not "Bmw" or "Id3".
        guess = chardet.detect(sample.title(), max_bytes=2 * _BLOCK, include_encodings=ENCODINGS)
        found = guess["encoding"]
        if found is None:
            raise ValueError(
                f"{self.name} is not a text file, or is damaged. Save it as CSV, Excel, Parquet or "
                f"JSON under the usual suffix, or name its encoding with {option('encoding', ...)}"
            )
        return found

    @cached_property
    def sample(self) -> str:
        """The start of the text, which tells what kind of file this is."""
        with self.text() as text:
            return text.read(1 << 16).lstrip("\ufeff")

    def release(self) -> None:
        """Free the sample, as those of a folder's files would add up to all of its text."""
        vars(self).pop("sample", None)

    @property
    def head(self) -> list[str]:
        return self.sample.split("\n", _LINES_IN_HEAD)[:_LINES_IN_HEAD]

    @property
    def first_line(self) -> str:
        return next((line.strip() for line in self.head if line.strip()), "")

    def damaged(self, error: object) -> ValueError:
        return ValueError(
            f"{self.name} is damaged, cut short, or not what its suffix says ({error}). "
            "Export or download it again."
        )


@contextmanager
def find_files(paths: list[Path], encoding: str | None) -> Iterator[list[File]]:
    """The files at these paths, with folders and zip archives replaced by their contents."""
    _check_encoding(encoding)
    with ExitStack() as stack:
        files = []
        for path, name in zip(paths, _names(paths), strict=True):
            archive = path if path.suffix.lower() == ".zip" and path.is_file() else None
            if archive:
                path = _unzip(archive, Path(stack.enter_context(TemporaryDirectory())))
            inside = _walk(path, name * (len(paths) > 1)) if path.is_dir() else [(path, name)]
            files += [File(each, composed(called), encoding, archive) for each, called in inside]
        if not files:
            raise ValueError(
                f"There are no files in {some(paths)}. Name a file, or a folder with some."
            )
        yield files


def composed(name: str) -> str:
    """A file's name as people type it: macOS stores a letter and its accent separately."""
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


def _check_encoding(encoding: str | None) -> None:
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise ValueError(
            f"There is no encoding {encoding!r}. Give a name such as 'utf-8' or 'cp1251'."
        ) from None


def expand_paths(paths: Any) -> list[Path]:
    """The paths that were given, with each glob replaced by its matches."""
    expanded = []
    for given in paths if isinstance(paths, Iterable) and not _is_single(paths) else [paths]:
        if not isinstance(given, str | os.PathLike):
            raise TypeError(
                f"Give the path of a file or folder, or a list of paths, not a "
                f"{type(given).__name__}. For a DataFrame, use Corpus.from_frame."
            )
        path = Path(given).expanduser()
        found = [path] if path.exists() else _matching(str(path))
        if not found or given == "":
            raise FileNotFoundError(errno.ENOENT, "No such file or folder", str(given))
        expanded += found
    return expanded


def _matching(pattern: str) -> list[Path]:
    """The matches of a glob. With `**`, folders are left out, as their files match too."""
    found = sorted(map(Path, glob.glob(pattern, recursive=True)))  # noqa: PTH207
    return [path for path in found if "**" not in pattern or path.is_file()]


def _names(paths: list[Path]) -> list[str]:
    """Each path relative to their common folder, which keeps the year in "2019/report.txt"."""
    parts = [path.absolute().parts for path in paths]
    levels = zip(*(each[:-1] for each in parts), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return ["/".join(each[shared:]) for each in parts]


def _is_single(paths: Any) -> bool:
    return isinstance(paths, str | io.IOBase) or hasattr(paths, "columns")


def _walk(folder: Path, prefix: str) -> list[tuple[Path, str]]:
    """The files under a folder, but for those that systems and editors leave behind."""
    found = [(path, path.relative_to(folder)) for path in sorted(folder.rglob("*"))]
    return [
        (path, (prefix / name).as_posix())
        for path, name in found
        if path.is_file() and not any(part.startswith(_SYSTEM_FILES) for part in name.parts)
    ]


def _unzip(path: Path, folder: Path) -> Path:
    try:
        with _open_zip(path) as archive:
            for member in archive.infolist():
                member.filename = member.filename.replace("\\", "/")
            archive.extractall(folder, archive.infolist())
    except (*_CORRUPTION_ERRORS, RuntimeError) as error:
        raise File(path, path.name).damaged(error) from error
    return folder


def _open_zip(path: Path) -> zipfile.ZipFile:
    """macOS writes the names in UTF-8 and Windows in code page 850, both without saying so."""
    try:
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(path, metadata_encoding="cp850")
