"""The evidence and query files of the UAI inference competitions."""

from __future__ import annotations

from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.io.files import FilePath, read_text
from factorgraph.io.parsing.numbered import take_scope
from factorgraph.io.parsing.scanner import Numbers, without_block_comments, without_uai_comments
from factorgraph.io.parsing.source import MAX_ITEMS
from factorgraph.util.labels import Label, Name


def read_observations(
    path: FilePath, graph: FactorGraph, encoding: str | None
) -> dict[Name, Label]:
    """A count, then that many pairs of variable and state, as positions in `graph`."""
    numbers = _numbers(path, encoding)
    count = numbers.integer("the number of observations", 0, MAX_ITEMS)
    if count == 0:  # real files have leftovers after it
        return {}
    if count == 1 and len(numbers.values) % 2 == 0:  # the older form starts by counting its cases
        count = numbers.integer("the number of observations", 0, MAX_ITEMS)
    elif count > 1 and _has_a_case_per_line(numbers.text, count):
        raise numbers.error(numbers.last, f"the file holds {count} cases, and only one can be read")
    variables = list(graph.variables.values())
    evidence: dict[Name, Label] = {}
    for i in range(count):
        what = f"observation {i + 1} of {count}"
        variable = variables[numbers.integer(f"the variable of {what}", 0, len(variables) - 1)]
        what = f"the state of variable {variable.name!r}"
        label = variable.states[numbers.integer(what, 0, len(variable.states) - 1)]
        if evidence.setdefault(variable.name, label) != label:
            raise numbers.error(numbers.last, f"variable {variable.name!r} is given two states")
    numbers.finish(f"its {count} observations")
    return evidence


def _has_a_case_per_line(text: str, count: int) -> bool:
    """Whether this is the older form with several cases, each line a count and its pairs."""
    first, *lines = filter(None, map(str.split, text.split("\n")))
    whole = all(len(words) == 2 * float(words[0]) + 1 for words in lines)
    return len(first) == 1 and len(lines) == count and whole


def read_query(path: FilePath, graph: FactorGraph) -> list[Name]:
    """The variables of a marginal MAP task: a count, then that many positions in `graph`."""
    numbers, names = _numbers(path), list(graph.variables)
    count = numbers.integer("the number of query variables", 1, len(names))
    chosen = take_scope(numbers, count, len(names), "the query")
    numbers.finish(f"its {count} variables")
    return [names[v] for v in chosen]


def _numbers(path: FilePath, encoding: str | None = None) -> Numbers:
    """The evidence that goes with an Ergo file starts with /* Evidence */."""
    return Numbers(without_block_comments(without_uai_comments(read_text(path, encoding))), path)
