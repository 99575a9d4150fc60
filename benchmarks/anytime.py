"""Past exact: what ten seconds give on competition tasks, and the speed of Gibbs sampling.

Each run is on a graph that was just read, so it includes all planning. Reading is not timed.
"""

import csv
import statistics
import warnings

import numpy as np
import pyagrum as gum
import search_peers as peers
from common import DATA, check_close, heading, ms, race, row, spread, timed, times
from networks import as_pyagrum

import factorgraph as fg
from factorgraph import models
from factorgraph.io.formats.uai_evidence import read_query

SECONDS, ROUNDS = 10.0, 3
FOLDER = DATA / "anytime"


def tasks(kind):
    with open(FOLDER / "index.tsv") as file:
        return [task for task in csv.DictReader(file, delimiter="\t") if task["task"] == kind]


def path_of(task, suffix):
    return FOLDER / task["task"] / f"{task['file']}.{suffix}"


def run(task):
    """The seconds, and the answer."""
    graph = fg.read(path_of(task, "gz"))
    posterior = fg.infer(graph, fg.read_evidence(path_of(task, "evid"), graph))
    with warnings.catch_warnings(action="ignore"):
        if task["task"] == "logZ":
            return timed(lambda: posterior.log_z_bounds(time_limit=SECONDS))
        if task["task"] == "MAP":
            return timed(lambda: posterior.map(time_limit=SECONDS))
        names = read_query(path_of(task, "query"), graph)
        return timed(lambda: posterior.marginal_map(names, time_limit=SECONDS))


def score(task, best):
    """As in the UAI 2022 competition."""
    reference = float(task["reference"])
    if not task["floor"]:  # Published scores have few digits.
        return 100.0 * (
            best.log_score >= reference - (0.12 if task["kind"] == "published" else 1e-5)
        )
    floor = float(task["floor"])
    return float(np.clip(100 * (best.log_score - floor) / (reference - floor), 0, 100))


def best_assignments(title, kind):
    heading(title, "model", "score", "upper bound less log score", "proved", "time")
    scores = []
    for task in tasks(kind):
        seconds, found = zip(*(run(task) for _ in range(ROUNDS)), strict=True)
        scores.append([score(task, best) for best in found])
        gaps = [best.upper_bound - best.log_score for best in found]
        proofs = f"{sum(best.optimal for best in found)} of {ROUNDS}"
        cells = spread(scores[-1], "{:.1f}".format), spread(gaps, "{:.3g}".format), proofs
        row(task["file"], *cells, ms(statistics.median(seconds)))
    row("mean", spread(np.mean(scores, axis=0), "{:.1f}".format), "", "", "")


def marginal_map():
    best_assignments("Marginal MAP in ten seconds", "MMAP")


def anytime_map():
    best_assignments("MAP in ten seconds", "MAP")
    heading("Time to a proof", "model", "factorgraph", "toulbar2", "ratio")
    for task in tasks("MAP"):
        if task["kind"] == "proved":
            row(task["file"], *proof_race(task).cells())


def proof_race(task):
    """toulbar2 gets the faster of two settings. A run that it doesn't finish counts as done."""
    path = path_of(task, "gz")
    evidence = fg.read_evidence(path_of(task, "evid"), fg.read(path))

    def theirs(vac):
        return peers.in_a_process(peers.toulbar2, (path, evidence, vac), SECONDS)[0]

    def ours():
        seconds, best = run(task)
        check_close([best.log_score, best.upper_bound], float(task["reference"]), 1e-5, path.name)
        return seconds

    vac = min([False, True], key=theirs)
    return race(ours, lambda: theirs(vac), ROUNDS)


def log_z_bounds():
    heading("log Z in ten seconds", "model", "truth", "lower", "estimate", "upper", "gmlib's upper")
    for task in tasks("logZ"):
        found = [vars(run(task)[1]).values() for _ in range(ROUNDS)]
        cells = [spread(each, "{:.2f}".format) for each in zip(*found, strict=True)]
        truth, peer = (
            f"{float(x):.2f}" if x else "" for x in (task["reference"], task["peer_upper"])
        )
        row(task["file"], truth, *cells, peer)


def our_update_seconds(graph, sweeps):
    """Of one variable in one chain, on one core. The warm-up has as many sweeps again."""
    posterior = fg.infer(graph, engine="gibbs", chains=32, sweeps=sweeps, threads=1)
    with warnings.catch_warnings(action="ignore"):
        return timed(posterior.marginals)[0] / (2 * sweeps * 32 * len(graph.variables))


def pyagrum_update_seconds(network, sweeps=300):
    sampler = gum.GibbsSampling(network)
    sampler.setBurnIn(0)
    sampler.setNbrDrawnVar(network.size())
    sampler.setEpsilon(1e-300)
    sampler.setMinEpsilonRate(1e-300)
    sampler.setMaxIter(sweeps)
    return timed(sampler.makeInference)[0] / (sampler.nbrIterations() * network.size())


def gibbs():
    def rates(seconds):
        return spread([1e-6 / each for each in seconds], "{:.3g}".format)

    heading("Gibbs: millions of site updates a second", "model", "factorgraph", "pyAgrum", "ratio")
    field = np.random.default_rng(0).normal(size=(100, 100, 5))
    potts = models.potts((100, 100), 5, 0.5, field)
    our_update_seconds(potts, 1)
    row("Potts, 100 x 100 x 5", rates([our_update_seconds(potts, 200) for _ in range(5)]), "", "")
    for name in ("child", "hepar2"):
        graph = fg.read(next((DATA / "bnlearn").glob(f"{name}.bif*")))
        network = as_pyagrum(graph)
        both = race(
            lambda graph=graph: our_update_seconds(graph, 5000),
            lambda network=network: pyagrum_update_seconds(network),
            rounds=5,
        )
        row(name, rates(both.ours), rates(both.theirs), spread(both.ratios, times))
