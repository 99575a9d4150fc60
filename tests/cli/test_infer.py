"""`factorgraph infer` and `factorgraph convert`."""

import argparse
import csv
import io
import json
import math
from pathlib import Path

import pytest

import factorgraph as fg
from factorgraph.cli import csv_answers, csv_cases, main
from factorgraph.cli.arguments import (
    add_plan_arguments,
    plan_options,
)
from support.brute import Brute
from support.graphs import grid
from support.network_files import GARDEN, Node, as_bif
from support.networks import network

CLEAN = "rain,saison\nyes,été\n,hiver\nno,\n"


@pytest.fixture(autouse=True)
def garden(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.bif").write_text(as_bif(GARDEN), encoding="utf-8")
    graph = fg.read("m.bif")
    fg.write(graph, "m.uai")
    return graph


@pytest.fixture
def run(capsys):
    def run(*words, status=0):
        assert main(words) == status
        out, err = capsys.readouterr()
        if status:
            assert (out, err.count("\n")) == ("", 1)
        return err if status else out

    return run


@pytest.fixture
def rows(run):
    def rows(text, *words, model="m.bif", status=0):
        Path("c.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        out = run("infer", model, "--rows", "c.csv", *words, status=status)
        return out if status else list(csv.DictReader(io.StringIO(out)))

    return rows


def test_the_text_shows_log_z_the_marginals_and_the_map(run):
    out = run("infer", "m.bif", "-e", "rain=yes", "--map")
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert f"log Z {math.log(0.2):.10g}" in lines
    assert "rain yes yes (observed)" in lines
    assert "wet damp dry: 0.21 damp: 0.79" in lines


def test_json_agrees_with_brute_force(run, garden):
    words = ["infer", "m.bif", "-e", " WET = Damp", "--json", "--map", "--engine", "hugin"]
    result, brute = json.loads(run(*words)), Brute(garden, {"wet": "damp"})
    assert list(result) == ["engine", "log_z", "marginals", "map"]
    assert (result["engine"], result["log_z"]) == ("hugin", pytest.approx(brute.log_z))
    for name, states in brute.states.items():
        expected = dict(zip(states, brute.joint([name]), strict=True))
        assert result["marginals"][name] == pytest.approx(expected)
    assert result["map"] == max(brute.rows, key=lambda row: row[1])[0]


@pytest.mark.parametrize(
    "words",
    [
        "m.bif -e rain=yes saison=hiver",
        "m.bif -e rain=yes -e saison=hiver",
        "m.bif --evidence-file a.evid --evidence-file b.evid",
    ],
)
def test_all_the_evidence_given_counts(run, words):
    Path("a.evid").write_text("1 0 1")
    Path("b.evid").write_text("1 1 1")
    result = json.loads(run("infer", *words.split(), "--json"))
    assert result["log_z"] == pytest.approx(math.log(0.2 * 0.35))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["rain=yes"], "unrecognized arguments: rain=yes"),
        (["-e", "rain=yes", "--engin3=tree"], "unrecognized arguments: --engin3=tree"),
        *(([flag, ""], "name is empty") for flag in ("--evidence-file", "--rows", "-o", "--plot")),
    ],
)
def test_no_argument_is_passed_over(capsys, words, message):
    with pytest.raises(SystemExit):
        main(["infer", "m.bif", *words])
    assert message in capsys.readouterr().err


def test_a_stray_word_after_evidence_is_refused(run):
    assert "NAME=STATE, not 'hiver'" in run("infer", "m.bif", "-e", "rain=yes", "hiver", status=1)


def test_a_name_that_is_not_valid_text_gets_no_traceback(run):
    graph = fg.FactorGraph()
    graph.add_variable("caf\udce9", 2)
    fg.write(graph, "m.json")
    assert "caf\\udce9" in run("infer", "m.json")
    assert "can't encode" in run("infer", "m.json", "-o", "out.txt", status=1)
    assert not Path("out.txt").exists()


def test_the_uai_result_formats(run):
    Path("m.evid").write_text("1 0 1")
    words = ["infer", "m.uai", "--evidence-file", "m.evid", "-e", "1=0", "--uai"]
    task, log10 = run(*words, "PR").splitlines()
    assert (task, float(log10)) == ("PR", pytest.approx(math.log10(0.2 * 0.25)))
    task, line = run(*words, "mar").splitlines()
    assert task == "MAR"
    assert list(map(float, line.split())) == pytest.approx([3, 2, 0, 1, 3, 1, 0, 0, 2, 0.3, 0.7])
    assert run(*words, "MAP") == "MAP\n3 1 0 1\n"


