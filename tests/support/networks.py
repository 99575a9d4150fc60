"""Random graphs that give every simplification something to do, and large Bayesian networks."""

import numpy as np

import factorgraph as fg
from support.graphs import Query, random_query, random_table


def conditional_table(rng, shape, zeros=0.0):
    """Its last axis is the child's."""
    table = rng.dirichlet(np.ones(shape[-1]), shape[:-1])
    table[(rng.random(shape) < zeros) & (table < table.max(-1, keepdims=True))] = 0
    return table / table.sum(-1, keepdims=True)


def network(count, seed=0, states=2, parents=3, zeros=0.0, marked=True):
    """The variables 0, 1, ..., each with parents from anywhere before it."""
    rng, graph = np.random.default_rng(seed), fg.FactorGraph()
    graph.add_variables(range(count), states)
    for v in range(count):
        scope = [*rng.choice(v, min(v, rng.integers(1, parents + 1)), replace=False).tolist(), v]
        factor = graph.add_factor(scope, conditional_table(rng, [states] * len(scope), zeros))
        if marked:
            factor.attrs["child"] = v
    return graph


def _add_nearly_a_network(rng, graph, names, sizes):
    """Some tables are scaled, tied, steep, missing or not normalised, or ignore an axis."""
    zeros, last = rng.choice([0, 0.3, 0.7]), {}
    for v in rng.permutation(len(names)).tolist():
        scope = [*rng.permutation(v)[: rng.integers(4)].tolist(), v]
        shape = tuple(sizes[u] for u in scope)
        axes = rng.permutation(len(scope))
        seen = [1 if u != v and rng.random() < 0.25 else sizes[u] for u in scope]
        with np.errstate(divide="ignore"):
            logs = np.log(np.broadcast_to(conditional_table(rng, seen, zeros), shape))
        kind = rng.choice(
            ["plain", "scaled", "steep", "free", "none"], p=[0.7, 0.1, 0.03, 0.12, 0.05]
        )
        logs = logs + {"scaled": rng.normal() * 30, "steep": -2e5}.get(kind, 0)
        if kind == "free":
            logs = np.broadcast_to(random_table(rng, seen, rng.choice(["plain", "ties"])), shape)
        if kind != "none":
            if shape in last and rng.random() < 0.5:
                graph.remove_factor(last[shape][0])
                graph.add_log_factors([last.pop(shape)[1], [names[u] for u in scope]], logs)
                continue
            factor = graph.add_log_factor([names[scope[a]] for a in axes], logs.transpose(axes))
            last[shape] = factor, [names[u] for u in scope]
            if rng.random() < 0.5:
                factor.attrs["child"] = names[v]


def random_evidence(rng, graph, share=0.15):
    """Labels and sets, and likelihoods."""
    evidence, likelihoods = {}, {}
    for name, variable in graph.variables.items():
        some = [variable.states[i] for i in rng.permutation(len(variable.states))]
        if rng.random() < share:
            evidence[name] = some[0] if rng.random() < 0.6 else set(some[: rng.integers(1, 4)])
        if rng.random() < share / 2:
            likelihoods[name] = rng.choice([0, 0.5, 1, 1, 3], len(some))
    return evidence, likelihoods


def random_question(seed):
    """A small graph, mostly close to a Bayesian network, and evidence of every kind on it."""
    rng = np.random.default_rng(seed)
    if rng.random() < 0.2:
        return random_query(seed)
    graph, sizes = fg.FactorGraph(), []
    while len(sizes) < 8 and np.prod(sizes) <= 100:
        sizes.append(int(rng.choice([1, 2, 2, 2, 2, 2, 3, 3, 4])))
    names = [[f"v{i}", i, ("v", i)][i % 3] for i in range(len(sizes))]
    for v in rng.permutation(len(sizes)):
        graph.add_variable(names[v], [sizes[v], list("abcd"[: sizes[v]])][rng.integers(2)])
    _add_nearly_a_network(rng, graph, names, sizes)
    for _ in range(rng.choice([0, 0, 0, 1, 3])):
        scope = rng.permutation(len(sizes))[: rng.integers(3)]
        table = random_table(rng, [sizes[v] for v in scope], rng.choice(["plain", "ties", "wide"]))
        graph.add_log_factor([names[v] for v in scope], table)
    bits = [name for name in names if graph.variables[name].states == (0, 1)]
    if len(bits) > 1 and rng.random() < 0.25:
        fg.constraints.parity(graph, bits) if rng.random() < 0.5 else fg.constraints.at_most(
            graph, bits, 2
        )
    evidence, likelihoods = random_evidence(rng, graph, rng.choice([0, 0.15, 0.3]))
    labelled = [name for name in evidence if not isinstance(evidence[name], set)]
    observed = None if rng.random() < 0.5 else [name for name in labelled if rng.random() < 0.6]
    return Query(graph, evidence, likelihoods, observed)


def as_pyagrum(gum, graph):
    """Each factor has its child last. Names and labels become text."""
    theirs = gum.BayesNet()
    for name, variable in graph.variables.items():
        theirs.add(gum.LabelizedVariable(str(name), "", list(map(str, variable.states))))
    for factor in graph.factors:
        *parents, child = map(str, factor.scope)
        for parent in parents[::-1]:
            theirs.addArc(parent, child)
        theirs.cpt(child).fillWith(np.exp(factor.log_table).ravel().tolist())
    return theirs
