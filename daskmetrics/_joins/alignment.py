"""Making sure that rows which pair by position are the same records."""

import math
from functools import partial

from daskmetrics._engine.passes.reduction import Reduction
from daskmetrics._io.row_ids import Ids, Origin
from daskmetrics._io.source import Absent, Source
from daskmetrics._joins.id_rows import IdInputs
from daskmetrics._joins.id_tally import IdTally
from daskmetrics._joins.pairing import Serve
from daskmetrics._rows.inputs import Inputs
from daskmetrics.errors import InputError, StorageError

_MOST_COMPARED = 12
_STEP = 2**17
"""The rows of ids that the client compares at a time."""


def check_same_records(inputs: Inputs, serve_on: Serve) -> None:
    """Compares each table with earlier ones, until ids show that it lines up with one."""
    tables = _tables(inputs)
    if len(tables) < 2:
        return
    ids = {key: list(origin.ids()) for key, origin in tables.items()}
    if not any(origin.doubt for origin in tables.values()) and _need_no_reading(list(ids.values())):
        return
    from daskmetrics._joins.id_check import CURE, IdCheck  # Arrow is slow to import

    check, keys = IdCheck(ids, math.prod(inputs.shape), partial(_tally, serve_on)), list(tables)
    for place, key in enumerate(keys):
        doubts = []
        for earlier in keys[:place][:_MOST_COMPARED]:
            if check.shows_same_records(earlier, key):
                break
            if not _read_alike(tables[earlier], tables[key]):
                doubts += [(each, earlier) for each in (earlier, key) if tables[each].doubt]
        else:
            if doubts:
                doubted, earlier = doubts[0]
                raise InputError(
                    f"{doubted} {tables[doubted].doubt}, and no ids show that {earlier} and {key} "
                    f"line up. {CURE}"
                )


def _tables(inputs: Inputs) -> dict[str, Origin]:
    """The origin of each table, under the first input that comes from it."""
    tables: dict[str, tuple[str, Origin]] = {}
    for key, source in inputs.sources.items():
        origin = source.origin or Origin(None, tuple)
        if tables.setdefault(origin.table or key, (key, origin))[1].files != origin.files:
            raise StorageError(f"{source.name} changed while it was opened. Score it again.")
    return dict(tables.values())


def _need_no_reading(tables: list[list[Ids]]) -> bool:
    """Whether at most one table has ids, or all have the same index in memory."""
    having = [ids for ids in tables if ids]
    return all(
        len(ids) == len(having[0]) and all(map(_are_equal, ids, having[0])) for ids in having[1:]
    )


def _are_equal(left: Ids, right: Ids) -> bool:
    if left.whole is None or type(left.whole) is not type(right.whole):
        return False
    is_range = isinstance(left.whole, range)
    return bool(left.whole == right.whole if is_range else left.whole.equals(right.whole))


def _read_alike(left: Origin, right: Origin) -> bool:
    """Whether any reader would pair the same files, in whichever order it reads them."""
    return (left.files, left.file_rows) == (right.files, right.file_rows)


def _tally(serve_on: Serve, left: Source, right: Source) -> IdTally:
    """Stored ids are read by the workers. Those that the client holds never travel."""
    (n_rows,) = left.shape
    if n_rows > _STEP and not (left.in_process or right.in_process):
        reduction = Reduction(
            stage="ids", leaf=IdTally.of_rows, merge=IdTally.merge, features=False
        )
        tally: IdTally = serve_on(IdInputs.of(left, {"ids": right}), reduction)
        return tally
    (chunk,) = max(left.chunks or (1,), right.chunks or (1,))
    step, parts = chunk * math.ceil(_STEP / chunk), list[IdTally]()
    for start in range(0, n_rows, step):
        rows = (slice(start, min(n_rows, start + step)),)
        part = IdTally.of(left.read(rows, Absent()), right.read(rows, Absent()), start)
        parts = [IdTally.merge([*parts, part])]
    return parts[0]
