"""Building, editing, copying and pickling graphs."""

import pickle

import networkx as nx
import numpy as np
import pyagrum as gum

import factorgraph as fg
from factorgraph import interop, models
from sweep.cases import Work, case
from sweep.inputs import NETWORKS, hmm_tables, model, network, random_tables, rng, window_chain


@case("bayesian_network", 30, 2000)
def from_tables(count):
    states, tables = random_tables(count)

    def theirs():
        built = gum.BayesNet()
        for name, labels in states.items():
            built.add(gum.LabelizedVariable(name, "", labels))
        for name, (parents, table) in tables.items():
            for parent in parents[::-1]:
                built.addArc(parent, name)
            built.cpt(name).fillWith(table.ravel().tolist())
        return built.cpt(name).toarray()

    def ours():
        return models.bayesian_network(states, tables).factors[-1].table

    return Work(ours, "pyAgrum", theirs, 1e-12)


@case("add_variable and add_factor, one by one", 30, 1000)
def one_by_one(count):
    names, tables = [f"v{v}" for v in range(count)], rng().random((count, 3, 3))

    def ours():
        graph = fg.FactorGraph()
        for name in names:
            graph.add_variable(name, 3)
        for v in range(1, count):
            graph.add_factor(names[v - 1 : v + 1], tables[v])
        return len(graph.factors)

    def theirs():
        field = gum.MarkovRandomField()
        for name in names:
            field.add(name, 3)
        field.beginTopologyTransformation()
        for v in range(1, count):
            field.addFactor(names[v - 1 : v + 1]).fillWith(tables[v].ravel().tolist())
        field.endTopologyTransformation()
        return field.sizeEdges()

    return Work(ours, "pyAgrum", theirs, 0)


def named_logs(names, tables):
    """The floor of a builder: an index of the names, and the logs of the tables."""

    def floor():
        return {name: v for v, name in enumerate(names())}, np.log(tables)

    return "floor: a dict and np.log", floor


@case("ising, sites a side", 10, 300)
def ising(side):
    field = rng().normal(size=(side, side))
    floor = named_logs(lambda: np.ndindex(side, side), np.ones((side * side, 2)))
    return Work(lambda: models.ising(field.shape, 0.4, field), *floor)


@case("hidden_markov_model, steps", 100, 100_000)
def hmm(length):
    tables, seen = hmm_tables(), rng().integers(12, size=length)
    floor = named_logs(lambda: (f"z{t}" for t in range(length)), np.ones((length, 6)))
    return Work(lambda: models.hidden_markov_model(*tables, seen), *floor)


@case("a split window chain and its log Z, positions", 20, 20_000)
def split_window(length):
    return Work(lambda: fg.infer(window_chain(length)).log_z())


@case("constraints on rows and columns, cells a side", 5, 30)
def constraints(side):
    def ours():
        graph = fg.FactorGraph()
        graph.add_variables(np.ndindex(side, side), 2)
        for i in range(side):
            fg.constraints.exactly(graph, [(i, j) for j in range(side)], 2)
            fg.constraints.at_most(graph, [(j, i) for j in range(side)], 3)

    return Work(ours, *named_logs(lambda: np.ndindex(side, side), np.ones((2 * side * side, 32))))


@case("copy", *NETWORKS)
def copy(name):
    graph, peer, *_ = network(name)
    return Work(graph.copy, "pyAgrum", lambda: gum.BayesNet(peer))


@case("copy", "chain 100000", "window 20000")
def copy_large(name):
    graph = model(name)
    dicts = [dict.fromkeys(graph.variables), *filter(None, (f.attrs for f in graph.copy().factors))]
    return Work(graph.copy, "floor: copying its dicts", lambda: list(map(dict.copy, dicts)))


