"""Cursors over a file: by token, as for BIF and Hugin, or by number, as for UAI and libDAI."""

from __future__ import annotations

import re

from factorgraph.errors import FormatError
from factorgraph.io.files import FilePath
from factorgraph.io.parsing.source import Source, quoted, word_at
from factorgraph.util.arrays import Floats

# A string or a comment that is never closed runs to the end, so that it starts no second search.
STRING = r'"(?:[^"\\]++|\\(?s:.))*+"?'
C_COMMENT = r"//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)"

_NUMBERS = re.compile(r"(?:\s*+[-+]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?+(?!\S))*+\s*+")


class Scanner(Source):
    """Matches patterns one after another. `gap` matches the white space and comments between."""

    def __init__(self, text: str, path: FilePath, gap: re.Pattern[str]) -> None:
        super().__init__(text, path)
        self._gap = gap
        self._skip(0)

    def _skip(self, place: int) -> None:
        gap = self._gap.match(self.text, place)
        self.place = gap.end() if gap else place

    @property
    def done(self) -> bool:
        return self.place == len(self.text)

    def accept(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Move past the pattern, if it comes next."""
        match = pattern.match(self.text, self.place)
        if match:
            self._skip(match.end())
        return match

    def accept_mark(self, mark: str) -> bool:
        found = self.text.startswith(mark, self.place)
        if found:
            self._skip(self.place + len(mark))
        return found

    def expect(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        match = self.accept(pattern)
        if not match:
            raise self.unexpected(what)
        return match

    def expect_mark(self, mark: str) -> None:
        if not self.accept_mark(mark):
            raise self.unexpected(repr(mark))

    def unexpected(self, what: str) -> FormatError:
        rest = self.text[self.place : self.place + 99].partition("\n")[0].strip()
        found = quoted(rest) if rest else "the end of the file"
        return self.error(self.place, f"expected {what}, found {found}")


class Numbers(Source):
    """A file that is all numbers, from `start` on. `at` counts those that have been taken.

    With `until_word`, the numbers end at the first word that is none.
    """

    def __init__(
        self, text: str, path: FilePath, start: int = 0, *, until_word: bool = False
    ) -> None:
        super().__init__(text, path)
        numbers = _NUMBERS.match(text, start) if until_word else None
        self._start, self._end = start, numbers.end() if numbers else len(text)
        self._body = text[start : self._end]
        self.values = self.numbers(self._body, start)
        self.at = 0

    def line(self, place: int) -> int:
        # Finding a number's offset takes a pass over the text, so it waits for an error.
        return super().line(self._start + word_at(self._body, ~place) if place < 0 else place)

    @property
    def last(self) -> int:
        """The place of the number just taken: negative places count numbers, not characters."""
        return ~max(self.at - 1, 0)

    @property
    def next_word(self) -> str | None:
        """The word at which the numbers end, once all of them have been taken."""
        words = self.text[self._end : self._end + 99].split()
        return words[0] if words and self.at >= len(self.values) else None

    @property
    def rest(self) -> str:
        """The text after the numbers that have been taken."""
        return self.text[self._start + word_at(self._body, self.at) :]

    def take(self, count: int, what: str) -> Floats:
        first = self.at
        self.at = self.at + count
        if self.at > len(self.values):
            if word := self.next_word:
                raise self.error(self._end, f"expected a number of {what}, found {quoted(word)}")
            found = len(self.values) - first
            some = f"after {found:,} of the {count:,} numbers of" if found else "before"
            raise self.error(len(self.text), f"the file ends {some} {what}")
        return self.values[first : self.at]

    def one(self, what: str) -> float:
        if self.at >= len(self.values):
            self.take(1, what)  # which says what is missing
        value: float = self.values.item(self.at)
        self.at += 1
        return value

    def integers(self, count: int, what: str, least: int, most: int) -> list[int]:
        values: list[float] = self.take(count, what).tolist()
        for value in values:
            if not (least <= value <= most and value.is_integer()):
                raise self._not_whole(self.at - count + values.index(value), what, least, most)
        return list(map(int, values))

    def integer(self, what: str, least: int, most: int) -> int:
        value = self.one(what)
        if not (least <= value <= most and value.is_integer()):
            raise self._not_whole(self.at - 1, what, least, most)
        return int(value)

    def _not_whole(self, at: int, what: str, least: int, most: int) -> FormatError:
        cause = f"expected a whole number from {least} to {most:,} for {what}"
        return self.error(~at, f"{cause}, found {self.values[at]:.15g}")

    def check_rest(self, *, logs: bool = False) -> None:
        """Refuse any number still to come that could be neither a count nor an entry."""
        self.check(self.values[self.at :], self._body, self._start, first=self.at, logs=logs)

    def finish(self, what: str) -> None:
        if self.at < len(self.values) or self.next_word:
            raise self.error(~self.at, f"the file goes on after {what}")


def without_comments(text: str) -> str:
    """The text without `#` comments, on the same lines."""
    return re.sub("#.*", "", text)


def without_uai_comments(text: str) -> str:
    """As `without_comments`, and without the lines that start with "c"."""
    bare = without_comments(text)
    return re.sub(r"(?m)^[ \t]*+c.*", "", bare) if "c" in bare else bare


def without_block_comments(text: str) -> str:
    """The text without `/* */` comments, on the same lines."""
    return re.sub(r"/\*(?s:.*?)(?:\*/|\Z)", lambda found: " " + "\n" * found[0].count("\n"), text)
