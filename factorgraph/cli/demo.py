"""`factorgraph demo`: learn to read noisy letters, decode a new word, and draw how."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

import numpy as np

from factorgraph.cli.draw import picture_format, save
from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.inference.entry_points import infer
from factorgraph.inference.posterior import Posterior
from factorgraph.util.arrays import Floats
from factorgraph.util.formatting import columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HELD_OUT = "factor"
_WORDS = """
    act actor after art cart cast coast coat core cost craft crate face fact far fast feast for
    force forest fort frost oar race raft react rector roast score sector soft sort star store
    taste toast trace tract tractor
""".split()  # noqa: SIM905 (a list would take forty lines)
_COPIES = 25
_SHAPE = (14, 12)
_NOISE = 0.36


def register(commands: Any) -> None:
    parser = commands.add_parser("demo", help="train a small neural CRF, decode a word, draw it")
    add = parser.add_argument
    add("-o", "--output", metavar="FILE", default="factorgraph-demo.png", help="PNG, SVG or PDF")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    picture_format(arguments.output)
    from factorgraph.models import WindowCRF

    rng = np.random.default_rng(0)
    glyphs = _glyphs({*"".join(_WORDS)})
    words = _WORDS * _COPIES
    print(f"Training a neural window CRF on {len(words):,} words in noisy letters...", flush=True)
    crf = WindowCRF(radius=1, hidden=(48,), epochs=15, input_dropout=0.1)
    crf.fit([_smudged(word, glyphs, rng) for word in words], words)
    accuracy = crf.score([_smudged(word, glyphs, rng) for word in _WORDS * 5], _WORDS * 5)
    print(f"It reads {accuracy:.1%} of the letters right in new images of those words.\n")

    x = _smudged(_HELD_OUT, glyphs, rng)
    graph = crf.graph(x)
    posterior = infer(graph)
    print(f"The word {_HELD_OUT!r} was held out. Its model is a {graph}.")
    best = posterior.map()
    chance = np.exp(best.log_score - posterior.log_z())
    print(f"The best reading is {''.join(best.values())!r}, with the probability {chance:.1%}.")
    sure = [f"{posterior.marginal(name)[letter]:.1%}" for name, letter in best.items()]
    print(columns([["", *best], ["letter", *best.values()], ["marginal", *sure]], range(1, 7)))
    save(_draw(x, graph, posterior), arguments.output)
    print(f"\nwrote {arguments.output}")


def _glyphs(letters: set[str]) -> dict[str, Floats]:
    """Each letter's ink from 0 to 1, in the typeface that comes with matplotlib."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    canvas: Any = FigureCanvasAgg(Figure(_SHAPE[::-1], dpi=1, facecolor="black"))
    glyphs = {}
    style: dict[str, Any] = {"family": "DejaVu Sans", "weight": "bold", "size": 14 * 72}
    text = canvas.figure.text(0.5, 0.14, "", color="white", ha="center", usetex=False, **style)
    for letter in letters:
        text.set_text(letter)
        canvas.draw()
        glyphs[letter] = np.asarray(canvas.buffer_rgba())[:, :, 0] / 255
    return glyphs


def _smudged(word: str, glyphs: dict[str, Floats], rng: np.random.Generator) -> Floats:
    """(K, pixels): each letter moved by up to a pixel, with Gaussian noise."""
    images = np.array([np.roll(glyphs[c], rng.integers(-1, 2, 2), (0, 1)).ravel() for c in word])
    return images + rng.normal(0, _NOISE, images.shape)


def _draw(x: Floats, graph: FactorGraph, posterior: Posterior) -> Axes:
    from matplotlib.figure import Figure

    from factorgraph import viz

    figure = Figure((9, 9), layout="constrained")
    cells = figure.add_gridspec(3, len(x), height_ratios=[1, 2.3, 2])
    figure.suptitle(f"The noisy letters of a held-out word, “{_HELD_OUT}”")
    for k, image in enumerate(x):
        ax = figure.add_subplot(cells[0, k], xticks=[], yticks=[], xlabel=f"$x_{k + 1}$")
        ax.imshow(image.reshape(_SHAPE), cmap="gray_r", vmin=-0.3, vmax=1.3)
    ax = viz.plot_graph(graph, ax=figure.add_subplot(cells[1, :]))
    ax.set_title("Its factor graph: a label is scored from three images and by its neighbours")
    ax = viz.plot_marginals(posterior, ax=figure.add_subplot(cells[2, :]))
    ax.set_title(f"The exact marginals; the best reading is “{''.join(posterior.map().values())}”")
    return ax