def test_a_query_and_an_output_file(run):
    assert run("infer", "m.bif", "--json", "-q", "Wet", "-o", "out.json") == ""
    assert list(json.loads(Path("out.json").read_text())["marginals"]) == ["wet"]


def test_a_plot_is_saved(run):
    run("infer", "m.bif", "--plot", "p.PNG")
    assert Path("p.PNG").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("absent.bif", "absent.bif"),
        ("m.bif -e rian=yes", "did you mean 'rain'"),
        ("m.bif -e saison=hivre", "did you mean 'hiver'"),
        ("m.bif -e rain", "NAME=STATE"),
        ("m.bif -e rain=yes -e rain=no", "both 'yes' and 'no'"),
        ("m.bif -e rain=no -e saison=été -e wet=damp --json", "impossible"),
        ("m.bif --engine hugn", "did you mean 'hugin'"),
        ("m.bif --work-limit 1", "work_limit"),
        ("m.bif --keep id", "--keep needs --rows"),
        ("m.bif --uai PR --map", "can't be used with"),
        ("m.bif -o ./m.bif", "would overwrite"),
        ("m.bif --plot p.doc", "png"),
    ],
)
def test_bad_input_gets_one_line(run, words, message):
    assert message in run("infer", *words.split(), status=1)


def test_typed_text_finds_tuple_names_and_labels_of_any_type(run):
    graph = fg.FactorGraph()
    graph.add_variable(("x", 3), [False, True])
    graph.add_variable("a=b", ["<7", ">=7"])
    graph.add_variable(5, [1.5, 2])
    graph.add_variable("case", ["Aa", "aa"])
    fg.write(graph, "m.json")
    typed = ["x,3=true", "a=b=>=7", "5=2.0", "case=aa"]
    out = run("infer", "m.json", "--json", "--map", *(f"-e{each}" for each in typed))
    assert json.loads(out)["map"] == {"('x', 3)": True, "a=b": ">=7", "5": 2, "case": "aa"}
    assert "could be any of 'Aa', 'aa'" in run("infer", "m.json", "-e", "case=AA", status=1)


def test_numbers_that_a_spreadsheet_has_respelt_find_their_labels(rows):
    Path("n.bif").write_text(as_bif([Node("dose", ["0.50", "01", "1e3"], [], GARDEN[1].table)]))
    found = rows("dose\n.5\n1\n1000.0\n", model="n.bif")
    assert [row["dose"] for row in found] == ["0.50", "01", "1e3"]


def test_json_refuses_names_that_it_would_merge(run):
    graph = fg.FactorGraph()
    graph.add_variables([1, "1"], 2)
    fg.write(graph, "m.json")
    assert "can't tell them apart" in run("infer", "m.json", "--json", status=1)


def test_sizes_are_read_with_their_units(capsys):
    parser = argparse.ArgumentParser()
    add_plan_arguments(parser)
    for text, size in {"64MiB": 2**26, "2 gb": 2e9, "1.5K": 1536, "1e6": 1e6}.items():
        given = parser.parse_args(["--memory-limit", text])
        assert plan_options(given) == {"memory_limit": size}
    with pytest.raises(SystemExit):
        parser.parse_args(["--memory-limit", "much"])
    assert "such as 64MiB" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["o.uai", "o.LG", "o.fg", "o.json.gz"])
def test_a_converted_model_gives_the_same_answers(run, garden, name):
    assert run("convert", "m.bif", name) == f"{name}: 3 variables, 3 factors\n"
    assert Brute(fg.read(name)).scores == pytest.approx(Brute(garden).scores)


