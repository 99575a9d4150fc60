"""Which machine code a new process runs, in copies of the package."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import factorgraph as fg
from factorgraph.kernels.compilation import levels, units

pytestmark = pytest.mark.heavy

NOTICE = "compiling kernels for first use"
SORT = """
import numpy as np
from factorgraph.kernels.ragged import each_sorted
from factorgraph.util.arrays import Ragged
assert each_sorted(Ragged(np.array([0, 3]), np.array([5, 3, 4]))).items.tolist() == [3, 4, 5]
"""
needs_avx2 = pytest.mark.skipif(
    "x86-64-v3" not in levels.usable_levels(), reason="this processor has one level"
)


class Install:
    """A copy of the package, and a cache of its own."""

    def __init__(self, root, source):
        self.root, self.cache = root, root / "cache"
        self.kernels = root / "factorgraph" / "kernels"
        self.built = self.kernels / "built"
        shutil.copytree(source, root / "factorgraph")

    def run(self, *arguments, status=0, **settings):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(self.cache)} | settings
        command = [sys.executable, *arguments]
        done = subprocess.run(
            command, cwd=self.root, env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done

    def compiles(self, code=SORT, **settings):
        """Whether a process that runs the code says that it compiles kernels."""
        return NOTICE in self.run("-c", code, **settings).stderr

    def compile(self, *flags, **settings):
        return self.run("-m", "factorgraph", "compile", *flags, **settings).stdout

    def keep_only_the_smallest_unit(self):
        """So that building everything takes a second."""
        for unit in set(units.all_units()) - {"ragged"}:
            for module in units.modules_of(unit):
                path = self.root / f"{module.replace('.', '/')}.py"
                text = path.read_text(encoding="utf-8")
                unmarked = text.replace("@kernel", "@ kernel").replace("@summing", "@ summing")
                path.write_text(unmarked, encoding="utf-8")
        shutil.rmtree(self.built)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Its kernels are current, even if those of the checkout have been edited."""
    install = Install(tmp_path_factory.mktemp("original"), Path(fg.__file__).parent)
    install.compile()
    return install.root / "factorgraph"


@pytest.fixture
def install(original, tmp_path):
    return Install(tmp_path, original)


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_every_engine_and_query_runs_on_built_kernels(install):
    tests = str(Path(__file__).parents[1])
    done = install.run("-m", "support.tour", PYTHONPATH=tests)
    assert done.stdout.count("\n") > 1000
    assert not done.stderr
    assert not install.cache.exists()


def test_ten_queens_are_counted_and_a_time_limit_holds_with_nothing_built(install):
    shutil.rmtree(install.built)
    code = """
import itertools, math, warnings
import factorgraph as fg
warnings.simplefilter("error")
g = fg.FactorGraph()
g.add_variables(range(10), 10)
for i, j in itertools.combinations(range(10), 2):
    g.add_factor([i, j], lambda a, b: abs(a - b) not in (0, j - i))
print(fg.infer(g, query="map").map(time_limit=2).optimal)
print(round(math.exp(fg.infer(g, query="log_z").log_z()), 6))
"""
    first, second = install.run("-c", code), install.run("-c", code)
    assert first.stdout.split() == second.stdout.split() == ["True", "724.0"]
    assert (first.stderr.count(NOTICE), second.stderr) == (1, "")


def test_compiling_leaves_the_users_own_numba_code_working(install):
    shutil.rmtree(install.built)
    own = "import numba\nassert numba.njit(lambda n: max(np.arange(n).sum(), 1))(5) == 10"
    assert install.compiles(SORT + own)


def test_threads_may_make_the_first_call_together(install):
    shutil.rmtree(install.built)
    setup, call = SORT.rsplit("assert", 1)
    code = f"""{setup}
from concurrent.futures import ThreadPoolExecutor
assert all(ThreadPoolExecutor(8).map(lambda _: {call}, range(64)))
"""
    assert install.compiles(code)


def test_a_package_in_a_zip_file_compiles_on_first_use(install):
    archive = shutil.make_archive(install.root / "bundle", "zip", install.root, "factorgraph")
    shutil.rmtree(install.root / "factorgraph")
    code = SORT + "import factorgraph; assert 'bundle.zip' in factorgraph.__file__"
    assert install.compiles(code, PYTHONPATH=archive)
    assert not install.compiles(code, PYTHONPATH=archive)


