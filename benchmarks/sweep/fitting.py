"""Learning tables, and training and using the window CRF."""

from functools import cache

import crf_speed
import numpy as np
import pyagrum as gum
import pycrfsuite
from crf_data import SEQUENCES

import factorgraph as fg
from factorgraph import models
from sweep.cases import Work, case
from sweep.inputs import FOLDER, grid, hmm_tables, network, rng, rows_of


@case("count complete rows of insurance", 100, 20_000)
def counting(count):
    (graph, peer, _, (name, *_)), frame = network("insurance"), rows_of("insurance", count)
    graph, scope = graph.copy(), list(graph.factor(name).scope[::-1])
    for factor in graph.factors:  # We would keep the zeros, and pyAgrum would not.
        graph.replace_factor(factor, np.full(factor.table.shape, 1 / factor.table.shape[-1]))

    def theirs():
        learner = gum.BNLearner(frame, peer)
        learner.useSmoothingPrior(1.0)
        fitted = learner.learnParameters(peer.dag())  # It must outlive its table.
        return fitted.cpt(name).reorganize(scope).toarray()

    def ours():
        return models.fit_tables(graph, frame, prior=1.0).graph.factor(name).table

    return Work(ours, "pyAgrum", theirs, 1e-9)


@case("five steps of EM on insurance, rows", 20, 500)
def em(count):
    graph, frame = network("insurance").graph, rows_of("insurance", count)
    frame = frame.mask(rng().random(frame.shape) < 0.2)
    return Work(lambda: models.fit_tables(graph, frame, prior=1.0, max_iterations=5, tolerance=0))


@case("ten gradient steps on a grid, sites a side", 3, 10)
def gradients(side):
    frame = fg.infer(grid(side)).sample(500, seed=0).to_pandas()
    return Work(lambda: models.fit_tables(grid(side), frame, l2=1.0, max_iterations=10))


@case("five steps of Baum-Welch, sequences of 100", 3, 500)
def baum_welch(count):
    from hmmlearn.hmm import CategoricalHMM

    start, seen = hmm_tables(), rng().integers(12, size=(count, 100))
    graph = models.hidden_markov_model(*start, length=100)

    def ours():
        fit = models.fit_tables(graph, seen, max_iterations=5, tolerance=0)
        return fit.graph.factor("initial").table

    def theirs():
        peer = CategoricalHMM(6, n_iter=5, tol=0, init_params="", implementation="scaling")
        peer.startprob_, peer.transmat_, peer.emissionprob_ = (each.copy() for each in start)
        return peer.fit(seen.reshape(-1, 1), [100] * count).startprob_

    return Work(ours, "hmmlearn", theirs, 1e-9)


@cache
def sentences():
    return models.read_conll(SEQUENCES / "conll2000.test.txt.gz")


def tagged(count):
    some = sentences()[-count:]
    return [*map(crf_speed.attributes, some)], [[token[2] for token in each] for each in some]


def as_items(X):
    return [crf_speed.windows(x, 1) for x in X]


def crfsuite_trained(items, y):
    every = {"feature.possible_states": True, "feature.possible_transitions": True}
    trainer, tagger = pycrfsuite.Trainer("lbfgs", {"c2": 1, **every}, False), pycrfsuite.Tagger()
    for x, labels in zip(items, y, strict=True):
        trainer.append(x, labels)
    trainer.train(str(FOLDER / "crfsuite"))
    tagger.open(str(FOLDER / "crfsuite"))
    return tagger


@cache
def taggers():
    X, y = tagged(150)
    return models.WindowCRF().fit(X, y), crfsuite_trained(as_items(X), y)


@case("train a CRF, sentences", 10, 150)
def train(count):
    X, y = tagged(count)
    items = as_items(X)
    return Work(
        lambda: models.WindowCRF().fit(X, y), "crfsuite", lambda: crfsuite_trained(items, y)
    )


@case("tag with a CRF, sentences", 1, 1000)
def tag(count):
    (ours, theirs), (X, _) = taggers(), tagged(count)
    items = as_items(X)
    same = np.concatenate(ours.predict(X)) == np.concatenate([*map(theirs.tag, items)])
    if same.mean() < 0.99:  # Each stops near the optimum, and not at it.
        raise SystemExit("the CRFs' tags differ")
    return Work(lambda: ours.predict(X), "crfsuite", lambda: [*map(theirs.tag, items)])


def on_sentences(title, ask):
    @case(f"{title}, sentences", 1, 500)
    def prepare(count):
        crf, (X, _) = taggers()[0], tagged(count)
        return Work(lambda: ask(crf, X))


on_sentences("a CRF's marginals", lambda crf, X: crf.predict_marginals(X))
on_sentences("a CRF's top 5", lambda crf, X: crf.predict_top_k(X))


@case("two epochs of a neural CRF, sentences", 10, 300)
def neural(count):
    X, y = tagged(count)
    return Work(lambda: models.WindowCRF(hidden=(32,), epochs=2).fit(X, y))
