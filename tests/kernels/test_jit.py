"""The kernel cache, in copies of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import factorgraph as fg

pytestmark = pytest.mark.heavy


@pytest.fixture
def kernels(tmp_path):
    """The kernels' folder in a copy that has no cache."""
    caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(fg.__file__).parent, tmp_path / "factorgraph", ignore=caches)
    return tmp_path / "factorgraph" / "kernels"


def output(code, kernels, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=kernels.parents[1], env=os.environ | environment)


def test_an_install_with_nowhere_to_write_a_cache_still_answers(kernels):
    for package in list(kernels.rglob("__init__.py")):
        # A file in each folder's way stops root too, which permissions would not.
        package.with_name("__pycache__").touch()
    blocked = str(kernels / "__pycache__" / "cache")
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    code = "import factorgraph as fg; print(fg.infer_chain([[0, 0]], [[0, 0], [0, 0]]).log_z())"
    assert float(output(code, kernels, **places)) == pytest.approx(0.6931471805599453)
    assert not list(kernels.parents[1].rglob("*.nbi"))


def test_an_edit_in_any_subfolder_renames_every_cache_entry(kernels):
    code = "from factorgraph.kernels import jit; print(jit._CHECKSUM)"
    before = output(code, kernels)
    with (kernels / "chain" / "viterbi.py").open("a") as file:
        file.write("# edited\n")
    assert output(code, kernels) != before


COMPILING = """
import numpy as np
from factorgraph.kernels import table_transfer as module
out = np.zeros(1)
module.fold(np.array([0]), np.array([0]), np.array([1]), np.array([7.0]), out)
print(out[0], len(module.fold.stats.cache_misses))
"""

DAMAGE = {
    "empty": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "changed": lambda data: data[:-600] + bytes(300) + data[-300:],
}


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_file_is_compiled_again_and_mended(kernels, tmp_path, suffix):
    def run():
        return output(COMPILING, kernels, NUMBA_CACHE_DIR=str(tmp_path / "cache")).split()

    assert run() == [b"7.0", b"1"]
    (path,) = (tmp_path / "cache").rglob(f"*.{suffix}")
    for damage in DAMAGE.values():
        path.write_bytes(damage(path.read_bytes()))
        assert run() == [b"7.0", b"1"]
    assert run() == [b"7.0", b"0"]


@pytest.mark.skipif(sys.platform != "linux", reason="the limit on file size needs Linux")
def test_a_cache_write_that_fails_is_no_error(kernels, tmp_path):
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert output(full_disk + COMPILING, kernels, **cache).split() == [b"7.0", b"1"]
    assert not list(tmp_path.rglob("*.nbc"))
    assert output(COMPILING, kernels, **cache).split() == [b"7.0", b"1"]
