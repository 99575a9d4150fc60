import copy
import gc
import itertools

import numpy as np
import pytest

import factorgraph as fg
from factorgraph.models import ising
from support.brute import Brute
from support.graphs import random_query, random_table
from support.kinds import random_kinds
from support.queries import close, some

torch = pytest.importorskip("torch")

from factorgraph.models.torch import GraphCRF  # noqa: E402


def skip_chain():
    graph = fg.FactorGraph()
    graph.add_variables(range(4), 3)
    graph.add_factors([[v] for v in range(4)], np.ones((4, 3)), name="unary")
    graph.add_factors([[v, v + 1] for v in range(3)], np.eye(3), name="pair")
    graph.add_factor([3, 0], np.ones((3, 3)), name="skip")
    return graph


def example():
    torch.manual_seed(0)
    shapes = {"pair": (3, 3), "unary": (2, 4, 3), "skip": (2, 3, 3)}
    tables = {name: torch.randn(shape, dtype=torch.float64) for name, shape in shapes.items()}
    tables["pair"][0, 1] = tables["unary"][1, 2, 0] = tables["skip"][0, 2, 2] = -torch.inf
    return GraphCRF(skip_chain()), {name: each.requires_grad_() for name, each in tables.items()}


GOLD = torch.tensor([[0, 2, 1, 1], [1, 0, 2, 0]])
PARTIAL = torch.tensor([[0, -1, 1, -1], [1, 0, 2, 0]])


def test_it_agrees_with_listing_every_labelling_in_pytorch():
    layer, tables = example()
    y = torch.tensor(list(itertools.product(range(3), repeat=4)))
    scores = tables["unary"][:, range(4), y].sum(2) + tables["skip"][:, y[:, 3], y[:, 0]]
    scores = scores + tables["pair"][y[:, :-1], y[:, 1:]].sum(1)
    torch.testing.assert_close(layer.log_z(tables), scores.logsumexp(1))
    torch.testing.assert_close(layer.decode(tables), y[scores.argmax(1)])
    one_hot = torch.nn.functional.one_hot(y).double()
    torch.testing.assert_close(
        layer.marginals(tables), torch.tensordot(scores.softmax(1), one_hot, 1)
    )
    for states in (GOLD, PARTIAL):
        agrees = ((states[:, None] == y) | (states[:, None] < 0)).all(2)
        right = scores.masked_fill(~agrees, -torch.inf).logsumexp(1) - scores.logsumexp(1)
        found = layer(tables, states)
        torch.testing.assert_close(found, right)
        for weights in ([1.0, 1.0], [-0.5, -0.5], [2.0, -3.0], [0.0, 1.0]):
            upstream, inputs = torch.tensor(weights).double(), list(tables.values())
            both = (
                torch.autograd.grad(x, inputs, upstream, retain_graph=True) for x in (found, right)
            )
            torch.testing.assert_close(*both)


@pytest.mark.parametrize("states", [None, GOLD, PARTIAL, torch.full((2, 4), -1)])
def test_it_passes_gradcheck_with_zeros_and_partial_labels(states):
    layer, tables = example()

    def function(*values):
        given = dict(zip(tables, values, strict=True))
        return layer.log_z(given) if states is None else layer.log_prob(given, states)

    assert torch.autograd.gradcheck(function, tuple(tables.values()), fast_mode=True)


def brutes_of(graph, tables, shared):
    for row in range(3):
        own = graph.copy()
        for what, table in tables.items():
            own.replace_log_factor(what, (table if what in shared else table[row]).detach().numpy())
        yield Brute(own)


def counts_of(brute, what):
    each = np.array(
        [brute.joint(f.scope) for f in ([what] if isinstance(what, fg.Factor) else what)]
    )
    return each.sum(axis=0) if isinstance(what, fg.Factor) or what.tied else each


@pytest.mark.filterwarnings("ignore:the tables leave no possible state")
@pytest.mark.parametrize("seed", range(30))
def test_any_graph_agrees_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    graph = random_query(seed).graph if seed % 2 else random_kinds(seed)[0].graph
    first = next(iter(graph.variables))
    unary = graph.add_factor([first], np.ones(len(graph.variables[first].states)))
    others = graph.groups if seed % 2 else [f for f in graph.factors[:-1] if not f.constraint]
    chosen = [*some(rng, others, 3), unary]
    shared = [what for what in chosen[:-1] if rng.random() < 0.5]
    tables = {}
    for what in chosen:
        shape = np.shape(what.log_table if isinstance(what, fg.Factor) else what.log_tables)
        logs = random_table(
            rng, shape if what in shared else (3, *shape), ["plain", "wide"][seed % 3 == 0]
        )
        tables[what] = torch.tensor(logs, requires_grad=True)
    layer, brutes = GraphCRF(graph), list(brutes_of(graph, tables, shared))

    log_z, weights = layer.log_z(tables), np.array([1.0, -2.0, 0.5])
    assert log_z.detach().numpy() == close([brute.log_z for brute in brutes])
    gradients = torch.autograd.grad(log_z, list(tables.values()), torch.tensor(weights))
    for what, found in zip(tables, gradients, strict=True):
        right = np.array([w * counts_of(b, what) for w, b in zip(weights, brutes, strict=True)])
        assert found.numpy() == close(right.sum(axis=0) if what in shared else right)
    marginals, best = layer.marginals(tables).numpy(), layer.decode(tables)
    for (row, brute), (v, name) in itertools.product(enumerate(brutes), enumerate(graph.variables)):
        right = brute.joint([name])
        assert marginals[row, v] == close(np.pad(right, (0, marginals.shape[2] - len(right))))
    if all(brute.rows for brute in brutes):
        found = layer.log_prob(tables, best).detach().numpy()
        assert found == close([brute.scores[0] - brute.log_z for brute in brutes])


