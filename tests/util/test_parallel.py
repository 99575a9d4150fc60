"""Executors, Ctrl-C and progress bars, in real processes."""

import os
import select
import signal
import subprocess
import sys
import threading
from concurrent.futures import Executor

import pytest

import factorgraph as fg
from factorgraph.util.parallel import in_threads
from support import ROOT
from support.graphs import flat_marginals, grid

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


class Killing(Executor):
    """Passes tasks on, and kills a worker as soon as the first one is done."""

    def __init__(self, executor, pid):
        self.executor, self.pid, self.futures, self.unfinished = executor, pid, [], None

    def submit(self, function, *arguments):
        self.futures.append(self.executor.submit(function, *arguments))
        if len(self.futures) == 1:
            self.futures[0].add_done_callback(self.kill)
        return self.futures[-1]

    def kill(self, _):
        self.unfinished = sum(not future.done() for future in self.futures)
        os.kill(self.pid, signal.SIGKILL)


@pytest.mark.heavy
@posix_only
def test_dask_gives_the_same_bits_though_a_worker_is_killed():
    distributed = pytest.importorskip("distributed")
    graph = grid(12, 12)
    limit, rows = (
        fg.plan(graph).peak_bytes // 12,
        [{(5, bit): i >> bit & 1 for bit in range(8)} for i in range(200)],
    )
    marginals = flat_marginals(fg.infer(graph, memory_limit=limit))
    log_z = fg.plan(graph).infer_batch(rows).log_z()
    options = {
        "n_workers": 3,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        first, second, _ = (
            Killing(client.get_executor(), pid) for pid in client.run(os.getpid).values()
        )
        assert (
            flat_marginals(fg.infer(graph, memory_limit=limit, executor=first)) == marginals
        ).all()
        assert (fg.plan(graph).infer_batch(rows, executor=second).log_z() == log_z).all()
    assert min(len(first.futures), len(second.futures)) > 4
    assert first.unfinished + second.unfinished > 0


@pytest.mark.heavy
@posix_only
def test_a_long_run_shows_a_bar_on_a_terminal_and_obeys_ctrl_c():
    import pty
    import termios

    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "import factorgraph as fg, support.graphs as s;"
        "fg.infer(s.grid(18, 18), memory_limit=2**22, work_limit=1e30, restarts=0).marginals()"
    )
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    with subprocess.Popen([sys.executable, "-c", code], stderr=theirs, cwd=ROOT / "tests") as child:
        try:
            shown = b""
            while (
                b"left" not in shown
                and child.poll() is None
                and select.select([ours], [], [], 200)[0]
            ):
                shown += os.read(ours, 4096)
            assert b"%|" in shown
            child.send_signal(signal.SIGINT)
            assert child.wait(60) == -signal.SIGINT
        finally:
            child.kill()
            os.close(ours), os.close(theirs)


def test_an_error_in_any_thread_reaches_the_caller():
    both_started = threading.Barrier(2)

    def fail_on_the_helper(_):
        both_started.wait(60)
        if threading.current_thread().name.startswith("factorgraph"):
            raise KeyError

    with pytest.raises(KeyError):
        in_threads(fail_on_the_helper, [0, 1], 2)
