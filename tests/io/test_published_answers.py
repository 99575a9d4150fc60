import json
import re
import subprocess
import sys

import numpy as np
import pytest

import factorgraph as fg
from support import DATA, needs_data
from support.peers import assert_pgmpy_reads, assert_pyagrum_reads, assert_same_network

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


MORE = DATA / "formats" / "more"


@pytest.mark.parametrize(
    ("name", "options", "variable"),
    [("javabayes_dog.xml", {}, "dog_out"), ("agrum_dog.uai", {"dialect": "agrum"}, 2)],
)
@pytest.mark.filterwarnings("error::factorgraph.FactorGraphWarning")
def test_the_dog_is_out(name, options, variable):
    first, _ = fg.infer(fg.read(MORE / name, **options)).marginal(variable)
    assert first == pytest.approx(0.39583, abs=1e-9)


def test_agrum_s_own_example_is_read_in_its_order():
    assert fg.infer(fg.read(MORE / "agrum_dog.uai")).marginal(2)[0] == pytest.approx(0.39583)


@pytest.mark.parametrize(
    ("name", "log_z"),
    [
        ("merlin_pedigree1.uai", -41.290077),
        ("4step.cnf", np.log(86_432)),
        ("cachet_grid.cnf", -0.634580),
        ("s386.erg", 0),
        ("noisy_max.xdsl", 0),
        ("javabayes_asia.xml", 0),
    ],
)
@pytest.mark.filterwarnings("error::factorgraph.FactorGraphWarning", "ignore:.*says 720 clauses")
@pytest.mark.heavy
def test_more_files_give_their_log_z(name, log_z):
    graph, file = fg.read(MORE / name), (MORE / name).with_suffix(".evid")
    evidence = fg.read_evidence(file, graph) if file.exists() else None
    assert fg.infer(graph, evidence, query="log_z").log_z() == pytest.approx(log_z, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "cost"), [("4queens", 0), ("zebra", 0), ("example", 27), ("warehouse", 328)]
)
@pytest.mark.heavy
def test_toulbar2_s_examples_give_their_least_cost(name, cost):
    best = fg.infer(fg.read(MORE / f"{name}.wcsp"), query="map").map()
    assert best.log_score == pytest.approx(-cost, abs=1e-9)


@pytest.mark.parametrize("name", ["coma", "functions", "levels", "findings"])
@pytest.mark.filterwarnings("ignore:.*saved findings")
def test_netica_s_files_give_the_beliefs_that_it_saved(name):
    graph, text = fg.read(MORE / f"{name}.dne"), (MORE / f"{name}.dne").read_text()
    posterior, checked = fg.infer(graph, graph.attrs.get("evidence")), 0
    for block in text.split("\nnode ")[1:]:
        if belief := re.search(r"belief = \(([^)]*)\)", block):
            expected = [float(word) for word in belief[1].split(",")]
            assert list(posterior.marginal(block.split()[0])) == pytest.approx(expected, abs=2e-5)
            checked += 1
    assert checked == len(graph.variables)


def test_netica_s_chest_clinic_is_asia():
    clinic = fg.infer(fg.read(MORE / "chest_clinic.dne")).marginal("Dyspnea")
    assert clinic["present"] == pytest.approx(0.4359706, abs=1e-7)


@pytest.mark.parametrize("name", ["child", "insurance", "hailfinder", "water"])
@pytest.mark.parametrize("kind", ["bif", "net", "bifxml", "xdsl"])
@pytest.mark.filterwarnings("ignore:.*were changed")
@pytest.mark.heavy
def test_a_bnlearn_network_goes_out_to_both_peers_and_back(tmp_path, name, kind):
    graph, path = fg.read(DATA / "bnlearn" / f"{name}.bif.gz"), tmp_path / f"m.{kind}"
    fg.write(graph, path)
    assert_same_network(fg.read(path), graph)
    assert_pgmpy_reads(path, graph)
    fg.write(graph, path, dialect="agrum")
    assert_pyagrum_reads(path, graph)
