import json
import signal
import socket
import subprocess
import sys
import threading
import webbrowser
from urllib.request import ProxyHandler, build_opener

import pytest

from factorgraph.cli import main
from factorgraph.viz.explorer.server import Server

CHAIN = "MARKOV 3 2 2 2 2 2 0 1 2 1 2 4 1 2 3 4 4 1 0 0 1"


@pytest.fixture
def model(tmp_path):
    (tmp_path / "chain.uai").write_text(CHAIN)
    return str(tmp_path / "chain.uai")


def ask(url, name):
    with build_opener(ProxyHandler({})).open(url, json.dumps({"ask": name}).encode()) as response:
        return json.load(response)["result"]


@pytest.mark.heavy
def test_it_prints_its_address_and_serves_until_interrupted(model):
    command = [sys.executable, "-m", "factorgraph", "explore", model, "--no-browser", "-e", "0=1"]
    heed = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731 (a background job ignores it)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        try:
            url = process.stdout.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            assert ask(url, "model")["title"] == "chain.uai"
            assert ask(url, "latest")["values"][1] == pytest.approx([3 / 7, 4 / 7])
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait() == 0


def test_it_opens_a_browser_at_that_address(model, monkeypatch, capsys):
    opened, urls = threading.Event(), []
    monkeypatch.setattr(webbrowser, "open", lambda url: (urls.append(url), opened.set()))
    monkeypatch.setattr(Server, "serve_forever", lambda server: opened.wait(60))
    assert main(["explore", model, "--view", "network", "--around", "0"]) == 0
    assert f"is at {urls[0]}\n" in capsys.readouterr().out


def test_a_fault_is_one_line(model, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        for arguments, cause in [
            (["--port", port], f"port {port} can't be used"),
            (["--port", "70000"], "from 0 to 65535"),
            (["-e", "1=0", "2=1"], "impossible"),
            (["--layout", "grid"], "needs a grid"),
        ]:
            assert main(["explore", model, "--no-browser", *arguments]) == 1
            (line,) = capsys.readouterr().err.splitlines()
            assert cause in line
