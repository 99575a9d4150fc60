"""What can be known of the engines by name, before any is planned."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from factorgraph.engines import ENGINES
from factorgraph.engines.base import Engine
from factorgraph.errors import EngineError, warn
from factorgraph.planning.costs import Costs
from factorgraph.planning.settings import RULES, Settings
from factorgraph.util.checks import check_options, rules_of, suggestion

_DEFAULTS = Settings()


def check_name(name: object) -> None:
    names = ["auto", *ENGINES]
    if not isinstance(name, str) or name not in names:
        raise EngineError(
            f"there is no engine {name!r}{suggestion(name, names)}; choose from {', '.join(names)}"
        )


def engine_named(name: str) -> type[Engine]:
    check_name(name)
    return ENGINES[name]


def is_exact(name: str) -> bool:
    return name == "auto" or ENGINES[name].exact


def need_exact(name: str, query: str) -> None:
    """An approximate engine takes only the queries that it has a method for."""
    if not is_exact(name) and not ENGINES[name].can(query):
        others = "".join(f"; {n} has it too" for n in names_that_can(query) if not is_exact(n))
        raise EngineError(f"{query} needs an exact engine, and {name} is approximate{others}")


def uses_order(name: str) -> bool:
    return name == "auto" or ENGINES[name].uses_order


def names_that_can(query: str) -> list[str]:
    return [name for name, engine in ENGINES.items() if engine.can(query)]


def as_settings(options: Mapping[str, Any]) -> Settings:
    """Check the options that every plan has, and those of each engine."""
    if not options:
        return _DEFAULTS
    if isinstance(costs := options.get("costs"), Costs):  # Only tests can name that class.
        rest = {name: value for name, value in options.items() if name != "costs"}
        return as_settings(rest).but(costs=costs)
    own_rules = []
    if not options.keys() <= RULES.keys():
        own_rules = [rules_of(engine.Options) for engine in ENGINES.values()]
    check_options(options, dict(ChainMap(RULES, *own_rules)))
    return Settings.of(options)


def unused_options(name: str, order: Any, options: Mapping[str, Any]) -> list[str]:
    """Which of these options, and the order, would make no difference to the engine."""
    own = {} if name == "auto" else rules_of(ENGINES[name].Options)
    unused = [option for option in options if option not in {*RULES, *own, "costs"}]
    named = isinstance(order, str)
    if not uses_order(name) and not (named and order == "auto"):
        unused.append("order")
    if not (uses_order(name) and named):
        idle = ["restarts"] if name != "auto" and ENGINES[name].uses_seed else ["restarts", "seed"]
        unused += [option for option in idle if options.get(option) is not None]
    return unused


def warn_of_unused(unused: list[str], engines: str) -> None:
    if unused:
        verb = "makes" if len(unused) == 1 else "make"
        warn(f"{', '.join(f'{option}=' for option in unused)} {verb} no difference to {engines}")
