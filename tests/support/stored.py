"""One object of each kind that users can store, and all that it tells through public names.

To freeze what a release writes, run this with that release installed, from `tests/`:

    python -c "import support.stored as s; s.freeze('fixtures/NAME')"
"""

import functools
import json
import math
import pickle
import warnings
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import factorgraph as fg
from factorgraph import models
from support.graphs import binary, chain, grid
from support.sequences import noisy_cycles

SEEN = {"wet": "yes"}
X, Y = noisy_cycles()
WORDS = [["the", "old", "dog"], ["a", "cat", "sleeps"]]
TAGS = [["B-NP", "I-NP", "I-NP"], ["B-NP", "I-NP", "O"]]


class Clinic(fg.FactorGraph):
    """A user's subclass, which holds a handle on itself and a private attribute."""

    def __init__(self, ward):
        super().__init__()
        self._ward = ward
        self.add_variable("flu", ["no", "yes"])
        self.prior = self.add_factor(["flu"], [0.9, 0.1])


class Tagger(models.WindowCRF):
    """A user's subclass of the estimator."""


def weather():
    """A graph with every part that one can have, and a history of edits."""
    graph, rng = fg.FactorGraph(), np.random.default_rng(0)
    graph.attrs = {"title": "weather", "grid note": [1, 2.5, None]}
    graph.add_variables(["rain", "wet"], ["no", "yes"])
    graph.add_variable(("wind", 0), [("n", 1), None, 2.5]).attrs["unit"] = "knots"
    graph.add_variables(range(7), 2)
    graph.add_factor(["rain"], [0.8, 0.2], name="prior").attrs["child"] = "rain"
    gone = graph.add_factor(["wet", 0], [[1, 2], [3, 4]])
    graph.add_factor(["rain", "wet"], [[0.9, 0.1], [0, 1]])
    tied = graph.add_factors([[i, i + 1] for i in range(6)], [[2, 1], [1, 3]], name="tied")
    graph.add_log_factors([[i] for i in range(7)], rng.normal(size=(7, 2)), name="each")
    graph.add_factors([[("wind", 0)], ["wet", ("wind", 0)]], [[1, 2, 0], rng.random((2, 3))])
    graph.add_factor([], 2.0)
    fg.constraints.at_most(graph, range(7), 3, name="few")
    graph.remove_factor([gone, fg.constraints.parity(graph, range(7))])
    graph.replace_factor(tied[2], [[1, 5], [2, 1]])
    other = fg.FactorGraph()
    other.add_variables(["wet", "rain"], ["yes", "no"])
    other.add_variable(3, 2)
    other.add_factor(["wet", 3, "rain"], 1 + rng.random((2, 2, 2)), name="prior")
    return graph.merge(other, prefix="other ")


def raised(call):
    try:
        call()
    except fg.FactorGraphError as error:
        return error.with_traceback(None)
    raise AssertionError("it raised nothing")


def queried(posterior):
    """With every cache filled, since a pickle could name what those hold."""
    describe(posterior)
    return posterior


def graphs():
    graph, annotated = weather(), binary("ab")
    annotated.attrs["handle"] = annotated.add_factor(["a"], [1, 2])
    annotated.note = "set by the user"
    left, right = binary("ab", ("a", [1, 2])), binary("bc")
    theirs = right.add_factor(["b", "c"], [[1, 2], [3, 4]])
    return {
        "graph": graph,
        "graph-empty": fg.FactorGraph(),
        "graph-numbered": chain(4, [[2, 1], [1, 2]]),
        "graph-annotated": annotated,
        "graph-subclass": Clinic("east"),
        "graph-merged-with-handle": (left.merge(right), theirs),
        "views": [
            graph.variables[("wind", 0)],
            graph.factor("few"),
            graph.group("tied"),
            graph.factors[2:5],
            graph.variables,
        ],
    }


def plans():
    graph, line = weather(), grid(1, 4, states=3)
    found = {
        f"plan-{engine}": fg.plan(graph, engine=engine, observed=["wet"])
        for engine in ("auto", "enumerate", "elimination", "shafer-shenoy", "hugin", "conditioning")
    }
    found |= {f"plan-{engine}": fg.plan(line, engine=engine) for engine in ("chain", "tree")}
    options = {"damping": 0.2, "tolerance": 1e-3, "max_sweeps": 3, "schedule": "sequential"}
    with ThreadPoolExecutor(1) as pool:
        found["plan-options"] = fg.plan(
            grid(4, 4), order="sweep", restarts=2, seed=3, memory_limit=700, executor=pool
        )
    return found | {
        "plan-loopy": fg.plan(grid(3, 3), engine="loopy", **options),
        "plan-ordered": fg.plan(graph, engine="hugin", order=list(graph.variables)[::-1]),
        "plan-from-infer": fg.infer(graph, SEEN, likelihoods={0: [0, 2]}).plan,
        "plan-new-tables": fg.plan(graph).with_log_tables({"prior": [0, -np.inf]}),
        "plan-query": fg.plan(graph, query=["rain"], observed=["wet"]),
        "plan-with-graph": (graph, fg.plan(graph), graph.factor("prior")),
    }


