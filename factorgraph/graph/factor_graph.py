"""The factor graph that users build."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from factorgraph._pickling import attributes
from factorgraph.errors import ModelError
from factorgraph.graph import editing, network
from factorgraph.graph.expansion import expand
from factorgraph.graph.factor_store import FactorStore, Group
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.graph.group_input import group_tables
from factorgraph.graph.helper_variables import complete
from factorgraph.graph.interventions import imposed_logs
from factorgraph.graph.kind_input import Entries, contents_of
from factorgraph.graph.lookup import Selection, is_several, locate
from factorgraph.graph.store import snapshot
from factorgraph.graph.table_input import factor_title
from factorgraph.graph.variable_store import VariableStore
from factorgraph.graph.views import Factor, FactorGroup, Factors, StoredGraph, Variable, Variables
from factorgraph.util.arrays import Ragged
from factorgraph.util.checks import FLAG, TEXT, Blame, as_list, as_mapping, listing
from factorgraph.util.labels import Label, Name, as_name, as_states
from factorgraph.util.room import bounded_list, check_room

if TYPE_CHECKING:
    import networkx as nx


class FactorGraph(StoredGraph):
    """Discrete variables, and factors whose product weighs each joint state.

    A call that raises leaves the graph as it was. `attrs` holds your own JSON-safe notes.
    """

    _frozen: FrozenGraph | None = None
    _shown: Sequence[int] | None = None
    _shares_stores = True  # so that an unpickled graph can't edit those of a plan pickled with it

    def __init__(self) -> None:
        self.attrs: dict[str, Any] = {}
        self._variables = VariableStore()
        self._factors = FactorStore()
        self._shares_stores = False

    @property
    def variables(self) -> Mapping[Name, Variable]:
        """Name -> Variable, in the order added."""
        return Variables(self)

    @property
    def factors(self) -> Sequence[Factor]:
        """The factors, in the order added. A constraint counts as one."""
        if self._shown is None:
            ids = range(len(self._factors))
            hidden = self._factors.hidden
            self._shown = list(itertools.filterfalse(hidden.__contains__, ids)) if hidden else ids
        return Factors(self, self._shown)

    @property
    def groups(self) -> list[FactorGroup]:
        """The groups that bulk calls made, in the order added."""
        return [FactorGroup(self, group) for group in self._factors.groups]

    def factor(self, key: str | int | Factor) -> Factor:
        """The factor with this name or id, or our own version of a copied or merged graph's."""
        found = locate(self._variables, self._factors, key)
        if isinstance(found, Group):
            raise ModelError(f"{key!r} is a group of factors; use group()")
        return Factor(self, found)

    def group(self, key: str | FactorGroup) -> FactorGroup:
        """The group with this name, or our own version of a copied or merged graph's."""
        found = locate(self._variables, self._factors, key)
        if not isinstance(found, Group):
            raise ModelError(f"{key!r} is one factor, not a group; use factor()")
        return FactorGroup(self, found)

    def add_variable(self, name: Name, states: int | Iterable[Label]) -> Variable:
        """Add a variable with these state labels, or with the labels 0..n-1 for a count n."""
        name = as_name(name)
        checked = as_states(states, f"the variable {name!r}")
        self._edit()
        self._variables.add([name], checked)
        return Variable(self, len(self._variables.names) - 1)

    def add_variables(self, names: Iterable[Name], states: int | Iterable[Label]) -> None:
        """Add many variables that all have the same states."""
        listed = as_list(names, "names")
        types = {*map(type, listed)}
        if types == {tuple}:
            types = {*map(type, itertools.chain.from_iterable(listed))}
        if not types <= {str, int}:
            listed = [as_name(name) for name in listed]
        checked = as_states(states, f"each of {listing(listed, 3)}")
        check_room("these variables", states=len(listed) * checked.size)
        self._edit()
        self._variables.add(listed, checked)

    def add_factor(self, scope: Iterable[Name], table: Any, *, name: str | None = None) -> Factor:
        """Add potentials >= 0: an array with axes in scope order, or a function of the labels.

        A SciPy sparse array, a `NoisyOr` or a `NoisyMax` will do too, and keeps its structure.
        """
        return self._add(scope, table, name, logs=False)

    def add_sparse_factor(
        self,
        scope: Iterable[Name],
        entries: Mapping[Any, float],
        default: float = 0.0,
        *,
        name: str | None = None,
    ) -> Factor:
        """Add potentials for some tuples of labels. All other cells have the `default`."""
        return self._add(scope, Entries(entries, default), name, logs=False)

    def add_log_factor(
        self, scope: Iterable[Name], table: Any, *, name: str | None = None
    ) -> Factor:
        """As `add_factor`, with log-potentials; -inf forbids."""
        return self._add(scope, table, name, logs=True)

    def add_factors(
        self, scopes: Iterable[Iterable[Name]], tables: Any, *, name: str | None = None
    ) -> FactorGroup:
        """Add a factor on each scope, with one shared (tied) table or one table per scope."""
        return self._add_group(scopes, tables, name, logs=False)

    def add_log_factors(
        self, scopes: Iterable[Iterable[Name]], tables: Any, *, name: str | None = None
    ) -> FactorGroup:
        """As `add_factors`, with log-potentials; -inf forbids."""
        return self._add_group(scopes, tables, name, logs=True)

    def remove_factor(self, factor: Selection | Iterable[Selection]) -> None:
        """Remove a factor, a constraint, a group, or a list of those. No other id changes.

        A call takes time in proportion to the graph, so give many factors in one list.
        """
        listed: Any = factor if is_several(factor) else [factor]
        found = [locate(self._variables, self._factors, each) for each in listed]
        self._edit()
        editing.remove(self._variables, self._factors, found)

    def replace_factor(self, factor: Selection, table: Any) -> None:
        """Give a factor, or a group, new potentials. Its scope, id, name and attrs stay.

        A factor that is replaced on its own leaves its tied group.
        """
        self._replace(factor, table, logs=False)

    def replace_log_factor(self, factor: Selection, table: Any) -> None:
        """As `replace_factor`, with log-potentials; -inf forbids."""
        self._replace(factor, table, logs=True)

    def merge(self, other: FactorGraph, *, prefix: str = "") -> FactorGraph:
        """A new graph with the factors of both, in which variables of the same name are one.

        Those need the same labels, in any order. This graph's ids, state order and attrs prevail.
        `prefix` goes before the names of the other's factors and groups, in case they clash.

        If the other's labels are in another order, its tables are rearranged. A tied factor leaves
        its tie if it is rearranged differently from the first of its group.
        """
        if not isinstance(other, FactorGraph):
            raise ModelError(f"expected a FactorGraph to merge, not {type(other).__name__}")
        TEXT.check(prefix=prefix)
        result, added = self.copy(), other.copy()
        editing.merge(result._variables, result._factors, added._variables, added._factors, prefix)
        result.attrs = added.attrs | result.attrs
        return result

    def expanded(self, *, keep_map: bool = True) -> FactorGraph:
        """An equivalent graph of plain tables, for tools that know nothing of kinds.

        A factor that is not dense becomes its table, or its decomposition if that would be large.
        Helpers become the variables "helper 0", "helper 1"... after the others, each part of a
        decomposition becomes a factor, and the factors' ids count from 0 without gaps.

        Decomposing a noisy gate changes the MAP, so it raises TooExpensive unless not `keep_map`.
        """
        FLAG.check(keep_map=keep_map)
        result = self.copy()
        if self._factors.constraints or self._factors.hidden or self._factors.kinds:
            frozen = FrozenGraph(result._variables, result._factors, {})
            result._variables, result._factors = expand(frozen, keep_map)
        return result

    def log_score(self, assignment: Mapping[Name, Label]) -> float:
        """The sum of the log-factors at a state of every variable."""
        frozen = self._freeze()
        states = frozen.states_of(assignment, "an assignment")
        missing = frozen.visible[states[frozen.visible] < 0]
        if len(missing):
            raise ModelError(f"the assignment has no state for {listing(frozen.named(missing))}")
        complete(frozen.factors, frozen.sizes, states)
        return frozen.log_score(states)

    def independent(
        self,
        a: Name | Iterable[Name],
        b: Name | Iterable[Name],
        given: Iterable[Name] | None = None,
    ) -> bool:
        """Whether the structure makes `a` independent of `b`, once the `given` ones are observed.

        That is d-separation if the graph is a Bayesian network, and else separation. Each of the
        three may be one name or several. If it is False, the numbers may still be independent.
        """
        return network.independent(self._freeze(), a, b, given)

    def do(self, interventions: Mapping[Any, Any]) -> FactorGraph:
        """A new Bayesian network, in which these variables are set whatever their parents do.

        Each gets a label, or probabilities: a dict, a Series or a Table by label, or a list in the
        order of its states. Its table gives way to a new one with the same name and no parents.

        Probabilities must sum to 1 within 1e-6, and a label that is left out gets 0.
        """
        frozen = self._freeze()
        chosen = {}
        for name, given in as_mapping(interventions, "interventions").items():
            v = frozen.variables.find(name)
            chosen[v] = imposed_logs(frozen.variables, v, given)
        tables = network.tables_to_cut(frozen, chosen)
        result = self.copy()
        result.remove_factor(list(tables.values()))
        for v, logs in chosen.items():
            name = frozen.variables.names[v]
            factor = result.add_log_factor([name], logs, name=frozen.factors.names.get(tables[v]))
            factor.attrs["child"] = name
        return result

    def copy(self) -> FactorGraph:
        """An independent graph with the same variables, factors, ids and attrs."""
        twin = FactorGraph()
        twin._variables, twin._factors = self._variables.copy(), self._factors.copy()
        deep = partial(copy.deepcopy, memo={})
        twin.attrs = deep(self.attrs)
        twin._variables.attrs = self._variables.copied_attrs(deep)
        twin._factors.attrs = self._factors.copied_attrs(deep)
        return twin

    __copy__ = copy

    def to_networkx(self) -> nx.Graph:
        """The bipartite graph.

        Its nodes are the variables' names (`bipartite=0`, `kind="variable"`) and the Factor objects
        (`bipartite=1`, `kind="factor"`), which no name can collide with.
        """
        import networkx as nx

        result = nx.Graph()
        result.add_nodes_from(self.variables, bipartite=0, kind="variable")
        scopes = {Factor(self, id): scope for id, scope in scopes_of(self).items()}
        result.add_nodes_from(scopes, bipartite=1, kind="factor")
        result.add_edges_from((factor, name) for factor, scope in scopes.items() for name in scope)
        return result

    def __repr__(self) -> str:
        return f"FactorGraph({len(self.variables):,} variables, {len(self.factors):,} factors)"

    def _repr_html_(self) -> str:
        from factorgraph.display.html import graph_html

        return graph_html(self)

    def _pickled_fields(self) -> tuple[Any, ...]:
        return self._variables, self._factors

    def _set_pickled_fields(self, *fields: Any) -> None:
        self._variables, self._factors = fields

    def __getstate__(self) -> dict[str, Any]:
        """The attrs, and all that a subclass adds."""
        return attributes(
            self, but=("_variables", "_factors", "_frozen", "_shown", "_shares_stores")
        )

    def _freeze(self) -> FrozenGraph:
        """The graph as it stands, for inference. It shares our arrays until the next edit."""
        if self._frozen is None or not self._has_notes_of(self._frozen):
            stores = self._variables.snapshot(), self._factors.snapshot()
            self._frozen = FrozenGraph(*stores, snapshot(self.attrs))
            self._shares_stores = True
        return self._frozen

    def _has_notes_of(self, frozen: FrozenGraph) -> bool:
        theirs = frozen.attrs, frozen.variables.attrs, frozen.factors.attrs
        try:
            return (self.attrs, self._variables.attrs, self._factors.attrs) == theirs
        except (ValueError, RuntimeError):  # a note that is an array or a tensor was replaced
            return False

    def _edit(self) -> None:
        """Call before any change, so that no plan or posterior sees it."""
        self._shown = self._frozen = None
        if self._shares_stores:
            self._variables, self._factors = self._variables.copy(), self._factors.copy()
            self._shares_stores = False

    def _add(self, scope: Any, table: Any, name: str | None, logs: bool) -> Factor:
        id = len(self._factors)
        with Blame(lambda: factor_title(id if name is None else name, scope)):
            self._factors.check_name(name)
            scope = as_list(scope, "a scope")
            numbers = self._variables.find_scope(scope)
            contents = contents_of(table, self._variables, numbers, logs)
        self._edit()
        self._factors.add(numbers, *contents)
        self._factors.set_name(id, name)
        return Factor(self, id)

    def _add_group(self, scopes: Any, tables: Any, name: str | None, logs: bool) -> FactorGroup:
        self._factors.check_name(name)
        numbered = self._numbered_scopes(scopes)
        ids = range(len(self._factors), len(self._factors) + numbered.size)
        found = group_tables(tables, numbered, self._variables, logs, ids)
        self._edit()
        self._factors.add_all(numbered, found.starts, found.values, found.kinds)
        group = Group(ids, found.shape, found.tied, name)
        self._factors.add_group(group)
        return FactorGroup(self, group)

    def _replace(self, factor: Selection, table: Any, logs: bool) -> None:
        found = locate(self._variables, self._factors, factor)
        tables = editing.replacement(self._variables, self._factors, found, table, logs)
        self._edit()
        editing.replace(self._factors, found, tables)

    def _numbered_scopes(self, scopes: Any) -> Ragged:
        """Many scopes as variable numbers. Only a fault makes it go through them one by one."""
        if isinstance(scopes, str) or not np.iterable(scopes):
            raise ModelError(f"scopes must be a list of lists of names, not {scopes!r}")
        if isinstance(scopes, np.ndarray) and scopes.ndim in (2, 3) and scopes.size:
            check_room("this group", factors=len(scopes), edges=scopes.size)
        else:
            scopes = bounded_list(scopes, "the scopes")
            if not {*map(type, scopes)} <= {list}:
                scopes = list(map(self._as_scope, scopes))
        try:
            numbered = self._variables.find_scopes(scopes)
            suspects: Iterable[int] = _with_repeats(numbered)
        except ModelError:
            suspects = range(len(scopes))
        for i in suspects:
            scope = as_list(scopes[i], "each scope")
            with Blame(partial(factor_title, len(self._factors) + i, scope)):
                self._variables.find_scope(scope)
        return numbered

    def _as_scope(self, scope: Any) -> list[Any]:
        """A tuple, such as an edge from networkx, lists variables unless it names one."""
        if isinstance(scope, tuple) and scope not in self.variables:
            return list(scope)
        return as_list(scope, "each scope")


