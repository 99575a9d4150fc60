"""Requests to an explorer's session, as its page makes them."""

import json
import math


def reply(explorer, ask, **arguments):
    request = json.loads(json.dumps({"ask": ask, **arguments}))
    return json.loads(json.dumps(explorer._session.reply(request), allow_nan=False))


def ask(explorer, name, **arguments):
    return reply(explorer, name, **arguments)["result"]


def seen(*pairs):
    """Findings of single states, from (variable, state) by position."""
    return [[v, [state], False] for v, state in pairs]


def answer(explorer, findings, marks=True):
    return ask(explorer, "answer", findings=findings, marks=marks)


def rows_of(sheet):
    """With each log as the number that the page shows."""
    return [
        [x if isinstance(x, str) else 0.0 if x is None else math.exp(x) for x in row]
        for row in sheet["rows"]
    ]
