"""Reading and writing each format."""

import json
from functools import partial
from pathlib import Path

import pyagrum as gum

import factorgraph as fg
from sweep.cases import Work, case
from sweep.inputs import FOLDER, NETWORKS, model, network, saved


def read(extension, name):
    """pyAgrum reads the file that it wrote, since the dialects differ."""
    ours, theirs = saved(name, extension), str(FOLDER / f"peer.{extension}")
    gum.saveBN(network(name).peer, theirs)
    return Work(lambda: len(fg.read(ours).factors), "pyAgrum", lambda: gum.loadBN(theirs).size(), 0)


def write(extension, name):
    (graph, peer, *_), path = network(name), str(FOLDER / f"written.{extension}")
    return Work(lambda: fg.write(graph, path), "pyAgrum", lambda: gum.saveBN(peer, path))


for extension in ("bif", "net", "xdsl", "bifxml", "uai"):
    case(f"read {extension}", *NETWORKS)(partial(read, extension))
    case(f"write {extension}", *NETWORKS)(partial(write, extension))


@case("read json", *NETWORKS, "chain 20000")
def read_json(name):
    path = Path(saved(name, "json"))
    return Work(lambda: fg.read(path), "floor: json.loads", lambda: json.loads(path.read_text()))


@case("write json", *NETWORKS, "chain 20000")
def write_json(name):
    graph, path = model(name), Path(saved(name, "json"))
    data = json.loads(path.read_text())
    return Work(lambda: fg.write(graph, path), "floor: json.dumps", lambda: json.dumps(data))


def read_numbers(extension, name):
    path = Path(saved(name, extension))

    def floor():
        return list(map(float, path.read_text().split()[1:]))

    return Work(lambda: fg.read(path), "floor: float of each word", floor)


def write_numbers(extension, name):
    graph, path = model(name), Path(saved(name, extension))
    numbers = list(map(float, path.read_text().split()[1:]))

    def floor():
        return " ".join(map(repr, numbers))

    return Work(lambda: fg.write(graph, path), "floor: repr of each number", floor)


for extension in ("uai", "fg"):
    case(f"read {extension}", "grid 10", "grid 100")(partial(read_numbers, extension))
    case(f"write {extension}", "grid 10", "grid 100")(partial(write_numbers, extension))
