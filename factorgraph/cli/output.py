"""A posterior as text: for people, as JSON, and in the UAI competitions' result formats."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from factorgraph.errors import ModelError, TooExpensive, warn
from factorgraph.graph.assignments import Assignment
from factorgraph.graph.table import Table
from factorgraph.inference.posterior import Posterior
from factorgraph.util.checks import repeated
from factorgraph.util.formatting import columns
from factorgraph.util.labels import Name

T = TypeVar("T")

UAI_TASKS = ("PR", "MAR", "MAP", "MMAP")


class Answers(NamedTuple):
    """What the command shows. What comes only beside the query is None if it is out of reach."""

    posterior: Posterior
    names: Sequence[Name]
    marginals: dict[Name, Table] | None
    log_z: float | None
    best: Assignment | None
    task: str
    engine: str  # the one that answered the task


def answers(posterior: Posterior, names: Sequence[Name], query: Any, task: str) -> Answers:
    """The task is one of `UAI_TASKS`."""
    best = posterior.map() if task == "MAP" else None
    if task == "MMAP":
        best = posterior.marginal_map(names)
    engine = None if best is None else posterior.engine
    if query == "map":
        marginals = if_in_reach("the marginals", lambda: dict(posterior.marginals().items()))
    elif query is None:
        marginals = dict(posterior.marginals().items())
    else:
        marginals = {name: posterior.marginal(name) for name in names}
    engine = engine or posterior.engine
    log_z = if_in_reach("log Z", posterior.log_z)
    return Answers(posterior, names, marginals, log_z, best, task, engine)


def if_in_reach(what: str, query: Callable[[], T]) -> T | None:
    try:
        return query()
    except (TooExpensive, ModelError) as error:  # The second is for costs too large to sum.
        warn(f"leaving out {what}: {error.args[0]}")
        return None


def as_text(answers: Answers) -> str:
    """A summary, then a line per variable."""
    posterior, names, marginals, log_z, best, task, engine = answers
    evidence = posterior.evidence
    summary = [["engine", engine + ("" if posterior.exact else " (approximate)")]]
    table: list[list[Any]] = [["variable", *names]]
    if log_z is not None:
        summary.append(["log Z", f"{log_z:.10g}"])
    if best is not None:
        title = "marginal MAP" if task == "MMAP" else "MAP"
        summary.append([f"{title} log score", f"{best.log_score:.10g}"])
        table.append([title, *(best[name] for name in names)])
    if marginals is not None:
        table.append(["marginal"])
        for name in names:
            shown = "  ".join(f"{label}: {p:.6g}" for label, p in marginals[name].items())
            table[-1].append(f"{evidence[name]} (observed)" if name in evidence else shown)
    return f"{columns(summary)}\n\n{columns(list(zip(*table, strict=True)))}"


def as_json(answers: Answers) -> str:
    """{"engine", "log_z", "marginals": {name: {state: p}}}, and any "map" or "marginal_map"."""
    _, names, marginals, log_z, best, task, engine = answers
    result: dict[str, Any] = {"engine": engine, "log_z": log_z, "marginals": None}
    if marginals is not None:
        result["marginals"] = _keyed((name, _keyed(marginals[name].items())) for name in names)
    if best is not None:
        key = "marginal_map" if task == "MMAP" else "map"
        result[key] = _keyed((name, _as_scalar(best[name])) for name in names)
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


def as_uai(posterior: Posterior, task: str, names: Sequence[Name]) -> str:
    """The task's name, then its solution. Variables and states go by position; PR is log10 Z."""
    variables = posterior.graph.variables
    words: list[object] = [len(variables)]
    if task == "PR":
        words = [posterior.log_z() / math.log(10)]
    elif task == "MAR":
        for table in posterior.marginals().values():
            words += [len(table), *table]
    elif task == "MMAP":
        positions, words = {name: v for v, name in enumerate(variables)}, [len(names)]
        for name, label in posterior.marginal_map(names).items():
            words += [positions[name], variables[name].states.index(label)]
    else:
        words += [variables[name].states.index(label) for name, label in posterior.map().items()]
    return f"{task}\n{' '.join(map(str, words))}"
