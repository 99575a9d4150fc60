"""Every engine and query on small models. It prints the answers' bits, to compare two installs."""

import hashlib
import pickle
import warnings
from functools import partial

import networkx as nx
import numpy as np
from scipy import sparse

import factorgraph as fg
from factorgraph import models, viz
from support.graphs import EXACT, grid, random_query, tangle


def show(title, ask):
    try:
        answer = ask()
    except fg.FactorGraphError as error:
        answer = type(error).__name__
    pieces = answer if isinstance(answer, list | tuple) else [answer]
    data = [(type(x).__name__, np.asarray(x).tobytes()) for x in pieces]
    print(title, hashlib.sha1(pickle.dumps(repr(data))).hexdigest())


def ask_everything(title, make):
    try:
        p = make()
    except fg.FactorGraphError as error:
        return print(title, type(error).__name__)
    names, factors = list(p.graph.variables), list(p.graph.factors)
    for query, ask in {
        "log_z": p.log_z,
        "marginals": lambda: list(p.marginals().values()),
        "map": lambda: [repr(dict(p.map())), p.map().log_score],
        "top_k": lambda: [repr(dict(each)) for each in p.top_k(3)],
        "sample": lambda: [p.sample(5, seed=0)[name].astype(str) for name in names],
        "counts": lambda: p.expected_counts(factors[:3]),
        "joint": lambda: p.joint(names[:2]),
        "marginal_map": lambda: p.marginal_map(names[:2]).log_score,
    }.items():
        show(f"{title} {query}", ask)
    return None


def _engines():
    for engine in [*EXACT, "graph-cut", "loopy", "auto"]:
        shape = {"chain": "chain", "tree": "tree", "graph-cut": "attractive"}.get(engine, "any")
        options = {"max_sweeps": 5} if engine == "loopy" else {}
        for seed in range(12):
            graph, evidence, likelihoods = random_query(seed, shape)[:3]
            make = partial(fg.infer, graph, evidence, likelihoods=likelihoods, engine=engine)
            ask_everything(f"{engine} {seed}", partial(make, **options))
    ask_everything("tiles", partial(fg.infer, grid(3, 3, states=7)))
    ask_everything("bits", partial(fg.infer, grid(4, 4), engine="loopy", max_sweeps=5))
    ask_everything("zeros", partial(fg.infer, tangle(0, count=12), engine="search"))
    potts = models.potts((3, 3), 9, 0.5, np.random.default_rng(0).normal(size=9))
    ask_everything("potts", partial(fg.infer, potts, engine="loopy", max_sweeps=3))


def _questions_and_batches():
    for seed in range(12):
        graph, evidence, likelihoods = random_query(seed)[:3]
        for query in [list(graph.variables)[:1], "map", "log_z"]:
            make = partial(fg.infer, graph, evidence, likelihoods=likelihoods, query=query)
            ask_everything(f"{query} {seed}", make)
        batch = fg.plan(graph).infer_batch([evidence, {}])
        show(f"batch {seed}", lambda b=batch: [*b.marginals().values(), b.log_z(), b.map()])
        last = graph.factors[-1]
        own = fg.plan(graph).infer_batch(log_tables={last: [last.log_table, 2 * last.log_table]})
        show(f"own tables {seed}", partial(own.expected_counts, last, by_row=True))


def _wider_models():
    """These reach the kernels that tiny models have no need of."""
    rng = np.random.default_rng(0)
    glass = models.ising(nx.complete_graph(22), rng.normal(size=231), rng.normal(size=22))
    show("branches", lambda: repr(fg.infer(glass, engine="search").map()))
    move = sparse.eye_array(300) / 2 + sparse.eye_array(300, k=1) / 2
    move += sparse.eye_array(300, k=-299) / 2
    emit = rng.dirichlet(np.ones(2), 300)
    walk = fg.infer(models.hidden_markov_model(np.full(300, 1 / 300), move, emit, [0, 1, 1]))
    show("sparse", lambda: [walk.log_z(), walk.marginal_array(), repr(walk.map())])
    tables = {
        v: ([*range(max(v - 2, 0), v)], rng.dirichlet([1, 1], [2] * min(v, 2))) for v in range(9)
    }
    net = models.bayesian_network(dict.fromkeys(tables, 2), tables)
    show("network", lambda: fg.infer(net, {3: 1}, query=[5]).marginal(5))
    rows = [{0: 1, 2: 0}, {1: 1, 8: 0}]
    show("em", lambda: models.fit_tables(net, rows, prior=1, max_iterations=2).history)


