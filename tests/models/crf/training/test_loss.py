import numpy as np
import pytest
from scipy import sparse

from factorgraph.models.crf.corpus import as_corpus
from factorgraph.models.crf.forbidden_paths import forbid
from factorgraph.models.crf.inputs import read_inputs
from factorgraph.models.crf.scorers import Dropout, Layout
from factorgraph.models.crf.training.loss import Loss
from factorgraph.util.labels import States
from support.sequences import noisy_cycles


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("dropping", [False, True])
@pytest.mark.parametrize("hidden", [(), (9, 2)])
@pytest.mark.parametrize("form", ["offsets", "window"])
@pytest.mark.heavy
def test_the_gradient_matches_finite_differences(form, hidden, dropping, kind):
    rng, (X, y) = np.random.default_rng(0), noisy_cycles(4)
    layout, states = Layout(1, form, hidden, 4, 4), States("abcd")
    pad = rng.normal(size=(2, 4)) if form == "window" else None
    gold = np.array([states.index[label] for labels in y for label in labels])
    batch = as_corpus(read_inputs(list(map(kind, X))), pad, gold).batch(layout, np.arange(4))
    loss = Loss(layout, forbid(states, [("d", "a")], ["d"], ["d"], False))

    def evaluate(weights):
        slope = np.full_like(weights, np.nan)
        dropout = Dropout(0.2, 0.3, np.random.default_rng(1)) if dropping else None
        return loss.with_gradient(weights, batch, slope, dropout), slope

    weights = rng.normal(0, 0.5, layout.count)
    nudges = 1e-6 * np.eye(layout.count)
    numeric = [(evaluate(weights + e)[0] - evaluate(weights - e)[0]) / 2e-6 for e in nudges]
    np.testing.assert_allclose(evaluate(weights)[1], numeric, atol=1e-6)


def test_dropout_keeps_the_mean_at_the_rate_asked():
    mask = Dropout(0, 0, np.random.default_rng(0)).mask(np.empty((300, 333), np.float32), 0.25)
    assert (mask == 0).mean() == pytest.approx(0.25, abs=0.01)
    assert mask.mean() == pytest.approx(1, abs=0.01)