def test_rows_agree_with_brute_force(rows, garden, monkeypatch):
    monkeypatch.setattr(csv_answers, "_CELLS_AT_ONCE", 16)  # two rows a batch
    found = rows(CLEAN, "--map", "-e", "wet=dry")
    given = [{"rain": "yes", "saison": "été"}, {"saison": "hiver"}, {"rain": "no"}]
    assert [row["row"] for row in found] == ["1", "2", "3"]
    for row, evidence in zip(found, given, strict=True):
        brute = Brute(garden, {**evidence, "wet": "dry"})
        assert float(row["log_z"]) == pytest.approx(brute.log_z)
        for name, states in brute.states.items():
            ours = [float(row[f"P({name}={state})"]) for state in states]
            assert ours == pytest.approx(brute.joint([name]))
        best = {name: row[f"MAP({name})"] for name in brute.states}
        assert garden.log_score(best) == pytest.approx(brute.scores[0])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " ,  "),
        CLEAN.upper(),
        "saison,rain\nété,yes\nhiver,\n,no\n",
        CLEAN.replace("é", "e\u0301"),
        "\n" + CLEAN.replace("\n", "\n\n \n"),
        CLEAN.replace("\n", ",,\n"),
        "Garden cases, May, by hand\n\n" + CLEAN.replace(",", ";"),
        "Rain,\n" + CLEAN,
        "Rain, 2024\nby hand\n" + CLEAN,
        "Model:,rain\n" + CLEAN.replace(",", ";"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        '"rain", "saison"\n"yes" ,"été"\nNA,hiver\nno,?',
    ],
)
@pytest.mark.heavy
def test_rows_as_people_save_them_read_like_the_clean_ones(rows, text):
    assert rows(text) == rows(CLEAN)


def test_a_kept_column_helps_to_tell_the_header_from_a_title(rows):
    (row,) = rows("Wet, May\nid,rain\n7,yes\n", "--keep", "id")
    assert (row["id"], float(row["log_z"])) == ("7", pytest.approx(math.log(0.2)))


def test_the_nameless_index_that_pandas_and_r_write_can_be_kept(rows):
    text = ",rain,\n0,yes,\n"
    assert "pass --keep ''" in rows(text, status=1)
    assert [(row[""], row["rain"]) for row in rows(text, "--keep", "")] == [("0", "yes")]


def test_rows_in_another_encoding(rows):
    assert rows(CLEAN.encode("utf-16"), "--rows-encoding", "utf-16") == rows(CLEAN)


