import re
import subprocess

import pytest

import factorgraph as fg
from factorgraph import models, viz
from support import DATA, needs_data, needs_program
from support.pictures import MARKUP, ODD_NAMES, graph_on
from support.scenes import network, window

PAPER = (
    r"\documentclass{article}\usepackage{tikz}\begin{document}Before\par%s\par After\end{document}"
)


def pdflatex(folder, source, **inputs):
    """The text of the PDF, which must have one page, and nothing that sticks out."""
    for name, text in {"main": source, **inputs}.items():
        (folder / f"{name}.tex").write_text(text, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "main.tex"]
    log = subprocess.run(command, cwd=folder, capture_output=True).stdout.decode("latin-1")
    assert "(1 page," in log, log[-2000:]
    assert "Overfull" not in log
    assert "incomplete" not in log
    return subprocess.check_output(["pdftotext", "-raw", "main.pdf", "-"], cwd=folder).decode()


def test_nodes_are_named_and_edges_and_bars_refer_to_them():
    graph = network({"rain": [], "wet grass": ["rain"], "wet-grass": ["rain"]})
    posterior = fg.infer(graph, {"wet grass": "yes"})
    source = viz.to_tikz(graph, posterior, view="network")
    assert re.findall(r"\\node\[card.*\] \((\w+)\) at", source) == [
        "rain",
        "wet_grass",
        "wet_grass_2",
    ]
    assert r"\draw[arrow] (rain) -- (wet_grass);" in source
    assert "observed] (wet_grass)" in source
    bars = re.findall(r"\]rain\) \{bar=\{(\w+)\}\{([\d.]+)\}", source)
    assert {s: float(p) for s, p in bars} == pytest.approx(
        dict(posterior.marginal("rain").items()), abs=1e-4
    )


def test_what_tex_cannot_hold_is_refused():
    with pytest.raises(fg.ModelError, match="TeX can't go past 14,000"):
        viz.to_tikz(window(250), wrap=False)
    with pytest.raises(fg.ModelError, match="not valid mathtext"):
        viz.to_tikz(graph_on([[r"$\input{absent}$"]]), math=True)


def test_latex_in_labels_passes_through_only_with_math():
    graph = window(2)
    labels = {"y1": r"$k \le K$", "x1": r"5% $\textbf{a}$", "transition": "$" + "a+" * 300 + "$"}
    source = viz.to_tikz(graph, labels=labels, math=True)
    for text in (r"$k \le K$", r"5\% $\textbf{a}$", labels["transition"]):
        assert f"{{{text}}};" in source
    assert r"\le " not in viz.to_tikz(graph, labels=labels)
    with pytest.raises(fg.ModelError, match="braces"):
        viz.to_tikz(graph, labels={"y1": r"$}a{$"}, math=True)


def test_a_models_own_text_never_passes_as_latex():
    graph = graph_on(["a"], states=["b", r"$\input{absent}$"])
    with pytest.raises(fg.ModelError, match="not valid mathtext"):
        viz.to_tikz(graph, fg.infer(graph), labels={"a": r"$\input{absent}$"}, math=True)
    graph.add_factor(["a"], [1, 2], name=r"$\input{absent}$")
    with pytest.raises(fg.ModelError, match="not valid mathtext"):
        viz.to_tikz(graph, math=True)


@pytest.mark.heavy
@needs_program("pdflatex")
class TestCompiled:
    def test_latex_in_labels(self, tmp_path):
        labels = {"y1": r"$k \le K$", "offset 0": r"$\begin{smallmatrix}p & q\end{smallmatrix}$"}
        source = viz.to_tikz(window(2, split=True), labels=labels, math=True)
        words = "".join(pdflatex(tmp_path, source).split())
        assert "k≤K" in words
        assert "pq" in words

    @pytest.mark.parametrize("view", ["factors", "network"])
    @pytest.mark.parametrize("direction", ["right", "down"])
    def test_every_kind_of_mark(self, tmp_path, view, direction):
        graph = window(12, split=True, labels=[r"$\omega_1$", "b", r"$\text{c} \mathbb{R}$"])
        graph.add_factor(["y1"], [1, 2, 3], name="prior")
        posterior = fg.infer(graph, {"y2": "b"}, likelihoods={"y3": [1, 2, 3]})
        options = {"ghosts": True, "mark_map": True, "math": True, "highlight": ["y4", "prior"]}
        source = viz.to_tikz(graph, posterior, view=view, direction=direction, **options)
        words = pdflatex(tmp_path, source)
        assert all(word in words for word in ("ω", "observed", "MAP state", "soft evidence"))

    def test_it_can_be_input_twice_in_a_paper(self, tmp_path):
        source = viz.to_tikz(graph_on([("rain", "中")]))
        words = pdflatex(tmp_path, PAPER % r"\input{figure}\par\input{figure}", figure=source)
        assert words.split() == ["Before", "rain", "U+4E2D", "rain", "U+4E2D", "After", "1"]

    def test_names_and_states_stay_text(self, tmp_path):
        names = [*ODD_NAMES, *MARKUP, "βγ ≤ 5°", "Łódź ğ ß", "£5 €² ς", "?`"]
        graph = graph_on([[name] for name in names], states=["$x$ %", "\\\\"])
        labels = {graph.factors[0]: "two\n[lines]"}
        words = "".join(
            pdflatex(tmp_path, viz.to_tikz(graph, fg.infer(graph), labels=labels)).split()
        )
        for name in [
            r"$\frac$",
            "<script>",
            "50%&#1",
            r"\input{absent}",
            "a--b",
            'a"b',
            "$x$%",
            "βγ≤5",
        ]:
            assert name in words

    def test_dots_with_fills_and_names_beside_them(self, tmp_path):
        graph = models.ising((17, 17), 0.1, 0.3)
        source = viz.to_tikz(graph, fg.infer(graph), highlight=(3, 4), mark_map=True)
        assert {"3,4", "P(1)"} <= {*pdflatex(tmp_path, source).split()}

    @needs_data
    def test_alarm(self, tmp_path):
        graph = fg.read(DATA / "bnlearn" / "alarm.bif.gz")
        words = pdflatex(tmp_path, viz.to_tikz(graph, fg.infer(graph), view="network"))
        assert {*graph.variables} <= {*words.split()}
