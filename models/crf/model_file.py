"""The model file: an uncompressed ZIP of `model.json` and `weights.f64` (little-endian)."""

from __future__ import annotations

import dataclasses
import json
import zipfile
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from factorgraph import FactorGraphError, FormatError
from factorgraph.io.files import FilePath
from factorgraph.models.builders.window_chain import as_pad
from factorgraph.models.crf.forbidden_paths import Forbidden
from factorgraph.models.crf.options import Options, check
from factorgraph.models.crf.scorers import Layout
from factorgraph.models.crf.trained_model import Trained
from factorgraph.models.crf.training.fit import Record, layout_of
from factorgraph.util.atomic import atomic_write
from factorgraph.util.checks import PATH
from factorgraph.util.labels import as_states, as_tuples

FORMAT, VERSION = "factorgraph.WindowCRF", 2
_HEADER, _WEIGHTS = "model.json", "weights.f64"


class Saved(NamedTuple):
    """All that a fitted estimator knows. `params` are those that it was trained with."""

    params: dict[str, Any]
    trained: Trained
    record: Record
    attrs: dict[str, Any]

    def plain(self) -> tuple[Any, ...]:
        """For a pickle, which may hold labels and parameters that the file can't."""
        layout, *numbers, forbidden, columns = self.trained
        trained = dataclasses.astuple(layout), *numbers, tuple(forbidden), columns
        return self.params, trained, tuple(self.record)

    @staticmethod
    def of(params: dict[str, Any], trained: Any, record: Any) -> Saved:
        """The way back from `plain`."""
        layout, weights, states, vocabulary, pad, forbidden, columns = trained
        rules = Forbidden(*forbidden)
        model = Trained(Layout(*layout), weights, states, vocabulary, pad, rules, columns)
        return Saved(params, model, Record(*record), {})


def write(path: FilePath, saved: Saved) -> None:
    trained = saved.trained
    for label in trained.states.labels:
        if not _survives_json(label):
            cause = f"only str, numbers and tuples of them can be saved as labels, not {label!r}"
            raise FormatError(path, None, cause)
    if not isinstance(saved.attrs, Mapping):
        raise FormatError(path, None, f"attrs_ must be a dict, not {saved.attrs!r:.40}")
    header = {
        "format": FORMAT,
        "version": VERSION,
        "params": {k: v for k, v in saved.params.items() if k != "labels" or v is not None},
        "labels": trained.states.labels,
        "width": trained.layout.width,
        "pad": trained.pad,
        "forbidden": [marks.ravel().nonzero()[0] for marks in trained.forbidden],
        "record": saved.record._asdict(),
        "attrs": saved.attrs,
        "features": None if trained.vocabulary is None else list(trained.vocabulary),
    }
    if trained.columns is not None:
        header["columns" if trained.vocabulary is None else "keys"] = trained.columns
    try:
        text = json.dumps(header, default=_as_json, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise FormatError(path, None, f"the model can't be saved: {error}") from None
    PATH.check(path=path)
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), text)  # undated: equal models, equal files
        archive.writestr(zipfile.ZipInfo(_WEIGHTS), trained.weights.astype("<f8").tobytes())


def read(path: FilePath) -> Saved:
    PATH.check(path=path)
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                header = json.loads(_member(archive, _HEADER))
                if header["format"] != FORMAT:
                    raise ValueError(f"its format is {header['format']!r:.40}")
                if header["version"] not in range(1, VERSION + 1):
                    cause = f"the file has version {header['version']!r:.20}, and this release "
                    raise FormatError(
                        path, None, cause + f"reads up to {VERSION}; upgrade factorgraph"
                    )
                return _restore(header, _member(archive, _WEIGHTS))
        except FormatError:
            raise
        except _DAMAGE as error:
            cause = f"this is no WindowCRF file, or it is damaged ({error})"
            raise FormatError(path, None, cause) from None


_DAMAGE = (
    zipfile.BadZipFile,
    EOFError,
    FactorGraphError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:  # so the file's size bounds it
        raise ValueError(f"{name} is compressed")
    return archive.read(name)


def _restore(header: dict[str, Any], raw: bytes) -> Saved:
    params = {name: as_tuples(value) for name, value in dict(header["params"]).items()}
    options = Options(**params)
    width = header["width"]
    check(options)
    states = as_states(list(as_tuples(header["labels"])), "the model")
    if type(width) is not int or width < 0:
        raise ValueError(f"its width is {width!r:.20}")
    layout = layout_of(options, width, states.size)
    weights = np.frombuffer(raw, "<f8")
    if len(weights) != layout.count or not np.isfinite(weights).all():
        raise ValueError(f"it needs {layout.count:,} finite weights")
    names = header["features"]
    vocabulary = None if names is None else {name: i for i, name in enumerate(names)}
    if vocabulary is not None and not len(vocabulary) == len(names) == width:
        raise ValueError(f"it needs {width:,} distinct feature names")
    forbidden = Forbidden.nothing(states.size)
    for marks, cells in zip(forbidden, header["forbidden"], strict=True):
        marks.flat[cells] = True
    pad = None if header["pad"] is None else as_pad(header["pad"], width)
    columns = as_tuples(header.get("columns"))
    if columns is not None and [type(name) in (str, int) for name in columns] != [True] * width:
        raise ValueError(f"it needs {width:,} names of columns")
    if vocabulary is not None and "keys" in header:
        columns = tuple(map(str, header["keys"]))
    own = weights.astype(np.float64)
    trained = Trained(layout, own, states, vocabulary, pad, forbidden, columns)
    return Saved(params, trained, Record(**header["record"]), dict(header["attrs"]))


def _survives_json(label: object) -> bool:
    if isinstance(label, tuple):
        return all(map(_survives_json, label))
    return label is None or isinstance(label, str | int | float)


def _as_json(value: object) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise TypeError(f"{value!r:.40} has no JSON form")
