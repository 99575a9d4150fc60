import numpy as np
import pytest

import factorgraph as fg
from factorgraph.io.writing.potentials import potentials


def test_short_decimals_come_back_as_they_were_given():
    given = np.arange(1, 10_000) / 10_000
    assert (potentials(np.log(given), "it") == given).all()
    for value in (0.0, 1e-9, 3e-12, 2e15):
        with np.errstate(divide="ignore"):
            short = float(f"{np.exp(logs := np.log([value]))[0]:.15g}")
            assert potentials(logs, "it") == (short if np.log(short) == logs else np.exp(logs))


def test_no_potential_moves_by_more_than_its_logarithm_can_tell():
    logs = np.append(np.random.default_rng(0).uniform(-700, 700, 70_000), [0, -np.inf])
    found = potentials(logs, "it")
    with np.errstate(divide="ignore"):
        assert ((found == np.exp(logs)) | (np.log(found) == logs)).all()


@pytest.mark.parametrize("extension", ["uai", "fg"])
def test_a_table_that_was_replaced_does_not_stop_a_file(tmp_path, extension):
    graph, path = fg.FactorGraph(), tmp_path / f"a.{extension}"
    graph.add_variables([0, 1], 2)
    first, second = graph.add_log_factors([[0], [1]], [0, 2000])
    graph.replace_factor(first, [1, 3])
    with pytest.raises(fg.FormatError, match="factor 1 has the log-potential 2000"):
        fg.write(graph, path)
    graph.replace_factor(second, [1, 4])
    fg.write(graph, path)
    assert fg.infer(fg.read(path)).log_z() == pytest.approx(np.log(20))
