import http.client
import inspect
import json
import runpy
import socket
import sys

import pytest

from factorgraph import viz
from support.pictures import graph_on

OBSERVE = json.dumps({"ask": "answer", "findings": [[0, [1], False]], "marks": True})


@pytest.fixture
def server(lawn, serve):
    return serve(viz.explore(lawn))


def fetch(server, method="POST", path="/?token={}", body=OBSERVE, **headers):
    connection = http.client.HTTPConnection(*server.server_address, timeout=60)
    try:
        connection.request(method, path.format(server.token), body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def test_it_listens_on_the_loopback_with_a_token_of_its_own(server, serve, lawn):
    assert server.socket.getsockname()[0] == "127.0.0.1"
    assert len(server.token) >= 32
    assert server.token != serve(viz.explore(lawn)).token
    status, page = fetch(server, "GET", body=None)
    assert (status, server.token in page) == (200, False)
    status, reply = fetch(server, Host=f"localhost:{server.server_port}")
    assert (status, json.loads(reply)["result"]["values"][0]) == (200, [0, 1])


@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "OPTIONS"])
@pytest.mark.parametrize("path", ["/", "/?token=", "/?token={}x", "/?token=%C3%A9", "/favicon.ico"])
def test_every_request_needs_the_token(server, method, path):
    assert fetch(server, method, path, None)[0] == 403


@pytest.mark.parametrize("host", ["other.test:{}", "127.0.0.1.other.test:{}", "127.0.0.1:1", ""])
def test_another_host_is_refused(server, host):
    assert fetch(server, body=None, Host=host.format(server.server_port))[0] == 403


@pytest.mark.parametrize("path", ["/app.js", "/page/app.js", "/../pyproject.toml", "/index.html"])
def test_no_file_is_served(server, path):
    assert fetch(server, "GET", path + "?token={}", None)[0] == 404


@pytest.mark.parametrize(
    ("length", "status"), [("4300", 413), ("9" * 5000, 413), ("-1", 411), ("²", 411)]
)
def test_a_large_request_is_refused_before_it_is_read(server, length, status):
    assert fetch(server, body=None, **{"Content-Length": length})[0] == status


def test_a_request_has_room_for_a_finding_on_every_variable(serve):
    server = serve(viz.explore(graph_on([], range(400), states=12), around=0))
    findings = [[v, [*range(11)], False] for v in range(400)]
    body = json.dumps({"ask": "answer", "findings": findings, "marks": False})
    assert json.loads(fetch(server, body=body)[1])["result"]["values"][399][11] == 0


@pytest.mark.parametrize("body", ["", "{", "[" * 4000, b"\xff\xfe\xfd"])
def test_what_is_not_json_is_refused_and_the_server_goes_on(server, body):
    assert fetch(server, body=body)[0] == 400
    assert fetch(server)[0] == 200


@pytest.mark.parametrize(("platform", "reuses"), [("win32", False), ("linux", True)])
def test_on_windows_no_second_server_may_share_the_port(monkeypatch, server, platform, reuses):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        server_class = runpy.run_path(inspect.getfile(type(server)))["Server"]
    with server_class(server.session, 0) as first:
        assert bool(first.socket.getsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR)) == reuses
        with pytest.raises(OSError, match=r"in use|one usage"):
            server_class(server.session, first.server_port)
