# %% [markdown]
# # 8. Diagnosis
#
# A diagnosis runs from findings back to their causes. We build a small network of made-up numbers,
# and ask what a doctor would: what is it, which test should come next, and what is the answer
# resting on?
#
# ## The network
#
# Each finding is a *noisy-OR* of the diseases that can cause it. A disease that is present causes
# the finding with some probability, its *strength*. The *leak* is the chance of the finding with no
# disease at all. So a finding needs one number for each cause, and not one for each combination.

# %%
import matplotlib.pyplot as plt
import numpy as np

import factorgraph as fg
from factorgraph import models, viz

diseases = {"cold": 0.10, "flu": 0.03, "strep": 0.02, "allergy": 0.08}
findings = {
    "fever": {"cold": 0.15, "flu": 0.9, "strep": 0.7},
    "sore throat": {"cold": 0.5, "flu": 0.5, "strep": 0.95},
    "cough": {"cold": 0.6, "flu": 0.8, "allergy": 0.2},
    "sneezing": {"cold": 0.7, "allergy": 0.9},
    "throat swab": {"strep": 0.9},
}

tables = {name: ([], [1 - chance, chance]) for name, chance in diseases.items()}
for name, causes in findings.items():
    tables[name] = (list(causes), models.NoisyOr(list(causes.values()), leak=0.01, state="yes"))
g = models.bayesian_network(dict.fromkeys(tables, ("no", "yes")), tables)

# %% [markdown]
# ## What is it?
#
# A patient has a fever and a sore throat. With `query=`, only what the diseases need is solved. The
# findings that nobody has looked at are left out, as the printed plan says. In a network with
# thousands of findings, that is what makes the question easy.

# %%
seen = {"fever": "yes", "sore throat": "yes"}
p = fg.infer(g, seen, query=list(diseases))
print({name: round(p.marginal(name)["yes"], 2) for name in diseases}, p.plan, sep="\n")
assert np.isclose(p.marginal("allergy")["yes"], diseases["allergy"])

viz.plot_graph(g, p, view="network").figure.savefig("tutorial8-network.png")

# %% [markdown]
# Flu and strep are about equally likely. The allergy causes neither finding, so it has not moved.
#
# ## Which test next?
#
# *Mutual information* is how much a test is expected to tell us about a disease, before we know
# its result.

# %%
worth = p.mutual_information("strep", ["cough", "sneezing", "throat swab"])
print(worth)
assert next(iter(worth)) == "throat swab"

figure, ax = plt.subplots(figsize=(6, 2.5), layout="constrained")
ax.barh(list(worth)[::-1], list(worth.values())[::-1])
ax.set(xlabel="information about strep (nats)", title="Which test next?")
figure.savefig("tutorial8-tests.png")

# %% [markdown]
# The swab is positive. It has nothing to do with flu, and yet flu becomes far less likely, because
# strep now explains the fever. This is called *explaining away*.

# %%
later = fg.infer(g, seen | {"throat swab": "yes"})
print(f"flu: {p.marginal('flu')['yes']:.2f}, and then {later.marginal('flu')['yes']:.2f}")
assert later.marginal("flu")["yes"] < p.marginal("flu")["yes"] / 4
assert g.independent("flu", "throat swab")
assert not g.independent("flu", "throat swab", given=["fever"])

# %% [markdown]
# ## What is the answer resting on?
#
# `evidence_impact` leaves out one finding at a time. `sensitivity` tells how the answer would move
# if a number of the model were wrong: it is the slope with respect to the number's logarithm.

# %%
for finding, without in later.evidence_impact("strep").items():
    print(f"without the {finding}: p(strep) = {without['yes']:.3f}")

slope = p.sensitivity("strep", "yes", "strep")[1]
commoner = g.copy()
commoner.replace_factor("strep", [0.98, 0.02 * 1.1])
moved = fg.infer(commoner, seen).marginal("strep")["yes"] - p.marginal("strep")["yes"]
print(f"10% more strep: the slope predicts +{slope * np.log(1.1):.3f}; it is +{moved:.3f}")
assert np.isclose(moved, slope * np.log(1.1), rtol=0.05)

# %% [markdown]
# ## Seeing is not doing
#
# To *see* that there is no fever is evidence against flu. To *make* the fever go, with a pill, is
# not. `g.do` gives the graph after such an intervention.

# %%
observed = fg.infer(g, {"fever": "no"}).marginal("flu")["yes"]
treated = fg.infer(g.do({"fever": "no"})).marginal("flu")["yes"]
print(f"p(flu) with no fever: {observed:.4f} if seen, {treated:.4f} if brought about")
assert observed < treated
assert np.isclose(treated, diseases["flu"])

# %% [markdown]
# To try other findings by clicking, end a notebook cell with `viz.explore(g)`.
