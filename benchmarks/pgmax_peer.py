"""PGMax's side of the loopy benchmark. It runs in PGMax's own environment."""

import sys
from pathlib import Path

import jax
import numpy as np
from common import timed
from pgmax import fgraph, fgroup, infer, vgroup

folder = Path(sys.argv[1])
problem = np.load(folder / "problem.npz")
count, states = problem["unary"].shape
variables = vgroup.NDVarArray(num_states=states, shape=(count,))
graph = fgraph.FactorGraph(variable_groups=variables)
scopes = [[variables[a], variables[b]] for a, b in problem["pairs"].tolist()]
graph.add_factors(fgroup.PairwiseFactorGroup(scopes, log_potential_matrix=problem["tables"]))
solver = infer.build_inferer(graph.bp_state, backend="bp")


@jax.jit
def marginals(arrays):
    arrays = solver.run(arrays, num_iters=50, damping=0.5, temperature=1.0)
    return infer.get_marginals(solver.get_beliefs(arrays))[variables]


start = solver.init(evidence_updates={variables: problem["unary"]})
np.save(folder / "marginals.npy", np.asarray(marginals(start)))
for _ in sys.stdin:  # each line asks for a turn
    print(timed(lambda: np.asarray(marginals(start)))[0], flush=True)
