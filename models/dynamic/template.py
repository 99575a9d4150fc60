"""What unrolling, filtering and fitting read of a dynamic model."""

from __future__ import annotations

from typing import Any, NamedTuple

from factorgraph._pickling import Picklable
from factorgraph.graph.frozen_graph import FrozenGraph
from factorgraph.util.labels import Name


class Template(NamedTuple):
    """The graph of the time 0, that of the step, and each past variable's present one.

    `time_slices` has what the model's filters have planned, by their memory limit.
    """

    first: FrozenGraph
    step: FrozenGraph
    previous: dict[Name, Name]
    time_slices: dict[float | None, Any]


class TemplateModel(Picklable):
    """The base class of `Dynamic`."""

    def __init__(self, template: Template) -> None:
        self._template = template


def template_of(model: TemplateModel) -> Template:
    return model._template