def answers():
    graph, line, rng = weather(), grid(1, 4, states=3), np.random.default_rng(1)
    posterior = fg.infer(graph, SEEN, likelihoods={1: [1, 3]})
    rows = pd.DataFrame({"wet": ["yes", "no", None], "rain": ["no", "yes", "yes"]}, list("abc"))
    unary, pairwise = rng.normal(size=(5, 3)), rng.normal(size=(3, 3))
    return {
        "posterior": fg.infer(graph, SEEN),
        "posterior-queried": queried(posterior),
        "posterior-chain": queried(fg.infer(line)),
        "posterior-tree": queried(fg.infer(line, engine="tree")),
        "posterior-loopy": queried(fg.infer(grid(3, 3), engine="loopy", max_sweeps=2)),
        "posterior-impossible": queried(fg.infer(graph, {"rain": "yes", "wet": "no"})),
        "posterior-query": queried(fg.infer(graph, {("wind", 0): {None, 2.5}}, query=["wet"])),
        "posterior-map": fg.infer(graph, SEEN, query="map"),
        "batch-likelihoods": fg.plan(graph, query="log_z").infer_batch(
            rows, likelihoods={0: [[1, 2], [0, 1], [3, 1]]}
        ),
        "batch-tables": fg.plan(graph).infer_batch(
            rows, log_tables={0: np.multiply.outer([1, 2, 3], graph.factor(0).log_table)}
        ),
        "batch": fg.plan(graph).infer_batch(rows),
        "batch-queried": queried(fg.plan(graph).infer_batch(rows)),
        "batch-row-by-row": queried(fg.plan(graph, engine="elimination").infer_batch(rows)),
        "chain-posterior": fg.infer_chain(unary, pairwise),
        "chain-posterior-queried": queried(fg.infer_chain(unary, pairwise, [2, 3], threads=1)),
        "tables": [posterior.marginal("rain"), posterior.joint([("wind", 0), 3])],
        "marginals": [posterior.marginals(), *_views_of(posterior.marginals())],
        "assignments": [posterior.map(), posterior.marginal_map([3, "rain"])],
        "assignment-numbered": fg.infer(chain(3, [[1, 2], [3, 1]])).map(),
        "samples": posterior.sample(4, seed=0),
        "trace": posterior.trace(),
        "comparison": fg.compare(grid(2, 2), engines=["tree", "hugin", "loopy"], map=True),
    }


def _views_of(mapping):
    return mapping.keys(), mapping.values(), mapping.items()


def estimators():
    features = [models.word_features(sentence) for sentence in WORDS]
    rules = {"forbidden_transitions": [("a", "c")], "forbidden_last": ["z"]}
    linear = models.WindowCRF(**rules, labels=list("abcz")).fit(X, Y)
    linear.attrs_["corpus"] = "cycles"
    window = {"form": "window", "pad": (np.ones(4), -np.ones(4)), "hidden": (3,), "epochs": 2}
    return {
        "crf-unfitted": models.WindowCRF(radius=2, l2=0.5),
        "crf-linear": linear.set_params(radius=0),
        "crf-window": models.WindowCRF(**window, early_stopping=True).fit(X, Y),
        "crf-offsets": Tagger(hidden=(2,), epochs=1).fit(X, Y),
        "crf-features": models.WindowCRF(bio=True).fit(features, TAGS),
    }


def others():
    graph = weather()
    impossible = fg.infer(graph, {"rain": "yes", "wet": "no", 0: 1})
    return {
        "table-fit": models.fit_tables(binary("a", ("a", [1, 1])), [{"a": 0}, {"a": 0}, {"a": 1}]),
        "labellings": models.WindowCRF().fit(X, Y).predict_top_k(X[1:2], 2),
        "chunk-scores": models.chunk_scores(TAGS, TAGS[::-1]),
        "errors": [
            raised(impossible.marginals),
            raised(fg.infer(grid(4, 4), {(0, 0): 1}, engine="hugin", memory_limit=100).marginals),
            raised(lambda: graph.variables["snow"]),
            raised(lambda: fg.infer(graph, {"wet": 3})),
            raised(lambda: fg.read("model.txt")),
            raised(lambda: models.WindowCRF().fit([[[math.nan]]], [["a"]])),
        ],
        "functions": [
            functools.partial(fg.infer, engine="hugin"),
            *(getattr(fg, name) for name in FUNCTIONS),
            *(getattr(models, name) for name in models.__all__ if name.islower()),
            fg.constraints.parity,
        ],
    }


