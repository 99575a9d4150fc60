"""What today's pickles name, and that they come back whole."""

import copy
import io
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import factorgraph as fg
from factorgraph import _pickling, models
from factorgraph._pickling import kinds, old_names, release_0_1
from support import ROOT, stored
from support.graphs import binary, grid

PUBLIC = {"factorgraph", "factorgraph.constraints", "factorgraph.models"}
OLD = ROOT / "tests" / "fixtures" / "0.1.0"


class Recording(pickle.Unpickler):
    def __init__(self, data):
        super().__init__(io.BytesIO(data))
        self.named = set()

    def find_class(self, module, name):
        if module.startswith("factorgraph") and module not in PUBLIC:
            self.named.add(f"{module}.{name}")
        return super().find_class(module, name)


class Forgetful(fg.FactorGraph):
    """Drops an attribute in the way that Python's manual shows."""

    def __getstate__(self):
        state = self.__dict__.copy()
        del state["handle"]
        return state

    def __setstate__(self, state):
        self.__dict__.update(state, handle="reopened")


class Slotted(fg.FactorGraph):
    __slots__ = ("ward",)


def again(thing):
    return pickle.loads(pickle.dumps(thing))


@pytest.mark.heavy
def test_every_kind_names_only_the_loader_and_says_the_same_afterwards():
    for name, thing in stored.examples().items():
        reader = Recording(pickle.dumps(thing))
        twin = reader.load()
        assert reader.named <= {"factorgraph._pickling.load"}, name
        if name != "plan-options":  # the original's executor has been shut down
            stored.assert_same(stored.describe(twin), stored.describe(thing), name)


@pytest.mark.heavy
def test_every_kind_works_when_its_arrays_arrive_read_only():
    for name, thing in stored.examples().items():
        buffers = []
        data = pickle.dumps(thing, 5, buffer_callback=buffers.append)
        twin = pickle.loads(data, buffers=map(bytes, buffers))
        stored.assert_same(stored.describe(twin), stored.describe(again(thing)), name)


@pytest.mark.parametrize("path", sorted(OLD.glob("*.4.pickle")), ids=lambda path: path.name)
def test_an_old_pickle_is_saved_again_in_todays_form(path):
    reader = Recording(pickle.dumps(pickle.loads(path.read_bytes())))
    reader.load()
    assert reader.named <= {"factorgraph._pickling.load"}


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_plan_keeps_its_order_and_its_bits(protocol):
    plan = fg.plan(grid(4, 4), restarts=3, seed=5, observed=[(1, 1)])
    for twin in (pickle.loads(pickle.dumps(plan, protocol)), copy.copy(plan), copy.deepcopy(plan)):
        assert (str(twin), twin.order) == (str(plan), plan.order)
        assert twin.infer({(1, 1): 0}).log_z() == plan.infer({(1, 1): 0}).log_z()


def test_a_batch_keeps_the_index_of_its_rows():
    batch = fg.plan(binary("a")).infer_batch(pd.DataFrame({"a": [0, 1]}, index=["x", "y"]))
    assert again(batch).to_pandas().index.tolist() == ["x", "y"]


def test_editing_a_graph_changes_no_plan_that_was_pickled_with_it():
    graph = binary("a", ("a", [1, 3]))
    graph, plan = again((graph, fg.plan(graph)))
    graph.replace_factor(0, [1, 1])
    assert list(plan.graph.factor(0).table) == pytest.approx([1, 3])


def test_notes_that_refer_back_and_attributes_of_the_users_survive():
    graph = binary("a")
    factor = graph.add_factor(["a"], [1, 3])
    factor.attrs["itself"] = graph.variables["a"].attrs["prior"] = factor
    graph.attrs["plan"] = plan = fg.plan(graph)
    plan.title = "mine"
    for twin in (again(graph), again(fg.plan(graph)).graph, copy.deepcopy(graph)):
        assert twin.factor(twin.factor(0).attrs["itself"]).id == 0
        assert twin.attrs["plan"].title == "mine"
        assert twin.attrs["plan"].infer().log_z() == pytest.approx(np.log(4))


