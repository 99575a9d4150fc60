"""Penalties, weights, unknown labels and rare features, alone and together."""

import itertools
from unittest import mock

import numpy as np
import pytest
from scipy import optimize, sparse, special

import factorgraph as fg
from factorgraph.models import WindowCRF
from factorgraph.models.crf.training import linear, vectors
from support.sequences import noisy_cycles

X, y = noisy_cycles()
PARTLY = [[None if (q + k) % 3 == 0 else c for k, c in enumerate(s)] for q, s in enumerate(y)]
NEURAL = {"hidden": (5,), "epochs": 30}


def widened(sequences):
    return [sparse.csr_array(np.pad(x, ((0, 0), (0, 1100)))) for x in sequences]


def by_listing(w, sequences, labels, weights):
    """The loss at radius 0, for V, then the features' weights, and then the biases."""
    V, W, total = w[:9].reshape(3, 3), w[9:].reshape(-1, 3), 0.0
    for x, own, weight in zip(sequences, labels, weights, strict=True):
        paths = np.array([*itertools.product(range(3), repeat=len(x))])
        unary = x @ W[:-1] + W[-1]
        scores = unary[range(len(x)), paths].sum(1) + V[paths[:, :-1], paths[:, 1:]].sum(1)
        known = np.array([-1 if label is None else "abc".find(label) for label in own])
        agree = ((paths == known) | (known < 0)).all(axis=1)
        total += weight * (special.logsumexp(scores) - special.logsumexp(scores[agree]))
    return total


def flat(crf):
    weights = crf.feature_weights()
    listed = [weights.get((0, f, c), 0.0) for f in range(4) for c in "abc"]
    return np.concatenate([crf.transitions_.ravel(), listed, crf.intercept_])


@pytest.mark.heavy
@pytest.mark.parametrize("labels", [y, PARTLY], ids=["whole", "partly"])
@pytest.mark.parametrize(("l1", "l2"), [(0, 0.5), (0.4, 0), (0.4, 0.5)])
def test_the_fit_is_the_minimum_of_the_objective_written_out(l1, l2, labels):
    """With each weight as the difference of two that are not negative, the penalty is smooth."""
    data = X[:8], labels[:8], [1, 0.5, 2, 0, 1, 3, 1, 1]

    def objective(halves):
        w = halves[:24] - halves[24:]
        return by_listing(w, *data) + l1 * halves.sum() + l2 * w @ w

    best = optimize.minimize(objective, np.zeros(48), bounds=[(0, None)] * 48, tol=1e-11)
    for inputs in (X[:8], widened(X[:8])):
        crf = WindowCRF(radius=0, l1=l1, l2=l2, tol=1e-9).fit(inputs, *data[1:])
        w = flat(crf)
        assert crf.objective_ == pytest.approx(objective(np.maximum([w, -w], 0).ravel()))
        assert crf.objective_ == pytest.approx(best.fun, rel=1e-6)
        assert crf.loss_history_ == sorted(crf.loss_history_, reverse=True)
        if l1 and l2:
            np.testing.assert_array_equal(w == 0, np.abs(best.x[:24] - best.x[24:]) < 1e-5)
            assert 0 < np.count_nonzero(w) < 24


@pytest.mark.heavy
@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("l1", [0, 1])
@pytest.mark.parametrize("radius", [0, 1])
@pytest.mark.parametrize("constant", [1e4, 1e6, 1.6e9])
def test_a_large_and_nearly_constant_feature_does_not_stall_a_fit(constant, radius, l1, wide):
    """Its weights cost next to nothing, and what varies in it is lost beside the constant."""
    sequences, labels = noisy_cycles(60)
    given = [x + np.array([0, 0, 0, constant]) for x in sequences]
    crf = WindowCRF(radius=radius, l1=l1).fit(widened(given) if wide else given, labels)
    free = [np.column_stack([x[:, :3], np.full(len(x), 1e4)]) for x in sequences]
    tight = WindowCRF(radius=radius, l1=l1, tol=0).fit(free, labels)
    assert crf.objective_ == pytest.approx(tight.objective_, rel=1e-4)


@pytest.mark.heavy
@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("constant", [1e3, 1e6, 1e9])
def test_the_difference_of_two_nearly_constant_features_is_found(constant, wide):
    """Turning two columns by 45 degrees changes no sum of squared weights."""
    sequences, labels = noisy_cycles(60)
    plain = [np.column_stack([x[:, :3], np.full(len(x), constant)]) for x in sequences]
    turn = np.eye(4)
    turn[2:, 2:] = np.array([[1, -1], [1, 1]]) / np.sqrt(2)
    given = [x @ turn for x in plain]
    crf = WindowCRF().fit(widened(given) if wide else given, labels)
    assert crf.objective_ == pytest.approx(WindowCRF(tol=0).fit(plain, labels).objective_, rel=1e-5)


