"""What a user may say about a model file, beside its name and format."""

from __future__ import annotations

from dataclasses import dataclass

from factorgraph.util.checks import FLAG, TEXT, one_of

DIALECTS = ("standard", "agrum", "pgmpy")


@dataclass(frozen=True)
class Options:
    """See `read` and `write`."""

    encoding: str | None = None
    normalize: bool | None = None
    dialect: str | None = None

    def __post_init__(self) -> None:
        TEXT.or_none().check(encoding=self.encoding)
        FLAG.or_none().check(normalize=self.normalize)
        one_of(*DIALECTS).or_none().check(dialect=self.dialect)
