"""Settling which labels are noise, from what the first pass shows."""

from collections.abc import Callable, Sequence
from typing import Any

from daskmetrics._engine.driver import Turn, resolve
from daskmetrics._engine.run import Runner
from daskmetrics._engine.statistic import Found, Options, Statistic
from daskmetrics._rows.inputs import Inputs
from daskmetrics._rows.label_lists import parse_labels
from daskmetrics._rows.noise import NoiseEvidence


class _Misjudged(Exception):
    """A block of the first pass took labels for noise that are none, or the other way round."""


def resolve_with_noise(
    runner: Runner,
    after_pass: Callable[[], None],
    inputs: Inputs,
    options: Options,
    statistics: Sequence[Statistic[Any]],
    turn: Turn,
) -> dict[str, Found]:
    """Works like `resolve`, but repeats the first pass if a block misjudged what is noise."""

    def settle() -> None:
        after_pass()
        if inputs.row_filter.noise_pred is not None or inputs.found_noise:
            return
        evidence: dict[str, NoiseEvidence] = {}
        for key, omissions in runner.omissions.items():
            view = inputs.view(key)
            evidence |= dict(zip((view.true, view.pred), omissions.evidence, strict=True))
        inputs.found_noise.update({k: parse_labels(e.noise, "noise") for k, e in evidence.items()})
        if any(own.misjudged for own in evidence.values()):
            raise _Misjudged

    try:
        return resolve(runner, settle, inputs, options, statistics, turn)
    except _Misjudged:
        turn.keys = [key for key in turn.keys if key in runner.omissions]  # the rest is unsettled
        turn.n_bytes = None
        runner.omissions.clear()
        return resolve(runner, after_pass, inputs, options, statistics, turn)
