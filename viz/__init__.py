"""Pictures of graphs, posteriors and plans. No function calls `show` or changes global style."""

import typing

from factorgraph.util.lazy import on_first_use as _on_first_use

# Only the plots need matplotlib, which is slow to import, so each name loads on first use.
_MODULES = {
    "Explorer": "explorer.explore",
    "Walkthrough": "plots.animation",
    "animate": "plots.animation",
    "explore": "explorer.explore",
    "plot_bounds": "plots.bounds",
    "plot_comparison": "plots.engine_costs",
    "plot_factor": "plots.factor",
    "plot_graph": "plots.graph",
    "plot_junction_tree": "plots.junction_tree",
    "plot_marginals": "plots.marginals",
    "plot_weights": "plots.crf_weights",
    "to_dot": "source.dot",
    "to_tikz": "source.tikz",
}

if typing.TYPE_CHECKING:
    from factorgraph.viz.explorer.explore import Explorer, explore
    from factorgraph.viz.plots.animation import Walkthrough, animate
    from factorgraph.viz.plots.bounds import plot_bounds
    from factorgraph.viz.plots.crf_weights import plot_weights
    from factorgraph.viz.plots.engine_costs import plot_comparison
    from factorgraph.viz.plots.factor import plot_factor
    from factorgraph.viz.plots.graph import plot_graph
    from factorgraph.viz.plots.junction_tree import plot_junction_tree
    from factorgraph.viz.plots.marginals import plot_marginals
    from factorgraph.viz.source.dot import to_dot
    from factorgraph.viz.source.tikz import to_tikz
else:
    __getattr__, __dir__ = _on_first_use(globals(), __name__, _MODULES)

__all__ = [
    "Explorer",
    "Walkthrough",
    "animate",
    "explore",
    "plot_bounds",
    "plot_comparison",
    "plot_factor",
    "plot_graph",
    "plot_junction_tree",
    "plot_marginals",
    "plot_weights",
    "to_dot",
    "to_tikz",
]
