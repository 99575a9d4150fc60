"""The engines, and the table that finds them by name."""

import pkgutil
import typing

if typing.TYPE_CHECKING:
    from factorgraph.engines.base import Engine

# One line for each, in the order that `compare` lists them.
_ADDRESSES = [
    "enumerate:Enumeration",
    "messages.chain:Chain",
    "messages.tree:Tree",
    "junction_tree.elimination:Elimination",
    "junction_tree.shafer_shenoy:ShaferShenoy",
    "junction_tree.hugin:Hugin",
    "junction_tree.conditioning:Conditioning",
    "search.engine:Search",
    "graph_cut.engine:GraphCut",
    "messages.loopy:Loopy",
    "gibbs.engine:Gibbs",
]

ENGINES: "dict[str, type[Engine]]" = {
    engine.name: engine
    for engine in (pkgutil.resolve_name(f"{__name__}.{address}") for address in _ADDRESSES)
}
