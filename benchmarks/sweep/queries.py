"""Each query of a posterior, from a loaded model, so that planning counts."""

import numpy as np
import pyagrum as gum
import search_peers
from common import DATA
from networks import read_ours

import factorgraph as fg
from factorgraph import models
from sweep.cases import Work, case
from sweep.inputs import NETWORKS, model, network, rng

THREE = *NETWORKS, "random 400"


@case("all marginals", *NETWORKS)
def marginals(name):
    net = network(name)

    def theirs():
        engine = net.peer_engine()
        return np.concatenate([engine.posterior(v).toarray() for v in net.graph.variables])

    def ours():
        return np.concatenate(read_ours(net.infer(), net.graph.variables))

    return Work(ours, "pyAgrum", theirs, 1e-6)


@case("one marginal", *NETWORKS)
def marginal(name):
    net = network(name)
    target = net.hidden[0]

    def theirs():
        engine = net.peer_engine()
        engine.addTarget(target)
        return engine.posterior(target).toarray()

    return Work(lambda: net.infer().marginal(target), "pyAgrum", theirs, 1e-6)


@case("log Z", *NETWORKS)
def log_z(name):
    net = network(name)

    def theirs():
        return np.log(net.peer_engine().evidenceProbability())

    return Work(lambda: net.infer().log_z(), "pyAgrum", theirs, 1e-4)


def peer_joint(net, names):
    engine = net.peer_engine()
    engine.addJointTarget(set(names))
    return engine.jointPosterior(set(names)).reorganize(names[::-1]).toarray()


@case("joint of three", *THREE)
def joint(name):
    net = network(name)
    names = net.hidden[:3]
    return Work(lambda: net.infer().joint(names), "pyAgrum", lambda: peer_joint(net, names), 1e-6)


@case("marginal MAP of four", *THREE)
def marginal_map(name):
    net = network(name)
    names = net.hidden[:4]

    def ours():
        posterior = net.infer()
        return np.exp(posterior.marginal_map(names).log_score - posterior.log_z())

    return Work(ours, "pyAgrum's joint", lambda: peer_joint(net, names).max(), 1e-4)


@case("every factor's marginal", *THREE)
def factor_marginals(name):
    net = network(name)
    factors = [f for f in net.graph.factors if net.evidence.keys().isdisjoint(f.scope)]

    def ours():
        posterior = net.infer()
        return [np.max(posterior.factor_marginal(factor)) for factor in factors]

    def theirs():
        engine = net.peer_engine()
        engine.makeInference()
        return [engine.jointPosterior(set(factor.scope)).max() for factor in factors]

    return Work(ours, "pyAgrum", theirs, 1e-6)


@case("mutual_information of 20 tests", "insurance", "random 400")
def information(name):
    net = network(name)
    target, *tests = net.hidden[:21]

    def ours():
        return sorted(net.infer().mutual_information(target, tests).values())

    def theirs():
        joints = [peer_joint(net, [target, test]) for test in tests]
        return sorted(entropy(p.sum(0)) + entropy(p.sum(1)) - entropy(p) for p in joints)

    return Work(ours, "pyAgrum's joints", theirs, 1e-6)


def entropy(p):
    return -(p[p > 0] * np.log(p[p > 0])).sum()


@case("evidence_impact", "insurance", "random 400")
def impact(name):
    net = network(name)
    target = net.hidden[0]

    def ours():
        found = net.infer().evidence_impact(target)
        return [np.asarray(found[v]) for v in net.evidence]

    def theirs():
        engine, found = net.peer_engine(), []
        engine.addTarget(target)
        for v, label in net.evidence.items():
            engine.eraseEvidence(v)
            found.append(engine.posterior(target).toarray())
            engine.addEvidence(v, label)
        return found

    return Work(ours, "pyAgrum", theirs, 1e-6)


@case("10,000 samples", "insurance", "random 400")
def samples(name):
    graph, peer, *_ = network(name)

    def theirs():
        return gum.BNDatabaseGenerator(peer).drawSamples(10_000)

    return Work(lambda: fg.infer(graph).sample(10_000, seed=0), "pyAgrum", theirs)


