"""Weighted constraint problems and formulas, against their definitions."""

import importlib.util
import itertools
import math
import subprocess
import sys

import numpy as np
import pytest

import factorgraph as fg
from support.network_files import read_as
from support.other_files import CNF, WCSP

pytestmark = pytest.mark.filterwarnings("error::factorgraph.FactorGraphWarning")

TOULBAR2 = """
import sys, pytoulbar2
solver = pytoulbar2.CFN()
solver.Read(sys.argv[1])
print(solver.Solve()[1])
"""


def test_a_cost_is_minus_a_log_potential_and_the_bound_forbids(tmp_path):
    graph = read_as(tmp_path, "m.wcsp", WCSP)
    for a, b, c, d in itertools.product(range(2), range(3), range(2), range(2)):
        costs = [2, [3, 0, math.inf][b], {(0, 0, 0): math.inf, (1, 2, 1): 5}.get((d, b, a), 0)]
        costs += [4 if pair == (0, 1) else 1 for pair in [(a, c), (c, d)]]
        assert graph.log_score(dict(enumerate([a, b, c, d]))) == -sum(costs)


def random_wcsp(seed):
    """Some of its functions are wide enough to be sparse, and some of those are shared."""
    rng, lines, shared = np.random.default_rng(seed), [], []
    for _ in range(12):
        arity = rng.integers(1, 7)
        scope = " ".join(map(str, rng.permutation(8)[:arity]))
        if arity in shared and arity > 1:
            lines.append(f"{arity} {scope} 2 {-1 - shared.index(arity)}")
            continue
        cells = {tuple(rng.integers(0, 3, arity)) for _ in range(5)}
        shared += [arity] * int(arity > 1)
        lines.append(f"{-arity if arity > 1 else 1} {scope} 2 {len(cells)}")
        lines += [f"{' '.join(map(str, cell))} {rng.choice([0, 1, 5])}" for cell in sorted(cells)]
    return "\n".join(["random 8 3 12 1000", "3 " * 8, *lines, ""])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.heavy
def test_toulbar2_finds_the_same_least_cost(tmp_path, seed):
    pytest.importorskip("pytoulbar2")
    graph = read_as(tmp_path, "m.wcsp", random_wcsp(seed))
    assert {factor.kind for factor in graph.factors} == {"dense", "sparse"}
    printed = subprocess.check_output([sys.executable, "-c", TOULBAR2, tmp_path / "m.wcsp"])
    assert fg.infer(graph).map().log_score == pytest.approx(-float(printed.split()[-1]))
    fg.write(graph, tmp_path / "m.json")
    assert fg.infer(fg.read(tmp_path / "m.json")).log_z() == pytest.approx(fg.infer(graph).log_z())


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("2 2 3 1 -1", "2 2 3 -1 salldiff var 9", "line 9: .* 'salldiff' cost function"),
        ("2 2 3 1 -1", "2 2 3 -1 >= 0 0", "line 9: .* '>=' cost function"),
        ("2 2 3 1 -1", "2 2 3 1 -2", "line 9: expected a whole number from -1"),
        ("2 2 3 1 -1", "2 1 3 1 -1", "line 9: .* other states"),
        ("2 2 3 1 -1", "2 2 2 1 -1", "line 9: .* variable 2 twice"),
        ("2 10", "3 10", "line 6: .* the state 3 for a variable of 3"),
        ("2 10", "0 10", r"line 6: .* the cell \[0\] two values"),
        ("2 10", "2 -1", "a cost must be from 0"),
        ("3 5 10", "3 4 10", "line 10: the file goes on after its 4 cost functions"),
        ("2 3 2 -2", "2 3 0 2", "variable 2 has no states"),
    ],
)
def test_a_bad_wcsp_gets_its_line_and_cause(tmp_path, old, new, cause):
    with pytest.raises(fg.FormatError, match=cause):
        read_as(tmp_path, "m.wcsp", WCSP.replace(old, new))


def count(folder, text):
    return math.exp(fg.infer(read_as(folder, "m.cnf", text)).log_z())


