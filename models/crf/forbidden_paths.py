"""Label paths that a model rules out, in training and in decoding."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from factorgraph import EvidenceError, ModelError
from factorgraph.chain_arrays.passes import ChainPasses, Transitions
from factorgraph.models.crf.corpus import clamp
from factorgraph.models.crf.inputs import PositionError, as_sequences, place
from factorgraph.models.text.chunks import Scheme, is_chunk_tag
from factorgraph.util.arrays import Flags, Floats, Ints
from factorgraph.util.checks import listing, plain, suggestion
from factorgraph.util.labels import Label, States
from factorgraph.util.missing import is_nan, mind_lost_states
from factorgraph.util.sets import unique


class Forbidden(NamedTuple):
    """Marks on transitions (C, C), on first labels (C,) and on last labels (C,)."""

    transitions: Flags
    first: Flags
    last: Flags

    @staticmethod
    def nothing(size: int) -> Forbidden:
        return Forbidden(np.zeros((size, size), bool), np.zeros(size, bool), np.zeros(size, bool))

    def apply(self, unary: Any, lateral: Any, ptr: Ints) -> tuple[Floats, Floats]:
        """The scores with -inf wherever they are forbidden; `unary` is changed in place."""
        for rows, marks in ((ptr[:-1], self.first), (ptr[1:] - 1, self.last)):
            if marks.any():
                unary[np.ix_(rows, marks)] = -np.inf
        return unary, np.where(self.transitions, -np.inf, lateral)

    def check(self, gold: Ints, ptr: Ints, labels: Sequence[Label]) -> None:
        """Refuse gold paths of probability zero, whose loss is infinite. -1 is an unknown label."""
        starts, ends = np.isin(np.arange(len(gold)), ptr), np.isin(np.arange(len(gold)), ptr - 1)
        before, known = np.roll(gold, 1), gold >= 0
        faults = {
            "{1!r} as the first label": known & starts & self.first[gold],
            "{1!r} as the last label": known & ends & self.last[gold],
            "{1!r} after {0!r}": known & (before >= 0) & ~starts & self.transitions[before, gold],
        }
        found = [(int(rows.argmax()), text) for text, rows in faults.items() if rows.any()]
        if found:
            row, text = min(found)
            fault = text.format(labels[before[row]], labels[gold[row]])
            raise PositionError(*place(ptr, row), f"the constraints forbid {fault}")
        if not known.all() and any(marks.any() for marks in self):
            self._check_gaps(gold, ptr)

    def _check_gaps(self, gold: Ints, ptr: Ints) -> None:
        edges = unique(ptr)
        unary, lateral = self.apply(np.zeros((len(gold), len(self.first))), 0.0, edges)
        clamp(unary, gold)
        possible = ChainPasses(unary, edges, Transitions(lateral[None])).viterbi()[0]
        for row in edges[:-1][~possible & np.logical_or.reduceat(gold >= 0, edges[:-1])].tolist():
            cause = "the constraints forbid every way to fill in this sequence's unknown labels"
            raise PositionError(*place(ptr, row), cause)


def forbid(
    states: States,
    transitions: Iterable[tuple[Label, Label]],
    first: Iterable[Label],
    last: Iterable[Label],
    bio: bool,
    others: Iterable[Label] = (),
) -> Forbidden:
    """The marks for these labels. With `bio`, chunk tags keep to their scheme.

    A rule may also name one of the `others`. The model can't give that label, so the rule holds.
    """
    marks = Forbidden.nothing(states.size)
    index = states.index
    existing = dict.fromkeys([*index, *others])
    cells = [transitions, [(label,) for label in first], [(label,) for label in last]]
    for table, entries in zip(marks, cells, strict=True):
        for labels in entries:
            _refuse_flags(labels, states)
            for label in itertools.filterfalse(existing.__contains__, labels):
                raise ModelError(
                    f"the constraints name {plain(label)!r}, which is not among the labels "
                    f"{listing(existing)}{suggestion(label, existing)}; if y merely lacks it, as a "
                    "fold of a cross-validation may, list every label in labels="
                )
            if all(label in index for label in labels):
                table[tuple(index[label] for label in labels)] = True
    if bio:
        _mark_chunks(marks, states.labels)
    return marks


def _refuse_flags(labels: Iterable[Label], states: States) -> None:
    """A mask would otherwise pass for the labels 0 and 1."""
    if any(isinstance(plain(label), bool) for label in labels) and not any(
        isinstance(label, bool) for label in states.labels
    ):
        raise ModelError("the constraints list labels or pairs of them, not True and False")


def _mark_chunks(marks: Forbidden, labels: Sequence[Label]) -> None:
    for label in itertools.filterfalse(is_chunk_tag, labels):
        raise ModelError(f"bio=True needs labels such as O, B-NP and I-NP, not {label!r}")
    scheme = Scheme.of(labels)
    for i, label in enumerate(labels):
        marks.first[i] |= not scheme.allows("O", label)
        marks.last[i] |= not scheme.allows(label, "O")
        marks.transitions[i] |= [not scheme.allows(label, after) for after in labels]


def read_known(known: Any, ptr: Ints, states: States) -> Ints:
    """The state that is known at each position, or -1."""
    fixed = np.full(ptr[-1], -1)
    lengths = np.diff(ptr)
    entries = [None] * len(lengths) if known is None else as_sequences(known, "known")
    if len(entries) != len(lengths):
        raise EvidenceError(f"X has {len(lengths)} sequences but known has {len(entries)}")
    given = []
    for q, (entry, length) in enumerate(zip(entries, lengths, strict=True)):
        for k, label in _positions(entry, q, length).items():
            given.append(plain(label))
            if not isinstance(k, int | np.integer) or not -length <= k < length:
                raise EvidenceError(f"sequence {q} has {length} positions, and {k!r} is not one")
            if label is not None and not is_nan(plain(label)):
                state = states.find(label, f"known[{q}][{k}]", EvidenceError)
                if fixed[ptr[q] + k % length] not in (-1, state):
                    raise EvidenceError(f"sequence {q} has two known labels at position {k}")
                fixed[ptr[q] + k % length] = state
    if any(map(is_nan, given)):
        mind_lost_states("known", states.labels, given)
    return fixed


def _positions(entry: Any, q: int, length: int) -> Mapping[Any, Label]:
    if entry is None or isinstance(entry, Mapping):
        return entry or {}
    if not isinstance(entry, list | tuple | np.ndarray) or len(entry) != length:
        raise EvidenceError(
            f"known needs for sequence {q} a dict from position to label, or a list of "
            f"{length} labels with None for the unknown"
        )
    return dict(enumerate(entry))
