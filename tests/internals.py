"""The one place that spells the private names which tests replace.

Tests take the fixture `internals`. A name that has moved raises when a test asks for it. Changes
hold in this process only, and until the test ends.
"""

from contextlib import contextmanager
from functools import partial
from pkgutil import resolve_name

import pytest

LIMITS = {
    "audited_rows": "_geometry.silhouette.estimates:_FIRST_AUDIT",
    "cells_of_a_saved_group": "report.data.ingredients:_MOST_ROWS",
    "clusters_compared_on_client": "_geometry.dbcv.statistics:_CLUSTERS_ON_CLIENT",
    "arrow_group_rows": "_io.tables.ipc:_GROUP_ROWS",
    "csv_batch_bytes": "_io.csv.rows:_BATCH_BYTES",
    "dbcv_band_seconds": "_geometry.dbcv.statistics:_SECONDS_OF_ONE_BAND",
    "dbcv_rows_of_one_tile": "_geometry.dbcv.tiles:_MOST_ROWS_OF_ONE_TILE",
    "dbcv_step_seconds": "_geometry.dbcv.trees:_STEP_SECONDS",
    "dbcv_tile_side": "_geometry.dbcv.tiles:_TILE_SIDE",
    "estimate_reading_cost": "_geometry.silhouette.estimates:_READING",
    "fewest_audited_rows": "_geometry.silhouette.estimates:_FEWEST_AUDITED",
    "groups_saved_in_full": "report.data.saved_groups:_MOST_IN_FULL",
    "held_mean_values": "_engine.memory:Resources.held_mean_values",
    "ids_per_step": "_joins.alignment:_STEP",
    "layer_cells_at_once": "_tables.layer_summaries:_CELLS_AT_ONCE",
    "listed_clusters": "_tables.matches:MAX_LISTED",
    "max_mean_values": "_engine.memory:Resources.max_mean_values",
    "members_per_stripe": "_engine.tiling:_FEWEST_MEMBERS",
    "pieces_sent_as_tasks_here": "_engine.passes.shuffles:_MOST_DIRECT_HERE",
    "pieces_sent_as_tasks_on_cluster": "_engine.passes.shuffles:_MOST_DIRECT_ON_CLUSTER",
    "merged_mean_values": "_engine.memory:Resources.merged_mean_values",
    "python_version": "_engine.sealing:_PYTHON",
    "reduction_parts": "_engine.passes.reduction:MAX_PARTS",
    "result_bytes": "_engine.memory:Resources.result_bytes",
    "products_per_gap_task": "_geometry.means.statistics:_PRODUCTS_PER_TASK",
    "rows_of_a_gathered_group": "_groups.gathering:_LONG",
    "gap_products_in_numpy": "_geometry.means.statistics:_PRODUCTS_IN_NUMPY",
    "rows_per_gathered_shard": "_groups.gathering:_FEWEST_SHARD_ROWS",
    "rows_per_join_shard": "_joins.pairing:_FEWEST_SHARD_ROWS",
    "shared_bytes": "_engine.memory:Resources.shared_bytes",
    "shortest_mirrored_run": "_geometry.pairs.mirroring:_SHORTEST_MIRRORED",
    "small_part_cells": "_tables.matching_recipe:_SMALL_PART",
    "sorting_cost": "_geometry.pairs.sorting:_SORTING",
    "sorting_cost_per_cluster": "_geometry.pairs.sorting:_PER_CLUSTER",
    "stand_in_bytes": "_geometry.silhouette.estimates:_STAND_IN_BYTES",
    "stand_ins_per_cluster": "_geometry.silhouette.estimates:_FIRST_ZONES",
    "threads_of_a_crowd": "_engine.memory:_CROWD",
    "sweep_leaves": "_engine.passes.sweep:MAX_LEAVES",
    "turn_bytes": "_engine.memory:Resources.turn_bytes",
}
CHOICES = {
    "greatest_byte": "_geometry.means.screens:greatest_byte",
    "mirrored_panels": "_engine.passes.mirror:mirrored_panels",
    "n_tiles": "_engine.tiling:_count_tiles",
    "output_chunk_rows": "_geometry.silhouette.row_values:_chunk_rows",
}
"""Limits that a function works out. Once set, it gives that value whatever it is asked."""
STEPS = {
    "advance_progress": ["_engine.progress:Stage.advance"],
    "begin_panel": ["_engine.passes.sweep:SweepPass.begin"],
    "build_dbcv_trees": ["_geometry.dbcv.statistics:_trees_of_shard"],
    "check_after_pass": ["_job.checks:Checks.after_pass"],
    "compare_ids": ["_joins.alignment:_tally"],
    "evaluate_for_command": ["_evaluate.api:evaluate"],
    "hash_texts": ["_core.texts:hash_texts"],
    "narrow_panel": ["_geometry.neighbours.panel:Panel.narrowed"],
    "open_source": ["_job.opening:open_column", "_joins.id_columns:open_column"],
    "p2p_barrier": ["_engine.passes.shuffles:p2p_barrier"],
    "p2p_receive": ["_engine.passes.shuffles:p2p_receive"],
    "p2p_send": ["_engine.passes.shuffles:p2p_send"],
    "read_block": ["_engine.reading:Reader.visit"],
    "run_graph": [
        "_engine.schedulers.threads:LocalScheduler.run",
        "_engine.schedulers.distributed:DistributedScheduler.run",
    ],
    "run_pass": ["_engine.run:Runner.serve"],
    "run_round": ["_engine.run:Runner._run_round"],
    "run_task": ["_engine.worker:_run"],
    "screen_means": ["_geometry.means.screens:Screen.bound"],
    "save_checkpoint": ["_engine.checkpoints.folder:Checkpoint.save"],
}


