"""`dialect=` and `normalize=`, and the files that pgmpy, pyAgrum and JavaBayes write."""

import itertools
import warnings

import numpy as np
import pytest

import factorgraph as fg
from factorgraph import interop
from support.network_files import GARDEN, WRITERS, Node, as_bif, assert_holds, read_as
from support.other_files import GATE_XDSL, OLD_XMLBIF, SPARSE_UAI
from support.peers import assert_same_network

FROM_PGMPY = "BAYES\n2\n2 2\n2\n1 0\n2 0 1\n\n2\n0.8 0.2\n4\n0.9 0.3 0.1 0.7"
pytestmark = pytest.mark.filterwarnings("error::factorgraph.FactorGraphWarning")


def marginals(graph):
    return [pytest.approx(list(t), abs=1e-5) for t in fg.infer(graph).marginals().values()]


@pytest.mark.parametrize("ending", ["", "\n"])
def test_rows_that_sum_to_1_only_in_pgmpy_s_order_give_it_away(tmp_path, ending):
    for options in ({}, {"normalize": True}, {"dialect": "pgmpy"}):
        graph = read_as(tmp_path, "m.uai", FROM_PGMPY + ending, **options)
        assert marginals(graph)[1] == [0.78, 0.22]
    as_is = fg.read(tmp_path / "m.uai", dialect="standard")
    assert np.exp(as_is.factors[1].log_table[0]) == pytest.approx([0.9, 0.3])


@pytest.mark.parametrize("text", [FROM_PGMPY.replace("0.7", "0.6"), "MARKOV" + FROM_PGMPY[5:]])
def test_other_tables_that_are_not_normalised_are_taken_as_written(tmp_path, text):
    assert np.exp(read_as(tmp_path, "m.uai", text).factors[1].log_table[0, 1]) == pytest.approx(0.3)


def test_tables_that_fit_both_orders_go_by_the_layout(tmp_path):
    text = "BAYES\n2\n3 3\n2\n1 0\n2 0 1\n\n3\n1 0 0\n9\n0 1 0 0 0 1 1 0 0"
    graph = read_as(tmp_path, "m.uai", text)
    assert marginals(graph)[1] == [0, 0, 1]
    assert marginals(read_as(tmp_path, "m.uai", text.replace("\n9", "\n\n9")))[1] == [0, 1, 0]
    with pytest.raises(fg.FormatError, match=r'in doubt.*dialect="pgmpy"'):
        read_as(tmp_path, "m.uai", text + "\n")
    fg.write(graph, tmp_path / "ours.uai", format="uai-bayes")
    assert marginals(fg.read(tmp_path / "ours.uai"))[1] == [0, 0, 1]


def test_comments_like_agrum_s_in_another_layout_are_in_doubt(tmp_path):
    text = "BAYES\n3\n2 2 2\n3\n1 0 # a\n1 1 # b\n3 0 1 2 # c\n2 1 0\n2 0 1\n8 1 0 1 0 0 1 1 0"
    with pytest.raises(fg.FormatError, match=r'in doubt.*dialect="agrum"'):
        read_as(tmp_path, "m.uai", text)
    assert marginals(read_as(tmp_path, "m.uai", text, dialect="standard"))[2] == [1, 0]


def test_a_child_that_does_not_end_its_scope_is_refused(tmp_path):
    text = "BAYES\n2\n2 2\n2\n1 0\n2 1 0\n2 0.5 0.5\n4 0.7 0.4 0.3 0.6\n"
    with pytest.raises(fg.FormatError, match=r"line 6: .*the scope \[1, 0\] of factor 1.*MARKOV"):
        read_as(tmp_path, "m.uai", text)
    assert marginals(read_as(tmp_path, "m.uai", text.replace("BAYES", "MARKOV")))[1] == [0.55, 0.45]


@pytest.mark.parametrize("seed", range(4))
def test_pyagrum_and_we_read_each_other_s_markov_fields_in_any_order_of_scopes(tmp_path, seed):
    gum = pytest.importorskip("pyagrum")
    rng, graph, path = np.random.default_rng(seed), fg.FactorGraph(), str(tmp_path / "m.uai")
    sizes = rng.integers(2, 4, 40)
    for v, size in enumerate(sizes):
        graph.add_variable(v, size)
    for run in np.lib.stride_tricks.sliding_window_view(rng.permutation(40), 3):
        graph.add_factor(run.tolist(), rng.random(sizes[run]) + 0.1)
    fg.write(graph, path, dialect="agrum")
    theirs = gum.loadMRF(path)
    engine = gum.ShaferShenoyMRFInference(theirs)
    assert [engine.posterior(v).tolist() for v in range(40)] == marginals(graph)
    gum.saveMRF(theirs, path)
    assert list(map(list, fg.infer(fg.read(path)).marginals().values())) == marginals(graph)


