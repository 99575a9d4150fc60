"""Judges a finished scene by plain geometry, with none of the code that laid it out."""

import itertools

import networkx as nx
import numpy as np
from scipy.spatial import KDTree

import factorgraph as fg
from factorgraph import models
from factorgraph.viz.diagram import as_options, diagram
from factorgraph.viz.scene.scene import Medium
from factorgraph.viz.scene.words import estimate, probability
from support.pictures import graph_on

ROWS = [[0.7, 0.3], [0.4, 0.6]]
SUDOKU = "530070000600195000098000060800060003400803001700020006060000280000419005000080079"


def scene_of(graph, posterior=None, **options):
    return diagram(graph, posterior, as_options(**options), Medium(estimate))


def touches(scene):
    """(edge, node) wherever a point of an edge, taken every half point, is in a foreign node."""
    points, owners = [np.empty((0, 2))], []
    for edge in scene.edges:
        for piece in map(np.array, edge.pieces):
            along = np.append(0, np.hypot(*np.diff(piece, axis=0).T).cumsum())
            stops = np.arange(0, along[-1], 0.5)
            points.append(np.column_stack([np.interp(stops, along, z) for z in piece.T]))
            owners += [edge] * len(stops)
    tree = KDTree(np.concatenate(points))
    found = {}
    for node in scene.drawn:
        for box, radius in zip(np.array(node.parts), (node.radius, 0), strict=False):
            middle, half = (box[:2] + box[2:]) / 2, (box[2:] - box[:2]) / 2
            near = np.array(tree.query_ball_point(middle, half.max(), p=np.inf), int)
            beyond = np.maximum(np.abs(tree.data[near] - middle) - (half - radius), 0)
            for edge in {owners[i] for i in near[np.hypot(*beyond.T) <= radius]}:
                if node not in (edge.a, edge.b):
                    found[edge, node] = None
    return list(found)


def text_boxes(scene):
    """Text -> its bounds, and the node whose shapes it may lie in."""

    def box(text, size, x, y, share=0.5):
        width, height = scene.measure(text, size)
        return text, (x - share * width, y - height / 2, x + (1 - share) * width, y + height / 2)

    for node in [] if scene.compact else scene.drawn:
        if node.text:
            yield *box(node.text, 8 if node.kind == "factor" else 9, *node.text_at), node
        if node.caption:
            yield *box(node.caption, 8, *node.annex_at), node
        for bar, (x, y), length, right, _ in node.rows:
            yield *box(bar.label, 7, x - 3, y, 1), node
            yield "a bar", (x, y - 3, x + length, y + 3), node
            yield *box(probability(bar.value), 7, right, y, 1), node
    for tag in scene.tags:
        yield tag.text, tag.box, None
    for key in scene.legend.values():
        yield key.caption, key.box, None


def overlapping(first, second=None):
    a = np.reshape(first, (-1, 1, 4))
    b = np.reshape(first if second is None else second, (1, -1, 4))
    hits = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]) > 0.01).all(2)
    return np.argwhere(np.triu(hits, 1) if second is None else hits)


def assert_clean(scene):
    """No edge touches a foreign node, nothing overlaps, and edges join their ends."""
    assert not touches(scene)
    shapes = [(node, box) for node in scene.drawn for box in node.parts]
    boxes, texts = [box for _, box in shapes], list(text_boxes(scene))
    assert not [(shapes[i][0], shapes[j][0]) for i, j in overlapping(boxes)]
    written = [box for _, box, _ in texts]
    assert not [(texts[i][0], texts[j][0]) for i, j in overlapping(written)]
    for i, j in overlapping(written, boxes):
        assert texts[i][2] is shapes[j][0], texts[i][0]
    for edge in scene.edges:
        assert np.allclose([edge.pieces[0][0], edge.pieces[-1][-1]], [edge.a.at, edge.b.at])
    left, bottom, right, top = np.add(scene.frame, (-1, -1, 1, 1))
    assert all(
        left < b[0] and bottom < b[1] and b[2] < right and b[3] < top for b in boxes + written
    )


def window(length, reach=1, **options):
    rng = np.random.default_rng(0)
    offsets = {d: rng.normal(size=(2, 3)) for d in range(-reach, reach + 1)}
    inputs = rng.normal(size=(length, 2))
    return models.linear_chain_window(inputs, np.eye(3), offsets=offsets, **options)


def network(parents, seed=0):
    """A Bayesian network of binary variables, from child -> parents."""
    rng = np.random.default_rng(seed)
    tables = {v: (list(ps), rng.dirichlet([1, 1], (2,) * len(ps))) for v, ps in parents.items()}
    return models.bayesian_network(dict.fromkeys(parents, ("no", "yes")), tables)


