"""The UAI 2014 models: published answers with the default settings."""

import math
import time

import numpy as np
from common import DATA, check_close, heading, ms, row

import factorgraph as fg
from factorgraph.util.formatting import show_bytes, show_count

FOLDER = DATA / "uai2014"
NAMES = sorted(path.name.removesuffix(".uai.gz") for path in FOLDER.glob("*.uai.gz"))
WIDE = [name for name in NAMES if name.startswith(("linkage", "relational"))]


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
                plan, _, planned = posterior.plan, posterior.engine, time.perf_counter()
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
