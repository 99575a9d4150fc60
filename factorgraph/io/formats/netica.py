"""Netica's DNET text (.dne). In `probs` the child varies fastest, and the first parent slowest.

The file is one block, `bnet NAME { ... };`. A block holds fields, `key = value;`, and more blocks.
"""

from __future__ import annotations

import functools
import itertools
import re
from dataclasses import dataclass, field

import numpy as np

from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.io.files import FilePath
from factorgraph.io.options import Options
from factorgraph.io.parsing.bayes_net import IMPOSSIBLE, UNDEFINED, Network
from factorgraph.io.parsing.scanner import C_COMMENT, STRING, Scanner
from factorgraph.io.parsing.source import MAX_DEPTH, MAX_ITEMS, quoted
from factorgraph.util.arrays import Floats
from factorgraph.util.likeness import composed

_COMMENTS = re.compile(rf"({STRING})|{C_COMMENT}")
_GAP = re.compile(r"\s*+")
_NETWORK = re.compile(r"bnet\s++[^\s{]*+\s*+\{")
_BLOCK = re.compile(r"(\w++)([^{}=;\"]*+)\{|\w++\s*+=\s*+(\w++)\s*+\{")
_FIELD = re.compile(rf'(\w++)\s*+=((?:[^;"{{}}=]++|{STRING})*+);')
_ITEM = re.compile(rf'{STRING}|[^\s(),"]++')
_BRACKET = re.compile(rf"{STRING}|[()]")
_ESCAPE = re.compile(r"\\(?:\n[ \t]*+|(.))")
_GAPS = str.maketrans("(),", "   ")
_ROW = re.compile(r"\(([^()]*+)\)")
_SPECIAL = {"@imposs": IMPOSSIBLE, "@undef": UNDEFINED, "*": UNDEFINED}
_SPECIAL_WORD = re.compile(r"(?<!\S)(?:@imposs|@undef|\*)(?!\S)")
_MOST_UNLISTED = 1000


@dataclass
class _Block:
    """Such as `node Rain { ... }`, whose kind is "node". A field's match has its value second."""

    kind: str
    name: str
    place: int
    fields: dict[str, re.Match[str]] = field(default_factory=dict)
    blocks: list[_Block] = field(default_factory=list)

    def items(self, key: str) -> list[str]:
        """The words and strings of a field, without its brackets; none if it is absent."""
        found = _ITEM.finditer(self.fields[key][2] if key in self.fields else "")
        return [_unquoted(item[0]) for item in itertools.islice(found, MAX_ITEMS + 1)]

    def word(self, key: str, default: str = "") -> str:
        return " ".join(self.items(key)) or default


def parse(text: str, path: FilePath, options: Options) -> FactorGraph:
    bare = _COMMENTS.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    scanner = Scanner(composed(bare), path, _GAP)
    network = Network(scanner, options, has_impossible_rows=True)
    scanner.expect(_NETWORK, "'bnet NAME {'")
    body = _fill(scanner, _Block("bnet", "", 0), depth=1)
    if not scanner.done:
        raise scanner.unexpected("the end of the file after one network")
    nodes = [block for block in body.blocks if _is_variable(block, network)]
    for node in nodes:
        network.add_variable(node.name, _states(node, network), node.place)
        for view in node.blocks:
            network.set_position(node.name, view.items("center"))
    constants = {block.name for block in body.blocks if block.kind == "node"} - {*network.names}
    for node in nodes:
        if named := constants.intersection(node.items("parents")):
            cause = f"{node.name!r} has the constant {min(named)!r} as a parent; remove that link"
            raise scanner.error(node.place, cause)
        _table(node, network)
    _findings(nodes, network)
    return network.finish()


def _fill(scanner: Scanner, block: _Block, depth: int) -> _Block:
    """Read up to the end of a block that has been opened."""
    if depth > MAX_DEPTH:
        raise scanner.error(block.place, f"blocks nest past the limit of {MAX_DEPTH}")
    while not scanner.accept_mark("}"):
        scanner.pass_over(scanner.place)
        if found := scanner.accept(_FIELD):
            _check_depth(scanner, found)
            if (
                block.fields.setdefault(found[1].lower(), found) is not found
                and block.kind == "node"
            ):
                raise scanner.error(found.start(), f"{found[1]!r} is given twice")
            continue
        found = scanner.expect(_BLOCK, "'name = value;', a block or '}'")
        inner = _Block(found[1] or found[3], (found[2] or "").strip(), found.start())
        if depth == 1 and inner.kind == "node":
            scanner.declared(0)
        block.blocks.append(_fill(scanner, inner, depth + 1))
    scanner.accept_mark(";")
    return block


