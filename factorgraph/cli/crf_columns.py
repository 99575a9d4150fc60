"""Which columns of a tagged file a model reads and predicts, for `factorgraph crf`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from factorgraph import FormatError, ModelError
from factorgraph.io.files import extension, read_text
from factorgraph.models.text.conll import CONLLU_COLUMNS, Document, parse_conll, parse_conllu
from factorgraph.models.text.tagging import word_features
from factorgraph.util.checks import FINITE, suggestion


class TaggedFile(NamedTuple):
    """A file with at least one token."""

    path: str
    conllu: bool
    document: Document

    @staticmethod
    def read(path: str, format: str | None, encoding: str | None) -> TaggedFile:
        conllu = format == "conllu" if format else extension(path) == ".conllu"
        document = (parse_conllu if conllu else parse_conll)(path, encoding)
        if not document.sentences:
            raise FormatError(path, None, "there are no sentences")
        file = TaggedFile(path, conllu, document)
        if not (format or conllu) and file.width == 10 and document.sentences[0][0][0] == "1":
            raise file.fault("this looks like CoNLL-U: give --format conllu, or --format conll")
        return file

    @property
    def width(self) -> int:
        return len(self.document.sentences[0][0])

    def fault(self, cause: str, sentence: int = 0, token: int = 0) -> FormatError:
        return FormatError(self.path, self.document.places[sentence][token] + 1, cause)

    def check_mark(self, column: int, unknown: str) -> None:
        """A misspelt mark for unknown labels would let the real one be learnt as a label."""
        labels = dict.fromkeys(row[column] for s in self.document.sentences for row in s)
        if unknown not in labels:
            cause = f"no label is {unknown!r}{suggestion(unknown, labels)}"
            raise FormatError(self.path, None, f"{cause}; mend --unknown, or leave it out")

    def is_unfilled(self, column: int) -> bool:
        """Whether a CoNLL-U column has only the mark for no value."""
        return self.conllu and all(row[column] == "_" for s in self.document.sentences for row in s)

    def read_weights(self, path: str) -> list[float]:
        """From a file with a number for each sentence, one to a line."""
        weights = []
        for number, line in enumerate(read_text(path).split("\n"), 1):
            if line.strip():
                try:
                    weights.append(float(line))
                    FINITE.check(weight=weights[-1])
                except ValueError:
                    cause = f"a weight is a number from 0 up, such as 0.5, not {line.strip()!r:.40}"
                    raise FormatError(path, number, cause) from None
        if len(weights) != len(self.document.sentences):
            counts = len(weights), self.path, len(self.document.sentences)
            raise FormatError(
                path, None, "there are {:,} weights, but {} has {:,} sentences".format(*counts)
            )
        return weights

    def column(self, name: str) -> int:
        """The index of a column that is given by its number from 1, or in CoNLL-U by its name."""
        if self.conllu and name.upper() in CONLLU_COLUMNS:
            return CONLLU_COLUMNS.index(name.upper())
        if name.isdecimal() and 1 <= int(name) <= self.width:
            return int(name) - 1
        names = f", or {', '.join(CONLLU_COLUMNS)}" * self.conllu
        raise ModelError(f"{self.path} has no column {name!r}; it has 1 to {self.width}{names}")


class Columns(NamedTuple):
    """Of `width` columns, `inputs` are the word and its tags, and `label` is to be predicted."""

    conllu: bool
    width: int
    inputs: list[int]
    label: int

    @staticmethod
    def choose(file: TaggedFile, inputs: Sequence[str] | None, label: str | None) -> Columns:
        """By default FORM and UPOS, or else the last column as the label and the rest as inputs."""
        target = file.column(label or ("UPOS" if file.conllu else str(file.width)))
        others = [1] if file.conllu else [i for i in range(file.width) if i != target]
        sources = list(map(file.column, inputs)) if inputs else others
        if not sources:
            raise file.fault("training needs two columns: the word and its label")
        if target in sources:
            raise ModelError(f"column {target + 1} can't be both an input and the label")
        return Columns(file.conllu, file.width, sources, target)

    @staticmethod
    def restore(record: Any, path: str) -> Columns:
        """From the notes of the model file at `path`."""
        with contextlib.suppress(TypeError):
            columns = Columns(**record)
            used = [*columns.inputs, columns.label]
            if len(used) > 1 and all(type(i) is int and 0 <= i < columns.width for i in used):
                return columns
        raise FormatError(path, None, "this model was not trained by `factorgraph crf train`")

    def within(self, file: TaggedFile, labelled: bool) -> Columns:
        """The same columns in this file, which may end before the label unless `labelled`."""
        if file.conllu and not self.conllu:
            raise file.fault("this is CoNLL-U, but the model is for plain columns")
        if self.conllu and not file.conllu:  # just the inputs, and then perhaps the label
            count = len(self.inputs)
            return Columns(False, count + 1, list(range(count)), count).within(file, labelled)
        if file.width != self.width and (
            labelled or not max(self.inputs) < file.width <= self.label
        ):
            raise file.fault(
                f"the number of columns is {file.width}, but the model needs {self.width}, "
                f"with the label in column {self.label + 1}"
            )
        return self

    def features(self, file: TaggedFile) -> list[list[dict[str, str]]]:
        for i in filter(file.is_unfilled, self.inputs):
            raise file.fault(
                f"the model reads {CONLLU_COLUMNS[i]}, which is empty throughout; fill it in, or "
                "train without it in --inputs; if _ is its value, give the inputs as plain columns"
            )
        sentences = file.document.sentences
        return [word_features([[row[i] for i in self.inputs] for row in s]) for s in sentences]

    def labels(self, file: TaggedFile, unknown: str | None) -> list[list[Any]]:
        """With None wherever the label is `unknown`, or is a UPOS that was left unspecified."""
        if file.is_unfilled(self.label):
            raise file.fault(f"the {CONLLU_COLUMNS[self.label]} column is empty throughout")
        labels = [[row[self.label] for row in sentence] for sentence in file.document.sentences]
        gaps = {unknown, "_"} if file.conllu and CONLLU_COLUMNS[self.label] == "UPOS" else {unknown}
        if all(label in gaps for sentence in labels for label in sentence):
            raise file.fault(f"every label is {unknown!r}, which stands for an unknown one")
        return [[None if label in gaps else label for label in each] for each in labels]

    def tagged(self, file: TaggedFile, labels: list[list[str]]) -> Iterator[str]:
        """The file's lines with the labels: in their column for CoNLL-U, else in a new last one."""
        lines = list(file.document.lines)
        for rows, places, tags in zip(*file.document[1:], labels, strict=True):
            for row, i, tag in zip(rows, places, tags, strict=True):
                if file.conllu:
                    lines[i] = "\t".join([*row[: self.label], tag, *row[self.label + 1 :]])
                else:
                    lines[i] = lines[i].rstrip(" \t") + ("\t" if "\t" in lines[i] else " ") + tag
        return (f"{line}\n" for line in lines)
