"""`factorgraph explore`: a model that you can click, in a browser."""

from __future__ import annotations

import argparse
import contextlib
import gc
import threading
from pathlib import Path
from typing import Any

from factorgraph.cli.arguments import (
    add_engine_argument,
    add_model_arguments,
    add_plan_arguments,
    load_apart,
    plan_options,
)
from factorgraph.cli.draw import add_diagram_arguments, diagram_options, flags_in_errors
from factorgraph.errors import ModelError
from factorgraph.util.collection import without_collections


def register(commands: Any) -> None:
    parser = commands.add_parser("explore", help="click a model's states in a browser")
    add_model_arguments(parser)
    add = parser.add_argument
    add("--port", metavar="N", type=int, default=0, help="on 127.0.0.1 (default: any free one)")
    add("--no-browser", action="store_true", help="only print the address")
    add_engine_argument(parser)
    add_diagram_arguments(parser)
    add_plan_arguments(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    if arguments.port not in range(2**16):
        raise ModelError(f"--port must be from 0 to 65535, not {arguments.port}")
    with without_collections():
        import webbrowser

        from factorgraph.viz.explorer.explore import explore, session_of
        from factorgraph.viz.explorer.server import Server

        graph, given, saved = load_apart(arguments)
        options = diagram_options(graph, arguments) | plan_options(arguments)
        with flags_in_errors():
            options |= {"likelihoods": saved.likelihoods, "engine": arguments.engine}
            session = session_of(explore(graph, saved.evidence | given, **options))
        gc.freeze()  # All this lasts, so no click need wait for a collection to sift it.
    session.title = Path(arguments.model).name
    try:
        server = Server(session, arguments.port)
    except OSError as error:
        raise ModelError(f"port {arguments.port} can't be used: {error.strerror}") from None
    with server, contextlib.suppress(KeyboardInterrupt):
        print(f"The explorer is at {server.url}\nPress Ctrl-C to stop it.", flush=True)
        if not arguments.no_browser:  # a browser in the terminal returns only when it is closed
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()