class TestWhatFits:
    def test_kernels_of_another_numba_are_not_loaded(self, install):
        assert not install.compiles()
        assert install.compiles("import numba; numba.__version__ += '.post1'" + SORT)

    def test_nor_are_they_if_their_folder_is_renamed(self, install):
        (path, *_) = install.built.glob(f"*-{numba.__version__}/*/ragged.*")
        path.parents[1].rename(f"{path.parents[1]}.post1")
        assert install.compiles("import numba; numba.__version__ += '.post1'" + SORT)

    @needs_avx2
    def test_a_lower_level_is_loaded_and_a_higher_one_is_not(self, install):
        install.keep_only_the_smallest_unit()
        install.compile(NUMBA_CPU_NAME="x86-64-v3")
        assert not install.compiles()
        assert install.compiles(NUMBA_CPU_NAME="generic")

    def test_bounds_checks_get_code_of_their_own(self, install):
        code = SORT + "each_sorted(Ragged(np.array([0, 9]), np.array([5, 3, 4])))"
        done = install.run("-c", code, status=1, NUMBA_BOUNDSCHECK="1")
        assert NOTICE in done.stderr
        assert "IndexError" in done.stderr

    @needs_avx2
    @pytest.mark.parametrize(
        ("lacking", "best"),
        [("avx512vl", "x86-64-v3"), ("fma", "generic"), ("avx2", "generic"), ("bmi2", "generic")],
    )
    def test_a_level_needs_every_one_of_its_features(self, monkeypatch, lacking, best):
        features = [("-" if f == lacking else "+") + f for f in levels.LEVELS["x86-64-v4"]]
        monkeypatch.setattr(levels, "get_host_cpu_features", lambda: ",".join(features))
        monkeypatch.setattr(numba.config, "CPU_NAME", "x86-64-v4")  # which can't raise it
        assert levels.usable_levels()[0] == best

    def test_an_edit_to_a_helper_in_another_file_is_noticed(self, install):
        append(install.kernels / "simd.py", "# An edit.\n")
        assert install.compiles()

    @pytest.mark.parametrize("edited", ["crf/spans.py", "semirings.py"])
    def test_source_that_is_edited_while_we_run_is_not_taken_for_the_old(self, install, edited):
        edit = f"open('factorgraph/kernels/{edited}', 'a').write('# An edit.')"
        later = "from factorgraph.kernels.crf import spans, sparse_layer"
        assert "restart Python" in install.run("-c", f"{SORT}{edit}; {later}", status=1).stderr

    @pytest.mark.parametrize("unit", units.all_units())
    def test_a_digest_covers_all_that_its_kernels_import(self, unit):
        sources = units.sources_of(unit)
        for module, source in sources.items():
            for node in ast.walk(ast.parse(source)) if ".kernels." in module else ():
                if isinstance(node, ast.Import):
                    assert not any(each.name.startswith("factorgraph") for each in node.names)
                elif isinstance(node, ast.ImportFrom) and "factorgraph" in node.module:
                    for each in node.names:
                        assert {node.module, f"{node.module}.{each.name}"} & sources.keys()


class TestFaultyFiles:
    @pytest.mark.parametrize(
        "damage",
        [
            lambda data: b"",
            lambda data: data[: len(data) // 2],
            lambda data: data[:600] + bytes(300) + data[900:],
        ],
        ids=["empty", "cut", "changed"],
    )
    def test_a_damaged_file_is_compiled_again(self, install, damage):
        for folder in (install.built, install.cache):
            for path in folder.rglob("ragged.*"):
                path.write_bytes(damage(path.read_bytes()))
            assert install.compiles()
        assert not install.compiles()
        assert install.compile().startswith("Compiled 1 of")

    def test_with_nowhere_to_write_each_process_compiles(self, install):
        shutil.rmtree(install.built)
        for folder in (install.built, install.cache):
            folder.touch()  # a file in a folder's way stops root too, which permissions would not
        assert install.compiles()
        assert install.compiles()
        refused = install.run("-m", "factorgraph", "compile", status=1)
        assert refused.stderr.startswith("factorgraph: error: neither")

    @pytest.mark.skipif(sys.platform != "linux", reason="the limit on file size needs Linux")
    def test_a_write_that_fails_leaves_nothing(self, install):
        shutil.rmtree(install.built)
        full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
        assert install.compiles(full_disk + SORT)
        assert not [path for path in install.cache.rglob("*") if path.is_file()]


class TestTheCommand:
    def test_an_edit_rebuilds_only_its_own_algorithm(self, install):
        assert install.compile().startswith("Compiled 0 of")
        before = set(install.built.rglob("*.bin"))
        append(install.kernels / "graph_cut" / "maximum_flow.py", "# An edit.\n")
        said = install.compile()
        assert said.startswith("Compiled 1 of")
        old, new = sorted(before ^ set(install.built.rglob("*.bin")), key=Path.exists)
        assert old.name.split(".")[0] == new.name.split(".")[0] == "graph_cut"
        assert str(new.parent) in said

    def test_all_levels_serve_any_processor(self, install):
        install.keep_only_the_smallest_unit()
        install.compile("--all-levels")
        assert {path.parent.name for path in install.built.rglob("*.bin")} == set(levels.LEVELS)
        assert not install.compiles(NUMBA_CPU_NAME="generic")

    def test_a_read_only_install_builds_into_the_cache(self, install):
        install.keep_only_the_smallest_unit()
        install.built.touch()
        assert str(install.cache) in install.compile()
        assert not install.compiles()

    def test_it_says_when_the_jit_is_off(self, install):
        done = install.run("-m", "factorgraph", "compile", status=1, NUMBA_DISABLE_JIT="1")
        assert "NUMBA_DISABLE_JIT is set" in done.stderr
