"""Samples of Bayesian networks, beside pyAgrum's database generator. Our planning counts."""

import statistics

import numpy as np
import pyagrum as gum
from common import check_close, heading, median_seconds, race, row, spread, timed, times, turn
from networks import load

import factorgraph as fg

NETWORKS = "asia alarm hepar2 pathfinder barley mildew pigs diabetes link munin"
FEW, MANY_DRAWS = 1000, 2_000_000


def check_frequencies(graph, count):
    """Of the last variable, within six standard errors."""
    name = list(graph.variables)[-1]
    marginal = np.asarray(fg.infer(graph).marginal(name))
    states = np.asarray(fg.infer(graph).sample(count, seed=0))[:, -1]
    check_close(
        np.bincount(states, minlength=len(marginal)) / count, marginal, 3 / count**0.5, name
    )


def cells_for(graph, network, count):
    def theirs():
        return timed(lambda: gum.BNDatabaseGenerator(network).drawSamples(count))[0]

    both = race(
        turn(lambda _: fg.infer(graph).sample(count, seed=0), budget=0.05), theirs, rounds=5
    )
    draws = count * len(graph.variables)
    return *(per_draw(statistics.median(each), draws) for each in both), spread(both.ratios, times)


def per_draw(seconds, draws):
    return f"{1e9 * seconds / draws:.3g} ns"


def sampling():
    title = "Samples: the time for one variable of one sample"
    heading(title, "network", "samples", "factorgraph", "pyAgrum", "ratio", "ours given evidence")
    for name in NETWORKS.split():
        graph, network, (evidence,) = load(name, 1)
        many = MANY_DRAWS // len(graph.variables)
        check_frequencies(graph, many)
        for count in (FEW, many):
            given = median_seconds(
                lambda seen, graph=graph, count=count: fg.infer(graph, seen).sample(count, seed=0),
                [evidence],
                budget=0.05,
            )
            cells = cells_for(graph, network, count)
            row(name, f"{count:,}", *cells, per_draw(given, count * len(graph.variables)))
