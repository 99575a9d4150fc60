"""A posterior as text: for people, as JSON, and in the UAI competitions' result formats."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

from factorgraph.errors import ModelError
from factorgraph.inference.posterior import Posterior
from factorgraph.util.checks import repeated
from factorgraph.util.formatting import columns
from factorgraph.util.labels import Name

UAI_TASKS = ("PR", "MAR", "MAP")


def as_text(posterior: Posterior, names: Sequence[Name], *, with_map: bool) -> str:
    """A summary, then a line per variable."""
    marginals = posterior.marginals()
    evidence = posterior.evidence
    summary = [
        ["engine", posterior.engine + ("" if posterior.exact else " (approximate)")],
        ["log Z", f"{posterior.log_z():.10g}"],
    ]
    rows = [["variable", "MAP", "marginal"] if with_map else ["variable", "marginal"]]
    for name in names:
        shown = "  ".join(f"{label}: {p:.6g}" for label, p in marginals[name].items())
        best = [posterior.map()[name]] if with_map else []
        rows.append(
            [str(name), *best, f"{evidence[name]} (observed)" if name in evidence else shown]
        )
    if with_map:
        summary.append(["MAP log score", f"{posterior.map().log_score:.10g}"])
    return f"{columns(summary)}\n\n{columns(rows)}"


def as_json(posterior: Posterior, names: Sequence[Name], *, with_map: bool) -> str:
    """{"engine", "log_z", "marginals": {name: {state: p}}}, and "map": {name: state} if asked."""
    marginals = posterior.marginals()
    result = {
        "engine": posterior.engine,
        "log_z": posterior.log_z(),
        "marginals": _keyed((name, _keyed(marginals[name].items())) for name in names),
    }
    if with_map:
        result["map"] = _keyed((name, _as_scalar(posterior.map()[name])) for name in names)
    return json.dumps(result, allow_nan=False)


def _keyed(pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    listed = [(str(key), value) for key, value in pairs]
    result = dict(listed)
    if len(result) < len(listed):
        key = repeated(key for key, _ in listed)
        raise ModelError(f"two names or states are both spelt {key}, so JSON can't tell them apart")
    return result


def _as_scalar(label: Any) -> Any:
    return label if isinstance(label, str | int) else str(label)


def as_uai(posterior: Posterior, task: str) -> str:
    """The task's name, then its solution. Variables and states go by position; PR is log10 Z."""
    variables = posterior.graph.variables
    words: list[object] = [len(variables)]
    if task == "PR":
        words = [posterior.log_z() / math.log(10)]
    elif task == "MAR":
        for table in posterior.marginals().values():
            words += [len(table), *table]
    else:
        words += [variables[name].states.index(label) for name, label in posterior.map().items()]
    return f"{task}\n{' '.join(map(str, words))}"
