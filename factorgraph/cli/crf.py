"""`factorgraph crf train | tag | eval`: a window CRF on CoNLL or CoNLL-U files."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from factorgraph.errors import FormatError, ModelError
from factorgraph.io.files import write_text
from factorgraph.util.formatting import columns as aligned

if TYPE_CHECKING:
    from factorgraph.cli.crf_columns import Columns, TaggedFile
    from factorgraph.models import WindowCRF

_PARAMS = ("radius", "form", "hidden", "l2", "bio", "epochs", "early_stopping", "seed")


def register(commands: Any) -> None:
    parser = commands.add_parser("crf", help="train, run or score a tagger on CoNLL files")
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    train = _action(actions, "train", _train, "learn a model from a labelled file")
    add = train.add_argument
    add("-o", "--output", metavar="MODEL", required=True, help="the model file to write")
    add("--label", metavar="COLUMN", help="a number from 1, or a name (default: the last; UPOS)")
    add(
        "--inputs", metavar="COLUMNS", type=_items, help="word first: 1,2 (default: the rest; FORM)"
    )
    add("--radius", type=int, default=1, help="tokens read on each side (default: 1)")
    add("--form", choices=("offsets", "window"), default="offsets")
    add("--hidden", metavar="SIZES", type=sizes, default=(), help="as 64,64 (default: linear)")
    add("--l2", type=float, default=1.0, help="the weight of the penalty (default: 1)")
    add("--bio", action="store_true", help="let I-X follow only B-X or I-X")
    add("--epochs", type=int, help="with --hidden (default: 30, or more for a small file)")
    add("--early-stopping", action="store_true", help="with --hidden: hold out a tenth")
    add("--seed", type=int, default=0)
    tag = _action(actions, "tag", _tag, "print a file with predicted labels")
    tag.add_argument("-o", "--output", metavar="FILE", help="write here instead")
    score = _action(actions, "eval", _evaluate, "token accuracy and chunk F1 on a labelled file")
    score.add_argument("--json", action="store_true", help="print the shares as JSON")


def _action(actions: Any, name: str, run: Any, summary: str) -> Any:
    parser = actions.add_parser(name, help=summary, description=summary)
    if name != "train":
        parser.add_argument("model", metavar="MODEL", help="a file from `factorgraph crf train`")
    parser.add_argument("file", metavar="FILE", help="CoNLL columns or CoNLL-U; may be compressed")
    parser.add_argument("--format", choices=("conll", "conllu"), help="default: by the file's name")
    parser.add_argument("--encoding", help="of FILE (default: UTF-8)")
    parser.set_defaults(run=run)
    return parser


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def sizes(text: str) -> tuple[int, ...]:
    """Named for argparse's message: "invalid sizes value"."""
    return tuple(map(int, _items(text)))


def _train(arguments: argparse.Namespace) -> None:
    from factorgraph.cli.crf_columns import Columns, TaggedFile
    from factorgraph.models import WindowCRF
    from factorgraph.models.crf.inputs import PositionError

    if not arguments.hidden and (arguments.epochs is not None or arguments.early_stopping):
        raise ModelError("--epochs and --early-stopping go with --hidden")
    _check_output(arguments.output, arguments.file)
    file = TaggedFile.read(arguments.file, arguments.format, arguments.encoding)
    columns = Columns.choose(file, arguments.inputs, arguments.label)
    X = columns.features(file)
    y = columns.labels(file)
    try:
        crf = WindowCRF(**{name: getattr(arguments, name) for name in _PARAMS}).fit(X, y)
    except PositionError as error:  # the labels break the rule of --bio
        sentence, token, cause = error.args
        raise file.fault(f"{cause}; mend it, or leave out --bio", sentence, token) from None
    crf.attrs_["columns"] = columns._asdict()
    crf.save(arguments.output)
    print(
        f"{len(X):,} sentences, {sum(map(len, X)):,} tokens, {len(crf.classes_):,} labels, "
        f"{crf.n_features_in_:,} features; objective {crf.objective_:,.1f}"
    )
    print(f"wrote {arguments.output}")


def _tag(arguments: argparse.Namespace) -> None:
    if arguments.output:
        _check_output(arguments.output, arguments.model, arguments.file)
    crf, file, columns = _load(arguments, labelled=False)
    lines = columns.tagged(file, crf.predict(columns.features(file)))
    if arguments.output:
        write_text(arguments.output, lines)
    else:  # UTF-8 whatever the locale, as in a file
        sys.stdout.buffer.writelines(line.encode() for line in lines)


def _evaluate(arguments: argparse.Namespace) -> None:
    from factorgraph.models.text.tagging import are_chunk_tags, chunk_scores

    crf, file, columns = _load(arguments, labelled=True)
    gold = columns.labels(file)
    guessed = crf.predict(columns.features(file))
    pairs = [pair for both in zip(gold, guessed, strict=True) for pair in zip(*both, strict=True)]
    counts = {"sentences": len(gold), "tokens": len(pairs)}
    shares = {"token_accuracy": sum(a == b for a, b in pairs) / len(pairs)}
    if are_chunk_tags(label for pair in pairs for label in pair):
        shares |= {f"chunk_{k}": v for k, v in chunk_scores(gold, guessed)._asdict().items()}
    rows = [[name, f"{count:,}"] for name, count in counts.items()]
    rows += [[k.replace("_", " ").replace("f1", "F1"), f"{v:.2%}"] for k, v in shares.items()]
    print(json.dumps(counts | shares) if arguments.json else aligned(rows, right={1}))


def _load(arguments: argparse.Namespace, labelled: bool) -> tuple[WindowCRF, TaggedFile, Columns]:
    from factorgraph.cli.crf_columns import Columns, TaggedFile
    from factorgraph.models import WindowCRF

    crf = WindowCRF.load(arguments.model)
    columns = Columns.restore(crf.attrs_.get("columns"), arguments.model)
    file = TaggedFile.read(arguments.file, arguments.format, arguments.encoding)
    return crf, file, columns.within(file, labelled)


def _check_output(output: str, *sources: str) -> None:
    """Refuse before the work what would fail after it, or would overwrite an input."""
    path = Path(output)
    if path.is_dir() or not path.parent.is_dir():
        raise FormatError(output, None, "the output must be a file in a folder that exists")
    if path.is_file() and any(map(path.samefile, sources)):
        raise FormatError(output, None, "the output would overwrite an input")
