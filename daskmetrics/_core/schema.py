"""The columns of a row: what each is for, and what becomes of a row that lacks its value."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Role:
    name: str
    """The argument of `evaluate` that gives the column."""
    flag: str
    kind: Literal["labeling", "features", "extra"]
    """An extra column travels with the labels. Its table may describe more ids than are scored."""
    may_be_missing: bool = False
    """Whether "singleton" scores a row that lacks it. Otherwise that is an error, or is dropped."""
    blank_is_missing: bool = True
    """Whether empty text counts as a missing value."""
    holds_numbers: bool = False
    """Whether an extra column holds quantities. Those travel as the float keys of `Labels`."""
    help: str = ""
    """What the command says of the flag of an extra column."""
    metavar: str = "PATH"


TRUE, PRED, FEATURES, BY, BATCH = "labels_true", "labels_pred", "X", "by", "batch"
WEIGHTS = "sample_weight"
ROLES = {
    role.name: role
    for role in (
        Role(name=TRUE, flag="true", kind="labeling", may_be_missing=True),
        Role(name=PRED, flag="pred", kind="labeling", may_be_missing=True),
        Role(name=FEATURES, flag="features", kind="features"),
        Role(
            name=BY,
            flag="by",
            kind="extra",
            may_be_missing=True,
            blank_is_missing=False,
            help="Also score each group of rows, or each image along this axis of a stack.",
            metavar="PATH|AXIS",
        ),
        Role(
            name=BATCH, flag="batch", kind="extra", help="Each row's batch, to score how they mix."
        ),
        Role(
            name=WEIGHTS,
            flag="weights",
            kind="extra",
            holds_numbers=True,
            help="How many rows each row stands for.",
        ),
    )
}
EXTRA = tuple(role.name for role in ROLES.values() if role.kind == "extra")
IDS = "row ids"
"""A further column, which no argument gives. A join adds it for the passes that name rows."""
GRAPH = "graph"
"""The argument that gives edges between the rows. It is no column."""
SHARED = (TRUE, FEATURES, *EXTRA, IDS)
"""The keys of the inputs that all clusterings of a call share."""


def role_of(key: str) -> Role:
    """A shared input has its role's name as its key. Any other key is that of a clustering."""
    return ROLES.get(key, ROLES[PRED])


def clustering_key(name: str | None) -> str:
    """Its key among the inputs, which messages show. A single clustering has no name."""
    return PRED if name is None else f"{PRED}[{name!r}]"
