import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models, viz
from support.pictures import artists, assert_legible, texts
from support.scenes import assert_clean, dice, scene_of


def monty_hall():
    m = models.Program()
    car, pick = m.draw([1, 2, 3], name="car"), m.draw([1, 2, 3], name="pick")
    opened = m.draw(lambda c, p: [d for d in (1, 2, 3) if d not in (c, p)], car, pick)
    m.observe(pick == 1)
    m.observe(opened.named("opened") == 3)
    return m


def arrows(scene):
    return {(edge.a.key, edge.b.key) for edge in scene.edges if edge.arrow}


def test_a_program_is_a_network_with_its_observations_shaded():
    scene = scene_of(monty_hall())
    assert_clean(scene)
    assert arrows(scene) == {
        ("car", "opened"),
        ("pick", "opened"),
        ("pick", "pick == 1"),
        ("opened", "opened == 3"),
    }
    assert [v.text for v in scene.drawn if v.observed] == ["pick == 1", "opened == 3"]
    assert list(scene.legend) == ["observed"]


def test_a_programs_graph_is_a_network_too_also_from_a_file(tmp_path):
    m = monty_hall()
    fg.write(m.graph, tmp_path / "monty.json")
    for graph in (m.graph, fg.read(tmp_path / "monty.json")):
        assert arrows(scene_of(graph)) == arrows(scene_of(m))
    assert not scene_of(m, view="factors").network


def test_a_posterior_says_what_is_observed():
    m = monty_hall()
    scene = scene_of(m, fg.infer(m.graph, {"car": 2}))
    assert [v.key for v in scene.drawn if v.observed] == ["car"]


def test_every_still_picture_takes_a_program():
    m = monty_hall()
    assert_legible(viz.plot_graph(m, m.infer()))
    assert r"\draw[arrow] (car)" in viz.to_tikz(m)
    assert '"car" -> "opened" [dir="forward"]' in viz.to_dot(m)
    assert "pick == 1 (observed)" in texts(viz.plot_marginals(m), "name")
    assert "car, pick, opened\n27 cells" in texts(viz.plot_junction_tree(m))


def test_a_title_gives_the_conditions_as_they_were_written():
    m = monty_hall()
    ax = viz.plot_marginals([fg.infer(m.graph), m])
    assert "given pick == 1, opened == 3" in texts(ax, "legend")


def test_posteriors_from_before_and_after_an_observation_go_together():
    m = models.Program()
    die = m.draw(range(1, 7), name="die")
    before = m.infer()
    m.observe(die > 3)
    assert texts(viz.plot_marginals([m, before]), "name") == ["die"]
    with pytest.raises(fg.ModelError, match="infer again"):
        viz.plot_graph(m, before)


def test_a_fold_has_an_arrow_from_each_value_and_those_stay_in_order():
    scene = scene_of(dice(highest=5))
    rolls = [f"draw#{k}" for k in range(1, 11)]
    assert arrows(scene) > {(roll, fold) for roll in rolls for fold in ("total", "highest")}
    assert sorted(rolls, key=lambda name: scene.variables[name].x) == rolls


def test_a_junction_tree_says_that_a_fold_has_helpers():
    for m, has_helpers in ((dice(), True), (monty_hall(), False)):
        assert ("helpers" in " ".join(texts(viz.plot_junction_tree(m), "legend"))) == has_helpers


def test_each_weight_keeps_its_square():
    m = models.Program()
    a = m.draw([1, 2], name="a")
    b = (a + 1).named("b")
    m.weight(a)
    m.weight(max, a, b)
    scene = scene_of(m, m.infer())
    assert_clean(scene)
    squares = [node for node in scene.drawn if node.kind == "factor"]
    assert [(f.caption, len(f.neighbours)) for f in squares] == [("weight", 1), ("weight", 2)]
    assert arrows(scene) == {("a", "b")}


def test_steps_that_were_inlined_are_left_out_unless_they_matter():
    m = models.Program()
    x, roll = m.draw(range(40), name="x"), m.draw(range(1, 7), name="roll")
    is_home, moved = x >= 30, x + roll
    m.where(is_home, x, moved, name="next")
    scene = scene_of(m)
    assert arrows(scene) == {("x", "next"), ("roll", "next")}
    assert not any(v.dashed for v in scene.drawn)
    assert list(scene.legend) == ["steps that later expressions took in are left out"]
    assert "x + roll" in scene_of(m, highlight=moved).variables
    m.observe(is_home)
    moved.named("moved")
    assert list(scene_of(m).variables) == list(m.graph.variables)


@pytest.mark.parametrize("several", [list, tuple, iter, lambda values: values[0]])
def test_values_stand_for_their_names_and_the_program_stays_as_it_is(several):
    m = models.Program()
    pair = m.draw([(0, 1), (1, 0)], name="pair")  # Iterating over this one would add values.
    m.flip(name="other")
    assert [v.key for v in scene_of(m, highlight=several([pair])).drawn if v.marked] == ["pair"]
    assert len(artists(viz.plot_graph(m, around=several([pair])), "variable")) == 1
    assert texts(viz.plot_marginals(m, variables=several([pair])), "name") == ["pair"]
    assert list(m.graph.variables) == ["pair", "other"]


def test_a_window_chain_that_is_merged_with_a_program_keeps_its_inputs():
    chain = models.linear_chain_window(np.eye(3), np.eye(3), offsets={0: np.eye(3)})
    m = models.Program()
    m.draw(range(3), name="y1")
    scene = scene_of(chain.merge(m.graph))
    assert not scene.network
    assert {"x1", "x2", "x3"} <= {node.key for node in scene.extras}
