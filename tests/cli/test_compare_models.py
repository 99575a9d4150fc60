"""`factorgraph compare` with several models, and with a picture."""

import json
import math
from pathlib import Path

import pytest

import factorgraph as fg
from factorgraph.cli import main


@pytest.fixture(autouse=True)
def _models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("other").mkdir()
    for name in ("pair.uai", "other/pair.uai"):
        Path(name).write_text("MARKOV 2 2 2 1 2 0 1 4 1 2 3 4")
    Path("triangle.uai").write_text("MARKOV 3 2 2 2 3 2 0 1 2 1 2 2 0 2" + " 4 2 1 1 2" * 3)
    fg.write(fg.read("triangle.uai"), "my.loop.UAI.gz")
    Path("first.evid").write_text("1 0 0")
    Path("third.evid").write_text("1 2 1")
    Path("broken.uai").write_text("MARKOV 2 2")


@pytest.fixture
def run(capsys):
    def output(line):
        assert main(["compare", *line.split(), "--engines", "hugin,tree"]) == 0
        return capsys.readouterr().out

    return output


def test_each_model_gets_a_report_under_its_name(run):
    _, first, second = run("pair.uai triangle.uai").split("==> ")
    assert first.startswith("pair.uai <==\nengine")
    assert f"{math.log(10):.6f}" in first
    assert second.startswith("triangle.uai <==\nengine")
    assert "Not applicable: tree (a cycle)." in second
    assert run("pair.uai").startswith("engine")


@pytest.mark.parametrize(
    ("flags", "totals"),
    [
        ("", [10, 28]),
        ("-e 0=1", [7, 14]),
        ("--evidence-file first.evid --evidence-file third.evid", [3, 14]),
    ],
)
def test_json_lists_the_models_each_with_its_evidence(run, flags, totals):
    told = json.loads(run(f"pair.uai triangle.uai --json {flags}"))
    assert list(told) == ["agree", "models"]
    assert [list(each) for each in told["models"]] == [["model", "agree", "rows"]] * 2
    assert [each["model"] for each in told["models"]] == ["pair.uai", "triangle.uai"]
    found = [math.exp(each["rows"][0]["log_z"]) for each in told["models"]]
    assert found == pytest.approx(totals)


def test_json_stays_clean_beside_a_picture(run):
    assert list(json.loads(run("pair.uai --json -o a.png"))) == ["agree", "rows"]
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("models", "written"),
    [
        ("pair.uai", ["operations", "hugin"]),
        ("pair.uai my.loop.UAI.gz", ["pair", "my.loop", "not run"]),
        ("pair.uai other/pair.uai", ["pair.uai", "other/pair.uai"]),
    ],
)
def test_the_picture_is_of_one_report_or_across_the_models(run, models, written):
    assert run(f"{models} -o a.svg").endswith("wrote a.svg\n")
    assert all(f"<!-- {text} -->" in Path("a.svg").read_text() for text in written)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("pair.uai absent.uai", "absent.uai"),
        ("pair.uai broken.uai", "broken.uai"),
        ("pair.uai first.evid", "first.evid"),
        ("pair.uai pair.uai", "pair.uai is given twice"),
        ("triangle.uai pair.uai -e 2=0", "pair.uai: "),
        ("triangle.uai pair.uai -q 2", "pair.uai: "),
        ("triangle.uai pair.uai --evidence-file first.evid", "need an --evidence-file each"),
        ("pair.uai triangle.uai -o a.txt", "must end in .png, .svg or .pdf"),
        ("pair.uai -o absent/a.png", "a folder that exists"),
    ],
)
def test_bad_input_is_refused_before_any_engine_runs(capsys, monkeypatch, line, message):
    monkeypatch.setattr(fg, "compare", lambda *_, **__: pytest.fail("an engine ran"))
    assert main(["compare", *line.split()]) == 1
    printed = capsys.readouterr()
    assert printed.out == ""
    assert message in printed.err
