"""Our own JSON, which keeps all of a graph. docs/json-format.md defines it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from factorgraph.errors import FormatError, ModelError, TooExpensive
from factorgraph.graph.factor_graph import FactorGraph, factor_store, variable_store
from factorgraph.graph.kinds.base import Kind
from factorgraph.io.files import MAX_BYTES, FilePath
from factorgraph.io.formats.json_reader import VERSIONS, Reader
from factorgraph.io.formats.json_values import encode
from factorgraph.io.parsing.source import MAX_DEPTH, MAX_ENTRIES, Source
from factorgraph.util.checks import repeated

MAX_VALUES = 40_000_000  # keeps the parsed document under 2 GiB

_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_TEXT_OR_CONSTANT = re.compile(r'"(?:[^"\\]|\\.)*+"|(NaN|Infinity)')


def parse(text: str, path: FilePath) -> FactorGraph:
    source = Source(text, path)
    _check_size(text, path)

    def refuse(word: str) -> NoReturn:
        place = next(found.start() for found in _TEXT_OR_CONSTANT.finditer(text) if found[1])
        raise source.error(place, f'{word} is not JSON; a table writes a weight of zero as "-inf"')

    try:
        document = json.loads(text, object_pairs_hook=_object, parse_constant=refuse)
    except json.JSONDecodeError as error:
        raise source.error(error.pos, f"the JSON is damaged or cut short: {error.msg}") from None
    except RecursionError:
        raise source.error(0, f"the nesting passes the limit of {MAX_DEPTH} levels") from None
    except ValueError as error:
        raise FormatError(path, None, str(error)) from None
    reader = Reader()
    try:
        return reader.read(document)
    except (ModelError, TooExpensive) as error:
        section = "".join(f"[{key}]" if isinstance(key, int) else key for key in reader.at)
        cause = f"{section}: {error}" if section else str(error)
        raise source.error(_place(text, reader.at), cause) from None


def render(graph: FactorGraph, path: FilePath = "the JSON text") -> str:
    """The file's text, with a line for each variable, table and factor."""
    if variable_store(graph).sizes.array.sum() > MAX_ENTRIES:
        raise FormatError(path, None, f"the states in all pass the limit of {MAX_ENTRIES:,}")
    try:
        members = [f'"attrs": {json.dumps(_attrs(graph.attrs, "the graph"))}']
        for key, lines in _sections(graph).items():
            members.append(f'"{key}": [' + ",".join(f"\n  {line}" for line in lines) + "\n]")
    except ModelError as error:
        raise FormatError(path, None, str(error)) from None
    body = ",\n".join(members)
    text = f'{{\n"format": "factorgraph",\n"version": {VERSIONS[-1]},\n{body}\n}}\n'
    _check_size(text, path)  # never write what could not be read back
    return text


def _check_size(text: str, path: FilePath) -> None:
    """Bound the memory before parsing: a list or an object costs as much as five numbers."""
    if len(text) > MAX_BYTES:
        raise FormatError(path, None, f"the content passes the limit of {MAX_BYTES >> 20} MiB")
    if text.count(",") + text.count('"') // 2 + 5 * sum(map(text.count, "[{")) > MAX_VALUES:
        raise FormatError(path, None, f"the JSON passes the limit of {MAX_VALUES:,} values")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise ValueError(f"an object has the key {repeated(key for key, _ in pairs)!r} twice")
    return result


def _place(text: str, keys: tuple[Any, ...]) -> int:
    """Where the value at these keys starts in valid JSON. Only an error pays for finding it."""

    def children(place: int) -> Iterator[tuple[Any, int]]:
        end = place + 1
        while text[start := _skip(text, end)] not in "]}":
            value, end = json.JSONDecoder().raw_decode(text, start)
            yield value, start

    place = _skip(text, 0)
    for key in keys:
        for i, (value, start) in enumerate(found := children(place)):
            if i == key:
                place = start
                break
            if isinstance(key, str) and (after := next(found)) and value == key:
                place = after[1]
                break
    return place