def _with_repeats(numbered: Ragged) -> list[int]:
    span = numbered.items.max(initial=0) + 1
    keys = np.sort(numbered.owners() * span + numbered.items, kind="stable")
    return list((keys[1:][keys[1:] == keys[:-1]] // span).tolist())


def frozen_graph(graph: FactorGraph) -> FrozenGraph:
    """An argument that must be a graph, as it stands."""
    if not isinstance(graph, FactorGraph):
        raise ModelError(f"expected a FactorGraph, not {type(graph).__name__}")
    return graph._freeze()


def thawed(frozen: FrozenGraph) -> FactorGraph:
    """A graph that starts out as the frozen one."""
    graph, frozen = FactorGraph(), frozen.source
    graph._variables, graph._factors = frozen.variables.borrowed(), frozen.factors.borrowed()
    graph._frozen, graph._shares_stores = frozen, True
    graph.attrs = snapshot(frozen.attrs)
    return graph


def scopes_of(graph: FactorGraph) -> dict[int, tuple[Name, ...]]:
    """Each factor's scope by its id, in a tenth of the time that views would take."""
    variables, factors = graph._variables, graph._factors
    ptr, names = factors.scopes.ptr.tolist(), variables.named(factors.scopes.items.tolist())
    scopes = dict(enumerate(map(names.__getitem__, map(slice, ptr, ptr[1:]))))
    for id, constraint in factors.constraints.items():
        scopes[id] = variables.named(constraint.scope)
    for id in factors.hidden:
        del scopes[id]
    return scopes


def variable_store(graph: FactorGraph) -> VariableStore:
    """Its variables, to read until its next edit. Unlike freezing, this costs that edit no copy."""
    return graph._variables


def factor_store(graph: FactorGraph) -> FactorStore:
    """As `variable_store`, for its factors."""
    return graph._factors


def stores_to_edit(graph: FactorGraph) -> tuple[VariableStore, FactorStore]:
    """Its stores, which no plan or posterior shares until it is next frozen."""
    graph._edit()
    return graph._variables, graph._factors
