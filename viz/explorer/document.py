"""Puts the files of `page/` together: as one module for a notebook, or as one HTML file."""

from __future__ import annotations

import base64
import hashlib
import html
import json
import re
from functools import cache
from importlib.resources import files
from typing import Any

from factorgraph.viz.scene.style import NAMES, ON_DARK
from factorgraph.viz.scene.words import shown

_MODULES = (
    "dom",
    "numbers",
    "sheets",
    "clicks",
    "viewport",
    "bars",
    "diagram",
    "details",
    "toolbar",
    "messages",
    "saving",
    "findings",
    "status",
    "app",
    "hosts",
)

_PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{title}</title>
<link rel="icon" href="data:,">
<body style="margin: 0">
<div id="explorer" style="height: 100dvh"></div>
<noscript>This page needs JavaScript.</noscript>
<script type="application/json" id="saved">{saved}</script>
<script type="module">{script}</script>
</html>
"""


@cache
def module() -> str:
    """The modules share one scope here, so their imports go. The style sheet becomes a constant."""
    folder = files("factorgraph.viz.explorer.page")
    colours = (f"--{name}: light-dark({c}, {ON_DARK.get(c, c)});" for c, name in NAMES.items())
    style = f".explorer {{ {' '.join(colours)} }}\n" + (folder / "explorer.css").read_text("utf-8")
    sources = "\n".join((folder / f"{name}.js").read_text("utf-8") for name in _MODULES)
    return f"const STYLE = {json.dumps(style)};\n" + re.sub(r"(?m)^import .*;$", "", sources)


def page(title: str, saved: dict[str, Any] | None = None) -> str:
    """With `saved` replies it stands alone. Without, it asks the server that it came from."""
    script = f"{module()}\nopenPage();\n"
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'"
    policy += "; img-src data:" + ("" if saved else "; connect-src 'self'")
    data = json.dumps(saved, separators=(",", ":")).replace("<", "\\u003c")
    return _PAGE.format(policy=policy, title=html.escape(shown(title)), saved=data, script=script)
