"""The options of a plan, checked once."""

from __future__ import annotations

import dataclasses
import math
from concurrent.futures import Executor
from numbers import Real
from typing import Any

from factorgraph.errors import ModelError, TooExpensive
from factorgraph.util.checks import is_count, suggestion
from factorgraph.util.formatting import show_bytes, show_count

MEMORY_LIMIT = 4 * 2**30
WORK_LIMIT = 5e11


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """See `factorgraph.plan` for what each means."""

    restarts: int | None = None
    seed: int = 0
    memory_limit: float = MEMORY_LIMIT
    work_limit: float = WORK_LIMIT
    threads: int | None = None
    executor: Executor | None = None
    damping: float = 0.5
    tolerance: float = 1e-8
    max_sweeps: int = 1000
    schedule: str = "flooding"

    @staticmethod
    def of(**options: Any) -> Settings:
        for name, value in options.items():
            if name not in _RULES:
                raise ModelError(f"there is no option {name!r}{suggestion(name, _RULES)}")
            accepts, expected = _RULES[name]
            if not accepts(value):
                raise ModelError(f"{name} must be {expected}, not {value!r}")
        return Settings(**options)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "executor": None}  # an executor belongs to its process

    def excess(self, operations: float, peak_bytes: float) -> str | None:
        """How these costs pass the limits, if they do."""
        parts = []
        if peak_bytes > min(self.memory_limit, 2.0**60):
            parts.append(
                f"{show_bytes(peak_bytes)} of memory (memory_limit is "
                f"{show_bytes(self.memory_limit)})"
            )
        if operations > self.work_limit or math.isinf(operations):
            parts.append(
                f"{show_count(operations)} operations (work_limit is {show_count(self.work_limit)})"
            )
        return " and ".join(parts) or None

    def check(self, what: str, operations: float, peak_bytes: float) -> None:
        if excess := self.excess(operations, peak_bytes):
            raise TooExpensive(f"{what} would need {excess}; ask for less, or raise the limit")


def _is_between(value: Any, least: float, most: float = math.inf) -> bool:
    return isinstance(value, Real) and least <= float(value) <= most


_RULES: dict[str, tuple[Any, str]] = {
    "restarts": (lambda x: x is None or is_count(x), "None or a whole number"),
    "seed": (is_count, "a whole number"),
    "memory_limit": (lambda x: _is_between(x, 1), "a positive number of bytes"),
    "work_limit": (lambda x: _is_between(x, 1), "a positive number of operations"),
    "threads": (lambda x: x is None or is_count(x, 1), "None or a positive whole number"),
    "executor": (lambda x: x is None or hasattr(x, "submit"), "a concurrent.futures.Executor"),
    "damping": (lambda x: _is_between(x, 0, 1) and x < 1, "at least 0 and below 1"),
    "tolerance": (lambda x: _is_between(x, 0), "at least 0"),
    "max_sweeps": (lambda x: is_count(x, 1), "a positive whole number"),
    "schedule": (lambda x: x in ("flooding", "sequential"), "'flooding' or 'sequential'"),
}
