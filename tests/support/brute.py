"""Inference by listing every assignment, in plain Python, on the graph's public views alone."""

import itertools
import math

import numpy as np


def log_sum(scores):
    peak = max(scores, default=-math.inf)
    if peak == -math.inf:
        return peak
    return peak + math.log(math.fsum(math.exp(score - peak) for score in scores))


class Brute:
    """`rows` has each possible assignment, as a dict of labels, with its log score."""

    def __init__(self, graph, evidence=None, likelihoods=None):
        self.states = {name: variable.states for name, variable in graph.variables.items()}
        terms = [(factor.scope, factor.log_table) for factor in graph.factors]
        for name, weights in (likelihoods or {}).items():
            terms.append(((name,), np.array([math.log(w) if w else -math.inf for w in weights])))
        allowed = {n: s if isinstance(s, set) else [s] for n, s in (evidence or {}).items()}
        self.rows = []
        for choice in itertools.product(*(range(len(s)) for s in self.states.values())):
            index = dict(zip(self.states, choice, strict=True))
            labels = {name: self.states[name][i] for name, i in index.items()}
            score = math.fsum(table[tuple(index[name] for name in scope)] for scope, table in terms)
            if score > -math.inf and all(labels[n] in allowed[n] for n in allowed):
                self.rows.append((labels, score))
        self.scores = sorted((score for _, score in self.rows), reverse=True)
        self.log_z = log_sum(self.scores)

    def log_weight(self, part):
        """The log of the total weight of the assignments that agree with `part`."""
        return log_sum([s for labels, s in self.rows if all(labels[n] == part[n] for n in part)])

    def joint(self, names):
        table = np.zeros([len(self.states[name]) for name in names])
        for labels, score in self.rows:
            cell = tuple(self.states[name].index(labels[name]) for name in names)
            table[cell] += math.exp(score - self.log_z)
        return table

    def entropy(self):
        return -math.fsum(math.exp(s - self.log_z) * (s - self.log_z) for s in self.scores)
