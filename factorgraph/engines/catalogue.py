"""What can be known of the engines by name, before any is planned."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from factorgraph.engines import ENGINES
from factorgraph.engines.base import Engine, Query
from factorgraph.errors import EngineError
from factorgraph.planning.settings import RULES, Settings
from factorgraph.util.checks import check_options, rules_of, suggestion


def check_name(name: object) -> None:
    names = ["auto", *ENGINES]
    if name not in names:
        raise EngineError(
            f"there is no engine {name!r}{suggestion(name, names)}; choose from {', '.join(names)}"
        )


def engine_named(name: str) -> type[Engine]:
    check_name(name)
    return ENGINES[name]


def is_exact(name: str) -> bool:
    return name == "auto" or ENGINES[name].exact


def uses_order(name: str) -> bool:
    return name == "auto" or ENGINES[name].uses_order


def names_that_can(query: Query) -> list[str]:
    return [name for name, engine in ENGINES.items() if engine.can(query)]


def as_settings(options: Mapping[str, Any]) -> Settings:
    """Check the options that every plan has, and those of each engine."""
    own_rules = []
    if not options.keys() <= RULES.keys():
        own_rules = [rules_of(engine.Options) for engine in ENGINES.values()]
    check_options(options, dict(ChainMap(RULES, *own_rules)))
    return Settings.of(options)