def every_kind():
    """Large enough that planning decomposes its factors, and keeps a list."""
    graph = binary("abcdefghijklm")
    graph.add_variable("sum", 3)
    graph.add_variable("wide", 1400)
    graph.add_factors([["a", "b"], ["b", "c"]], models.NoisyOr([0.5], 0.1), name="tied")
    graph.add_factor(["c", "d"], models.NoisyMax([[[1, 0], [0.25, 0.75]]]))
    graph.add_factor(list("defghijklm"), models.NoisyOr(np.linspace(0.1, 0.9, 9)))
    graph.add_sparse_factor(["sum", "wide"], {(0, 7): 2.0, (1, 7): 1.0, (2, 1399): 0.5})
    graph.add_sparse_factor(["e"], {0: 3.0}, default=0.5)
    fg.constraints.function(graph, ["e", "f"], output="g", of=max)
    fg.constraints.total(graph, ["a", "b"], output="sum")
    return graph


def kinds():
    graph = every_kind()
    model = models.Dynamic(binary("z"), binary("zp", ("pz", [[2, 0], [1, 3]])), {"p": "z"})
    online = model.filter()
    online.update({"z": 0})
    online.update(likelihoods={"z": [1, 2]})
    return {
        "graph-kinds": graph,
        "posterior-kinds": queried(fg.infer(graph, {"m": 1}, likelihoods={"a": [1, 2]})),
        "batch-kinds": fg.plan(graph).infer_batch([{"m": 1}], likelihoods={"a": [[1, 2]]}),
        "gates": [models.NoisyOr([0.9, 0.3], 0.01), models.NoisyMax([np.eye(2)] * 2, absent=1)],
        "dynamic": [model, online, online.predict(1), raised(lambda: online.update({"z": 1}))],
    }


def searches():
    graph, spins = grid(5, 6), models.ising((3, 3), coupling=0.5, field=0.1)
    return {
        "plan-search": fg.plan(weather(), engine="search", observed=["wet"]),
        "plan-graph-cut": fg.plan(spins, engine="graph-cut"),
        "posterior-searched": queried(fg.infer(graph, {(0, 0): 1}, query="map")),
        "assignment-unproved": fg.infer(grid(6, 6, states=3), engine="search").map(time_limit=0),
    }


def learning():
    import pandas as pd

    frames = [pd.DataFrame(x, columns=["p", "q", "r", 7]) for x in X]
    crf = models.WindowCRF(l1=0.5, min_count=2).fit(frames, Y)
    tables = {"a": ([], [0.5, 0.5]), "b": (["a"], np.full((2, 2), 0.5))}
    fit = models.fit_tables(models.bayesian_network({"a": 2, "b": 2}, tables), [{"a": 0, "b": 1}])
    return {"crf-sparse": crf, "predictions": crf.predict(X[:3]), "table-fit-counted": fit}


def past_exact():
    graph = grid(3, 3)
    sampled = fg.infer(graph, {(0, 0): 1}, engine="gibbs", seed=0, sweeps=200, chains=8)
    sampled.marginals()
    wide = fg.infer(grid(7, 7), engine="search", memory_limit=2**22)
    return {
        "bounds": [fg.infer(graph).log_z_bounds(), wide.log_z_bounds(time_limit=0)],
        "posterior-gibbs": sampled,
        "marginal-maps": fg.infer(graph).top_k(2, [(0, 1), (2, 2)]),
    }


def programs():
    m = models.Program()
    dice = [m.draw(range(1, 4), name=f"die {i}") for i in range(6)]
    late = m.flip(m.where(dice[0] > dice[1], 0.6, 0.1), name="late")
    m.observe(late & (m.max(dice) == 3))
    m.weight(lambda a, b: a + b, dice[2], dice[3])
    gate = {"a": ([], [0.5, 0.5]), "b": (["a"], models.NoisyOr([0.5], 0.1))}
    rows = [{"a": a, "b": b} for a, b in [(0, 0), (0, 0), (0, 1), (1, 1), (1, 1), (1, 0)]]
    return {
        "graph-program": m.graph,
        "posterior-program": m.infer(),
        "table-of-a-program": m.distribution(m.sum(dice[:3])),
        "table-fit-gate": models.fit_tables(models.bayesian_network({"a": 2, "b": 2}, gate), rows),
    }