def factorial_hmm(chains, length, name=lambda stem, t: (stem, t)):
    hidden = [f"s{'abcdefgh'[m]}" for m in range(chains)]
    parents = {name(s, t): [name(s, t - 1)] if t else [] for s in hidden for t in range(length)}
    return network(parents | {name("y", t): [name(s, t) for s in hidden] for t in range(length)})


def sudoku(name=lambda row, column: (row, column)):
    """The graph, and clues with one solution."""
    graph, cells = fg.FactorGraph(), list(itertools.product(range(9), repeat=2))
    graph.add_variables([name(*cell) for cell in cells], range(1, 10))
    for group in (lambda r, c: r, lambda r, c: c, lambda r, c: r // 3 * 3 + c // 3):
        for i in range(9):
            fg.constraints.all_different(graph, [name(*c) for c in cells if group(*c) == i])
    return graph, {name(*divmod(i, 9)): int(d) for i, d in enumerate(SUDOKU) if d != "0"}


def ldpc(bits):
    """Gallager's code, with 3 checks on each bit and 6 bits in each check."""
    rng = np.random.default_rng(0)
    band = np.eye(bits // 6, dtype=int).repeat(6, axis=1)
    checks = np.vstack([band, rng.permutation(band, axis=1), rng.permutation(band, axis=1)])
    return models.parity_check_code(checks, (rng.random(bits) < 0.05).astype(int), flip=0.1)


def random_graph(rng):
    """Of any family that has a layout of its own, often with more factors thrown in."""
    count = int(rng.integers(3, 26))
    kind = rng.integers(8)
    if kind == 0:
        graph = window(count, int(rng.integers(4)), split=rng.random() < 0.6)
    elif kind == 1:
        picks = (rng.permutation(v)[: rng.integers(4)].tolist() for v in range(count))
        graph = network({f"node {v}": [f"node {u}" for u in ps] for v, ps in enumerate(picks)})
    elif kind == 2:
        shape = tuple(rng.integers(2, 6, 2).tolist())
        graph = models.ising(shape, 0.3, 0.1, periodic=min(shape) > 2 and rng.random() < 0.5)
    elif kind == 3:
        graph = factorial_hmm(int(rng.integers(1, 4)), int(rng.integers(2, 14)))
    elif kind == 4:
        graph = graph_on(list(itertools.pairwise(range(count))), states=3, unary=True)
    elif kind == 5:
        graph = graph_on([rng.permutation(count)[:5].tolist() for _ in range(4)], range(count))
        graph.add_variable("received", 2)
        graph.add_factor([0, "received"], ROWS, name="a noisy channel")
    else:
        sites = nx.gnp_random_graph(min(count, 16), rng.random() * 0.6, seed=count)
        graph = graph_on(sites.edges, sites, unary=rng.random() < 0.5)
    names = list(graph.variables)
    for i in range(rng.integers(3)):
        scope = [names[v] for v in rng.permutation(len(names))[: rng.integers(4)]]
        shape = [len(graph.variables[name].states) for name in scope]
        graph.add_factor(scope, np.ones(shape), name=f"more {i}" if rng.random() < 0.5 else None)
    return graph


def random_options(rng, graph):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    names = list(graph.variables)
    some = [names[i] for i in rng.permutation(len(names))[: pick(0, 0, 0, 0, 0, 2, len(names))]]
    spots = (np.column_stack(np.divmod(rng.permutation(64), 8)) * 150.0).tolist()
    return {
        "view": pick("factors", "factors", "network"),
        "layout": pick(*["auto"] * 6, "chain", "tanner", "layers", "ring", "stress"),
        "direction": pick(None, None, None, "down", "right", "up", "left"),
        "wrap": pick(True, True, False),
        "ghosts": pick(True, False),
        "mark_map": pick(True, False),
        "labels": pick(
            None, None, dict.fromkeys([*graph.factors[::3], names[0]], "a long caption")
        ),
        "pos": dict(zip(some, spots, strict=False)),
    }


def dice(highest=None):
    """Ten dice and their sum "total", and perhaps the highest of them observed."""
    m = models.Program()
    rolls = [m.draw(range(1, 7)) for _ in range(10)]
    m.sum(rolls, name="total")
    if highest:
        m.observe(m.max(rolls, name="highest") == highest)
    return m


def alone(labels, weights=None):
    """A graph of one variable, "x"."""
    graph = fg.FactorGraph()
    count = len(graph.add_variable("x", labels).states)
    graph.add_factor(["x"], np.ones(count) if weights is None else weights)
    return graph
