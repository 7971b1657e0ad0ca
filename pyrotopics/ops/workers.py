"""Threads that share one compiled operation."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any


class Workers:
    """The calling thread and a pool of others, which starts when it is first needed."""

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads
        self._pool: ThreadPoolExecutor | None = None

    def call(self, function: Callable[..., Any], *arguments: Iterable[Any]) -> None:
        """Make the calls of `map(function, *arguments)`, and wait for them all."""

        def work(first: int) -> None:
            for call in calls[first :: self.threads]:
                function(*call)

        calls = list(zip(*arguments, strict=False))
        futures = []
        for first in range(1, min(self.threads, len(calls))):
            self._pool = self._pool or ThreadPoolExecutor(self.threads - 1)
            futures.append(self._pool.submit(work, first))
        work(0)
        for future in futures:
            future.result()

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown()
            self._pool = None


ALONE = Workers()
