"""What Spark, Hugging Face and the table formats keep beside their files, and what it says."""

import json
import re
from dataclasses import replace
from pathlib import PurePosixPath

from daskmetrics._io.files import Location
from daskmetrics._io.files.listing import list_files
from daskmetrics.errors import DamagedDataError, InputError

_OTHER_FORMATS = {
    "an Iceberg table": r"metadata/[^/]*\.metadata\.json",
    "a Hudi table": r"\.hoodie/.*",
    "the sink of a Spark stream": r"_spark_metadata/.*",
}
_NUMBERED = re.compile(r"(?P<start>.*-)\d{5}-of-(?P<count>\d{5})[^/]*")
_CACHED_BY_HUGGING_FACE = re.compile(r"(^|/)cache-[0-9a-f]{16}[^/]*\.arrow$")


def table_root(folder: Location) -> Location:
    """A path may lead into a table, whose records lie further up."""
    filesystem, root = folder.filesystem()[0], folder

    def exists(place: Location) -> bool:
        return bool(filesystem.isdir(place.filesystem()[1]))

    while "=" in root.url.rpartition("/")[2]:
        root = root.parent
    owned = ("_delta_log", ".hoodie", "_spark_metadata", "_temporary")
    if root != folder and any(exists(root / name) for name in owned):
        return root
    above_data = re.fullmatch(r"(.+)/data(/.*)?", folder.url)
    if above_data and not exists(folder / "_delta_log"):
        above = replace(folder, url=above_data[1])
        if any(exists(above / name) for name in ("metadata", ".hoodie")):
            return above if _other_format(records(above)) else folder
    return folder


def records(root: Location) -> set[str]:
    """The files that a writer keeps for itself at the top of a folder."""
    filesystem, path = root.filesystem()
    tops = {name.rstrip("/").rpartition("/")[2] for name in filesystem.ls(path, detail=False)}
    owned = [top for top in tops if top == "metadata" or re.match(r"_[^=]*$|\.hoodie|\.spark", top)]
    return {name.removeprefix(path).lstrip("/") for top in owned for name in list_files(root / top)}


def _other_format(names: set[str]) -> str | None:
    for kind, pattern in _OTHER_FORMATS.items():
        if any(re.fullmatch(f"(.*/)?{pattern}", name) for name in names):
            return kind
    return None


def check_folder(root: Location, names: set[str], is_delta: bool) -> None:
    # A Delta table may keep another format's records too, for that one's readers.
    if not is_delta and (kind := _other_format(names)):
        raise InputError(
            f"{root} is or holds {kind}, whose folder also holds files that are no "
            "longer part of it. Export its rows to Parquet or Delta."
        )
    if inner := min((name for name in names if "/_delta_log/" in name), default=None):
        table = root / inner.partition("/_delta_log/")[0]
        raise InputError(
            f"{table} is a Delta table, which holds replaced files too. Name it alone."
        )
    drafts = [name for name in names if re.search(r"(^|/)(_temporary|\.spark-staging[^/]*)/", name)]
    begun = (name for name in names if re.search(r"(^|/)_started_\d+$", name))
    drafts += [name for name in begun if name.replace("_started_", "_committed_") not in names]
    if drafts:
        raise DamagedDataError(
            f"{root} holds {min(drafts)}, so a Spark job has not finished writing to it. Wait for "
            "it or run it again. If the other files are complete, remove what it left."
        )


def of_data_set(root: Location, names: list[str]) -> list[str]:
    """A data set that Hugging Face saved names its files. Beside them lie caches and old ones."""
    if "dataset_dict.json" in names:
        splits = sorted({name.partition("/")[0] for name in names if "/" in name})
        raise InputError(
            f"{root} is a Hugging Face data set with splits. Add one to the path, as "
            f"{' or '.join(f'/{split}' for split in splits)}, or pass a list of such paths."
        )
    names = [name for name in names if not _CACHED_BY_HUGGING_FACE.search(name)]
    stored, old = set(names), set[str]()
    for state in (PurePosixPath(name) for name in names if name.endswith("state.json")):
        if str(state.with_name("dataset_info.json")) in stored:
            with root.failures(f"read {root / str(state)}"), (root / str(state)).open() as file:
                own = {str(state.with_name(f["filename"])) for f in json.load(file)["_data_files"]}
            if lost := own - stored:
                raise DamagedDataError(f"{root} lacks {min(lost)}. Copy or save it again.")
            old |= {name for name in names if PurePosixPath(name).parent == state.parent} - own
    return [name for name in names if name not in old]


def check_numbering(root: Location, names: list[str], is_whole: bool) -> None:
    """Names such as data-00000-of-00003 show lost files, and those of an earlier saving."""
    savings: dict[str, list[re.Match[str]]] = {}
    for found in filter(None, map(_NUMBERED.fullmatch, names)):
        savings.setdefault(found["start"], []).append(found)
    for first, *others in savings.values():
        if other := next((each for each in others if each["count"] != first["count"]), None):
            raise InputError(
                f"{root} holds {first[0]} and {other[0]}, which are from two savings of the same "
                f"rows. Name one with a pattern, as *-of-{other['count']}*."
            )
        if is_whole and len(others) + 1 < int(first["count"]):
            raise DamagedDataError(
                f"{root} holds {len(others) + 1} of the {int(first['count'])} files like "
                f"{first[0]}. Copy the others or, to score only these, name them with a pattern."
            )
