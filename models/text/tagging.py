"""Default features for tagging words."""

from __future__ import annotations

import itertools
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from factorgraph import ModelError
from factorgraph.util.checks import SEVERAL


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
        found = _spelling_of(word).copy()
        for i, tag in enumerate(tags, 1):
            found[f"tag{i}"] = tag
            found[f"tag{i}+next"] = f"{tag} {tokens[k + 1][i]}" if k + 1 < len(tokens) else tag
        features.append(found)
    return features


@lru_cache(maxsize=2**15)  # Most of a text is a few thousand words.
def _spelling_of(word: str) -> dict[str, str]:
    word = unicodedata.normalize("NFC", word)
    lower = word.lower()
    found = {"word": lower, "first2": lower[:2], "last2": lower[-2:], "last3": lower[-3:]}
    found["shape"] = "".join(kind for kind, _ in itertools.groupby(map(_kind, word)))
    return found


def _fields(token: Any) -> Sequence[str]:
    fields = list(token) if isinstance(token, list | tuple | np.ndarray) else [token]
    if not fields or not all(isinstance(field, str) for field in fields):
        raise ModelError(f"a token is a str, or a tuple of a word and its tags, not {token!r:.60}")
    return fields


def _kind(letter: str) -> str:
    if letter.isalpha():
        return "X" if letter.isupper() else "x"
    return "d" if letter.isdigit() else letter