@pytest.mark.parametrize("seed", range(12))
def test_z_counts_the_models(tmp_path, seed):
    """Clauses have any length, and may repeat or negate their own literals."""
    rng = np.random.default_rng(seed)
    clauses = [rng.integers(1, 10, n) * rng.choice([-1, 1], n) for n in rng.integers(2, 6, 5)]
    clauses += [(rng.permutation(9)[:n] + 1) * rng.choice([-1, 1], n) for n in (1, 6, 7, 9)]
    models = sum(
        all(any(true[abs(x) - 1] == (x > 0) for x in clause) for clause in clauses)
        for true in itertools.product([False, True], repeat=10)
    )
    text = "p cnf 10 9\n" + "".join(f"{' '.join(map(str, clause))} 0\n" for clause in clauses)
    assert count(tmp_path, text) == pytest.approx(models)


def test_a_long_clause_is_no_table(tmp_path):
    text = f"p cnf 500 1\n{' '.join(map(str, range(1, 501)))} 0\n"
    text += "".join(f"w {v} 0.001\n" for v in range(1, 501))
    assert count(tmp_path, text) == pytest.approx(1 - 0.999**500)


@pytest.mark.parametrize(
    ("header", "lines", "expected"),
    [
        ("cnf", "", 6),
        ("cnf", "%\n0\n", 6),
        ("cnf", "c p show 1 2 3 0", 6),
        ("cnf", "w\t1\t0.25\nw 2 -1", (0.25 * 2 + 0.75) * (0.5 + 0.5)),
        ("cnf", "w 1 0.25", 1 - 0.75 * 0.5),
        ("cnf", "w 1 0.25\nw -1 3", (0.25 * 2 + 3) * 2),
        ("wcnf", "w 1 0.25 0", (0.25 * 2 + 1) * 2),
        ("cnf", "c t wmc\nc p weight 1 1/4 0\nc p weight -1 3e0 0", (0.25 * 2 + 3) * 2),
        ("cnf", "c p weight 1 0 0\nc p weight -1 1 0", 2),
        ("cnf", "c weights 0.25 3 1 1 0.5 2", (0.25 * 2 + 3) * 2.5),
        ("cnf", "c weights 3 are not used", 6),
        ("cnf", "c MUST MULTIPLY BY 2**5", 192),
        ("cnf", "c MUST MULTIPLY BY 1/4 0", 1.5),
    ],
)
def test_each_convention_has_its_own_weight_for_what_is_left_out(tmp_path, header, lines, expected):
    assert count(tmp_path, f"c\np {header} 3 1\n1 2 0\n{lines}") == pytest.approx(expected)


def test_a_weight_below_any_float_and_an_empty_clause(tmp_path):
    text = "p cnf 1 1\nc p weight 1 1e-500 0\nc p weight -1 1 0\n1 0"
    assert fg.infer(read_as(tmp_path, "m.cnf", text)).log_z() == pytest.approx(-500 * math.log(10))
    assert count(tmp_path, "p cnf 1 2\n1 0\n0\n") == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2 0\nc p weight 1 0.25 0", "add the line 'c p weight -1"),
        ("1 2", "doesn't end in 0"),
        ("", "says 1 clauses, but the file has 0; if it is not cut short"),
        ("1 2 0\nc ind 1 0", "projected count.*delete such lines"),
    ],
)
def test_a_formula_in_doubt_is_refused_with_the_remedy(tmp_path, text, cause):
    with pytest.raises(fg.FormatError, match=cause):
        count(tmp_path, f"p cnf 2 1\n{text}")


@pytest.mark.parametrize(
    "text", ["1\n1 2 0 -1 0", "3\n1 2 0\n-1 0\n%\n0", "3\n1 2 0\nc query node\n-1 0\n"]
)
def test_a_wrong_count_of_clauses_does_no_harm_in_a_file_that_is_whole(tmp_path, text):
    assert count(tmp_path, f"p cnf 2 {text}") == pytest.approx(1)


def budget(bound, least=0):
    """Three variables, each of which costs `least` in its first state and 2 more in its second."""
    functions = "".join(f"1 {v} {least} 1\n1 {least + 2}\n" for v in range(3))
    return f"budget 3 2 3 {bound}\n2 2 2\n{functions}"


