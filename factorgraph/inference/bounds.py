"""What is known of log Z where it can't be computed."""

from __future__ import annotations

import dataclasses
from typing import Any

from factorgraph._pickling import Picklable


@dataclasses.dataclass(frozen=True)
class Bounds(Picklable):
    """`lower <= log Z <= upper` for certain, up to rounding. They are no confidence interval.

    The `estimate` lies between them, and has no guarantee. `lower` is -inf until a possible
    assignment has been met, and `upper` only if it is proved that there is none.
    """

    lower: float
    estimate: float
    upper: float

    @property
    def exact(self) -> bool:
        """Whether all three are log Z itself."""
        return self.lower == self.upper

    def _pickled_fields(self) -> tuple[Any, ...]:
        return self.lower, self.estimate, self.upper
