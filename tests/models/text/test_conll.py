import pytest

import factorgraph as fg
from factorgraph.models import chunk_scores, read_conll, read_conllu, word_features
from support import DATA, needs_data


def test_columns_survive_the_ways_that_people_save_them(tmp_path):
    text = "\ufeff-DOCSTART- -X- O\r\n\r\n#\tSYM\r\n 1\xa0000  NUM \r\n \t\r\n\r\nend X"
    (tmp_path / "f").write_bytes(text.encode())
    assert read_conll(tmp_path / "f") == [[("#", "SYM"), ("1\xa0000", "NUM")], [("end", "X")]]


def test_tabs_let_a_token_hold_a_space_unless_spaces_make_even_columns(tmp_path):
    (tmp_path / "f").write_text("San Marino\tB-LOC\nis \t\tO\t\nsmall O\n")
    assert read_conll(tmp_path / "f") == [[("San Marino", "B-LOC"), ("is", "O"), ("small", "O")]]
    (tmp_path / "f").write_text("the DT\tB-NP\ndog NN\tI-NP\n")
    assert read_conll(tmp_path / "f") == [[("the", "DT", "B-NP"), ("dog", "NN", "I-NP")]]


@pytest.mark.parametrize(
    "text",
    [
        '"\tO\n,\tO\n\nLyon\tB-CITÉ\xa0\n',
        '"\tO\u200b\n,\u3000\tO\n\n\ufeffLyon\tB-CITE\u0301\n',
        '""""\tO\n","\tO\n\t\nLyon\tB-CITÉ\n',
        '""""\t"O"\n","\t"O"\n""\t""\n"Lyon"\t"B-CITÉ"\n',
        '"\t\tO\t\n,\t\tO\t\n\t\t\t\nLyon\t\tB-CITÉ\t\n',
    ],
)
def test_what_spreadsheets_and_editors_add_is_no_part_of_a_cell(tmp_path, text):
    (tmp_path / "f").write_text(text, "utf-8")
    assert read_conll(tmp_path / "f") == [[('"', "O"), (",", "O")], [("Lyon", "B-CITÉ")]]


@pytest.mark.parametrize("word", ['"Hi"', '""', "\xa0", "Word", "a,b"])
def test_odd_tokens_stay_as_they_are(tmp_path, word):
    (tmp_path / "f").write_text(f"{word}\tNN\nran\tVB\n", "utf-8")
    assert read_conll(tmp_path / "f") == [[(word, "NN"), ("ran", "VB")]]


def test_a_token_that_looks_like_a_header_can_follow_a_docstart(tmp_path):
    (tmp_path / "f").write_text("-DOCSTART-\nword TAG\n")
    assert read_conll(tmp_path / "f") == [[("word", "TAG")]]


def test_a_new_document_begins_a_new_sentence(tmp_path):
    (tmp_path / "f").write_text("a X\n-DOCSTART- O\nb Y\n")
    assert read_conll(tmp_path / "f") == [[("a", "X")], [("b", "Y")]]


def test_conllu_skips_comments_ranges_and_empty_nodes(tmp_path):
    rows = [("1-2", "don't"), ("1", "do"), ("2", "n't"), ("2.1", "go"), ("3", "New York")]
    lines = ["# text = x", *(f"{i}\t{form}" + "\t_" * 8 for i, form in rows)]
    (tmp_path / "f").write_text("\n".join(lines))
    assert [word["form"] for word in read_conllu(tmp_path / "f")[0]] == ["do", "n't", "New York"]


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_conll, b"a X\n\nb\n", "line 3: the number of columns is 1 here, but 2 on line 1"),
        (read_conll, b"a\tX\nb c\tX\nd\n", "line 3: the number of columns is 1 here"),
        (read_conll, b"a X\n\xe9 X\n", "line 2: the text is not UTF-8"),
        (read_conll, "a X".encode("utf-16-le"), "NUL"),
        (read_conll, b"a\tN\tO\nLas Vegas\t\tO\n", "line 2: column 2 is empty"),
        (read_conll, b"a\t\tO\nb\tN\t\n", "line 1: column 2 is empty"),
        (read_conll, b"a\tN\tO\nLas Vegas\tO\n", "line 2: the number of columns is 2 here"),
        (read_conll, b"\nToken UPOS\nran VERB\n", "line 2: 'Token UPOS' looks like a header"),
        (read_conll, b"Wort Klasse\nUlm B-LOC\n\nWort Klasse\nda O\n", "line 1: .* a header"),
        (read_conll, b"# sent_id = 1\na b c d\n", "line 1: .* a comment"),
        (read_conll, b"a;O\n;\nb;O\n", "every line has a ';'.*with tabs"),
        (read_conll, b'"a" "X"\n"b" "O"\n', "every label is in quotes"),
        (read_conllu, b"1 a b c\n", "line 1: CoNLL-U has 10"),
        (read_conllu, (b"1" + b"\t_" * 9 + b"\n") * 2, "line 2: the ID is '1' where 2"),
    ],
)
def test_a_bad_line_is_named(tmp_path, read, content, message):
    (tmp_path / "f").write_bytes(content)
    with pytest.raises(fg.FormatError, match=message):
        read(tmp_path / "f")


