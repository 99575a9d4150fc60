# %% [markdown]
# # 9. A dynamic model
#
# A dynamic model repeats one step through time. Ours is a pump that wears out. Its wear is hidden,
# and all that we have is a daily reading of its noise.
#
# ## Two small graphs
#
# One graph describes the first day, and another the step from any day to the next. `previous` says
# which variable of the step stands for yesterday.

# %%
import matplotlib.pyplot as plt
import numpy as np

import factorgraph as fg
from factorgraph import models, viz

WEAR, NOISE = ["good", "worn", "failing"], ["quiet", "humming", "rattling"]

first, step = fg.FactorGraph(), fg.FactorGraph()
step.add_variable("wear before", WEAR)
for day in (first, step):
    day.add_variable("wear", WEAR)
    day.add_variable("noise", NOISE)
    day.add_factor(["wear", "noise"], [[0.8, 0.15, 0.05], [0.3, 0.55, 0.15], [0.1, 0.3, 0.6]])
first.add_factor(["wear"], [1, 0, 0])
step.add_factor(["wear before", "wear"], [[0.93, 0.07, 0], [0, 0.92, 0.08], [0, 0, 1]])
pump = models.Dynamic(first, step, previous={"wear before": "wear"})

# %% [markdown]
# `unroll` gives an ordinary graph, whose variables are `(name, day)`.

# %%
viz.plot_graph(pump.unroll(4)).figure.savefig("tutorial9-unrolled.png")

# %% [markdown]
# ## Filtering: what is the state now?
#
# A filter takes one reading at a time, and keeps only its belief about the present. So its
# thousandth day costs no more than its first. A missing reading, `?` here, is passed as `None`.

# %%
letters = {"q": "quiet", "h": "humming", "r": "rattling", "?": None}
readings = [letters[letter] for letter in "qqqhqqqqhqhhq??hhhqhrhrrhrr"]

f = pump.filter()
filtered = []
for reading in readings:
    f.update({"noise": reading})
    filtered.append(np.asarray(f.marginal("wear")))
print(f.marginal("wear"))

# %% [markdown]
# ## Smoothing: what was the state then?
#
# With hindsight, later readings tell about earlier days too. For that, infer on the unrolled graph.
# On the last day there is no hindsight, so the two agree.

# %%
days = range(len(readings))
p = fg.infer(pump.unroll(len(days)), {("noise", t): readings[t] for t in days})
smoothed = p.marginal_array([("wear", t) for t in days])
assert np.allclose(smoothed[-1], filtered[-1])
assert np.isclose(p.log_z(), f.log_z())

figure, axes = plt.subplots(2, figsize=(7, 4.5), sharex=True, layout="constrained")
for ax, beliefs, title in zip(
    axes, (filtered, smoothed), ("At the time", "With hindsight"), strict=True
):
    ax.stackplot(days, np.transpose(beliefs), labels=WEAR, colors=["#0072B2", "#F0E442", "#D55E00"])
    ax.set(title=title, ylabel="probability", xlim=(0, days[-1]), ylim=(0, 1))
axes[1].set(xlabel="day")
figure.legend(*axes[1].get_legend_handles_labels(), loc="outside right center")
figure.savefig("tutorial9-beliefs.png")

# %% [markdown]
# The MAP is the likeliest whole history. The model says that a pump never mends itself, so no such
# history goes back from worn to good.

# %%
history = [WEAR.index(p.map()["wear", t]) for t in days]
print("worn from day", history.index(1), "and failing from day", history.index(2))
assert history == sorted(history)

# %% [markdown]
# ## Prediction: what will it be?
#
# `predict` looks ahead without moving the filter. Here is the outlook after the first twelve days.

# %%
f = pump.filter()
for reading in readings[:12]:
    f.update({"noise": reading})
risks = [f.predict(ahead)["wear"]["failing"] for ahead in (1, 7, 30)]
print("p(failing) in a day, a week and a month:", np.round(risks, 2))
assert risks == sorted(risks)

# %% [markdown]
# We gave the tables ourselves. [`fit_tables`](../docs/guide/learning.md#sequences) learns them from
# sequences of readings.
