import itertools
import pickle

import numpy as np
import pytest
from scipy import optimize, sparse, special

import factorgraph as fg
from factorgraph.models import WindowCRF
from support.brute import Brute
from support.sequences import noisy_cycles

X, y = noisy_cycles()
PAD = (np.ones(4), -np.ones(4))
KINDS = {
    "linear offsets": {"radius": 2},
    "linear window": {"form": "window", "pad": PAD},
    "neural offsets": {"radius": 2, "hidden": (6,), "epochs": 20},
    "neural window": {"form": "window", "hidden": (6, 5), "pad": PAD, "epochs": 20},
}


def dicts(x):
    return [{f"f{i}": value for i, value in enumerate(row)} for row in x]


def test_the_linear_fit_reaches_the_minimum_of_the_objective_written_out():
    def objective(w):
        V, b, W, total = w[:9].reshape(3, 3), w[9:12], w[12:].reshape(3, 4, 3), w @ w / 2
        for x, labels in zip(X[:4], y[:4], strict=True):
            K = len(x)
            u = [
                b + sum(x[k + d] @ W[d + 1] for d in (-1, 0, 1) if 0 <= k + d < K) for k in range(K)
            ]
            paths = np.array([*itertools.product(range(3), repeat=K), [*map("abc".find, labels)]])
            scores = np.array(u)[range(K), paths].sum(1) + V[paths[:, :-1], paths[:, 1:]].sum(1)
            total += special.logsumexp(scores[:-1]) - scores[-1]
        return total

    best = optimize.minimize(objective, np.zeros(48), method="L-BFGS-B", tol=1e-12)
    crf = WindowCRF(l2=0.5).fit(X[:4], y[:4])
    assert crf.objective_ == pytest.approx(best.fun, rel=1e-7)
    np.testing.assert_allclose(crf.transitions_.ravel(), best.x[:9], atol=1e-3)
    assert crf.loss_history_ == sorted(crf.loss_history_, reverse=True)
    assert crf.loss_history_[-1] == crf.objective_


def test_with_zero_padding_the_two_linear_forms_are_one_model():
    one, other = (WindowCRF(radius=2, form=form).fit(X, y) for form in ("offsets", "window"))
    assert one.objective_ == pytest.approx(other.objective_)
    for x in X:
        for a, b in zip(one.graph(x).factors, other.graph(x).factors, strict=True):
            np.testing.assert_allclose(a.log_table, b.log_table, atol=1e-9)


@pytest.mark.parametrize("params", KINDS.values(), ids=KINDS)
def test_every_prediction_agrees_with_brute_force_on_the_graph(params):
    crf = WindowCRF(**params).fit(X, y)
    answers = crf.predict(X), crf.predict_marginals(X), crf.predict_top_k(X, 4)
    for x, best, marginals, top in zip(X, *answers, strict=True):
        brute = Brute(crf.graph(x, split=True))
        ranked = sorted(brute.rows, key=lambda row: -row[1])[:4]
        assert [each.labels for each in top] == [list(row[0].values()) for row in ranked]
        assert [each.log_prob + brute.log_z for each in top] == pytest.approx(brute.scores[:4])
        assert best == top[0].labels
        np.testing.assert_allclose(marginals, [brute.joint([v]) for v in brute.states], atol=1e-9)


@pytest.mark.parametrize("params", KINDS.values(), ids=KINDS)
def test_the_objective_is_that_of_the_graphs(params):
    crf = WindowCRF(**params, l2=0.3).fit(X, y)
    loss = 0.3 * np.square(crf._trained.weights).sum()
    for x, labels in zip(X, y, strict=True):
        graph = crf.graph(x)
        loss += Brute(graph).log_z - graph.log_score(
            dict(zip(graph.variables, labels, strict=True))
        )
    assert crf.objective_ == pytest.approx(loss, rel=1e-5)


@pytest.mark.parametrize("params", KINDS.values(), ids=KINDS)
@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.coo_array, dicts, np.ndarray.tolist])
@pytest.mark.heavy
def test_every_kind_of_input_gives_the_same_model(kind, params):
    dense = WindowCRF(**params).fit(X, y)
    params = params | ({"pad": dicts(PAD)} if kind is dicts and "pad" in params else {})
    other = WindowCRF(**params).fit(list(map(kind, X)), y)
    assert other.objective_ == pytest.approx(dense.objective_, rel=1e-4)
    assert other.predict(list(map(kind, X))) == dense.predict(X)
    assert list(fg.infer(other.graph(kind(X[4]))).map().values()) == dense.predict(X)[4]


def widened(x):
    return np.pad(x, ((0, 0), (0, 400)))


