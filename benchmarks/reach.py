"""The UAI 2014 models: published answers with the default settings, and MAP beside toulbar2."""

import gzip
import math
import tempfile
import time
from pathlib import Path

import numpy as np
from common import DATA, check_close, heading, ms, row, times

import factorgraph as fg
from factorgraph.util.formatting import show_bytes, show_count

FOLDER = DATA / "uai2014"
NAMES = sorted(path.name.removesuffix(".uai.gz") for path in FOLDER.glob("*.uai.gz"))
WIDE = [name for name in NAMES if name.startswith(("linkage", "relational"))]
PEER_LIMIT = 10  # seconds


def load(name):
    graph = fg.read(FOLDER / f"{name}.uai.gz")
    return graph, fg.read_evidence(FOLDER / f"{name}.uai.evid", graph)


def gaps(name, posterior):
    """The largest error in a marginal, and the relative error in log Z."""
    ours = np.concatenate([[len(table), *table] for table in posterior.marginals().values()])
    published = np.array((FOLDER / f"{name}.uai.MAR").read_text().split()[2:], float)
    log_z = float((FOLDER / f"{name}.uai.PR").read_text().split()[1]) * math.log(10)
    return np.abs(ours - published).max(), abs(posterior.log_z() / log_z - 1)


def reach():
    heading(
        "Planning, log Z and all marginals", "model", "engine", "width", "time", "largest error"
    )
    fg.infer(*load("Grids_12")).marginals()
    for name in sorted(set(NAMES) - set(WIDE)):
        graph, evidence = load(name)
        start = time.perf_counter()
        posterior = fg.infer(graph, evidence)
        errors = gaps(name, posterior)
        row(
            name,
            posterior.engine,
            posterior.plan.width,
            ms(time.perf_counter() - start),
            f"{max(errors):.0e}",
        )
        check_close(errors, 0, 1e-5, name)


def wide():
    heading(
        "The widest models",
        "model",
        "restarts",
        "engine",
        "width",
        "operations",
        "memory",
        "planning",
        "run",
        "error in marginals, log Z",
    )
    for name in WIDE:
        graph, evidence = load(name)
        for restarts in (None, 3000):
            start = time.perf_counter()
            try:
                posterior = fg.infer(graph, evidence, restarts=restarts)
                plan, planned = posterior.plan, time.perf_counter()
                errors = "{:.0e}, {:.0e}".format(*gaps(name, posterior))
                outcome = ms(time.perf_counter() - planned), errors
            except fg.TooExpensive as error:
                plan, planned, outcome = error.plan, time.perf_counter(), ("refused", "")
            costs = (
                plan.engine,
                plan.width,
                show_count(plan.operations),
                show_bytes(plan.peak_bytes),
            )
            row(name, restarts or "default", *costs, ms(planned - start), *outcome)
            if outcome[1]:
                break


def peer_map(name, evidence):
    """toulbar2's time, without reading, and its assignment if it proved it best in time."""
    import pytoulbar2

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{name}.uai")
        path.write_bytes(gzip.decompress((FOLDER / f"{name}.uai.gz").read_bytes()))
        pairs = " ".join(f"{variable} {state}" for variable, state in evidence.items())
        Path(f"{path}.evid").write_text(f"{len(evidence)} {pairs}\n")
        solver = pytoulbar2.CFN(resolution=7)
        solver.Read(str(path))
        start = time.perf_counter()
        found = solver.Solve(timeLimit=PEER_LIMIT)
        seconds = time.perf_counter() - start
    return seconds, None if solver.Limit or not found else dict(enumerate(found[0]))


def search():
    heading("MAP, planning included", "model", "factorgraph", "toulbar2", "ratio")
    fg.infer(*load("Grids_12")).map()
    for name in sorted(
        {name.split("_")[0]: name for name in NAMES[::-1] if name not in WIDE}.values()
    ):
        graph, evidence = load(name)
        start = time.perf_counter()
        best = fg.infer(graph, evidence).map()
        seconds, (theirs, assignment) = time.perf_counter() - start, peer_map(name, evidence)
        if assignment is None:
            row(name, ms(seconds), f"over {PEER_LIMIT} s", f"over {times(PEER_LIMIT / seconds)}")
            continue
        check_close(best.log_score, graph.log_score(assignment), 1e-4, name)
        row(name, ms(seconds), ms(theirs), f"{theirs / seconds:.2g}x")