SPACED = [
    Node("wet road", ["not wet", "low(1)"], [], np.array([0.8, 0.2])),
    Node("b", ["(0.0, 2.5]", "(2.5, 5.0]", "[5, 7)"], [], np.array([0.5, 0.3, 0.2])),
    Node("city", ["New York"], [], np.array([1.0])),
    Node("c x", ["y", "n"], ["b", "wet road", "city"], GARDEN[2].table[:, :, None]),
    Node("d", ["y", "n"], ["b"], np.array([[0.1, 0.9], [0.2, 0.8], [0.3, 0.7]])),
]


@pytest.mark.parametrize("kind", ["bif", "net", "xml", "xdsl"])
def test_names_may_hold_spaces_and_states_brackets(tmp_path, kind):
    assert_holds(read_as(tmp_path, f"m.{kind}", WRITERS[kind](SPACED)), SPACED)


@pytest.mark.parametrize("kind", ["net", "xdsl"])
def test_parents_that_can_be_divided_in_two_ways_need_the_table_to_tell(tmp_path, kind):
    def nodes(size):
        roots = [Node(name, ["x", "y"], [], np.full(2, 0.5)) for name in "ab"]
        joined = Node("a b", list("pqrs"[:size]), [], np.full(size, 1 / size))
        return [*roots, joined, Node("c", ["x"], ["a b"], np.ones((size, 1)))]

    assert_holds(read_as(tmp_path, f"m.{kind}", WRITERS[kind](nodes(3))), nodes(3))
    with pytest.raises(fg.FormatError, match=r"could be .*'a b'.* rename those with a space"):
        read_as(tmp_path, f"m.{kind}", WRITERS[kind](nodes(4)))


def test_bif_parents_with_spaces_and_no_commas_get_an_error_that_names_the_space(tmp_path):
    with pytest.raises(fg.FormatError, match="the space in 'wet road'"):
        read_as(tmp_path, "m.bif", as_bif(SPACED).replace("b, wet road,", "b wet road"))


@pytest.mark.parametrize("kind", ["BIF", "NET", "XDSL", "UAI"])
@pytest.mark.heavy
def test_what_pgmpy_writes_is_read(tmp_path, kind):
    graph, path = read_as(tmp_path, "source.bif", as_bif(SPACED)), tmp_path / f"m.{kind}"
    with warnings.catch_warnings(action="ignore"):
        writer = getattr(pytest.importorskip("pgmpy.readwrite"), f"{kind}Writer")
        writer(interop.to_pgmpy(graph)).write(str(path))
    back = fg.read(path, dialect="pgmpy")
    if kind != "UAI":
        assert_same_network(back, graph)
        return
    names = sorted(graph.variables, key=lambda name: (len(graph.variables[name].states), name))
    assert [list(fg.infer(graph).marginal(name)) for name in names] == marginals(back)


@pytest.mark.heavy
def test_pgmpy_reads_the_uai_that_we_write_for_it(tmp_path):
    reader = pytest.importorskip("pgmpy.readwrite").UAIReader
    nodes = [
        GARDEN[1],
        Node("b", ["x", "y"], ["saison"], np.array([[1e-9, 1], [0.6, 0.4], [1, 0]])),
    ]
    graph = read_as(tmp_path, "m.bif", as_bif(nodes))
    for format in ("uai", "uai-bayes"):
        fg.write(graph, tmp_path / "m.uai", format=format, dialect="pgmpy")
        theirs = interop.from_pgmpy(reader(str(tmp_path / "m.uai")).get_model())
        assert list(fg.infer(theirs).marginal("var_1")) == marginals(graph)[1]


