"""The command: whole processes, and then its work once Python has started."""

import contextlib
import io
import subprocess
import sys

import first_run
import pandas as pd
import pyagrum as gum
from crf_data import SEQUENCES

from factorgraph import cli
from sweep.cases import Work, case
from sweep.inputs import FOLDER, NETWORKS, network, rows_of, saved


def python(*arguments):
    return lambda: subprocess.run([sys.executable, *arguments], capture_output=True, check=True)


@case("a process that infers", *NETWORKS)
def infer(name):
    path = saved(name, "bif")
    ours = python("-m", "factorgraph", "infer", path)
    return Work(ours, "pyAgrum", python("-c", first_run.PEER, path))


@case("a process that converts", "insurance")
def convert(name):
    paths = saved(name, "bif"), str(FOLDER / "converted.net")
    script = "import sys, pyagrum as gum; gum.saveBN(gum.loadBN(sys.argv[1]), sys.argv[2])"
    return Work(
        python("-m", "factorgraph", "convert", *paths), "pyAgrum", python("-c", script, *paths)
    )


def command(*arguments):
    def run():
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            status = cli.main(list(map(str, arguments)))
        if status:
            raise SystemExit(f"factorgraph {arguments[0]} failed")

    return run


@case("infer --json --map", *NETWORKS)
def as_json(name):
    path = saved(name, "bif")
    ours = command("infer", path, "--json", "--map")
    return Work(ours, "floor: pyAgrum reading it", lambda: gum.loadBN(path))


@case("infer --rows on insurance, rows", 10, 5000)
def rows(count):
    cases, answers = FOLDER / "cases.csv", FOLDER / "answers.csv"
    rows_of("insurance", count)[network("insurance").hidden[:9]].to_csv(cases, index=False)
    ours = command("infer", saved("insurance", "bif"), "--rows", cases, "-o", answers)
    ours()
    frame = pd.read_csv(answers)
    return Work(ours, "floor: pandas' CSV", lambda: (pd.read_csv(cases), frame.to_csv()))


@case("crf tag, sentences", 2012)
def tag(_):
    text, few, crf = SEQUENCES / "conll2000.test.txt.gz", FOLDER / "few.txt", FOLDER / "crf.npz"
    few.write_text("The DT B-NP\ncat NN I-NP\nsat VBD B-VP\n\n" * 3)
    command("crf", "train", few, "-o", crf)()
    return Work(command("crf", "tag", crf, text, "-o", FOLDER / "tagged.txt"))