@pytest.mark.heavy
@pytest.mark.parametrize("l1", [0, 0.3])
def test_pieces_and_threads_change_no_more_than_rounding(l1):
    sequences, labels = noisy_cycles(400)
    inputs, weights = list(map(sparse.csr_array, sequences)), np.arange(400) % 3
    whole = WindowCRF(l1=l1, tol=1e-10).fit(inputs, labels, weights)
    with mock.patch.object(linear, "_CELLS", 100):
        cut = WindowCRF(l1=l1, tol=1e-10).fit(inputs, labels, weights)
        with mock.patch("factorgraph.util.parallel.cores", return_value=1):
            alone = WindowCRF(l1=l1, tol=1e-10).fit(inputs, labels, weights)
    assert cut.objective_ == pytest.approx(whole.objective_, rel=1e-8)
    assert cut.loss_history_ == alone.loss_history_


@pytest.mark.heavy
def test_long_vectors_are_combined_as_numpy_does():
    rng = np.random.default_rng(0)
    matrix, vector = rng.random((3, 150_001), np.float32), rng.random(150_001)
    np.testing.assert_allclose(vectors.products(matrix, vector), matrix @ vector)
    expected = 2 * vector + np.arange(3.0) @ matrix
    vectors.combine(vector, 2, np.arange(3.0), matrix, vector)
    np.testing.assert_allclose(vector, expected)


def test_whole_weights_are_repeats_and_a_sequence_of_weight_0_is_absent():
    inputs = [[{"w": label, "n": k} for k, label in enumerate(labels)] for labels in y]
    weights = np.arange(12) % 3
    chosen = np.arange(12).repeat(weights)
    one = WindowCRF(tol=0).fit([*inputs, [{"new": 1}]], [*y, ["d"]], [*weights, 0])
    other = WindowCRF(tol=0).fit([inputs[q] for q in chosen], [y[q] for q in chosen])
    assert one.feature_weights() == pytest.approx(other.feature_weights(), abs=1e-6)


@pytest.mark.heavy
@pytest.mark.parametrize("form", ["offsets", "window"])
def test_a_network_takes_every_option_together(form):
    weights = np.arange(12) / 6
    inputs = [np.column_stack([x, np.full(len(x), q == 1)]) for q, x in enumerate(X)]
    crf = WindowCRF(form=form, l1=0.1, l2=0.2, min_count=3, **NEURAL).fit(inputs, PARTLY, weights)
    w = crf._trained.weights
    total = 0.1 * np.abs(w).sum() + 0.2 * w @ w
    for x, labels, weight in zip(inputs, PARTLY, weights, strict=True):
        graph = crf.graph(x)
        known = dict(zip(graph.variables, labels, strict=True))
        total += weight * (fg.infer(graph).log_z() - fg.infer(graph, known).log_z())
    assert crf.objective_ == pytest.approx(total, rel=1e-5)
    assert np.count_nonzero(w) < np.count_nonzero(
        crf.set_params(l1=0).fit(inputs, y)._trained.weights
    )
    with_it, without = crf.predict_marginals([inputs[1], inputs[1] * [1, 1, 1, 1, 0]])
    np.testing.assert_array_equal(with_it, without)
    assert not hasattr(crf, "intercept_")
    with pytest.raises(fg.ModelError, match="only a linear model"):
        crf.feature_weights()


def test_a_feature_counts_once_for_each_position_that_has_it():
    inputs = [[{"a": 1, "b": 5, "c": 0}, {"a": 2, "c": 0}], [{"c": 1, "a": 1}]]
    crf = WindowCRF(min_count=2, radius=2).fit(inputs, [[0, 1], [1]])
    assert {feature for _, feature, _ in crf.feature_weights()} == {"a"}
    assert crf.n_features_in_ == 1
    for kind in (np.array, sparse.csr_array):
        arrays = [kind([[1, 5, 0], [2, 0, 0]]), kind([[1, 0, 1]])]
        other = WindowCRF(min_count=2, radius=2).fit(arrays, [[0, 1], [1]])
        assert {feature for _, feature, _ in other.feature_weights()} == {0}
        assert other.objective_ == pytest.approx(crf.objective_)


