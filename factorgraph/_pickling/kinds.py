"""The kinds of object that pickles hold. A kind's name never changes, but its address may."""

from __future__ import annotations

import functools
import importlib
from typing import Any

ADDRESSES = {
    "States": "util.labels:States",
    "VariableStore": "graph.variable_store:VariableStore",
    "FactorStore": "graph.factor_store:FactorStore",
    "FrozenGraph": "graph.frozen_graph:FrozenGraph",
    "FactorGraph": "graph.factor_graph:FactorGraph",
    "Variable": "graph.views:Variable",
    "Variables": "graph.views:Variables",
    "Factor": "graph.views:Factor",
    "Factors": "graph.views:Factors",
    "FactorGroup": "graph.views:FactorGroup",
    "Table": "graph.table:Table",
    "Marginals": "graph.marginals:Marginals",
    "MarginalValues": "graph.assignments:Values",
    "MarginalItems": "graph.assignments:Items",
    "Assignment": "graph.assignments:Assignment",
    "Samples": "graph.assignments:Samples",
    "Plan": "inference.plans:Plan",
    "Posterior": "inference.posterior:Posterior",
    "Bounds": "inference.bounds:Bounds",
    "Batch": "inference.batch:Batch",
    "ChainPosterior": "chain_arrays.posterior:ChainPosterior",
    "Step": "engines.trace:Step",
    "Comparison": "comparing.report:Comparison",
    "Row": "comparing.report:Row",
    "NoisyOrRecipe": "graph.kinds.noisy_or:NoisyOr",
    "NoisyMaxRecipe": "graph.kinds.noisy_max:NoisyMax",
    "Dynamic": "models.dynamic.model:Dynamic",
    "Filter": "models.dynamic.filtering:Filter",
    "Forecast": "models.dynamic.filtering:Forecast",
    "ImpossibleStep": "models.dynamic.filtering:_AfterEarlierSteps",
    "NoSolution": "choice.cost_bound:NoSolution",
    "TableFit": "models.learning.result:TableFit",
    "WindowCRF": "models.crf.estimator:WindowCRF",
    "Labelling": "models.crf.estimator:Labelling",
    "ChunkScores": "models.text.chunks:ChunkScores",
    "Predictions": "models.crf.predictions:Predictions",
    "FactorGraphError": "errors:FactorGraphError",
    "ModelError": "errors:ModelError",
    "EvidenceError": "errors:EvidenceError",
    "EngineError": "errors:EngineError",
    "UnknownKey": "errors:UnknownKey",
    "NoSingleLabel": "errors:NoSingleLabel",
    "FormatError": "errors:FormatError",
    "ImpossibleEvidence": "errors:ImpossibleEvidence",
    "TooExpensive": "errors:TooExpensive",
    "BadEntry": "graph.table_input:BadEntry",
    "PositionError": "models.crf.inputs:PositionError",
    "NotFitted": "models.crf.not_fitted:NotFitted",
    "UnknownParameter": "models.crf.options:UnknownParameter",
}
_MERGED = {"NoisyOr": "NoisyOrRecipe"}  # a kind that is gone -> the one with the same fields
_KINDS = {f"factorgraph.{address}": kind for kind, address in ADDRESSES.items()}


def kind_of(cls: type) -> str | None:
    return _KINDS.get(f"{cls.__module__}:{cls.__qualname__}")


@functools.cache
def resolve(name: str) -> Any:
    """What a kind's name, or an address within the package, stands for. It imports only that."""
    module, _, attribute = ADDRESSES.get(_MERGED.get(name, name), name).partition(":")
    return getattr(importlib.import_module(f".{module}", "factorgraph"), attribute)