def test_subclasses_keep_their_own_ways():
    forgetful, slotted = Forgetful(), Slotted()
    forgetful.add_variable("a", 2)
    forgetful.handle, slotted.ward = (n for n in "ab"), "east"
    assert (again(forgetful).handle, list(again(forgetful).variables)) == ("reopened", ["a"])
    assert (type(again(slotted)), again(slotted).ward) == (Slotted, "east")


def test_a_pickle_from_a_later_release_says_so(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_pickling, "VERSION", _pickling.VERSION + 1)
        data = pickle.dumps(fg.FactorGraph())
    with pytest.raises(pickle.UnpicklingError, match="upgrade factorgraph"):
        pickle.loads(data)


@pytest.mark.parametrize("version", range(1, 5))
def test_a_pickle_of_a_version_that_was_never_released_says_so(monkeypatch, version):
    with monkeypatch.context() as patch:
        patch.setattr(_pickling, "VERSION", version)
        data = pickle.dumps(fg.FactorGraph())
    with pytest.raises(pickle.UnpicklingError, match=f"version {version}, which only an unrel"):
        pickle.loads(data)


def test_noisy_or_is_there_for_old_pickles_alone():
    assert "noisy_or" not in {*dir(models), *models.__all__}
    function = again(pickle.loads(b"cfactorgraph.models\nnoisy_or\n."))
    assert repr(function([0.5], leak=0.25)) == repr(models.NoisyOr([0.5], 0.25))


def test_a_noisy_or_that_0_1_0_pickled_with_protocol_0_works():
    gate = pickle.loads(
        b"ccopy_reg\n_reconstructor\n(cfactorgraph.models.bayes\n_NoisyOr\nc__builtin__\ntuple\n"
        b"((lF0.5\naF0.25\nNttR."
    )
    for each in (gate, again(gate)):
        assert binary("ab", ("ab", each)).factor(0).table[1, 0] == pytest.approx(0.5 * 0.75)


@pytest.mark.heavy
def test_the_reader_of_old_pickles_is_loaded_only_for_one():
    code = (
        "import pickle, sys, factorgraph as fg, factorgraph.models, factorgraph.viz;"
        "fg.infer(pickle.loads(pickle.dumps(fg.FactorGraph()))).log_z();"
        "print(sys.meta_path[0].__module__.startswith('factorgraph'),"
        "'factorgraph._pickling.release_0_1' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False False"


def test_every_address_leads_to_its_class():
    assert [kinds.kind_of(kinds.resolve(kind)) for kind in kinds.ADDRESSES] == list(kinds.ADDRESSES)


def test_every_old_name_is_answered_and_hides_no_module():
    for module, names in (release_0_1.MODULES | old_names.IN_PACKAGES).items():
        old = __import__(f"factorgraph.{module}", fromlist=list(names))
        assert all(callable(getattr(old, name)) for name in names)
        assert not hasattr(old, "anything_else")
    for module in release_0_1.MODULES:
        place = (ROOT if module.startswith(("models.", "viz.")) else ROOT / "factorgraph").joinpath(
            *module.split(".")
        )
        assert not place.with_suffix(".py").exists()
        assert not (place / "__init__.py").exists()
    assert (
        sys.modules["factorgraph.models.window"].linear_chain_window is models.linear_chain_window
    )


@pytest.mark.heavy
def test_graphs_open_in_a_new_process_without_numba(tmp_path):
    (tmp_path / "new").write_bytes(pickle.dumps(stored.weather()))
    code = (
        "import pickle, sys; print([len(pickle.load(open(path, 'rb')).variables)"
        "for path in sys.argv[1:]], 'numba' in sys.modules)"
    )
    command = [sys.executable, "-c", code, tmp_path / "new", OLD / "graph.4.pickle"]
    assert subprocess.check_output(command, text=True).strip() == "[10, 10] False"