def test_tables_without_a_batch_axis_give_one_row_or_that_of_the_states():
    layer, tables = example()
    first = {"unary": tables["unary"][0], "pair": tables["pair"], "skip": tables["skip"][0]}
    torch.testing.assert_close(layer.log_z(first), layer.log_z(tables)[:1])
    twice = layer.log_prob(first, GOLD[[0, 0]].tolist())
    torch.testing.assert_close(twice, layer.log_prob(tables, GOLD)[[0, 0]])
    found, once = (
        torch.autograd.grad(x, tables["pair"])[0] for x in (twice.sum(), layer(tables, GOLD)[0])
    )
    torch.testing.assert_close(found, 2 * once)
    assert layer.log_z({}).tolist() == pytest.approx([np.log(3)])


def test_a_graph_cut_decodes_under_attractive_tables():
    torch.manual_seed(0)
    graph = ising((3, 3), 0.3, np.zeros((3, 3)))
    tables = {"field": torch.randn(2, 9, 2), "coupling": torch.eye(2) / 2}
    found = GraphCRF(graph, engine="graph-cut").decode(tables)
    torch.testing.assert_close(found, GraphCRF(graph).decode(tables))


def test_a_batch_may_be_empty():
    layer, tables = example()
    empty = {"unary": tables["unary"][:0], "pair": tables["pair"]}
    layer(empty, GOLD[:0]).sum().backward()
    assert not tables["pair"].grad.any()
    assert (layer.marginals(empty).shape, layer.decode(empty).shape) == ((0, 4, 3), (0, 4))


def test_a_group_of_several_shapes_takes_a_list():
    graph = fg.FactorGraph()
    graph.add_variable("a", 2)
    graph.add_variable("b", 3)
    graph.add_factors([["a"], ["b"]], [np.ones(2), np.ones(3)], name="unary")
    a, b = torch.randn(5, 2), torch.randn(3)
    torch.testing.assert_close(
        GraphCRF(graph).log_z({"unary": [a, b]}), a.logsumexp(1) + b.logsumexp(0)
    )
    with pytest.raises(fg.ModelError, match=r"'unary'.*a list"):
        GraphCRF(graph).log_z({"unary": a})


def test_an_impossible_row_warns_and_adds_nothing():
    layer, tables = example()
    tables["unary"].data[1, 0] = -torch.inf
    with pytest.warns(fg.FactorGraphWarning, match="1 of 2 rows, first in row 1"):
        log_z, best, marginals = layer.log_z(tables), layer.decode(tables), layer.marginals(tables)
    assert (log_z[1], best[1].tolist(), marginals[1].any()) == (-torch.inf, [-1] * 4, False)
    assert torch.autograd.grad(log_z.sum(), tables["pair"])[0].sum().item() == pytest.approx(3)


@pytest.mark.parametrize("states", [GOLD, PARTIAL])
def test_a_position_whose_scores_are_all_a_huge_mask_changes_nothing(states):
    layer, tables = example()
    results = []
    for level in (0.0, -1e30):
        tables["unary"].data[0, 1] = level
        logs = layer(tables, states)
        results.append([logs, *torch.autograd.grad(logs.sum(), list(tables.values()))])
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_training_learns_a_skip_edge_in_any_precision(dtype):
    layer, skip = GraphCRF(skip_chain()), torch.zeros(3, 3, dtype=dtype, requires_grad=True)
    tables = {"pair": torch.zeros(3, 3, dtype=dtype), "skip": skip}
    states, optimiser = [[0, -1, -1, 1], [2, -1, -1, 0]], torch.optim.SGD([skip], lr=2.0)
    for _ in range(30):
        optimiser.zero_grad()
        (-layer(tables, states).mean()).backward()
        optimiser.step()
    assert layer(tables, states).exp().sum() > 0.9
    assert (skip.grad.dtype, layer.log_z(tables).dtype) == (dtype, torch.float32)


