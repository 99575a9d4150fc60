"""Serves one session to a browser on the same machine."""

from __future__ import annotations

import json
import secrets
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs

from factorgraph.viz.explorer import document
from factorgraph.viz.explorer.session import Session


class Server(ThreadingHTTPServer):
    """It has one address: GET gives the page, and POST the reply to a request. It reads no file.

    The token keeps out the machine's other users and the browser's other pages. The check of the
    Host header keeps out a site whose name has been made to resolve to this machine.
    """

    # Elsewhere this only lets a port be used again at once. On Windows, where that needs no option,
    # it would let a second server bind a port that the first still has.
    allow_reuse_address = sys.platform not in ("win32", "cygwin")

    def __init__(self, session: Session, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.session, self.token = session, secrets.token_urlsafe(24)
        suffix = "" if self.server_port == 80 else f":{self.server_port}"
        self.hosts = f"127.0.0.1{suffix}", f"localhost{suffix}"
        self.url = f"http://{self.hosts[0]}/?token={self.token}"


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30  # seconds that a client may stay silent
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self._send(HTTPStatus.OK, "text/html", document.page(self.server.session.title))

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not (length.isascii() and length.isdigit()):
            return self._refuse(HTTPStatus.LENGTH_REQUIRED, "the request has no Content-Length")
        if len(length) > 12 or int(length) > self.server.session.most_bytes:
            why = f"a request may have {self.server.session.most_bytes:,} bytes"
            return self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, why)
        try:
            request = json.loads(self.rfile.read(int(length)))
        except (ValueError, RecursionError):
            return self._refuse(HTTPStatus.BAD_REQUEST, "the request is not JSON")
        reply = self.server.session.reply(request)
        return self._send(HTTPStatus.OK, "application/json", json.dumps(reply))

    def parse_request(self) -> bool:
        """Every request passes here, whatever its method."""
        if not super().parse_request():
            return False
        path, _, query = self.path.partition("?")
        token = parse_qs(query).get("token", [""])[0]
        hosts = [host.lower() for host in self.headers.get_all("Host", [])]
        if len(hosts) != 1 or hosts[0] not in self.server.hosts:
            self._refuse(HTTPStatus.FORBIDDEN, f"the host must be {self.server.hosts[0]}")
        elif not secrets.compare_digest(token.encode(), self.server.token.encode()):
            self._refuse(HTTPStatus.FORBIDDEN, "open the whole address that the explorer printed")
        elif path != "/":
            self._refuse(HTTPStatus.NOT_FOUND, "the explorer has one page")
        else:
            return True
        return False

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:  # the tab was closed
            self.close_connection = True

    def log_message(self, format: str, *args: Any) -> None:
        """Nothing, since the lines would hold the token."""

    def _refuse(self, status: HTTPStatus, why: str) -> None:
        self._send(status, "text/plain", f"{why}\n")

    def _send(self, status: HTTPStatus, kind: str, text: str) -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("Referrer-Policy", "no-referrer")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Content-Security-Policy", "frame-ancestors 'none'")
        self.end_headers()
        self.wfile.write(body)