def on_network(title, ask, *names):
    """A query with no peer. `ask` takes the posterior and the network."""

    @case(title, *(names or NETWORKS))
    def prepare(name):
        net = network(name)
        return Work(lambda: ask(net.infer(), net))


def sensitivity(posterior, net):
    target = net.graph.variables[net.hidden[0]]
    return posterior.sensitivity(target.name, target.states[0], list(net.graph.factors))


on_network("MAP", lambda p, net: p.map(), *THREE)  # pyAgrum's `mpe` raises on these
on_network("top 10", lambda p, net: p.top_k(10), *THREE)
on_network("top 1,000", lambda p, net: p.top_k(1000), "insurance", "random 400")
on_network("top 10 of four", lambda p, net: p.top_k(10, net.hidden[:4]))
on_network("entropy", lambda p, net: p.entropy(), *THREE)
on_network("expected counts", lambda p, net: p.expected_counts(list(net.graph.factors)))
on_network("log_prob", lambda p, net: p.log_prob(dict(p.marginal_map(net.hidden[:1]))))
on_network("mutual_information of all", lambda p, net: p.mutual_information(net.hidden[0]))
on_network("evidence_impact", lambda p, net: p.evidence_impact(net.hidden[0]), "munin")
on_network("sensitivity", sensitivity)
on_network("1,000 samples as a frame", lambda p, net: p.sample(1000, seed=0).to_pandas())
on_network("trace", lambda p, net: p.trace(), "insurance", "random 400")


def on_model(title, ask, *names, **options):
    @case(title, *names)
    def prepare(name):
        graph = model(name)
        return Work(lambda: ask(fg.infer(graph, **options)))


LONG = "chain 100", "chain 50000"
on_model("marginals", lambda p: p.marginal_array(), *LONG, "grid 14")
on_model("MAP as a dict", lambda p: dict(p.map()), *LONG)
on_model("top 10", lambda p: p.top_k(10), *LONG, "grid 14")
on_model("entropy", lambda p: p.entropy(), *LONG, "grid 14")
on_model("joint of two", lambda p: p.joint(["z1", "z90"]), *LONG)
on_model("marginal MAP of three", lambda p: p.marginal_map(["z1", "z40", "z90"]), *LONG)
on_model("expected counts", lambda p: p.expected_counts("transition"), *LONG)
on_model("mutual_information of all", lambda p: p.mutual_information("z50"), *LONG)
on_model("loopy marginals", lambda p: p.marginal_array(), "grid 10", "grid 100", engine="loopy")
LOOPY = "grid 10", "potts 40"
on_model("loopy expected counts", lambda p: p.expected_counts("coupling"), *LOOPY, engine="loopy")
on_model("Gibbs marginals", lambda p: p.marginal_array(), "grid 5", "grid 12", engine="gibbs")


@case("compare with the MAP", "insurance", "grid 10", "chain 5000")
def compare(name):
    graph = model(name)
    return Work(lambda: fg.compare(graph, map=True))


@case("MAP by a graph cut, sites a side", 30, 300)
def cut(side):
    field = rng().normal(size=(side, side))
    graph = models.ising(field.shape, 0.7, field)

    def theirs():
        return search_peers.pymaxflow(0.7, field)[1].ravel()

    return Work(lambda: list(fg.infer(graph).map().values()), "PyMaxflow", theirs, 0)


@case("MAP by search", "uai2014/Segmentation_13", "uai2014/Promedus_15")
def search(name):
    path, graph = DATA / f"{name}.uai.gz", model(name)
    evidence = fg.read_evidence(path.with_suffix(".evid"), graph)

    def theirs():
        arguments = path, evidence, False
        seconds, found = search_peers.in_a_process(search_peers.toulbar2, arguments, 10)
        return seconds, graph.log_score(found)

    def ours():
        return fg.infer(graph, evidence).map().log_score

    return Work(ours, "toulbar2", theirs, 1e-4, times_itself=True)
