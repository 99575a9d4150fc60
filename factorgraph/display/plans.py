"""The lines of a printed plan."""

from __future__ import annotations

from typing import TYPE_CHECKING

from factorgraph.util.formatting import show_bytes, show_count

if TYPE_CHECKING:
    from factorgraph.inference.plans import Plan


def plan_lines(plan: Plan) -> list[tuple[str, str]]:
    """A title and a text for each."""
    engine, frozen, assumed = plan._engine, plan._frozen, plan._asked.assumed
    cliques = engine.cliques()
    largest = cliques.products(plan._pruned.sizes).max(initial=1)
    observed = len(plan._sliced) if assumed is None else (assumed.states >= 0).sum()
    left = len(frozen.named(engine.order))
    return [
        ("engine", engine.name + ("" if engine.exact else " (approximate)")),
        (
            "variables",
            f"{len(frozen.variables.index):,} ({observed:,} observed, {left:,} left to infer)",
        ),
        *engine.details().items(),
        ("width", str(engine.width)),
        ("cliques", f"{cliques.size:,} (the largest has {show_count(largest)} cells)"),
        ("operations", show_count(engine.operations)),
        ("peak memory", show_bytes(engine.peak_bytes)),
    ]
