import json
import subprocess
import sys

import numpy as np
import pytest

import factorgraph as fg
from support import DATA, needs_data

pytestmark = needs_data

NETWORKS = sorted(path.name.split(".")[0] for path in DATA.glob("bnlearn/*.bif.gz"))

# In a process of its own, since toulbar2 keeps global state from one file to the next.
TOULBAR2 = """
import sys, pytoulbar2
solver = pytoulbar2.CFN(resolution=7)
solver.Read(sys.argv[1])
print(solver.Solve()[0])
"""


def test_all_24_networks_are_there():
    assert len(NETWORKS) == 24


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.heavy
def test_a_bnlearn_network_gives_its_answers(name):
    answers = json.loads((DATA / "bnlearn" / f"{name}.answers.json").read_text())
    graph = fg.read(DATA / "bnlearn" / f"{name}.bif.gz")
    posterior = fg.infer(graph, answers["evidence"])
    assert set(graph.variables) == set(answers["marginals"])
    for variable, table in posterior.marginals().items():
        assert np.asarray(table) == pytest.approx(answers["marginals"][variable], abs=1e-6)
    assert posterior.log_z() == pytest.approx(answers["log_z"], abs=1e-6)
    assert posterior.map().log_score == pytest.approx(answers["map_log_score"], abs=1e-6)


@pytest.mark.heavy
def test_every_file_from_another_tool_gives_its_answers():
    folder = DATA / "formats"
    listed = json.loads((folder / "answers.json").read_text())
    assert len(listed) == 15
    for name, answers in listed.items():
        graph, file = fg.read(folder / name), answers.get("evidence_file")
        posterior = fg.infer(graph, fg.read_evidence(folder / file, graph) if file else None)
        marginals = {str(v): np.asarray(table) for v, table in posterior.marginals().items()}
        for variable, expected in answers["marginals"].items():
            assert marginals[variable] == pytest.approx(expected, abs=1e-6), name
        if "log_z" in answers:
            assert posterior.log_z() == pytest.approx(answers["log_z"], abs=1e-6), name


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("short_table.bif", "line 58: the table of 'n6' has 10 values where 12 are due"),
        ("influence_diagram.xdsl", "line 4: the model has decision nodes"),
    ],
)
def test_the_two_bad_files_are_refused_with_the_cause(name, message):
    with pytest.raises(fg.FormatError, match=message):
        fg.read(DATA / "formats" / name)


@pytest.mark.parametrize("name", ["asia", "child", "alarm", "hailfinder"])
@pytest.mark.parametrize("kind", ["uai", "LG"])
def test_toulbar2_finds_our_optimum_in_the_files_that_we_write(tmp_path, name, kind):
    pytest.importorskip("pytoulbar2")
    graph, path = fg.read(DATA / "bnlearn" / f"{name}.bif.gz"), tmp_path / f"m.{kind}"
    fg.write(graph, path)
    printed = subprocess.check_output([sys.executable, "-c", TOULBAR2, path], text=True)
    chosen = zip(graph.variables.items(), json.loads(printed.splitlines()[-1]), strict=True)
    theirs = graph.log_score({name: variable.states[s] for (name, variable), s in chosen})
    assert theirs == pytest.approx(fg.infer(graph).map().log_score, abs=1e-6)