def _check_depth(scanner: Scanner, found: re.Match[str]) -> None:
    """Brackets need not match. Netica's own examples lack some, and a table's size is checked."""
    if found[2].count("(") > MAX_DEPTH:
        marks = (mark[0] for mark in _BRACKET.finditer(found[2]))
        if max(itertools.accumulate((mark == "(") - (mark == ")") for mark in marks)) > MAX_DEPTH:
            raise scanner.error(found.start(), f"brackets nest past the limit of {MAX_DEPTH}")


def _unquoted(item: str) -> str:
    """A backslash escapes a character, or continues the string on the next line."""
    if not item.startswith('"'):
        return item
    return _ESCAPE.sub(lambda found: " " if found[1] in ("n", "t") else found[1] or "", item[1:-1])


def _is_variable(block: _Block, network: Network) -> bool:
    """Constants are titles and notes, or the parameters of equations that have been tabulated."""
    if block.kind == "define" or "(" in block.name:
        cause = "the nodes inherit from classes; open the file in Netica and save it again"
        raise network.source.error(block.place, cause)
    kind = block.word("kind", "nature").lower()
    if block.kind not in ("node", "param") and {"probs", "functable"} & block.fields.keys():
        raise network.source.error(block.place, f"expected 'node', found {quoted(block.kind)}")
    if block.kind not in ("node", "param") or kind == "constant":
        return False
    if kind != "nature":
        raise network.unsupported(kind, block.place)
    if set(block.items("delays")) - {"0"}:
        raise network.unsupported("time-delayed", block.place)
    return True


def _is_continuous(node: _Block) -> bool:
    return node.word("discrete").lower() == "false"


def _states(node: _Block, network: Network) -> list[str]:
    """Its states' names, or else their titles, their intervals, their values or their numbers."""
    levels = node.items("levels")
    if _is_continuous(node):
        levels = [low if low == up else f"{low} to {up}" for low, up in itertools.pairwise(levels)]
        if not levels:
            raise network.unsupported("continuous", node.place)
    options = [node.items("states"), node.items("statetitles"), levels]
    if options[0]:
        return options[0]
    size = len(levels) or _count(node, network) or len(options[1])
    usable = (each for each in options if len(set(each) - {""}) == len(each) == size)
    return next(usable, None) or list(map(str, range(size)))


def _count(node: _Block, network: Network) -> int:
    """Its `numstates`, or 0. A short file must not ask for millions of labels."""
    count, table = node.word("numstates", "0"), node.fields.get("probs")
    most = max(_MOST_UNLISTED, len(table[2]) if table else 0)
    if not count.isdecimal() or float(count) > most:
        cause = f"the node {node.name!r} claims {quoted(count)} states, which its table can't hold"
        raise network.source.error(node.place, cause)
    return int(float(count))


def _table(node: _Block, network: Network) -> None:
    parents = node.items("parents")
    if "probs" in node.fields:
        values = _probabilities(node, parents, network)
        network.add_table(node.name, parents, values, node.fields["probs"].start())
    elif "functable" in node.fields:
        items = node.items("functable")
        refuse = functools.partial(network.state, node.name, place=node.place)
        outputs = [
            _SPECIAL.get(item) or refuse(item) if state is None else state
            for item, state in zip(items, _positions(node, items, network), strict=True)
        ]
        network.add_function(node.name, parents, outputs, node.fields["functable"].start())
    elif "equation" in node.fields:
        cause = f"the node {node.name!r} has no table; use Netica's Equation to Table"
        raise network.source.error(node.place, cause)
    else:
        network.add_uniform(node.name, parents, node.place)


