"""An install into a new virtual environment, and whole processes there, beside pyAgrum."""

import gzip
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import DATA, check_close, heading, ms, race, row, spread, timed

ROOT = Path(__file__).resolve().parents[1]
ROUNDS = 15

# Each prints the probability of every variable's first state.
OURS = """
import sys, numpy as np, factorgraph as fg
marginals = fg.infer(fg.read(sys.argv[1])).marginals()
print(*(np.asarray(marginals[name])[0] for name in sorted(marginals)))
"""
PEER = """
import sys, pyagrum as gum
network = gum.loadBN(sys.argv[1])
engine = gum.LazyPropagation(network)
engine.makeInference()
print(*(engine.posterior(name)[0] for name in sorted(network.names())))
"""


class NewInstall:
    """A clone of the latest commit, and a virtual environment."""

    def __init__(self, folder):
        self.folder, self.clone = folder, folder / "clone"
        subprocess.run(["git", "clone", "-q", ROOT, self.clone], check=True)
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        self.run("pip", "install", self.clone, "pyagrum")

    def run(self, program, *arguments):
        """What it prints. Each run has an empty cache, and must leave it so."""
        cache = self.folder / "cache"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "MPLBACKEND": "Agg"}
        command = [self.folder / "venv" / "bin" / program, *arguments]
        printed = subprocess.check_output(command, cwd=self.folder, env=environment, text=True)
        if cache.exists():
            raise SystemExit(f"{program} compiled kernels")
        return printed

    def seconds(self, *command):
        return timed(self.run, *command)[0]

    def seconds_to_install(self, reusing):
        if not reusing:
            shutil.rmtree(self.clone / "factorgraph" / "kernels" / "built")
        return self.seconds("pip", "install", "--no-deps", "--force-reinstall", self.clone)


def installing(install):
    heading("pip install of a clone, the dependencies apart", "kernels", "time")
    for title, reusing in [("none built yet", False), ("all current", True)]:
        row(title, spread([install.seconds_to_install(reusing) for _ in range(3)], ms))


def beside_pyagrum(install):
    heading("Read a BIF file and give all marginals", "network", "factorgraph", "pyAgrum", "ratio")
    for name in ("alarm", "munin2"):
        path = install.folder / f"{name}.bif"
        path.write_bytes(gzip.decompress((DATA / "bnlearn" / f"{name}.bif.gz").read_bytes()))
        commands = [("python", "-c", code, path) for code in (OURS, PEER)]
        result = race(*(partial(install.seconds, *command) for command in commands), ROUNDS)
        answers = (np.array(install.run(*command).split(), float) for command in commands)
        check_close(*answers, 1e-6, name)
        row(name, *result.cells())


def first_steps(install):
    heading("Other whole processes", "work", "time")
    first_model = (ROOT / "README.md").read_text("utf-8").split("```python")[1].split("```")[0]
    for work, command in {
        "`import factorgraph`": ("python", "-c", "import factorgraph"),
        "`factorgraph compare alarm.bif`": ("factorgraph", "compare", "alarm.bif"),
        "the README's first model, with its picture": ("python", "-c", first_model),
        "`factorgraph demo`": ("factorgraph", "demo"),
    }.items():
        row(work, spread([install.seconds(*command) for _ in range(5)], ms))


def first_run():
    with tempfile.TemporaryDirectory() as folder:
        install = NewInstall(Path(folder))
        installing(install)
        beside_pyagrum(install)
        first_steps(install)