def _past_exact():
    for seed in range(3):
        sampled = fg.infer(tangle(seed, 10, zeros=0.02), engine="gibbs", sweeps=20)
        show(f"gibbs {seed}", lambda p=sampled: [*p.marginals().values(), p.log_z()])
    wide = fg.infer(grid(16, 16, states=4), work_limit=2e8)
    show("bounds", lambda: list(vars(wide.log_z_bounds()).values()))
    spins = fg.infer(grid(30, 30))
    names = [(r, c) for r, c in spins.graph.variables if r or c]
    show("marginal map", lambda: repr(spins.marginal_map(names)))


def _rounded_rows():
    """So many that some samples get a second look."""
    g = fg.FactorGraph()
    g.add_variables(range(300), 2)
    for v in range(1, 300):
        g.add_factor([v - 1, v], [[0.5, 0.4999991], [0.2, 0.8000009]]).attrs["child"] = v
    show("rejection", lambda: fg.infer(g).sample(10_000, seed=0))


def _programs():
    m = models.Program()
    a, b = m.draw(range(120)), m.draw(range(120))
    total, _ = a + b, a * b
    show("derived", lambda: m.infer().sample(5, seed=0))
    m.observe(a - b > 9)
    show("joined", lambda: m.distribution(total))


def _chains():
    rng = np.random.default_rng(0)
    for size in (1, 2, 4, 7, 12, 40):
        for scale in (1, 300):
            c = fg.infer_chain(scale * rng.normal(size=(12, size)), rng.normal(size=(size, size)))
            asks = c.log_z, c.marginals, c.map, c.expected_counts, c.filtered, c.entropy
            for ask in (*asks, partial(c.top_k, 3), partial(c.sample, 3, seed=0)):
                show(f"chain {size} {scale}", ask)
    for size in (4, 7):
        long = fg.infer_chain(rng.normal(size=(10_000, size)), rng.normal(size=(size, size)))
        show(f"windows {size}", long.expected_counts)
        show(f"windows {size}", long.map)


def _sequences():
    hmm = models.hidden_markov_model([0.4, 0.6], np.eye(2), [[0.9, 0.1], [0.2, 0.8]], length=3)
    show("baum-welch", lambda: models.fit_tables(hmm, [[0, 1, 1]], max_iterations=2).history)
    first, step = fg.FactorGraph(), fg.FactorGraph()
    first.add_variables(["z"], 2)
    step.add_variables(["past", "z"], 2)
    step.add_factor(["past", "z"], [[0.9, 0.1], [0.3, 0.7]])
    online = models.Dynamic(first, step, previous={"past": "z"}).filter()
    for seen in (1, None, 0):
        online.update({"z": seen})
    show("filter", online.log_z)
    first, step = fg.FactorGraph(), fg.FactorGraph()
    first.add_variables(["z"], 30)
    step.add_variables(["past", "z"], 30)
    step.add_factor(["past", "z"], 1 + np.eye(30))
    online = models.Dynamic(first, step, previous={"past": "z"}).filter()
    show("larger filter", lambda: online.predict(2)["z"])
    words = [[{"word": word} for word in text.split()] for text in ("a b a", "b b c", "c a")]
    for options in ({}, {"l1": 0.1}, {"hidden": (4,), "epochs": 2}):
        crf = models.WindowCRF(**options).fit(words, [list("xyx"), list("yyx"), list("xx")])
        show(f"crf {options}", lambda crf=crf: crf.transitions_)


def _pictures():
    tangled = models.ising(nx.complete_graph(7), 1.0)
    show("picture", lambda: viz.to_tikz(tangled, pos={v: (v, 0) for v in range(7)}))
    for layout in ("layers", "stress"):
        show(layout, partial(viz.to_tikz, tangled, layout=layout))


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        _engines()
        _questions_and_batches()
        _wider_models()
        _past_exact()
        _rounded_rows()
        _programs()
        _chains()
        _sequences()
        _pictures()