@pytest.mark.parametrize("options", [{}, {"query": "map"}, {"engine": "search"}, {"query": [2]}])
def test_no_solution_costs_as_much_as_the_bound(tmp_path, options):
    fg.write(read_as(tmp_path, "m.wcsp", budget(4)), tmp_path / "m.json")
    graph = fg.read(tmp_path / "m.json")
    assert [-each.log_score for each in fg.infer(graph, **options).top_k(8)] == [0, 2, 2, 2]
    posterior = fg.infer(graph, {0: 1, 1: 1}, **options)
    for query in (posterior.map, posterior.marginals, lambda: posterior.top_k(2)):
        with pytest.raises(fg.ImpossibleEvidence):
            query()
    assert fg.infer(graph, {0: 1, 1: 1}, **options).log_z() == -math.inf
    batch = fg.plan(graph, **options).infer_batch([{0: 1}, {0: 1, 1: 1}])
    with pytest.warns(fg.FactorGraphWarning, match="1 of 2 rows are impossible"):
        assert batch.map().tolist() == [[1, 0, 0], [-1, -1, -1]]
    assert batch.log_z()[1] == -math.inf


def test_a_problem_with_no_solution_is_impossible_and_says_why(tmp_path):
    graph = read_as(tmp_path, "m.wcsp", budget(3, least=1))
    with pytest.raises(fg.ImpossibleEvidence, match="costs less than the bound of 3"):
        fg.infer(graph).map()
    with pytest.warns(fg.FactorGraphWarning, match="can't hold the bound of 3"):
        fg.write(graph, tmp_path / "m.uai")
    assert read_as(tmp_path, "m.wcsp", budget(7)).attrs == {}


@pytest.mark.parametrize(("arity", "least"), [(1, 0), (2, 0), (3, 0), (4, 5)])
def test_shared_costs_keep_their_default_up_to_three_variables(tmp_path, arity, least):
    first, second = (" ".join(map(str, range(at, at + arity))) for at in (0, arity))
    text = (
        f"shared {2 * arity} 2 2 99\n{'2 ' * 2 * arity}\n"
        f"-{arity} {first} 0 1\n{'0 ' * arity} 7\n{arity} {second} 5 -1\n"
    )
    assert fg.infer(read_as(tmp_path, "m.wcsp", text)).map().log_score == -least
    if importlib.util.find_spec("pytoulbar2"):
        printed = subprocess.check_output([sys.executable, "-c", TOULBAR2, tmp_path / "m.wcsp"])
        assert float(printed.split()[-1]) == least


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("p cnf 8 4\n", "", "expected 'p cnf"),
        ("-3 0\n1 2 3 -4 5 -6 7 8 0", "", "line 7: the last clause doesn't end in 0"),
        ("1 -2 0", "1 -9 0", "line 5: expected a whole number from -8 to 8"),
        ("1 -2 0", "x1 -2 0", "line 5: expected a number, found 'x1'"),
        ("3/2", "3/0", "line 4: expected a weight"),
        ("3/2", "0,5", "line 4: expected a weight"),
        ("3/2", "-2", "line 4: variable 1 has a negative weight"),
        ("-1 3/2", "1 3/2", "line 4: the literal 1 has two weights"),
        ("-1 3/2", "2 3/2", "line 3: the literal 1 has a weight w, but -1 has none"),
        ("-1 3/2", "9 1", "line 4: the literal 9 is not of a variable"),
        ("c p weight -1", "w -1", "more than one way"),
        ("c a formula", "c p show 1 2 0", "line 1: .*projected count, over 2 variables"),
        (CNF, "p wcnf 2 1 9\n9 1 2 0", "MaxSAT"),
        (CNF, "c\n3 1 0\nh 1 2 0", "MaxSAT"),
        (CNF, "p cnf 1 0\nw 1 1.5", "line 2: .* from 0 to 1, or else -1"),
    ],
)
def test_a_bad_formula_gets_its_line_and_cause(tmp_path, old, new, cause):
    with pytest.raises(fg.FormatError, match=cause):
        read_as(tmp_path, "m.cnf", CNF.replace(old, new))