def test_a_layer_is_saved_and_copied_and_outlives_its_name(tmp_path):
    layer, tables = example()
    right = layer(tables, GOLD)
    torch.save(torch.nn.Sequential(layer), tmp_path / "network")
    twins = [copy.deepcopy(layer), torch.load(tmp_path / "network", weights_only=False)[0]]
    assert (layer.state_dict(), repr(layer)) == ({}, "GraphCRF(4 variables, width=2)")
    found = [each(tables, GOLD) for each in twins]
    del layer, twins
    gc.collect()
    for each in found:
        gradients = (
            torch.autograd.grad(x[0], tables["pair"], retain_graph=True) for x in (each, right)
        )
        torch.testing.assert_close(*gradients)


def test_a_layer_and_states_from_inference_mode_still_train():
    tables = torch.nn.ParameterDict({"skip": torch.zeros(3, 3)})
    with torch.inference_mode():
        layer, states = GraphCRF(skip_chain()), torch.ones(1, 4, dtype=int)
    layer(tables, states).sum().backward()
    assert tables["skip"].grad.diag().tolist() == pytest.approx([-1 / 3, 2 / 3, -1 / 3])


def test_a_nan_in_one_row_s_loss_spares_the_other_rows_tables():
    layer, tables = example()
    found, right = (
        torch.autograd.grad(layer.log_z(tables), tables["unary"], torch.tensor([1.0, last]))[0]
        for last in (torch.nan, 0.0)
    )
    torch.testing.assert_close(found[0], right[0])
    assert found[1].isnan().all()


def test_huge_levels_count_in_log_z_once_for_each_factor():
    layer, tables = example()
    own = tables | {"pair": tables["pair"] + torch.tensor([0, -1e9]).double()[:, None, None]}
    assert (layer.log_z(own) - layer.log_z(tables)).tolist() == pytest.approx([0, -3e9], abs=1e-5)


def test_states_past_a_cost_bound_have_weight_zero():
    graph = skip_chain()
    graph.attrs["cost_bound"] = 5
    with pytest.raises(fg.ModelError, match="row 0 have weight zero"):
        GraphCRF(graph)({"unary": torch.full((1, 4, 3), -2.0)}, [[0] * 4])


def test_editing_the_graph_later_changes_no_layer():
    graph = skip_chain()
    layer = GraphCRF(graph)
    graph.remove_factor("pair")
    assert layer.log_z({"skip": torch.zeros(3, 3)}).item() == pytest.approx(np.log(3))


def with_nan(table, *cell):
    return table.detach().index_put(
        tuple(torch.tensor([i]) for i in cell), torch.tensor(torch.nan).double()
    )


def constrained():
    graph = skip_chain()
    fg.constraints.all_different(graph, [0, 1, 2], name="apart")
    return GraphCRF(graph)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f, t: f.log_z({"unray": t["unary"]}), "no factor 'unray'.*'unary'"),
        (
            lambda f, t: f.log_z({"unary": t["unary"][..., :2]}),
            r"'unary'.*\(4, 3\) or \(batch, 4, 3\)",
        ),
        (
            lambda f, t: f.log_z(t | {"skip": t["skip"][:1]}),
            r"'skip'.*\(2, 3, 3\), not \(1, 3, 3\)",
        ),
        (lambda f, t: f.log_z(t | {"unary": with_nan(t["unary"], 1, 3, 0)}), "'unary'.*row 1.*NaN"),
        (
            lambda f, t: f.decode(t | {"pair": with_nan(t["pair"], 1, 2)}),
            r"'pair'.*\[1, 2\] is NaN",
        ),
        (lambda f, t: f.marginals({"skip": torch.full((3, 3), torch.inf)}), r"'skip'.*\+inf"),
        (lambda f, t: f.log_z({"pair": np.zeros((3, 3))}), "'pair' must be a tensor of floats"),
        (lambda f, t: f.log_z(t | {0: t["pair"][0]}), "listed twice"),
        (lambda f, t: f.log_z([t["pair"]]), "must be a dict"),
        (lambda f, t: f(t, GOLD[0]), r"\(batch, 4\)"),
        (lambda f, t: f(t, GOLD[:1]), r"'unary'.*\(1, 4, 3\)"),
        (lambda f, t: f(t, GOLD.float()), "integers"),
        (lambda f, t: f(t, [[0] * 4, [0, 0, -100, 0]]), "row 1 has the state -100 for 2"),
        (lambda f, t: f(t, [[0] * 4, [0] * 4]), "row 1 have weight zero.*'unary'"),
        (lambda f, t: f(t, [[0, 1, 1, 1], [1] * 4]), "row 0 have weight zero.*'pair'"),
        (lambda f, t: f(t, [[0] * 4, [-1, -1, 0, -1]]), "row 1 have weight zero"),
        (lambda f, t: constrained()(t, [[0, 2, 1, 1], [1] * 4]), "row 1 have weight zero"),
        (lambda f, t: constrained().log_z({"apart": t["pair"]}), "'apart' is a constraint"),
        (lambda f, t: GraphCRF(skip_chain(), observed=[0]), "no observed="),
        (lambda f, t: GraphCRF(skip_chain(), engine="huggin"), "hugin"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_bad_input_is_refused_with_the_table_or_the_row(call, message):
    with pytest.raises(fg.ModelError, match=message):
        call(*example())
