"""Building every kernel ahead of its use, as an install and `factorgraph compile` do."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

import numba

from factorgraph.errors import FactorGraphError
from factorgraph.kernels.compilation import store
from factorgraph.kernels.compilation.compiler import compile_unit
from factorgraph.kernels.compilation.levels import LEVELS, usable_levels
from factorgraph.kernels.compilation.units import all_units, sources_of
from factorgraph.util.parallel import cores
from factorgraph.util.progress import Progress


class Build(NamedTuple):
    """A file for each unit and level."""

    compiled: list[Path]
    reused: list[Path]


class _Job(NamedTuple):
    unit: str
    level: str
    folder: Path

    @property
    def path(self) -> Path:
        return store.path_of(self.folder, self.unit, self.level)

    @property
    def size(self) -> int:
        """The length of the unit's source, which is a fair guess at its share of the time."""
        return sum(map(len, sources_of(self.unit).values()))


def build(all_levels: bool = False) -> Build:
    """Compile what is missing for this processor, into the package or else into the cache."""
    if numba.config.DISABLE_JIT:
        raise FactorGraphError("NUMBA_DISABLE_JIT is set, so Numba compiles nothing; unset it")
    folder = store.BUILT if _is_writable(store.BUILT) else store.cache_folder()
    jobs, reused = [], []
    for level in LEVELS if all_levels else usable_levels()[:1]:
        for unit in all_units():
            paths = (store.path_of(each, unit, level) for each in (store.BUILT, folder))
            if current := next(filter(store.read, paths), None):
                reused.append(current)
            else:
                jobs.append(_Job(unit, level, folder))
    if jobs:
        if not _is_writable(folder):
            raise FactorGraphError(
                f"neither {store.BUILT} nor {folder} is writable; set NUMBA_CACHE_DIR to a folder "
                "that is"
            )
        _run_on_all_cores(jobs)
    return Build([job.path for job in jobs], reused)


def _is_writable(folder: Path) -> bool:
    nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def _run_on_all_cores(jobs: list[_Job]) -> None:
    """The largest go first, so that no core is left with a long one at the end."""
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(min(cores(), len(jobs)), context, _end_with_the_parent)
    try:
        running = {pool.submit(_run, job): job for job in sorted(jobs, key=lambda job: -job.size)}
        with Progress("compiling", sum(job.size for job in jobs)) as progress:
            for done in as_completed(running):
                done.result()
                progress.advance(running[done].size)
    except BrokenExecutor:
        raise FactorGraphError(
            "a compiling process was killed, perhaps for lack of memory"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _end_with_the_parent() -> None:
    """A worker would otherwise go on after Ctrl-C, and outlive a parent that is killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()


def _run(job: _Job) -> None:
    store.write(job.path, compile_unit(job.unit, job.level))
    if job.folder == store.BUILT:  # the cache may also serve installs of other versions
        for earlier in set(job.path.parent.glob(f"{job.unit}.*.bin")) - {job.path}:
            earlier.unlink(missing_ok=True)
