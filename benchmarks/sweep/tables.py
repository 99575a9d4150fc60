"""The algebra of tables, beside pyAgrum's tensors."""

import numpy as np
import pyagrum as gum
from common import check_close

import factorgraph as fg
from sweep.cases import Work, case
from sweep.inputs import rng


def pair(count):
    """Two of our tables on so many variables of 4 states, all but one in common, and pyAgrum's."""
    graph, names = fg.FactorGraph(), [f"v{v}" for v in range(count + 1)]
    graph.add_variables(names, 4)
    variables = {name: gum.RangeVariable(name, "", 0, 3) for name in names}
    ours, theirs = [], []
    for scope in (names[:-1], names[:0:-1]):
        values = rng().uniform(0.1, 1, [4] * count)
        ours.append(graph.add_factor(scope, values).table)
        theirs.append(
            gum.Tensor(*map(variables.get, scope[::-1])).fillWith(values.ravel().tolist())
        )
    return ours, theirs


def operation(title, ours, theirs):
    @case(f"{title}, variables", 2, 9)
    def prepare(count):
        mine, other = pair(count)
        entries = (np.sort(each, axis=None) for each in (ours(*mine), theirs(*other).toarray()))
        check_close(*entries, 1e-9, title)  # Their axes may stand in another order.
        return Work(lambda: ours(*mine), "pyAgrum", lambda: theirs(*other))


operation("product", lambda a, b: a * b, lambda a, b: a * b)
operation("quotient", lambda a, b: a / b, lambda a, b: a / b)
operation("sum_out", lambda a, b: a.sum_out("v1"), lambda a, b: a.sumOut(["v1"]))
operation("max_out", lambda a, b: a.max_out("v1"), lambda a, b: a.maxOut(["v1"]))
operation("reduce", lambda a, b: a.reduce({"v1": 2}), lambda a, b: a.extract({"v1": 2}))
operation("normalize", lambda a, b: a.normalize(), lambda a, b: gum.Tensor(a).normalize())


@case("to_pandas, variables", 2, 6)
def to_pandas(count):
    (ours, _), (theirs, _) = pair(count)
    return Work(ours.to_pandas, "pyAgrum", theirs.topandas)
