"""Which label the text of a table's cell stands for."""

import re
import unicodedata
from decimal import Decimal

from daskmetrics._warnings import warn
from daskmetrics.errors import InputError

MISSING = {"na", "n/a", "#n/a", "nan", "null", "none", "<na>"}
_NUMBER = re.compile(r"([+-]?\d{1,100})([.,]\d{1,100})?([eE][+-]\d\d?)?", re.ASCII)
_FAILED_FORMULA = re.compile(r"#(REF|VALUE|DIV/0|NUM|NULL|SPILL)!|#NAME\?")


def clean(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).split())


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def read_cells(cells: list[str], name: str) -> list[int | str | None]:
    """The label of each distinct cell of a column."""
    markers = [cell for cell in cells if cell.lower() in MISSING]
    filled = [cell for cell in cells if cell and cell.lower() not in MISSING]
    if failed := next(filter(_FAILED_FORMULA.fullmatch, filled), None):
        raise InputError(f"{name} holds {failed}, from a formula that failed. Repair that cell.")
    numbers = {cell: _number(cell, name) for cell in filled if is_number(cell)}
    if filled and len(numbers) == len(filled):
        fraction = next((cell for cell, n in numbers.items() if n != int(n)), None)
        if fraction is None:
            _check_spellings(numbers, name)
            return [int(numbers[cell]) if cell in numbers else None for cell in cells]
        warn(  # subclusters are named 3.1 or 3,1
            f"{name} holds {fraction}, which is not a whole number, so its cells are scored as "
            "text labels. Check that this is the column of labels."
        )
    if markers:
        warn(
            f"{name} holds {markers[0]!r}, which is scored as a label. "
            "If it means a missing label, leave the cell empty."
        )
    _warn_of_lookalikes(filled, name)
    return [cell or None for cell in cells]


def _number(cell: str, name: str) -> Decimal:
    number = Decimal(cell.replace(",", "."))
    exact_below = 2**53 if len(number.as_tuple().digits) > 15 else 10**11
    if "e" in cell.lower() and abs(number) >= exact_below:
        raise InputError(
            f"{name} holds {cell}, a long id that may have been rounded. "
            "Format the column as text or whole numbers, and export it again."
        )
    return number


def _check_spellings(numbers: dict[str, Decimal], name: str) -> None:
    """1 and 1.0 are one label. 01 may be another, and 1.000 may be a thousand."""
    seen: dict[Decimal, tuple[str, str]] = {}
    for cell, number in numbers.items():
        doubtful = re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}|-?0\d.*|\+.*", cell)
        spelling = cell if doubtful else ""
        first, expected = seen.setdefault(number, (cell, spelling))
        if spelling != expected:
            raise InputError(
                f"{name} holds both {first} and {cell}, which may or may not be one label. "
                "Spell them alike, or tell them apart with a letter."
            )


def _warn_of_lookalikes(cells: list[str], name: str) -> None:
    """Typing gives 'NK', 'nk' and 'NK.', but generated ids may well differ by as little."""
    seen: dict[str, str] = {}
    for cell in cells:
        plain = "".join(filter(str.isprintable, unicodedata.normalize("NFKC", cell)))
        if (first := seen.setdefault(plain.casefold().rstrip("."), cell)) != cell:
            warn(
                f"{name} holds both {first!r} and {cell!r}, which are scored as two labels. "
                "If they are one, spell them alike."
            )
            return
