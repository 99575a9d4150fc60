import subprocess
import sys

import pytest


@pytest.mark.heavy
def test_importing_loads_no_heavy_library():
    code = (
        "import sys, factorgraph; print({'matplotlib', 'networkx', 'numba', 'pandas', 'torch', "
        "'tqdm'} & "
        "{*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
