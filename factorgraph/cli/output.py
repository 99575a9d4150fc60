"""A posterior as text: for people, as JSON, and in the UAI competitions' result formats."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from factorgraph.cli.asking import Answers, Asking
from factorgraph.errors import ModelError
from factorgraph.graph.table import Table
from factorgraph.inference.bounds import Bounds
from factorgraph.util.checks import repeated
from factorgraph.util.formatting import columns
from factorgraph.util.labels import Name

UAI_TASKS = ("PR", "MAR", "MAP", "MMAP")


def as_text(answers: Answers) -> str:
    """A summary, then a line per variable."""
    asking, engine, best, marginals, errors, log_z, bounds = answers
    names, evidence = asking.names, asking.posterior.evidence
    summary = [["engine", engine + ("" if asking.posterior.exact else " (approximate)")]]
    table: list[list[Any]] = [["variable", *names]]
    if log_z is not None:
        summary.append(["log Z", f"{log_z:.10g}"])
    elif bounds is not None:
        summary.append(["log Z", _in_words(bounds)])
    if best is not None:
        title = "marginal MAP" if asking.task == "MMAP" else "MAP"
        summary.append([f"{title} log score", f"{best.log_score:.10g}"])
        if asking.time_limit is not None:
            proof = " (proved best)" if best.optimal else ""
            summary.append([f"{title} upper bound", f"{best.upper_bound:.10g}{proof}"])
        table.append([title, *(best[name] for name in names)])
    if marginals is not None:
        table.append(["marginal" if errors is None else "marginal ± standard error"])
        for name in names:
            shown = _probabilities(marginals[name], errors[name] if errors else None)
            table[-1].append(f"{evidence[name]} (observed)" if name in evidence else shown)
    if len(table) == 1:
        return columns(summary)
    return f"{columns(summary)}\n\n{columns(list(zip(*table, strict=True)))}"


def _in_words(bounds: Bounds, unit: float = 1.0) -> str:
    lower, estimate, upper = (x / unit for x in (bounds.lower, bounds.estimate, bounds.upper))
    return f"at least {lower:.10g} and at most {upper:.10g}; the estimate is {estimate:.10g}"


def _probabilities(marginal: Table, errors: Table | None) -> str:
    if errors is None:
        return "  ".join(f"{label}: {p:.6g}" for label, p in marginal.items())
    return "  ".join(f"{label}: {p:.4g} ± {errors[label]:.1g}" for label, p in marginal.items())


def as_json(answers: Answers) -> str:
    """{"engine", "log_z", "marginals": {name: {state: p}}}, and any "map" or "marginal_map"."""
    asking, engine, best, marginals, errors, log_z, bounds = answers

    def by_state(tables: Mapping[Name, Table]) -> dict[str, Any]:
        return _keyed((name, _keyed(tables[name].items())) for name in asking.names)

    result: dict[str, Any] = {"engine": engine, "log_z": log_z}
    if bounds is not None:
        result["log_z_bounds"] = {key: _finite(x) for key, x in vars(bounds).items()}
    result["marginals"] = None if marginals is None else by_state(marginals)
    if errors is not None:
        result |= {"standard_errors": by_state(errors), "converged": asking.posterior.converged}
    if best is not None:
        key = "marginal_map" if asking.task == "MMAP" else "map"
        result[key] = _keyed((name, _as_scalar(best[name])) for name in asking.names)
        if asking.time_limit is not None:
            result |= {"log_score": best.log_score, "upper_bound": _finite(best.upper_bound)}
            result["optimal"] = best.optimal
    return json.dumps(result, allow_nan=False)


def _finite(bound: float) -> float | None:
    """JSON has no infinity."""
    return bound if math.isfinite(bound) else None


def _keyed(pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    listed = [(str(key), value) for key, value in pairs]
    result = dict(listed)
    if len(result) < len(listed):
        key = repeated(key for key, _ in listed)
        raise ModelError(f"two names or states are both spelt {key}, so JSON can't tell them apart")
    return result


def _as_scalar(label: Any) -> Any:
    return label if isinstance(label, str | int) else str(label)


def as_uai(asking: Asking) -> str:
    """The task's name, then its solution. Variables and states go by position; PR is log10 Z.

    The format has no place for bounds, so with a time limit they go to standard error.
    """
    variables, task, note = asking.posterior.graph.variables, asking.task, None
    words: list[object] = [len(asking.names)]
    if task == "PR" and asking.time_limit is None:
        words = [asking.posterior.log_z() / math.log(10)]
    elif task == "PR":
        bounds = asking.bounds()
        words = [bounds.estimate / math.log(10)]
        note = f"log10 Z is {'exact' if bounds.exact else _in_words(bounds, math.log(10))}"
    elif task == "MAR":
        for table in asking.marginals().values():
            words += [len(table), *table]
    else:
        best, positions = asking.best(), {name: v for v, name in enumerate(variables)}
        for name, label in best.items():
            state = variables[name].states.index(label)
            words += [positions[name], state] if task == "MMAP" else [state]
        if best.optimal and asking.time_limit is not None:  # If it is not, a warning has said so.
            note = f"this assignment is proved best, with a log score of {best.log_score:.10g}"
    if note:
        print(f"factorgraph: {note}", file=sys.stderr)
    return f"{task}\n{' '.join(map(str, words))}"
