import networkx as nx
import numpy as np
import pytest

import factorgraph as fg
from factorgraph.planning.orders import refinement
from factorgraph.planning.orders.buckets import Buckets
from factorgraph.planning.orders.elimination_orders import HEURISTICS, Strategy, find_order
from factorgraph.planning.orders.refinement import Allowance, refined
from support import DATA, needs_data
from support.brute import Brute
from support.graphs import grid


@pytest.fixture
def searches(monkeypatch):
    """Each search that is begun, with the operations that it has `spent`."""
    begun = []

    class Recorded(refinement._Attempts):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            begun.append(self)

    monkeypatch.setattr(refinement, "_Attempts", Recorded)
    return begun


def refine(shape, order, seed=0):
    start, no_late = Buckets(shape.pruned, np.array(order)), np.zeros(len(order), bool)
    return refined(shape.pruned, start, no_late, Allowance(1, 5e11), seed).order


@pytest.mark.parametrize("seed", range(4))
def test_a_partial_k_tree_gets_a_width_of_at_most_k(shape_of, as_if_wide, seed):
    rng, moral, cliques = np.random.default_rng(seed), nx.complete_graph(4), [[0, 1, 2, 3]]
    for v in range(4, 24):
        clique = cliques[rng.integers(len(cliques))]
        moral.add_edges_from((v, other) for other in clique if rng.random() < 0.9)
        cliques.append([v, *rng.permutation(clique)[:3].tolist()])
    shape = shape_of(moral)
    assert shape.width(refine(shape, range(24))) <= 4 < shape.width(range(24))


@pytest.mark.parametrize("seed", range(4))
def test_a_refined_order_has_no_more_cells_than_the_greedy_one(shape_of, as_if_wide, seed):
    sizes = np.random.default_rng(seed).integers(2, 4, 24)
    shape = shape_of(nx.random_regular_graph(4, 24, seed), sizes)
    greedy = find_order(shape.pruned, Strategy(restarts=2, refines=False))
    assert shape.cells(find_order(shape.pruned, Strategy(restarts=2))) <= shape.cells(greedy)


def test_the_seed_decides_the_order(shape_of, as_if_wide):
    shape = shape_of(nx.random_regular_graph(4, 24, 0))
    first, again, other = (refine(shape, range(24), seed).tolist() for seed in (0, 0, 1))
    assert first == again != other


def test_threads_do_not_change_the_order(shape_of, as_if_wide, searches):
    graph = shape_of(nx.random_regular_graph(4, 24, 0)).graph
    one, many = (fg.plan(graph, engine="hugin", threads=count).order for count in (1, 4))
    assert len(searches) == 2
    assert one == many


def test_answers_in_a_refined_order_are_those_of_brute_force(shape_of, as_if_wide, searches):
    graph = shape_of(nx.random_regular_graph(4, 10, 0)).graph
    assert fg.infer(graph, engine="hugin").log_z() == pytest.approx(Brute(graph).log_z)
    assert searches


@pytest.mark.parametrize("seed", range(3))
def test_late_variables_go_last(shape_of, as_if_wide, searches, seed):
    shape = shape_of(nx.grid_2d_graph(5, 5))
    late = np.random.default_rng(seed).permutation(25) < 4
    order = find_order(shape.pruned, Strategy(seed=seed), late)
    assert searches
    assert sorted(order) == list(range(25))
    assert late[order[-4:]].all()


@pytest.mark.parametrize(
    "options", [{"restarts": 0}, *({"order": name, "restarts": 2} for name in HEURISTICS)]
)
def test_a_named_order_or_no_restarts_means_no_refinement(as_if_wide, searches, options):
    fg.plan(grid(5, 5), engine="conditioning", **options)
    assert not searches


def test_an_easy_model_is_not_refined(searches):
    fg.plan(grid(8, 8), engine="conditioning")
    assert not searches


def test_a_search_that_is_worth_less_than_an_attempt_keeps_its_start(shape_of):
    assert refine(shape_of(nx.grid_2d_graph(5, 5)), range(25)).tolist() == list(range(25))


def test_a_search_is_worth_about_its_runs_until_they_are_out_of_reach():
    once, often = Allowance(1, work_limit=5e11), Allowance(10, work_limit=5e11)
    assert often.operations(1e7) == once.operations(1e8) == 10 * once.operations(1e7)
    assert once.operations(1e17) < once.operations(1e12) < once.operations(1e11) < 1e10
    assert Allowance(1, 5e11, least=1e12).operations(1e7) == 1e12


@pytest.mark.heavy
def test_a_hopeless_grid_is_not_refined(searches):
    with pytest.raises(fg.TooExpensive):
        fg.plan(grid(60, 60), engine="hugin")
    assert not searches


@pytest.mark.heavy
@pytest.mark.parametrize("side", [18, 22, 45])
def test_a_search_that_finds_nothing_ends_early(searches, shape_of, side):
    shape = shape_of(nx.grid_2d_graph(side, side))
    buckets = Buckets(shape.pruned, find_order(shape.pruned, Strategy()))
    assert buckets.width == side
    assert searches[0].spent < min(3 * buckets.cells.sum(), 5e8)


@pytest.mark.heavy
@pytest.mark.parametrize("seed", range(3))
def test_a_wide_random_graph_gets_far_fewer_cells(shape_of, seed):
    shape = shape_of(nx.random_regular_graph(3, 190, seed))
    greedy = find_order(shape.pruned, Strategy(refines=False))
    order = find_order(shape.pruned, Strategy())
    assert shape.width(order) < shape.width(greedy)
    assert shape.cells(order) < shape.cells(greedy) / 2


@pytest.mark.heavy
@needs_data
@pytest.mark.parametrize(("name", "greedy_width"), [("linkage_22", 24), ("Promedus_37", 22)])
def test_published_models_get_narrower_than_greedy_orders_make_them(name, greedy_width):
    graph = fg.read(DATA / "uai2014" / f"{name}.uai.gz")
    evidence = fg.read_evidence(DATA / "uai2014" / f"{name}.uai.evid", graph)
    assert fg.infer(graph, evidence, engine="hugin").plan.width <= greedy_width - 3
