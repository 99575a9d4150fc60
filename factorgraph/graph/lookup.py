"""From a name, an id or a view, possibly of a copy, to a factor or group in a graph's stores."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from factorgraph.errors import ModelError
from factorgraph.graph.factor_store import FactorStore, Group
from factorgraph.graph.variable_store import VariableStore
from factorgraph.graph.views import Factor, FactorGroup, origin_of
from factorgraph.util.checks import listing, suggestion

Selection: TypeAlias = Factor | FactorGroup | str | int


def is_several(what: object) -> TypeGuard[Iterable[Any]]:
    """Whether it lists selections, as a list or a slice of `factors` does. A group is one."""
    listed = isinstance(what, Iterable) and getattr(what, "ndim", 1) > 0
    return listed and not isinstance(what, str | bytes | FactorGroup)


def locate(variables: VariableStore, factors: FactorStore, what: Selection) -> int | Group:
    """The id of a factor, or the record of a group."""
    if isinstance(what, Factor | FactorGroup):
        return _counterpart(variables, factors, what)
    if isinstance(what, str):
        if what not in factors.index:
            raise ModelError(f"there is no factor {what!r}{suggestion(what, factors.index)}")
        return factors.index[what]
    if not isinstance(what, int | np.integer) or isinstance(what, bool):
        raise ModelError(f"expected a Factor, a group of factors or a factor's name, not {what!r}")
    if what in factors.removed:
        raise ModelError(f"factor {what} has been removed")
    if not 0 <= what < len(factors) or what in factors.hidden:
        raise ModelError(f"there is no factor {what}")
    return int(what)


def _counterpart(
    variables: VariableStore, factors: FactorStore, view: Factor | FactorGroup
) -> int | Group:
    """A view stands for the factors here that descend from the same call, or else for twins."""
    their_variables, theirs, found = origin_of(view)
    if theirs.lineage is factors.lineage and len(theirs) == len(factors) and isinstance(found, int):
        return locate(variables, factors, found)  # It is of this graph, or of its frozen form.
    own = found.ids if isinstance(found, Group) else range(found, found + 1)
    ids = factors.lineage.find(len(factors), theirs.lineage, own)
    if ids is None:
        ours = _contents(variables, factors, own)
        other = _contents(their_variables, theirs, own)
        if ours != other:
            raise ModelError(
                f"{view!r} is not in this graph, or was added after inference was planned"
            )
        ids = own
    elif len(ids) and len(theirs) < len(factors):
        _check_is_single(view, factors, ids.start, own.start)
    if not isinstance(found, Group):
        return locate(variables, factors, ids.start)
    alike = [group for group in factors.groups_at(ids) if group.shape == found.shape]
    if not alike:
        raise ModelError(f"{view!r} has been removed")
    return found if found in alike else alike[0]  # only empty groups share a place


def _check_is_single(view: Factor | FactorGroup, factors: FactorStore, id: int, own: int) -> None:
    """Refuse a view of which a merge with a copy has since made two factors."""
    theirs = origin_of(view)[1]
    copies = factors.lineage.copies_of(len(factors), id)
    if len(copies) > len(theirs.lineage.copies_of(len(theirs), own)):
        raise ModelError(
            f"this graph was merged with its copy, so {view!r} has become the factors at the ids "
            f"{listing(copies)}; take the one that you mean from the merged graph"
        )


def _contents(variables: VariableStore, factors: FactorStore, ids: range) -> list[object]:
    """What makes factors twins, as in a graph that was built again or read from a file."""

    def numbers(f: int) -> object:
        if f in factors.kinds:
            return factors.kinds[f].fingerprint()
        return factors.table(f, variables.sizes.array).tobytes()

    return [
        (variables.named(factors.scope(f)), factors.names.get(f), numbers(f))
        for f in ids
        if f < len(factors) and f not in factors.removed
    ]
