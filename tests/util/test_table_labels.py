"""No call that takes a table ignores the labels or axis names that it carries."""

import numpy as np
import pandas as pd
import pytest

import factorgraph as fg
from factorgraph import models, textbook

pytestmark = pytest.mark.filterwarnings("error::factorgraph.FactorGraphWarning")

RIGHT, WRONG = ["sun", "rain"], ["rain", "sun"]
ROWS = [[0.6, 0.4], [0.3, 0.7]]


def frame(index=RIGHT, columns=RIGHT, names=(None, None)):
    return pd.DataFrame(ROWS, pd.Index(index, name=names[0]), pd.Index(columns, name=names[1]))


def series(index=RIGHT):
    return pd.Series([0.9, 0.1], index)


def weather():
    graph = fg.FactorGraph()
    graph.add_variables(["a", "b"], RIGHT)
    graph.add_variable("c", WRONG)
    graph.add_variable("d", 3)
    graph.add_factor(["a", "b"], ROWS, name="one")
    graph.add_factors([["a", "b"], ["b", "a"]], [ROWS, ROWS], name="stack")
    graph.add_factors([["d"], ["a", "b"]], [[1, 1, 1], ROWS], name="unlike")
    return graph


TAKERS = {
    "add_factor": lambda t: weather().add_factor(["a", "b"], t),
    "add_log_factors, tied": lambda t: weather().add_log_factors([["a", "b"]], t),
    "add_factors, listed": lambda t: weather().add_factors([["b", "a"], ["a", "b"]], [ROWS, t]),
    "replace_factor": lambda t: weather().replace_factor("one", t),
    "replace a group": lambda t: weather().replace_factor("unlike", [[1, 1, 1], t]),
    "with_log_tables": lambda t: fg.plan(weather()).with_log_tables({"one": t}),
    "a stack's": lambda t: fg.plan(weather()).with_log_tables({"stack": [t, ROWS]}),
    "unlike ones'": lambda t: fg.plan(weather()).with_log_tables({"unlike": [[0, 0, 0], t]}),
    "bayesian_network": lambda t: models.bayesian_network(
        {"a": RIGHT, "b": RIGHT}, {"a": ([], [0.5, 0.5]), "b": (["a"], t)}
    ),
}


@pytest.mark.parametrize("taker", TAKERS)
def test_a_call_on_a_graph_heeds_names_and_labels(taker):
    take = TAKERS[taker]
    take(frame(names="ab"))
    take(frame(["Sun ", "RAIN"], range(2), names=("from", "to")))
    for wrong in [
        frame(names="ba"),
        frame(names=("b", None)),
        frame(columns=WRONG),
        frame(["RAIN", "SUN"]),
        frame(["rain", "snow"]),
        [series(), series(WRONG)],
    ]:
        with pytest.raises(fg.ModelError, match="in the order"):
            take(wrong)
    with pytest.raises(fg.ModelError, match=r"'hot', 'cold', not .*np.asarray"):
        take(frame(["hot", "cold"]))


def test_a_table_of_other_variables_is_refused():
    with pytest.raises(fg.ModelError, match="axes are named"):
        weather().add_factor(["b"], fg.infer(weather()).marginal("a"))
    with pytest.raises(fg.ModelError, match="axes are named"):
        weather().add_factor(["a", "b"], frame(names=("b", "c")))


def test_every_scope_of_a_tied_group_counts_and_so_do_the_rows_of_a_stack():
    with pytest.raises(fg.ModelError, match="labels for 'c' are in the order"):
        weather().add_factors([["a"], ["c"]], series())
    weather().add_factors([["a"], ["b"]], frame(["a", "b"]))
    with pytest.raises(fg.ModelError, match="tables are in the order 'b', 'a'"):
        weather().add_factors([["a"], ["b"]], frame(["b", "a"]))


def noisy(strengths):
    roots = {name: ([], [0.5, 0.5]) for name in RIGHT}
    tables = roots | {"wet": (RIGHT, models.NoisyOr(strengths))}
    return models.bayesian_network(dict.fromkeys(tables, 2), tables)


def window(V=ROWS, X=ROWS, scorer=ROWS, **options):
    return models.linear_chain_window(X, V, offsets={0: scorer}, **options)


BUILDERS = {
    "hmm transition": lambda x: models.hidden_markov_model(series(), frame(x, x), ROWS, length=2),
    "hmm columns": lambda x: models.hidden_markov_model([1, 0], frame(RIGHT, x), ROWS, length=2),
    "hmm emission": lambda x: models.hidden_markov_model(series(), ROWS, frame(x), length=2),
    "hmm states": lambda x: models.hidden_markov_model(series(), ROWS, ROWS, [0], states=x),
    "hmm symbols": lambda x: models.hidden_markov_model([1, 0], ROWS, frame(), x, symbols=x),
    "noisy_or": lambda x: noisy(series(x)),
    "potts states": lambda x: models.potts((1, 2), RIGHT, 1.0, frame(range(2), x)),
    "potts by site": lambda x: models.potts((1, 1), RIGHT, 1.0, {(0, 0): series(x)}),
    "code": lambda x: models.parity_check_code(frame() > 0, llr=series(x)),
    "window V": lambda x: window(V=frame(x, x), labels=RIGHT),
    "window scorer": lambda x: window(V=frame(), scorer=frame(RIGHT, x)),
    "window function": lambda x: window(V=frame(), scorer=lambda rows: frame(RIGHT, x)),
    "window features": lambda x: window(X=frame(), scorer=frame(x)),
    "infer_chain": lambda x: fg.infer_chain(frame(), frame(x, x)),
    "a table a step": lambda x: fg.infer_chain(frame(), [frame(x, x)]),
    "textbook": lambda x: textbook.viterbi(frame(), frame(x, x)),
    "a product": lambda x: fg.infer(weather()).marginal("a") * series(x),
}


@pytest.mark.parametrize("builder", BUILDERS)
def test_tables_that_list_the_same_things_in_two_orders_are_refused(builder):
    BUILDERS[builder](RIGHT)
    with pytest.raises(fg.ModelError, match="in the order"):
        BUILDERS[builder](WRONG)


def test_an_hmm_from_tables_that_agree_still_counts_its_states():
    hmm = models.hidden_markov_model(series(WRONG)[::-1], frame(), frame(), length=2)
    assert fg.infer(hmm).marginal("z2")[0] == pytest.approx(0.1 * 0.6 + 0.9 * 0.3)


def test_compare_reads_an_engines_marginals_by_label():
    class Reversed:
        def __init__(self, graph, evidence):
            self._marginals = fg.infer(graph, evidence).marginals()

        def marginals(self):
            return {name: table.to_pandas().iloc[::-1] for name, table in self._marginals.items()}

    report = fg.compare(weather(), engines=["hugin", Reversed])
    assert report.rows[1].max_error == pytest.approx(0, abs=1e-12)
    assert np.isfinite(report.rows[0].log_z)
