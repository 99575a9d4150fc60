# %% [markdown]
# # 10. Tables against search
#
# There are two ways to be exact. A junction tree fills *tables*, whose size follows from the shape
# of the graph alone. A *search* also looks at the numbers, and skips whatever they rule out.
#
# Our model is the puzzle of the n queens: put n queens on an n x n board, so that none attacks
# another. There is a variable for each row, whose state is the column of that row's queen. Every
# pair of rows has a factor, so the graph is as wide as a graph can be.

# %%
import itertools
import math
import time

import matplotlib.pyplot as plt
import numpy as np

import factorgraph as fg


def queens(n):
    g = fg.FactorGraph()
    g.add_variables(range(n), n)
    apart = abs(np.subtract.outer(range(n), range(n)))  # how far apart two columns are
    for a, b in itertools.combinations(range(n), 2):
        g.add_factor([a, b], (apart != 0) & (apart != b - a))
    return g


# %% [markdown]
# ## Both give the same answer
#
# Each solution has the weight 1, so Z is the number of solutions. For eight queens that is 92.

# %%
report = fg.compare(queens(8), engines=["shafer-shenoy", "search"], query="log_z")
print(report)
assert report.agree
assert round(math.exp(report.rows[0].log_z)) == 92

# %% [markdown]
# ## Tables tell their cost beforehand
#
# The largest table has a cell for every way to place the queens, $n^n$ in all, and nearly all of
# those cells are zeros. A plan counts them without filling any. Past the limits it is refused at
# once.

# %%
sizes, operations = range(4, 13), []
for n in sizes:
    try:
        plan, verdict = fg.plan(queens(n), engine="shafer-shenoy"), ""
    except fg.TooExpensive as error:
        plan, verdict = error.plan, "refused"
    operations.append(plan.operations)
    print(f"{n:2} queens: {plan.operations:.0e} operations", verdict)
assert verdict == "refused"

figure, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
ax.semilogy(sizes, operations, "o-")
ax.axhline(5e11, color="k", linestyle="--", label="the default work_limit")
ax.set(xlabel="queens", ylabel="operations", title="What tables would cost")
ax.legend()
figure.savefig("tutorial10-cost.png")

# %% [markdown]
# ## A search finds out as it goes
#
# A search places one queen, strikes out the squares that she attacks, and backs up as soon as a row
# has none left. It never visits most of the cells. With `query="log_z"`, the default engine turns
# to it by itself.

# %%
eleven = queens(11)
start = time.perf_counter()
p = fg.infer(eleven, query="log_z")
count = round(math.exp(p.log_z()))
print(f"{p.engine} counted {count} solutions in {time.perf_counter() - start:.1f} s")
assert (p.engine, count) == ("search", 2680)

# %% [markdown]
# ## The best solution
#
# Now give each square a random prize, and ask for the solution that wins most. For the MAP, a
# search can also skip every branch that cannot beat the best solution so far. `optimal` says that
# the result is proved best.

# %%
prizes = np.random.default_rng(0).random((12, 12))
contest = queens(12)
contest.add_log_factors([[row] for row in range(12)], prizes)
best = fg.infer(contest, query="map").map()
print(best.log_score, best.optimal)
assert best.optimal

figure, ax = plt.subplots(figsize=(5, 4), layout="constrained")
figure.colorbar(ax.imshow(prizes, cmap="Blues"), label="prize")
ax.plot(list(best.values()), list(best), "o", color="#E69F00", markersize=11, markeredgecolor="k")
ax.set(title="The best twelve queens", xlabel="column", ylabel="row")
figure.savefig("tutorial10-board.png")

# %% [markdown]
# ## Where search is no help
#
# Let an attack merely halve the weight. The graph is the same, but now it has no zeros, so a sum
# has nothing to skip. Tables cost what they did before, while the search runs into a limit that
# they keep with ease.

# %%
soft = queens(8)
for factor in list(soft.factors):
    soft.replace_factor(factor, np.maximum(factor.table, 0.5))

limit = {"query": "log_z", "work_limit": 2e8}
print("tables:", fg.infer(soft, engine="shafer-shenoy", **limit).log_z())
refusal = None
try:
    fg.infer(soft, engine="search", **limit).log_z()
except fg.TooExpensive as error:
    refusal = error
print(refusal)
assert refusal is not None

# %% [markdown]
# So tables suit narrow graphs, whatever their numbers. Search suits models with many zeros, and the
# MAP. [Search](../docs/guide/wide-models.md#when-auto-searches) says when the default searches.
