"""Opens the pickles of release 0.1.0, which name that release's modules, classes and attributes.

The old modules can still be imported. Each answers for its classes: with today's class where there
is one, whose stored attributes `upgrade` then turns into fields, and else with a plain holder.
A plan is made again from its graph, options and order. Its stored programs are never run.
"""

from __future__ import annotations

import importlib.abc
import math
from collections.abc import Callable
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Self

from factorgraph._pickling.kinds import kind_of, resolve

Attributes = dict[str, Any]


class _Object:
    """Holds the attributes of an old object."""


class _Tuple(tuple[Any, ...]):
    """Holds the items of an old named tuple, or the arguments of an old call."""

    def __new__(cls, *items: Any) -> Self:
        return super().__new__(cls, items)


class _NoisyOr(tuple[Any, ...]):
    """Becomes a `NoisyOr`. Protocols 0 and 1 skip `__new__`, and then this passes for one."""

    def __new__(cls, *fields: Any) -> Any:
        return resolve("NoisyOrRecipe")(*fields)

    def _kind_on(self, *where: Any) -> Any:
        return _NoisyOr(*self)._kind_on(*where)

    def __reduce__(self) -> Any:
        return _NoisyOr(*self).__reduce__()


def _engine(name: str) -> type:
    return type("_Engine", (_Object,), {"name": name})


def _conflict(plan: Any, evidence: _Tuple, brief: bool) -> Any:
    """What an old ImpossibleEvidence calls for its explanation."""
    posterior = resolve("Posterior")(plan, resolve("graph.evidence:Evidence")(*evidence))
    return resolve("inference.posterior:inquiry_of")(posterior).impossible().args[0](brief)


def _public(names: str, package: str = "") -> dict[str, str]:
    return {name: f"{package}:{name}" for name in names.split()}


def _tuples(names: str) -> dict[str, type]:
    return dict.fromkeys(names.split(), _Tuple)


# Old module -> old name -> a holder, or the kind or address of what stands for it today.
MODULES: dict[str, dict[str, Any]] = {
    "arrays": _tuples("Rows"),
    "batch": _public("Batch"),
    "chains": _public("ChainPosterior infer_chain"),
    "comparison": _public("compare"),
    "conflicts": {"conflict": _conflict},
    "labels": {"States": "States"},
    "lineage": _tuples("Lineage _Run"),
    "model": {"Model": "FrozenGraph", "Case": _Tuple},
    "plans": _public("Plan"),
    "posterior": _public("Posterior"),
    "report": {"Comparison": "Comparison", "Row": "Row"},
    "results": _public("Assignment Samples Table")
    | {"Marginals": "Marginals", "_Tables": "MarginalValues", "_NamedTables": "MarginalItems"},
    "roster": {"VariableStore": "VariableStore", "Numbering": _Object},
    "settings": {"Settings": _Object},
    "storage": {"FactorStore": "FactorStore"} | _tuples("Column Constraint Group"),
    "tables": {"BadEntry": "BadEntry"},
    "tracing": _public("Step"),
    "views": _public("Factor FactorGroup Variable")
    | {"Factors": "Factors", "Variables": "Variables"},
    "engines.chain": {"Chain": _engine("chain")},
    "engines.conditioning": {"Conditioning": _engine("conditioning")},
    "engines.elimination": {"Elimination": _engine("elimination")},
    "engines.enumeration": {"Enumeration": _engine("enumerate")},
    "engines.hugin": {"Hugin": _engine("hugin")},
    "engines.loopy": {"Loopy": _engine("loopy")},
    "engines.shafer_shenoy": {"ShaferShenoy": _engine("shafer-shenoy")},
    "engines.tree": {"Tree": _engine("tree")},
    "engines.lanes": {"Laned": _Object},
    "engines.machine": {"Machine": _Object, "as_numbers": _Tuple},
    "engines.reduced": {"Reduction": _Object, "Tables": _Tuple},
    "engines.rows": {"RowByRow": _Object},
    "engines.sweeps": {"Sweeps": _Object, "Transitions": _Object},
    "io.evidence": _public("read_evidence"),
    "kernels.cliques": _tuples("Products"),
    "kernels.layout": _tuples("Binding Layout"),
    "kernels.messages": _tuples("Net"),
    "kernels.program": _tuples("Program"),
    "kernels.traceback": _tuples("Traceback"),
    "planning.cliques": {"Buckets": _Object, "JoinTree": _Tuple},
    "planning.forests": _tuples("Search"),
    "planning.outline": {"Outline": _Object},
    "planning.schedules": {"Schedule": _Object},
    "planning.structure": {"Structure": _Object},
    "models.bayes": _public("bayesian_network noisy_or", "models") | {"_NoisyOr": _NoisyOr},
    "models.codes": _public("parity_check_code", "models"),
    "models.fitting": _public("fit_tables", "models") | {"TableFit": "TableFit"},
    "models.hmm": _public("hidden_markov_model", "models"),
    "models.spins": _public("ising potts", "models"),
    "models.window": _public("linear_chain_window", "models"),
    "models.crf.archive": {"Saved": "models.crf.model_file:Saved"},
    "models.crf.conll": _public("read_conll read_conllu", "models"),
    "models.crf.constraints": {"Forbidden": "models.crf.forbidden_paths:Forbidden"},
    "models.crf.fitting": {"Record": "models.crf.training.fit:Record"},
    "models.crf.networks": {"Layout": "models.crf.scorers:Layout"},
    "models.crf.tagging": _public("chunk_scores word_features", "models")
    | {"ChunkScores": "ChunkScores"},
    "models.crf.trained": {"Trained": "models.crf.trained_model:Trained"},
    "viz.animation": _public("Walkthrough animate", "viz"),
    "viz.canvas": {"Canvas": "viz.mpl.canvas:Canvas"},
    "viz.cliques": _public("plot_junction_tree", "viz"),
    "viz.comparisons": _public("plot_comparison", "viz"),
    "viz.graphs": _public("plot_graph", "viz"),
    "viz.marginals": _public("plot_marginals", "viz"),
    "viz.tables": _public("plot_factor", "viz"),
}