def layers():
    """They are saved by PyTorch, whose pickles name its own classes too."""
    import torch

    from factorgraph.models.torch import ChainCRF, GraphCRF

    torch.manual_seed(0)
    layer = ChainCRF(3, allowed=~np.eye(3, dtype=bool))
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)
    return {"layer-chain": layer, "layer-graph": GraphCRF(weather())}


FUNCTIONS = ["plan", "compare", "infer_chain", "read", "write", "read_evidence"]


def examples():
    with warnings.catch_warnings(action="ignore", category=fg.FactorGraphWarning):
        parts = graphs, plans, answers, estimators, others, kinds, searches, learning
        parts += past_exact, programs
        return {name: thing for part in parts for name, thing in part().items()}


def describe(thing):
    """Plain data: the thing's public attributes, and its answer to each query."""
    with warnings.catch_warnings(action="ignore", category=fg.FactorGraphWarning):
        return _plain(thing)


def assert_same(ours, theirs, where="it"):
    """Two descriptions agree, their floats within rounding."""
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs), where
        for key in theirs:
            assert_same(ours[key], theirs[key], f"{where}[{key!r}]")
    elif isinstance(theirs, list):
        assert len(ours) == len(theirs), where
        for i, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, f"{where}[{i}]")
    elif isinstance(theirs, float):
        assert math.isclose(ours, theirs, rel_tol=1e-9, abs_tol=1e-12), (where, ours, theirs)
    else:
        assert ours == theirs, (where, ours, theirs)


def _plain(thing):
    for kind in type(thing).__mro__:
        if ask := _QUESTIONS.get(kind.__name__):
            return {key: _plain(value) for key, value in ask(thing).items()}
    if isinstance(thing, np.ndarray | np.generic):
        return _plain(thing.tolist())
    if isinstance(thing, float) and math.isfinite(thing):
        return thing
    if isinstance(thing, Mapping):
        return [[repr(key), _plain(value)] for key, value in thing.items()]
    if getattr(thing, "unseen", None):
        return _plain(thing._asdict() | {"method": thing.method, "unseen": thing.unseen})
    if hasattr(thing, "_asdict"):
        return _plain(thing._asdict())
    if hasattr(thing, "__iter__") and not isinstance(thing, str):
        return [_plain(each) for each in thing]
    return thing.__name__ if callable(thing) else repr(thing)


def _attempt(query, *arguments, **options):
    try:
        return query(*arguments, **options)
    except fg.FactorGraphError as error:
        return type(error).__name__


def _attributes(names):
    return lambda thing: {name: getattr(thing, name) for name in names.split()}


def _graph(graph):
    extra = {name: getattr(graph, name, None) for name in ("note", "prior", "_ward")}
    parts = _attributes("attrs variables factors groups")(graph)
    return {"class": type(graph), "log_z": fg.infer(graph).log_z(), **parts, **extra}


def _plan(plan):
    shape = "engine exact observed order cliques clique_cells clique_edges cutset width"
    evidence = SEEN if "wet" in plan.graph.variables else {}
    likelihoods = {0: [0, 1]} if evidence else None
    posterior = _attempt(plan.infer, evidence, likelihoods=likelihoods)
    return {
        **_attributes(shape)(plan),
        "graph": repr(plan.graph),
        "without evidence": isinstance(_attempt(plan.infer), str),
        "answers": posterior if isinstance(posterior, str) else posterior.marginals(),
    }


def _posterior(posterior):
    if posterior.engine == "gibbs":  # Another release may draw other chains for further queries.
        return _attributes("engine exact evidence")(posterior) | _queries("marginals")(posterior)
    first = list(posterior.graph.variables)[:2]
    return {
        "text": repr(posterior),
        **_attributes("engine exact evidence converged")(posterior),
        **{name: _attempt(getattr(posterior, name)) for name in ("log_z", "marginals", "entropy")},
        "map": _attempt(posterior.map),
        "top_k": _attempt(lambda: [each.log_score for each in posterior.top_k(2)]),
        "joint": _attempt(posterior.joint, first),
        "factor": _attempt(posterior.factor_marginal, posterior.graph.factors[1]),
        "steps": _attempt(lambda: len(posterior.trace())),
    }


