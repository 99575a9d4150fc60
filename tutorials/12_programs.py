# %% [markdown]
# # 12. Models as programs
#
# A program tells how the world comes about: draw this, work out that, and observe something. Each
# line adds a variable to an ordinary graph, so all that works on graphs works on programs.
#
# ## Monty Hall
#
# The host opens a door that hides no car and that you did not pick. Sometimes he has two such
# doors and sometimes one. A draw always sums to 1, which is what makes switching better.

# %%
import math

import factorgraph as fg
from factorgraph import models, viz

DOORS = [1, 2, 3]

m = models.Program()
car, pick = m.draw(DOORS, name="car"), m.draw(DOORS, name="pick")
opened = m.draw(lambda c, p: [d for d in DOORS if d not in (c, p)], car, pick, name="opened")
m.observe(pick == 1)
m.observe(opened == 3)
viz.plot_graph(m, m.infer()).figure.savefig("tutorial12-monty.png")
assert math.isclose(m.probability(car == 2), 2 / 3)

# %% [markdown]
# If a gust of wind had opened door 3, it would say nothing about the car. That is an intervention.

# %%
gust = fg.infer(m.graph.do({"opened": 3}), m.evidence)
assert math.isclose(gust.marginal("car")[2], 1 / 3)

# %% [markdown]
# ## Dice
#
# Ten dice have 60 million outcomes, but `m.sum` and `m.max` read them one at a time.

# %%
m = models.Program()
dice = [m.draw(range(1, 7)) for _ in range(10)]
total = m.sum(dice, name="total")
before = m.distribution(total)
m.observe(m.max(dice) == 5)
after = m.distribution(total)

titles = ["any ten dice", "the highest is 5"]
ax = viz.plot_marginals([fg.infer(m.graph), m.infer()], variables=[total], titles=titles)
ax.figure.savefig("tutorial12-dice.png")
assert math.isclose(before.expectation(), 35)
assert math.isclose(before.variance(), 10 * 35 / 12)
print(f"the mean falls to {after.expectation():.2f}")

# %% [markdown]
# ## A noisy cipher
#
# Each letter is shifted by a secret key, and one in ten is then garbled. We know only roughly how
# common the letters are in English. A loop repeats the model for each letter, and its tables are
# stored once.

# %%
ALPHABET = "abcdefghijklmnopqrstuvwxyz"
COMMON = {ALPHABET.index(c): 26 - rank for rank, c in enumerate("etaoinshrdlcumwfgypbvkjxqz")}
RECEIVED = "tllatlhaaolzahapvuhazlclupuaxllclupun"

m = models.Program()
key = m.draw(range(26), name="key")
for seen in RECEIVED:
    sent = (m.draw(COMMON) + key) % 26
    m.observe(m.where(m.flip(0.1), m.draw(range(26)), sent) == ALPHABET.index(seen))
best = m.distribution(key).argmax()["key"]
print("".join(ALPHABET[ALPHABET.index(c) - best] for c in RECEIVED), m.probability(key == best))
assert best == 7

# %% [markdown]
# ## A game with a bounded loop
#
# In craps, 7 or 11 on the first roll wins, and 2, 3 or 12 loses. Any other roll is the *point*, and
# you roll on until the point wins or a 7 loses. A value can't end a Python loop, so we play a fixed
# number of rounds, and let a finished game stay as it is.

# %%
m = models.Program()


def roll():
    return m.draw(range(1, 7)) + m.draw(range(1, 7))


def next_state(state, point, rolled):
    if state != "open":
        return state
    return "won" if rolled == point else "lost" if rolled == 7 else "open"


point = roll()
state = m.where(point.isin([7, 11]), "won", m.where(point.isin([2, 3, 12]), "lost", "open"))
for _ in range(80):
    state = m.apply(next_state, state, point, roll())
outcome = m.distribution(state.named("outcome"))
print(outcome)
assert abs(outcome["won"] - 244 / 495) <= outcome["open"] < 1e-10

# %% [markdown]
# ## A fault tree
#
# A plant trips if two of its three sensors fail, or if both its pump and the spare do. Given a
# trip, which part is to blame?

# %%
m = models.Program()
sensors = [m.flip(0.05, name=f"sensor {i}") for i in (1, 2, 3)]
pumps = [m.flip(0.1, name="pump"), m.flip(0.2, name="spare")]
blind = (m.sum(sensors, name="failed") >= 2).named("blind")
trip = m.any(blind, m.all(pumps, name="dry"), name="trip")
m.observe(trip)
viz.plot_graph(m, m.infer()).figure.savefig("tutorial12-faults.png")
vote = 3 * 0.05**2 * 0.95 + 0.05**3
assert math.isclose(m.probability(blind), vote / (1 - (1 - vote) * (1 - 0.02)))

# %% [markdown]
# ## A pedigree
#
# A plain Python function is a template. Here a person is a number of copies of a rare recessive
# allele, and gets one allele from each parent. Two cousins marry, and their aunt has the disease.

# %%
m = models.Program()


def person(name, *parents):
    chances = [parent / 2 for parent in parents] or [0.01, 0.01]
    return m.sum([m.flip(chance) for chance in chances], name=name)


grandparents = person("grandmother"), person("grandfather")
aunt, mother, father = (person(name, *grandparents) for name in ("aunt", "mother", "father"))
wife = person("wife", mother, person("her father"))
husband = person("husband", father, person("his mother"))
child = person("child", wife, husband)

risk = m.probability(child == 2)
assert math.isclose(risk, 0.01**2 + 0.01 * 0.99 / 16)  # Cousins have the inbreeding 1/16.
m.observe(aunt == 2)
print(f"the child's risk rises from {risk:.4f} to {m.probability(child == 2):.4f}")
assert fg.compare(m.graph, m.evidence).agree
