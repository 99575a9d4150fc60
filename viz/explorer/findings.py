"""The evidence so far and its posterior. A change that fails leaves both as they were."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

from factorgraph import (
    EngineError,
    FactorGraph,
    FactorGraphWarning,
    ModelError,
    Plan,
    Posterior,
    TooExpensive,
    infer,
    plan,
)
from factorgraph.errors import attempt
from factorgraph.viz.explorer import Json
from factorgraph.viz.scene.beliefs import shares_of, soft_evidence
from factorgraph.viz.scene.words import listed, probability, shown

_MOST_REUSED = 5e8  # operations; past them, a plan that prunes by the evidence pays for itself

ByName = dict[Any, Any]


class Findings:
    posterior: Posterior
    answer: Json
    """What the page shows of the posterior."""

    def __init__(
        self,
        graph: FactorGraph,
        evidence: Mapping[Any, Any],
        likelihoods: Mapping[Any, Any],
        options: Mapping[str, Any],
    ) -> None:
        self._graph, self.options = graph, options
        self._plan = _reusable_plan(graph, options)
        self.answer = {}
        self._change(dict(evidence), dict(likelihoods), marks_map=True)

    def observe(self, name: Any, state: int | None) -> None:
        """In the place of all that was given for this variable. None retracts that."""
        evidence = {n: label for n, label in self.evidence.items() if n != name}
        likelihoods = {n: weights for n, weights in self.likelihoods.items() if n != name}
        if state is not None:
            evidence[name] = self._graph.variables[name].states[state]
        self._change(evidence, likelihoods, self.answer["marksMap"])

    def clear(self) -> None:
        self._change({}, {}, self.answer["marksMap"])

    def mark_map(self, marks_map: bool) -> None:
        self.answer = self.answer | self._answer(self.posterior, self.evidence, marks_map)

    def infer(self, **options: Any) -> Posterior:
        """On the same evidence, in another way."""
        given = {"likelihoods": self.likelihoods, **self.options, **options}
        return infer(self._graph, self.evidence, **given)

    def as_uai(self) -> str:
        """The text of a UAI evidence file."""
        if soft := soft_evidence(self.posterior):
            raise ModelError(
                "an evidence file holds single states only; first retract the soft evidence on "
                + listed(soft, 400)
            )
        seen = [each for each in self.answer["findings"] if each["state"] is not None]
        pairs = (f" {each['variable']} {each['state']}" for each in seen)
        return f"{len(seen)}{''.join(pairs)}\n"

    def _change(self, evidence: ByName, likelihoods: ByName, marks_map: bool) -> None:
        if self._plan:
            posterior = self._plan.infer(evidence, likelihoods=likelihoods)
        else:
            posterior = infer(self._graph, evidence, likelihoods=likelihoods, **self.options)
        answer = self._answer(posterior, evidence, marks_map)
        change = answer["logZ"] - self.answer["logZ"] if self.answer else None
        self.evidence, self.likelihoods = evidence, likelihoods
        self.posterior, self.answer = posterior, answer | {"change": change}

    def _answer(self, posterior: Posterior, evidence: ByName, marks_map: bool) -> Json:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", FactorGraphWarning)
            values = [shares_of(table).tolist() for table in posterior.marginals().values()]
            engine, log_z = posterior.engine, posterior.log_z()
            best, refusal = self._best(posterior) if marks_map else (None, [])
        notes = [str(w.message) for w in caught if w.category is FactorGraphWarning] + refusal
        if not posterior.exact:
            notes.insert(0, "the bars, log Z and the MAP are approximate")
        return {
            "findings": self._listed(posterior, evidence),
            "values": values,
            "texts": [list(map(probability, row)) for row in values],
            "best": best,
            "marksMap": marks_map,
            "logZ": float(log_z),
            "engine": engine,
            "notes": list(dict.fromkeys(notes)),
        }

    def _best(self, posterior: Posterior) -> tuple[list[int] | None, list[str]]:
        """The MAP assignment's states, or why there is none."""
        if isinstance(best := attempt(posterior.map), TooExpensive):
            return None, [f"the MAP is not marked: {best.args[0]}"]
        return [v.states.index(best[name]) for name, v in self._graph.variables.items()], []

    def _listed(self, posterior: Posterior, evidence: ByName) -> list[Json]:
        observed, soft = posterior.evidence, soft_evidence(posterior)
        findings: list[Json] = []
        for i, (name, v) in enumerate(self._graph.variables.items()):
            if name in observed:
                state, text = v.states.index(observed[name]), f"= {shown(observed[name])}"
                findings.append({"variable": i, "state": state, "text": text})
            elif name in soft:
                among = [label for label in v.states if label in evidence.get(name, ())]
                text = f"is one of {listed(among, 400)}" if among else "has likelihoods"
                findings.append({"variable": i, "state": None, "text": text})
        return findings


def _reusable_plan(graph: FactorGraph, options: Mapping[str, Any]) -> Plan | None:
    """One for any evidence, so that a click needs no planning."""
    try:
        general = plan(graph, **options)
    except (TooExpensive, EngineError):  # the evidence may yet make it possible
        return None
    return general if general.operations <= _MOST_REUSED else None
