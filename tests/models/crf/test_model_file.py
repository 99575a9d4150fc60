import json
import pickle
import zipfile

import numpy as np
import pytest

import factorgraph as fg
from factorgraph.models import WindowCRF
from support import ROOT
from support.sequences import noisy_cycles

X, y = noisy_cycles()
VERSION_1 = ROOT / "tests" / "fixtures" / "window-crf-v1.crf"


@pytest.mark.parametrize(
    "params",
    [
        {"radius": np.int64(2), "forbidden_transitions": {(7, 7)}},
        {"hidden": [3], "epochs": 2},
        {"hidden": (3, 2), "epochs": 2, "form": "window", "pad": np.ones((2, 4))},
    ],
)
def test_a_loaded_model_is_the_saved_one(tmp_path, params):
    labels = [[7], *([{"a": ("é", 1), "b": 2.5, "c": "c"}[s] for s in row] for row in y[1:])]
    crf = WindowCRF(**params).fit(X, labels)
    crf.attrs_["note"] = "kept"
    crf.set_params(radius=9).save(tmp_path / "model")
    loaded = WindowCRF.load(tmp_path / "model")
    assert loaded.predict_top_k(X[:5], 2) == crf.predict_top_k(X[:5], 2)
    np.testing.assert_array_equal(loaded.transitions_, crf.transitions_)
    assert (loaded.loss_history_, loaded.attrs_) == (crf.loss_history_, {"note": "kept"})
    assert loaded.radius == params.get("radius", 1)
    assert loaded.fit(X, labels).objective_ == crf.objective_


def test_a_version_1_file_still_opens():
    """Never write this fixture again: it stands for the files that users have."""
    crf = WindowCRF.load(VERSION_1)
    best = crf.predict_top_k([[{"w": "the"}, {"w": "dog"}, {"w": "ran"}]], 1)[0][0]
    assert best.labels == ["B-NP", "I-NP", "O"]
    assert best.log_prob == pytest.approx(-0.107450220984, abs=1e-9)


def test_a_failed_save_keeps_the_old_file(tmp_path):
    (path := tmp_path / "model").write_text("old")
    with pytest.raises(fg.FormatError, match="saved as labels"):
        WindowCRF().fit(X[:1], [[frozenset()]]).save(path)
    crf = WindowCRF().fit(X, y)
    crf.attrs_["bad"] = object()
    with pytest.raises(fg.FormatError, match="no JSON form"):
        crf.save(path)
    crf.attrs_ = ["notes"]
    with pytest.raises(fg.FormatError, match="must be a dict"):
        crf.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "version 3"),
        ({"format": "other"}, "its format is 'other'"),
        ({"width": 99}, "finite weights"),
        ({"width": "9"}, "its width"),
        ({"features": ["a"]}, "feature names"),
        ({"params": {"radius": -1}}, "radius must be"),
        ({"forbidden": [[99], [], []]}, "damaged"),
    ],
)
def test_an_altered_header_is_refused(tmp_path, change, message):
    with zipfile.ZipFile(VERSION_1) as old, zipfile.ZipFile(tmp_path / "model", "w") as new:
        new.writestr("model.json", json.dumps(json.loads(old.read("model.json")) | change))
        new.writestr("weights.f64", old.read("weights.f64"))
    with pytest.raises(fg.FormatError, match=message):
        WindowCRF.load(tmp_path / "model")


def test_damage_and_pickles_are_refused(tmp_path):
    good = VERSION_1.read_bytes()
    flipped = good[:-200] + bytes([good[-200] ^ 1]) + good[-199:]
    for content in (b"", good[:-30], flipped, pickle.dumps(WindowCRF())):
        (tmp_path / "model").write_bytes(content)
        with pytest.raises(fg.FormatError, match="no WindowCRF file, or it is damaged"):
            WindowCRF.load(tmp_path / "model")


@pytest.mark.parametrize("params", [{}, {"l1": 0.5}, {"min_count": 2}])
def test_every_file_has_version_2(tmp_path, params):
    crf = WindowCRF(**params).fit(*noisy_cycles())
    crf.save(tmp_path / "m")
    header = json.loads(zipfile.Path(tmp_path / "m", "model.json").read_text())
    assert (header["version"], "l1" in header["params"]) == (2, True)
    assert WindowCRF.load(tmp_path / "m").get_params() == crf.get_params()
