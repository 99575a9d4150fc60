"""A model that you can click. Python does all the inference, and `page/` shows it."""

from typing import Any

Json = dict[str, Any]
"""An object for the page. `page/protocol.d.ts` has its fields."""
