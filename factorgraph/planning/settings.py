"""The options that every plan has: its limits, its threads, and its search for an order."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

from factorgraph.errors import TooExpensive
from factorgraph.planning.costs import COSTS, Costs
from factorgraph.util.checks import COUNT, POSITIVE_COUNT, Rule, is_between, option, plain, rules_of
from factorgraph.util.formatting import show_bytes, show_count

MEMORY_LIMIT = 4 * 2**30
WORK_LIMIT = 5e11
_LEAST_ROOM = 32 * 2**20  # so that a tiny limit can make a small model condition
_NO_LIMIT = {"memory_limit": 2.0**60, "work_limit": 1e300}  # finite, for arithmetic on them


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """See `factorgraph.plan` for what each means. `for_engines` holds the engines' own options."""

    restarts: int | None = option(None, COUNT.or_none())
    seed: int = option(0, COUNT)
    memory_limit: float = option(
        MEMORY_LIMIT, Rule(lambda x: is_between(x, 1), "a positive number of bytes")
    )
    work_limit: float = option(
        WORK_LIMIT, Rule(lambda x: is_between(x, 1), "a positive number of operations")
    )
    threads: int | None = option(None, POSITIVE_COUNT.or_none())
    executor: Executor | None = option(
        None, Rule(lambda x: x is None or hasattr(x, "submit"), "a concurrent.futures.Executor")
    )
    for_engines: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    costs: Costs = COSTS
    held: float = 0.0
    """The bytes that other plans already hold."""
    one_pass: bool = False
    """Whether the question needs no way back down, so that only the way up counts as work."""
    once: bool = False
    """Whether the plan is for one evidence, so that planning must pay for itself in one run."""

    @staticmethod
    def of(options: Mapping[str, Any]) -> Settings:
        """From options that have been checked."""
        ours = {name: value for name, value in options.items() if name in RULES}
        theirs = {name: value for name, value in options.items() if name not in RULES}
        for name in _NO_LIMIT.keys() & ours.keys():
            ours[name] = float(min(plain(ours[name]), _NO_LIMIT[name]))
        return Settings(**ours, for_engines=theirs)

    def options(self) -> dict[str, Any]:
        """The way back from `of`, but for the executor, which belongs to its process."""
        return {name: getattr(self, name) for name in RULES if name != "executor"} | {
            **self.for_engines
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return Settings.of, (self.options(),)

    def but(self, **changes: Any) -> Settings:
        """As `dataclasses.replace`, which would take a tenth of a small query's time."""
        twin = object.__new__(Settings)
        vars(twin).update(vars(self), **changes)
        return twin

    def beside(self, plan_bytes: float) -> Settings:
        """For a further plan, which shares the memory with one of this size."""
        return self.but(held=self.held + plan_bytes) if plan_bytes else self

    @property
    def roomy_cells(self) -> float:
        """Tables with fewer cells than this in all are well within both limits."""
        return min(self.memory_limit / 64, self.work_limit / 100)

    def room_beside(self, plan_bytes: float) -> float:
        """A query may work in up to the limit, and together with the plan take twice that."""
        together = max(2 * self.memory_limit, _LEAST_ROOM)
        return min(self.memory_limit, together - self.held - plan_bytes)

    def excess(self, operations: float, peak_bytes: float, plan_bytes: float = 0) -> str | None:
        """How these costs pass the limits, if they do."""
        parts = []
        if peak_bytes > self.memory_limit:
            parts.append(
                f"{show_bytes(peak_bytes)} of memory (memory_limit is "
                f"{show_bytes(self.memory_limit)})"
            )
        elif plan_bytes and peak_bytes > self.room_beside(plan_bytes):
            parts.append(
                f"about {show_bytes(self.held + plan_bytes + peak_bytes)} of memory with its plan "
                f"(memory_limit is {show_bytes(self.memory_limit)}, and allows twice that)"
            )
        if operations > self.work_limit:
            parts.append(
                f"{show_count(operations)} operations (work_limit is {show_count(self.work_limit)})"
            )
        return " and ".join(parts) or None

    def check(self, what: str, operations: float, peak_bytes: float, plan_bytes: float = 0) -> None:
        if excess := self.excess(operations, peak_bytes, plan_bytes):
            raise TooExpensive(f"{what} would need {excess}")


RULES = rules_of(Settings)
