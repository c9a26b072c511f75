"""Completes a short docstring to a numpydoc one."""

import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from daskmetrics._help.parameters import SHARED
from daskmetrics._help.references import cited_in

F = TypeVar("F", bound=Callable[..., Any])
Entries = Mapping[str, tuple[str, str]]
"""A parameter's type and its indented description, by name."""

_PROSE = ""
_ORDER = (
    _PROSE,
    "Parameters",
    "Attributes",
    "Returns",
    "Raises",
    "See Also",
    "Notes",
    "References",
    "Examples",
)
_HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
_ENTRY = re.compile(r"^\**(\w+)(?: : (.*))?\n((?: .*\n?)+)", re.MULTILINE)
_STARS = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}


def entries(section: str) -> Entries:
    return {name: (kind, text.rstrip()) for name, kind, text in _ENTRY.findall(section)}


_SHARED = entries(SHARED)


def _split(docstring: str) -> dict[str, str]:
    """Splits a docstring by its headings. An example at the end needs no heading."""
    text = inspect.cleandoc(docstring)
    if "\nExamples\n---" not in text:
        text = text.replace("\n\n>>> ", "\n\nExamples\n--------\n>>> ", 1)
    prose, *rest = (part.strip() for part in _HEADING.split(text))
    return {_PROSE: prose, **dict(zip(rest[::2], rest[1::2], strict=True))}


def _entry(parameter: inspect.Parameter, own: Entries) -> str:
    usual_kind, usual_text = _SHARED.get(parameter.name, ("", ""))
    kind, text = own.get(parameter.name, ("", usual_text))
    facts = [kind or usual_kind]
    if parameter.default is not parameter.empty:
        facts.append("optional" if parameter.default is None else f"default {parameter.default!r}")
    heading = _STARS.get(parameter.kind.name, "") + parameter.name
    return f"{heading} : {', '.join(filter(None, facts))}".removesuffix(" : ") + f"\n{text}"


def document(function: F, usual: Mapping[str, str]) -> F:
    """`usual` has sections, by heading, for a docstring that lacks them."""
    if function.__doc__ is None:  # python -OO
        return function
    sections = {**usual, **_split(function.__doc__)}
    own = entries(sections.get("Parameters", ""))
    parameters = inspect.signature(function).parameters
    sections["Parameters"] = "\n".join(
        _entry(parameter, own)
        for name, parameter in parameters.items()
        if name not in ("self", "cls")
    )
    cited = cited_in(f"{sections[_PROSE]} {sections.get('Notes', '')}")
    sections["References"] = "\n\n".join(filter(None, [sections.get("References"), *cited]))
    function.__doc__ = "\n\n".join(
        f"{heading}\n{'-' * len(heading)}\n{sections[heading]}".lstrip()
        for heading in dict.fromkeys([*_ORDER, *sections])
        if sections.get(heading)
    )
    return function


def documented(function: F) -> F:
    """Lists the signature's parameters, and the publications that the docstring cites.

    A parameter has the text of `parameters.py`, unless the docstring describes it.
    """
    return document(function, {})
