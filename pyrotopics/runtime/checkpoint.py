"""What an interrupted chain resumes from, and when it is saved."""

import time
from collections.abc import Callable

from pyrotopics.archive import Tree
from pyrotopics.messages import warn

_MIN_SECONDS_BETWEEN_SAVES = 2.0
_WORK_FOR_EACH_SAVE = 20  # so that saving takes at most a twentieth of the time


class Checkpoint:
    """The contents of one chain's file.

    Args:
        parts: the "job", the "num_reruns" with which the fit began, and whatever was saved
            before: the chain's "state", and in the first chain's file the "consensus".
        write: puts such parts in the file.
    """

    def __init__(self, parts: Tree, write: Callable[[Tree], None]) -> None:
        self.parts, self._write = parts, write
        self._due, self._has_failed = 0.0, False

    def save(
        self, content: Callable[[], Tree], part: str = "state", *, force: bool = False
    ) -> None:
        """Write `content()` as this part, if enough time has passed. A failure stops no fit."""
        start = time.monotonic()
        if not force and start < self._due:
            return
        tree = self.parts | {part: content()}
        try:
            self._write(tree)
        except OSError as error:
            if not self._has_failed:
                warn(
                    f"The checkpoint could not be written ({error}). The fit goes on and tries "
                    "again. If it is interrupted, it resumes from the last save that succeeded."
                )
            self._has_failed = True
        end = time.monotonic()
        self._due = end + max(_MIN_SECONDS_BETWEEN_SAVES, _WORK_FOR_EACH_SAVE * (end - start))
