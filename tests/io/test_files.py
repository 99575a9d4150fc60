"""Choosing a format, text encodings, and writes that are whole or absent."""

import gzip
import os
import stat

import numpy as np
import pytest

import factorgraph as fg
from factorgraph.util.atomic import atomic_write
from support.network_files import GARDEN, as_bif, assert_holds, read_as

TEXT = as_bif(GARDEN)


def one_factor(logs):
    graph = fg.FactorGraph()
    graph.add_variable("a", len(logs))
    graph.add_log_factor(["a"], logs, name="prior")
    return graph


def test_an_unknown_extension_is_refused_unless_the_format_is_named(tmp_path):
    with pytest.raises(fg.FormatError, match=r"'txt' can't be read; the formats are .*\.bif"):
        read_as(tmp_path, "m.txt", TEXT)
    assert_holds(read_as(tmp_path, "m.txt", TEXT, format="BIF"), GARDEN)


def test_another_encoding_is_refused_unless_it_is_named(tmp_path):
    data = TEXT.encode("cp1252")
    with pytest.raises(fg.FormatError, match="line 7: the text is not UTF-8"):
        read_as(tmp_path, "m.bif", data)
    with pytest.raises(fg.FormatError, match="no text encoding 'x'"):
        read_as(tmp_path, "m.bif", data, encoding="x")
    assert_holds(read_as(tmp_path, "m.bif", data, encoding="cp1252"), GARDEN)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz"])
def test_a_damaged_archive_is_refused(tmp_path, suffix):
    path = tmp_path / f"m.uai.{suffix}"
    fg.write(one_factor([0, 1]), path)
    assert len(fg.read(path).factors) == 1
    for data in (path.read_bytes()[:-5], b"MARKOV 0 0"):
        with pytest.raises(fg.FormatError, match="damaged or cut short"):
            read_as(tmp_path, path.name, data)


def test_short_decimals_are_written_short(tmp_path):
    fg.write(one_factor(np.log([0.1, 0.003, 7])), tmp_path / "m.uai.gz")
    text = gzip.decompress((tmp_path / "m.uai.gz").read_bytes())
    assert text == b"MARKOV\n1\n3\n1\n1 0\n\n3\n0.1 0.003 7.0\n"


def test_libdai_keeps_integer_names(tmp_path):
    fg.write(read_as(tmp_path, "a.fg", "1 2 8 4 2 2 1 1 0.5"), tmp_path / "b.fg")
    assert fg.read(tmp_path / "b.fg").factors[0].scope == (8, 4)


@pytest.mark.parametrize("name", ["m.uai", "m.fg"])
@pytest.mark.parametrize("log", [-2000, -720, 710])
def test_a_model_that_the_format_cannot_hold_leaves_the_old_file(tmp_path, name, log):
    (tmp_path / name).write_text("old")
    with pytest.raises(fg.FormatError, match=rf"'prior' has the log-potential {log}.*\.LG"):
        fg.write(one_factor([0, log]), tmp_path / name)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


def test_what_cannot_be_written_leaves_no_file(tmp_path):
    with pytest.raises(fg.FormatError, match="'dne' can't be written"):
        fg.write(one_factor([0]), tmp_path / "m.dne")
    with pytest.raises(fg.ModelError, match="a FactorGraph and then a path"):
        fg.write(tmp_path / "m.uai", one_factor([0]))
    with pytest.raises(FileNotFoundError, match=r"m\.uai"):
        fg.write(one_factor([0]), tmp_path / "absent" / "m.uai")
    assert not list(tmp_path.iterdir())


def test_a_write_goes_through_a_link_and_keeps_the_permissions(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o600)
    link.symlink_to(real)
    with atomic_write(link) as file:
        file.write(b"new")
        file.flush()
        assert real.read_text() == "old"
    assert (link.is_symlink(), real.read_text()) == (True, "new")
    assert stat.S_IMODE(real.stat().st_mode) == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    with atomic_write(tmp_path / "pipe") as file:
        file.write(b"new")
    assert os.read(reader, 9) == b"new"
    os.close(reader)


@pytest.mark.parametrize("name", ["m.uai", "m.fg"])
def test_the_helpers_of_a_constraint_are_written_as_the_last_variables(tmp_path, name):
    graph = one_factor(np.log([1, 3]))
    graph.add_variables(range(39), 2)
    fg.constraints.exactly(graph, list(graph.variables), 2)
    fg.write(graph, tmp_path / name)
    posterior = fg.infer(fg.read(tmp_path / name))
    assert len(posterior.marginals()) > 40
    assert posterior.log_z() == pytest.approx(np.log(3 * 39 + 39 * 38 / 2))
    assert posterior.marginal(0)[1] == pytest.approx(3 * 39 / (3 * 39 + 39 * 38 / 2))
