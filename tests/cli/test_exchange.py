"""The command with other tools' files: options for reading, queries, pipes and conversions."""

import csv
import io
import json
import os
import sys
from pathlib import Path

import pytest

import factorgraph as fg
from factorgraph.cli import main
from support.network_files import GARDEN, as_bif, as_net
from support.peers import assert_same_network


@pytest.fixture(autouse=True)
def garden(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.bif").write_text(as_bif(GARDEN), encoding="utf-8")
    return fg.read("m.bif")


@pytest.fixture
def run(capsys, monkeypatch):
    def run(line, piped="", status=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
        assert main(line.split()) == status
        return capsys.readouterr()[status]

    return run


def test_normalize_and_dialect_are_flags(run):
    Path("m.net").write_text(as_net(GARDEN[:1]).replace("0.8 0.2", "3 1"))
    assert json.loads(run("infer m.net --json --normalize"))["log_z"] == pytest.approx(0)
    Path("m.uai").write_text("BAYES 2 2 2 2 1 0 2 0 1 2 0.8 0.2 4 0.9 0.3 0.1 0.7")
    assert "0: 0.78" in run("infer m.uai --dialect pgmpy")
    assert "0: 0.78" not in run("infer m.uai --dialect standard")


def test_convert_takes_a_format_and_a_dialect(run, garden):
    run("convert m.bif m.uai --format uai-bayes")
    assert Path("m.uai").read_text().startswith("BAYES")
    run("convert m.bif m.xdsl --output-dialect agrum")
    run("convert m.xdsl m.net --dialect agrum")
    assert_same_network(fg.read("m.net"), garden)


def test_a_query_file_asks_for_a_marginal_map(run, garden):
    Path("m.query").write_text("2 2 1\n")
    best = fg.infer(garden, {"rain": "yes"}).marginal_map(["wet", "saison"])
    assert dict(best) == {"wet": "damp", "saison": "hiver"}
    line = "infer m.bif -e rain=yes --query-file m.query"
    assert run(f"{line} --uai MMAP") == "MMAP\n2 2 1 1 1\n"
    assert run("infer m.bif -e rain=yes -q wet saison --uai mmap") == "MMAP\n2 2 1 1 1\n"
    assert json.loads(run(f"{line} --json"))["marginal_map"] == dict(best)
    assert f"marginal MAP log score  {best.log_score:.10g}" in run(line)
    assert run("infer m.bif -e rain=yes --query-file - --uai MMAP", "1 0") == "MMAP\n1 0 1\n"


@pytest.mark.parametrize(
    ("line", "piped", "cause"),
    [
        ("--query-file -", "2 0 0", "standard input, line 1: the query has the variable 0 twice"),
        ("--query-file -", "1 3", "from 0 to 2"),
        ("--query-file -", "1 0 1", "goes on after"),
        ("--query-file -", "2 0", "the file ends"),
        ("--query-file - --map", "", "--query-file can't be used with --map"),
        ("--query-file - --uai PR", "", "--uai can't be used with --query-file"),
        ("--uai MMAP", "", "needs its variables"),
        ("--rows - --evidence-file -", "", "only one file"),
    ],
)
def test_a_bad_query_is_refused(run, line, piped, cause):
    assert cause in run(f"infer m.bif {line}", piped, status=1)


@pytest.mark.parametrize(
    "line",
    [
        "m.bif -q wet rain saison -e rain=no",
        "-e rain=no --engine auto m.bif -q wet -q rain saison",
        "m.bif --query=wet -qrain -q saison -e rain=no rain=no",
        "m.bif --query wet rain -e rain=no --query saison",
    ],
)
def test_several_names_may_follow_one_flag(run, line):
    expected = run("infer m.bif -q wet -q rain -q saison -e rain=no")
    assert run(f"infer {line}") == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("infer -q wet rain m.bif", "--query took 'm.bif' as a value, so write MODEL before"),
        ("plan -e rain=no m.bif", "--evidence took 'm.bif'"),
        ("infer --rows a.csv --keep id m.bif", "--keep took 'm.bif'"),
        ("draw --around wet m.bif -o a.svg", "--around took 'm.bif'"),
        ("compare --map", "MODEL is missing\n"),
    ],
)
def test_a_model_that_a_list_took_is_named(capsys, line, message):
    with pytest.raises(SystemExit, match="2"):
        main(line.split())
    assert message in capsys.readouterr().err