def old_module(name: str) -> ModuleSpec | None:
    """How to import one of the `MODULES`. Those whose names are packages now are in `old_names`."""
    return ModuleSpec(name, _Loader()) if name.removeprefix("factorgraph.") in MODULES else None


class _Loader(importlib.abc.Loader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_look_up, module.__name__)


def _look_up(module: str, name: str) -> Any:
    found = MODULES[module.removeprefix("factorgraph.")].get(name)
    if found is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    if name == "RowByRow":  # it holds the bound method `plan._counts`, which is fetched by name
        setattr(resolve("Plan"), "_counts", None)  # noqa: B010
    return resolve(found) if isinstance(found, str) else found


def upgrade(cls: type, old: Attributes) -> tuple[tuple[Any, ...] | None, Attributes]:
    """Today's fields of an old object, and the attributes that are to be set by name."""
    kind = next(filter(None, map(kind_of, cls.__mro__)))
    if kind == "WindowCRF" and "_saved" in old:  # protocol 0 leaves a tuple's later fields out
        trained = old["_saved"].trained
        old = old | {"_saved": old["_saved"]._replace(trained=type(trained)(*trained))}
    if kind in ("FactorGraph", "WindowCRF"):  # by name alone, as a subclass of either may do
        return None, {name: old[name] for name in old if name not in _CACHES.get(kind, ())}
    fields = _FIELDS[kind]
    values = tuple(old[name] for name in fields.split()) if isinstance(fields, str) else fields(old)
    if kind in ("VariableStore", "FactorStore", "FrozenGraph"):
        return values, {"attrs": old["attrs"]}
    if kind == "States":
        return values, {}
    return values, {name: value for name, value in old.items() if not name.startswith("_")}


def _factor_store(old: Attributes) -> tuple[Any, ...]:
    arrays = [old[name][0] for name in ("scope_ptr", "scope_items", "starts", "values")]
    records = [old[name] for name in ("groups", "hidden", "removed", "apart")]
    constraints = list(old["constraints"].values())
    return *arrays, old["names"], old["index"], constraints, *records, old["lineage"][0], ()


def _assignment(old: Attributes) -> tuple[Any, ...]:
    index = old["_index"]
    if isinstance(index, _Object):
        index = {v: v for v in range(vars(index)["_count"])}
    numbers = list(index.values())
    options = [old["_options"][v] for v in numbers]
    return list(index), options, old["_states"][numbers], old["_log_score"], math.inf


def _plan(old: Attributes) -> tuple[Any, ...]:
    engine = old["_engine"]
    outline = engine.outline
    heuristic, order = None, outline.order
    if isinstance(order, str):
        heuristic = order
        order = outline.buckets.order if hasattr(outline, "buckets") else None
    asked = old["_asked"], old["_asked_order"], old["_assumed"]
    pruning = outline.structure.alive, outline.structure.sliced
    chosen = engine.name, *pruning, heuristic, order
    return old["_model"], vars(old["_settings"]), *asked, *chosen, None, None


def _posterior(old: Attributes) -> tuple[Any, ...]:
    answers = map(old.get, ("_log_z", "_flat", "_best", "_converged"))
    return old["_plan"], *old["_case"], *answers, (), None


_CACHES = {"FactorGraph": ("_model", "_shown")}

# Kind -> the old attributes that are its fields, or a function from those to the fields.
_FIELDS: dict[str, str | Callable[[Attributes], tuple[Any, ...]]] = {
    "States": "_labels",
    "VariableStore": lambda old: (old["names"], old["states"], old["sizes"][0]),
    "FactorStore": _factor_store,
    "FrozenGraph": "variables factors",
    "Variable": "_graph _number",
    "Variables": "_graph",
    "Factor": "_graph _id",
    "Factors": "_graph _rows",
    "FactorGroup": lambda old: (old["_graph"], *old["_group"]),
    "Table": "_scope _states _values",
    "Marginals": "_model _flat",
    "MarginalValues": "_mapping",
    "MarginalItems": "_mapping",
    "Assignment": _assignment,
    "Samples": "_model _states _log_weights",
    "Plan": _plan,
    "Posterior": _posterior,
    "Batch": lambda old: (
        old["_plan"],
        old["_states"],
        None,
        old["_log_z"],
        old["_flat"],
        old["_warned"],
        None,
        None,
    ),
    "ChainPosterior": "_unary _pairwise _ptr _several _threads",
    "Comparison": lambda old: (old["rows"], old["tolerance"], {"loopy": "Bethe's estimate"}),
    "Row": "name engine order exact",
}
