"""Tagging words: default features, and the chunk scores of the CoNLL shared tasks."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Iterable, Sequence, Sized
from typing import Any, NamedTuple

import numpy as np

from factorgraph import ModelError
from factorgraph._pickling import reduced
from factorgraph.util.checks import SEVERAL, Rule

_CHUNK_TAG = re.compile(r"O|[BIESLU](-.+)?")
_SIZED = Rule(lambda x: np.iterable(x) and isinstance(x, Sized), "a list")
_SEQUENCES = Rule(
    lambda x: _SIZED.accepts(x) and all(map(_SIZED.accepts, x)),
    "a list with a list of tags for each sequence",
)


def word_features(sentence: Sequence[str | Sequence[str]]) -> list[dict[str, str]]:
    """A feature dict for each token, which is a word, or a word followed by tags such as its POS.

    The features are the lower-cased word, its first 2 and last 2 and 3 letters, its shape ("Xx" for
    "Paris", "d.d" for "3.14"), and each tag alone and with the next token's. The CRF's window
    brings in the neighbours.
    """
    if isinstance(sentence, str):
        raise ModelError("a sentence is a list of words: split the text first")
    SEVERAL.check(sentence=sentence)
    tokens = list(map(_fields, sentence))
    features = []
    if len(set(map(len, tokens))) > 1:
        raise ModelError("the tokens of a sentence must all have the same number of tags")
    for k, (word, *tags) in enumerate(tokens):
        word = unicodedata.normalize("NFC", word)
        lower = word.lower()
        found = {"word": lower, "first2": lower[:2], "last2": lower[-2:], "last3": lower[-3:]}
        found["shape"] = "".join(kind for kind, _ in itertools.groupby(map(_kind, word)))
        for i, tag in enumerate(tags, 1):
            found[f"tag{i}"] = tag
            found[f"tag{i}+next"] = f"{tag} {tokens[k + 1][i]}" if k + 1 < len(tokens) else tag
        features.append(found)
    return features


def _fields(token: Any) -> Sequence[str]:
    fields = list(token) if isinstance(token, list | tuple | np.ndarray) else [token]
    if not fields or not all(isinstance(field, str) for field in fields):
        raise ModelError(f"a token is a str, or a tuple of a word and its tags, not {token!r:.60}")
    return fields


def _kind(letter: str) -> str:
    if letter.isalpha():
        return "X" if letter.isupper() else "x"
    return "d" if letter.isdigit() else letter


class ChunkScores(NamedTuple):
    """Shares from 0 to 1. A chunk counts only if its type, start and end are all right."""

    precision: float
    recall: float
    f1: float

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self, *self)


def chunk_scores(gold: Sequence[Sequence[str]], predicted: Sequence[Sequence[str]]) -> ChunkScores:
    """Score tags in the BIO, BIOES or BILOU scheme. As in conlleval, a stray I-X begins a chunk."""
    _SEQUENCES.check(gold=gold, predicted=predicted)
    if len(gold) != len(predicted):
        raise ModelError(f"there are {len(gold)} gold sequences but {len(predicted)} predicted")
    right = due = found = 0
    for q, (truth, guess) in enumerate(zip(gold, predicted, strict=True)):
        if isinstance(truth, str) or isinstance(guess, str):
            raise ModelError("chunk_scores takes a list of tags for each sequence, not a flat list")
        if len(truth) != len(guess):
            raise ModelError(f"sequence {q} has {len(truth)} gold tags but {len(guess)} predicted")
        if not are_chunk_tags([*truth, *guess]):
            raise ModelError(f"sequence {q} has tags other than O, B-type, I-type and the like")
        true, guessed = _chunks(truth), _chunks(guess)
        right, due, found = right + len(true & guessed), due + len(true), found + len(guessed)
    return ChunkScores(right / max(found, 1), right / max(due, 1), 2 * right / max(found + due, 1))


def are_chunk_tags(tags: Iterable[object]) -> bool:
    return all(isinstance(tag, str) and _CHUNK_TAG.fullmatch(tag) for tag in tags)


def _chunks(tags: Sequence[str]) -> set[tuple[int, int, str]]:
    """The start, end and type of each."""
    chunks, start = set(), 0
    for k, (tag, after) in enumerate(itertools.pairwise([*tags, "O"]), 1):
        if not (tag[0] in "BI" and after[0] in "IEL" and tag[1:] == after[1:]):
            if tag != "O":
                chunks.add((start, k, tag[2:]))
            start = k
    return chunks
