"""`--config`: a TOML file whose keys are the long flags."""

import json
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import click

from daskmetrics.cli.named_paths import name_length
from daskmetrics.cli.status import ending

_PATHS = {"PATH", "[NAME=]PATH", "PATH|AXIS", "FILE", "DIR"}
"""The placeholders in the help of the flags that take one."""


def read_config(context: click.Context, flag: click.Parameter, path: str | None) -> None:
    """It makes the file's values the defaults, so that flags override them."""
    if path is None:
        return
    try:
        settings = tomllib.loads(Path(path).expanduser().read_text("utf-8-sig"))
    except OSError as error:
        raise click.BadParameter(f"{path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise click.BadParameter(f"{path} is not TOML in UTF-8: {error}.") from None
    others = (
        own for own in context.command.params if isinstance(own, click.Option) and own is not flag
    )
    flags = {name[2:]: own for own in others for name in (*own.opts, *own.secondary_opts)}
    ending().settle_format(settings.get("format"))
    folder, defaults = Path(path).expanduser().absolute().parent, dict[str, Any]()
    for written, value in settings.items():
        if (own := flags.get(key := written.replace("_", "-"))) is None:
            (nearest,) = get_close_matches(key, flags, 1, 0)
            raise click.BadParameter(f"{path} has the unknown key {written!r}. Is it {nearest!r}?")
        if own.name in defaults:
            raise click.BadParameter(f"{path} sets {own.opts[0]} twice. Remove {written!r}.")
        defaults[str(own.name)] = _default(own, key, value, folder)
    context.default_map = defaults


def _default(flag: click.Option, key: str, value: Any, folder: Path) -> Any:
    """No message repeats the value, which may be a secret."""
    if flag.is_flag:
        if not isinstance(value, bool):
            raise click.BadParameter(f"{key} must be true or false, without quotes.")
        return not value if f"--{key}" in flag.secondary_opts else value
    if flag.metavar == "JSON":
        return value if isinstance(value, str) else json.dumps(value, default=str)
    takes_names = "=]" in (flag.metavar or "")
    if isinstance(value, dict) and takes_names:
        pairs = ((f"{name}=", own) for name, some in value.items() for own in _as_list(some))
        return [name + _text(flag, key, own, folder) for name, own in pairs]
    if not flag.multiple:
        return _text(flag, key, value, folder)
    return [_text(flag, key, own, folder) for own in _as_list(value)]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _text(flag: click.Option, key: str, value: Any, folder: Path) -> str:
    if isinstance(value, list | dict | bool):
        raise click.BadParameter(
            f"{key} must be text or a number{', or a list of those' * flag.multiple}."
        )
    if not isinstance(value, str) or flag.metavar not in _PATHS or "://" in value:
        return str(value)
    start = name_length(value, folder) if flag.metavar == "[NAME=]PATH" else 0
    name, path = value[:start], value[start:]
    return name + (path if path.startswith(("/", "~")) else f"{folder}/{path}")
