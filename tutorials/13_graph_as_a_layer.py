# %% [markdown]
# # 13. Any graph as a layer
#
# On a telephone's keypad, 2 stands for a, b or c, and 3 for d, e or f. So "graph" is typed as
# 47274. We will read English words back from their keys, with a network under a CRF, and see what
# more factors gain. This needs the `torch` extra.
#
# The words are those of the manual that comes with Python. Each counts once, so no word that we
# test on has been seen in training.

# %%
import functools
import re
from pydoc_data.topics import topics

import matplotlib.pyplot as plt
import numpy as np
import torch

from factorgraph.models import linear_chain_window
from factorgraph.models.torch import GraphCRF

torch.set_num_threads(1)  # The network is too small to gain from more.
LETTERS, KEYS = "abcdefghijklmnopqrstuvwxyz", "22233344455566677778889999"
KEY_OF = torch.tensor([int(key) - 2 for key in KEYS])

words = sorted(set(re.findall(r"\b[a-z]{4,10}\b", " ".join(topics.values()))))
np.random.default_rng(0).shuffle(words)
test_words, training_words = words[:500], words[500:]
print(len(training_words), "words to train on, such as", *training_words[:4])


def batches(words):
    """(words, length) letters. A graph has one length, so the words of a batch share theirs."""
    for length in range(4, 11):
        alike = [
            [LETTERS.index(letter) for letter in word] for word in words if len(word) == length
        ]
        yield from torch.tensor(alike).split(64)


# %% [markdown]
# ## The graph
#
# We start from the window CRF of [tutorial 2](2_window_crf.py). Only its shape matters, since the
# network will give the numbers. To that we may add a factor on each three letters in a row, which
# makes a second-order chain, or a skip edge from the first letter to the last.


# %%
@functools.cache
def layer_for(length, extra):
    """The layer, and the groups of factors that it takes tables for."""
    blank = np.zeros((1, 26))
    g = linear_chain_window(np.zeros((length, 1)), np.zeros((26, 26)), offsets={0: blank})
    y = list(g.variables)
    if extra == "second order":
        g.add_log_factors([y[k : k + 3] for k in range(length - 2)], np.zeros((26, 26, 26)))
    if extra == "skip edge":
        g.add_log_factors([[y[0], y[-1]]], np.zeros((26, 26)))
    return GraphCRF(g), g.groups


print(layer_for(8, "second order")[0].plan)

# %% [markdown]
# ## The network
#
# It reads a window of three keys, and scores the letters of the middle one. A score of -inf rules
# out the letters of other keys. These scores have the batch axis. The other tables lack it, and so
# all words share them.

# %%
EXTRAS = {"chain": [], "skip edge": [(26, 26)], "second order": [(26, 26, 26)]}


class Reader(torch.nn.Module):
    def __init__(self, extra):
        super().__init__()
        self.extra = extra
        self.window = torch.nn.Sequential(
            torch.nn.Conv1d(8, 32, 3, padding=1), torch.nn.ReLU(), torch.nn.Conv1d(32, 26, 1)
        )
        self.shared = torch.nn.ParameterList(map(torch.zeros, [(26, 26), *EXTRAS[extra]]))

    def forward(self, keys):
        """The layer for words of this length, and its tables."""
        scores = self.window(torch.eye(8)[keys].mT).mT
        scores = scores.masked_fill(keys[..., None] != KEY_OF, -torch.inf)
        layer, groups = layer_for(keys.shape[1], self.extra)
        return layer, dict(zip(groups, [scores, *self.shared], strict=True))


def trained(extra, epochs=8):
    torch.manual_seed(0)
    reader, data = Reader(extra), list(batches(training_words))
    optimiser = torch.optim.Adam(reader.parameters(), lr=0.02, weight_decay=1e-3)
    for _ in range(epochs):
        for i in torch.randperm(len(data)):
            layer, tables = reader(KEY_OF[data[i]])
            loss = -layer.log_prob(tables, data[i]).sum() / 64
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    return reader


# %% [markdown]
# ## What the extra factors gain
#
# `decode` gives each word's most probable letters.


# %%
def accuracies(reader):
    """The share of the test's letters that it gets right, and of its whole words."""
    hits = []
    for letters in batches(test_words):
        layer, tables = reader(KEY_OF[letters])
        hits += layer.decode(tables) == letters
    return torch.cat(hits).float().mean().item(), np.mean([each.all() for each in hits])


readers = {extra: trained(extra) for extra in EXTRAS}
results = {extra: accuracies(reader) for extra, reader in readers.items()}
for extra, (letters, whole) in results.items():
    print(f"{extra:13} {letters:.1%} of letters, {whole:.1%} of words")

figure, axes = plt.subplots(1, 2, figsize=(8, 2.2), sharey=True, layout="constrained")
for ax, title, shares in zip(
    axes, ["letters", "words"], np.array([*results.values()]).T, strict=True
):
    ax.bar_label(ax.barh(list(results), 100 * shares), fmt="%.1f", padding=3)
    ax.set(xlim=(0, 100), xlabel=f"% of unseen {title} read right")
axes[0].invert_yaxis()
figure.savefig("tutorial13-gains.png")

assert results["second order"][1] > results["chain"][1] + 0.1
assert results["skip edge"][1] < results["chain"][1] + 0.04

# %% [markdown]
# The second order gains much: with Python 3.11's manual, 39% of the words against 24%. The network
# sees keys, but not which letters were chosen, and a pair of letters says too little about
# spelling. A triple can know "ing" and "ion".
#
# The skip edge gains nothing, since a word's first letter hardly tells its last. Yet it costs about
# as much as the second order, because it closes a loop, and each clique then has three letters.
#
# ## Labels that are partly known
#
# A state of -1 is summed over, in training too. Here we ask only how probable the first three
# letters are.

# %%
word = torch.tensor([[LETTERS.index(letter) for letter in "graph"]])
reader = readers["second order"]
layer, tables = reader(KEY_OF[word])
start = word.masked_fill(torch.arange(5) >= 3, -1)
whole, part = (layer.log_prob(tables, states).exp().item() for states in (word, start))
print(f"47274 is 'graph' with probability {whole:.3f}, and starts with 'gra' with {part:.3f}")
assert part > whole