def test_rows_of_a_model_whose_names_are_integers(rows):
    (row,) = rows("Cases\n0,1\n1,2.0\n", model="m.uai")
    assert float(row["log_z"]) == pytest.approx(math.log(0.2 * 0.4))
    message = rows("x0,x1\n0,1\n1,0\n", model="m.uai", status=1)
    assert "line 1: there is no variable 'x0'" in message


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        ("rain,saisn\nyes,été", "line 1: there is no variable 'saisn' (did you mean 'saison'?)"),
        ("My, long, title\nrian\nyes", "line 2: there is no variable 'rian' (did you mean"),
        ("rain\n\nyse", "line 3: 'rain' has no state 'yse'"),
        ("rain,saisn\nyes,été\nrain,saison", "line 1: there is no variable 'saisn'"),
        ("rain,Rain\nyes,no", "two columns name 'rain'"),
        ("rain,wet\nyes", "line 2: the row ends after 1 of 2 columns"),
        ("rain,wet\nyes,dry,no", "column 3 holds 'no'"),
        ('rain,wet\nyes,"dry\nno,dry', "line 2: a quote is never closed"),
        ("rain\n" + "x" * 200_000, "line 2: the CSV is damaged"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_rows_get_their_line_and_cause(rows, text, message):
    assert message in rows(text, status=1)


def test_rows_are_limited(rows, monkeypatch):
    monkeypatch.setattr(csv_cases, "MAX_CELLS", 4)
    assert "limit of 4 cells" in rows(CLEAN, status=1)
    assert "limit of 4 lines" in rows("rain" + "\n" * 9, status=1)


@pytest.mark.filterwarnings("always")
def test_an_impossible_row_is_marked_and_the_others_are_answered(capsys):
    Path("c.csv").write_text("rain,saison,wet\nyes,,\nno,été,damp\n", encoding="utf-8")
    assert main(["infer", "m.bif", "--rows", "c.csv", "-q", "rain"]) == 0
    out, err = capsys.readouterr()
    assert out.splitlines()[1].startswith("1,yes,,,false,-1.609")
    assert out.splitlines()[2] == "2,no,été,damp,true,,,"
    assert err == "factorgraph: warning: impossible rows: 1, of which the first is row 2\n"


def test_text_never_becomes_a_formula(rows):
    Path("f.bif").write_text(as_bif([Node("@a", ["-", "+1", "=2"], [], GARDEN[1].table)]))
    found = rows("id,@a\n=1+1,-\n-5,+1\n-A1,\n", "--keep", "ID", "--map", model="f.bif")
    assert [[row["ID"], row["'@a"], row["MAP(@a)"]] for row in found] == [
        ["'=1+1", "'-", "'-"],
        ["-5", "'+1", "'+1"],
        ["'-A1", "", "'=2"],
    ]
    assert "no column 'idd' to keep" in rows("id,rain\n1,no", "--keep", "idd", status=1)


def test_a_line_break_in_a_label_does_not_start_a_row(run):
    graph = fg.FactorGraph()
    graph.add_variable("a", ["x\r=1+1"])
    fg.write(graph, "m.json")
    Path("c.csv").write_text("a\n?\n")
    run("infer", "m.json", "--rows", "c.csv", "--map", "-o", "out.csv")
    with open("out.csv", newline="") as file:
        assert [row[-1] for row in csv.reader(file)] == ["MAP(a)", "x\n=1+1"]


def test_no_two_columns_of_the_answers_share_a_title(rows):
    (row,) = rows("row,rain\n17,yes\n", "--keep", "row")
    assert (row["row"], row["given(row)"]) == ("1", "17")


@pytest.mark.heavy
def test_a_network_that_is_too_wide_as_a_whole(run, rows, capsys):
    fg.write(graph := network(400), "wide.uai")
    expected = fg.infer(graph, {399: 0}, query=[3]).marginal(3)[1]
    for words in ([], ["-q", "3"]):
        told = json.loads(run("infer", "wide.uai", "-e", "399=0", "--json", *words))
        assert told["marginals"]["3"]["1"] == pytest.approx(expected)
        assert "left out" in run("plan", "wide.uai", *words)
    (row,) = rows("399\n0\n", "-q", "3", model="wide.uai")
    assert float(row["P(3=1)"]) == pytest.approx(expected)
    assert "exact runs agree" in run("compare", "wide.uai", "-q", "3")
    assert "MAP log score" in run("infer", "wide.uai", "--map")
    assert "In reach on this model: -q 0" in run(
        "infer", "wide.uai", "--map", "--order", "min-fill", status=1
    )


@pytest.mark.heavy
def test_a_map_is_shown_where_sums_are_out_of_reach(run, capsys):
    fg.write(grid(60, 60), "grid.uai")
    assert "dominated" in run("plan", "grid.uai", "--map", "--engine", "elimination")
    assert "search" in run("plan", "grid.uai", "--map")
    assert main(["infer", "grid.uai", "--map", "--json"]) == 0
    out, err = capsys.readouterr()
    told = json.loads(out)
    assert (told["log_z"], told["marginals"], len(told["map"])) == (None, None, 3600)
    assert "leaving out log Z" in err


def test_without_a_query_no_table_counts_as_normalised(run):
    graph = fg.FactorGraph()
    graph.add_variable("a", 2)
    graph.add_factor(["a"], [0.3333333, 0.6666666]).attrs["child"] = "a"
    fg.write(graph, "m.json")
    told = float(run("infer", "m.json", "--uai", "PR").split()[1])
    assert told == pytest.approx(math.log10(0.9999999))


def test_empty_rows_are_cases_only_above_another(rows):
    assert rows(CLEAN + ",\n , \n\n,,\n") == rows(CLEAN)
    assert [row["rain"] for row in rows("rain,wet\n,\nyes,\n?,\n,\n")] == ["", "yes", ""]


def test_an_empty_line_within_one_column_is_refused(rows):
    assert "line 3: in one column" in rows("rain\nyes\n\nno\n", status=1)
    assert [row["rain"] for row in rows('rain\nyes\n""\nno\n""\n\n')] == ["yes", "", "no", ""]


@pytest.mark.parametrize(
    "text", ["dose;\n0,25;\n2,0;\n", 'dose,\n"0,25",\n2,\n', "dose\n0,25\n2\n"]
)
def test_decimal_commas_find_their_states(rows, text):
    Path("n.bif").write_text(as_bif([Node("dose", ["0", "0.25", "2"], [], GARDEN[1].table)]))
    assert [row["dose"] for row in rows(text, model="n.bif")] == ["0.25", "2"]


def test_a_case_that_was_sorted_above_the_header_is_not_lost(rows):
    message = rows("no,été\nrain,saison\nyes,hiver\n", status=1)
    assert "line 1: this case stands above the header on line 2" in message
