"""Programs, from the first line to the answer, beside icepool and ProbLog."""

import sys
from itertools import pairwise

import icepool
import numpy as np
from common import ROUNDS, check_close, heading, ms, race, row, spread, timed, turn
from problog.program import PrologString
from problog.sdd_formula import SDD

from factorgraph import models

DIE = range(1, 7)


def sum_of_dice():
    m = models.Program()
    return np.asarray(m.distribution(m.sum(m.draw(DIE) for _ in range(100))))


def sum_in_icepool():
    return [float(p) for p in (100 @ icepool.Die(DIE)).probabilities()]


def chain_of_flips():
    m = models.Program()
    last = m.flip(0.5)
    for _ in range(999):
        last = m.flip(m.where(last, 0.4, 0.3))
    return m.probability(last)


def chain_in_problog():
    rules = [f"0.4::f{i} :- f{i - 1}. 0.3::f{i} :- \\+f{i - 1}." for i in range(1, 1000)]
    return in_problog(["0.5::f0.", *rules, "query(f999)."])


def diamonds():
    """A packet takes the upper or the lower way through each diamond, and links drop it."""
    m = models.Program()
    arrives = m.flip(1.0)
    for _ in range(500):
        upper = m.flip(0.5)
        arrives = arrives & upper & m.flip(0.999) | arrives & ~upper & m.flip(0.998)
    return m.probability(arrives)


def diamonds_in_problog():
    rules = [
        f"0.5::u{i}. 0.999::a{i}. 0.998::b{i}. "
        f"s{i + 1} :- s{i}, u{i}, a{i}. s{i + 1} :- s{i}, \\+u{i}, b{i}."
        for i in range(500)
    ]
    return in_problog(["s0.", *rules, "query(s500)."])


def in_problog(lines):
    (answer,) = SDD.create_from(PrologString("\n".join(lines))).evaluate().values()
    return answer


def dice_given_their_maximum():
    m = models.Program()
    dice = [m.draw(DIE) for _ in range(30)]
    total = m.sum(dice)
    m.observe(m.max(dice) == 5)
    mean = m.distribution(total).expectation()
    m.observe(total == 100)
    each = [m.distribution(die).expectation() for die in dice]
    check_close(mean, (90 * 5**30 - 75 * 4**30) / (5**30 - 4**30), 1e-9, "the sum")
    check_close(each, 100 / 30, 1e-9, "each die")


def cipher():
    """Letters are shifted by the key, and one in ten is then replaced by any letter."""
    rng = np.random.default_rng(0)
    frequency = rng.dirichlet(np.full(26, 20.0))
    text = (rng.choice(26, 1000, p=frequency) + 11) % 26
    m, letters = models.Program(), dict(enumerate(frequency.tolist()))
    key = m.draw(range(26))
    for seen in text.tolist():
        sent = (m.draw(letters) + key) % 26
        m.observe(m.where(m.flip(0.1), m.draw(range(26)), sent) == seen)
    found = np.asarray(m.distribution(key))
    logs = np.log(0.9 * frequency[(text - np.arange(26)[:, None]) % 26] + 0.1 / 26).sum(axis=1)
    check_close(np.log(found), logs - np.logaddexp.reduce(logs), 1e-8, "the key")


def fault_tree():
    """Each gate but the first shares an event with the one before."""
    m = models.Program()
    events = [m.flip(p) for p in np.random.default_rng(0).uniform(0.01, 0.2, 200)]
    ends = [0, 50, 100, 130, 150, 170, 180, 190, 195, 200]
    groups = [events[max(a - 1, 0) : b][:50] for a, b in pairwise(ends)]
    gates = [m.sum(group) >= len(group) // 5 + 1 for group in groups]
    top = m.any(m.sum(gates[:6]) >= 2, m.all(gates[6:]))
    m.observe(top)
    check_close(m.infer().marginals()[top.name][True], 1, 1e-12, "the top")


def programs():
    sys.setrecursionlimit(100_000)  # for ProbLog
    heading("Programs, building included", "Work", "Peer", "Ours", "Theirs", "Times faster")
    for work, peer, ours, theirs in [
        ("The sum of 100 dice", "icepool", sum_of_dice, sum_in_icepool),
        ("A chain of 1,000 flips", "ProbLog", chain_of_flips, chain_in_problog),
        ("A network of 500 diamonds", "ProbLog", diamonds, diamonds_in_problog),
    ]:
        check_close(ours(), theirs(), 1e-12, work)
        their_turn = (lambda f=theirs: timed(f)[0]) if peer == "ProbLog" else _turn(theirs)
        row(work, peer, *race(_turn(ours), their_turn).cells())

    heading("Programs with no peer", "Work", "Time")
    for work, ours in [
        ("30 dice: the sum given the maximum, then each die", dice_given_their_maximum),
        ("A shift cipher over 1,000 noisy letters", cipher),
        ("A fault tree of 200 events: all marginals", fault_tree),
    ]:
        row(work, spread([_turn(ours)() for _ in range(ROUNDS)], ms))


def _turn(function):
    return turn(lambda _: function())
