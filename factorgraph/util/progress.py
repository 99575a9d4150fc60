"""Long runs report their progress here, for a bar and for whoever may want to stop them."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, Self, TypeVar

T = TypeVar("T")

_CHECK: ContextVar[Callable[[], None] | None] = ContextVar("check", default=None)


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
        if (check := _CHECK.get()) is not None and self._done < self._total:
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
    token = _CHECK.set(check)
    try:
        yield
    finally:
        _CHECK.reset(token)


def on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()