@needs_data
def test_public_corpora_have_their_published_sizes():
    sentences = read_conll(DATA / "sequences" / "conll2000.train.txt.gz")
    assert (len(sentences), sum(map(len, sentences))) == (8936, 211_727)
    assert len(read_conllu(DATA / "sequences" / "en_ewt-ud-dev.conllu.gz")) == 2001


def test_a_chunk_needs_its_type_and_both_ends():
    gold = [["B-NP", "I-NP", "B-NP", "O", "B-VP"], ["I-VP", "I-PP"]]
    guess = [["I-NP", "I-NP", "B-VP", "B-VP", "I-VP"], ["B-VP", "O"]]
    assert chunk_scores(gold, guess) == pytest.approx((2 / 4, 2 / 5, 4 / 9))
    assert chunk_scores([["B-X", "E-X", "S-X"]], [["B-X", "I-X", "B-X"]]).f1 == 1
    assert chunk_scores([["O"]], [["O"]]) == (0, 0, 0)


@pytest.mark.parametrize(
    ("gold", "guess", "lenient", "strict"),
    [
        ("B-L E-L O S-P", "B-L I-L O B-P", 1, 0),
        ("B-L I-L O B-P", "B-L E-L O S-P", 1, 0),
        ("B-L M-L E-L S-P", "B-L M-L E-L E-P", 1, 2 / 3),
        ("B-L I-L L-L U-P", "B-L I-L L-L U-P", 1, 1),
        ("B-L I-L O B-P", "I-L I-L O B-P", 1, 2 / 3),
        ("I-L E-L E-P", "I-L E-L I-P", 1, 2 / 3),
        ("B-L M-L E-L", "B-L M-P E-L", 0, 0),
    ],
)
def test_strict_scores_count_only_chunks_that_keep_the_scheme(gold, guess, lenient, strict):
    tags = [gold.split()], [guess.split()]
    assert chunk_scores(*tags).f1 == lenient
    assert chunk_scores(*tags, strict=True).f1 == pytest.approx(strict)


@pytest.mark.parametrize("guess", [[], [["O", "O"]], [["NOUN"]], ["O"]])
def test_chunk_scores_refuse_what_does_not_line_up(guess):
    with pytest.raises(fg.ModelError):
        chunk_scores([["O"]], guess)


def test_word_features_read_words_and_tags():
    first, _ = word_features([("Cafe\u0301-22", "NN"), ("is", "VB")])
    assert first == word_features(["Café-22"])[0] | {"tag1": "NN", "tag1+next": "NN VB"}
    assert (first["word"], first["shape"], first["last3"]) == ("café-22", "Xx-d", "-22")


@pytest.mark.parametrize(
    ("sentence", "message"),
    [
        ("a sentence", "split the text"),
        ([{"id": "1", "form": "dogs"}], "a token is a str"),
        ([("dogs", None)], "a token is a str"),
        ([("dogs", "NNS"), "ran"], "the same number of tags"),
    ],
)
def test_word_features_refuse_what_is_not_words(sentence, message):
    with pytest.raises(fg.ModelError, match=message):
        word_features(sentence)
