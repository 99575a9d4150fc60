"""Random graphs with factors of every kind, each beside a twin of dense tables.

The twin's tables come from the definitions, in plain Python.
"""

import itertools
import math

import numpy as np
from scipy import sparse

import factorgraph as fg
from factorgraph import constraints, models
from support.graphs import Query, _scopes, random_table


def noisy_or(strengths, leak, on):
    def chance(*labels):
        causes = zip(strengths, labels, on, strict=False)
        off = (1 - leak) * math.prod(1 - s for s, label, lit in causes if label == lit)
        return 1 - off if labels[-1] == on[-1] else off

    return chance


def noisy_max(tables, leak, highest=max):
    """By listing what each parent may cause."""
    result = np.zeros([*map(len, tables), len(leak)])
    for states in np.ndindex(result.shape[:-1]):
        rows = [leak, *(table[s] for table, s in zip(tables, states, strict=True))]
        for levels in itertools.product(range(len(leak)), repeat=len(rows)):
            result[*states, highest(levels)] += math.prod(map(np.ndarray.item, rows, levels))
    return result


def distributions(rng, *shape):
    weights = rng.random(shape) * (rng.random(shape) < 0.8)
    weights[..., rng.integers(shape[-1])] += 0.1
    return weights / weights.sum(axis=-1, keepdims=True)


def _sparse(rng, graph, scope, states):
    cells = list(itertools.product(*states))
    default = rng.choice([0, 0, 0, 1, 0.3])
    share = rng.choice([0.1, 0.5, 0.9, 0.9])
    entries = {
        cell: rng.choice([0, 1, 2, 5 * rng.random()]) for cell in cells if rng.random() < share
    }
    graph.add_sparse_factor(scope, entries, default)
    return lambda *labels: entries.get(labels, default)


def _matrix(rng, graph, scope, states):
    if len(scope) == 2:
        shape = tuple(map(len, states))
        table = np.exp(random_table(rng, shape, "plain")) * (rng.random(shape) < 0.8)
        graph.add_factor(scope, [sparse.csr_array, sparse.coo_matrix][rng.integers(2)](table))
        return table
    return None


def _noisy_or(rng, graph, scope, states):
    if all(len(labels) == 2 for labels in states):
        strengths = rng.choice([0, 1, *rng.random(6)], len(scope) - 1)
        leak, on = rng.choice([0, 0.1]), [labels[rng.integers(2)] for labels in states]
        graph.add_factor(scope, models.NoisyOr(strengths, leak, dict(zip(scope, on, strict=True))))
        return noisy_or(strengths, leak, on)
    return None


def _noisy_max(rng, graph, scope, states):
    *parents, child = states
    tables = [distributions(rng, len(labels), len(child)) for labels in parents]
    leak, down = distributions(rng, len(child)), rng.integers(2)
    graph.add_factor(scope, models.NoisyMax(tables, leak, absent=child[-down]))
    return noisy_max(tables, leak, min if down else max)


def _function(rng, graph, scope, states):
    if len(scope) > 1:
        *inputs, output = states
        value = {cell: output[rng.integers(len(output))] for cell in itertools.product(*inputs)}
        constraints.function(graph, scope[:-1], output=scope[-1], of=lambda *cell: value[cell])
        return lambda *labels: value[labels[:-1]] == labels[-1]
    return None


def _gate(rng, graph, scope, states):
    if len(scope) > 1 and len(states[-1]) == 2:
        k, on = rng.integers(len(scope)), [labels[rng.integers(len(labels))] for labels in states]
        state = dict(zip(scope, on, strict=True))
        constraints.exactly(graph, scope[:-1], k, output=scope[-1], state=state)
        return lambda *labels: (np.equal(labels, on)[:-1].sum() == k) == (labels[-1] == on[-1])
    return None


def _all_different(rng, graph, scope, states):
    if len(scope) > 2 and len({*itertools.chain(*states)}) >= len(scope):
        constraints.all_different(graph, scope)
        return lambda *labels: len({*labels}) == len(labels)
    return None


def _dense(rng, graph, scope, states):
    table = np.exp(random_table(rng, tuple(map(len, states)), "plain"))
    graph.add_factor(scope, table)
    return table


_ADDERS = [_sparse, _matrix, *[_noisy_or] * 3, _noisy_max, _function, _gate]
_ADDERS += [_all_different, _dense]


def random_kinds(seed, shape="any"):
    """A query on a graph with kinds, and that graph's dense twin."""
    rng, sizes = np.random.default_rng(seed), []
    options = [[2], [1, 2, 2, 2, 3, 3, 4], [3, 4]][rng.integers(3)]
    while len(sizes) < 6 and np.prod(sizes) <= 40:
        sizes.append(int(rng.choice(options)))
    graph, twin = fg.FactorGraph(), fg.FactorGraph()
    names = [[f"v{i}", i, ("v", i)][i % 3] for i in range(len(sizes))]
    states = {name: rng.permutation(size).tolist() for name, size in zip(names, sizes, strict=True)}
    scopes = [[names[v] for v in scope] for scope in _scopes(rng, len(sizes), shape) if scope]
    if shape == "any":
        scopes = [scope for scope in scopes if rng.random() < 0.4] + [names[::-1][:5]]
    else:
        scopes = list({frozenset(scope): scope for scope in scopes}.values())
    terms = [names[v] for v in rng.permutation(len(names))[: rng.integers(1, 4)]]
    has_total = rng.random() < 0.3 and (shape == "any" or len(terms) == 1) and shape != "chain"
    if has_total:
        states["sum"] = rng.permutation(sum(max(states[v]) for v in terms) + 1).tolist()
    for each, name in itertools.product((graph, twin), states):
        each.add_variable(name, states[name])
    for scope in scopes:
        table = None
        while table is None:
            add = (
                _ADDERS[rng.integers(len(_ADDERS))]
                if len(scope) > 1 or rng.random() < 0.2
                else _dense
            )
            if shape == "any" or add is not _all_different:
                table = add(rng, graph, scope, [states[name] for name in scope])
        twin.add_factor(scope, table)
    if has_total:
        constraints.total(graph, terms, output="sum")
        twin.add_factor([*terms, "sum"], lambda *labels: sum(labels[:-1]) == labels[-1])
    evidence = {n: s[rng.integers(len(s))] for n, s in states.items() if rng.random() < 0.2}
    weights = {
        n: rng.choice([0, 1, 3, 3, 1e-200], len(s)) for n, s in states.items() if rng.random() < 0.1
    }
    observed = None if rng.random() < 0.5 else [name for name in evidence if rng.random() < 0.6]
    return Query(graph, evidence, weights, observed), twin
