"""Linear CRF fits beside python-crfsuite, on the same objective.

Each fit runs in a process of its own, from sequences in memory in the form that its trainer takes,
until the trainer's default rule stops it. The two take turns.
"""

import itertools
import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pycrfsuite
from common import check_close, heading, ms, row, spread, times
from crf_data import SEQUENCES, in_folds, ocr

from factorgraph.models import WindowCRF, chunk_scores, read_conll
from factorgraph.models.crf.training import linear

RUNS = 3
CLOSE = 0.0005


class Task(NamedTuple):
    name: str
    radius: int
    sentences: int | None = None
    l1: float = 0.0


class Fit(NamedTuple):
    """`history` has the seconds and the objective after each iteration."""

    seconds: float
    history: list[tuple[float, float]]
    weights: int  # those that are not zero
    note: str = ""

    @property
    def objective(self):
        return self.history[-1][1]

    def seconds_to(self, objective):
        return next(at for at, value in self.history if value <= (1 + CLOSE) * objective)


TASKS = [
    Task("OCR, radius 0", 0),
    Task("CoNLL-2000, 1,000 sentences", 2, 1000),
    Task("CoNLL-2000, 1,000 sentences, l1=1", 2, 1000, l1=1.0),
    Task("CoNLL-2000", 2),
]


def load(task):
    """X and y to train on, and X and y to test on."""
    if task.name.startswith("OCR"):
        words = ocr()
        return in_folds(words, range(1, 10)), in_folds(words, [0])
    train, test = (read_conll(SEQUENCES / f"conll2000.{part}.txt.gz") for part in ("train", "test"))
    files = train[: task.sentences], test
    return [([*map(attributes, file)], [[t[2] for t in s] for s in file]) for file in files]


def attributes(sentence):
    tokens = [{"w": w.lower(), "s": w.lower()[-3:], "p": pos} for w, pos, _ in sentence]
    for token, after in itertools.pairwise(tokens):
        token["pp"] = f"{token['p']}|{after['p']}"
    return tokens


def result(task, gold, guessed):
    if task.name.startswith("OCR"):
        return f"{np.mean(np.concatenate(gold) != np.concatenate(guessed)):.2%} letter error"
    return f"{100 * chunk_scores(gold, guessed).f1:.2f} chunk F1"


def ours(task):
    (X, y), test = load(task)
    model = WindowCRF(radius=task.radius, l1=task.l1).fit(X[:100], y[:100])
    history, descend = [], linear.descend

    def timed(*arguments):
        for weights, objective in descend(*arguments):
            history.append((time.perf_counter() - start, objective))
            yield weights, objective

    with mock.patch.object(linear, "descend", timed):
        start = time.perf_counter()
        model.fit(X, y)
    seconds = time.perf_counter() - start
    # Not getrusage, whose peak includes that of the parent process.
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 2**20
    note = f"{result(task, test[1], model.predict(test[0]))}; {peak:.2f} GiB"
    return Fit(seconds, history, np.count_nonzero(model._trained.weights), note)


def windows(x, radius):
    """The same attributes, as crfsuite takes them."""
    if isinstance(x, np.ndarray):
        own = [list(map(str, pixels.nonzero()[0])) for pixels in x]
    else:
        own = [[f"{key}:{value}" for key, value in token.items()] for token in x]
    near = [range(max(k - radius, 0), min(k + radius + 1, len(x))) for k in range(len(x))]
    return [["bias", *(f"{j - k}:{a}" for j in js for a in own[j])] for k, js in enumerate(near)]


def crfsuite(task):
    history = []

    class Trainer(pycrfsuite.Trainer):
        def message(self, message):
            if self.logparser.feed(message) == "iteration":
                history.append((time.perf_counter() - start, self.logparser.last_iteration["loss"]))

    (X, y), _ = load(task)
    every = {"feature.possible_states": True, "feature.possible_transitions": True}
    trainer = Trainer("lbfgs", {"c1": task.l1, "c2": 1, **every})
    items = [windows(x, task.radius) for x in X]
    start = time.perf_counter()
    for x, labels in zip(items, y, strict=True):
        trainer.append(x, labels)
    trainer.train("")  # no model file
    seconds = time.perf_counter() - start
    return Fit(seconds, history, trainer.logparser.last_iteration["active_features"])


def in_new_process(trainer, task):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(trainer, task).result()


def crf():
    fits = "objective (crfsuite's)", "weights (crfsuite's)", "test result; our peak memory"
    speeds = "factorgraph", "crfsuite", "ratio", "ratio to within 0.05%"
    heading("Linear CRF fits", "task", *fits, *speeds)
    for task in TASKS:
        pairs = [(in_new_process(ours, task), in_new_process(crfsuite, task)) for _ in range(RUNS)]
        mine, theirs = pairs[0]
        check_close(mine.objective / theirs.objective, 1, CLOSE, f"{task.name}, objective")
        near = [b.seconds_to(b.objective) / a.seconds_to(b.objective) for a, b in pairs]
        row(
            task.name,
            f"{mine.objective:,.1f} ({theirs.objective:,.1f})",
            f"{mine.weights:,} ({theirs.weights:,})",
            mine.note,
            *(spread([fit.seconds for fit in side], ms) for side in zip(*pairs, strict=True)),
            spread([b.seconds / a.seconds for a, b in pairs], times),
            spread(near, times),
        )
