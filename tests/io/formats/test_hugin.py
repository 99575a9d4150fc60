"""What Hugin's files have that the other networks' files lack."""

import pytest

import factorgraph as fg
from support.network_files import read_as

BODY = """
node cause { position = (10 %d); states = ("off" "on"); }
node effect { position = (10 %d); states = ("off" "on"); }
potential (cause) { }
potential (effect | cause) { data = ((3 1) (10 10)); }
"""


def heights(graph):
    return [variable.attrs["position"][1] for variable in graph.variables.values()]


@pytest.mark.parametrize("given", [(200, 50), (50, 200)])
def test_the_arrows_say_which_way_y_runs(tmp_path, given):
    assert heights(read_as(tmp_path, "m.net", "net { }" + BODY % given)) == [50, 200]


def test_without_arrows_y_runs_up_in_a_net_and_down_in_a_class(tmp_path):
    body = (BODY % (200, 50)).replace("| cause) { data = ((3 1) (10 10)); }", ") { }")
    assert heights(read_as(tmp_path, "m.net", "net { }" + body)) == [50, 200]
    assert heights(read_as(tmp_path, "m.oobn", f"class c {{ {body} }}")) == [200, 50]


@pytest.mark.parametrize("ours", [(50, 200), (200, 50)])
def test_we_write_y_running_up_and_read_it_back_whatever_the_arrows(tmp_path, ours):
    graph = read_as(tmp_path, "m.net", "net { }" + BODY % (0, 1))
    for variable, y in zip(graph.variables.values(), ours, strict=True):
        variable.attrs["position"] = [10, y]
    fg.write(graph, tmp_path / "ours.net")
    text = (tmp_path / "ours.net").read_text()
    assert text.index(f"(10 {ours[1]})") < text.index(f"(10 {ours[0]})")
    assert heights(fg.read(tmp_path / "ours.net")) == list(ours)


def test_rows_are_weights_and_a_table_with_no_data_is_all_ones(tmp_path):
    posterior = fg.infer(read_as(tmp_path, "m.net", "net { }" + BODY % (0, 1)))
    assert posterior.log_z() == pytest.approx(0)
    assert posterior.marginal("effect")["on"] == pytest.approx(0.375)


def test_agrum_s_intervals_are_states(tmp_path):
    text = "net { } node t { states = ((-1e+02;0[ [0;2.5[ [2.5;3) ); } potential (t) { }"
    states = read_as(tmp_path, "m.net", text).variables["t"].states
    assert states == ("(-1e+02;0[", "[0;2.5[", "[2.5;3)")


def test_heights_that_run_up_to_zero_come_to_run_down_from_it(tmp_path):
    graph = read_as(tmp_path, "m.net", "net { }" + BODY % (-50, -200))
    assert heights(graph) == [50, 200]
    for variable in graph.variables.values():
        variable.attrs["position"][1] *= -1
    fg.write(graph, tmp_path / "ours.net")
    assert heights(fg.read(tmp_path / "ours.net")) == [-50, -200]
