import subprocess
import sys
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models
from factorgraph.display.html import graph_html, table_html
from support.pictures import graph_on

HOSTILE = ["<script>alert(1)</script>", '"><img src=x>', "$a_b$ & é"]


plan_html, posterior_html = fg.Plan._repr_html_, fg.Posterior._repr_html_


def parsed(page):
    return ElementTree.fromstring(page.replace("<br>", "<br/>"))


def text_of(page):
    return " ".join(parsed(page).itertext())


def test_names_and_states_stay_text():
    graph = graph_on([HOSTILE], states=HOSTILE)
    graph.add_factor(HOSTILE[:1], [1, 2, 3], name=HOSTILE[1])
    posterior = fg.infer(graph, {HOSTILE[0]: HOSTILE[1]})
    for page in (
        graph_html(graph),
        posterior_html(posterior),
        table_html(posterior.joint(HOSTILE)),
    ):
        assert all(name in text_of(page) for name in HOSTILE)
        assert not [e for e in parsed(page).iter() if e.tag.endswith(("script", "img"))]
        assert "mathjax_ignore" in parsed(page).get("class")


def test_a_graph_is_drawn_with_every_node_and_edge():
    tags = [e.tag.partition("}")[2] for e in parsed(graph_html(graph_on(["abc", "cd"]))).iter()]
    assert [tags.count(tag) for tag in ("circle", "rect", "path")] == [4, 2, 5]


def test_a_conditional_table_reads_as_one():
    graph = graph_on(["a", "ab", "b"])
    graph.factors[0].attrs["child"], graph.factors[1].attrs["child"] = "ab"
    assert text_of(graph_html(graph)).endswith("P(a) P(b | a) f(b)")


def test_a_factor_of_a_named_group_has_its_name():
    assert "coupling(0, 1)" in text_of(graph_html(models.ising(nx.path_graph(2), 0.5)))


def test_a_near_certainty_is_not_rounded_to_one():
    graph = graph_on([], "a")
    graph.add_factor(["a"], [1e-5, 1])
    assert text_of(posterior_html(fg.infer(graph))).split()[-1] == ">0.999"


def test_a_posterior_and_a_table_show_their_numbers():
    graph = graph_on([], "a", states=["no", "yes"])
    graph.add_factor(["a"], [1, 3])
    posterior = fg.infer(graph)
    assert f"log Z = {np.log(4):.6g}" in text_of(posterior_html(posterior))
    for page in (posterior_html(posterior), table_html(posterior.marginal("a"))):
        assert text_of(page).split()[-4:] == ["no", "0.25", "yes", "0.75"]
        assert "width:75.0%" in page


@pytest.mark.heavy
def test_huge_things_stay_small():
    graph = fg.FactorGraph()
    graph.add_variables(range(20_000), 30)
    graph.add_factors([[k, k + 1] for k in range(19_999)], np.ones((30, 30)))
    posterior = fg.infer(graph)
    pages = (
        graph_html(graph),
        posterior_html(posterior),
        table_html(posterior.factor_marginal(graph.factors[0])),
    )
    assert all(len(page) < 80_000 for page in pages)
    assert "19,960 more variables" in pages[1]
    assert "860 more cells" in pages[2]


def test_showing_a_posterior_neither_raises_nor_starts_a_long_run():
    graph = graph_on([], "a")
    graph.add_factor(["a"], [1, 0])
    assert "impossible" in posterior_html(fg.infer(graph, {"a": 1}))
    assert "Call marginals()" in posterior_html(
        fg.infer(models.ising((23, 23), 0.1), order="sweep", memory_limit=2**40)
    )


def test_a_plan_shows_its_costs():
    assert "engine hugin" in text_of(plan_html(fg.plan(graph_on(["ab"]), engine="hugin")))


def test_it_loads_no_plotting_library():
    code = "import sys, factorgraph.display.html; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