def test_wide_inputs_reach_the_same_minimum():
    wide = [sparse.csr_array(widened(x)) for x in X]
    assert WindowCRF().fit(wide, y).objective_ == pytest.approx(WindowCRF().fit(X, y).objective_)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("scale", "shift"), [(1e3, 0), (1e9, 0), (10, 1e6)])
@pytest.mark.heavy
def test_a_feature_in_large_units_does_not_stall_a_wide_fit(scale, shift, kind):
    narrow = [x * [1, 1, 1, scale] + [0, 0, 0, shift] for x in X]
    crf = WindowCRF().fit([kind(widened(x)) for x in narrow], y)
    assert crf.objective_ == pytest.approx(WindowCRF(tol=0).fit(narrow, y).objective_, rel=1e-4)


def test_a_thousand_features_in_large_units_do_not_stall_a_fit():
    """Copies of a feature, each divided by the root of their number, leave the minimum as it is."""
    narrow = [x * [1, 1, 1, 1e6] for x in X]
    wide = [np.hstack([x[:, :3], x[:, 3:].repeat(1089, axis=1) / 33]) for x in narrow]
    crf, tight = WindowCRF(radius=0).fit(wide, y), WindowCRF(radius=0, tol=0).fit(narrow, y)
    assert crf.objective_ == pytest.approx(tight.objective_, rel=1e-4)


def test_features_in_unlike_units_converge():
    scaled = [x * [1e6, 1, 1e3, 1] + [0, 0, 1e5, 0] for x in X]
    crf, tight = (WindowCRF(radius=0, tol=tol).fit(scaled, y) for tol in (1e-5, 0))
    assert crf.objective_ == pytest.approx(tight.objective_, rel=1e-4)
    assert crf.score(scaled, y) > 0.8


def test_feature_dicts_follow_crfsuite():
    token = {"w": "a", "n": 2, "t": True, "in": {"x": "y", "z": 0.5}, "all": ["p", "q"], "s": {"r"}}
    flat = {"w:a": 1, "n": 2.0, "t": 1, "in:x:y": 1, "in:z": 0.5, "all:p": 1, "all:q": 1, "s:r": 1}
    crf = WindowCRF().fit([[token, ["other"]]], [[0, 1]])
    assert crf.n_features_in_ == 9
    nested, plain, extra = crf.predict_marginals([[token], [flat], [flat | {"unseen": 9}]])
    np.testing.assert_array_equal(nested, plain)
    np.testing.assert_array_equal(nested, extra)


@pytest.mark.heavy
def test_only_a_network_over_the_window_learns_the_xor_of_neighbours():
    bits = np.random.default_rng(0).integers(2, size=(150, 8))
    inputs, labels = 2.0 * bits[:, :, None] - 1, bits ^ np.pad(bits, ((0, 0), (0, 1)))[:, 1:]
    labels[:, 1::2] = 2  # so that the chain can't carry the answer
    fit = WindowCRF(form="window", hidden=(16,)).fit(inputs[:100], labels[:100])
    assert fit.score(inputs[100:], labels[100:]) == 1
    assert WindowCRF().fit(inputs[:100], labels[:100]).score(inputs[100:], labels[100:]) < 0.9


def test_the_seed_fixes_a_neural_fit():
    a, b, c = (WindowCRF(hidden=(4,), epochs=3, seed=s).fit(X, y).objective_ for s in (1, 1, 2))
    assert a == b != c


def test_early_stopping_keeps_the_best_epoch():
    noise = [list(np.random.default_rng(q).choice(list("abc"), len(x))) for q, x in enumerate(X)]
    stop = {"early_stopping": True, "validation_fraction": 0.4, "patience": 3}
    crf = WindowCRF(hidden=(32,), epochs=200, l2=0, dropout=0, **stop).fit(X, noise)
    best = int(np.argmin(crf.validation_history_))
    assert len(crf.loss_history_) == len(crf.validation_history_) == best + 4 < 200
    graphs = zip(map(crf.graph, X), noise, strict=True)
    total = sum(
        Brute(g).log_z - g.log_score(dict(zip(g.variables, s, strict=True))) for g, s in graphs
    )
    assert total == pytest.approx(crf.objective_ + crf.validation_history_[best], rel=1e-5)


