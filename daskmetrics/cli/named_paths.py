"""A flag's value that may begin with a name, as NAME=PATH."""

from pathlib import Path


def name_length(text: str, folder: Path = Path()) -> int:
    """That of NAME=, or 0. Paths may hold = too, as runs/k=8 does, and names may, as in k=8=a."""
    head = text.partition("#")[0].partition("/")[0]
    starts = [0, *(place + 1 for place, character in enumerate(head) if character == "=")]
    found = (at for at in starts if (folder / Path(head[at:]).expanduser()).exists())
    return next(found, starts[-1])