def _skip(text: str, place: int) -> int:
    gap = _BETWEEN_VALUES.match(text, place)
    return gap.end() if gap else place


def _sections(graph: FactorGraph) -> dict[str, list[str]]:
    constraints = (
        {"kind": kind, "scope": scope, "first": ids.start, "count": len(ids)}
        for kind, scope, ids in factor_store(graph).constraints.values()
    )
    (states, variables), (tables, kinds, factors) = _variables(graph), _factors(graph)
    return {
        "states": states,
        "variables": variables,
        "tables": tables,
        **({"kinds": kinds} if kinds else {}),
        "factors": factors,
        "constraints": list(map(json.dumps, constraints)),
        "groups": _groups(graph),
    }


def _variables(graph: FactorGraph) -> tuple[list[str], list[str]]:
    """The distinct lists of states, and the variables."""
    store, lines = variable_store(graph), []
    listed: dict[str, int] = {}
    known: dict[object, int] = {}
    for v, (name, states) in enumerate(zip(store.names, store.states, strict=True)):
        if states not in known:
            given = states.size if states.counted else list(states.labels)
            text = json.dumps(_encoded(given, f"the states of {name!r}"))
            known[states] = listed.setdefault(text, len(listed))
        entry = {"name": encode(name), "states": known[states]}
        if store.attrs.get(v):
            entry["attrs"] = _attrs(store.attrs[v], f"the variable {name!r}")
        lines.append(json.dumps(entry))
    return list(listed), lines


def _factors(graph: FactorGraph) -> tuple[list[str], list[str], list[str]]:
    """The distinct tables, the distinct kinds, and the factors."""
    store, sizes, lines = factor_store(graph), variable_store(graph).sizes.array, []
    contents: dict[str, list[str]] = {"table": [], "kind": []}
    ptr, items = store.scopes.ptr.tolist(), store.scopes.items.tolist()
    known: dict[int, int] = {}
    for f, start in enumerate(store.starts.array.tolist()):
        if f in store.removed:
            lines.append("null")
            continue
        field = "kind" if f in store.kinds else "table"
        if start not in known:
            known[start] = len(contents[field])
            numbers = (
                _kind(store.kinds[f])
                if f in store.kinds
                else store.table(f, sizes).ravel().tolist()
            )
            contents[field].append(json.dumps(numbers).replace("-Infinity", '"-inf"'))
        entry: dict[str, Any] = {"scope": items[ptr[f] : ptr[f + 1]], field: known[start]}
        if f in store.names:
            entry["name"] = store.names[f]
        if store.attrs.get(f):
            entry["attrs"] = _attrs(store.attrs[f], f"factor {store.names.get(f, f)!r}")
        lines.append(json.dumps(entry))
    return contents["table"], contents["kind"], lines


def _kind(kind: Kind) -> dict[str, Any]:
    fields = {name: values.tolist() for name, values in kind.fields.items()}
    return {"kind": kind.name, "shape": kind.shape, **fields}


def _groups(graph: FactorGraph) -> list[str]:
    store, lines = factor_store(graph), []
    for ids, shape, tied, name in store.groups:
        entry = {
            "first": ids.start,
            "count": len(ids),
            "shape": shape,
            "tied": tied,
            "name": name,
        }
        if tied and (untied := sorted(store.untied.intersection(ids) - store.hidden)):
            entry["apart"] = untied  # type: ignore[assignment]
        lines.append(json.dumps(entry))
    return lines


def _attrs(attrs: Any, owner: str) -> Any:
    if not isinstance(attrs, dict):
        raise ModelError(f"the attrs of {owner} must be a dict")
    return _encoded(attrs, f"the attrs of {owner}")


def _encoded(value: Any, what: str) -> Any:
    try:
        return encode(value)
    except ModelError as error:
        raise ModelError(f"{what}: {error}") from None
