"""One file holding a tree of plain values, arrays and tables, without pickle.

The file is a ZIP. `manifest.json` has the tree, in which each array or table is replaced by the
name of the member (`.npy` or `.parquet`) that holds it.
"""

import io
import json
import os
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import psutil
import pyarrow.parquet as pq

from pyrotopics import __version__

Tree = dict[str, Any]

_MANIFEST = "manifest.json"
_MEMBER = "$member"
# What is raised for bytes, or for a tree, that are not what they were written as.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, SyntaxError),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # others unpack without a bound


def write(path: str | os.PathLike[str], tree: Tree, *, kind: str, version: int) -> None:
    """Write `tree`, replacing any file at `path` only once the new one is whole."""
    with (
        replacing(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        header = {"kind": kind, "version": version, "written_by": __version__}
        manifest = header | {"tree": _pack(tree, archive)}
        archive.writestr(_MANIFEST, json.dumps(manifest, default=np.generic.item))


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place and the permissions of `path` once it is written whole."""
    path = Path(path).expanduser().resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path.name}: there is no folder {path.parent}.")
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a file in it.")
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.touch(0o600 if path.exists() else 0o666)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            keep_permissions(path, partial)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def keep_permissions(old: Path, new: Path) -> None:
    """A file system that has one mode for all files may refuse even to set that one."""
    if old.stat().st_mode != new.stat().st_mode:
        shutil.copymode(old, new)


def read(path: str | os.PathLike[str], *, kind: str, version: int) -> tuple[Tree, int]:
    """Read a tree of this `kind`, and its format, which is `version` or an earlier one."""
    with Path(path).expanduser().open("rb") as file, reading(path, kind):
        members = _Members(zipfile.ZipFile(file))
        manifest = json.loads(members.take(_MANIFEST))
        if manifest["kind"] == kind and manifest["version"] <= version:
            return _unpack(manifest["tree"], members), manifest["version"]
    if manifest["kind"] != kind:
        raise ValueError(f"{path} holds a {manifest['kind']}, not a {kind}.")
    raise ValueError(
        f"{path} was written by a newer pyrotopics ({manifest['written_by']}, format "
        f"{manifest['version']}); this one reads up to format {version}. Upgrade pyrotopics."
    )


@contextmanager
def reading(path: str | os.PathLike[str], kind: str) -> Iterator[None]:
    """Report as damage whatever goes wrong while a file's contents are taken in."""
    try:
        yield
    except _DAMAGE as error:
        raise ValueError(
            f"{path} is not a pyrotopics {kind}, or it is truncated or damaged ({error})."
        ) from error


class _Members:
    """Each member is read once, and only if the size that it declares fits in memory."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, self._room = archive, psutil.virtual_memory().total
        self._unread = {member.filename: member for member in archive.infolist()}

    def take(self, name: str) -> bytes:
        member = self._unread.pop(name)
        if member.compress_type not in _METHODS:
            raise ValueError(f"{name} is packed in an unknown way")
        self._reserve(member.file_size)
        with self._archive.open(member) as file:
            return file.read(member.file_size)

    def table(self, name: str) -> pd.DataFrame:
        content = self.take(name)
        layout = pq.read_metadata(io.BytesIO(content))
        groups = map(layout.row_group, range(layout.num_row_groups))
        self._reserve(sum(max(g.total_byte_size, 8 * g.num_rows * g.num_columns) for g in groups))
        return pd.read_parquet(io.BytesIO(content), engine="pyarrow")

    def array(self, name: str) -> np.ndarray:
        content = self.take(name)
        try:
            array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
        except MemoryError:
            raise ValueError(f"{name} declares more values than memory can hold") from None
        if array.size > len(content):
            raise ValueError(f"{name} declares more values than it holds")
        return array

    def _reserve(self, size: int) -> None:
        self._room -= max(size, 0)
        if self._room < 0:
            raise ValueError("it unpacks to more than this machine's memory")


def _pack(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, dict):
        return {key: _pack(child, archive) for key, child in value.items()}
    if isinstance(value, pd.DataFrame):
        name = f"{len(archive.filelist)}.parquet"
        archive.writestr(name, value.to_parquet(engine="pyarrow"), zipfile.ZIP_STORED)
    elif isinstance(value, np.ndarray):
        name = f"{len(archive.filelist)}.npy"
        with archive.open(name, "w", force_zip64=True) as member:
            np.save(member, value, allow_pickle=False)
    else:
        return value
    return {_MEMBER: name}


def _unpack(value: Any, members: _Members) -> Any:
    if not isinstance(value, dict):
        return value
    if value.keys() != {_MEMBER} or not isinstance(name := value[_MEMBER], str):
        return {key: _unpack(child, members) for key, child in value.items()}
    return members.table(name) if name.endswith(".parquet") else members.array(name)
