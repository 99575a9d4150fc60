"""Long runs report their progress here, for a bar and for whoever may want to stop them."""

from __future__ import annotations

import contextlib
import math
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, Self, TypeVar

from factorgraph.util import clock

T = TypeVar("T")

_CHECKS: ContextVar[tuple[Callable[[], None], ...]] = ContextVar("checks", default=())


class Progress:
    """A bar on a terminal, once the outermost long run of the main thread has taken a second."""

    _outermost: Progress | None = None

    def __init__(self, title: str, total: float) -> None:
        self._title, self._total, self._done = title, total, 0.0
        self._due = time.monotonic() + 1.0
        self._bar: Any = None

    def __enter__(self) -> Self:
        if Progress._outermost is None and threading.current_thread() is threading.main_thread():
            Progress._outermost = self
        return self

    def advance(self, amount: float = 1) -> None:
        self._done += amount
        if self._done < self._total:
            for check in _CHECKS.get():
                check()
        if Progress._outermost is not self or time.monotonic() < self._due or not on_terminal():
            return
        if threading.current_thread() is not threading.main_thread():
            return
        if self._bar is None:
            from tqdm import tqdm

            layout = "{l_bar}{bar}| {remaining} left"
            self._bar = tqdm(
                desc=self._title,
                total=self._total,
                initial=self._done,
                leave=False,
                bar_format=layout,
            )
        self._bar.update(min(self._done, self._total) - self._bar.n)

    def reach(self, done: float) -> None:
        self.advance(done - self._done)

    def each(self, items: Iterable[T], amount: float = 1) -> Iterator[T]:
        """The items, advancing after each."""
        for item in items:
            yield item
            self.advance(amount)

    def __exit__(self, *_: object) -> None:
        if Progress._outermost is self:
            Progress._outermost = None
        if self._bar is not None:
            self._bar.close()


@contextlib.contextmanager
def checking(check: Callable[[], None]) -> Iterator[None]:
    """Within this, every long run of this thread calls `check` as it advances. That may raise."""
    token = _CHECKS.set((*_CHECKS.get(), check))
    try:
        yield
    finally:
        _CHECKS.reset(token)


class _Late(Exception):
    """It carries the check that raised it, since deadlines may lie within each other."""


def by_deadline(deadline: float, work: Callable[[], T]) -> T | None:
    """None if a long run was still going at this time of `clock.now`."""

    def check() -> None:
        if deadline < math.inf and clock.now() >= deadline:
            raise _Late(check)

    try:
        with checking(check):
            return work()
    except _Late as late:
        if late.args[0] is not check:
            raise
    return None


def on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()
