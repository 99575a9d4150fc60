"""Threads and executors."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from functools import cache
from typing import Any, TypeVar

from factorgraph.errors import ModelError
from factorgraph.util.arrays import Floats

T = TypeVar("T")
R = TypeVar("R")

SLICE = 100_000_000
"""Operations that one kernel call may take: Ctrl-C and progress bars wait for it to return."""

_IN_FLIGHT = 64
_thread = threading.local()


def cores() -> int:
    """The cores that this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process id, since a forked child inherits a pool but not its threads."""
    return ThreadPoolExecutor(max(cores(), 4), "factorgraph", _enlist)


def _enlist() -> None:
    _thread.pooled = True


def in_threads(function: Callable[[T], R], items: Sequence[T], threads: int | None) -> list[R]:
    """`[function(item) for item in items]` on up to `threads` threads, the caller's among them."""
    count = min(len(items), threads or cores())
    if count <= 1 or hasattr(_thread, "pooled"):
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = deque(range(len(items)))

    def work() -> None:
        while True:
            try:
                i = waiting.popleft()
            except IndexError:
                return
            results[i] = function(items[i])

    workers = [_pool(os.getpid()).submit(work) for _ in range(count - 1)]
    try:
        work()
    finally:
        waiting.clear()
        started = [worker for worker in workers if not worker.cancel()]
        wait(started)
    for worker in started:
        worker.result()
    return results


def in_pieces(
    function: Callable[[slice], R], count: int, threads: int | None, piece: int = 2**18
) -> list[R]:
    """`in_threads` on slices of `range(count)`, for a pass over large arrays.

    Much of such a pass may go on touching fresh pages, which threads also do side by side.
    """
    return in_threads(function, [slice(i, i + piece) for i in range(0, count, piece)], threads)


def fill_in_pieces(values: Floats, value: float, threads: int | None) -> None:
    in_pieces(lambda part: values[part].fill(value), len(values), threads, 2**20)


def completed(steps: Generator[Any, None, R]) -> R:
    """The result of work that pauses by yielding."""
    try:
        while True:
            next(steps)
    except StopIteration as end:
        result: R = end.value
        return result


def in_executor(
    function: Callable[[T], R], items: Iterable[T], executor: Executor | None
) -> Iterator[R]:
    """`map(function, items)` in order, with few enough results pending to bound their memory."""
    if executor is None or hasattr(_thread, "in_task"):  # Nested tasks could wait for each other.
        yield from map(function, items)
        return
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(_submitted(function, item, executor))
            if len(pending) >= _IN_FLIGHT:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _as_task(function: Callable[[T], R], item: T) -> R:
    _thread.in_task = True
    try:
        return function(item)
    finally:
        del _thread.in_task


def _submitted(function: Callable[[T], R], item: T, executor: Executor) -> Future[R]:
    """Queries are lazy, so one may come after its executor has shut down. Then it runs here."""
    try:
        return executor.submit(_as_task, function, item)
    except Exception as error:
        if isinstance(error, BrokenExecutor) or not isinstance(error, RuntimeError):
            raise ModelError(f"the executor takes no more work: {error!r}") from error
    done: Future[R] = Future()
    done.set_result(function(item))
    return done
