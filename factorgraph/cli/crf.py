"""`factorgraph crf train | tag | eval | weights`: a window CRF on CoNLL or CoNLL-U files."""

from __future__ import annotations

import argparse
import json
import sys
from typing import TYPE_CHECKING, Any

from factorgraph.cli.draw import picture_format, save
from factorgraph.cli.paths import check_output, input_name
from factorgraph.errors import ModelError
from factorgraph.io.files import write_text
from factorgraph.util.checks import POSITIVE_COUNT
from factorgraph.util.formatting import columns as aligned

if TYPE_CHECKING:
    from factorgraph.cli.crf_columns import Columns, TaggedFile
    from factorgraph.models import WindowCRF

_PARAMS = (
    "radius",
    "form",
    "hidden",
    "l2",
    "bio",
    "epochs",
    "early_stopping",
    "seed",
    "l1",
    "min_count",
)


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
    add("--l2", type=float, default=1.0, help="the penalty on squared weights (default: 1)")
    add("--l1", type=float, default=0.0, help="the penalty that makes weights zero (default: 0)")
    add("--min-count", metavar="N", type=int, default=1, help="leave out features of fewer tokens")
    add("--weights", metavar="FILE", type=input_name, help="a line with a number for each sentence")
    add("--unknown", metavar="LABEL", help="what stands for a label that is not known, such as ?")
    add("--bio", action="store_true", help="keep the rules of BIO, BIOES, BILOU or BMES")
    add("--epochs", type=int, help="with --hidden (default: 30, or more for a small file)")
    add("--early-stopping", action="store_true", help="with --hidden: hold out a tenth")
    add("--seed", type=int, default=0)
    tag = _action(actions, "tag", _tag, "print a file with predicted labels")
    tag.add_argument("-o", "--output", metavar="FILE", help="write here instead")
    score = _action(actions, "eval", _evaluate, "token accuracy and chunk F1 on a labelled file")
    score.add_argument("--json", action="store_true", help="print the shares as JSON")
    score.add_argument("--strict", action="store_true", help="count only well-formed chunks")
    summary = "list or draw a model's strongest features"
    shown = actions.add_parser("weights", help=summary, description=summary)
    shown.add_argument("model", metavar="MODEL", help="a file of a WindowCRF")
    shown.add_argument("--top", metavar="N", type=int, default=10, help="at each offset (10)")
    shown.add_argument("-o", "--output", metavar="FILE", help="draw them: .png, .svg or .pdf")
    shown.set_defaults(run=_show_weights)


def _action(actions: Any, name: str, run: Any, summary: str) -> Any:
    parser = actions.add_parser(name, help=summary, description=summary)
    if name != "train":
        parser.add_argument("model", metavar="MODEL", help="a file from `factorgraph crf train`")
    parser.add_argument(
        "file", metavar="FILE", type=input_name, help="CoNLL columns or CoNLL-U; may be compressed"
    )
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
    from factorgraph.models.crf.estimator import WindowCRF, trained_model
    from factorgraph.models.crf.inputs import PositionError

    if not arguments.hidden and (arguments.epochs is not None or arguments.early_stopping):
        raise ModelError("--epochs and --early-stopping go with --hidden")
    check_output(arguments.output, arguments.file, arguments.weights)
    file = TaggedFile.read(arguments.file, arguments.format, arguments.encoding)
    columns = Columns.choose(file, arguments.inputs, arguments.label)
    if arguments.unknown is not None:
        file.check_mark(columns.label, arguments.unknown)
    X = columns.features(file)
    y = columns.labels(file, arguments.unknown)
    weights = None if arguments.weights is None else file.read_weights(arguments.weights)
    try:
        crf = WindowCRF(**{name: getattr(arguments, name) for name in _PARAMS}).fit(X, y, weights)
    except PositionError as error:  # the labels break the rule of --bio
        sentence, token, cause = error.args
        raise file.fault(f"{cause}; mend it, or leave out --bio", sentence, token) from None
    crf.attrs_["columns"] = columns._asdict()
    if arguments.unknown is not None:
        crf.attrs_["unknown"] = arguments.unknown
    crf.save(arguments.output)
    print(
        f"{len(X):,} sentences, {sum(map(len, X)):,} tokens, {len(crf.classes_):,} labels, "
        f"{crf.n_features_in_:,} features; objective {crf.objective_:,.1f}"
    )
    if arguments.l1:
        learnt = trained_model(crf).weights
        print(f"{(learnt != 0).sum():,} of the {len(learnt):,} weights are not zero")
    print(f"wrote {arguments.output}")


def _tag(arguments: argparse.Namespace) -> None:
    check_output(arguments.output or None, arguments.model, arguments.file)
    crf, file, columns = _load(arguments, labelled=False)
    lines = columns.tagged(file, crf.predict(columns.features(file)))
    if arguments.output and arguments.output != "-":
        write_text(arguments.output, lines)
    else:  # UTF-8 whatever the locale, as in a file
        sys.stdout.buffer.writelines(line.encode() for line in lines)


def _evaluate(arguments: argparse.Namespace) -> None:
    from factorgraph.models.text.chunks import chunk_scores, is_chunk_tag

    crf, file, columns = _load(arguments, labelled=True)
    gold = columns.labels(file, crf.attrs_.get("unknown"))
    guessed = crf.predict(columns.features(file))
    pairs = [pair for both in zip(gold, guessed, strict=True) for pair in zip(*both, strict=True)]
    right = [a == b for a, b in pairs if a is not None]
    counts = {"sentences": len(gold), "tokens": len(right)}
    shares = {"token_accuracy": sum(right) / len(right)}
    if odd := [label for pair in pairs for label in pair if not is_chunk_tag(label)]:
        cause = "some labels are unknown" if odd[0] is None else f"{odd[0]!r} is no chunk tag"
        print(f"factorgraph: no chunk F1, since {cause}", file=sys.stderr)
    else:
        scores = chunk_scores(gold, guessed, strict=arguments.strict)
        shares |= {f"chunk_{name}": share for name, share in scores._asdict().items()}
    rows = [[name, f"{count:,}"] for name, count in counts.items()]
    rows += [[k.replace("_", " ").replace("f1", "F1"), f"{v:.2%}"] for k, v in shares.items()]
    print(json.dumps(counts | shares) if arguments.json else aligned(rows, right={1}))


def _show_weights(arguments: argparse.Namespace) -> None:
    from factorgraph.models.crf.estimator import WindowCRF, trained_model

    POSITIVE_COUNT.check(top=arguments.top)
    crf = WindowCRF.load(arguments.model)
    if arguments.output:
        from factorgraph.viz import plot_weights

        picture_format(arguments.output)
        check_output(arguments.output, arguments.model)
        save(plot_weights(crf, top=arguments.top), arguments.output)
        print(f"wrote {arguments.output}")
        return
    rows = [
        (offset, feature, label, f"{weight:.4g}")
        for offset in range(-crf.radius, crf.radius + 1)
        for feature, label, weight in trained_model(crf).strongest(offset, arguments.top)
    ]
    print(aligned([("offset", "feature", "label", "weight"), *rows], right={0, 3}))


def _load(arguments: argparse.Namespace, labelled: bool) -> tuple[WindowCRF, TaggedFile, Columns]:
    from factorgraph.cli.crf_columns import Columns, TaggedFile
    from factorgraph.models import WindowCRF

    crf = WindowCRF.load(arguments.model)
    columns = Columns.restore(crf.attrs_.get("columns"), arguments.model)
    file = TaggedFile.read(arguments.file, arguments.format, arguments.encoding)
    return crf, file, columns.within(file, labelled)
