import json
from pathlib import Path

import pytest

from factorgraph.cli import main
from factorgraph.models import WindowCRF, read_conll, word_features
from support import ROOT

CHUNKS = "the DT B-NP\ndog NN I-NP\nran VB B-VP\n\na DT B-NP\ncafé NN I-NP\n# SYM O\n\n" * 5
WORDS = "# text = dogs ran\n1-2\tx{0}\n1\tdogs\t_\t{1}{2}\n2\tran\t_\t{3}{2}\n\n"


def conllu(*tags):
    return WORDS.format("\t_" * 8, tags[0], "\t_" * 6, tags[1])


@pytest.fixture
def crf(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    files = {"chunks": CHUNKS, "u.conllu": conllu("NOUN", "VERB") * 5, "bare.conllu": conllu(*"__")}
    files |= {"plain": "a DT\ndog NN\n", "words": "dogs\nran\n", "empty": "\n"}
    files["iob1"] = "a B-X\n\nb O\nc I-X\n"
    files["u.txt"] = "1\tdogs" + "\t_" * 8
    for name, text in files.items():
        Path(name).write_text(text, "utf-8")

    def run(line, status=0):
        assert main(["crf", *line.split()]) == status
        return capsys.readouterr()[status]

    assert "10 sentences, 30 tokens, 4 labels" in run("train chunks -o model --bio")
    return run


def test_tagging_appends_a_column_with_or_without_gold_labels(crf):
    assert crf("tag model plain") == "a DT B-NP\ndog NN I-NP\n"
    crf("tag model chunks -o out")
    assert Path("out").read_text("utf-8").splitlines()[5] == "café NN I-NP I-NP"


def test_eval_reports_accuracy_and_chunk_f1(crf):
    Path("test").write_text("the DT B-NP\ndog NN I-NP\nran VB I-LST\n")
    scores = json.loads(crf("eval model test --json"))
    assert (scores["token_accuracy"], scores["chunk_f1"]) == pytest.approx((2 / 3, 1 / 2))
    assert crf("eval model chunks").splitlines()[-1].split() == ["chunk", "F1", "100.00%"]


def test_conllu_is_tagged_in_place(crf):
    crf("train u.conllu -o pos --hidden 8 --epochs 60 --label upos --inputs form")
    assert crf("tag pos bare.conllu") == conllu("NOUN", "VERB")
    assert crf("tag pos words") == "dogs NOUN\nran VERB\n"
    assert "chunk" not in crf("eval pos u.conllu")


def test_eval_says_why_it_has_no_chunk_scores(crf, capsys):
    crf("train u.conllu -o pos")
    assert main(["crf", "eval", "pos", "u.conllu"]) == 0
    assert "no chunk F1, since 'NOUN' is no chunk tag" in capsys.readouterr().err


def test_bmes_tags_and_tokens_with_spaces_are_trained_on_and_scored(crf):
    Path("bmes").write_text("in\tO\nSan Marino\tS-LOC\n\nRio\tB-LOC\nde\tM-LOC\nOro\tE-LOC\n\n" * 5)
    crf("train bmes -o places --bio")
    assert json.loads(crf("eval places bmes --json --strict"))["chunk_f1"] == 1
    assert crf("tag places bmes").splitlines()[1] == "San Marino\tS-LOC\tS-LOC"


def test_the_options_of_training_are_those_of_the_estimator(crf):
    Path("partly").write_text(CHUNKS.replace("B-VP", "?", 2), "utf-8")
    Path("weights").write_text("\ufeff" + "2\r\n0.5\r\n" * 5 + "\r\n", "utf-8")
    said = crf("train partly -o m --l1 0.3 --min-count 6 --unknown ? --weights weights")
    sentences = read_conll("partly")
    X = [word_features([row[:2] for row in each]) for each in sentences]
    y = [[None if row[2] == "?" else row[2] for row in each] for each in sentences]
    same = WindowCRF(l1=0.3, min_count=6).fit(X, y, [2, 0.5] * 5)
    assert WindowCRF.load("m").feature_weights() == same.feature_weights()
    assert "weights are not zero" in said
    assert json.loads(crf("eval m partly --json"))["tokens"] == 28


def test_the_strongest_features_are_listed_or_drawn(crf):
    lines = [line.split() for line in crf("weights model --top 1").splitlines()]
    weights = WindowCRF.load("model").feature_weights()
    assert [line[0] for line in lines] == ["offset", "-1", "0", "1"]
    assert abs(float(lines[2][-1])) == pytest.approx(
        max(abs(w) for key, w in weights.items() if key[0] == 0), rel=1e-3
    )
    crf("weights model -o weights.png")
    assert Path("weights.png").read_bytes().startswith(b"\x89PNG")


def test_an_input_column_with_no_values_is_refused(crf):
    crf("train u.conllu -o ids --inputs form,upos --label id")
    assert "reads UPOS, which is empty" in crf("tag ids bare.conllu", status=1)
    assert "reads LEMMA, which is empty" in crf("train u.conllu -o m --inputs lemma", status=1)
    Path("blank").write_text("dogs _\nran _\n")
    assert crf("tag ids blank") == "dogs _ 1\nran _ 2\n"


def test_an_unspecified_upos_is_an_unknown_label(crf):
    Path("some.conllu").write_text(conllu("NOUN", "VERB") + conllu("NOUN", "_"))
    assert "2 labels" in crf("train some.conllu -o pos")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train words -o m", "needs two columns"),
        ("train empty -o m", "no sentences"),
        ("train u.txt -o m", "looks like CoNLL-U"),
        ("train bare.conllu -o m", "UPOS column is empty"),
        ("train chunks -o m --label 4", "no column '4'"),
        ("train chunks -o m --inputs 1,3", "both an input and the label"),
        ("train iob1 -o m --bio", "iob1, line 4: the constraints forbid 'I-X' after 'O'"),
        ("train chunks -o m --unknown o", "no label is 'o' (did you mean 'O'?)"),
        ("train chunks -o m --epochs 3", "go with --hidden"),
        ("train chunks -o m --weights words", "words, line 1: a weight is a number"),
        ("train chunks -o m --weights empty", "0 weights, but chunks has 10"),
        ("train chunks -o empty --weights empty", "overwrite an input"),
        ("train chunks -o m --l1 -1", "l1 must be"),
        ("weights model --top 0", "top must be"),
        ("train chunks -o chunks", "overwrite an input"),
        ("train chunks -o nowhere/m", "folder that exists"),
        ("eval model plain", "the model needs 3"),
        ("tag model words", "the model needs 3"),
        ("tag model u.conllu", "for plain columns"),
        ("tag chunks chunks", "no WindowCRF file"),
        ("tag other chunks", "not trained by"),
    ],
)
@pytest.mark.heavy
def test_bad_input_gets_one_line(crf, line, message):
    Path("other").write_bytes((ROOT / "tests" / "fixtures" / "window-crf-v1.crf").read_bytes())
    error = crf(line, status=1)
    assert message in error
    assert error.count("\n") == 1
    assert not Path("m").exists()
