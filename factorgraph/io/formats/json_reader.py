"""From a parsed document of our JSON to a graph, checking all that inference relies on."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np

from factorgraph.errors import ModelError
from factorgraph.graph.factor_graph import FactorGraph, stores_to_edit
from factorgraph.graph.factor_store import Constraint, Group
from factorgraph.graph.kinds import KINDS
from factorgraph.graph.kinds.base import Kind
from factorgraph.graph.table_input import MAX_SCOPE, as_floats, as_logs
from factorgraph.io.formats.json_values import decode
from factorgraph.io.parsing.source import MAX_ENTRIES
from factorgraph.util.arrays import Floats, Ints
from factorgraph.util.checks import listing, suggestion
from factorgraph.util.labels import MAX_STATES, States, as_name, as_states
from factorgraph.util.sets import difference

VERSIONS = (1, 2)
_REQUIRED = ("format", "version", "states", "variables", "tables", "factors")

_TYPES = {list: "a list", dict: "an object", str: "text", bool: "true or false", int: "an integer"}


class Reader:
    """Reads one document. After a ModelError, `at` has the keys that lead to the fault."""

    def __init__(self) -> None:
        self.at: tuple[Any, ...] = ()
        self._graph = FactorGraph()
        self._variables, self._factors = stores_to_edit(self._graph)
        self._states: list[States] = []
        self._tables: list[range] = []  # where each lies among the values
        self._kinds: list[tuple[Kind, int]] = []  # each with its start among the values
        self._version = 1
        self._sizes: list[int] = []
        self._all_states = 0
        self._constrained: set[int] = set()  # factors
        self._defined: set[int] = set()  # helpers
        self._checked: set[tuple[int, int]] = set()  # the start and width of constraints' tables
        self._grouped = 0  # the end of the last group

    def read(self, document: Any) -> FactorGraph:
        if not isinstance(document, dict) or document.get("format") != "factorgraph":
            raise ModelError('this JSON is not a model of ours: it lacks "format": "factorgraph"')
        version = document.get("version")
        if type(version) is not int or version not in VERSIONS:
            self.at = ("version",)
            raise ModelError(f"this release reads version 1 or 2, not {reprlib.repr(version)}")
        self._version = version
        _fields(document, _REQUIRED, ("attrs", "constraints", "groups", *["kinds"] * (version > 1)))
        self.at = ("attrs",)
        self._graph.attrs = _attrs(document)
        self._each(document, "states", self._add_states)
        self._each(document, "variables", self._add_variable)
        self._each(document, "tables", self._add_table)
        self._each(document, "kinds", self._add_kind)
        self._each(document, "factors", self._add_factor)
        self._each(document, "constraints", self._add_constraint)
        self._check_helpers()
        self._each(document, "groups", self._add_group)
        return self._graph

    def _each(self, document: dict[str, Any], section: str, add: Callable[[Any], None]) -> None:
        self.at = (section,)
        for i, entry in enumerate(_typed(document.get(section, []), list, "it")):
            self.at = (section, i)
            add(entry)

    def _add_states(self, entry: Any) -> None:
        labels = entry if type(entry) is int else decode(_typed(entry, list, "it"))
        self._states.append(as_states(labels, "a variable"))

    def _add_variable(self, entry: Any) -> None:
        _fields(entry, ("name", "states"), ("attrs",))
        states = self._states[_below(entry["states"], len(self._states), "states")]
        self._all_states += states.size
        if self._all_states > MAX_ENTRIES:
            raise ModelError(f"the states in all pass the limit of {MAX_ENTRIES:,}")
        if "attrs" in entry:
            self._variables.attrs[len(self._sizes)] = _attrs(entry)
        if entry["name"] is None:
            self._variables.add_helpers(1, states)
        else:
            self._variables.add([as_name(decode(entry["name"]))], states)
        self._sizes.append(states.size)

    def _add_table(self, entry: Any) -> None:
        logs, values = as_logs(_floats(entry, "a table"), logs=True), self._factors.values
        self._tables.append(range(values.size, values.size + len(logs)))
        values.extend(logs, len(logs))

    def _add_kind(self, entry: Any) -> None:
        name = _typed(entry, dict, "it").get("kind")
        if not isinstance(name, str) or name not in KINDS:
            raise ModelError(f"kind must be one of {listing(KINDS)}, not {reprlib.repr(name)}")
        _fields(entry, ("kind", "shape", *KINDS[name].FIELDS), ())
        shape = _whole_numbers(entry["shape"], "shape")
        if not shape.all():
            raise ModelError("every axis of its shape needs a state")
        fields = {
            field: _FIELD_READERS[holds](entry[field], field)
            for field, holds in KINDS[name].FIELDS.items()
        }
        kind = KINDS[name](tuple(shape.tolist()), **fields)
        self._kinds.append((kind, self._factors.values.size))
        self._factors.values.extend(kind.stored, len(kind.stored))

    def _add_factor(self, entry: Any) -> None:
        store = self._factors
        id = len(self._factors)
        if entry is None:
            store.add([], np.zeros(1))
            store.removed[id] = ()
            store.hidden.add(id)
            return
        has_kind = self._version > 1 and "kind" in _typed(entry, dict, "it")
        _fields(entry, ("scope", "kind" if has_kind else "table"), ("name", "attrs"))
        scope = self._scope(entry["scope"])
        shape = [self._sizes[v] for v in scope]
        start = self._kind_of(id, entry, shape) if has_kind else self._table_of(entry, shape)
        store.check_name(entry.get("name"))
        store.add_sharing(scope, start)
        store.set_name(id, entry.get("name"))
        if "attrs" in entry:
            store.attrs[id] = _attrs(entry)

    def _table_of(self, entry: dict[str, Any], shape: list[int]) -> int:
        """Returns its start, as `_kind_of` does."""
        if len(shape) > MAX_SCOPE:
            raise ModelError(f"a scope holds at most {MAX_SCOPE} variables, not {len(shape)}")
        table = self._tables[_below(entry["table"], len(self._tables), "table")]
        if math.prod(shape) != len(table):
            raise ModelError(f"its table has {len(table):,} entries, but its shape is {shape}")
        return table.start

    def _kind_of(self, id: int, entry: dict[str, Any], shape: list[int]) -> int:
        kind, start = self._kinds[_below(entry["kind"], len(self._kinds), "kind")]
        if kind.shape != tuple(shape):
            raise ModelError(
                f"its kind has the shape [{listing(kind.shape)}], but its scope [{listing(shape)}]"
            )
        self._factors.kinds[id] = kind
        return start

    def _add_constraint(self, entry: Any) -> None:
        _fields(entry, ("kind", "scope", "first", "count"), ())
        store = self._factors
        ids = self._ids(entry)
        scope = self._scope(entry["scope"])
        if not ids or not store.hidden.isdisjoint(ids) or not self._constrained.isdisjoint(ids):
            raise ModelError("a constraint needs one or more factors of its own")
        if None in self._variables.named(scope) or any(id in store.names for id in ids[1:]):
            raise ModelError(
                "its scope must have only named variables, and only its first factor a name"
            )
        if len(ids) == 1 and list(store.scope(ids.start)) != scope:
            raise ModelError("a constraint of one factor must have that factor's scope")
        known = set(scope)
        for id in ids:
            self._check_part(id, known)
        self._constrained.update(ids)
        store.add_constraint(Constraint(_typed(entry["kind"], str, "kind"), tuple(scope), ids))

    def _check_part(self, id: int, known: set[int]) -> None:
        """A part may bring in one new helper, last in its scope, and must then decide its state."""
        if id in self._factors.kinds:
            raise ModelError(f"factor {id} must have a table, as every part of a constraint does")
        scope = self._factors.scope(id)
        width = 1
        if scope and self._variables.names[scope[-1]] is None and scope[-1] not in self._defined:
            self._defined.add(scope[-1])
            known.add(scope[-1])
            width = self._sizes[scope[-1]]
        if not known.issuperset(scope):
            raise ModelError(f"factor {id} is on a variable that is not the constraint's")
        key = (int(self._factors.starts.array[id]), width)
        if key not in self._checked:
            self._checked.add(key)
            table = self._factors.table(id, self._variables.sizes.array).reshape(-1, width)
            if ((table != 0) & (table > -np.inf)).any() or (table == 0).sum(axis=1).max() > 1:
                raise ModelError(
                    f'factor {id} must hold only 0 and "-inf", and leave a new helper one state'
                )

    def _check_helpers(self) -> None:
        helpers = np.array([name is None for name in self._variables.names], bool)
        scopes = self._factors.scopes
        for id in difference(scopes.owners()[helpers[scopes.items]], list(self._constrained)):
            self.at = ("factors", int(id))
            raise ModelError("only a constraint's factors may be on a variable without a name")
        for v in difference(helpers.nonzero()[0], list(self._defined)).tolist():
            if self._sizes[v] > 1:
                self.at = ("variables", v)
                raise ModelError("a variable needs a name, unless a constraint decides its state")

    def _add_group(self, entry: Any) -> None:
        _fields(entry, ("first", "count", "shape", "tied"), ("name", "apart"))
        store = self._factors
        ids = self._ids(entry)
        shape = entry["shape"]
        tied = _typed(entry["tied"], bool, "tied")
        if ids.start < self._grouped or not self._constrained.isdisjoint(ids):
            raise ModelError(
                "groups must come in order, apart from each other and from constraints"
            )
        self._grouped = ids.stop
        if tied or shape is not None:
            shape = tuple(_below(n, MAX_ENTRIES, "shape") for n in _typed(shape, list, "shape"))
        group = Group(ids, shape, tied, entry.get("name"))
        if self._version == 1 and not _fits_version_1(group):
            raise ModelError("its shape is past the limit")
        untied = {_typed(f, int, "apart") for f in _typed(entry.get("apart", []), list, "apart")}
        if not all(f in ids for f in untied):
            raise ModelError("apart must list factors of the group")
        members = [f for f in ids if f not in store.hidden and not (tied and f in untied)]
        if shape is not None and {self._shape(f) for f in members} - {shape}:
            raise ModelError(f"its factors must all have the shape {list(shape)}")
        if tied and len(set(store.starts.array[members].tolist())) > 1:
            raise ModelError("the factors of a tied group must share one table")
        store.check_name(entry.get("name"))
        store.untied |= untied
        store.add_group(group)

    def _shape(self, id: int) -> tuple[int, ...]:
        return tuple(self._sizes[v] for v in self._factors.scope(id))

    def _scope(self, value: Any) -> list[int]:
        scope = [_below(v, len(self._sizes), "a variable") for v in _typed(value, list, "scope")]
        if len(set(scope)) < len(scope):
            raise ModelError("a variable is in the scope twice")
        return scope

    def _ids(self, entry: dict[str, Any]) -> range:
        first = _below(entry["first"], len(self._factors) + 1, "first")
        return range(first, first + _below(entry["count"], len(self._factors) - first + 1, "count"))


def _fits_version_1(group: Group) -> bool:
    """Only kinds make a group of a larger shape, which it keeps when they have left it."""
    shape = group.shape or ()
    return len(shape) <= MAX_SCOPE and math.prod(shape) <= MAX_ENTRIES


def _floats(entry: Any, what: str) -> Floats:
    if not {*map(type, _typed(entry, list, what))} <= {float, int}:
        entry = [-math.inf if value == "-inf" else value for value in entry]
        for value in entry:
            if type(value) not in (float, int):
                raise ModelError(f'expected a number or "-inf", found {reprlib.repr(value)}')
    return as_floats(entry)


def _whole_numbers(entry: Any, what: str) -> Ints:
    listed = _typed(entry, list, what)
    return np.array([_below(each, MAX_STATES + 1, what) for each in listed], np.int64)


def _text(entry: Any, what: str) -> Any:
    return np.array(_typed(entry, str, what))


_FIELD_READERS: dict[type, Callable[[Any, str], Any]] = {
    float: _floats,
    int: _whole_numbers,
    str: _text,
}


def _fields(entry: Any, required: tuple[str, ...], optional: tuple[str, ...]) -> None:
    known = required + optional
    for key in _typed(entry, dict, "it"):
        if key not in known:
            raise ModelError(f"there is no field {reprlib.repr(key)}{suggestion(key, known)}")
    for key in required:
        if key not in entry:
            raise ModelError(f"the field {key!r} is missing")


def _typed(value: Any, kind: type, what: str) -> Any:
    if type(value) is not kind:
        raise ModelError(f"{what} must be {_TYPES[kind]}, not {reprlib.repr(value)}")
    return value


def _below(value: Any, end: int, what: str) -> int:
    if type(value) is not int or not 0 <= value < end:
        raise ModelError(f"{what} must be a whole number below {end:,}, not {reprlib.repr(value)}")
    return value


def _attrs(entry: dict[str, Any]) -> dict[str, Any]:
    attrs: dict[str, Any] = _typed(decode(entry.get("attrs", {})), dict, "attrs")
    return attrs
