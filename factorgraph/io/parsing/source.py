"""What all parsers share: errors that point at a line, numbers, and the limits on a model."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from factorgraph.errors import FormatError
from factorgraph.graph.table_input import MAX_LOG, MAX_SCOPE
from factorgraph.io.files import FilePath
from factorgraph.util.arrays import Floats

MAX_ENTRIES = 50_000_000  # in all tables together; also the states of all variables together
MAX_ITEMS = 5_000_000  # variables, factors, or states of one variable
MAX_IDLE, IDLE_PER_STATE = 100_000, 100  # statements that add nothing to the model
MAX_DEPTH = 100  # nested brackets or XML elements

_WORD = re.compile(r"\S+")
_SPACE = re.compile(r"\s|\Z")
_TINY = re.compile(r"[eE]-\d{3,}+")
_CHUNK = 2**20


def quoted(text: str) -> str:
    """Some of the user's text, short enough for a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


class Source:
    """A file being parsed. A `place` is an offset into its text."""

    def __init__(self, text: str, path: FilePath) -> None:
        self.text, self.path = text, path
        self._entries = 0
        self._idle_left = MAX_IDLE

    def line(self, place: int) -> int:
        return self.text.count("\n", 0, min(place, len(self.text.rstrip()))) + 1

    def error(self, place: int, cause: str) -> FormatError:
        return FormatError(self.path, self.line(place), cause)

    def declared(self, states: int) -> None:
        """A variable and its states may each have their notes, such as labels and positions."""
        self._idle_left += IDLE_PER_STATE * (1 + states)

    def pass_over(self, place: int) -> None:
        """Count a statement that adds nothing, since a small packed file can hold millions."""
        self._idle_left -= 1
        if self._idle_left < 0:
            cause = f"{MAX_IDLE:,}, and {IDLE_PER_STATE} for each variable and state"
            raise self.error(place, f"the attributes and properties pass the limit of {cause}")

    def reserve(self, shape: Sequence[int], place: int) -> int:
        """Count a table against the limits before it is allocated, and give its size."""
        if len(shape) > MAX_SCOPE:
            cause = f"a table over {len(shape):,} variables passes the limit of {MAX_SCOPE}"
            raise self.error(place, cause)
        size = math.prod(shape)
        self._entries += size
        if self._entries > MAX_ENTRIES:
            count = f"{size:,}" if size < 10**18 else f"about 1e{math.log10(size):.0f}"
            cause = f"a table of {count} entries takes the model past the limit of {MAX_ENTRIES:,}"
            raise self.error(place, cause)
        return size

    def numbers(self, text: str, place: int) -> Floats:
        """The numbers between the white space of `text`, which starts at `place`."""
        if len(text) <= _CHUNK:
            return self._some_numbers(text, place)
        parts, count = [], 0
        for start, chunk in _chunks(text):  # a list of all the words would be ten times the text
            parts.append(self._some_numbers(chunk, place + start))
            count += len(parts[-1])
            if count > MAX_ENTRIES:
                cause = f"the numbers in the file pass the limit of {MAX_ENTRIES:,}"
                raise self.error(place + start, cause)
        return np.concatenate(parts)

    def _some_numbers(self, text: str, place: int) -> Floats:
        try:
            return _floats(text)
        except ValueError:
            word = next(word for word in _WORD.finditer(text) if not _is_number(word[0]))
        hint = "; use a decimal point" if re.fullmatch(r"-?\d+,\d\S*", word[0]) else ""
        raise self.error(place + word.start(), f"expected a number, found {quoted(word[0])}{hint}")

    def weights(self, text: str, place: int) -> Floats:
        """As `numbers`, for numbers that must be finite and not negative."""
        values = self.numbers(text, place)
        if "-" in text or "e" in text or "E" in text or "n" in text or "N" in text:
            self.check(values, text, place)  # plain digits need no check, and rows are many
        return values

    def check(
        self, values: Floats, text: str, place: int, *, first: int = 0, logs: bool = False
    ) -> None:
        """Refuse what no table may hold. `values` are the words of `text` from `first` on."""
        good = values < MAX_LOG if logs else (values >= 0) & (values < np.inf)
        if not good.all():
            word = word_at(text, first + int(good.argmin()))
            need = f"below {MAX_LOG:g}" if logs else "finite and not negative"
            cause = f"entries must be {need}, found {quoted(text[word : word + 99].split()[0])}"
            raise self.error(place + word, cause)
        if logs:
            return
        for tiny in _TINY.finditer(text):
            start = tiny.start() - len(text[max(tiny.start() - 99, 0) : tiny.start()].split()[-1])
            number = text[start : tiny.end()]
            if float(number) == 0 != float(text[start : tiny.start()]):
                cause = f"{quoted(number)} is too small for a float to tell from 0"
                raise self.error(place + start, cause)


def word_at(text: str, index: int) -> int:
    """Where word number `index` starts, or the end of the text if it has fewer."""
    for start, chunk in _chunks(text):
        count = len(chunk.split())
        if index < count:
            return start + next(islice(_WORD.finditer(chunk), index, None)).start()
        index -= count
    return len(text)


def _chunks(text: str) -> Iterator[tuple[int, str]]:
    start = 0
    while start < len(text):
        gap = _SPACE.search(text, start + _CHUNK)
        end = gap.start() if gap else len(text)
        yield start, text[start:end]
        start = end


def _floats(text: str) -> Floats:
    if "_" in text:  # Python would take 1_0 for ten
        raise ValueError(text)
    return np.array(text.split(), np.float64)


def _is_number(word: str) -> bool:
    try:
        _floats(word)
    except ValueError:
        return False
    return True
