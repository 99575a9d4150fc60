"""CRF layers for PyTorch, on a chain or on any graph. They need the `torch` extra."""

from factorgraph.models.torch.chain_crf import ChainCRF
from factorgraph.models.torch.graph_crf import GraphCRF

__all__ = ["ChainCRF", "GraphCRF"]

ChainCRF.__module__ = GraphCRF.__module__ = __name__  # A saved network names its layers by this.
