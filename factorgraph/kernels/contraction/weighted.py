"""Weighted mini-buckets on the interpreter: what happens to a table once its step has made it.

Liu and Ihler (2011), "Bounding the partition function using Hölder's inequality". Where a bucket is
split into mini-buckets with the products f_r, and weights w_r that add up to 1,

    sum_x prod_r f_r  <=  prod_r (sum_x f_r ** (1 / w_r) * shift_r) ** w_r

for any *shifts* with prod_r shift_r ** w_r = 1. The same holds with max in place of each sum. The
bound is tightest where the mini-buckets' beliefs agree on the variables that they all have.
"""

from __future__ import annotations

from typing import Annotated, NamedTuple

import numpy as np

from factorgraph.kernels.contraction.interpreter import run, settle
from factorgraph.kernels.contraction.program import LOGS, ONES, Memory, Program, Scratch, to_logs
from factorgraph.kernels.jit import inlined, kernel, viewing
from factorgraph.kernels.semirings import LOG_SUM, MAX, extremes, fill
from factorgraph.kernels.simd import WIDTH, above, exp, load, log, maximum, splat, store, total
from factorgraph.util.arrays import Flags, FloatMatrix, Floats, IntMatrix, Ints, Ragged, Records

NOTHING, TO_INVERSE_WEIGHT, TO_WEIGHT, MATCH, ADD_ENTROPY, SUBTRACT_ENTROPY = range(6)
"""The actions. The first two after NOTHING raise the table to a power."""

SHARE = np.dtype(  # a mini-bucket that shares its variable with others
    [
        ("first", np.int64),  # those of one variable are numbered from `first` to `end`
        ("end", np.int64),
        ("size", np.int64),  # of that variable
        ("shift", np.int64),  # this and the next two are tables
        ("marginal", np.int64),  # its belief, summed down to the scope of the shift
        ("downward", np.int64),  # what the latest pass down gave it
        ("weight", np.float64),
        ("entropy", np.float64),  # of the variable given the rest of the mini-bucket
        ("pace", np.float64),  # the share of the way to agreement that its shift goes
        ("discord", np.float64),  # in the first: how far the marginals were from agreeing
    ]
)

_DEEPEST = 1e5  # nats; a larger shift could round the tables' own entries away


class Actions(NamedTuple):
    """For each step: whether it maximises, what is done after it, and for which of the `shares`."""

    maximises: Flags
    kinds: Ints
    owners: Ints
    shares: Annotated[Records, SHARE]


@kernel
def run_weighted(
    program: Program, memory: Memory, scratch: Scratch, todo: Ints, actions: Actions
) -> None:
    """As `interpreter.run`, with the actions."""
    for i in range(len(todo)):
        run(program, memory, scratch, todo[i : i + 1], actions.maximises)
        kind, maximise = actions.kinds[todo[i]], actions.maximises[todo[i]]
        if kind == NOTHING:
            continue
        t = program.operands[program.steps[todo[i]]["first"]]["table"]
        share = actions.shares[actions.owners[todo[i]]]
        if kind == MATCH:
            _match(memory, actions.shares[share["first"] : share["end"]], maximise)
        elif kind in (ADD_ENTROPY, SUBTRACT_ENTROPY):
            share["entropy"] += _entropy(memory, t) * (1 if kind == ADD_ENTROPY else -1)
        else:
            _raise(memory, t, share["weight"] ** (1 if kind == TO_WEIGHT else -1), maximise)


@kernel
def reweight(memory: Memory, shares: Annotated[Records, SHARE], weights: Floats) -> None:
    """Take new weights, and keep what each shift and each downward table stands for."""
    for r in range(len(shares)):
        if weights[r] != shares[r]["weight"]:
            _raise(memory, shares[r]["shift"], shares[r]["weight"] / weights[r], False)
            _raise(memory, shares[r]["downward"], shares[r]["weight"] / weights[r], False)
        shares[r]["weight"], shares[r]["entropy"] = weights[r], 0.0


@viewing
def _cells_of(memory: Memory, t: int) -> Floats:
    table = memory.tables[t]
    return memory.arena[table["address"] : table["address"] + table["cells"]]


@inlined
def _settle_logs(memory: Memory, t: int, maximise: bool) -> None:
    cells = _cells_of(memory, t)
    low, high = extremes(cells, 0, len(cells), -np.inf)
    settle(memory, t, MAX if maximise else LOG_SUM, low, high)


@inlined
def _raise(memory: Memory, t: int, power: float, maximise: bool) -> None:
    if memory.tables[t]["form"] != ONES:
        to_logs(memory, t)
        logs = _cells_of(memory, t)
        for i in range(len(logs)):
            logs[i] *= power
        memory.tables[t]["scale"] *= power
        _settle_logs(memory, t, maximise)


