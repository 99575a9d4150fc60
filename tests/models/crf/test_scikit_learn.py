import inspect
import json
import pickle

import numpy as np
import pytest

import factorgraph as fg
from factorgraph.models import WindowCRF, word_features
from support.sequences import noisy_cycles

pytest.importorskip("sklearn")
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

X, y = noisy_cycles(30)


def test_grid_search_picks_the_better_penalty():
    search = GridSearchCV(WindowCRF(radius=0), {"l2": [1e6, 1]}, cv=3, error_score="raise")
    assert search.fit(X, y).best_params_ == {"l2": 1}
    assert repr(search.best_estimator_) == "WindowCRF(radius=0, l2=1)"
    assert search.predict(X) == search.best_estimator_.predict(X)


@pytest.mark.heavy
def test_a_pipeline_from_words_is_searched_with_weights():
    words = [[label * 3 for label in labels] for labels in y]
    features = FunctionTransformer(lambda sentences: list(map(word_features, sentences)))
    pipeline = make_pipeline(features, WindowCRF())
    with pytest.raises(NotFittedError):
        pipeline.predict(words)
    search = GridSearchCV(pipeline, {"windowcrf__l1": [1e3, 0.1]}, cv=3, error_score="raise")
    search.fit(words, y, windowcrf__sample_weight=np.full(30, 2))
    assert search.best_params_ == {"windowcrf__l1": 0.1}
    assert list(cross_val_predict(search.best_estimator_, words, y, cv=3)) == y


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("folds", "jobs"), [(KFold(3, shuffle=True, random_state=0), 2), (LeaveOneOut(), None)]
)
def test_cross_val_predict_gives_a_label_list_for_each_sequence(folds, jobs):
    found = cross_val_predict(WindowCRF(), X[:9], y[:9], cv=folds, n_jobs=jobs)
    for train, test in folds.split(X[:9]):
        crf = WindowCRF().fit([X[q] for q in train], [y[q] for q in train])
        assert list(found[test]) == crf.predict([X[q] for q in test])


def test_predictions_are_still_a_list_to_numpy_and_json():
    even = WindowCRF().fit(X, y).predict(X[2::5])
    plain = list(even)
    assert json.loads(json.dumps(even)) == even == pickle.loads(pickle.dumps(even))
    assert np.array(even).shape == (6, 3)
    assert np.concatenate([even, even]).shape == np.concatenate([even, plain]).shape == (12, 3)
    assert np.concatenate(even).shape == (18,)
    assert np.array_equal(even, plain)


def test_an_unfitted_estimator_raises_both_errors():
    with pytest.raises(NotFittedError) as caught:
        WindowCRF().predict(X)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), fg.ModelError)


@pytest.mark.parametrize("call", [WindowCRF, WindowCRF().set_params])
@pytest.mark.parametrize(
    ("name", "hint"), [("c1", "l1 and l2"), ("c2", "l1 and l2"), ("max_iterations", "max_iter")]
)
def test_crfsuites_parameters_are_answered_with_ours(call, name, hint):
    with pytest.raises(
        fg.ModelError, match=f"WindowCRF has no parameter '{name}'; .*{hint}"
    ) as caught:
        call(**{name: 1})
    assert isinstance(caught.value, TypeError)
    assert "l1" in inspect.signature(WindowCRF).parameters


def test_weights_are_routed_where_scikit_learn_routes_metadata():
    from sklearn import config_context

    X, y, weights = [[{"w": "a"}]] * 4, [["A"], ["B"]] * 2, [1, 9] * 2
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(make_pipeline(WindowCRF()), {"windowcrf__l2": [1.0]}, cv=2)
        search.fit(X, y, sample_weight=weights)
        assert search.best_score_ == pytest.approx(0.9)
        assert search.best_estimator_.score(X, y) == 0.5


def test_a_fold_may_lack_a_constrained_label_that_is_declared():
    gold = [["rare"], ["A"], ["A"], ["A"]]
    tokens = [[{"w": labels[0]}] for labels in gold]
    crf = WindowCRF(forbidden_transitions=[("rare", "rare")])
    with pytest.raises(fg.ModelError, match="list every label in labels="):
        cross_val_predict(crf, tokens, gold, cv=2)
    crf.set_params(labels=np.concatenate(gold))
    assert list(cross_val_predict(crf, tokens, gold, cv=2)) == [["A"]] * 4
