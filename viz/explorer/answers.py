"""What the page shows of the posterior on some findings."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

from factorgraph import (
    EngineError,
    FactorGraph,
    FactorGraphWarning,
    Plan,
    Posterior,
    TooExpensive,
    infer,
    plan,
)
from factorgraph.engines.catalogue import check_name, is_exact
from factorgraph.errors import attempt
from factorgraph.viz.explorer import Json
from factorgraph.viz.explorer.findings import Findings, Translator
from factorgraph.viz.explorer.reach import in_reach
from factorgraph.viz.scene.beliefs import shares_of

_WORK_LIMIT = 3e10  # operations, or some seconds; it is lower than a plan's, since someone waits
_MOST_REUSED = 5e8  # operations; past them, a plan that prunes by the evidence pays for itself


class Answers:
    def __init__(
        self, graph: FactorGraph, translator: Translator, options: Mapping[str, Any]
    ) -> None:
        self._graph, self._translator = graph, translator
        self.options = dict(options)
        check_name(options["engine"])
        if is_exact(options["engine"]):
            self.options.setdefault("work_limit", _WORK_LIMIT)
        self._plan = _reusable_plan(graph, self.options)

    def posterior(self, findings: Findings) -> Posterior:
        given = self._translator.arguments(findings)
        return (
            self._plan.infer(**given) if self._plan else infer(self._graph, **given, **self.options)
        )

    def of(self, posterior: Posterior, marks_map: bool) -> Json:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", FactorGraphWarning)
            answer = self._whole(posterior, marks_map)
        notes = [] if posterior.exact else ["what this engine gives is approximate"]
        notes += answer["notes"] + [
            str(w.message) for w in caught if w.category is FactorGraphWarning
        ]
        return answer | {"notes": list(dict.fromkeys(notes))}

    def _whole(self, posterior: Posterior, marks_map: bool) -> Json:
        if isinstance(marginals := attempt(posterior.marginals), TooExpensive):
            return self._partial(posterior, marginals.args[0])
        answer: Json = {"values": [shares_of(table).tolist() for table in marginals.values()]}
        answer |= {"engine": posterior.engine, "best": None, "notes": []}
        if isinstance(log_z := attempt(posterior.log_z), TooExpensive):
            answer["notes"].append(f"log Z is out of reach: {log_z.args[0]}")
        answer["logZ"] = None if isinstance(log_z, TooExpensive) else float(log_z)
        try:
            if marks_map:
                best, variables = posterior.map(), self._graph.variables
                answer["best"] = [v.states.index(best[name]) for name, v in variables.items()]
        except (EngineError, TooExpensive) as error:
            answer["notes"].append(f"the MAP is not marked: {error.args[0]}")
        return answer

    def _partial(self, posterior: Posterior, why: str) -> Json:
        """A variable's values are None if it is out of reach. An observed one never is."""
        marginals, log_z = in_reach(posterior)
        observed = posterior.evidence

        def shares(name: Any) -> list[float] | None:
            if name in observed:
                states = self._graph.variables[name].states
                seen = states.index(observed[name])
                return [float(i == seen) for i in range(len(states))]
            return shares_of(marginals[name]).tolist() if name in marginals else None

        values = list(map(shares, self._graph.variables))
        missing = f"{values.count(None):,} of {len(values):,} marginals are out of reach"
        notes = [
            f"{missing}, and read “?”" if None in values else "the marginals are found one by one",
            f"the MAP is not marked. For all marginals at once, {why}",
            "More evidence may bring that within reach, and so may a higher limit",
        ]
        return {"values": values, "engine": "", "best": None, "notes": notes, "logZ": log_z}


def _reusable_plan(graph: FactorGraph, options: Mapping[str, Any]) -> Plan | None:
    """One for any evidence, so that a click needs no planning."""
    try:
        if options["engine"] == "auto" and not options.keys() & {"order", "restarts"}:
            # This is only to raise early. If a greedy order is refused, a better one takes seconds.
            plan(graph, **options, restarts=0)
        general = plan(graph, **options)
    except (TooExpensive, EngineError):  # the evidence may yet make it possible
        return None
    return general if general.operations <= _MOST_REUSED else None
