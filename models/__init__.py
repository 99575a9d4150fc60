"""Builders of common graphs, and models that learn their factors."""

from factorgraph import _pickling
from factorgraph._pickling import old_names as _old_names
from factorgraph.graph.kinds.noisy_max import NoisyMax
from factorgraph.graph.kinds.noisy_or import NoisyOr
from factorgraph.models.builders.bayes_net import bayesian_network
from factorgraph.models.builders.hmm import hidden_markov_model
from factorgraph.models.builders.ising_potts import ising, potts
from factorgraph.models.builders.parity_codes import parity_check_code
from factorgraph.models.builders.window_chain import linear_chain_window
from factorgraph.models.crf.estimator import WindowCRF
from factorgraph.models.dynamic.model import Dynamic
from factorgraph.models.learning.fit import fit_tables
from factorgraph.models.programs.program import Program
from factorgraph.models.programs.values import Value
from factorgraph.models.text.chunks import chunk_scores
from factorgraph.models.text.conll import read_conll, read_conllu
from factorgraph.models.text.tagging import word_features

__all__ = [
    "Dynamic",
    "NoisyMax",
    "NoisyOr",
    "Program",
    "Value",
    "WindowCRF",
    "bayesian_network",
    "chunk_scores",
    "fit_tables",
    "hidden_markov_model",
    "ising",
    "linear_chain_window",
    "parity_check_code",
    "potts",
    "read_conll",
    "read_conllu",
    "word_features",
]

_pickling.publish(__name__, map(globals().get, __all__))
_old_names.serve(__name__)
