"""Users' labels, spelt and shortened so that different ones never look alike."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import takewhile

_PATH_PART = re.compile(r"[/#]?[^/#]+|[/#]")
_WORTH_SHARING = 16
_SPACE = "\u2423"
_UNSEEN_SPACE = re.compile(r"^ | $| (?= )|(?<= ) ")
# Letters and marks by their category, which nonetheless draw nothing.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)
_WORD = re.compile(r"[(\[\"]?[^\W_]{1,12}(?:\.\d{1,6})?[^\w(\[]{0,3}_?|.")


def printable(text: str) -> str:
    """Spell out control characters, so that text cannot steer a terminal."""
    if text.isprintable():
        return text
    hidden = ("Cc", "Cs", "Zl", "Zp")
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in hidden or _reorders(c) else c for c in text
    )


def _reorders(character: str) -> bool:
    return "\u202a" <= character <= "\u202e" or "\u2066" <= character <= "\u2069"


def label(value: object) -> str:
    """A whole label. If some of it could not be seen, that is spelt out, within quotes."""
    text = str(value)
    is_composed = unicodedata.is_normalized("NFC", text)
    has_unseen = not text.isprintable() or _BLANK.search(text) or _UNSEEN_SPACE.search(text)
    if text and is_composed and not has_unseen and not text.startswith('"'):
        return text
    spelt = "".join(
        c if is_composed and c.isprintable() and not _is_ambiguous(c) else ascii(c)[1:-1]
        for c in text
    )
    return f'"{_UNSEEN_SPACE.sub(_SPACE, spelt)}"'


def _is_ambiguous(character: str) -> bool:
    return character in ("\\", _SPACE) or bool(_BLANK.match(character))


def without_shared(paths: Collection[str]) -> tuple[dict[str, str], str | None]:
    """Paths without the folders, and the file, that all have. With them comes that shared part."""
    parts = [_PATH_PART.findall(path) for path in paths]
    room = min(map(len, parts), default=0) - 1
    head = min(room, _n_alike(parts))
    tail = min(room - head, _n_alike([own[::-1] for own in parts]))
    shared = "".join([*parts[0][:head], "…", *parts[0][len(parts[0]) - tail :]]) if room > 0 else ""
    rests = ["".join(own[head : len(own) - tail]) for own in parts]
    if len(set(paths)) < 2 or len(shared) < _WORTH_SHARING:
        return {path: path for path in paths}, None
    if all(rest[0] == rests[0][0] and rest[0] in "/#" for rest in rests):
        shared, rests = shared.replace("…", f"{rests[0][0]}…", 1), [rest[1:] for rest in rests]
    return dict(zip(paths, rests, strict=True)), shared


def _n_alike(parts: Sequence[Sequence[str]]) -> int:
    return sum(1 for _ in takewhile(lambda own: len(set(own)) == 1, zip(*parts, strict=False)))


def shorten(labels: Iterable[str], width: int) -> dict[str, str]:
    """A different short form for each label, which keeps the words that tell it from the rest.

    A form is longer than `width` only if it would otherwise read like another.
    """
    words = {text: _WORD.findall(text) for text in labels}
    spread = Counter(word for own in words.values() for word in set(own))
    forks = _forks(words)
    forms = {
        text: [_fitted(own, forks[text], spread, width), _elided(own, forks[text]), text]
        if len(text) > width
        else [text]
        for text, own in words.items()
    }
    while True:
        uses = Counter(own[0] for own in forms.values())
        alike = [own for own in forms.values() if uses[own[0]] > 1 and len(own) > 1]
        if not alike:
            return {text: own[0] for text, own in forms.items()}
        for own in alike:
            del own[0]


def _forks(words: dict[str, list[str]]) -> dict[str, list[int]]:
    """The places at which each label parts from others that began like it."""
    forks: dict[str, list[int]] = {text: [] for text in words}
    pending = [(list(words), 0)]
    while pending:
        alike, place = pending.pop()
        branches = defaultdict(list)
        for text in alike:
            branches["".join(words[text][place : place + 1])].append(text)
        if len(branches) > 1:
            for text in alike:
                forks[text].append(max(0, min(place, len(words[text]) - 1)))
        pending += [(own, place + 1) for own in branches.values() if len(own) > 1]
    return forks


def _fitted(words: Sequence[str], forks: Sequence[int], spread: Counter[str], width: int) -> str:
    """Keep the forks, from the last, which tells the nearest label apart, and then rare words."""

    def priority(place: int) -> tuple[int, int]:
        return spread[words[place]], min(abs(place - fork) for fork in forks or [0])

    kept = set(forks[-1:])
    for place in [*reversed(forks), *sorted(range(len(words)), key=priority)[:width]]:
        is_stray = kept and place not in forks and not kept & {place - 1, place + 1}
        if is_stray and spread[words[place]] > 1:
            continue
        if len(_elided(words, kept | {place})) <= width:
            kept.add(place)
    return _elided(words, kept)


def _elided(words: Sequence[str], kept: Collection[int]) -> str:
    text, following = "", 0
    for place in sorted(set(kept)):
        text = (text if place == following else f"{text.rstrip(' ,_/-')}…") + words[place]
        following = place + 1
    return text if following == len(words) else f"{text.rstrip(' ,_/-')}…"
