"""The kinds of factor that are not dense tables, and the table that finds them by name."""

from factorgraph.graph.kinds.base import Kind
from factorgraph.graph.kinds.fold import Fold
from factorgraph.graph.kinds.noisy_max import NoisyMaxKind
from factorgraph.graph.kinds.noisy_or import NoisyOrKind
from factorgraph.graph.kinds.sparse import Function, Sparse
from factorgraph.graph.kinds.total import Total

KINDS: dict[str, type[Kind]] = {
    kind.name: kind for kind in (Sparse, Function, Fold, Total, NoisyMaxKind, NoisyOrKind)
}
