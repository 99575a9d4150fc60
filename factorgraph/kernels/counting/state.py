"""All that a search holds, so that it can stop after any step and go on later.

States are numbered through all variables, as in `FlatGraph.unary`. Weights are logs.
"""

from __future__ import annotations

from operator import itemgetter
from typing import Annotated, Any, NamedTuple, TypeAlias

import numpy as np

from factorgraph.util.arrays import Floats, Ints, Records

Record: TypeAlias = Any  # of one of the types below

NONE = -1


def record_type(*, ints: str = "", shorts: str = "", floats: str = "") -> np.dtype[Any]:
    """Python can read its fields as attributes too, as kernels do, and faster than `np.record`'s.

    No field may hide an attribute of NumPy's scalars, such as `size`.
    """
    kinds = {"f8": floats, "i8": ints, "i4": shorts}
    fields = [(name, kind) for kind, names in kinds.items() for name in names.split()]
    scalar = type("Record", (np.void,), {name: _field(name) for name, _ in fields})
    return np.dtype((scalar, fields), align=True)


def _field(name: str) -> property:
    return property(itemgetter(name), lambda record, value: record.__setitem__(name, value))


VARIABLE = record_type(
    shorts="first states left fixed_at value first_use end_use degree owner plain group "
    "same_as implied_by implied",
    ints="seen_in",
    floats="priority activity",
)
"""Of its `states` from `first` on, `left` are possible. The removal at `fixed_at` in the trail left
only `value`. `degree` tables still depend on it, and `owner` is the label of its component. It is
`plain` if its possible states have equal unary weights. Probing finds that it is the `same_as` a
literal, and that the first state of the variable `implied_by` fixes it to the state `implied`."""

STATE = record_type(shorts="variable removed_at level reason watcher marked")
"""`level` is the place in the trail of the last decision before the removal. `watcher` starts the
list of the clauses that watch the state."""

TABLE = record_type(ints="axes residual first end form slots seen_in")
"""Its scope is `scopes[first:end]`. Bit i of `axes` says that it still depends on the i-th.
Tables of equal shape have the same `form`."""

USE = record_type(shorts="table axis slot")
"""A variable's place in a table, and where a residual of that table has the variable's moves."""

CHANGE = record_type(ints="table before after")
"""A table went from one residual to another."""

GROUP = record_type(ints="parent waiting count component")
"""Variables known to be connected, of which `waiting` have neighbours not yet looked at."""

COMPONENT = record_type(ints="low high first end count label entry")
"""Its key is (`low`, `high`). Its `count` variables are those in `members[first:end]` that are not
fixed and whose owner is `label`. `entry` is its place in the cache, once it is solved."""

FRAME = record_type(
    ints="component variable next_state decided last_branch level trail changes members "
    "first_child next_child unsolved entries branches items inferences",
    floats="total product",
)
"""A component being solved: the `total` of the branches done, and the `product` so far of the one
under way. Fields named after a stack have its height when that branch began."""

ENTRY = record_type(ints="low high next last_branch", floats="value")
"""A solved component. If nodes are kept, it is also a node: the sum of a list of branches."""

BRANCH = record_type(ints="first end previous", floats="weight")
"""The product of `items[first:end]`: a state s stands as s, and a node n as ~n."""

LESSON = record_type(ints="clause state guard")
"""A learned clause that forces `state` for as long as `guard` stays removed."""

REGISTERS = record_type(
    ints="step work pause depth level stamp keeps_nodes window trail propagated changes absorbed "
    "words wanted members components entries branches items queue lone conflict low high count "
    "clause_words clauses most_clauses conflicts inferences lessons admitted decisions "
    "wanted_use wanted_state probing probed probes_left tried_use tried_row trials_left "
    "started resumed_use",
    floats="bump activity_weight degree_weight",
)
"""The scalars. One named after an array says how much of that is in use.

`low`, `high` and `count` describe what is left of the component being split. `stamp` counts splits,
for the marks in `seen_in`. `conflict` is a variable with no state left, or ~c for a clause.
`inferences` counts what learned clauses have pruned. `wanted` is the length that `words` needs,
and `wanted_use` with `wanted_state` names a move that is missing. Propagation then goes on from
`resumed_use`, since starting the variable's uses again would be quadratic in its degree.
"""

TRYING_STATE, TRYING_ROW = 1, 2
"""What `probing` is while the second frame holds a probe, or a trial for shortening."""


class CountState(NamedTuple):
    at: Annotated[Record, REGISTERS]
    variables: Annotated[Records, VARIABLE]
    states: Annotated[Records, STATE]
    unary: Floats
    tables: Annotated[Records, TABLE]
    scopes: Ints
    uses: Annotated[Records, USE]  # by variable

    words: Ints  # residuals and moves
    cells: Floats  # the same memory
    residual_buckets: Ints

    trail: Ints  # the states removed, in order
    changes: Annotated[Records, CHANGE]
    frames: Annotated[Records, FRAME]
    components: Annotated[Records, COMPONENT]
    members: Ints

    queue: Ints  # variables from which to look for components
    lone: Ints  # variables that one table alone may depend on
    groups: Annotated[Records, GROUP]

    clause_words: Ints
    lessons: Annotated[Records, LESSON]
    causes: Ints

    entries: Annotated[Records, ENTRY]
    buckets: Ints
    branches: Annotated[Records, BRANCH]
    items: Ints