def test_a_dash_is_standard_input_or_output(run):
    text = as_bif(GARDEN)
    assert run("infer - --model-format bif -o -", text) == run("infer m.bif")
    assert run("infer - --model-format bif -q wet rain", text) == run("infer m.bif -q wet rain")
    assert run("infer m.bif --evidence-file -", "1 0 1") == run("infer m.bif -e rain=yes")
    assert run("convert - - --model-format bif --format xml", text).startswith("<?xml")
    assert "give --model-format" in run("infer -", text, status=1)
    assert "give --format" in run("convert m.bif -", status=1)
    assert os.listdir() == ["m.bif"]


@pytest.mark.parametrize("line", ["infer m.bif -o", "infer m.bif --plot", "draw m.bif -o"])
def test_an_output_that_is_an_input_under_another_name_is_refused(run, line):
    os.link("m.bif", "same.svg")
    assert "would overwrite an input" in run(f"{line} same.svg", status=1)


@pytest.mark.parametrize(
    ("text", "rain"),
    [
        ("rain,wet\nyes,\n,\n\nno,#N/A\n,\n\n\n", ["yes", "", "no"]),
        ("rain\twet\n\t\nno\t\n", ["", "no"]),
        ('rain\nyes\n""\nno\n', ["yes", "", "no"]),
        ("rain,wet\nno,\n?,\n,\n", ["no", ""]),
    ],
)
def test_a_case_with_nothing_observed_keeps_its_row(run, text, rain):
    rows = list(csv.DictReader(io.StringIO(run("infer m.bif --rows -", text))))
    assert [(int(row["row"]), row["rain"]) for row in rows] == list(enumerate(rain, 1))
    assert float(rows[rain.index("")]["P(rain=yes)"]) == pytest.approx(0.2)


SAVED = """bnet n {
node a { states = (x, y); probs = (0.5, 0.5); };
node b { states = (x, y); parents = (a); probs = (0.9, 0.1, 0.3, 0.7); evidence = x; };
node c { states = (x, y); probs = (0.5, 0.5); likelihood = (1, 0.25); };
};"""


def test_saved_findings_are_applied_and_shown_unless_they_are_overruled(run, capsys):
    Path("m.dne").write_text(SAVED, encoding="utf-8")
    assert main(["infer", "m.dne"]) == 0
    out, err = capsys.readouterr()
    assert "x (observed)" in out
    assert "applying the saved findings 'b=x', 'c=[1.0, 0.25]'" in err
    for flags, right in {
        "": [0.75, 0.8],
        "-e b=y": [0.125, 0.8],
        "--no-findings": [0.5, 0.5],
    }.items():
        found = json.loads(run(f"infer m.dne --json {flags}"))["marginals"]
        assert [found["a"]["x"], found["c"]["x"]] == pytest.approx(right)
    rows = csv.DictReader(io.StringIO(run("infer m.dne --rows -", "b\ny\n?\n")))
    assert [float(row["P(a=x)"]) for row in rows] == pytest.approx([0.125, 0.75])


@pytest.mark.parametrize("flags", [[], ["--no-findings"]])
def test_a_row_cannot_overrule_evidence_that_repeats_a_saved_finding(flags, capsys):
    Path("m.dne").write_text(SAVED, encoding="utf-8")
    Path("rows.csv").write_text("b\ny\n", encoding="utf-8")
    assert main(["infer", "m.dne", "--rows", "rows.csv", "-e", "b=x", *flags]) != 0
    out, err = capsys.readouterr()
    assert not out
    assert "rows.csv" in err
    assert "'x' and 'y'" in err


@pytest.mark.filterwarnings("ignore:.*saved findings")
def test_the_explorer_starts_with_the_saved_findings():
    from factorgraph import viz

    Path("m.dne").write_text(SAVED, encoding="utf-8")
    assert viz.explore(fg.read("m.dne")).evidence == {"b": "x"}
    assert viz.explore(fg.read("m.dne"), {}).evidence == {}
