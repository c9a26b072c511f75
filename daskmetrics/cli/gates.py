"""`--require`: conditions on scores."""

import math
import operator
import re
from dataclasses import dataclass
from typing import Self

from daskmetrics.errors import InputError
from daskmetrics.metrics._catalogue import find
from daskmetrics.report.model import Report

_TESTS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}


@dataclass(frozen=True)
class Gate:
    metric: str
    sign: str
    threshold: float

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            name, sign, number = re.split(f"({'|'.join(_TESTS)})", text)
            threshold = float(number)
        except ValueError:
            threshold = math.nan
        if math.isnan(threshold):
            raise InputError(
                f"--require {text!r} is not a condition. Write it in quotes, with one of "
                f"{' '.join(_TESTS)}, as 'adjusted_rand_score>=0.8'."
            )
        return cls(find(name).name, sign, threshold)

    def failure(self, report: Report) -> str | None:
        """A conventional value does not pass: two constant labelings "agree" perfectly."""
        condition = f"{self.metric}{self.sign}{self.threshold:g}"
        if self.metric in report.notes:
            return f"{condition}, since the score is {report.notes[self.metric]}"
        value = report.get(self.metric, math.nan)
        return None if _TESTS[self.sign](value, self.threshold) else f"{condition}: it is {value}"
