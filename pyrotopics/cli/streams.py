"""Standard output and error that cannot end a command, so that its results are still written."""

import errno
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

# The reader has gone: `head` has seen enough (EINVAL on Windows), or the terminal was closed.
_NO_READER = (errno.EPIPE, errno.EINVAL, errno.EIO, errno.EBADF)


class _Stream:
    """Passes text on until that fails, and then drops it. A closed stream is None."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream or io.StringIO()
        self.error: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Any, *arguments: str) -> None:
        if self.error is None:
            try:
                action(*arguments)
            except OSError as error:
                self.error = error


@contextmanager
def steady_streams() -> Iterator[None]:
    """Output that was lost to another cause, such as a full disk, is an error at the end."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # words may be in any script
    output: Any = _Stream(sys.stdout)
    errors: Any = _Stream(sys.stderr)
    with redirect_stdout(output), redirect_stderr(errors):
        yield
        output.flush()
    if output.error and output.error.errno not in _NO_READER:
        raise OSError(output.error.errno, output.error.strerror, "standard output")
