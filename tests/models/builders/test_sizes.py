"""Every way to build a model refuses an absurd size before it allocates."""

import itertools
import sys

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import factorgraph as fg
from factorgraph import constraints, models
from factorgraph.util import room
from support import traced_peak

HUGE = 10**11
ONE = [1], [[1]], [[1]]
V = np.zeros((2, 2))


def graph(count=3, states=2):
    result = fg.FactorGraph()
    result.add_variables(range(count), states)
    return result


def unlike(count, states):
    """No two variables have the same number of states."""
    result = fg.FactorGraph()
    for v in range(count):
        result.add_variable(v, states + v)
    return result


def view(*shape, value=1):
    return np.broadcast_to(value, shape)


def one_entry(*shape):
    return sparse.coo_array(([1.0], ([0], [0])), shape)


def dynamic(states=2):
    return models.Dynamic(graph(1, states), graph(2, states), {1: 0})


def scorer(rows):
    return np.zeros((rows.shape[0], 2))


CALLS = {
    "ising": lambda: models.ising((10**5, 10**5), 0.1),
    "ising, past any integer": lambda: models.ising((10**200, 10**200), 0.1),
    "ising, in NumPy's integers": lambda: models.ising((np.int64(2**32), np.int64(2**32)), 0.1),
    "ising's field": lambda: models.ising((2, 2), 0.1, view(HUGE)),
    "potts": lambda: models.potts((10**5, 10**5), 3, 0.1),
    "potts's states": lambda: models.potts((2, 2), 10**7, 0.1),
    "potts's couplings": lambda: models.potts(nx.path_graph(1001), 10**4, np.ones(1000)),
    "hmm": lambda: models.hidden_markov_model(*ONE, length=10**9),
    "hmm, in NumPy's integers": lambda: models.hidden_markov_model(*ONE, length=np.int64(2**62)),
    "hmm's observations": lambda: models.hidden_markov_model(*ONE, view(HUGE, value=0)),
    "hmm's symbols": lambda: models.hidden_markov_model(*ONE, length=1, symbols=range(HUGE)),
    "hmm's emission": lambda: models.hidden_markov_model([1], [[1]], one_entry(1, HUGE), length=1),
    "hmm's transition": lambda: models.hidden_markov_model([1], one_entry(HUGE, HUGE), [[1]], [0]),
    "code's bits": lambda: models.parity_check_code(one_entry(1, HUGE)),
    "code's checks": lambda: models.parity_check_code(one_entry(HUGE, 1)),
    "code, dense": lambda: models.parity_check_code(view(10**6, 10**6)),
    "chain": lambda: models.linear_chain_window(view(HUGE, 1), V, window=scorer),
    "chain, sparse": lambda: models.linear_chain_window(one_entry(HUGE, 1), V, window=scorer),
    "chain's radius": lambda: models.linear_chain_window(V, V, window=scorer, radius=HUGE),
    "chain's width": lambda: models.linear_chain_window(one_entry(2, HUGE), V, window=scorer),
    "chain's labels": lambda: models.linear_chain_window(V, view(10**6, 10**6), window=scorer),
    "network": lambda: models.bayesian_network(
        dict.fromkeys("ab", 10**6), {"b": (["a"], view(10**6, 10**6, value=1e-6))}
    ),
    "noisy-OR": lambda: models.NoisyOr(view(HUGE, value=0.5)),
    "noisy-MAX": lambda: models.NoisyMax([view(10**6, 10**6, value=1e-6)]),
    "unroll": lambda: dynamic().unroll(10**9),
    "unroll's states": lambda: dynamic(10**4).unroll(10**6),
    "variables": lambda: graph(HUGE),
    "variables, past any length": lambda: graph(10**30),
    "variables in an array": lambda: graph().add_variables(view(HUGE), 2),
    "variables' states": lambda: graph(10**4, 10**7),
    "scope": lambda: graph().add_factor(range(HUGE), [1]),
    "table": lambda: graph(40).add_factor(range(40), view(*[2] * 40)),
    "table as a range": lambda: graph().add_factor([0], range(HUGE)),
    "scopes": lambda: graph().add_factors(view(HUGE, 1), [1, 1]),
    "scopes as a range": lambda: graph().add_factors(range(HUGE), [1, 1]),
    "one scope many times": lambda: graph(10**4).add_factors([[*range(10**4)]] * 10**5, 1),
    "tables": lambda: graph(2, 10**3).add_factors([[0, 1]] * 10**4, [view(1000, 1000)] * 10**4),
    "functions": lambda: unlike(999, 2000).add_factors(itertools.pairwise(range(999)), min),
    "parity": lambda: constraints.parity(graph(), range(HUGE)),
    "or": lambda: constraints.logical_or(graph(), range(HUGE)),
    "exactly": lambda: constraints.exactly(graph(10**4), range(10**4), 5000),
    "at most, of many states": lambda: constraints.at_most(graph(9, 10**7), range(9), 2, state=0),
    "at most, of unlike ones": lambda: constraints.at_most(unlike(600, 2), range(600), 99, state=0),
    "equal": lambda: constraints.equal(graph(2, 10**7), [0, 1]),
    "different": lambda: constraints.different(graph(2, 10**7), [0, 1]),
    "all different": lambda: constraints.all_different(unlike(100, 1000), range(100)),
    "total": lambda: constraints.total(graph(100, 10**7), range(99), output=99),
    "function": lambda: constraints.function(graph(50), range(49), output=49, of=min),
}


@pytest.mark.parametrize("name", CALLS)
def test_an_absurd_size_is_refused_before_any_large_allocation(name):
    def call():
        with pytest.raises(fg.TooExpensive, match="past the limit of"):
            CALLS[name]()

    assert traced_peak(call) < 2**24


def test_too_many_states_are_refused_without_listing_them():
    def call():
        with pytest.raises(fg.ModelError, match="from 1 to 10,000,000 states"):
            graph(1, range(10**30))

    assert traced_peak(call) < 2**20


def test_an_endless_generator_is_refused_at_the_limit(monkeypatch):
    monkeypatch.setattr(room, "MOST_BYTES", 2**25)
    with pytest.raises(fg.TooExpensive, match=r"names would have .* past the limit of 32 MiB"):
        graph().add_variables(itertools.count(), 2)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such cap")
def test_a_cap_on_the_address_space_lowers_the_limit(monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda _: (2**31, 2**31))
    with pytest.raises(fg.TooExpensive, match=r"2.50e\+07 variables .* limit of 2 GiB"):
        models.ising((5000, 5000), 0.1)
