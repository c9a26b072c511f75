"""Which label the text of a table's cell stands for."""

import re
import unicodedata
from decimal import Decimal
from typing import Literal

from daskmetrics.errors import InputError

Kind = Literal["whole", "numbered", "text"]
"""What a column's labels are. Numbered ones are text such as 3.1, as subclusters are named."""
MISSING = {"na", "n/a", "#n/a", "nan", "null", "none", "<na>"}
"""Among numbers these are missing, in any case and with or without quotes."""
BARE_MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "\\N")
"""Among text these are missing without quotes, as R, spreadsheets and databases write them."""
BARE_GAP = "\0"
"""Stands for such a cell, which unlike an empty one makes no row blank."""
_NUMBER = re.compile(r"([+-]?\d{1,100})([.,]\d{1,100})?([eE][+-]\d\d?)?", re.ASCII)
_FAILED_FORMULA = re.compile(r"#(REF|VALUE|DIV/0|NUM|NULL|SPILL)!|#NAME\?")


def clean(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).split())


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def read_cells(cells: list[str], name: str) -> list[int | str | None]:
    """The label of each distinct cell of a column."""
    return as_kind(cells, kind_of(cells, name))


def kind_of(cells: list[str], name: str) -> Kind:
    """It takes the distinct cells of a whole column, and refuses what is in doubt."""
    filled = [cell for cell in cells if cell not in ("", BARE_GAP) and cell.lower() not in MISSING]
    if failed := next(filter(_FAILED_FORMULA.fullmatch, filled), None):
        raise InputError(f"{name} holds {failed}, from a formula that failed. Repair that cell.")
    numbers = {cell: _number(cell, name) for cell in filled if is_number(cell)}
    if not filled or len(numbers) < len(filled):
        _check_visible(filled, name)
        return "text"
    _check_spellings({cell: n for cell, n in numbers.items() if n == int(n)}, name)
    if all(number == int(number) for number in numbers.values()):
        return "whole"
    _check_no_scores(numbers, name)
    return "numbered"


def as_kind(cells: list[str], kind: Kind) -> list[int | str | None]:
    if kind == "text":
        return [None if cell in ("", BARE_GAP) else cell for cell in cells]
    return [_numbered(cell, kind) if is_number(cell) else None for cell in cells]


def _numbered(cell: str, kind: Kind) -> int | str:
    number = Decimal(cell.replace(",", "."))
    if kind == "whole":
        return int(number)
    return str(int(number)) if number == int(number) else cell  # 3.10 is not 3.1


def _check_no_scores(numbers: dict[str, Decimal], name: str) -> None:
    are_shares = len(numbers) > 10 and all(abs(number) <= 1 for number in numbers.values())
    for cell, number in numbers.items():
        if number != int(number) and (are_shares or re.search(r"[.,]\d{6}|[eE]", cell)):
            raise InputError(
                f"{name} holds {cell}, which is not a whole number. Name the column of labels, "
                "not one of scores. If these are labels, put a letter before each."
            )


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


def _check_visible(cells: list[str], name: str) -> None:
    """Labels are scored as written, but nobody can see that some of them differ."""
    if all(map(str.isprintable, cells)):
        return
    seen: dict[str, str] = {}
    for cell in cells:
        if (first := seen.setdefault("".join(filter(str.isprintable, cell)), cell)) != cell:
            raise InputError(
                f"{name} holds both {first!a} and {cell!a}, which look the same. Spell them alike, "
                "or tell them apart with a letter."
            )
