"""Names and labels as pandas indexes. pandas is optional, so it is imported on first use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from factorgraph.util.arrays import Ints


def as_index(labels: Sequence[Any], name: Any = None) -> Any:
    """Each label stays what it is: a tuple is one label, and 1 beside 2.5 is still an int."""
    import pandas as pd

    dtype = object if len({*map(type, labels)}) > 1 else None
    return pd.Index(list(labels), dtype=dtype, name=name, tupleize_cols=False)


def as_multi_index(
    levels: Sequence[Sequence[Any]], codes: Sequence[Ints], names: Sequence[Any]
) -> Any:
    """Entry i has the label `levels[k][codes[k][i]]` at level k."""
    import pandas as pd

    return pd.MultiIndex(list(map(as_index, levels)), codes, names=list(names))
