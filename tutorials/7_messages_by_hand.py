# %% [markdown]
# # 7. Message passing by hand
#
# A `Table` multiplies and sums by the names of its variables. That is all it takes to pass messages
# yourself, so here we do, and check each step against the library.
#
# Three friends pass on a rumour. Each repeats what they heard, but not always correctly.

# %%
import math

import numpy as np

import factorgraph as fg
from factorgraph import viz

g = fg.FactorGraph()
g.add_variables(["truth", "ann", "bob", "cat"], ["no", "yes"])
prior = g.add_factor(["truth"], [0.7, 0.3], name="prior").table
sees = g.add_factor(["truth", "ann"], [[0.9, 0.1], [0.2, 0.8]], name="sees").table
tells_bob = g.add_factor(["ann", "bob"], [[0.8, 0.2], [0.1, 0.9]], name="tells Bob").table
tells_cat = g.add_factor(["ann", "cat"], [[0.6, 0.4], [0.3, 0.7]], name="tells Cat").table

evidence = {"bob": "yes", "cat": "no"}
p = fg.infer(g, evidence)
viz.plot_graph(g, p).figure.savefig("tutorial7-graph.png")

# %% [markdown]
# ## The slow way
#
# Multiply all the tables, keep the cells that agree with the evidence, and sum out the rest. The
# product doubles with every variable, so this only works on tiny models.

# %%
joint = prior * sees * tells_bob * tells_cat
slow = joint.reduce(evidence).sum_out("ann").normalize()
print(slow)
assert np.allclose(slow, p.marginal("truth"))

# %% [markdown]
# ## Messages towards the root
#
# A *message* sums up what one side of the graph says about a variable. There are two rules.
#
# - A variable multiplies the messages that it has received, and sends that on.
# - A factor multiplies its table by what it has received, and sums out those variables.
#
# We start at the leaves. Bob and Cat are observed, so their factors just pick a column.

# %%
from_bob = tells_bob.reduce(evidence)
from_cat = tells_cat.reduce(evidence)
from_ann = from_bob * from_cat
to_truth = (sees * from_ann).sum_out("ann")

belief = prior * to_truth
print(to_truth, belief.normalize(), sep="\n")
assert np.allclose(belief.normalize(), slow)

# %% [markdown]
# No table had more than two variables. Before it is normalised, the belief adds up to Z, which here
# is the probability of the evidence.

# %%
z = float(belief.sum_out("truth"))
print(f"p(evidence) = {z:.4f}")
assert math.isclose(math.log(z), p.log_z())

# %% [markdown]
# ## Messages back
#
# For Ann's marginal we need just one more message, from the root. A message never includes what
# came from its receiver, or that evidence would count twice. So `truth` sends only its prior.

# %%
to_ann = (sees * prior).sum_out("truth")
print((to_ann * from_bob * from_cat).normalize())
assert np.allclose((to_ann * from_bob * from_cat).normalize(), p.marginal("ann"))

# %% [markdown]
# ## The best explanation
#
# Take maxima in place of sums, and the same messages find the MAP. Choose the root's best state,
# and then walk back, choosing each variable's best state given the choices so far.

# %%
best = (prior * (sees * from_ann).max_out("ann")).argmax()
best |= (sees * from_ann).reduce(best).argmax()
print(best)
assert best | evidence == dict(p.map())

# %% [markdown]
# ## Any tree
#
# The two rules make a short recursive function. `fg.compare` takes it as an engine of your own, and
# checks it against ours.


# %%
class MyMessages:
    def __init__(self, graph, evidence):
        self.tables = [factor.table.reduce(evidence) for factor in graph.factors]
        self.names = [name for name in graph.variables if name not in evidence]

    def from_variable(self, name, receiver=None):
        senders = [t for t in self.tables if name in t.scope and t is not receiver]
        return math.prod(self.from_factor(table, name) for table in senders)

    def from_factor(self, table, receiver):
        senders = [name for name in table.scope if name != receiver]
        received = math.prod(self.from_variable(name, table) for name in senders)
        return (table * received).sum_out(senders)

    def marginals(self):
        return {name: self.from_variable(name).normalize() for name in self.names}


report = fg.compare(g, evidence, engines=["tree", MyMessages])
print(report)
assert report.agree

# %% [markdown]
# This function works each message out again for every marginal, and on a cycle it would never
# return. [`factorgraph.textbook`](../factorgraph/textbook.py) has versions that mend both, in the
# same style.
