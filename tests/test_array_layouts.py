"""Kernels take one dtype and layout each, so the public calls must convert all others."""

import numpy as np
import pytest
from scipy import sparse

import factorgraph as fg
from factorgraph import models
from support.graphs import EXACT, flat_marginals


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"x" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


FORMS = {
    "fortran": np.asfortranarray,
    "strided": lambda array: np.stack([array, array], axis=-1)[..., 0],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "narrow": lambda array: array.astype(np.float32 if array.dtype.kind == "f" else np.int16),
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
}


def eighths(*shape):
    """Numbers that float32 holds exactly."""
    return np.random.default_rng(0).integers(1, 9, shape) / 8


def path_graph(form):
    graph = fg.FactorGraph()
    graph.add_variables(form(np.arange(4)), 2)
    pairs = form(np.array([[0, 1], [1, 2], [2, 3]]))
    graph.add_log_factors(pairs, form(eighths(3, 2, 2) + 2 * np.eye(2)), name="pairs")
    graph.add_factor([0], form(eighths(2)))
    return graph


def chains(form):
    for pairwise in (eighths(3, 3), eighths(5, 3, 3)):
        chain = fg.infer_chain(form(eighths(7, 3)), form(pairwise), form(np.array([3, 4])))
        yield from (chain.marginals(), chain.map(), chain.expected_counts(), chain.filtered())
        yield chain.sample(2, seed=0)


def engines(form):
    graph, weights = path_graph(form), {1: form(eighths(2))}
    for engine in [*EXACT, "loopy"]:
        posterior = fg.infer(graph, likelihoods=weights, engine=engine)
        yield from (flat_marginals(posterior), posterior.expected_counts("pairs"))
    yield fg.infer(graph, likelihoods=weights, engine="graph-cut").map().log_score
    yield fg.infer(graph, order=form(np.array([3, 1, 0, 2])), engine="hugin").log_z()
    for query in ("map", "log_z", form(np.array([2, 3]))):
        yield fg.infer(graph, likelihoods=weights, query=query).joint(form(np.array([3, 0])))


def batches(form):
    for options in ({}, {"query": [3]}, {"engine": "search"}, {"engine": "loopy"}):
        plan = fg.plan(path_graph(form), **options)
        plan = plan.with_log_tables({"pairs": form(eighths(3, 2, 2))})
        weights = {1: form(eighths(40, 2)), 2: form(eighths(40, 2))}
        batch = plan.infer_batch([{0: 1}, {}] * 20, likelihoods=weights)
        yield from (batch.marginal(3), batch.log_z(), batch.map(), batch.expected_counts("pairs"))


def builders(form):
    yield fg.infer(models.ising((3, 3), form(eighths(12)), form(eighths(3, 3)))).log_z()
    move = form(np.array([[0.25, 0.75], [0.5, 0.5]]))
    hmm = models.hidden_markov_model(form(move[0]), move, move, form(np.array([0, 1, 1])))
    yield fg.infer(hmm).log_z()
    offsets = {0: form(eighths(3, 2)), 1: form(eighths(3, 2))}
    yield fg.infer(models.linear_chain_window(form(eighths(5, 3)), move, offsets=offsets)).log_z()
    graph = path_graph(form)
    rows = [{0: 1, 3: 0}, {0: 0, 2: 1}, {1: 1}]
    fit = models.fit_tables(graph, rows, weights=form(eighths(3)), prior=1, max_iterations=2)
    yield fit.history


def crfs(form):
    labels = [[0, 1, 1, 0], [1, 1, 0, 0]]
    dense = list(map(form, eighths(2, 4, 3)))
    listed = [sparse.csr_array(np.eye(4)[order] / 2) for order in ([0, 1, 2, 3], [2, 1, 3, 3])]
    for rows in listed:
        rows.data = form(rows.data).astype(form(rows.data).dtype.newbyteorder("="), copy=False)
    for X in (dense, listed, [rows.tocsc() for rows in listed]):
        for options in ({"radius": 0}, {"l1": 0.01}, {"hidden": (3,), "epochs": 2}):
            crf = models.WindowCRF(**options).fit(X, labels, sample_weight=form(eighths(2)))
            yield from (crf.transitions_, crf.predict(X), crf.predict_marginals(X)[0])


@pytest.mark.filterwarnings("ignore::factorgraph.FactorGraphWarning")
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("calls", [chains, engines, batches, builders, crfs])
def test_an_array_gives_the_same_answers_in_any_form(calls, form):
    for found, expected in zip(calls(FORMS[form]), calls(np.array), strict=True):
        assert np.asarray(found) == pytest.approx(np.asarray(expected), rel=1e-9, abs=1e-12)


def test_options_may_be_numpy_scalars_or_whole_numbers():
    graph = models.ising((3, 3), 0.2, 0.1)
    plain = fg.infer(graph, engine="loopy", damping=0.0, tolerance=2.0**-20, max_sweeps=50)
    options = {"damping": 0, "tolerance": np.float32(2**-20), "max_sweeps": np.int16(50)}
    assert fg.infer(graph, engine="loopy", **options).log_z() == plain.log_z()
