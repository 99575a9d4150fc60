import pytest
from matplotlib.colors import to_hex

import factorgraph as fg
from factorgraph import models, viz
from factorgraph.viz.scene.style import RED
from support import DATA, needs_data
from support.pictures import ODD_NAMES, artists, assert_legible, graph_on, texts


def test_cliques_separators_and_the_costliest_are_shown():
    ax = viz.plot_junction_tree(fg.plan(graph_on(["abc", "bcde", "ef"]), engine="hugin"))
    assert_legible(ax)
    cliques = ["a, b, c\n8 cells", "b, c, d, e\n16 cells", "e, f\n4 cells"]
    assert sorted(texts(ax, "name")) == sorted([*cliques, "b, c", "e"])
    shapes = zip(texts(ax, "name"), artists(ax, "variable"), strict=False)
    assert [text for text, shape in shapes if to_hex(shape.get_edgecolor()) == RED] == [cliques[1]]


@needs_data
def test_nothing_overlaps_in_the_junction_tree_of_alarm():
    assert_legible(viz.plot_junction_tree(fg.read(DATA / "bnlearn" / "alarm.bif.gz")))


@pytest.mark.parametrize("engine", ["enumerate", "tree", "elimination", "conditioning"])
def test_the_plan_of_any_exact_engine_draws(engine):
    plan = fg.plan(
        graph_on([ODD_NAMES[:3], ODD_NAMES[2:4], ODD_NAMES[5:]], ODD_NAMES), engine=engine
    )
    ax = viz.plot_junction_tree(plan)
    assert_legible(ax)
    assert len(artists(ax, "variable")) == len(plan.cliques)


def test_a_large_tree_names_its_largest_size():
    plan = fg.plan(models.ising((12, 12), 0.1), engine="hugin")
    assert f"{2 ** (plan.width + 1):,} cells" in texts(viz.plot_junction_tree(plan))


def test_loopy_has_no_junction_tree():
    with pytest.raises(fg.ModelError, match="no junction tree"):
        viz.plot_junction_tree(fg.plan(graph_on(["ab"]), engine="loopy"))
