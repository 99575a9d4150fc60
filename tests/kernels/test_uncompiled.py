"""Small models run as plain Python until kernels are compiled, and no bit may tell."""

import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from factorgraph.kernels import rounding, simd, uncompiled
from factorgraph.kernels.jit import _OPTIONS, _rounds_as_expected
from factorgraph.kernels.table_transfer import exponentiate, fold
from factorgraph.util.parallel import in_threads

pytestmark = pytest.mark.skipif(
    numba.config.DISABLE_JIT or not _rounds_as_expected(fold.targetctx),
    reason="here kernels never run both ways",
)
ROOT = Path(__file__).parents[2]


def lines_of(code, cache=None, **environment):
    """What a new process prints. With a `cache`, it may run uncompiled."""
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")} | environment
    if cache:
        environment |= {"NUMBA_CACHE_DIR": str(cache), "FACTORGRAPH_ALWAYS_COMPILE": ""}
    return subprocess.check_output(
        [sys.executable, "-c", code], env=environment, text=True
    ).splitlines()


@pytest.mark.heavy
def test_every_engine_gives_the_same_bits_both_ways(tmp_path):
    code = "from support.fingerprints import report; report()"
    without_end = "from factorgraph.kernels import uncompiled; uncompiled.Allowance.seconds = 1e9;"
    in_python = lines_of(without_end + code, tmp_path)
    assert not list(tmp_path.rglob("*.nbi"))
    assert len(in_python) > 1000
    assert in_python == lines_of(code)


@pytest.mark.heavy
def test_the_first_model_of_the_readme_compiles_nothing(tmp_path):
    code = (ROOT / "README.md").read_text().split("```python")[1].split("```")[0]
    patient = "from factorgraph.kernels import uncompiled; uncompiled.Allowance.seconds *= 20\n"
    printed = lines_of(patient + code, tmp_path)
    assert not list(tmp_path.rglob("*.nbi"))
    assert any("times are of uncompiled kernels" in line for line in printed)
    assert not any("uncompiled" in line for line in lines_of(code))


@pytest.mark.heavy
def test_a_process_that_goes_on_asking_gets_compiled_kernels(tmp_path):
    code = """
import numpy as np
from factorgraph.kernels.table_transfer import exponentiate
logs, out, answers = -np.arange(50.0), np.empty(50), set()
while not exponentiate.signatures:
    exponentiate(logs, out)
    answers.add(out.tobytes())
print(len(answers))
"""
    assert lines_of(code, tmp_path) == ["1"]
    assert list(tmp_path.rglob("*.nbi"))


@pytest.fixture
def allowance(monkeypatch):
    monkeypatch.setattr(uncompiled.Allowance, "seconds", 100.0)
    monkeypatch.setattr(uncompiled.Allowance, "calls", 0)
    return uncompiled.Allowance


def add_rows(sizes):
    """The sums of a call that adds a row of ones for each of these sizes, all at one place."""
    places, sums = np.zeros(len(sizes), np.int64), np.zeros(max(sizes))
    arguments = places, places, np.array(sizes), np.ones(max(sizes)), sums
    uncompiled.attempt(fold.py_func, lambda: fold, *arguments)
    return sums


def test_a_call_that_is_stopped_half_way_is_undone(allowance):
    assert add_rows([2, 3]).tolist() == [2, 2, 1]
    assert allowance.calls == 1
    assert add_rows([2, 100_000])[:3].tolist() == [2, 2, 1]
    assert (allowance.calls, allowance.seconds) == (1, 0)


def test_threads_that_share_work_get_compiled_kernels(allowance):
    assert [sums.tolist() for sums in in_threads(add_rows, [[1], [1, 1]], 2)] == [[1], [2]]
    assert allowance.calls == 0


def test_exp_rounds_as_the_compiled_one():
    rng = np.random.default_rng(0)
    edges = [0.0, -0.0, -708.0, np.nextafter(-708, 0), 709.0, -np.inf, np.nan, 5e-324, -1e-17]
    x = np.concatenate([edges, rng.uniform(-720, 709, 3000), rng.normal(size=3000)])
    compiled = np.empty_like(x)
    exponentiate(x, compiled)
    assert rounding.exp(x).tobytes() == compiled.tobytes()


def test_fused_products_round_as_the_compiled_ones():
    @numba.njit(**_OPTIONS)
    def fuse(a, b, c):
        for i in range(0, len(a), 8):
            x, y, z = simd.load(a, i, 8, 0.0), simd.load(b, i, 8, 0.0), simd.load(c, i, 8, 0.0)
            simd.store(c, i, 8, simd.fused(x, y, z))

    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, 4000)) * 10.0 ** rng.choice([0, 0, -160, -308, 100], (3, 4000))
    c[:1000], a[1000:1100], b[1100:1110] = -a[:1000] * b[:1000], 0.0, -np.inf
    expected = rounding.fused(a, b, c)
    fuse(a, b, c)
    np.testing.assert_array_equal(c, expected)


def test_a_timeout_of_the_users_own_gets_through(allowance, monkeypatch):
    def ring(*_):
        raise TimeoutError

    monkeypatch.setattr(uncompiled, "_twin", lambda function: ring)
    with pytest.raises(TimeoutError):
        add_rows([2])
