import pytest

import factorgraph as fg
from factorgraph import viz
from factorgraph.cli import main
from support.pictures import graph_on

CHAIN = "MARKOV 3 2 2 2 2 2 0 1 2 1 2 4 1 2 3 4 4 1 0 0 1"


@pytest.fixture
def model(tmp_path):
    (tmp_path / "chain.uai").write_text(CHAIN)
    return str(tmp_path / "chain.uai")


@pytest.mark.parametrize(
    ("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")]
)
def test_the_name_picks_the_format(model, tmp_path, name, start):
    assert main(["draw", model, "-o", str(tmp_path / name)]) == 0
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("arguments", "written"),
    [
        (["-e", "1=0"], "observed"),
        (["--map"], "MAP state"),
        (["--around", "0"], "has more neighbours"),
        (["--kind", "marginals"], ".30"),
        (["--kind", "junction-tree"], "4 cells"),
    ],
)
def test_options_reach_the_picture(model, tmp_path, arguments, written):
    assert main(["draw", model, "-o", str(tmp_path / "a.svg"), *arguments]) == 0
    assert f"<!-- {written} -->" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "a.doc"], ".png, .svg or .pdf"),
        (["-o", "missing/a.png"], "missing/a.png"),
        (["-o", "a.png", "--around", "9"], "no variable '9'"),
        (["-o", "a.png", "--around", "0", "--kind", "marginals"], "--kind graph"),
        (["-o", "a.tex", "--kind", "marginals"], ".tex goes with --kind graph"),
        (["-o", "a.png", "--kind", "marginals", "--no-wrap"], "--no-wrap goes with --kind graph"),
        (["-o", "a.png", "-q", "0"], "--kind marginals"),
        (["-o", "a.dot", "--layout", "spiral"], "layout must be"),
        (["-o", "a.tex", "--layout", "file"], "needs its own attrs['position']"),
        (["-o", "a.png", "-e", "1=0", "-e", "2=1"], "impossible"),
    ],
)
def test_a_fault_is_one_line_and_no_file(model, tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    assert main(["draw", model, *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert [path.name for path in tmp_path.iterdir()] == ["chain.uai"]


@pytest.mark.parametrize(
    ("name", "word"), [("a.tex", r"\begin{tikzpicture}"), ("a.dot", "digraph")]
)
def test_source_code_is_what_the_library_writes(model, tmp_path, name, word):
    flags = [
        "--view",
        "network",
        "--layout",
        "layers",
        "--direction",
        "right",
        "--no-wrap",
        "--map",
    ]
    assert main(["draw", model, "-o", str(tmp_path / name), "-e", "0=1", *flags]) == 0
    graph = fg.read(model)
    options = {"view": "network", "layout": "layers", "direction": "right", "wrap": False}
    write = viz.to_tikz if name == "a.tex" else viz.to_dot
    expected = write(graph, fg.infer(graph, {0: 1}), mark_map=True, **options)
    assert word in expected
    assert (tmp_path / name).read_text() == expected


def test_advice_names_flags_that_work(tmp_path, capsys):
    model, picture = tmp_path / "many.uai", tmp_path / "a.svg"
    command = ["draw", str(model), "-o", str(picture)]
    fg.write(graph_on([], range(130), states=1), model)
    assert main([*command, "--kind", "marginals"]) == 0
    assert "130 variables; choose with - -query" in picture.read_text()  # as an XML comment has it
    assert main([*command, "--kind", "marginals", "--query", "129", "125"]) == 0
    assert "<!-- 129 -->" in picture.read_text()
    assert "<!-- 3 -->" not in picture.read_text()
    fg.write(graph_on([], range(2600)), model)
    assert main(command) == 1
    assert "use --around and a small --depth" in capsys.readouterr().err
    assert main([*command, "--around", "7", "--depth", "1"]) == 0