def locate(path):
    """The module or class that holds a name, and that name."""
    module, _, qualified = path.partition(":")
    holder, _, name = qualified.rpartition(".")
    owner = resolve_name(f"daskmetrics.{module}:{holder}")
    if name not in vars(owner):
        raise LookupError(f"{path} has moved. Correct it in tests/internals.py.")
    return owner, name


class Internals:
    def __init__(self, monkeypatch):
        self._monkeypatch = monkeypatch

    def set(self, **limits):
        """Change entries of `LIMITS` or `CHOICES`, so that small data takes the routes of large."""
        for name, value in limits.items():
            if name in CHOICES:
                self._monkeypatch.setattr(*locate(CHOICES[name]), lambda *_, value=value: value)
            else:
                self._monkeypatch.setattr(*locate(LIMITS[name]), value)

    def around(self, step, hook):
        """Call `hook(original, *arguments)` in place of one of `STEPS`."""
        for path in STEPS[step]:
            self.wrap(*locate(path), hook)

    def wrap(self, owner, name, hook):
        """The same for a function or method that a test has discovered."""
        original = vars(owner)[name]
        is_decorated = isinstance(original, classmethod | staticmethod)
        hooked = partial(hook, original.__func__ if is_decorated else original)

        def call(*arguments, **keywords):
            return hooked(*arguments, **keywords)

        self._monkeypatch.setattr(owner, name, type(original)(call) if is_decorated else call)

    def calls(self, step):
        """A list that gets the arguments of each call from now on."""
        calls = []

        def record(original, *arguments, **keywords):
            calls.append(arguments)
            return original(*arguments, **keywords)

        self.around(step, record)
        return calls

    def forbid(self, step):
        self.around(step, lambda *_, **__: pytest.fail(f"{step} was not to be called"))

    def forbid_passes(self):
        """A pass may still be loaded from a checkpoint."""
        self.forbid("run_round")

    def after_each_pass(self, action):
        """Call `action()` in place of the checks between passes. Those at the end still run."""
        self.around("check_after_pass", lambda *_: action())


@contextmanager
def changed_internals(**limits):
    """For where the fixture cannot serve: a wider scope, or another process."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        changed = Internals(monkeypatch)
        changed.set(**limits)
        yield changed


@pytest.fixture
def internals(monkeypatch):
    return Internals(monkeypatch)
