import pickle
import warnings

import numpy as np
import pytest

import factorgraph as fg
from factorgraph.models import WindowCRF, word_features
from support import ROOT
from support.sequences import noisy_cycles

pd = pytest.importorskip("pandas")
X, y = noisy_cycles()


def frames(names, order=slice(None)):
    return [pd.DataFrame(x, columns=names).iloc[:, order] for x in X]


@pytest.mark.parametrize(
    "names",
    [
        list("pqrs"),
        range(4),
        pd.date_range("2020", periods=4),
        pd.MultiIndex.from_product([["a", "b"]] * 2),
    ],
)
def test_columns_are_matched_by_name_in_training_and_after_saving(names, tmp_path):
    turned = frames(names, [2, 0, 3, 1])
    crf = WindowCRF().fit(frames(names)[:5] + turned[5:], y)
    crf.save(tmp_path / "m")
    plain = WindowCRF().fit(X, y).predict_marginals(X)[4]
    with warnings.catch_warnings(action="error"):
        for model in (crf, WindowCRF.load(tmp_path / "m"), pickle.loads(pickle.dumps(crf))):
            np.testing.assert_allclose(model.predict_marginals(turned)[4], plain)
            np.testing.assert_allclose(model.predict_marginals(X)[4], plain)


def test_a_pad_of_series_is_matched_by_name_too():
    pad = pd.Series([1, 2, 3, 4], list("srqp")), np.ones(4)
    named = WindowCRF(form="window", pad=pad).fit(frames(list("pqrs")), y)
    plain = WindowCRF(form="window", pad=([4, 3, 2, 1], np.ones(4))).fit(X, y)
    assert named.objective_ == pytest.approx(plain.objective_)
    assert named.feature_weights()[1, "q", "b"] == pytest.approx(plain.feature_weights()[1, 1, "b"])


@pytest.mark.parametrize("names", ["wxyz", "qprz", "pprs"])
def test_other_names_are_refused_and_arrays_go_by_position(names):
    crf, renamed = WindowCRF().fit(frames(list("pqrs")), y), frames(list(names))
    with pytest.raises(fg.ModelError, match=r"trained on .*; rename them, or .*to_numpy"):
        crf.predict(renamed)
    with pytest.raises(fg.ModelError, match="sequence 1: it has the columns"):
        WindowCRF().fit(frames(list("pqrs"))[:1] + renamed[1:], y)
    assert crf.predict([x.to_numpy() for x in renamed]) == crf.predict(X)


def test_a_list_of_series_is_matched_by_name():
    crf = WindowCRF().fit(frames(list("pqrs")), y)
    rows = [row for _, row in frames(list("pqrs"), [2, 0, 3, 1])[4].iterrows()]
    np.testing.assert_allclose(crf.predict_marginals([rows])[0], crf.predict_marginals(X)[4])


def test_tokens_that_are_not_made_as_in_training_are_refused():
    sentence = [("the", "DT"), ("dog", "NN")]
    crf = WindowCRF().fit([word_features(sentence)], [["B", "I"]])
    with pytest.raises(fg.ModelError, match=r"trained on tokens with 'word'.* these have 'DT'"):
        crf.predict([sentence])
    with warnings.catch_warnings(action="error"):
        crf.predict([word_features([("a", "DT"), ("Qq", "X")]), [{}]])
        crf.predict([[{}]])


def test_a_model_of_an_earlier_release_refuses_such_tokens_too():
    crf = WindowCRF.load(ROOT / "tests" / "fixtures" / "0.2.0" / "crf-features.crf")
    with pytest.raises(fg.ModelError, match="trained on tokens with 'word'"):
        crf.predict([[("the", "DT")]])
    assert len(crf.predict([[{"word": "unseen", "new": 1}]])[0]) == 1


