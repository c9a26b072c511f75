"""Finds the merges in the source, records what real evaluations give them, and compares results."""

import ast
import builtins
import inspect
import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import partial, reduce
from importlib import import_module
from pkgutil import walk_packages

import numpy as np
from scipy import sparse

import daskmetrics as dm
from daskmetrics._core.block import Block
from daskmetrics._core.labels import Labels
from daskmetrics._core.texts import Texts

MODULES = [
    import_module(module.name)
    for module in walk_packages(dm.__path__, "daskmetrics.")
    if "__main__" not in module.name
]
MERGE_NAME = re.compile(r"_?merge(_\w+)?|join|joined|joint|concatenate|__i?(add|or)__")
MERGE_FIELDS = ("merge", "merge_pieces", "add")
"""The fields of requests that hold a merge."""
RECORDED_CALLS, MOST_PARTS = 8, 4


def plain(merge):
    """The function itself, without what is bound to it."""
    while isinstance(merge, partial):
        merge = merge.func
    return getattr(merge, "__func__", merge)


def name_of(function):
    return f"{function.__module__.rpartition('.')[2]}.{function.__qualname__}"


def _holders(module):
    """The module, and the classes that it defines."""
    classes = [value for value in vars(module).values() if inspect.isclass(value)]
    return [module, *(each for each in classes if each.__module__ == module.__name__)]


def _named_like_merges(module):
    for holder in _holders(module):
        for name, value in vars(holder).items():
            if MERGE_NAME.fullmatch(name) and inspect.isroutine(value):
                is_own = plain(value).__module__ == module.__name__
                if is_own and name not in dm.list_metrics():
                    yield plain(value)


def _given_to_requests(module):
    """Those that are passed on in a variable are left to `Recording.requested`."""
    known = vars(builtins) | vars(module)
    for node in ast.walk(ast.parse(inspect.getsource(module))):
        if isinstance(node, ast.keyword) and node.arg in MERGE_FIELDS:
            given = node.value.args[0] if isinstance(node.value, ast.Call) else node.value
            first, *rest = ast.unparse(given).split(".")
            assert first.isidentifier(), f"Give the merge {first} of {module.__name__} a name."
            if first in known:
                yield plain(reduce(getattr, rest, known[first]))


def find_merges():
    found = {f for m in MODULES for f in (*_named_like_merges(m), *_given_to_requests(m))}
    return sorted(found, key=name_of)


@dataclass
class Sample:
    """Consecutive parts, and a function of a list of them."""

    origin: str
    merge: object
    parts: list


