"""Both layers under PyTorch's compilers and transforms."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import factorgraph as fg

torch = pytest.importorskip("torch")

from factorgraph.models.torch import ChainCRF, GraphCRF  # noqa: E402


def ring(strength=1.0):
    graph = fg.FactorGraph()
    graph.add_variables(range(5), 3)
    graph.add_factors([[v] for v in range(5)], np.ones((5, 3)), name="unary")
    graph.add_factors([[v, v + 1] for v in range(4)], np.ones((3, 3)), name="pair")
    graph.add_log_factor([0, 4], strength * np.eye(3))
    return graph


class Tagger(torch.nn.Module):
    def __init__(self, strength=1.0):
        super().__init__()
        self.linear, self.pair = torch.nn.Linear(4, 3), torch.nn.Parameter(torch.randn(3, 3))
        self.chain = ChainCRF(3, allowed_first=[True, True, False])
        self.ring = GraphCRF(ring(strength))

    def forward(self, x, labels):
        scores = self.linear(x).tanh()
        tables, mask = {"unary": scores, "pair": self.pair}, labels >= 0
        logs = self.ring.log_prob(tables, labels) + 0.1 * self.ring.log_z(tables)
        loss = (logs * x[:, 0, 0]).sum() - self.chain(scores, labels, mask, reduction="token_mean")
        marginals = self.ring.marginals(tables), self.chain.marginals(scores, lengths=mask.sum(1))
        return loss, *marginals, self.ring.decode(tables)


def batch(count):
    labels = torch.randint(2, (count, 5))
    labels[0, -1] = -1
    return torch.randn(count, 5, 4), labels


def step(network, tagger, given):
    loss, *rest = network(*given)
    return loss, *rest, *torch.autograd.grad(loss, list(tagger.parameters()))


def check_compiled(backend):
    """Two layers share the compiled code, and each must keep its own graph."""
    torch.manual_seed(0)
    for tagger in (Tagger(1.0), Tagger(-2.0)):
        network = torch.compile(tagger, fullgraph=True, backend=backend)
        for given in (batch(2), batch(3), batch(9)):
            torch.testing.assert_close(step(network, tagger, given), step(tagger, tagger, given))
    scores = torch.randn(2, 3, 3)
    for options in ({}, {"lengths": [3, 1]}):
        decode = torch.compile(tagger.chain.decode, fullgraph=True, backend=backend)
        assert decode(scores, **options) == tagger.chain.decode(scores, **options)
    mask = torch.tensor([[1, 0, 1], [0, 1, 0]])
    decode = torch.compile(tagger.chain.decode, backend=backend)
    assert decode(scores, mask) == tagger.chain.decode(scores, mask)


@pytest.mark.heavy
def test_a_network_compiles_whole_and_gives_the_eager_values_in_a_new_process():
    code = "import test_operators; test_operators.check_compiled('aot_eager')"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=Path(__file__).parent, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.heavy
def test_bad_values_get_our_error_in_compiled_code():
    log_z = torch.compile(GraphCRF(ring()).log_z, fullgraph=True, backend="aot_eager")
    with pytest.raises(fg.ModelError, match=r"'unary'.*row 0.*NaN"):
        log_z({"unary": torch.full((2, 5, 3), torch.nan)})


@pytest.mark.heavy
def test_an_exported_network_reads_new_inputs():
    tagger, given, rows = Tagger(), batch(5), ({0: torch.export.Dim("rows")},) * 2
    program = torch.export.export(tagger, batch(2), dynamic_shapes=rows, strict=False)
    exported = program.module()
    torch.testing.assert_close(step(exported, exported, given)[:4], step(tagger, tagger, given)[:4])
    decomposed = program.run_decompositions().module()
    with pytest.raises(fg.ModelError, match="no_grad"):
        decomposed(*given)
    with torch.no_grad():
        torch.testing.assert_close(decomposed(*given), tagger(*given))


def dual(function, scores):
    with torch.autograd.forward_ad.dual_level():
        return function(torch.autograd.forward_ad.make_dual(scores, scores))


LOSSES = [
    lambda scores: ChainCRF(3)(scores, torch.zeros(2, 5, dtype=int)),
    lambda scores: GraphCRF(ring()).log_z({"unary": scores}).sum(),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    ("name", "transform"),
    [
        ("torch.func", lambda loss, scores: torch.func.grad(loss)(scores)),
        ("torch.func", lambda loss, scores: torch.func.vmap(loss)(scores[None])),
        ("torch.jit.trace", torch.jit.trace),
        ("forward-mode", dual),
        ("second derivative", lambda loss, x: torch.autograd.grad(loss(x), x, create_graph=True)),
    ],
)
def test_what_would_miss_a_derivative_is_refused_by_name(loss, name, transform):
    with pytest.raises(fg.ModelError, match=name):
        transform(loss, torch.zeros(2, 5, 3, requires_grad=True))


@pytest.mark.parametrize("loss", LOSSES)
def test_an_overflow_upstream_shows_in_the_gradient(loss):
    scores = torch.zeros(2, 5, 3, requires_grad=True)
    (loss(scores) * torch.inf).backward()
    assert not scores.grad.isfinite().any()
