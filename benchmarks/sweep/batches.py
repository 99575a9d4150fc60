"""Many rows of evidence at once, planning included."""

import numpy as np
from networks import ask_peer

import factorgraph as fg
from sweep.cases import Work, case
from sweep.inputs import grid, network, rng, rows_of

SIZES = {"insurance, 20 rows": 20, "insurance, 5,000 rows": 5000, "random 400, 300 rows": 300}


def rows_for(size):
    """The graph, and a third of its variables with a tenth of their cells missing."""
    name = size.partition(",")[0]
    frame = rows_of(name, SIZES[size])[network(name).hidden[::3]]
    return network(name).graph, frame.mask(rng().random(frame.shape) < 0.1)


def on_rows(title, ask):
    @case(title, *SIZES)
    def prepare(size):
        graph, frame = rows_for(size)
        return Work(lambda: ask(fg.plan(graph).infer_batch(frame), graph))


on_rows("log Z", lambda batch, graph: batch.log_z())
on_rows("marginals as a frame", lambda batch, graph: batch.to_pandas())
on_rows("MAP", lambda batch, graph: batch.map())
on_rows("expected counts", lambda batch, graph: batch.expected_counts(list(graph.factors)))


@case("one marginal from dicts, rows", 10, 1000)
def from_dicts(count):
    net = network("insurance")
    target, *observed = net.hidden[:8]
    rows = rows_of("insurance", count)[observed].to_dict("records")

    def theirs():
        engine = net.peer_engine()
        engine.eraseAllEvidence()
        engine.addTarget(target)
        return [ask_peer(engine, [target], row)[0] for row in rows]

    def ours():
        return fg.plan(net.graph).infer_batch(rows).marginal(target)

    return Work(ours, "pyAgrum", theirs, 1e-6)


@case("a grid with a field for each row, rows", 10, 2000)
def own_tables(count):
    graph, fields = grid(6), {"field": rng().normal(size=(count, 36, 2))}
    return Work(lambda: np.sum(fg.plan(graph).infer_batch(log_tables=fields).log_z()))
