"""Faults in the data that stop the work, and oddities that deserve a warning."""

import difflib
import re
from collections.abc import Collection, Iterable
from itertools import chain

from daskmetrics._core.labels import FEW_TEXTS, is_text
from daskmetrics._core.schema import PRED, ROLES, TRUE, WEIGHTS
from daskmetrics._engine.run import Runner
from daskmetrics._engine.statistic import Found
from daskmetrics._geometry.means.moments import Moments
from daskmetrics._geometry.silhouette.sampling import Census
from daskmetrics._io.source import titled
from daskmetrics._job.absent import AbsentChunks
from daskmetrics._job.two_axes import check_is_image
from daskmetrics._joins.alignment import check_same_records
from daskmetrics._objects.doubts import doubt_objects
from daskmetrics._objects.matching import Objects
from daskmetrics._rows.omissions import Omissions
from daskmetrics._tables.counts import Counts
from daskmetrics._tables.statistics import COUNTS, COUNTS_FOR_USER
from daskmetrics._warnings import warn
from daskmetrics.errors import InputError


class Checks:
    def __init__(self, runner: Runner, strict: bool, allow_absent: Collection[str]) -> None:
        self._runner, self._inputs = runner, runner.inputs
        self.absent = AbsentChunks(runner, strict, allow_absent)
        self._unseen: dict[str, str | None] = dict.fromkeys(runner.inputs.row_filter.listed_text)
        """The listed texts that no row had so far, each with a label that is spelt alike."""

    def before(self) -> None:
        if not self._inputs.join and not self._inputs.by_position:
            check_same_records(self._inputs, self._runner.serve_on)
        self.absent.before()

    def after_pass(self) -> None:
        """A fault in the data stops the work here, before the next pass."""
        self.absent.after_pass()
        for key, omissions in self._runner.omissions.items():
            if any(omissions.missing.values()) and self._runner.inputs.row_filter.missing != "drop":
                raise self._missing(key, omissions)
            if omissions.bad_weights:
                raise self._bad_weights(omissions)

    def _bad_weights(self, omissions: Omissions) -> InputError:
        found = " and ".join(f"{n:,} {fault}" for fault, n in sorted(omissions.bad_weights.items()))
        values = "value" if sum(omissions.bad_weights.values()) == 1 else "values"
        return InputError(
            f"{self._title(WEIGHTS)} has {found} {values}. A weight is how many rows a row stands "
            "for, from 0 to 2**53. Correct those, or give them 0 to leave their rows out."
        )

    def _missing(self, clustering: str, omissions: Omissions) -> InputError:
        view = self._runner.inputs.view(clustering)
        keys = {TRUE: view.true, PRED: view.pred}
        counts = {name: count for name in ROLES if (count := omissions.missing.get(name))}
        found = [
            f"{self._title(keys.get(name, name))} has {count:,} missing "
            + ("label" if count == 1 else "labels")
            for name, count in counts.items()
        ]
        cure = "leave those rows out with evaluate(missing='drop') or --missing drop."
        if counts.keys() & keys.keys():
            cure += " With 'singleton', each is a cluster of its own."
        found = list(dict.fromkeys(found))  # one input may have two roles
        return InputError(
            f"{' and '.join(found)} (NaN, None, masked, empty, or NA in CSV), from row "
            f"{omissions.first_missing:,} on. Fill them in, or {cure}"
        )

    def after_turn(self, found: Collection[Found]) -> None:
        seen = {text for each in self._runner.omissions.values() for text in each.texts_found}
        self._unseen = {
            text: alike or _spelt_alike(text, chain(*map(_known_texts, found)))
            for text, alike in self._unseen.items()
            if text not in seen
        }

    def after_all(self) -> None:
        """Text that an argument lists, and that no row has, may be misspelt."""
        for text, alike in self._unseen.items():
            if alike:
                raise InputError(
                    f"No row has the label {text!r}, but some have {alike!r}. Correct its "
                    "spelling, or do not list it."
                )
            warn(f"No row has the label {text!r}, so none was set apart. Check its spelling.")

    def after_clustering(self, key: str, found: Found) -> Found:
        """It puts the reason in place of objects that are in doubt."""
        inputs = self._runner.inputs
        if counts := _counts(found):
            check_is_image(inputs, counts)
        objects = {s: value for s, value in found.items() if isinstance(value, Objects)}
        return found | {s: doubt_objects(inputs, key, own) or own for s, own in objects.items()}

    def after_dropping(self, key: str, found: Found, n_removed: int, n_rows: int) -> None:
        omissions = self._runner.omissions.get(key)
        unlabelled = n_removed + (omissions.missing.get(TRUE, 0) if omissions else 0)
        if 0 < n_rows < unlabelled and _counts(found):
            warn(
                f"{unlabelled:,} rows were left out for want of a true label, and {n_rows:,} are "
                "scored. That hides every merge with such a row, so precision is overstated. If "
                "the truth labels a sample of whole classes, pass truth_sample (--truth-sample)."
            )

    def _title(self, key: str) -> str:
        return titled(key, self._inputs.sources[key])


def _counts(found: Found) -> Counts | None:
    counts: Counts | None = found.get(COUNTS.name) or found.get(COUNTS_FOR_USER.name)
    return counts


def _known_texts(found: Found) -> list[str]:
    """The labels of a clustering and its truth, where those are a few texts."""
    vocabularies = [value.labels for value in found.values() if isinstance(value, Moments | Census)]
    if (counts := _counts(found)) and (table := counts.table) is not None:
        vocabularies += [table.true_labels, table.pred_labels]
    return [
        t
        for names in vocabularies
        if is_text(names) and len(names) <= FEW_TEXTS
        for t in names.tolist()
    ]


def _spelt_alike(text: str, labels: Iterable[str]) -> str | None:
    """Labels that differ in their digits, as CD4 and CD8 do, are meant to differ."""
    digits = re.findall(r"\d", text)
    rivals = {
        label.strip().casefold(): label
        for label in labels
        if label != text and re.findall(r"\d", label) == digits
    }
    close = difflib.get_close_matches(text.strip().casefold(), rivals, n=1, cutoff=0.85)
    return rivals[close[0]] if close else None
