# %% [markdown]
# # 11. Learning with hidden variables
#
# Five inspectors each say whether a weld is sound or cracked. Nobody knows the truth about any
# weld. Can we still learn how reliable each inspector is?
#
# We can, because the inspectors agree with one another only through the truth. The model is a
# Bayesian network with the truth as a *hidden* parent of the five verdicts. We simulate the data,
# so that we can check the result.

# %%
import matplotlib.pyplot as plt
import numpy as np

import factorgraph as fg
from factorgraph import models

INSPECTORS = list("ABCDE")


def network(cracked, accuracies):
    tables = {"truth": ([], [1 - cracked, cracked])}
    for name, right in zip(INSPECTORS, accuracies, strict=True):
        tables[name] = (["truth"], [[right, 1 - right], [1 - right, right]])
    return models.bayesian_network(dict.fromkeys(tables, ("sound", "cracked")), tables)


accuracies = [0.95, 0.85, 0.7, 0.6, 0.55]
welds = list(fg.infer(network(0.3, accuracies)).sample(4000, seed=0))

# Each inspector misses a tenth of the welds. No row has the truth.
rng = np.random.default_rng(0)
rows = [{name: weld[name] for name in INSPECTORS if rng.random() < 0.9} for weld in welds]
print(*rows[:3], sep="\n")

# %% [markdown]
# ## Expectation and maximisation
#
# `fit_tables` sums over whatever a row leaves out. On a Bayesian network it runs *EM*, which
# repeats two steps. It infers the hidden values under the present tables, and then counts as if
# those had been seen. No step makes the data less likely.
#
# The graph that we pass is the first guess: that everyone is right more often than not. `prior=1`
# adds one imaginary case to each cell, so that no probability becomes exactly zero.

# %%
fit = models.fit_tables(network(0.5, [0.6] * 5), rows, prior=1)
print(fit)
assert (fit.method, fit.converged) == ("em", True)
assert (np.diff(fit.history) <= 1e-12).all()


def accuracy(graph, name):
    table = graph.factor(name).table
    return (table["sound", "sound"] + table["cracked", "cracked"]) / 2


learnt = [accuracy(fit.graph, name) for name in INSPECTORS]
print("accuracies:", np.round(learnt, 2))
assert np.allclose(learnt, accuracies, atol=0.04)

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
left.plot(fit.history)
left.set(xlabel="step", ylabel="loss for each row", title="EM")
right.bar(INSPECTORS, learnt, label="learnt")
right.plot(INSPECTORS, accuracies, "k_", markersize=25, label="true")
right.set(xlabel="inspector", ylabel="accuracy", title="Without seeing the truth")
right.legend()
figure.savefig("tutorial11-fit.png")

# %% [markdown]
# ## Using the fit
#
# `fit.graph` is an ordinary graph. It weighs each verdict by the inspector's record, and so beats a
# vote in which all count the same.

# %%
truth = np.array([weld["truth"] == "cracked" for weld in welds])
by_model = fg.plan(fit.graph).infer_batch(rows).marginal("truth")[:, 1] > 0.5
by_vote = np.array([2 * list(row.values()).count("cracked") > len(row) for row in rows])
print(
    f"right: {np.mean(by_model == truth):.1%} by the model, {np.mean(by_vote == truth):.1%} by vote"
)
assert np.mean(by_model == truth) > np.mean(by_vote == truth)

# %% [markdown]
# ## The data can't name a hidden state
#
# Swap the meanings of "sound" and "cracked" for the truth, and the verdicts are exactly as likely.
# So a first guess that everyone lies ends in the mirror image of our fit.

# %%
mirror = models.fit_tables(network(0.5, [0.4] * 5), rows, prior=1)
print("accuracies:", np.round([accuracy(mirror.graph, name) for name in INSPECTORS], 2))
assert np.isclose(mirror.log_likelihood, fit.log_likelihood)
assert accuracy(mirror.graph, "A") < 0.1

# %% [markdown]
# A few rows with the truth filled in settle that. Larger models can also stop at a fit that is
# really worse, so try several starts: `starts=5` keeps the best of five.

# %%
checked = [row | {"truth": weld["truth"]} for row, weld in zip(rows[:20], welds, strict=False)]
settled = models.fit_tables(network(0.5, [0.4] * 5), checked + rows[20:], prior=1, starts=5)
print("accuracies:", np.round([accuracy(settled.graph, name) for name in INSPECTORS], 2))
assert accuracy(settled.graph, "A") > 0.9