@pytest.mark.parametrize("kind", ["xdsl", "uai", "bif"])
def test_the_agrum_dialect_goes_both_ways(tmp_path, kind):
    gum = pytest.importorskip("pyagrum")
    gum.initRandom(1)
    theirs, path = gum.fastBN("a[3]->c[4]<-b->d[4]<-c;a->d"), str(tmp_path / f"m.{kind}")
    gum.saveBN(theirs, path)
    graph = fg.read(path, dialect="agrum")
    keys = list(range(4)) if kind == "uai" else list(graph.variables)
    expected = [gum.getPosterior(theirs, target=key).tolist() for key in keys]
    assert expected == marginals(graph)
    with warnings.catch_warnings(action="ignore"):
        fg.write(graph, path, format="uai-bayes" if kind == "uai" else None, dialect="agrum")
    again = gum.loadBN(path)
    assert [gum.getPosterior(again, target=key).tolist() for key in keys] == marginals(graph)
    fg.read(path, dialect="standard")


def test_the_agrum_dialect_goes_both_ways_for_a_markov_field(tmp_path):
    gum = pytest.importorskip("pyagrum")
    theirs, path = gum.fastMRF("a[3]--b--c[4];c--d"), str(tmp_path / "m.uai")
    gum.saveMRF(theirs, path)
    graph = fg.read(path, dialect="agrum")
    fg.write(graph, path, dialect="agrum")
    for model in (theirs, gum.loadMRF(path)):
        engine = gum.ShaferShenoyMRFInference(model)
        assert [engine.posterior(v).tolist() for v in range(4)] == marginals(graph)


WEIGHTS = [
    Node("a", ["x", "y"], [], np.array([1.0, 1.0])),
    Node("b", ["x", "y"], ["a"], np.array([[10.0, 90.0], [1.0, 1.0]])),
]


@pytest.mark.parametrize("kind", WRITERS)
def test_rows_of_weights_are_scaled_in_hugin_s_files_and_elsewhere_on_request(tmp_path, kind):
    graph = read_as(tmp_path, f"m.{kind}", WRITERS[kind](WEIGHTS), normalize=False)
    assert marginals(graph)[0] == [100 / 102, 2 / 102]
    fg.write(graph, tmp_path / "m.json")
    for name in (f"m.{kind}", "m.json"):
        assert marginals(fg.read(tmp_path / name, normalize=True)) == [[0.5, 0.5], [0.3, 0.7]]
    if kind == "net":
        assert marginals(fg.read(tmp_path / "m.net")) == [[0.5, 0.5], [0.3, 0.7]]
        return
    with pytest.raises(fg.FormatError, match=r"sums to .*normalize=True.*normalize=False"):
        fg.read(tmp_path / f"m.{kind}")


def test_what_normalize_cannot_do_gets_a_warning(tmp_path):
    with pytest.warns(fg.FactorGraphWarning, match="rows of zeros .* 1"):
        graph = read_as(
            tmp_path, "m.uai", "BAYES 2 2 2 2 1 0 2 0 1 2 1 3 4 0 0 2 6", normalize=True
        )
    assert np.exp(graph.factors[1].log_table) == pytest.approx(np.array([[0, 0], [0.25, 0.75]]))
    with pytest.warns(fg.FactorGraphWarning, match="no conditional tables"):
        read_as(tmp_path, "m.uai", SPARSE_UAI, normalize=True)


@pytest.mark.parametrize("options", [{"dialect": "genie"}, {"normalize": "yes"}])
def test_a_bad_option_is_refused(tmp_path, options):
    with pytest.raises(fg.ModelError, match=next(iter(options))):
        read_as(tmp_path, "m.uai", SPARSE_UAI, **options)


def test_xmlbif_0_2_has_the_child_slowest_and_rows_with_a_default(tmp_path):
    c = np.tile([1.0, 0.0], (3, 2, 1))
    c[1, 1] = 0.4, 0.6
    nodes = [
        Node("a", ["x", "y", "z"], [], [0.2, 0.3, 0.5]),
        Node("b", ["é", "f"], ["a"], [[0.1, 0.9], [0.2, 0.8], [0.3, 0.7]]),
        Node("c", ["t", "f"], ["a", "b"], c),
    ]
    graph = read_as(tmp_path, "m.xml", OLD_XMLBIF)
    assert_holds(graph, nodes)
    assert graph.variables["a"].attrs == {"position": [73, 165]}
    with pytest.raises(fg.FormatError, match="continuous nodes"):
        read_as(tmp_path, "m.xml", OLD_XMLBIF.replace("discrete", "continuous"))


def test_what_javabayes_had_observed_is_kept(tmp_path):
    text = as_bif(GARDEN).replace("no, yes };", 'no, yes }; property "observed yes" ;')
    with pytest.warns(fg.FactorGraphWarning, match="saved findings.*rain=yes"):
        assert read_as(tmp_path, "m.bif", text).attrs == {"evidence": {"rain": "yes"}}


