"""What several test files share."""

import os
import shutil
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT.parent / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="../shared/data is absent")


def needs_program(name):
    """CI sets NEED_PROGRAMS, so that there a missing program is a failure."""
    is_absent = not shutil.which(name) and not os.environ.get("NEED_PROGRAMS")
    return pytest.mark.skipif(is_absent, reason=f"{name} is not installed")


def examples(count):
    """Hypothesis settings. With the JIT off, the run is for coverage and far slower, so fewer."""
    return settings(
        max_examples=max(count // 10, 3) if os.environ.get("NUMBA_DISABLE_JIT") == "1" else count
    )


def traced_peak(work):
    """Kernels can't allocate, so NumPy's accounting sees all of the working memory."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