@inlined
def _match(memory: Memory, shares: Records, maximise: bool) -> None:
    """Move each marginal towards their weighted geometric mean.

    A state that one of them gives no weight is impossible, so it gets none in any.
    """
    shares[0]["discord"] = _discord(memory, shares)
    for share in shares:
        shift = memory.tables[share["shift"]]
        if shift["form"] == ONES:
            shift["form"] = LOGS
            fill(memory.arena, shift["address"], shift["cells"], 0.0)
        to_logs(memory, share["shift"])
        logs, marginal = _cells_of(memory, share["shift"]), _cells_of(memory, share["marginal"])
        pace = min(2 * share["pace"], 1.0)
        _level_columns(marginal, share["size"], 1 - share["pace"] / pace, maximise)
        for i in range(len(logs)):
            moved = logs[i] - pace * max(marginal[i], -_DEEPEST)
            logs[i] = moved if marginal[i] > -np.inf else -np.inf
    mean = _cells_of(memory, shares[0]["marginal"])
    fill(mean, 0, len(mean), 0.0)
    for share in shares:
        logs, weight = _cells_of(memory, share["shift"]), share["weight"]
        for i in range(len(logs)):
            mean[i] += weight * logs[i]
    for share in shares:
        logs = _cells_of(memory, share["shift"])
        for i in range(len(logs)):
            logs[i] = logs[i] - mean[i] if mean[i] > -np.inf else -np.inf
        memory.tables[share["shift"]]["scale"] = 0.0
        _settle_logs(memory, share["shift"], maximise)


@inlined
def _level_columns(logs: Floats, rows: int, share: float, maximise: bool) -> None:
    """Take this share of its log total from each column. A column of zeros stays as it is."""
    columns = len(logs) // rows
    for i in range(0, columns, WIDTH):
        peak, mass, left = splat(-1e308), splat(0.0), columns - i
        for at in range(i, len(logs), columns):
            peak = maximum(peak, load(logs, at, left, 0.0))
        if not maximise:
            for at in range(i, len(logs), columns):
                mass = mass + exp(load(logs, at, left, 0.0) - peak)
            peak = peak + log(maximum(mass, splat(1.0)))
        for at in range(i, len(logs), columns):
            store(logs, at, left, load(logs, at, left, 0.0) - splat(share) * peak)


@inlined
def _discord(memory: Memory, shares: Records) -> float:
    """The gap in Hölder's inequality for their marginals, which it leaves as logs."""
    count, gap = memory.tables[shares[0]["marginal"]]["cells"], 0.0
    for share in shares:
        to_logs(memory, share["marginal"])
        logs, mass = _cells_of(memory, share["marginal"]), splat(0.0)
        for i in range(0, count, WIDTH):
            mass = mass + exp(load(logs, i, count - i, -np.inf))
        gap += share["weight"] * np.log(total(mass))
    mass = splat(0.0)
    for i in range(0, count, WIDTH):
        mean = splat(0.0)
        for share in shares:
            logs = _cells_of(memory, share["marginal"])
            mean = mean + splat(share["weight"]) * load(logs, i, count - i, -np.inf)
        mass = mass + exp(mean)
    return float(gap - np.log(total(mass)))


@inlined
def _entropy(memory: Memory, t: int) -> float:
    """Of the table once it is normalised."""
    cells, is_logs = _cells_of(memory, t), memory.tables[t]["form"] == LOGS
    mass = terms = zero = splat(0.0)
    for i in range(0, len(cells), WIDTH):
        x = load(cells, i, len(cells) - i, -np.inf if is_logs else 0.0)
        p = exp(x) if is_logs else x
        mass, terms = mass + p, terms + above(p, zero, p * (x if is_logs else log(x)), zero)
    return float(np.log(total(mass)) - total(terms) / total(mass)) if total(mass) > 0 else 0.0


@kernel
def rate_states(
    memory: Memory,
    scopes: Ragged,
    sizes: Ints,
    read: Ints,
    sent: Ints,
    rows: IntMatrix,
    gains: FloatMatrix,
) -> None:
    """How each state of a bucket's variable changes the bound, in each row of later states.

    That is the tables that its mini-buckets `read`, less the messages that they `sent`. The
    variable is the first axis of the former, and the latter lack it.
    """
    size = gains.shape[1]
    gains[:] = 0.0
    for i in range(len(read) + len(sent)):
        is_read = i < len(read)
        t = read[i] if is_read else sent[i - len(read)]
        to_logs(memory, t)
        table = memory.tables[t]
        logs = (memory.arena if t >= memory.factors else memory.logs)[table["address"] :]
        later = scopes.items[scopes.ptr[t] + is_read : scopes.ptr[t + 1]]
        stride, sign = (table["cells"] // size, 1.0) if is_read else (0, -1.0)
        for r in range(len(rows)):
            row, cell = rows[r], 0
            for v in later:
                cell = cell * sizes[np.uint64(v)] + row[np.uint64(v)]
            for s in range(size):
                entry = logs[np.uint64(cell + s * stride)] + table["scale"]
                gains[r, s] = gains[r, s] + sign * entry if entry > -np.inf else -np.inf
