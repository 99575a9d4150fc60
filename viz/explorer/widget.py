"""A session in a notebook, through anywidget."""

from __future__ import annotations

from typing import Any

from anywidget import AnyWidget

from factorgraph.viz.explorer import document
from factorgraph.viz.explorer.session import Session


class _Widget(AnyWidget):  # type: ignore[misc]
    _esm = document.module()


def widget_for(session: Session) -> Any:
    """Each message is {"id", "request"}, and is answered by {"id", "reply"}."""

    def answer(widget: Any, message: Any, buffers: Any) -> None:
        reply = {"error": "Python failed; the notebook's log has the traceback"}
        try:
            reply = session.reply(message["request"])
        finally:  # or the page would wait for ever
            widget.send({"id": message["id"], "reply": reply})

    widget = _Widget()
    widget.on_msg(answer)
    return widget
