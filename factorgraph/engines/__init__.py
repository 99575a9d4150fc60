"""The engines, one file each, and the table that finds them by name."""

from factorgraph.engines.approximate.loopy import Loopy
from factorgraph.engines.base import Engine
from factorgraph.engines.exact.chain import Chain
from factorgraph.engines.exact.conditioning import Conditioning
from factorgraph.engines.exact.elimination import Elimination
from factorgraph.engines.exact.enumeration import Enumeration
from factorgraph.engines.exact.hugin import Hugin
from factorgraph.engines.exact.shafer_shenoy import ShaferShenoy
from factorgraph.engines.exact.tree import Tree

_ALL = (Enumeration, Chain, Tree, Elimination, ShaferShenoy, Hugin, Conditioning, Loopy)
ENGINES: dict[str, type[Engine]] = {engine.name: engine for engine in _ALL}