def test_a_noisy_max_takes_the_highest_level_that_a_cause_gives(tmp_path):
    by_a = [[0, 0, 1], [0.5, 0.3, 0.2]]
    by_b = [[0.1, 0.3, 0.6], [0, 0, 1], [0.7, 0.2, 0.1]]
    leak, expected = [0.01, 0.04, 0.95], np.zeros((2, 3, 3))
    for a, b, i, j, k in itertools.product(range(2), *[range(3)] * 4):
        expected[a, b, min(i, j, k)] += by_a[a][i] * by_b[b][j] * leak[k]
    factor = read_as(tmp_path, "m.xdsl", GATE_XDSL).factor("c")
    assert (factor.kind, factor.attrs) == ("noisy-MAX", {"child": "c"})
    assert np.exp(factor.log_table) == pytest.approx(expected, abs=1e-15)
    weights = read_as(tmp_path, "m.xdsl", GATE_XDSL.replace("0.5 0.3 0.2", "5 3 2"), normalize=True)
    assert np.exp(weights.factor("c").log_table) == pytest.approx(expected, abs=1e-15)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("1 0 2 0 1", "1 0 2 0 0", "each state of each parent once"),
        ("1 0 2 0 1", "2 0 2 0 1", "each state of each parent once"),
        ("1 0 2 0 1", "1 0", "each state of each parent once"),
        (" 0.95", "", "17 values where 18 are due"),
        (" 0.95", " 95", "sums to 95.05, not 1; pass normalize=True"),
    ],
)
def test_a_bad_noisy_max_is_refused(tmp_path, old, new, cause):
    with pytest.raises(fg.FormatError, match=cause):
        read_as(tmp_path, "m.xdsl", GATE_XDSL.replace(old, new))


def test_sparse_uai_lists_cells_and_a_default(tmp_path):
    first, second = read_as(tmp_path, "m.uai", SPARSE_UAI).factors
    assert np.exp(first.log_table) == pytest.approx(np.array([[0, 0.5], [0.5, 0.5], [0.5, 4]]))
    assert np.exp(second.log_table) == pytest.approx([3, 1])


def test_a_wide_sparse_uai_factor_stays_sparse(tmp_path):
    scope = " ".join(map(str, range(80)))
    graph = read_as(
        tmp_path, "m.uai", f"SPARSEMARKOV 80 {'2 ' * 80} 1 80 {scope} 0 1 {'1 ' * 80} 3"
    )
    assert graph.factors[0].kind == "sparse"
    assert fg.infer(graph).log_z() == pytest.approx(np.log(3))


def test_uai_with_comment_lines_and_runs(tmp_path):
    graph = read_as(tmp_path, "m.uai", "c\nc (a: b)\nMARKOV 1 4\nc more\n1 1 0 4 (0.5:3) 2")
    assert np.exp(graph.factors[0].log_table) == pytest.approx([0.5, 0.5, 0.5, 2])


@pytest.mark.parametrize("name", ["m.bif", "m.bifxml"])
def test_pyagrum_reads_a_file_in_which_we_kept_a_finding(tmp_path, name):
    gum = pytest.importorskip("pyagrum")
    graph = read_as(tmp_path, "m.bif", as_bif(GARDEN))
    graph.attrs["evidence"] = {"rain": "yes"}
    with warnings.catch_warnings(action="ignore"):  # of a state that BIF spells otherwise
        fg.write(graph, tmp_path / name)
    assert gum.loadBN(str(tmp_path / name)).names() == set(graph.variables)


@pytest.mark.parametrize("kind", ["bif", "net", "xml", "xdsl"])
def test_a_row_of_zeros_is_refused_only_if_its_parents_states_can_occur(tmp_path, kind):
    def text(prior):
        cause = Node("a", ["x", "y"], [], np.array(prior))
        return WRITERS[kind]([cause, Node("b", ["x", "y"], ["a"], np.array([[0.9, 0.1], [0, 0]]))])

    assert marginals(read_as(tmp_path, f"m.{kind}", text([1.0, 0.0])))[1] == [0.9, 0.1]
    with pytest.raises(fg.FormatError, match=r"'b' has a row of zeros.*normalize=False"):
        read_as(tmp_path, f"m.{kind}", text([0.8, 0.2]))
    assert marginals(fg.read(tmp_path / f"m.{kind}", normalize=False))[0] == [1, 0]