def _probabilities(node: _Block, parents: list[str], network: Network) -> Floats:
    """With each row whole: an impossible entry is 0, and a row that is undefined is uniform."""
    table, size = node.fields["probs"], len(network.states(node.name, node.place))
    text = table[2].translate(_GAPS)
    is_plain = "@" not in text and "*" not in text
    numbers = text if is_plain else _SPECIAL_WORD.sub(lambda word: "0".ljust(len(word[0])), text)
    values = network.source.weights(numbers, table.start(2))
    lengths = _row_lengths(node, len(values), network.rows_for(parents), size, network)
    if not lengths or (is_plain and min(lengths) == size):
        return values  # If its size is wrong, the network says so.
    special = np.array([_SPECIAL.get(word, 0) for word in text.split()])
    values[special == UNDEFINED] = np.nan
    values[special == IMPOSSIBLE] = np.inf  # So the rest of a short row is 0.
    rows, is_given = np.zeros((len(lengths), size)), np.arange(size) < np.c_[lengths]
    rows[is_given] = values
    is_short = ~is_given[:, -1]
    rows[is_short, -1] = np.maximum(1 - rows[is_short].sum(axis=1), 0)
    rows[rows == np.inf] = 0.0
    rows[np.isnan(rows).all(axis=1)] = 1 / size
    if np.isnan(rows).any():
        cause = f"a row of the table of {node.name!r} is only partly defined"
        raise network.source.error(table.start(), cause)
    return rows.ravel()


def _row_lengths(
    node: _Block, total: int, count: float, size: int, network: Network
) -> list[int] | None:
    """A row may leave out its last entry. Brackets hold one row or many, but no part of one."""
    table = node.fields["probs"]
    brackets = list(_ROW.finditer(table.string, *table.span(2)))
    lengths = [len(row[1].translate(_GAPS).split()) for row in brackets]
    if len(lengths) == count and sum(lengths) == total and set(lengths) <= {size - 1, size}:
        return lengths
    width = size - 1 if size > 1 and total == count * (size - 1) else size
    for row, length in zip(brackets, lengths, strict=True):
        if length % width:
            cause = f"a row of the table of {node.name!r} has {length} values for {size} states"
            raise network.source.error(row.start(), cause)
    return [width] * (total // width) if total == count * width else None


def _numbers(node: _Block, key: str, network: Network) -> Floats:
    found = node.fields[key]
    return network.source.weights(found[2].translate(_GAPS), found.start(2))


def _positions(node: _Block, items: list[str], network: Network) -> list[int | None]:
    """Of states, each given by its name, as "#2", or by a value that falls in it."""
    index = {label: i for i, label in enumerate(network.states(node.name, node.place))}
    levels, is_continuous = _floats(node.items("levels")), _is_continuous(node)

    @functools.cache
    def position(item: str) -> int | None:
        if item in index:
            return index[item]
        if re.fullmatch(r"#\d{1,9}", item):
            found = [int(item[1:])]
        else:
            found = _holding(_floats([item]), levels, is_continuous)
        return found[0] if found and found[0] < len(index) else None

    return list(map(position, items))


def _floats(words: list[str]) -> Floats | None:
    try:
        return np.array(words, float)
    except ValueError:
        return None


def _holding(value: Floats | None, levels: Floats | None, is_continuous: bool) -> list[int]:
    """The states that hold a value. An interval holds its lower end, and the highest both ends."""
    if value is None or levels is None:
        return []
    if not is_continuous:
        return list(np.flatnonzero(levels == value).tolist())
    low, high = np.sort([levels[:-1], levels[1:]], axis=0)
    closed = (value == high) & ((low == high) | (high == levels.max()))
    found = np.flatnonzero(((low <= value) & (value < high)) | closed)
    return sorted(found.tolist(), key=lambda state: low[state] != high[state])  # points first


def _findings(nodes: list[_Block], network: Network) -> None:
    """What was entered in the network when it was saved."""
    for node in nodes:
        finding = node.word("evidence") or node.word("value")
        if finding and finding not in _SPECIAL:
            states = list(network.states(node.name, node.place))
            (state,) = _positions(node, [finding], network)
            network.observe(node.name, finding if state is None else states[state])
        elif "likelihood" in node.fields:
            network.weigh(node.name, _numbers(node, "likelihood", network), node.place)
