"""GraphCRF beside the same models in plain PyTorch: a loss and its gradient, on the CPU.

Each model is written twice. One adds logs and calls logsumexp, as is usual. The other multiplies
exponentials in matrix products and rescales at each step; that is faster, but scores that differ by
about 90 or more can underflow. Both run in float32, and autograd takes their gradients.
"""

import itertools

import numpy as np
import torch
from common import check_close, heading, race, row, turn

import factorgraph as fg
from factorgraph.models.torch import GraphCRF

BATCH = 64


class Model:
    """Unary scores for each row, and a shared table for each named list of scopes."""

    def __init__(self, count, labels, scopes):
        self.count, self.labels, self.scopes = count, labels, scopes
        self.indices = {name: torch.tensor(each).T for name, each in scopes.items()}
        self.factors = [(name, scope) for name, each in scopes.items() for scope in each]
        graph = fg.FactorGraph()
        graph.add_variables(range(count), labels)
        graph.add_factors([[v] for v in range(count)], np.ones((count, labels)), name="unary")
        for name, each in scopes.items():
            graph.add_factors(each, np.ones([labels] * len(each[0])), name=name)
        self.layer = GraphCRF(graph)

    def batch(self, dtype=torch.float32):
        shapes = {name: [self.labels] * len(each[0]) for name, each in self.scopes.items()}
        shapes["unary"] = BATCH, self.count, self.labels
        tables = {n: torch.randn(*s, dtype=dtype, requires_grad=True) for n, s in shapes.items()}
        return tables, torch.randint(self.labels, (BATCH, self.count))

    def score(self, tables, states):
        total = tables["unary"].gather(2, states[..., None]).sum((1, 2))
        for name, axes in self.indices.items():
            total = total + tables[name][tuple(states[:, axis] for axis in axes)].sum(1)
        return total


def second_order_in_logs(model, tables):
    unary = tables["unary"].unbind(1)
    step = tables["triple"] + tables["pair"]
    alpha = unary[0][:, :, None] + tables["pair"] + unary[1][:, None]
    for scores in unary[2:]:
        alpha = (alpha[..., None] + step).logsumexp(1) + scores[:, None]
    return alpha.logsumexp((1, 2))


def second_order_scaled(model, tables):
    """alpha is (this label, batch, last label), so that a step is one bmm."""
    unary, log_z = exponentials(tables["unary"])
    step = (tables["triple"] + tables["pair"]).exp().transpose(0, 1)
    alpha = unary[0] * tables["pair"].exp().T[:, None] * unary[1].T[..., None]
    totals = []
    for scores in unary[2:]:
        totals.append(alpha.detach().sum((0, 2)))
        alpha = (alpha.bmm(step) * (scores / totals[-1][:, None])).permute(2, 1, 0)
    return log_z + torch.stack(totals).log().sum(0) + alpha.sum((0, 2)).log()


def exponentials(unary):
    """Each position's, less its peak; and the sum of the peaks."""
    peaks = unary.detach().amax(2, keepdim=True)
    return (unary - peaks).exp().unbind(1), peaks.sum((1, 2))


def sweep(model):
    """For each variable after the first: its pairs with earlier ones, and those that then end."""
    last = {v: max([v, *(max(s) for _, s in model.factors if v in s)]) for v in range(model.count)}
    return [
        (
            v,
            [(name, a) for name, (a, b) in model.factors if b == v],
            [a for a in range(v) if last[a] == v],
        )
        for v in range(1, model.count)
    ]


def along(table, axis, count):
    """A pair's table, to broadcast over `count` axes of which this and the last are its own."""
    return table.reshape(len(table), *[1] * (count - axis - 2), -1)


def pairs_in_logs(model, tables):
    """alpha has an axis for each variable that a later factor still needs."""
    unary, held = tables["unary"].unbind(1), [0]
    alpha = unary[0]
    for v, pairs, ended in model.sweep:
        step = sum(along(tables[name], held.index(a), len(held) + 1) for name, a in pairs)
        alpha = alpha[..., None] + step
        if ended:
            alpha = alpha.logsumexp([1 + held.index(a) for a in ended])
        held = [a for a in held if a not in ended] + [v]
        alpha = alpha + unary[v].reshape(BATCH, *[1] * (len(held) - 1), -1)
    return alpha.flatten(1).logsumexp(1)