@case("replace every table", *NETWORKS)
def replace(name):
    graph, peer = network(name).graph.copy(), gum.BayesNet(network(name).peer)
    tables = {factor.name: np.asarray(factor.table) for factor in graph.factors}
    return Work(
        lambda: [graph.replace_factor(*each) for each in tables.items()],
        "pyAgrum",
        lambda: [peer.cpt(v).fillWith(table.ravel().tolist()) for v, table in tables.items()],
    )


@case("copy and remove 20 factors, one by one", *NETWORKS)
def remove(name):
    graph, peer, _, hidden = network(name)

    def ours():
        twin = graph.copy()
        return [twin.remove_factor(each) for each in hidden[:20]]

    def theirs():
        twin = gum.BayesNet(peer)
        return [twin.erase(each) for each in hidden[:20]]

    return Work(ours, "floor: pyAgrum erasing variables", theirs)


@case("do", *NETWORKS)
def do(name):
    graph, peer, evidence, _ = network(name)
    name, label = next(iter(evidence.items()))

    def theirs():
        twin = gum.BayesNet(peer)
        for parent in twin.parents(name):
            twin.eraseArc(parent, twin.idFromName(name))
        table = twin.cpt(name).fillWith(0)
        table[{name: label}] = 1
        return table.toarray()

    return Work(lambda: graph.do({name: label}).factor(name).table, "pyAgrum", theirs, 0)


@case("merge", "insurance", "chain 100000")
def merge(name):
    graph = model(name)
    return Work(lambda: graph.merge(graph, prefix="b "), "floor: our copy", graph.copy)


@case("independent", *NETWORKS)
def independent(name):
    graph, peer, evidence, (a, b, *_) = network(name)
    given = list(evidence)

    def theirs():
        return int(peer.isIndependent(a, b, given))

    return Work(lambda: int(graph.independent(a, b, given)), "pyAgrum", theirs, 0)


@case("log_score", *NETWORKS)
def log_score(name):
    graph, peer, *_ = network(name)
    best = dict(network(name).infer().map())

    def theirs():
        cell = peer.completeInstantiation()
        cell.fromdict(best)
        return peer.log2JointProbability(cell) * np.log(2)

    return Work(lambda: graph.log_score(best), "pyAgrum", theirs, 1e-6)


@case("read every table", *NETWORKS)
def every_table(name):
    graph, peer, *_ = network(name)
    return Work(
        lambda: np.concatenate([np.ravel(factor.table) for factor in graph.factors]),
        "pyAgrum",
        lambda: np.concatenate([peer.cpt(f.name).toarray().ravel() for f in graph.factors]),
        1e-12,
    )


@case("pickle and load", *NETWORKS)
def pickled(name):
    graph, peer, *_ = network(name)
    return Work(lambda: round_trip(graph), "pyAgrum", lambda: round_trip(peer))


@case("pickle and load a plan, then log Z", *NETWORKS)
def pickled_plan(name):
    plan = fg.plan(network(name).graph)
    return Work(lambda: round_trip(plan).infer(network(name).evidence).log_z())


@case("pickle and load", "chain 100000", "window 20000")
def pickled_large(name):
    graph = model(name)
    plain = list(graph.variables), np.zeros(4 * len(graph.factors))
    return Work(lambda: round_trip(graph), "floor: names and an array", lambda: round_trip(plain))


def round_trip(value):
    return pickle.loads(pickle.dumps(value))


@case("to_networkx", *NETWORKS)
def to_networkx(name):
    graph = network(name).graph
    edges = [(factor.id, name) for factor in graph.factors for name in factor.scope]
    return Work(graph.to_networkx, "floor: nx.Graph", lambda: nx.Graph(edges))


@case("to and from pyAgrum", *NETWORKS)
def exchange(name):
    graph, peer, *_ = network(name)

    def floor():
        twin = gum.BayesNet(peer)
        return [twin.cpt(v).fillWith(peer.cpt(v).toarray().ravel().tolist()) for v in peer.nodes()]

    def ours():
        return interop.from_pyagrum(interop.to_pyagrum(graph))

    return Work(ours, "floor: pyAgrum's tables out and in", floor)
