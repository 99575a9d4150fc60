"""Running a benchmark's own work on release 0.1.0, which is installed from the git history."""

import functools
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
COMMIT = "0434159fb5d93a08cc2201947575c8bdcbc5d58d"


@functools.cache
def _installed():
    folder = tempfile.TemporaryDirectory()
    source = f"git+file://{HERE.parent}@{COMMIT}"
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder.name]
    subprocess.run([*pip, source], check=True)
    return folder


def in_new_process(function, *arguments, released=False):
    """The result of a function of one of these modules, on this tree or on the release."""
    paths = [str(HERE), *([_installed().name] if released else [])]
    program = (
        "import pickle, sys; function, arguments = pickle.load(sys.stdin.buffer); "
        "pickle.dump(function(*arguments), sys.stdout.buffer)"
    )
    done = subprocess.run(
        [sys.executable, "-P", "-c", program],
        input=pickle.dumps((function, arguments)),
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        check=True,
    )
    return pickle.loads(done.stdout)
