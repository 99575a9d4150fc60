"""Reads a drawn figure back through its artists' extents."""

import itertools

import numpy as np

import factorgraph as fg

NODES = ("variable", "factor", "input")
ODD_NAMES = ["$x_1", "$a_b$", r"$\frac$", "a_b^c", "<script>", "crème brûlée", "W" * 60, "a\tb\0"]
MARKUP = [
    *['a"b', "back\\", "50% & #1", "{x}~|", "a--b", r"\N \G &amp;", "] x", "node", "</script>"],
    *[r"\input{absent}", "<img src=x onerror=alert(1)>", "<!--"],
]


def graph_on(scopes, names=None, states=2, unary=False):
    """A graph with seeded positive tables on these scopes."""
    rng, graph = np.random.default_rng(0), fg.FactorGraph()
    names = list(dict.fromkeys(itertools.chain(*scopes)) if names is None else names)
    graph.add_variables(names, states)
    size = states if isinstance(states, int) else len(states)
    for scope in [*scopes, *([name] for name in names if unary)]:
        graph.add_factor(list(scope), 0.1 + rng.random((size,) * len(scope)))
    return graph


def artists(ax, *gids):
    return [artist for artist in ax.get_children() if artist.get_gid() in gids]


def texts(ax, *gids):
    return [text.get_text() for text in ax.texts if not gids or text.get_gid() in gids]


def extents(drawn):
    return np.array([artist.get_window_extent().extents for artist in drawn]).reshape(-1, 4)


def centres(ax):
    """Each name's place, in pixels."""
    return {
        t.get_text(): t.get_transform().transform(t.get_position()) for t in artists(ax, "name")
    }


def overlaps(first, second=None):
    """The pairs of artists whose extents overlap: within one list, or between two."""
    a, b = extents(first)[:, None], extents(first if second is None else second)[None]
    depth = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    hits = (depth > 0.5).all(axis=2)
    return [
        (first[i], (second or first)[j])
        for i, j in np.argwhere(np.triu(hits, 1) if second is None else hits)
    ]


def assert_legible(ax):
    """No node or text overlaps another, names are inside their nodes, and nothing is cut off."""
    ax.figure.draw_without_rendering()
    shapes = artists(ax, *NODES, "panel")
    written = [text for text in ax.texts if text.get_text()]
    assert not overlaps(shapes)
    assert not overlaps(written)
    for text, shape in overlaps(written, shapes):
        assert text.get_gid() in ("name", "state", "value")
        assert _within(extents([text]), shape.get_window_extent()), text
    assert _within(extents([*ax.patches, *written]), ax.bbox)
    assert _within(extents([ax.patch]), ax.figure.bbox)
    for lines in artists(ax, "edges"):
        points = lines.get_transform().transform(np.concatenate(lines.get_segments()))
        assert _within(np.hstack([points, points]), ax.bbox)


def _within(boxes, frame):
    return (boxes[:, :2] >= frame.min - 0.5).all() and (boxes[:, 2:] <= frame.max + 0.5).all()