def test_a_renamed_key_is_refused_after_saving_too(tmp_path):
    crf = WindowCRF().fit([[{"temp": 0, "w": "a"}, {"temp": 2, "w": "b", "rare": 1}]], ["AB"])
    crf.save(tmp_path / "m")
    for model in (crf, WindowCRF.load(tmp_path / "m"), pickle.loads(pickle.dumps(crf))):
        with pytest.raises(fg.ModelError, match="with 'temp', but these have 'Temp'"):
            model.predict([[{"Temp": 2, "w": "b"}]])
        assert model.predict([[{"temp": 0, "Temp": 2, "w": "a"}]]) == [["A"]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("token", [lambda w: {"w": w}, lambda w: {w: 1}, lambda w: [f"w={w}"]])
def test_a_sentence_of_unseen_words_is_tagged(token):
    crf = WindowCRF().fit([[token("a"), token("b")]], ["AB"])
    assert crf.predict([[token("x"), token("b")]]) == [["A", "B"]]
    with pytest.warns(fg.FactorGraphWarning, match="no token has a feature that the model knows"):
        assert crf.predict([[token("x"), token("y")]]) == [["A", "B"]]


def test_a_nan_that_may_be_a_label_which_pandas_lost_is_refused():
    tokens, lost = [[{"w": "a"}, {"w": "b"}]], [[np.nan, "B"]]
    crf = WindowCRF().fit(tokens, [["None", "B"]])
    for call in (
        lambda labels: crf.score(tokens, labels),
        lambda labels: crf.predict(tokens, known=labels),
        lambda labels: WindowCRF(labels=["None", "B"]).fit(tokens, labels),
    ):
        with pytest.raises(fg.EvidenceError, match="keep_default_na"):
            call(lost)
        call([[None, "B"]])
        call([["None", np.nan]])
    with pytest.raises(fg.EvidenceError, match="keep_default_na"):
        WindowCRF(forbidden_last=["None"]).fit(tokens, lost)


@pytest.mark.parametrize("kind", [np.array, list, tuple, pd.Series, lambda row: row.astype(object)])
def test_a_vector_in_a_feature_dict_is_its_numbers_by_index(kind):
    nested = [[{"v": dict(enumerate(row)), "one": 1} for row in x] for x in X]
    given = [[{"v": kind(row), "one": np.array(1)} for row in x] for x in X]
    assert (
        WindowCRF().fit(given, y).feature_weights() == WindowCRF().fit(nested, y).feature_weights()
    )


def test_a_bad_number_in_a_vector_or_a_frame_is_named():
    with pytest.raises(fg.ModelError, match="position 0: the feature 'v:1:0' is NaN"):
        WindowCRF().fit([[{"v": np.array([[1], [np.nan]])}]], [["a"]])
    with pytest.raises(fg.ModelError, match="position 0: the feature 'q' is NaN"):
        WindowCRF().fit([pd.DataFrame({"p": [1], "q": [np.nan]})], [["a"]])


def test_columns_that_share_a_name_have_their_weights_by_index():
    pd = pytest.importorskip("pandas")
    x, y = np.array([[1.0, 0.5], [0.0, 1.0]]), [["A", "B"]]
    named = WindowCRF(radius=0).fit([pd.DataFrame(x, columns=["a", "a"])], y)
    assert named.feature_weights() == WindowCRF(radius=0).fit([x], y).feature_weights()


def test_nan_is_an_unknown_label_when_predicting_too():
    X = [[{"w": "a"}, {"w": "b"}]]
    crf = WindowCRF(radius=0, l2=0.01).fit(X, [["A", "B"]])
    assert crf.predict(X, known=[["A", np.nan]]) == [["A", "B"]]


def test_a_min_count_that_leaves_nothing_is_named():
    with pytest.warns(fg.FactorGraphWarning, match="min_count=2 leaves no feature"):
        WindowCRF(min_count=2).fit([[{"w": "a"}, {"w": "b"}]], [["A", "B"]])


def test_a_key_that_every_token_had_must_not_go_missing():
    X = [[{"size": x, "bias": 1} for x in (-1.0, 1.0)]] * 3
    model = WindowCRF(radius=0).fit(X, [["small", "large"]] * 3)
    with pytest.raises(fg.ModelError, match="'size', but these have none"):
        model.predict([[{"bias": 1}]])
    assert model.predict([[{"bias": 1}, {"bias": 1, "size": 2.0}]])[0][1] == "large"


def test_labels_in_a_series_must_have_the_index_of_their_frame():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"size": [-1.0, 1.0]}, index=[10, 11])
    labels = pd.Series(["small", "large"], frame.index)
    assert WindowCRF(radius=0).fit([frame], [labels]).score([frame], [labels]) == 1
    with pytest.raises(fg.ModelError, match="labels of y in sequence 0 are in the order"):
        WindowCRF(radius=0).fit([frame], [labels.iloc[::-1]])
