"""Build discrete factor graphs, see them, and compare exact inference variants."""

import pkgutil
import typing

# In a clone's root this folder hides an installed copy, which is where `models` and `viz` are.
__path__ = pkgutil.extend_path(__path__, __name__)
__version__ = "0.3.0"

from factorgraph import _pickling, constraints
from factorgraph._pickling import old_names as _old_names
from factorgraph.comparing.report import Comparison
from factorgraph.errors import (
    EngineError,
    EvidenceError,
    FactorGraphError,
    FactorGraphWarning,
    FormatError,
    ImpossibleEvidence,
    ModelError,
    TooExpensive,
)
from factorgraph.graph.assignments import Assignment, Samples
from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.graph.table import Table
from factorgraph.graph.views import Factor, FactorGroup, Variable
from factorgraph.inference.bounds import Bounds
from factorgraph.io.registry import read, read_evidence, write
from factorgraph.util.lazy import on_first_use as _on_first_use

_old_names.install()
_pickling.publish(__name__, [read, read_evidence, write])

# Numba is slow to import, so what needs it loads on first use.
_ON_FIRST_USE = {
    "Batch": "inference.batch",
    "ChainPosterior": "chain_arrays.posterior",
    "infer_chain": "chain_arrays.posterior",
    "compare": "comparing.compare",
    "infer": "inference.entry_points",
    "plan": "inference.entry_points",
    "Plan": "inference.plans",
    "Posterior": "inference.posterior",
    "Step": "engines.trace",
}

if typing.TYPE_CHECKING:
    from factorgraph.chain_arrays.posterior import ChainPosterior, infer_chain
    from factorgraph.comparing.compare import compare
    from factorgraph.engines.trace import Step
    from factorgraph.inference.batch import Batch
    from factorgraph.inference.entry_points import infer, plan
    from factorgraph.inference.plans import Plan
    from factorgraph.inference.posterior import Posterior
else:
    __getattr__, __dir__ = _on_first_use(globals(), __name__, _ON_FIRST_USE)

__all__ = [
    "Assignment",
    "Batch",
    "Bounds",
    "ChainPosterior",
    "Comparison",
    "EngineError",
    "EvidenceError",
    "Factor",
    "FactorGraph",
    "FactorGraphError",
    "FactorGraphWarning",
    "FactorGroup",
    "FormatError",
    "ImpossibleEvidence",
    "ModelError",
    "Plan",
    "Posterior",
    "Samples",
    "Step",
    "Table",
    "TooExpensive",
    "Variable",
    "compare",
    "constraints",
    "infer",
    "infer_chain",
    "plan",
    "read",
    "read_evidence",
    "write",
]