class Recording:
    """The parts that some merges receive, and the requests that are served, on one thread."""

    def __init__(self, internals, merges):
        self.samples = defaultdict(dict)
        """For each merge, the longest `Sample` from each origin."""
        self.with_empty = defaultdict(list)
        """For each merge, samples of one part between two that have no rows."""
        self.requested, self.results = set(), {}
        self.passes = defaultdict(list)
        """For each scenario, its requests, each with its value and what `_watched` left."""
        self.scenario, self._stage, self._depth = "", "", 0
        self._n_calls, self._made_from, self._originals = Counter(), {}, {}
        self._is_probing = False
        internals.around("run_pass", self._run_pass)
        for holder in (holder for module in MODULES for holder in _holders(module)):
            for name, value in list(vars(holder).items()):
                if inspect.isroutine(value) and plain(value) in merges:
                    internals.wrap(holder, name, self._merge)
                    self._originals[plain(vars(holder)[name])] = plain(value)

    def _merge(self, function, *arguments):
        if function.__name__ == "__add__":
            merge, parts = partial(reduce, function), list(arguments)
        else:
            merge, parts = partial(function, *arguments[:-1]), list(arguments[-1])
            arguments = (*arguments[:-1], parts)
        origin = f"{self.scenario}: {self._stage}"
        if self._is_probing and len(parts) == 3:
            self.with_empty[function].append(Sample(origin, merge, deepcopy(parts)))
        longest = self.samples[function].get(origin)
        is_longer = longest is None or len(longest.parts) < min(len(parts), MOST_PARTS)
        has_enough = self._n_calls[function, origin] >= RECORDED_CALLS and not is_longer
        if self._is_probing or len(parts) < 2 or has_enough:
            return function(*arguments)
        self._n_calls[function, origin] += 1
        # A part that this merge made stands for its own parts, so that pairs grow into longer runs.
        earlier = self._made_from.setdefault((function, origin), {})
        copies = []
        for part in parts[:MOST_PARTS]:
            copies += earlier[id(part)][1] if id(part) in earlier else [deepcopy(part)]
        merged = function(*arguments)
        if len(parts) <= MOST_PARTS and len(copies) <= MOST_PARTS:
            earlier[id(merged)] = merged, copies
        if longest is None or len(longest.parts) < min(len(copies), MOST_PARTS):
            self.samples[function][origin] = Sample(origin, merge, copies[:MOST_PARTS])
        return merged

    def probe(self, request, calls):
        """Fill `with_empty` for a request's merges, and for those that they call in turn."""
        self._stage, self._is_probing = request.stage, True
        for merge, part, empty in _parts_without_rows(request, calls):
            merge([empty, part, empty])
        self._is_probing = False

    def _run_pass(self, serve, runner, asked):
        seen = [{} for _ in asked]
        watched = [
            (key, _watched(request, calls))
            for (key, request), calls in zip(asked, seen, strict=True)
        ]
        for _, request in asked:
            merges = (plain(getattr(request, f)) for f in MERGE_FIELDS if getattr(request, f, 0))
            self.requested |= {self._originals.get(merge, merge) for merge in merges}
        outer, self._stage = self._stage, ", ".join(request.stage for _, request in asked)
        self._depth += 1
        try:
            values = serve(runner, watched)
        finally:
            self._stage, self._depth = outer, self._depth - 1
        if not self._depth:  # a task may have a runner of its own
            requests = [request for _, request in asked]
            self.passes[self.scenario] += zip(requests, values, seen, strict=True)
        return values


def _watched(request, calls):
    """The same request, which leaves in `calls` the last arguments of its functions of blocks."""

    def call(field, *arguments, **keywords):
        calls[field] = arguments
        return getattr(request, field)(*arguments, **keywords)

    names = [name for name in ("leaf", "split", "begin", "measure") if hasattr(request, name)]
    return replace(request, **{name: partial(call, name) for name in names})


def _parts_without_rows(request, calls):
    """A request's merges, each with a real part and the part of a block that keeps no row."""

    def both(block):
        return block, block.only(np.zeros(len(block.pred.keys), bool))

    if "leaf" in calls and isinstance(block := calls["leaf"][0], Block):
        yield request.merge, *map(request.leaf, both(block))
    if "split" in calls and isinstance(calls["split"][1], Block):
        key, block, shards = calls["split"]
        pieces = [request.split(key, each, shards)[0] for each in both(block)]
        yield request.merge_pieces, *pieces
        if not request.keeps:
            yield request.merge, *map(request.summarise, pieces)
    if "measure" in calls:
        state, block = calls["measure"]
        yield request.add, *(request.measure(state, each) for each in both(block))
        if isinstance(panel := calls["begin"][0], Block):
            states = map(request.begin, both(panel))
            found = ((state, request.add([request.measure(state, block)])) for state in states)
            yield request.merge, *(request.end(*each) for each in found)


