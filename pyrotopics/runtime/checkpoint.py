"""The file from which an interrupted chain resumes."""

import time
from collections.abc import Callable
from pathlib import Path

from pyrotopics import archive

VERSION = 2

_MIN_SECONDS_BETWEEN_SAVES = 2.0
_WORK_FOR_EACH_SAVE = 20  # so that saving takes at most a twentieth of the time


class Checkpoint:
    """A file that only the same job may use.

    Args:
        path: the file, which is read if it exists.
        job: what must be equal for a chain to resume, under names that an error can show.

    Attributes:
        parts: what the file holds besides its job: the chain's "state", the format and the
            number of reruns with which the fit "began", and in the first chain's file the
            "consensus".
    """

    def __init__(self, path: Path, job: dict[str, str]) -> None:
        self.path, self.job = path, job
        self.parts = self._read() if path.exists() else {}
        self._due = 0.0

    def save(
        self, content: Callable[[], archive.Tree], part: str = "state", *, force: bool = False
    ) -> None:
        """Write `content()` as this part, if enough time has passed."""
        start = time.monotonic()
        if force or start >= self._due:
            tree = self.parts | {"job": self.job, part: content()}
            archive.write(self.path, tree, kind="checkpoint", version=VERSION)
            end = time.monotonic()
            self._due = end + max(_MIN_SECONDS_BETWEEN_SAVES, _WORK_FOR_EACH_SAVE * (end - start))

    def _read(self) -> archive.Tree:
        saved = archive.read(self.path, kind="checkpoint", version=VERSION)
        job = saved.pop("job")
        if "reruns" not in job:  # format 1, whose fits had none
            job["reruns"] = "0" if self.job["reruns"] == "0" else "None"
            saved["began"] = {"format": 1, "reruns": 0}
        if changed := [name for name in job if job[name] != self.job.get(name)]:
            raise ValueError(
                f"The checkpoint {self.path} is from a fit with another {' and '.join(changed)}. "
                "Repeat that fit to resume it, or name another file to start afresh."
            )
        return saved
