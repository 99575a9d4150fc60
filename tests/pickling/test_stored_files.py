"""What a release wrote opens, and says what it said to that release."""

import json
import pickle

import pytest

import factorgraph as fg
from factorgraph.models import WindowCRF
from support import ROOT
from support.stored import assert_same, describe, load_layer

OPEN = {
    ".pickle": lambda path: pickle.loads(path.read_bytes()),
    ".json": fg.read,
    ".crf": WindowCRF.load,
    ".pt": load_layer,
}
STORED = [
    pytest.param(answers.with_name(name), said, id=f"{answers.parent.name}/{name}")
    for answers in sorted(ROOT.glob("tests/fixtures/*/answers.json"))
    for name, said in json.loads(answers.read_text(encoding="utf-8")).items()
]


@pytest.mark.parametrize(("path", "said"), STORED)
@pytest.mark.heavy
def test_a_stored_file_opens_whole(path, said):
    assert_same(describe(OPEN[path.suffix](path)), said)
