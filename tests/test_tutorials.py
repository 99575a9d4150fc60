"""Each tutorial asserts its own claims, so running it is the test."""

import os
import subprocess
import sys

import pytest

from support import ROOT

FOLDER = ROOT / "tutorials"
TUTORIALS = sorted(FOLDER.glob("*.py"))


def test_the_index_lists_every_tutorial():
    index = (FOLDER / "README.md").read_text(encoding="utf-8")
    assert TUTORIALS
    assert [path.name for path in TUTORIALS if f"({path.name})" not in index] == []


@pytest.mark.heavy
@pytest.mark.parametrize("path", TUTORIALS, ids=lambda path: path.stem)
def test_a_tutorial_runs_as_a_script_and_saves_its_pictures(path, tmp_path):
    if "import torch" in path.read_text(encoding="utf-8"):
        pytest.importorskip("torch")
    run = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", path],
        cwd=tmp_path,
        env=os.environ | {"MPLBACKEND": "Agg"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert list(tmp_path.glob("*.png"))
    assert set(tmp_path.iterdir()) == set(tmp_path.glob(f"tutorial{path.name.split('_')[0]}-*"))
