"""Plots as PNG files, pictures as source, and the explorer's session."""

import io
import itertools
import json
import subprocess

import matplotlib.pyplot as plt
import numpy as np

import factorgraph as fg
from factorgraph import viz
from factorgraph.viz.explorer.explore import session_of
from sweep.cases import Work, case
from sweep.inputs import FOLDER, NETWORKS, model, network, rng

plt.switch_backend("Agg")


def as_png(axes):
    figure = np.ravel(axes)[0].figure
    figure.savefig(io.BytesIO(), format="png")
    plt.close(figure)
    return figure


def dot(graph, output):
    """Graphviz lays out the same factor graph."""
    edges = [f'"{name}" -- f{factor.id};' for factor in graph.factors for name in factor.scope]
    text = "\n".join(["graph {", *edges, "}"]).encode()
    return lambda: subprocess.run(
        ["dot", f"-T{output}"], input=text, capture_output=True, check=True
    )


@case("plot_graph", "child", "random 150", "grid 12")
def plot_graph(name):
    graph = model(name)
    return Work(lambda: as_png(viz.plot_graph(graph)), "dot", dot(graph, "png"))


@case("to_tikz", "child", "random 150", "uai2014/CSP_11")
def to_tikz(name):
    graph = model(name)
    return Work(lambda: viz.to_tikz(graph), "dot", dot(graph, "plain"))


def beside_a_bare_figure(title, draw, *names):
    """The floor is a figure of the same size with the same texts, and nothing else."""

    @case(title, *names)
    def prepare(name):
        graph = model(name)
        figure = as_png(draw(graph))
        texts = [t.get_text() for t in figure.findobj(plt.Text) if t.get_visible() and t.get_text()]

        def floor():
            _, axes = plt.subplots(figsize=figure.get_size_inches(), dpi=figure.dpi)
            for text, (x, y) in zip(texts, rng().random((len(texts), 2)), strict=True):
                axes.text(x, y, text)
            as_png(axes)

        return Work(lambda: as_png(draw(graph)), "floor: a bare figure", floor)


for title, draw, *names in [
    ("plot_graph with bars", lambda g: viz.plot_graph(g, fg.infer(g)), "child", "random 100"),
    ("plot_marginals", lambda g: viz.plot_marginals(fg.infer(g)), "child", "chain 5000"),
    ("plot_junction_tree", lambda g: viz.plot_junction_tree(fg.plan(g)), "child", "random 100"),
    ("plot_factor", lambda g: viz.plot_factor(g.factors[-1]), "insurance"),
    ("plot_comparison", lambda g: viz.plot_comparison(fg.compare(g)), "child"),
]:
    beside_a_bare_figure(title, draw, *names)


@case("to_tikz of a neighbourhood", "chain 100", "chain 20000")
def neighbourhood(name):
    graph, part = model(name), model("chain 5")
    return Work(lambda: viz.to_tikz(graph, around=["z50"], depth=2), "dot", dot(part, "plain"))


@case("a frame of an animation", "chain 4", "child")
def frame(name):
    animation = viz.animate(model(name))
    figure, frames = plt.gcf(), itertools.cycle(range(1, 6))

    def ours():
        animation.show_frame(next(frames))
        figure.canvas.draw()

    return Work(ours, "floor: drawing it again", figure.canvas.draw)


def asked(session, **request):
    reply = session.reply(request)
    return json.dumps(reply["result"])


@case("open the explorer", *NETWORKS, "uai2014/CSP_11")
def opening(name):
    graph = model(name)

    def ours():
        session = session_of(viz.explore(graph))
        view = json.loads(asked(session, ask="model"))["view"]
        return asked(session, ask="picture", view=view), asked(session, ask="latest")

    return Work(ours)


@case("a click in the explorer", *NETWORKS, "random 400")
def click(name):
    graph, _, evidence, _ = network(name)
    session, names = session_of(viz.explore(graph)), list(graph.variables)
    findings = [
        [names.index(v), [graph.variables[v].states.index(label)], False]
        for v, label in evidence.items()
    ]
    return Work(lambda: asked(session, ask="answer", findings=findings[:3], marks=True))


@case("save the explorer", *NETWORKS)
def saving(name):
    explorer, path = viz.explore(model(name)), FOLDER / "page.html"
    tables = [np.asarray(factor.table).tolist() for factor in model(name).factors]

    def floor():
        return json.dumps(tables)

    return Work(lambda: explorer.save(path), "floor: its tables as JSON", floor)
