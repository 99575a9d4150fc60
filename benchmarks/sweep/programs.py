"""Programs, from the first line to the answer."""

import icepool
from programs import in_problog

from factorgraph import models
from sweep.cases import Work, case
from sweep.inputs import rng

DIE = range(1, 9)


def on_dice(title, ours, theirs, *counts):
    """`ours` takes a program and its dice, and `theirs` a count. Their means must agree."""

    @case(f"{title}, dice", *counts)
    def prepare(count):
        def mean():
            m = models.Program()
            return m.distribution(ours(m, [m.draw(DIE) for _ in range(count)])).expectation()

        return Work(mean, "icepool", lambda: float(theirs(icepool.Die(DIE), count).mean()), 1e-9)


on_dice("a sum", lambda m, dice: m.sum(dice), lambda die, n: n @ die, 3, 60)
on_dice("the highest", lambda m, dice: m.max(dice), lambda die, n: die.highest(n), 3, 60)
on_dice("successes", lambda m, dice: m.sum(d > 5 for d in dice), lambda d, n: n @ (d > 5), 3, 60)


@case("reliability of a ladder, rungs", 3, 12)
def ladder(count):
    chances = rng().uniform(0.8, 1, (count, 4)).tolist()

    def ours():
        m = models.Program()
        a, b = m.flip(0.9), m.flip(0.8)
        for p, q, r, s in chances:
            a, b = a & m.flip(p) | b & m.flip(q), a & m.flip(r) | b & m.flip(s)
        return m.probability(a)

    rules = [
        f"{p}::a{i + 1} :- a{i}. {q}::a{i + 1} :- b{i}. "
        f"{r}::b{i + 1} :- a{i}. {s}::b{i + 1} :- b{i}."
        for i, (p, q, r, s) in enumerate(chances)
    ]
    lines = ["0.9::a0. 0.8::b0.", *rules, f"query(a{count})."]
    return Work(ours, "ProbLog", lambda: in_problog(lines), 1e-9)


@case("a walk with noisy readings, steps", 5, 200)
def walk(count):
    readings = rng().integers(10, size=count).tolist()

    def ours():
        m = models.Program()
        place = m.draw(range(10))
        for reading in readings:
            place = (place + m.draw([-1, 0, 1])) % 10
            m.observe(m.where(m.flip(0.3), m.draw(range(10)), place) == reading)
        return m.distribution(place)

    return Work(ours)