def pairs_scaled(model, tables):
    """A variable that ends is summed out by a matrix product, so no larger table is made."""
    unary, log_z = exponentials(tables["unary"])
    weights = {name: tables[name].exp() for name in model.scopes}
    alpha, held, totals = unary[0], [0], []
    for v, pairs, ended in model.sweep:
        totals.append(alpha.detach().flatten(1).sum(1))
        first = next((pair for pair in pairs if pair[1] in ended), None)
        if first is None:
            alpha = alpha[..., None]
        else:
            alpha = alpha.movedim(1 + held.index(first[1]), -1) @ weights[first[0]]
            held.remove(first[1])
        held.append(v)
        step = (unary[v] / totals[-1][:, None]).reshape(BATCH, *[1] * (len(held) - 1), -1)
        for name, a in pairs:
            if (name, a) != first:
                step = step * along(weights[name], held.index(a), len(held))
        alpha = alpha * step
        if others := [1 + i for i, a in enumerate(held) if a in ended]:
            alpha, held = alpha.sum(others), [a for a in held if a not in ended]
    return log_z + torch.stack(totals).log().sum(0) + alpha.flatten(1).sum(1).log()


def chain(length, reach):
    return [list(range(k, k + reach)) for k in range(length - reach + 1)]


def pairwise(count, labels, scopes):
    model = Model(count, labels, scopes)
    model.sweep = sweep(model)
    return model, pairs_in_logs, pairs_scaled


def second_order(length, labels):
    model = Model(length, labels, {"pair": chain(length, 2), "triple": chain(length, 3)})
    return model, second_order_in_logs, second_order_scaled


def skip_chain(length, labels, skips):
    return pairwise(length, labels, {"pair": chain(length, 2), "skip": skips})


def grid(side, labels):
    cells = list(itertools.product(range(side), repeat=2))
    across = [[side * r + c, side * r + c + 1] for r, c in cells if c + 1 < side]
    down = [[side * r + c, side * (r + 1) + c] for r, c in cells if r + 1 < side]
    return pairwise(side**2, labels, {"across": across, "down": down})


MODELS = {
    "second order, 30 positions, 8 labels": lambda: second_order(30, 8),
    "30 positions, 8 labels, 3 skips that overlap": lambda: skip_chain(
        30, 8, [[2, 17], [7, 22], [12, 27]]
    ),
    "the same with 3 skips one after another": lambda: skip_chain(
        30, 8, [[1, 8], [11, 18], [21, 28]]
    ),
    "6 x 6 grid, 3 labels": lambda: grid(6, 3),
    "second order, 12 positions, 26 labels": lambda: second_order(12, 26),
    "10 x 10 grid, 2 labels": lambda: grid(10, 2),
}


def stepping(log_prob):
    def step(given):
        loss = -log_prob(*given).mean()
        gradients = torch.autograd.grad(loss, list(given[0].values()))
        return [loss.detach(), *gradients]

    return step


def torch_graphs():
    torch.manual_seed(0)
    columns = "model", "GraphCRF", "in logs", "speed-up", "rescaled", "speed-up"
    heading(f"A forward and backward step at batch {BATCH}", *columns)
    for title, make in MODELS.items():
        model, *peers = make()
        batches, ours, cells = [model.batch() for _ in range(4)], stepping(model.layer.log_prob), []
        for log_z in peers:
            theirs = stepping(lambda t, states, f=log_z, m=model: m.score(t, states) - f(m, t))
            precise = model.batch(torch.float64)
            for pair in zip(ours(precise), theirs(precise), strict=True):
                check_close(*pair, 1e-10, title)
            cells += race(turn(ours, batches), turn(theirs, batches), rounds=21).cells()
        row(title, *cells[:3], *cells[4:])
