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


@pytest.mark.heavy
def test_converting_a_file_needs_no_numba(tmp_path):
    (tmp_path / "a.uai").write_text("MARKOV 1 2 1 1 0 2 0.25 0.75")
    code = "import sys, factorgraph.cli as cli; print(cli.main(), 'numba' in sys.modules)"
    command = [sys.executable, "-c", code, "convert", tmp_path / "a.uai", tmp_path / "a.fg"]
    assert subprocess.check_output(command, text=True).split()[-2:] == ["0", "False"]


@pytest.mark.heavy
@pytest.mark.parametrize("switch", ["enable", "disable"])
def test_a_first_use_leaves_the_collector_as_it_was(switch):
    code = f"import gc, factorgraph; gc.{switch}(); factorgraph.infer; print(gc.isenabled())"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.strip() == str(switch == "enable")