def test_constraints_and_known_labels_hold_in_every_query():
    tags = [["B-X", "I-X", "O"], ["O", "B-Y", "I-Y", "O"], ["B-Y", "B-X"]]
    inputs = [X[2], X[3], X[1]]
    rules = {"forbidden_transitions": [("O", "O")], "forbidden_last": ["B-Y"]}
    crf = WindowCRF(bio=True, **rules).fit(inputs, tags)

    def allowed(path):
        steps = list(itertools.pairwise(["", *path]))
        inside = all(b[0] != "I" or a[1:] == b[1:] for a, b in steps)
        return inside and ("O", "O") not in steps and path[-1] != "B-Y"

    paths = {p for p in itertools.product(crf.classes_.tolist(), repeat=3) if allowed(p)}
    assert {tuple(each.labels) for each in crf.predict_top_k([X[2]], 999)[0]} == paths
    assert {tuple(row.values()) for row, _ in Brute(crf.graph(X[2])).rows} == paths
    brute = Brute(crf.graph(X[2]), {"y3": "I-Y"})
    for known in ({2: "I-Y"}, {-1: "I-Y"}, [None, None, "I-Y"]):
        free, fixed = crf.predict([X[2]] * 2, known=[None, known])
        assert free == tags[0]
        assert fixed == list(max(brute.rows, key=lambda row: row[1])[0].values())
        marginals = crf.predict_marginals([X[2]], known=[known])[0]
        np.testing.assert_allclose(marginals[0], brute.joint(["y1"]), atol=1e-12)
    with pytest.raises(fg.EvidenceError, match="sequence 2 has no labelling"):
        crf.predict([X[2], [], X[2]], known=[None, None, {0: "I-X"}])


def test_the_graph_takes_a_skip_edge():
    graph = WindowCRF().fit(X, y).graph(X[4])
    graph.add_factor(["y1", "y5"], lambda a, b: a == b)
    assert fg.infer(graph).log_z() == pytest.approx(Brute(graph).log_z)


def test_an_unseen_gold_label_is_a_mistake_and_empty_sequences_are_harmless():
    crf = WindowCRF().fit([[], *X], [[], *y])
    assert crf.objective_ == WindowCRF().fit(X, y).objective_
    empty, guess = crf.predict([[], X[3]])
    assert empty == crf.predict([]) == []
    assert crf.score([X[3]], [["new", *guess[1:]]]) == 0.75
    assert crf.predict_marginals([[]])[0].shape == (0, 3)


@pytest.mark.heavy
def test_prediction_in_pieces_matches_each_sequence_alone():
    crf = WindowCRF().fit(X, y)
    assert crf.predict(X * 600) == [crf.predict([x])[0] for x in X] * 600


def test_new_parameters_and_a_failed_fit_leave_the_trained_model():
    crf = WindowCRF().fit(X, y)
    before = crf.predict(X)
    with pytest.raises(fg.ModelError):
        crf.set_params(radius=3, hidden=(2,)).fit(X, y[1:])
    assert pickle.loads(pickle.dumps(crf)).predict(X) == before


def test_progress_shows_the_objective(capsys):
    WindowCRF().fit(X, y)
    assert not capsys.readouterr().err
    WindowCRF(progress=True).fit(X, y)
    assert "objective" in capsys.readouterr().err


def test_a_fit_that_runs_out_of_iterations_says_so():
    with pytest.warns(fg.FactorGraphWarning, match="not converged"):
        WindowCRF(max_iter=2).fit(X, y)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"forbidden_first": ["A"]}, "name 'A'.*did you mean 'a'.*labels="),
        ({"forbidden_last": ["z"]}, "name 'z'"),
        ({"forbidden_transitions": [("a", "c ")]}, "name 'c '"),
        ({"forbidden_last": ["Z"], "labels": list("abcz")}, "did you mean 'z'"),
        ({"forbidden_transitions": [{"a", "c"}]}, "pairs"),
        ({"labels": list("abC")}, "y has 'c', which is not in labels="),
    ],
)
def test_a_label_that_does_not_exist_is_refused(params, message):
    with pytest.raises(fg.ModelError, match=message):
        WindowCRF(**params).fit(X, y)


def test_a_label_that_y_lacks_can_be_declared_and_constrained(tmp_path):
    WindowCRF(labels={*"zabc"}, forbidden_transitions=[("a", "z")]).fit(X, y).save(tmp_path / "m")
    crf = WindowCRF.load(tmp_path / "m")
    assert crf.classes_.tolist() == list("abcz")
    assert crf.transitions_[0, 3] == -np.inf
    assert crf.predict(X) == WindowCRF().fit(X, y).predict(X)


def test_a_rule_may_name_a_label_whose_sequences_have_no_weight():
    crf = WindowCRF(forbidden_last=["z"]).fit([[{"w": 1}]] * 2, [["a"], ["z"]], [1, 0])
    assert crf.classes_.tolist() == ["a"]


NAN = np.array([[0, 0, 0, 0], [0, 0, np.nan, 0]])


