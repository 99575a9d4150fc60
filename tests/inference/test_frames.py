"""DataFrames as pandas delivers them, in every call that reads rows."""

import io

import numpy as np
import pandas as pd
import pytest

import factorgraph as fg
from factorgraph.models import Dynamic, bayesian_network, fit_tables, hidden_markov_model

pytestmark = pytest.mark.filterwarnings("error")

EVEN = np.full((2, 2), 0.5)
KEPT = {"keep_default_na": False, "na_values": [""]}
FRAME = pd.DataFrame({"ache": list("aaabb"), "fever": [0, 0, 1, 1, 1]})


def network(label="a"):
    return bayesian_network(
        {"ache": [label, "b"], "fever": 2}, {"ache": ([], [0.5, 0.5]), "fever": (["ache"], EVEN)}
    )


def through_time(label="a"):
    step = network(label)
    step.add_variable("before", 2)
    return Dynamic(network(label), step, previous={"before": "fever"})


def batch(frame, label="a", **options):
    return fg.plan(network(label)).infer_batch(frame, **options).marginal("ache")[:, 0].mean()


def fitted(frame, label="a", **options):
    return fit_tables(network(label), frame, **options).graph.factor("ache").table[label]


def dynamic(frame, label="a", **options):
    """The first slice gets an extra row, so that the step learns from just those of the frame."""
    longer = frame.iloc[[-1, *range(len(frame))]]
    fit = fit_tables(through_time(label), [longer], **options)
    return fit.graph.step.factor("ache").table[label]


def read(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


every_reader = pytest.mark.parametrize("share", [batch, fitted, dynamic])


@every_reader
@pytest.mark.parametrize("label", ["None", "NA", "null", "n/a"])
@pytest.mark.parametrize("backend", [{}, {"dtype_backend": "numpy_nullable"}])
def test_a_state_that_pandas_lost_is_refused_and_the_remedy_works(share, label, backend):
    text = f"ache,fever\n{label},0\n{label},1\n{label},0\nb,1\n"
    with pytest.raises(fg.EvidenceError, match=f"'{label}'.*keep_default_na=False"):
        share(read(text, **backend), label)
    assert share(read(text, **KEPT, **backend), label) == pytest.approx(0.75, abs=1e-4)


@every_reader
def test_gaps_can_stand_beside_such_a_state(share):
    both = read("ache,fever\nNone,0\n,\nb,1\n", **KEPT)
    assert share(both, "None") == pytest.approx(0.5, abs=1e-4)
    gaps = read("ache,fever\n,\nb,1\n", **KEPT)
    with pytest.raises(fg.EvidenceError, match=r"replace\(\{np.nan: None\}\)"):
        share(gaps, "None")
    assert share(gaps.replace({np.nan: None}), "None") <= 0.25


def test_another_spelling_does_not_show_that_pandas_kept_the_state():
    with pytest.raises(fg.EvidenceError, match="keep_default_na"):
        batch(read("ache\nNone\nnone\n"), "None")


def test_one_sequence_shows_for_all_that_a_symbol_was_kept():
    tables = [0.5, 0.5], EVEN, [[0.6, 0.4], [0.3, 0.7]]
    hmm = hidden_markov_model(*tables, length=2, symbols=["NA", "EU"])
    fits = [fit_tables(hmm, [["EU", gap], ["NA", "EU"]], prior=1) for gap in (np.nan, None)]
    assert fits[0].log_likelihood == fits[1].log_likelihood
    with pytest.raises(fg.EvidenceError, match="keep_default_na"):
        fit_tables(hmm, [["EU", np.nan], ["EU", "EU"]])
    with pytest.raises(fg.EvidenceError, match="keep_default_na"):
        hidden_markov_model(*tables, ["EU", np.nan], symbols=["NA", "EU"])


@every_reader
@pytest.mark.parametrize(
    "frame",
    [
        FRAME.set_index("ache"),
        FRAME.set_index("ache", drop=False),
        FRAME.set_index(["fever", "ache"]),
        FRAME.rename_axis("id").set_index("ache", append=True),
        FRAME.astype("category").set_index("ache").rename_axis("Ache "),
        FRAME.set_axis(list("vwxyz")),
    ],
)
def test_a_variable_in_the_index_is_read(share, frame):
    assert share(frame) == pytest.approx(0.6, abs=1e-4)


@every_reader
def test_columns_picks_among_the_levels_too(share):
    frame = FRAME.set_index("ache")
    assert share(frame, columns=["ache"]) == pytest.approx(0.6, abs=1e-4)
    assert share(frame, columns=["fever"]) == pytest.approx(share(FRAME[["fever"]]))


@every_reader
@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.set_index("ache").rename_axis("pain"), "holds states of 'ache'.*columns="),
        (FRAME.set_index("ache").rename_axis(None), "has no name, but holds states of 'ache'"),
        (FRAME.set_index("fever").rename_axis("fevre"), "holds states of 'fever'"),
        (FRAME.set_index("ache").assign(ache="b"), "differs from the column"),
        (FRAME.rename(columns={"ache": "ahce"}), "no variable 'ahce'"),
        (FRAME[["ache", "ache"]], "two columns 'ache'"),
    ],
)
def test_no_variable_is_hidden_by_mistake(share, frame, message):
    with pytest.raises(fg.EvidenceError, match=message):
        share(frame)


def test_a_chosen_column_that_the_dicts_misspell_is_refused():
    with pytest.raises(fg.EvidenceError, match=r"no column 'ache'.*did you mean 'Ache'"):
        batch([{"Ache": "a", "id": 1}], columns=["ache"])
    assert batch([{"id": 1}], columns=["ache"]) == 0.5


def test_a_number_may_have_a_comma_unless_that_spells_two_states():
    graph = fg.FactorGraph()
    graph.add_variable("mg", [0.25, 1.5, 1500, 2000])
    rows = read("mg\n0,25\n2,000\n1,5\n", sep=";")
    assert fg.plan(graph).infer_batch(rows).map().ravel().tolist() == [0, 3, 1]
    with pytest.raises(fg.EvidenceError, match=r"could be any of 1\.5, 1500"):
        fg.plan(graph).infer_batch([{"mg": "1,500"}])
