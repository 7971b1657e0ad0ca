"""The folder for the results. They enter it all together, or not at all."""

import errno
import os
import shutil
import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_FIGURES = [
    f"{name}.{kind}" for kind in ("png", "pdf") for name in ("trends", "prevalence", "topics")
]
_CHECK_FIGURES = [
    f"robustness-{name}.{kind}"
    for kind in ("png", "pdf")
    for name in ("courses", "effects", "tree")
]
_CHECK_TABLES = ["tables/robustness.csv", "tables/robustness_effects.csv"]

NAMES = ("report.html", *_FIGURES, *_CHECK_FIGURES, "tables", "fit.zip", "replication.json")
OF_THE_CHECK = (*_CHECK_FIGURES, *_CHECK_TABLES)

_LOCK_SECONDS = 20
# What a file system without locks answers, as some network drives and clusters do.
_NO_LOCKS = (errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.EINVAL)


class Folder:
    """Where the results go, and what lay there when the command began.

    Every name starts with `prefix`.
    """

    def __init__(self, path: str, overwrite: bool, prefix: str = "") -> None:
        """Refuse a place that cannot take the results, without making anything."""
        self.path, self.prefix = Path(path).expanduser(), prefix
        places = (self.path, *self.path.absolute().parents)
        nearest = next(place for place in places if os.path.lexists(place))
        if not nearest.is_dir():
            raise ValueError(f"{nearest} is not a folder. Give --out a folder, new or existing.")
        try:  # not by tempfile, which on Windows takes a refusal for a taken name, and tries again
            probe = nearest / f".pyrotopics-{uuid.uuid4().hex[:8]}"
            probe.touch(exist_ok=False)
            probe.unlink()
        except OSError as error:
            raise ValueError(
                f"Cannot write in {nearest}: {error.strerror}. Choose another --out."
            ) from error
        self._seen = self._versions()
        for place in [*self.existing(), *self._seen]:
            if place.is_dir() != (place == self / "tables"):
                raise ValueError(f"{place} is in the way. Move it, or choose another --out.")
            if not overwrite:
                raise ValueError(f"{place} exists. Pass --overwrite, or choose another --out.")

    def __truediv__(self, name: str) -> Path:
        return self.path / f"{self.prefix}{name}"

    def existing(self) -> list[Path]:
        return [self / name for name in NAMES if (self / name).exists()]

    @property
    def was_empty(self) -> bool:
        """Whether it held no results when the command began."""
        return not self._seen

    def new_draft(self) -> Path:
        """A folder inside this one, in which results are written before `take`.

        It is private if they replace results, which may be private themselves. On Windows it never
        is, since a file there keeps the rights of the folder that it was made in.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        draft = self / f"new-{uuid.uuid4().hex[:8]}"
        draft.mkdir(0o777 if self.was_empty or sys.platform == "win32" else 0o700)
        return draft

    def take(self, draft: Path, only: Sequence[str] | None = None) -> None:
        """Move the draft's files in, and remove the earlier results, also those that it lacks.

        If `only` names some files, the others stay. After an error, both folders are as they were.
        """
        from pyrotopics.archive import keep_permissions  # and with it pandas, which is slow

        with self._locked(), ExitStack() as undo:
            if self._versions() != self._seen:
                raise ValueError(
                    f"Another command has written results to {self.path} since this one began. "
                    "They are left as they are."
                )
            for number, name in enumerate(only or _files()):
                new, place = draft / name, (self / name).resolve()
                if place.exists():
                    if new.exists():
                        keep_permissions(place, new)
                    undo.callback(shutil.move, shutil.move(place, draft / f".{number}"), place)
                if new.exists():
                    place.parent.mkdir(exist_ok=True)
                    undo.callback(shutil.move, shutil.move(new, place), new)
            undo.pop_all()
        shutil.rmtree(draft, ignore_errors=True)

    def _versions(self) -> dict[Path, tuple[int, int]]:
        found = {self / name: (self / name).stat() for name in _files() if (self / name).exists()}
        return {path: (status.st_ino, status.st_mtime_ns) for path, status in found.items()}

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """The system frees the lock of a killed process, and a waiter sees that its file went.

        Where there are no locks, `take` still notices any command that has ended before it begins.
        """
        path = self.path / ".pyrotopics-lock"
        with ExitStack() as held:
            try:
                held.enter_context(FileLock(path, _LOCK_SECONDS))
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
            try:
                yield
            finally:
                with suppress(OSError):  # Windows removes no open file
                    path.unlink()


def _files() -> list[str]:
    from pyrotopics.reporting.tables import TABLES

    tables = [*(f"tables/{name}" for name in TABLES), *_CHECK_TABLES]
    return [name for name in NAMES if name != "tables"] + tables
