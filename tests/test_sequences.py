"""Random sequences of edits, copies, merges, pickles, plans and queries.

Each graph has a shadow, which is a plain list of its factors. Queries are held to brute force on a
graph that is built afresh from the shadow, so no fault of a store or a handle can cancel out.
"""

import copy
import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorgraph as fg
from support import examples
from support.brute import Brute
from support.graphs import ANY_GRAPH, random_table

STATES = {"a": ["x", "y"], "b": [1, 0], "c": ["p", "q", "r"], "d": [0, 1]}


@dataclasses.dataclass
class Entry:
    """A factor or a tied group. Its table has the order of STATES, whatever the graph's is."""

    handle: object
    scopes: list
    table: np.ndarray
    fixed: bool = False  # a constraint


class World:
    def __init__(self, rng, reverse=False):
        self.rng, self.graph, self.entries = rng, fg.FactorGraph(), []
        self.way = -1 if reverse else 1
        self.plans = []  # each with the entries that it was made from
        for name, states in STATES.items():
            self.graph.add_variable(name, states[:: self.way])

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def table(self, scope):
        return random_table(self.rng, [len(STATES[name]) for name in scope], "plain")

    def editable(self, entries):
        return [entry for entry in entries if not entry.fixed]

    def add(self):
        scope = self.rng.permutation(list(STATES))[: self.rng.integers(1, 4)].tolist()
        table = self.table(scope)
        handle = self.graph.add_log_factor(scope, table if self.way > 0 else np.flip(table))
        self.entries.append(Entry(handle, [scope], table))

    def add_group(self):
        scopes = [self.rng.permutation(list("abd"))[:2].tolist() for _ in range(2)]
        table = self.table("ab")
        handle = self.graph.add_log_factors(scopes, table if self.way > 0 else np.flip(table))
        self.entries.append(Entry(handle, scopes, table))

    def constrain(self):
        handle = fg.constraints.equal(self.graph, ["b", "d"])
        self.entries.append(Entry(handle, [["b", "d"]], np.where(np.eye(2), -np.inf, 0), True))

    def remove(self):
        if self.entries:
            self.graph.remove_factor(self.entries.pop(self.rng.integers(len(self.entries))).handle)

    def replace(self):
        for entry in self.editable(self.entries)[self.rng.integers(3) :][:1]:
            entry.table = self.table(entry.scopes[0])
            self.graph.replace_log_factor(entry.handle, entry.table)

    def copy(self):
        self.graph = self.graph.copy()

    def pickle(self):
        self.graph = pickle.loads(pickle.dumps(self.graph))
        for entry in self.entries[::2]:
            entry.handle = pickle.loads(pickle.dumps(entry.handle))

    def merge(self):
        other = World(self.rng, reverse=self.rng.random() < 0.5)
        for _ in range(self.rng.integers(1, 4)):
            self.pick([other.add, other.add_group])()
        self.graph = self.graph.merge(other.graph)
        self.entries += other.entries

    def plan(self):
        plan = fg.plan(self.graph, engine=self.pick(ANY_GRAPH))
        self.plans.append((plan, list(map(copy.copy, self.entries))))

    def retable(self):
        for plan, entries in self.plans[-1:]:
            entries = list(map(copy.copy, entries))
            chosen = [entry for entry in self.editable(entries) if self.rng.random() < 0.7]
            for entry in chosen:
                entry.table = self.table(entry.scopes[0])
            tables = {entry.handle: entry.table for entry in chosen}
            self.plans.append((plan.with_log_tables(tables), entries))

    def query(self):
        evidence = {n: self.pick(s) for n, s in STATES.items() if self.rng.random() < 0.2}
        check(fg.infer(self.graph, evidence), self.entries, evidence)
        for plan, entries in self.plans[-3:]:
            log_z = check(plan.infer(evidence), entries, evidence)
            if log_z > -np.inf:
                assert plan.infer_batch([evidence]).log_z() == pytest.approx([log_z])


def check(posterior, entries, evidence):
    fresh = fg.FactorGraph()
    for name, states in STATES.items():
        fresh.add_variable(name, states)
    for entry in entries:
        for scope in entry.scopes:
            fresh.add_log_factor(scope, entry.table)
    brute = Brute(fresh, evidence)
    assert posterior.log_z() == pytest.approx(brute.log_z)
    if brute.rows:
        assert posterior.map().log_score == pytest.approx(brute.scores[0])
        assert posterior.entropy() == pytest.approx(brute.entropy(), abs=1e-9)
        counts = posterior.expected_counts([entry.handle for entry in entries])
        for entry, found in zip(entries, counts, strict=True):
            assert found == pytest.approx(sum(map(brute.joint, entry.scopes)))
    return brute.log_z


MOVES = "add add add_group constrain remove replace copy pickle merge plan retable query"


@examples(120)
@given(st.integers(0, 2**32))
def test_any_sequence_of_calls_gives_the_answers_of_brute_force(seed):
    world = World(np.random.default_rng(seed))
    for _ in range(20):
        getattr(world, world.pick(MOVES.split()))()
    world.query()
