"""The lines of a printed plan."""

from __future__ import annotations

from collections.abc import Iterator

from factorgraph.choice.race import Race
from factorgraph.choice.task import Task
from factorgraph.engines.base import Engine
from factorgraph.engines.estimates import rivals
from factorgraph.engines.junction_tree.direct_elimination import DirectElimination
from factorgraph.engines.node import Node, Refused
from factorgraph.errors import TooExpensive
from factorgraph.planning.part import Part
from factorgraph.reductions.simplified import parts_of
from factorgraph.util.checks import listing
from factorgraph.util.formatting import show_bytes, show_count
from factorgraph.util.labels import Name

Lines = Iterator[tuple[str, str]]

_MOST_RIVALLED_BYTES = 2**25  # of a plan; printing a larger one plans no other engines


def engines_of(tree: Node) -> list[Engine]:
    """The leaves of a tree, whose orders and cliques a plan shows."""
    if isinstance(tree.lead, Refused):
        raise TooExpensive(tree.lead.refusal)
    leaves = (n.scheduled if isinstance(n, DirectElimination) else n for n in tree.walk())
    return [leaf for leaf in leaves if isinstance(leaf, Engine)]


def queried_names(task: Task) -> list[Name] | None:
    """The variables of its query, if that asks about some of them and not all."""
    query = task.query
    if query is None or query.query == "expected_counts" or not query.is_narrow(task.graph):
        return None
    return list(task.graph.named(query.subjects))


def plan_lines(task: Task, tree: Node) -> Lines:
    """A title and a text for each."""
    if task.query is not None:
        names = queried_names(task)
        yield "query", task.query.query + (f" of {listing(names, 6)}" if names else "")
    if not isinstance(tree.lead, Refused):
        engines = engines_of(tree)
        yield "engine", tree.name + ("" if engines[0].exact else " (approximate)")
        yield "why", next((node.why for node in [*tree.walk(), tree.lead] if node.why), "")
        yield "variables", _variables(task, engines)
        for node in tree.walk():
            if len(engines) == 1 or not isinstance(node, Engine) or node is tree.lead:
                yield from node.details().items()
        yield from _left_out_lines(task, tree)
        yield from _cost_lines(task, tree, engines)
        yield from _rival_lines(task, tree, engines)
    if cause := tree.refusal:
        yield "refused", cause


def _variables(task: Task, engines: list[Engine]) -> str:
    observed = task.sliced.sum() if task.assumed is None else (task.assumed.states >= 0).sum()
    left = len({name for each in engines for name in each.frozen.named(each.order)})
    return f"{len(task.graph.visible):,} ({observed:,} observed, {left:,} left to infer)"


def _cost_lines(task: Task, tree: Node, engines: list[Engine]) -> Lines:
    if tree.is_metered:
        races = (node for node in tree.walk() if isinstance(node, Race) and not node.is_patient)
        most = min((race.brief_work for race in races), default=task.settings.work_limit)
        yield "operations", f"counted as it runs, up to {show_count(most)}"
        yield "peak memory", f"up to {show_bytes(tree.peak_bytes)}"
        return
    cells = [each.cliques().products(each.problem.pruned.sizes) for each in engines]
    largest = max(each.max(initial=1) for each in cells)
    yield "width", str(max(each.width for each in engines))
    yield "cliques", f"{sum(map(len, cells)):,} (the largest has {show_count(largest)} cells)"
    yield "operations", show_count(tree.operations)
    yield "peak memory", show_bytes(tree.peak_bytes)


def _rival_lines(task: Task, tree: Node, engines: list[Engine]) -> Lines:
    """What the other engines would cost where "auto" chose tables, on the same part and order."""
    if task.engine != "auto" or tree.is_metered or len(engines) > 1:
        return
    if tree.plan_bytes > _MOST_RIVALLED_BYTES:
        return
    is_part = bool(parts_of(tree))
    for i, rival in enumerate(r for r in rivals(engines[0]) if not isinstance(r, Refused)):
        work = rival.work(task.question) if is_part else rival.operations
        costs = f"{show_count(work)} operations, {show_bytes(rival.peak_bytes)}"
        yield "" if i else "not chosen", f"{rival.name}: {costs}"


def _left_out_lines(task: Task, tree: Node) -> Lines:
    """With several parts, each count runs from the least in any part to the most."""
    parts = parts_of(tree)
    if not parts and task.query is None:
        return
    counts = list(map(_left_out, parts))
    texts = []
    for one, several in counts[0] if counts else ():
        least, most = (pick(each[one, several] for each in counts) for pick in (min, max))
        if most:
            span = f"{most:,}" if least == most else f"{least:,} to {most:,}"
            texts.append(f"{span} {one if most == 1 else several}")
    for i, text in enumerate(texts or ["nothing"]):
        yield "" if i else "left out", text
    if error := max((part.error for part in parts), default=0):
        yield (
            "error bound",
            f"{error:.1e}, relative, as some rows that were left out only nearly sum to 1",
        )


def _left_out(part: Part) -> dict[tuple[str, str], int]:
    """(singular, plural) -> count."""
    elsewhere, lost = part.elsewhere, part.lost
    why = "dominated or impossible" if part.question.query == "map" else "impossible"
    others = int(elsewhere.sum() - elsewhere[list(part.whole.factors.hidden)].sum())
    return {
        ("table that sums to a constant", "tables that sum to a constant"): len(part.summed),
        ("table in another component", "tables in other components"): others,
        ("axis that its table ignores", "axes that their tables ignore"): int(
            (~part.remainder.used).sum()
        ),
        (f"{why} state", f"{why} states"): 0 if lost is None else int(lost.sum()),
    }