def _queries(names):
    return lambda thing: {name: getattr(thing, name)() for name in names.split()}


def _estimator(crf):
    # Earlier files have these at their defaults.
    later = {"l1": 0.0, "min_count": 1, "labels": None}.items()
    params = [pair for pair in crf.get_params().items() if pair not in later]
    found = {"class": type(crf), "params": dict(params)}
    if not hasattr(crf, "classes_"):
        return found
    fitted = "classes_ n_features_in_ transitions_ objective_ loss_history_ validation_history_"
    inputs = X[:4] if crf.n_features_in_ == 4 else list(map(models.word_features, WORDS))
    if crf.l1:
        found["weights"] = crf.feature_weights()
    answers = {"labels": crf.predict(inputs), "marginals": crf.predict_marginals(inputs)}
    return found | _attributes(f"{fitted} attrs_")(crf) | answers


def _error(error):
    extra = {name: getattr(error, name, None) for name in ("conflict", "plan", "path", "cause")}
    return {"class": type(error), "text": str(error), **extra}


def _noisy_or(gate):
    tables = {"a": ([], [0.5, 0.5]), "b": ([], [0.5, 0.5]), "c": (["a", "b"], gate)}
    return {"table": models.bayesian_network(dict.fromkeys("abc", 2), tables).factor("c")}


def _chain_layer(layer):
    import torch

    scores = torch.arange(24.0, dtype=torch.float64).sin().reshape(2, 4, 3)
    return {"text": repr(layer), "marginals": layer.marginals(scores).numpy()}


def _graph_layer(layer):
    import torch

    tables = {"prior": torch.tensor([[0.0, 1.0], [2.0, 0.0]], dtype=torch.float64)}
    return {"text": repr(layer), "log_z": layer.log_z(tables).numpy()}


def load_layer(path):
    return pytest.importorskip("torch").load(path, weights_only=False)


_QUESTIONS = {
    "Bounds": _attributes("lower estimate upper"),
    "ChainCRF": _chain_layer,
    "GraphCRF": _graph_layer,
    "FactorGraph": _graph,
    "Variable": _attributes("name states attrs"),
    "Factor": _attributes("id name scope states constraint log_table attrs"),
    "FactorGroup": lambda g: _attributes("name tied log_tables")(g) | {"ids": [f.id for f in g]},
    "Plan": _plan,
    "Posterior": _posterior,
    "Batch": lambda b: _queries("log_z marginals map")(b) | {"counts": b.expected_counts("tied")},
    "ChainPosterior": _queries("log_z marginals pairwise_marginals map entropy"),
    "Table": lambda table: _attributes("scope states")(table) | {"values": np.asarray(table)},
    "Assignment": lambda best: {"labels": dict(best), "log_score": best.log_score},
    "Samples": lambda samples: {"variables": samples.variables, "each": list(samples)},
    "Comparison": lambda c: {"rows": c.to_records(), "agree": c.agree, "text": str(c)},
    "WindowCRF": _estimator,
    "FactorGraphError": _error,
    "Recipe": _noisy_or,
    "Dynamic": lambda model: {"unrolled": model.unroll(3)},
    "Filter": lambda online: _queries("log_z marginals")(online) | {"steps": online.steps},
    "partial": _attributes("func keywords"),
}


def freeze(folder):
    """Write every example in every format that holds it, and `answers.json` with what each says."""
    folder, things = Path(folder), examples()
    folder.mkdir(parents=True)
    said = {}
    for name, thing in things.items():
        protocols = [0, 2, 4, 5] if name in ("graph-numbered", "crf-linear") else [4]
        for protocol in protocols:
            file = folder / f"{name}.{protocol}.pickle"
            file.write_bytes(pickle.dumps(thing, protocol))
            said[file.name] = describe(pickle.loads(file.read_bytes()))
    for name in ("graph", "graph-kinds", "graph-program"):
        fg.write(things[name], folder / f"{name}.json")
        said[f"{name}.json"] = describe(fg.read(folder / f"{name}.json"))
    for name in ("crf-linear", "crf-window", "crf-offsets", "crf-features", "crf-sparse"):
        things[name].save(folder / f"{name}.crf")
        said[f"{name}.crf"] = describe(models.WindowCRF.load(folder / f"{name}.crf"))
    for name, layer in layers().items():
        pytest.importorskip("torch").save(layer, folder / f"{name}.pt")
        said[f"{name}.pt"] = describe(load_layer(folder / f"{name}.pt"))
    lines = (f"{json.dumps(name)}: {json.dumps(told)}" for name, told in said.items())
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
