"""Ergo's Bayesian networks. In a table the child varies fastest, and the first parent slowest.

The file has the count of variables, their state counts, their parents and their tables. Then the
variables' names may follow, and after those the labels of their states.
"""

from __future__ import annotations

import dataclasses
import itertools
import math
import re

from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.graph.table_input import MAX_SCOPE
from factorgraph.io.files import FilePath
from factorgraph.io.options import Options
from factorgraph.io.parsing.bayes_net import Network
from factorgraph.io.parsing.numbered import take_scope, take_sizes
from factorgraph.io.parsing.scanner import Numbers, without_block_comments
from factorgraph.io.parsing.source import MAX_ENTRIES, MAX_ITEMS
from factorgraph.util.likeness import composed


def parse(text: str, path: FilePath, options: Options) -> FactorGraph:
    numbers = Numbers(without_block_comments(composed(text)), path, until_word=True)
    count = numbers.integer("the number of variables", 1, MAX_ITEMS)
    sizes = take_sizes(numbers, count)
    parents, places, tables = [], [], []
    for v in range(count):
        length = numbers.integer(f"the number of parents of variable {v}", 0, MAX_SCOPE - 1)
        parents.append(take_scope(numbers, length, count, f"the table of variable {v}"))
    numbers.check_rest()
    for v in range(count):
        length = numbers.integer(f"the size of the table of variable {v}", 0, MAX_ENTRIES)
        due = math.prod(sizes[u] for u in (*parents[v], v))
        if length != due:
            cause = f"the table of variable {v} has {length:,} values where {due:,} are due"
            raise numbers.error(numbers.last, cause)
        places.append(numbers.last)
        tables.append(numbers.take(length, f"the table of variable {v}"))

    names, states = _labels(numbers, sizes)
    # As in UAI files, which these were turned into, a table may have evidence multiplied in.
    network = Network(numbers, dataclasses.replace(options, normalize=bool(options.normalize)))
    for name, labels in zip(names, states, strict=True):
        network.add_variable(name, labels, ~numbers.at)
    for name, own, table, place in zip(names, parents, tables, places, strict=True):
        network.add_table(name, [names[v] for v in own], table, place)
    return network.finish()


def _labels(numbers: Numbers, sizes: list[int]) -> tuple[list[str], list[list[str]]]:
    """The names and the states. Where the file has none, they are "0", "1", "2"..."""
    count, total = len(sizes), len(sizes) + sum(sizes)
    found = itertools.islice(re.finditer(r"\S+", numbers.rest), total + 1)
    words = [word[0] for word in found]
    if len(words) not in (0, count, total):
        due = f"{count:,} names and {total - count:,} labels"
        cause = "goes on after" if len(words) > total else f"has {len(words):,} words for"
        raise numbers.error(len(numbers.text), f"the file {cause} its {due}")
    labels = iter(words[count:])
    states = [list(itertools.islice(labels, size)) or list(map(str, range(size))) for size in sizes]
    return words[:count] or list(map(str, range(count))), states
