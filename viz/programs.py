"""A `Program` stands for its graph and its observations, wherever a picture takes a graph."""

from __future__ import annotations

from typing import Any

from factorgraph import FactorGraph, ModelError
from factorgraph.models.programs.program import Program
from factorgraph.util.checks import as_mapping


def graph_of(model: FactorGraph | Program) -> FactorGraph:
    if not isinstance(model, FactorGraph | Program):
        raise ModelError(f"expected a FactorGraph or a Program, not {type(model).__name__}")
    return model.graph if isinstance(model, Program) else model


def evidence_of(model: FactorGraph | Program, evidence: Any = None) -> dict[Any, Any]:
    """A program's observations, and then this evidence."""
    given = as_mapping({} if evidence is None else evidence, "evidence")
    return {**(model.evidence if isinstance(model, Program) else {}), **given}
