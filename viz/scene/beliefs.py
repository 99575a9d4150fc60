"""Puts a posterior on a scene: as bars, as fills, or as the state that each variable must have."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np

from factorgraph import FactorGraph, ModelError, Posterior, Table
from factorgraph.inference.posterior import inquiry_of
from factorgraph.models.programs.domains import UNDEFINED
from factorgraph.util.arrays import Floats
from factorgraph.viz.programs import is_program
from factorgraph.viz.scene.nodes import Bar, Node
from factorgraph.viz.scene.numbers import Bin, bins_of, is_quantity
from factorgraph.viz.scene.scene import Scene
from factorgraph.viz.scene.sizes import fit, give_bars
from factorgraph.viz.scene.style import ORANGE, PINK
from factorgraph.viz.scene.words import distinct, shown

Manner = Literal["bars", "fills", "states"]

LABEL_LENGTH = 14
_MOST_BARS, _MOST_BARS_IN_A_CARD = 6, 12


def show_posterior(
    scene: Scene, graph: FactorGraph, posterior: Posterior, manner: Manner, mark_map: bool
) -> None:
    """With "states", a variable that is certain shows its state in the place of its name."""
    marginals = _marginals(scene, graph, posterior)
    _mark_evidence(scene, posterior)
    if manner == "fills":
        _fill_by_level(scene, marginals, posterior if mark_map else None)
    else:
        best = posterior.map() if mark_map else {}
        if best:
            scene.legend["MAP state"] = Node("factor", colour=ORANGE)
        certain = _write_states(scene, marginals) if manner == "states" else []
        for name in (name for name in scene.variables if name not in certain):
            v, marked = scene.variables[name], [best[name]] if best else []
            give_bars(scene, v, _bars(scene, graph, v, marginals[name], marked))
    if not posterior.exact:
        scene.remark(f"marginals are {caveat(posterior)}")


def caveat(posterior: Posterior) -> str:
    """For one that is not exact. A saved picture is read without the warning that came with it."""
    return "approximate" if posterior.converged else "approximate, not converged"


def mark_observed(scene: Scene, names: Iterable[Any]) -> None:
    for name in scene.variables.keys() & names:
        scene.variables[name].observed = True
        scene.legend["observed"] = Node("variable", observed=True)


def given_in(posterior: Posterior) -> list[Any]:
    """The variables that have evidence of any kind."""
    if not isinstance(posterior, Posterior):
        raise ModelError(f"expected a Posterior, not {type(posterior).__name__}")
    return [*posterior.evidence, *soft_evidence(posterior)]


def soft_evidence(posterior: Posterior) -> list[Any]:
    """The variables that were given likelihoods or a set of states, and no one state."""
    inquiry = inquiry_of(posterior)
    frozen, evidence = inquiry.graph, inquiry.evidence
    return list(frozen.named((evidence.weighted(frozen) & (evidence.states < 0)).nonzero()[0]))


def shares_of(marginal: Table | Floats) -> Floats:
    """Its values, with a 1 exactly where no other state is possible, whatever the rounding."""
    values = np.asarray(marginal)
    is_certain = np.count_nonzero(values) == 1
    shares: Floats = np.sign(values) if is_certain else np.minimum(values, np.nextafter(1, 0))
    return shares


def _marginals(scene: Scene, graph: FactorGraph, posterior: Posterior) -> dict[Any, Table]:
    marginals = posterior.marginals()
    for name in scene.variables:
        if name not in marginals or marginals[name].states[0] != graph.variables[name].states:
            hint = "; infer again once a program has grown" * is_program(graph)
            raise ModelError(f"the posterior is of another graph: it differs at {name!r}{hint}")
    return {name: marginals[name] for name in scene.variables}


def _mark_evidence(scene: Scene, posterior: Posterior) -> None:
    mark_observed(scene, posterior.evidence)
    for name in soft_evidence(posterior) & scene.variables.keys():
        scene.variables[name].soft = True
        scene.legend["soft evidence"] = Node("variable", soft=True)


def _bars(scene: Scene, graph: FactorGraph, v: Node, table: Table, best: list[Any]) -> list[Bar]:
    """A bar for each state or, of many, for each group of them. Those that are `best` stand out."""
    (states,) = table.states
    values = np.asarray(table)
    marked = [states.index(label) for label in best]
    most = _MOST_BARS_IN_A_CARD if scene.network else _MOST_BARS
    if is_quantity(graph, v.key):
        bins = bins_of(states, most, values) or []
        if values[-1] and states[-1] == UNDEFINED:
            bins.append(Bin(UNDEFINED, [len(states) - 1]))
        texts = distinct([each.text for each in bins], 2 * LABEL_LENGTH)
        bins = [each._replace(text=text) for each, text in zip(bins, texts, strict=True)]
    else:
        bins = _likeliest(distinct(states, LABEL_LENGTH, scene.math), values, marked, most)
    shares = shares_of(np.array([values[each.states].sum() for each in bins])).tolist()
    bars = [
        Bar(each.text, share, any(i in each.states for i in marked))
        for each, share in zip(bins, shares, strict=True)
    ]
    return [bar for bar in bars if bar.value] if v.observed and not scene.network else bars


def _likeliest(labels: list[str], values: Floats, best: list[int], most: int) -> list[Bin]:
    """Every state, or else the likeliest few, any that is `best`, and the rest as one bin."""
    kept = list(range(len(labels)))
    if len(labels) > most:
        ranked = [i for i in np.argsort(-values, kind="stable")[:most].tolist() if values[i]]
        kept = sorted(list(dict.fromkeys(best + ranked))[: most // 2])
    bins = [Bin(labels[i], [i]) for i in kept]
    rest = np.delete(np.arange(len(labels)), kept).tolist()
    return [*bins, Bin(f"{len(rest):,} more", rest)] if values[rest].any() else bins


def _write_states(scene: Scene, marginals: Mapping[Any, Table]) -> list[Any]:
    """Returns the variables that have one possible state."""
    certain = [name for name, table in marginals.items() if np.count_nonzero(table) == 1]
    if certain:  # a name among states would pass for one
        scene.remark("nodes show the states that are certain")
        for v in scene.variables.values():
            v.text = ""
    for name in certain:
        labels = distinct(marginals[name].states[0], LABEL_LENGTH, scene.math)
        scene.variables[name].text = labels[np.asarray(marginals[name]).argmax()]
    fit(scene, scene.variables.values())
    return certain


def _fill_by_level(scene: Scene, marginals: Mapping[Any, Table], marking: Posterior | None) -> None:
    """With no room for bars, fill by P(second state) if all have the same two, else by the mode.

    Of two states, an outline can also tell which one is in the MAP assignment.
    """
    states = {table.states[0] for table in marginals.values()}
    first = next(iter(states))
    binary = len(states) == 1 and len(first) == 2
    for name, v in scene.variables.items():
        values = np.asarray(marginals[name])
        if binary or not v.observed:
            v.level = float(values[1] if binary else values.max())
    if binary and "observed" in scene.legend:  # an outline says so, and the fill says as what
        for v in (scene.legend["observed"], *scene.variables.values()):
            v.colour = PINK if v.observed else v.colour
        scene.legend["observed"].level = 0.0
    what = f"P({shown(first[1], 20, scene.math)})" if binary else "P(likeliest state)"
    for text, level in ((f"{what} = 0", 0.0), ("0.5", 0.5), ("1", 1.0)):
        scene.legend[text] = Node("variable", level=level)
    if marking and binary:
        best = marking.map()
        for name, v in scene.variables.items():
            if best[name] == first[1] and not v.observed:
                v.colour = ORANGE
        scene.legend[f"MAP state is {shown(first[1], 20, scene.math)}"] = Node(
            "variable", colour=ORANGE
        )
    scene.legend.pop("soft evidence", None)  # its fill now says something else
