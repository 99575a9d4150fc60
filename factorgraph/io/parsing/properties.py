"""The free text that BIF and XMLBIF attach to a variable, as JavaBayes and we use it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from factorgraph.io.parsing.bayes_net import Network
from factorgraph.io.spelling import NOTE

_KNOWN = re.compile(rf'(?is)[\s"]*+(position|observed|{NOTE})[\s=]++(.*)')


def declare(
    network: Network, name: str, states: Sequence[str], properties: Sequence[str], place: int
) -> None:
    """Add a variable with such properties as `position = (73, 165)` and `observed yes`."""
    found = filter(None, map(_KNOWN.match, properties))
    known = {each[1].lower(): each[2].strip('" \t\n') for each in found}
    network.add_variable(name, states, place, known.get(NOTE, ""))
    if "position" in known:
        network.set_position(name, re.findall(r"[^\s(),]+", known["position"][:200]))
    if known.get("observed") in states:
        network.observe(name, known["observed"])
