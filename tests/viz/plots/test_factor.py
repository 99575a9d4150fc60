import numpy as np
import pytest

import factorgraph as fg
from factorgraph import viz
from support.pictures import ODD_NAMES, graph_on, texts


def test_a_factor_shows_its_logs_with_the_last_variable_across():
    graph = graph_on([], "a")
    graph.add_variable("b", ["x", "y", "z"])
    ax = viz.plot_factor(graph.add_log_factor(["a", "b"], [[0, 1.5, -np.inf], [2, 3, 4]], name="V"))
    assert texts(ax) == ["0", "1.5", "\N{MINUS SIGN}∞", "2", "3", "4"]
    assert (ax.get_title(), ax.get_ylabel(), ax.get_xlabel()) == ("V", "a", "b")
    assert [label.get_text() for label in ax.get_xticklabels()] == ["x", "y", "z"]


def test_a_table_shows_probabilities_with_a_row_for_each_leading_state():
    table = fg.infer(graph_on(["abc"])).joint(["c", "a", "b"])
    ax = viz.plot_factor(table)
    np.testing.assert_allclose(ax.images[0].get_array(), np.asarray(table).reshape(4, 2))
    assert [label.get_text() for label in ax.get_yticklabels()] == ["0, 0", "0, 1", "1, 0", "1, 1"]


@pytest.mark.parametrize("arity", [0, 1, 3])
def test_any_arity_and_any_name_draws(arity):
    graph = graph_on([ODD_NAMES[:arity]], states=ODD_NAMES)
    ax = viz.plot_factor(graph.factors[0], log=False)
    ax.figure.draw_without_rendering()
    np.testing.assert_allclose(
        ax.images[0].get_array().ravel(), np.exp(graph.factors[0].log_table).ravel()
    )


def test_what_cannot_be_drawn_is_refused():
    graph = graph_on([], range(30))
    with pytest.raises(fg.ModelError, match="too many"):
        viz.plot_factor(fg.constraints.exactly(graph, range(30), 2))
    with pytest.raises(fg.ModelError, match="log=True"):
        viz.plot_factor(graph.add_log_factor([0], [0, 1000]), log=False)
    with pytest.raises(fg.ModelError, match="expected a Factor"):
        viz.plot_factor(np.eye(2))
