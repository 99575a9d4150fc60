"""The three reference fits of the linear CRF, and the time to each beside python-crfsuite.

Each trainer runs in a process of its own, from sequences in memory, in the form that it takes.
The time is that until its objective is first within 0.05% of the reference, with reading the
sequences included. Our kernels are compiled beforehand.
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
from common import check_close, heading, ms, row, times
from crf_data import SEQUENCES, in_folds, ocr

from factorgraph.models import WindowCRF, chunk_scores, read_conll
from factorgraph.models.crf.training import linear

CLOSE = 0.0005


class Task(NamedTuple):
    """A reference fit. Its `result` is in %: the letter error, or the chunk F1."""

    data: str
    radius: int
    objective: float
    result: float

    def is_reached(self, objective):
        return objective <= (1 + CLOSE) * self.objective


TASKS = [
    Task("OCR", 0, 17_636.7, 12.0),
    Task("OCR", 1, 13_933.9, 13.1),
    Task("CoNLL-2000", 2, 12_133, 93.46),
]


def load(task):
    """X and y to train on, and X and y to test on."""
    if task.data == "OCR":
        words = ocr()
        return in_folds(words, range(1, 10)), in_folds(words, [0])
    files = (read_conll(SEQUENCES / f"conll2000.{part}.txt.gz") for part in ("train", "test"))
    return [([*map(attributes, file)], [[t[2] for t in s] for s in file]) for file in files]


def attributes(sentence):
    tokens = [{"w": w.lower(), "s": w.lower()[-3:], "p": pos} for w, pos, _ in sentence]
    for token, after in itertools.pairwise(tokens):
        token["pp"] = f"{token['p']}|{after['p']}"
    return tokens


def result(task, gold, guessed):
    if task.data != "OCR":
        return 100 * chunk_scores(gold, guessed).f1
    return 100 * np.mean(np.concatenate(gold) != np.concatenate(guessed))


def ours(task):
    """The seconds to the target, and then the final objective, the test result and the peak GiB."""
    (X, y), test = load(task)
    WindowCRF().fit(X[:20], y[:20])
    reached, descend = [], linear.descend

    def timed(*arguments):
        for weights, objective in descend(*arguments):
            if task.is_reached(objective):
                reached.append(time.perf_counter() - start)
            yield weights, objective

    with mock.patch.object(linear, "descend", timed):
        start = time.perf_counter()
        model = WindowCRF(radius=task.radius).fit(X, y)
    score = result(task, test[1], model.predict(test[0]))
    # Not getrusage, whose peak includes that of the parent process.
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 2**20
    return min(reached, default=np.nan), model.objective_, score, peak


def windows(x, radius):
    """The same attributes, as crfsuite takes them."""
    if isinstance(x, np.ndarray):
        own = [list(map(str, pixels.nonzero()[0])) for pixels in x]
    else:
        own = [[f"{key}:{value}" for key, value in token.items()] for token in x]
    near = [range(max(k - radius, 0), min(k + radius + 1, len(x))) for k in range(len(x))]
    return [["bias", *(f"{j - k}:{a}" for j in js for a in own[j])] for k, js in enumerate(near)]


class Reached(Exception):
    """Stops crfsuite at the target."""


def crfsuite(task):
    """The seconds to the target."""

    class Trainer(pycrfsuite.Trainer):
        def message(self, message):
            iterated = self.logparser.feed(message) == "iteration"
            if iterated and task.is_reached(self.logparser.last_iteration["loss"]):
                raise Reached(time.perf_counter() - start)

    (X, y), _ = load(task)
    every = {"feature.possible_states": True, "feature.possible_transitions": True}
    trainer = Trainer("lbfgs", {"c1": 0, "c2": 1, **every})
    items = [windows(x, task.radius) for x in X]
    start = time.perf_counter()
    for x, labels in zip(items, y, strict=True):
        trainer.append(x, labels)
    try:
        trainer.train("")  # no model file
    except Reached as reached:
        return reached.args[0]
    raise SystemExit(f"{task.data}: crfsuite stopped short of the reference objective")


def in_new_process(trainer, task):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(trainer, task).result()


def crf():
    results = "objective (reference)", "test % (reference)", "our peak memory"
    heading("Linear CRF fits", "task", *results, "factorgraph", "crfsuite", "ratio")
    for task in TASKS:
        name = f"{task.data}, radius {task.radius}"
        seconds, objective, score, peak = in_new_process(ours, task)
        check_close(objective, task.objective, CLOSE * task.objective, f"{name}, objective")
        check_close(score, task.result, 0.3, f"{name}, test result")
        theirs = in_new_process(crfsuite, task)
        results = f"{objective:,.1f} ({task.objective:,})", f"{score:.2f} ({task.result})"
        row(name, *results, f"{peak:.2f} GiB", ms(seconds), ms(theirs), times(theirs / seconds))