@pytest.mark.parametrize(
    ("params", "inputs", "labels", "message"),
    [
        ({}, X, y[:-1], "12 sequences but y has 11"),
        ({}, X[:2], [y[0], y[2]], "sequence 1 has 2 positions in X but 3"),
        ({}, [X[0], NAN], y[:2], "sequence 1, position 1: the feature 2 is NaN"),
        ({}, [X[0], sparse.csr_array(NAN)], y[:2], "sequence 1, position 1: the feature 2 is NaN"),
        ({}, [dicts(X[0]), dicts(NAN)], y[:2], "sequence 1, position 1: the feature 'f2' is NaN"),
        ({}, [X[0], X[1][:, :3]], y[:2], "sequence 1 has 3 features, but sequence 0 has 4"),
        ({}, [[{"a": None}]], y[:1], "sequence 0, position 0: the feature 'a' must be"),
        ({}, [dicts(X[0]), X[1]], y[:2], "sequence 1, position 0: a token must be"),
        ({}, [["a", "word"]], y[1:2], "sequence 0: .* real numbers"),
        ({}, X[1], y[1], r"pass one as \[x\]"),
        ({}, dicts(X[1]), y[1], r"pass one as \[x\]"),
        ({}, X[:1], [[None]], "no label is known"),
        ({}, X[:1], [3], "sequence 0 needs a list"),
        ({}, X[:1], [{0: "a"}], "sequence 0 needs a list"),
        ({}, X[1:2], [{"a", "b"}], "sequence 0 needs a list"),
        ({}, X[:1], [[["a"]]], "sequence 0 needs a flat list"),
        ({}, np.ones(1), y[:1], r"pass one as \[x\]"),
        ({}, [[{"a": 10**400}]], y[:1], "past the limit"),
        ({"forbidden_first": [False, False, True]}, X[1:2], [[2, 0]], "not True and False"),
        ({}, [], [], "nothing to train on"),
        ({}, X, None, "y must be a list"),
        (
            {"forbidden_transitions": [("a", "b")]},
            X[:2],
            ["a", "ab"],
            "sequence 1, .* 'b' after 'a'",
        ),
        ({"forbidden_last": ["b"]}, X[:2], ["a", "ab"], "sequence 1, .* 'b' as the last"),
        ({"bio": True}, X[:2], ["O", "IO"], "sequence 1, position 0: .* first"),
        ({"bio": True}, X, y, "bio=True needs"),
        ({"hidden": 8}, X, y, "hidden must be"),
        ({"l2": -1}, X, y, "l2 must be"),
        ({"forbidden_first": "a"}, X, y, "a list of labels"),
        ({"pad": PAD}, X, y, "pad goes with"),
        ({"form": "window", "pad": ([0], [0])}, X, y, "two vectors of 4"),
        ({"hidden": (2,), "early_stopping": True}, X[:1], y[:1], "hold out all"),
        ({"hidden": (10**5, 10**5)}, X, y, "weights, past the limit"),
        ({"hidden": (4, 4), "learning_rate": 1e30}, X, y, "diverged"),
    ],
)
def test_bad_training_input_is_named(params, inputs, labels, message):
    with pytest.raises(fg.FactorGraphError, match=message):
        WindowCRF(**params).fit(inputs, labels)


def test_a_data_frame_of_labels_is_not_read_as_its_column_names():
    frame = pytest.importorskip("pandas").DataFrame({"t1": ["a", "b"], "t2": ["b", "a"]})
    with pytest.raises(fg.ModelError, match="y must be a list"):
        WindowCRF().fit(np.ones((2, 2, 1)), frame)


def test_an_error_keeps_its_place_between_processes():
    with pytest.raises(fg.ModelError) as caught:
        WindowCRF().fit([NAN], y[1:2])
    assert str(pickle.loads(pickle.dumps(caught.value))).startswith("sequence 0, position 1: ")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.predict([X[0], X[1][:, :3]]), "sequence 1 has 3 features, .* trained on 4"),
        (lambda c: c.predict([dicts(X[0])]), "trained on arrays"),
        (lambda c: c.predict(X[:1], known=[{1: "a"}]), "1 is not one"),
        (lambda c: c.predict(X[:1], known=[{0: "z"}]), "no state 'z'"),
        (lambda c: c.predict(X[:1], known=[{0: "a", -1: "b"}]), "two known labels"),
        (lambda c: c.predict(X[:1], known=[["a", "b"]]), "a list of 1 labels"),
        (lambda c: c.predict(X, known=[None]), "known has 1"),
        (lambda c: c.score([], []), "nothing to score"),
        (lambda c: c.graph([]), "empty sequence"),
        (lambda c: c.set_params(raduis=1), "did you mean 'radius'"),
        (lambda c: WindowCRF().predict(X), "not fitted"),
    ],
)
def test_bad_queries_are_named(call, message):
    with pytest.raises(fg.ModelError, match=message):
        call(WindowCRF(radius=0).fit(X, y))