def emptied(value):
    """The part without rows, of a record that lists its rows or counts them."""
    if is_dataclass(value):
        if all(
            p.default is not p.empty for p in inspect.signature(type(value)).parameters.values()
        ):
            return type(value)()
        if isinstance(value, Labels | Texts):
            no_rows = np.empty(0, np.int64)
            return value.take(no_rows) if isinstance(value, Labels) else value[no_rows]
        names = [field.name for field in fields(value) if field.name != "shard"]
        return replace(value, **{name: emptied(getattr(value, name)) for name in names})
    if isinstance(value, np.ndarray):
        return value[:0]
    if isinstance(value, dict):
        return type(value)({key: emptied(item) for key, item in value.items()})
    if isinstance(value, list):
        return [[] for item in value if isinstance(item, list)]
    if isinstance(value, tuple):
        return tuple(map(emptied, value))
    return None if value is None else type(value)()


def _moments(moments, values):
    """A mean is a centre plus a residual. Blocks without rows may be listed or not."""
    values["centres"] = values["centres"] + values.pop("residuals")
    values["block_sizes"] = moments.block_sizes[moments.block_sizes > 0]
    if moments.block_weights is not None:
        values["block_weights"] = moments.block_weights[moments.block_sizes > 0]
    return values


def _shape_sums(sums, values):
    """A member is either listed in `offsets` or summed into `outer`."""
    outer = dict(sums.outer)
    for place, offsets in values.pop("offsets").items():
        outer[place] = outer.get(place, 0) + offsets.T @ offsets
    return values | {"outer": outer}


def _labels(labels, _):
    """Keys are either the labels or indexes into names."""
    return {"labels": labels.in_order(), "gaps": labels.gaps}


def _omissions(_, values):
    """A count of zero may be listed or not."""
    return values | {name: dict(+Counter(values[name])) for name in ("missing", "missing_alone")}


CANONICAL = {
    "Moments": _moments,
    "Omissions": _omissions,
    "ShapeSums": _shape_sums,
    "Labels": _labels,
}
"""One form for each record that can hold the same content in several."""


def differences(a, b, path="", *, exact=False, precision=np.float64):
    """The paths at which two values differ.

    Unless `exact`, floats may differ by rounding, in their own type or else in `precision`.
    """
    if is_dataclass(a) and type(a) is type(b):
        path += f"<{type(a).__name__}>"
        a, b = (_fields_of(record, exact) for record in (a, b))
    if sparse.issparse(a) and sparse.issparse(b):
        a, b = a.toarray(), b.toarray()
    if all(isinstance(value, str) and value.startswith('{"') for value in (a, b)):
        a, b = json.loads(a), json.loads(b)  # a group's task returns its numbers as JSON
    if isinstance(a, Mapping) and isinstance(b, Mapping) and a.keys() == b.keys():
        pairs = [(f"{path}.{key}", a[key], b[key]) for key in a]
    elif isinstance(a, list | tuple) and isinstance(b, list | tuple) and len(a) == len(b):
        pairs = [(f"{path}[{i}]", a[i], b[i]) for i in range(len(a))]
    else:
        return [] if _are_alike(a, b, exact, precision) else [path or "the whole"]
    compare = partial(differences, exact=exact, precision=precision)
    return [found for at, x, y in pairs for found in compare(x, y, at)]


def _fields_of(record, exact):
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    canonical = CANONICAL.get(type(record).__name__)
    return canonical(record, values) if canonical and not exact else values


def _are_alike(a, b, exact, precision):
    if not all(isinstance(value, np.ndarray | np.number | int | float) for value in (a, b)):
        return type(a) is type(b) and not isinstance(a, Mapping | list | tuple) and a == b
    a, b = np.asarray(a), np.asarray(b)
    if a.shape != b.shape:
        return False
    if a.dtype.kind != "f" or b.dtype.kind != "f":
        return a.tolist() == b.tolist()
    rounding = 0 if exact else 64 * max(np.finfo(a.dtype).eps, np.finfo(precision).eps)
    scale = np.abs(a[np.isfinite(a)]).max(initial=0)
    return np.allclose(a, b, rtol=0, atol=rounding * scale, equal_nan=True)
