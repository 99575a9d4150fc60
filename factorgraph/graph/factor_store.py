"""A graph's factors, as flat arrays."""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from factorgraph.errors import ModelError
from factorgraph.graph.kinds import KINDS
from factorgraph.graph.kinds.base import Kind, worst_row
from factorgraph.graph.lineage import Lineage, Run
from factorgraph.graph.store import Store
from factorgraph.util.arrays import Column, Floats, Ints, Ragged


class Constraint(NamedTuple):
    """Parts, stored as factors, that users see as one factor on `scope` with the first's id.

    Every entry of their tables is 0 or -inf. A helper first appears last in a part's scope, where
    the variables before it leave it at most one state. A lowered graph also has one for each chain
    that a kind became, which may have any weights.
    """

    kind: str
    scope: tuple[int, ...]
    ids: range


class Group(NamedTuple):
    """The factors of one bulk call. `shape` is that of each table, or None if they differ."""

    ids: range
    shape: tuple[int, ...] | None
    tied: bool
    name: str | None = None


class FactorStore(Store):
    """Factors by id. Factor f's log table starts at `values[starts[f]]`; tied ones share it.

    A removed factor stays in the columns as the constant 1, so that no id moves. A factor in
    `kinds` has no table there, but only its kind's `stored` values; see `graph/lowering.py`.
    """

    # These two belong to lowered graphs.
    listed: Mapping[int, Ints] = {}
    """The (entries, axes) cells of the factors whose values are entries. Other cells weigh 0."""
    soft: Mapping[int, int] = {}
    """Each chain whose helpers don't follow from the named variables -> the factor that it is."""

    def __init__(self) -> None:
        self.scope_ptr = Column(np.zeros(1, np.int64))
        self.scope_items = Column(np.empty(0, np.int64))
        self.starts = Column(np.empty(0, np.int64))
        self.values = Column(np.empty(0))
        self.names: dict[int, str] = {}
        self.index: dict[str, int | Group] = {}
        self.attrs = {}
        self.groups: list[Group] = []  # in the order of their ids
        self.constraints: dict[int, Constraint] = {}
        self.kinds: dict[int, Kind] = {}
        self.hidden: set[int] = set()  # removed factors, and a constraint's later parts
        self.removed: dict[int, tuple[int, ...]] = {}  # the scopes that they had
        self.untied: set[int] = set()  # given a table of their own, so no longer in a tie
        self.lineage = Lineage().branched(0)
        self._readers: Column | None = None
        self._by_checksum: dict[int, int] = {}

    def copy(self) -> Self:
        twin = super().copy()
        twin.lineage = self.lineage.branched(len(self))
        twin._readers = None
        return twin

    def _pickled_fields(self) -> tuple[Any, ...]:
        columns = self.scope_ptr, self.scope_items, self.starts, self.values
        return (
            *(column.array for column in columns),
            self.names,
            {name: tuple(x) if isinstance(x, Group) else x for name, x in self.index.items()},
            list(map(tuple, self.constraints.values())),
            list(map(tuple, self.groups)),
            self.hidden,
            self.removed,
            self.untied,
            list(map(tuple, self.lineage.runs)),
            [(kind.name, kind.shape, kind.fields, ids) for kind, ids in self.by_kind().items()],
        )

    def __getstate__(self) -> dict[str, Any]:
        """An executor is sent lowered graphs too."""
        lowered = {name: vars(self)[name] for name in ("listed", "soft") if name in vars(self)}
        return super().__getstate__() | lowered

    def _set_pickled_fields(self, *fields: Any) -> None:
        self.scope_ptr, self.scope_items, self.starts, self.values = map(Column, fields[:4])
        self.names, index, constraints, groups = fields[4:8]
        self.hidden, self.removed, self.untied, runs, kinds = fields[8:]
        self.kinds = {}
        for name, shape, own, ids in kinds:
            self.kinds |= dict.fromkeys(ids, KINDS[name](shape, **own))
        self.index = {name: Group(*x) if isinstance(x, tuple) else x for name, x in index.items()}
        self.constraints = {each.ids.start: each for each in map(Constraint._make, constraints)}
        self.groups = list(map(Group._make, groups))
        self.lineage = Lineage(tuple(map(Run._make, runs))).branched(len(self))
        self.attrs, self._readers, self._by_checksum = {}, None, {}

    def __len__(self) -> int:
        return self.starts.size

    @property
    def scopes(self) -> Ragged:
        return Ragged(self.scope_ptr.array, self.scope_items.array)

    def by_kind(self) -> dict[Kind, list[int]]:
        """The factors that have each kind object. Tied ones share it."""
        found: dict[Kind, list[int]] = {}
        for id, kind in self.kinds.items():
            found.setdefault(kind, []).append(id)
        return found

    def cells(self, sizes: Ints) -> Ints:
        """How many of the values each factor has."""
        cells = self.scopes.products(sizes)
        for id, kind in self.kinds.items():
            cells[id] = len(kind.stored)
        for id, entries in self.listed.items():
            cells[id] = len(entries)
        return cells.astype(np.int64)

    def caption(self, id: int) -> str | None:
        """What a constraint demands; None for any other factor."""
        if id in self.constraints:
            return self.constraints[id].kind
        kind = self.kinds.get(id)
        return kind.caption if kind is not None and kind.is_constraint else None

    def add(self, scope: list[int], log_table: Floats, kind: Kind | None = None) -> None:
        if kind is not None:
            self.kinds[len(self)] = kind
        self.add_sharing(scope, self.values.size)
        self.values.extend(log_table, len(log_table))

    def add_or_share(self, scope: list[int], logs: Floats, kind: Kind | None = None) -> None:
        """As `add`, but an equal table that came this way is not stored again.

        A dense table comes in its own shape. The factors stay independent: neither is in a tie.
        """
        checksum = hash((logs.shape, logs.tobytes())) if kind is None else kind.checksum
        twin = self._by_checksum.get(checksum)
        if twin is None or not self._still_has(twin, logs, kind):
            self._by_checksum[checksum] = len(self)
            self.add(scope, logs.ravel(), kind)
            return
        if kind is not None:
            self.kinds[len(self)] = self.kinds[twin]
        self.add_sharing(scope, self.starts.array[twin])
        self._readers = None

    def _still_has(self, id: int, logs: Floats, kind: Kind | None) -> bool:
        """The factor may have been replaced or removed since."""
        own = self.kinds.get(id)
        if own is not None and kind is not None:
            return own is kind or own.fingerprint() == kind.fingerprint()
        if own is not kind or id in self.removed:
            return False
        start = self.starts.array[id]
        return self.values.array[start : start + logs.size].tobytes() == logs.tobytes()

    def add_sharing(self, scope: list[int], start: int) -> None:
        """Add a factor that reads the table at `start`."""
        self.scope_items.extend(scope, len(scope))
        self.scope_ptr.append(self.scope_items.size)
        self.starts.append(start)

    def add_all(
        self, scopes: Ragged, starts: Ints, log_tables: Floats, kinds: Mapping[int, Kind] = {}
    ) -> None:
        """`kinds` counts from the first of these factors."""
        self.kinds.update({len(self) + i: kind for i, kind in kinds.items()})
        self.scope_ptr.extend(scopes.ptr[1:] + self.scope_items.size, scopes.size)
        self.scope_items.extend(scopes.items, len(scopes.items))
        self.starts.extend(starts + self.values.size, scopes.size)
        self.values.extend(log_tables, len(log_tables))

    def add_group(self, group: Group) -> None:
        self.groups.append(group)
        if group.name is not None:
            self.index[group.name] = group

    def add_constraint(self, constraint: Constraint) -> None:
        self.constraints[constraint.ids.start] = constraint
        self.hidden.update(constraint.ids[1:])

    def set_name(self, id: int, name: str | None) -> None:
        if name is not None:
            self.names[id], self.index[name] = name, id

    def check_name(self, name: object) -> None:
        if name is not None and not isinstance(name, str):
            raise ModelError("a factor's name must be a str")
        if name in self.index:
            raise ModelError(f"there is already a factor or group named {name!r}")

    def set_tables(
        self, ids: Ints, starts: Ints, log_tables: Floats, kinds: Mapping[int, Kind] = {}
    ) -> None:
        """Give these factors new tables, in place unless that would change another's."""
        if not len(ids):
            return
        ours, readers = self.starts.array, self._counted_readers()
        first = ours[ids[0]]
        sharing = 1 if starts[-1] else len(ids)  # the new tables are one each, or one for all
        had_kinds = (
            [self.kinds.pop(id) for id in ids.tolist() if id in self.kinds] if self.kinds else []
        )
        self.kinds.update({int(ids[i]): kind for i, kind in kinds.items()})
        fits = not (kinds or had_kinds) and np.array_equal(ours[ids], first + starts)
        if fits and (readers[ids] == sharing).all():
            self.values.array[first : first + len(log_tables)] = log_tables
        else:
            ours[ids], readers[ids] = self.values.size + starts, sharing
            self.values.extend(log_tables, len(log_tables))

    def _counted_readers(self) -> Ints:
        """For each factor, at least as many as read its table.

        Each is counted once, since an edit only ever takes readers away from a table, and a later
        call brings tables of its own. The exception, `add_or_share`, starts the count afresh.
        """
        if self._readers is None:
            self._readers = Column(np.empty(0, np.int64))
        if len(new := self.starts.array[self._readers.size :]):
            tables = new - new.min()
            self._readers.extend(np.bincount(tables)[tables], len(new))
        return self._readers.array

    def table(self, id: int, sizes: Ints) -> Floats:
        """A view of one factor's log table. A kind's is worked out."""
        if id in self.kinds:
            return self.kinds[id].table()
        shape = sizes[self._row(id)].tolist()
        start = self.starts.at(id)
        return self.values.between(start, start + math.prod(shape)).reshape(shape)

    def worst_row(self, id: int, axis: int, sizes: Ints) -> float:
        """Of a factor's sums along one axis, the one that is farthest from 1."""
        if id in self.kinds:
            return self.kinds[id].worst_row(axis)
        return worst_row(self.table(id, sizes), axis)

    def scope(self, id: int) -> tuple[int, ...]:
        """The variables that users see a factor on."""
        if id in self.constraints:
            return self.constraints[id].scope
        return self.removed[id] if id in self.removed else tuple(self._row(id).tolist())

    def _row(self, id: int) -> Ints:
        return self.scope_items.between(self.scope_ptr.at(id), self.scope_ptr.at(id + 1))

    def members(self, group: Group) -> Ints:
        """The factors that are still in a group."""
        ids = np.arange(group.ids.start, group.ids.stop)
        marks = [self.hidden, self.untied] if group.tied else [self.hidden]
        gone = [id for marked in marks for id in _among(marked, group.ids)]
        return np.delete(ids, np.array(gone) - group.ids.start) if gone else ids

    def groups_at(self, ids: range) -> list[Group]:
        """The groups that were made with just these ids."""
        first = bisect.bisect_left(self.groups, ids.start, key=_first_id)
        end = bisect.bisect_right(self.groups, ids.start, key=_first_id)
        return [group for group in self.groups[first:end] if len(group.ids) == len(ids)]


def _first_id(group: Group) -> int:
    return group.ids.start


def _among(marked: set[int], ids: range) -> Iterable[int]:
    """Those in both, in the time that the smaller takes."""
    return filter(ids.__contains__, marked) if len(marked) < len(ids) else marked.intersection(ids)