def test_a_penalty_that_leaves_no_weight_gives_a_uniform_model():
    crf = WindowCRF(l1=1e3, min_count=1000).fit(X, y)
    assert crf.feature_weights() == {}
    np.testing.assert_allclose(crf.predict_marginals(X)[1], 1 / 3)


def test_feature_weights_add_up_to_the_unary_scores():
    crf, x = WindowCRF(radius=2, l1=0.1).fit(X, y), X[4]
    scores = np.tile(crf.intercept_, (5, 1))
    for (offset, feature, label), weight in crf.feature_weights().items():
        for k in range(max(0, -offset), min(5, 5 - offset)):
            scores[k, "abc".find(label)] += weight * x[k + offset, feature]
    unary = [factor.log_table for factor in crf.graph(x).factors if len(factor.scope) == 1]
    np.testing.assert_allclose(scores, unary, atol=1e-12)


def test_unknown_labels_are_none_or_nan_and_are_not_scored():
    crf = WindowCRF().fit(X, PARTLY)
    with_nan = [[np.nan if label is None else label for label in labels] for labels in PARTLY]
    assert WindowCRF().fit(X, with_nan).objective_ == crf.objective_
    assert crf.classes_.tolist() == list("abc")
    guess = crf.predict(X[2:4])
    assert crf.score(X[2:4], [[None, guess[0][1], None], ["?", None, None, None]], [3, 1]) == 0.75


@pytest.mark.parametrize(
    "tags",
    ["B I E S O", "B M E S O", "B I L U O", "B I I B O", "I I E E O"],
    ids=["BIOES", "BMES", "BILOU", "BIO", "IOE"],
)
def test_bio_allows_just_the_paths_that_spell_some_chunks(tags):
    begin, inside, end, single, _ = tags.split()
    chunks = [[single], [begin, end], [begin, inside, end]]
    spelt = [["O"], *([f"{tag}-{kind}" for tag in chunk] for chunk in chunks for kind in "XY")]
    crf = WindowCRF(bio=True).fit([np.ones((len(each), 1)) for each in spelt], spelt)
    joined = (sum(parts, []) for n in (1, 2, 3) for parts in itertools.product(spelt, repeat=n))  # noqa: RUF017
    found = {tuple(each.labels) for each in crf.predict_top_k([np.ones((3, 1))], 999)[0]}
    assert found == {tuple(path) for path in joined if len(path) == 3}


@pytest.mark.parametrize(
    ("labels", "weights", "message"),
    [
        ([["B", "I", "E"], ["O", None, "I"]], None, "sequence 1, position 2: .* 'I' as the last"),
        ([["B", "I", "E"], ["B", None, "Z"]], None, "needs labels such as"),
        ([["B-X", "E-X", "O"], ["B-X", None, "E-Y"]], None, "sequence 1, .* every way to fill in"),
        ([["O"] * 3] * 2, [1], "sample_weight must have a number for each of the 2 sequences"),
        ([["O"] * 3] * 2, [1, -1], "index 1 is -1"),
        ([["O"] * 3, [None] * 3], [0, 1], "no label is known"),
    ],
)
def test_labels_and_weights_that_cannot_work_are_named(labels, weights, message):
    with pytest.raises(fg.ModelError, match=message):
        WindowCRF(bio=True).fit(np.ones((2, 3, 1)), labels, weights)


@pytest.mark.parametrize("params", [{}, {"l1": 1}, NEURAL])
def test_an_interrupted_fit_leaves_the_estimator(params):
    crf = WindowCRF().fit(X, y)
    before = crf.feature_weights()
    interrupt = mock.patch("tqdm.tqdm.update", side_effect=KeyboardInterrupt)
    with interrupt, pytest.raises(KeyboardInterrupt):
        crf.set_params(**params).fit(X[:5], y[:5])
    assert crf.feature_weights() == before


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_a_feature_that_is_lost_in_its_level_is_refused_without_a_penalty(kind):
    sequences, labels = noisy_cycles()
    with pytest.raises(fg.ModelError, match=r"the feature 1 hardly varies .* subtract its mean"):
        WindowCRF(l2=0).fit([kind(x + np.array([0, 1e9, 0, 0])) for x in sequences], labels)


def test_a_fit_that_rounding_stops_is_refused():
    rng = np.random.default_rng(0)
    sequences = rng.normal(size=(40, 8, 3))
    labels = sequences[..., 0] > sequences[..., 1]
    with pytest.raises(fg.ModelError, match="rounding stopped L-BFGS"):
        WindowCRF(radius=0).fit(sequences + np.array([9e14, 9e14, 0]), labels)
