"""`factorgraph infer` past exact: `--time-limit`, and Gibbs sampling."""

import json
import math
import re
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import factorgraph as fg
from factorgraph import models
from factorgraph.cli import main
from support.graphs import grid


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fg.write(grid(3, 3), "small.uai")
    fg.write(grid(9, 9, scale=0.3), "wide.uai")
    Path("q").write_text(f"45 {' '.join(str(v) for v in range(81) if v // 9 % 2 == 0)}")

    def run(line, status=0):
        assert main(["infer", *line.split()]) == status
        return capsys.readouterr()

    return run


WIDE = "wide.uai --work-limit 1e4"  # so that tables are out of reach, and the bounds are not exact


@pytest.fixture(scope="module")
def exact():
    return fg.infer(grid(9, 9, scale=0.3))


@pytest.mark.parametrize("form", ["", "--json", "--uai MAR"])
def test_a_limit_that_suffices_changes_no_marginal(run, form):
    without, within = run(f"small.uai {form}").out, run(f"small.uai {form} --time-limit 0").out
    if form == "--json":
        without, within = json.loads(without), json.loads(within)
        assert set(within.pop("log_z_bounds").values()) == {within["log_z"]}
        assert within.pop("log_z") == pytest.approx(without.pop("log_z"))
    assert within == without


def test_text_has_the_bounds_and_says_what_is_left_out(run, exact):
    out, err = run(f"{WIDE} --time-limit 5")
    pattern = r"log Z +at least (\S+) and at most (\S+); the estimate is (\S+)"
    lower, upper, estimate = map(float, re.search(pattern, out).groups())
    assert lower < exact.log_z() < upper
    assert lower <= estimate <= upper
    assert "leaving out the marginals" in err


def test_json_has_the_bounds_and_no_log_z(run, exact):
    found = json.loads(run(f"{WIDE} --time-limit 5 --json --map").out)
    assert found["log_z"] is found["marginals"] is None
    assert found["log_z_bounds"]["lower"] < exact.log_z() < found["log_z_bounds"]["upper"]
    assert found["log_score"] - 1e-9 <= exact.map().log_score <= found["upper_bound"] + 1e-9
    assert found["optimal"] == (found["log_score"] == found["upper_bound"])
    states = dict(zip(exact.graph.variables, found["map"].values(), strict=True))
    assert exact.graph.log_score(states) == pytest.approx(found["log_score"])


def test_uai_output_keeps_its_format_and_the_bounds_go_to_standard_error(run, exact):
    out, err = run(f"{WIDE} --time-limit 5 --uai PR")
    task, estimate = out.split()
    lower, upper = map(float, re.search(r"least (\S+) and at most (\S+);", err).groups())
    assert task == "PR"
    assert lower < exact.log_z() / math.log(10) < upper
    assert lower - 1e-6 <= float(estimate) <= upper + 1e-6
    out, err = run("wide.uai --time-limit 0.2 --uai MMAP --query-file q")
    assert out.split()[:2] == ["MMAP", "45"]
    assert len(out.split()) == 92
    assert "none scores more than" in err or "proved best" in err
    assert "proved best" in run("small.uai --time-limit 5 --uai MAP").err


def test_a_marginal_map_comes_with_its_bound(run):
    out = run("wide.uai --time-limit 0.2 --query-file q").out
    score, bound = re.findall(r"marginal MAP (?:log score|upper bound) +(\S+)", out)
    assert float(score) <= float(bound) < math.inf


@pytest.mark.heavy
@pytest.mark.parametrize("task", ["", "--uai PR", "--map"])
def test_a_refusal_names_the_flag(run, task):
    rng = np.random.default_rng(0)
    fg.write(models.ising(nx.complete_graph(60), rng.normal(size=1770)), "glass.uai")
    assert "--time-limit 10" in run(f"glass.uai --work-limit 2e8 {task}", status=1).err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--time-limit -1", "--time-limit must be a number from 0 up"),
        ("--time-limit nan", "--time-limit must be a number from 0 up"),
        ("--time-limit 0 --rows q", "can't be used with --rows"),
        ("--time-limit 0 --plot p.png", "can't be used with --plot"),
        ("--time-limit 1 --engine gibbs", "--time-limit needs an exact engine"),
        ("--time-limit 1 --engine gibs", "no engine 'gibs'"),
    ],
)
def test_a_misused_limit_gets_its_cause(run, words, cause):
    assert cause in run(f"small.uai {words}", status=1).err


@pytest.mark.heavy
def test_gibbs_shows_its_errors(run):
    found = json.loads(run("small.uai --engine gibbs --seed 1 --json").out)
    truth = json.loads(run("small.uai --json").out)["marginals"]
    assert found["converged"]
    for name, errors in found["standard_errors"].items():
        assert abs(found["marginals"][name]["0"] - truth[name]["0"]) < 5 * errors["0"] < 0.02
    assert re.search(r"0: 0\.\d+ ± 0\.00", run("small.uai --engine gibbs --sweeps 500").out)
